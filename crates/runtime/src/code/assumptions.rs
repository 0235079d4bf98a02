//! The class hierarchy as the optimizer sees it, and the code that depends on it or on a call site's target.
//!
//! A class joins the hierarchy when it is linked, which is before it can have an instance, and after its supertypes.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use dewar_host::{Assumption, ObjectId};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::frames::FrameKind;
use super::optimized::Optimized;
use super::publish::{publish, retire};
use crate::fields::CALL_SITE_TARGET;
use crate::memory::low::Low;
use crate::{Class, Handle, Method, Record, Thread, World};

/// Beyond this many subtypes, a class is not searched for a unique target.
const SEARCH_LIMIT: usize = 1000;

/// A class that has been linked.
#[derive(Default)]
struct Node {
    /// The direct ones that have been linked.
    subtypes: SmallVec<[Low<Class>; 4]>,
    dependents: Vec<(&'static Optimized, Assumption)>,
    /// It, or a supertype, has had a dependent.
    is_watched: bool,
}

#[derive(Default)]
struct Hierarchy {
    /// By class address.
    nodes: FxHashMap<u32, Node>,
    /// By the call site's identity hash.
    call_sites: FxHashMap<i32, Vec<(&'static Optimized, ObjectId)>>,
    /// All code assumes that its methods are not redefined.
    published: Vec<&'static Optimized>,
}

static HIERARCHY: LazyLock<Mutex<Hierarchy>> = LazyLock::new(Mutex::default);

/// Arrays are not linked, so the hierarchy does not know all subtypes of these.
fn covers_arrays(class: &Class) -> bool {
    matches!(class.name(), b"java/lang/Object" | b"java/lang/Cloneable" | b"java/io/Serializable")
}

impl Hierarchy {
    fn node(&mut self, class: &Class) -> &mut Node {
        self.nodes.get_mut(&class.address()).expect("the class has been linked")
    }

