//! Loading constraints (JVMS 5.3.4): loaders that must agree on what a name means.

use std::sync::LazyLock;

use dewar_classfile::FieldType;
use dewar_classfile::mutf8::to_string_lossy;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Class, Loader, Result, Thread, exceptions};

/// Loaders that must agree, and the class once one of them has it.
#[derive(Default)]
struct Group {
    loaders: FxHashSet<&'static Loader>,
    class: Option<&'static Class>,
}

/// By the name that they agree on.
type Groups = FxHashMap<Box<[u8]>, Vec<Group>>;

static GROUPS: LazyLock<Mutex<Groups>> = LazyLock::new(Mutex::default);

pub(crate) fn forget_unloaded() {
    GROUPS.lock().retain(|_, groups| {
        groups.retain_mut(|group| {
            group.loaders.retain(|loader| !loader.owner().is_dead());
            group.class.take_if(|class| class.is_unloaded());
            group.loaders.len() > 1
        });
        !groups.is_empty()
    });
}

/// Only the JDK's own loaders may define these, and they share no package.
fn is_unambiguous(name: &[u8]) -> bool {
    name.starts_with(b"java/")
}

/// A loader may not have `class`, as it has agreed that its name means another.
pub(super) struct Conflict {
    loader: &'static Loader,
    class: &'static Class,
    agreed: &'static Class,
}

impl Conflict {
    pub fn throw<T>(self, thread: &Thread) -> Result<T> {
        let Self { loader, class, agreed } = self;
        let message = format_args!(
            "loader constraint violation: loader {loader} wants to load class {class}. A different class with the same \
             name was previously loaded by {}. ({})",
            agreed.loader(),
            agreed.whereabouts()
        );
        thread.throw(&exceptions::LINKAGE, message)
    }
}

impl Loader {
    /// Notes that `class` is what its name means to this loader, unless another class already is. Returns that one.
    pub(super) fn record(&'static self, thread: &Thread, class: &'static Class) -> Result<&'static Class> {
        self.try_record(class).or_else(|conflict| conflict.throw(thread))
    }

    pub(super) fn try_record(&'static self, class: &'static Class) -> Result<&'static Class, Conflict> {
        self.owner().depend_on(class.owner());
        let insert = || *self.classes.write().entry(class.name()).or_insert(class);
        if is_unambiguous(class.name()) {
            return Ok(insert());
        }
        let mut groups = GROUPS.lock();
        let mut groups = groups.get_mut(class.name()).into_iter().flatten();
        let group = groups.find(|group| group.loaders.contains(self));
        let agreed = group.map_or(class, |group| *group.class.get_or_insert(class));
        if agreed == class || self.loaded_class(class.name()).is_some() {
            Ok(insert())
        } else {
            Err(Conflict { loader: self, class, agreed })
        }
    }
}

fn impose_one(name: &'static [u8], loaders: [&'static Loader; 2]) -> bool {
    let known = || loaders.map(|loader| loader.loaded_class(name));
    if let [Some(first), Some(second)] = known() {
        return first == second;
    }
    let mut groups = GROUPS.lock();
    let groups = groups.entry(name.into()).or_default();
    let is_involved = |group: &Group| loaders.iter().any(|loader| group.loaders.contains(loader));
    let involved = groups.iter().filter(|group| is_involved(group));
    let mut classes = involved.map(|group| group.class).chain(known()).flatten();
    let class = classes.next();
    if classes.any(|other| Some(other) != class) {
        return false;
    }
    let merged = groups.extract_if(.., |group| is_involved(group)).reduce(|mut merged, group| {
        merged.loaders.extend(group.loaders);
        merged
    });
    let mut merged = Group { class, ..merged.unwrap_or_default() };
    merged.loaders.extend(loaders);
    groups.push(merged);
    true
}

/// Requires the loaders of two classes to agree on `types`, for the sake of what `reason` describes.
pub(super) fn impose(
    thread: &Thread,
    classes: [&Class; 2],
    types: impl Iterator<Item = FieldType<'static>>,
    reason: impl FnOnce() -> String,
) -> Result<()> {
    let loaders = classes.map(Class::loader);
    if loaders[0] == loaders[1] {
        return Ok(());
    }
    let innermost = |field_type: FieldType<'static>| FieldType(&field_type.0[field_type.dimensions()..]).class_name();
    let Some(name) = types.filter_map(innermost).find(|name| !is_unambiguous(name) && !impose_one(name, loaders))
    else {
        return Ok(());
    };
    let message = format_args!(
        "loader constraint violation: when {} the class loaders {} of {} and {} of {} have different Class objects for \
         the type {}",
        reason(),
        loaders[0],
        classes[0],
        loaders[1],
        classes[1],
        to_string_lossy(name).replace('/', ".")
    );
    thread.throw(&exceptions::LINKAGE, message)
}
