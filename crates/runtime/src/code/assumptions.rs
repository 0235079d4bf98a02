//! The class hierarchy as the optimizer sees it, and the code that depends on it or on a call site's target.
//!
//! A class joins the hierarchy when it is linked, which is before it can have an instance.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use dewar_host::{Assumption, ObjectId};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::frames::FrameKind;
use super::optimized::Optimized;
use super::publish::{publish, retire};
use crate::fields::CALL_SITE_TARGET;
use crate::{Class, Handle, Method, Record, Thread, World};

/// Beyond this many instantiable subtypes, a class is not searched for a unique target.
const SEARCH_LIMIT: usize = 1000;

#[derive(Default)]
struct Node {
    /// Every linked subtype that can have instances, itself included.
    concrete: Vec<&'static Class>,
    dependents: Vec<(&'static Optimized, Assumption)>,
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

impl Hierarchy {
    /// `None` for a type that arrays are subtypes of, and for arrays, since those are not linked.
    fn concrete(&self, class: &Class) -> Option<&[&'static Class]> {
        let covers_arrays =
            matches!(class.name(), b"java/lang/Object" | b"java/lang/Cloneable" | b"java/io/Serializable");
        self.nodes.get(&class.address()).filter(|_| !covers_arrays).map(|node| &node.concrete[..])
    }
}

pub(crate) fn unique_target(receiver: &Class, declared: &'static Method) -> Option<&'static Method> {
    let hierarchy = HIERARCHY.lock();
    let classes = hierarchy.concrete(receiver).filter(|classes| classes.len() <= SEARCH_LIMIT)?;
    let target = classes.first()?.select(declared).ok()?;
    classes.iter().all(|class| class.select(declared).ok() == Some(target)).then_some(target)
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
        Assumption::UniqueTarget { receiver: class, .. } => {
            let node = hierarchy.nodes.entry(class.0).or_default();
            node.dependents.retain(|(other, _)| !other.is_invalid.load(Ordering::Acquire));
            node.dependents.push((code, assumption));
            node.concrete.iter().all(|class| allows(assumption, class))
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

/// Retires the code that `find_broken` gives, and marks its frames on every thread. It is asked again once the world has
/// stopped, since a collection may have come first and freed some.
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
            if matches!(kind, FrameKind::Optimized(code, _) if codes.contains(&code)) {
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
    if !class.is_concrete() {
        return;
    }
    let supertypes =
        || class.ancestry().filter(|ancestor| ancestor.superclass().is_some()).chain(class.all_interfaces());
    let mut hierarchy = HIERARCHY.lock();
    let is_new = hierarchy.nodes.get(&class.address()).is_none_or(|node| !node.concrete.contains(&class));
    let mut is_watched = false;
    for supertype in supertypes() {
        let node = hierarchy.nodes.entry(supertype.address()).or_default();
        node.concrete.extend(is_new.then_some(class));
        is_watched |= !node.dependents.is_empty();
    }
    drop(hierarchy);
    let find_broken = || {
        let hierarchy = HIERARCHY.lock();
        let dependents = supertypes().flat_map(|supertype| &hierarchy.nodes[&supertype.address()].dependents);
        let live = dependents.filter(|(code, _)| !code.is_invalid.load(Ordering::Acquire));
        live.filter(|(_, assumption)| !allows(*assumption, class)).map(|(code, _)| *code).collect()
    };
    if is_watched {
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
        node.concrete.retain(|class| !class.is_unloaded());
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