    /// A class that has been linked, and then each of its subtypes that has, once.
    fn family(&self, root: &'static Class) -> impl Iterator<Item = &'static Class> {
        let subtypes_of = |class: &Class| self.nodes[&class.address()].subtypes.iter();
        let mut unvisited: SmallVec<[_; 8]> = smallvec![subtypes_of(root)];
        // Only below an interface can there be two ways to a class.
        let mut seen = FxHashSet::default();
        let below = std::iter::from_fn(move || {
            loop {
                match unvisited.last_mut()?.next() {
                    Some(class) if !root.is_interface() || seen.insert(class.address()) => {
                        unvisited.push(subtypes_of(class.get()));
                        return Some(class.get());
                    }
                    Some(_) => {}
                    None => _ = unvisited.pop(),
                }
            }
        });
        [root].into_iter().chain(below)
    }

    /// Its supertypes have been added.
    fn add(&mut self, class: &'static Class) {
        let mut is_watched = false;
        for supertype in class.superclass().into_iter().chain(class.interfaces()).filter(|class| !covers_arrays(class))
        {
            let node = self.node(supertype);
            node.subtypes.push(Low::new(class));
            is_watched |= node.is_watched;
        }
        self.nodes.insert(class.address(), Node { is_watched, ..Node::default() });
    }

    /// Has `code` depend on an assumption about the subtypes of `receiver`, and says whether that holds now.
    fn watch(&mut self, receiver: &'static Class, code: &'static Optimized, assumption: Assumption) -> bool {
        let node = self.node(receiver);
        node.dependents.retain(|(other, _)| !other.is_invalid.load(Ordering::Acquire));
        node.dependents.push((code, assumption));
        if !node.is_watched {
            let family: Vec<_> = self.family(receiver).collect();
            family.into_iter().for_each(|class| self.node(class).is_watched = true);
        }
        self.family(receiver).filter(|class| class.is_concrete()).all(|class| allows(assumption, class))
    }
}

/// The method that a call of `declared` runs on any instance of `receiver` that there can be so far.
pub(crate) fn unique_target(receiver: &'static Class, declared: &'static Method) -> Option<&'static Method> {
    let hierarchy = HIERARCHY.lock();
    if covers_arrays(receiver) || !hierarchy.nodes.contains_key(&receiver.address()) {
        return None;
    }
    let mut family = hierarchy.family(receiver);
    let mut targets =
        family.by_ref().take(SEARCH_LIMIT).filter(|class| class.is_concrete()).map(|class| class.select(declared).ok());
    let target = targets.next()??;
    (targets.all(|other| other == Some(target)) && family.next().is_none()).then_some(target)
}

/// Whether an assumption about the hierarchy allows for `class`, a concrete subtype of the class that it is about.
fn allows(assumption: Assumption, class: &Class) -> bool {
    match assumption {
        Assumption::UniqueTarget { declared, target, .. } => {
            // SAFETY: a method's id is its address.
            class
                .select(unsafe { Method::from_address(declared.0) })
                .is_ok_and(|selected| selected.latest().address() == target.0)
        }
        Assumption::CallSiteTarget { .. } => true,
    }
}

pub(crate) fn object_of(id: ObjectId) -> Handle {
    // SAFETY: an object's id is the address of a cell that its compilation or code owns.
    unsafe { Handle::from_cell(id.0 as usize) }.expect("an object is not null")
}

/// Makes new code reachable, and watches its assumptions, unless one broke while it was being compiled.
pub(crate) fn publish_if_valid(thread: &Thread, code: &'static Optimized) {
    let mut hierarchy = HIERARCHY.lock();
    let holds = |&assumption: &Assumption| match assumption {
        Assumption::UniqueTarget { receiver, .. } => {
            // SAFETY: a class's id is its address.
            hierarchy.watch(unsafe { Class::from_address(receiver.0) }, code, assumption)
        }
        Assumption::CallSiteTarget { call_site, target } => {
            hierarchy.call_sites.entry(object_of(call_site).identity_hash()).or_default().push((code, call_site));
            CALL_SITE_TARGET.get(thread, object_of(call_site)).is_some_and(|now| now.is_same(object_of(target)))
        }
    };
    if code.assumptions.iter().all(holds) && !code.relies_on_replaced_method() {
        hierarchy.published.push(code);
        publish(code);
    } else {
        code.is_invalid.store(true, Ordering::Release);
        retire(code, format_args!("an assumption broke during compilation"));
    }
}

/// Retires the code that `find_broken` gives, and marks its frames on every thread. It is asked again once the world
/// has stopped, since a collection may have come first and freed some.
fn invalidate(thread: &Thread, find_broken: impl Fn() -> Vec<&'static Optimized>, why: std::fmt::Arguments<'_>) {
    if !find_broken().is_empty() {
        thread.stop_world(|world| invalidate_stopped(world, &find_broken(), why));
    }
}

fn invalidate_stopped(world: &World, codes: &[&'static Optimized], why: std::fmt::Arguments<'_>) {
    for code in codes {
        retire(code, why);
        code.is_invalid.store(true, Ordering::Release);
    }
    for thread in world.threads() {
        thread.for_each_compiled_frame(|frame, kind| {
            if matches!(kind, FrameKind::Optimized(code, _) if code.is_invalid.load(Ordering::Acquire)) {
                frame.mark_for_deoptimization();
            }
        });
    }
}

pub(crate) fn invalidate_users_of_replaced_methods(world: &World) {
    let stale: Vec<_> = HIERARCHY.lock().published.extract_if(.., |code| code.relies_on_replaced_method()).collect();
    invalidate_stopped(world, &stale, format_args!("a method was redefined"));
}

/// Threads that race to link a class each call this, and each returns only once no code contradicts the class.
pub(crate) fn add_to_hierarchy(thread: &Thread, class: &'static Class) {
    let mut hierarchy = HIERARCHY.lock();
    if !hierarchy.nodes.contains_key(&class.address()) {
        hierarchy.add(class);
    }
    let is_watched = hierarchy.node(class).is_watched;
    drop(hierarchy);
    let find_broken = || {
        let hierarchy = HIERARCHY.lock();
        let supertypes = class.ancestry().chain(class.all_interfaces());
        let dependents = supertypes.flat_map(|supertype| &hierarchy.nodes[&supertype.address()].dependents);
        let live = dependents.filter(|(code, _)| !code.is_invalid.load(Ordering::Acquire));
        live.filter(|(_, assumption)| !allows(*assumption, class)).map(|(code, _)| *code).collect()
    };
    if is_watched && class.is_concrete() {
        invalidate(thread, find_broken, format_args!("{class} was linked"));
    }
}

/// `CallSite.setTarget`
pub fn set_call_site_target(thread: &Thread, call_site: Handle, target: Option<Handle>) {
    let hierarchy = HIERARCHY.lock();
    CALL_SITE_TARGET.set(call_site, target);
    drop(hierarchy);
    let find_broken = || {
        let mut hierarchy = HIERARCHY.lock();
        let Some(dependents) = hierarchy.call_sites.get_mut(&call_site.identity_hash()) else { return Vec::new() };
        dependents.retain(|(code, _)| !code.is_invalid.load(Ordering::Acquire));
        dependents.iter().filter(|(_, site)| object_of(*site).is_same(call_site)).map(|(code, _)| *code).collect()
    };
    invalidate(thread, find_broken, format_args!("a call site's target changed"));
}

/// Drops the classes that are being unloaded, and all code that is invalid.
pub(super) fn forget_unloaded() {
    let is_valid = |code: &Optimized| !code.is_invalid.load(Ordering::Acquire);
    let mut hierarchy = HIERARCHY.lock();
    hierarchy.nodes.retain(|address, node| {
        node.subtypes.retain(|class| !class.get().is_unloaded());
        node.dependents.retain(|(code, _)| is_valid(code));
        // SAFETY: a node goes before its class is freed.
        !unsafe { Class::from_address(*address) }.is_unloaded()
    });
    hierarchy.published.retain(|code| is_valid(code));
    hierarchy.call_sites.retain(|_, dependents| {
        dependents.retain(|(code, _)| is_valid(code));
        !dependents.is_empty()
    });
}
