//! `java.lang.Class` objects. They never move, so code and records can hold their references.

use std::sync::atomic::Ordering;

use dewar_classfile::AccessFlags;
use dewar_heap::ObjectRef;
use parking_lot::Mutex;

use crate::fields::{CLASS_MODULE, CLASS_PROTECTION_DOMAIN, CLASS_RECORD};
use crate::{Class, Handle, Record, Thread, classes, java_fields};

java_fields! {
    CLASS_LOADER: Handle = classes::CLASS, "classLoader";
    COMPONENT_TYPE: Handle = classes::CLASS, "componentType";
    KEEPER: Handle = classes::CLASS, "vmkeeper";
    MODIFIERS: u16 = classes::CLASS, "modifiers";
    PRIMITIVE: bool = classes::CLASS, "primitive";
}

/// The classes that were made before their module had its object.
struct Early {
    classes: Vec<&'static Class>,
    /// Not until `Class` itself is loaded.
    can_have_mirrors: bool,
}

static EARLY: Mutex<Early> = Mutex::new(Early { classes: Vec::new(), can_have_mirrors: false });

/// Each class that has a mirror.
static ALL: Mutex<Vec<&'static Class>> = Mutex::new(Vec::new());

pub(super) fn forget_unloaded() {
    ALL.lock().retain(|class| !class.is_unloaded());
}

pub(super) fn start() {
    let mut early = EARLY.lock();
    early.can_have_mirrors = true;
    early.classes.iter().for_each(|class| class.allocate_mirror(None));
}

/// Gives the early classes' mirrors their modules.
pub(super) fn set_early_modules() {
    for class in EARLY.lock().classes.extract_if(.., |class| class.module().object().is_some()) {
        CLASS_MODULE.set(class.mirror(), class.module().object());
    }
}

impl Class {
    /// Every class, interface and array class, hidden or not. They stay loaded until the scope ends.
    pub fn all(thread: &Thread) -> Vec<&'static Self> {
        let mut all = ALL.lock().clone();
        // A definition may fail, or lose a race, after it has made a mirror.
        let is_defined = |class: &Self| class.loader().loaded_class(class.name) == Some(class);
        all.retain(|class| class.is_array() || class.is_hidden || is_defined(class));
        all.iter().for_each(|class| thread.keep(class));
        all
    }

    /// A handle that lasts as long as the class, and does not keep it alive: see [`Thread::keep`].
    #[inline]
    pub fn mirror(&self) -> Handle {
        // SAFETY: the cell lasts as long as the record, and its object is pinned.
        unsafe { Handle::from_cell(self.mirror.as_ptr() as usize) }.expect("a class has a mirror")
    }

    /// # Safety
    /// `mirror` is a `java.lang.Class`.
    #[inline]
    pub unsafe fn from_mirror(mirror: ObjectRef) -> &'static Self {
        // SAFETY: every mirror holds its record's address.
        unsafe { Self::from_address(mirror.field::<u32>(CLASS_RECORD.offset()).read()) }
    }

    /// `Class.getModifiers`
    pub fn modifiers(&self) -> AccessFlags {
        if let Some(component) = self.component() {
            let visibility = AccessFlags::PUBLIC | AccessFlags::PRIVATE | AccessFlags::PROTECTED;
            return (component.modifiers() & visibility) | AccessFlags::FINAL | AccessFlags::ABSTRACT;
        }
        let as_inner =
            self.file().and_then(|file| file.inner_classes().find(|entry| file.class_name(entry.inner) == file.name()));
        AccessFlags::from_bits_retain(as_inner.map_or(self.flags, |entry| entry.flags).bits() & 0x7fff)
            - AccessFlags::SUPER
    }

    pub(super) fn create_mirror(&'static self, protection_domain: Option<Handle>) {
        // The lock is held until the mirror exists, as another thread may be about to give it its module.
        let mut early = self.module().object().is_none().then(|| EARLY.lock());
        if let Some(early) = &mut early {
            early.classes.push(self);
        }
        if early.as_ref().is_none_or(|early| early.can_have_mirrors) {
            self.allocate_mirror(protection_domain);
        }
    }

    fn allocate_mirror(&self, protection_domain: Option<Handle>) {
        self.mirror.store(self.owner.allocate_pinned(classes::CLASS.get()).0, Ordering::Release);
        let mirror = self.mirror();
        KEEPER.set(mirror, self.owner.keeper());
        CLASS_RECORD.set(mirror, self.address() as i32);
        CLASS_LOADER.set(mirror, self.loader().object());
        CLASS_MODULE.set(mirror, self.module().object());
        CLASS_PROTECTION_DOMAIN.set(mirror, protection_domain);
        COMPONENT_TYPE.set(mirror, self.component().map(Self::mirror));
        MODIFIERS.set(mirror, self.modifiers().bits());
        PRIMITIVE.set(mirror, self.is_primitive());
        ALL.lock().push(self.as_static());
    }
}

impl Handle {
    /// The class that a `java.lang.Class` stands for.
    ///
    /// # Panics
    /// If this is some other object.
    #[inline]
    pub fn mirrored_class(self) -> &'static Class {
        assert!(self.class() == classes::CLASS.get());
        // SAFETY: it is a live mirror.
        unsafe { Class::from_mirror(self.raw()) }
    }
}
