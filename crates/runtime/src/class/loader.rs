//! The loader record, with its tables of classes and packages.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use dewar_classfile::{FieldType, Kind};
use dewar_heap::Slot;
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::module::package_name;
use crate::memory::low::{self, identity_equality};
use crate::{Class, Handle, Module, Owner, Package, Thread, classes, java_fields, vm};

java_fields! {
    RECORD: i32 = classes::CLASS_LOADER, "vmrecord";
    KEEPER: Handle = classes::CLASS_LOADER, "vmkeeper";
    UNNAMED_MODULE: Handle = classes::CLASS_LOADER, "unnamedModule";
    NAME_AND_ID: Handle = classes::CLASS_LOADER, "nameAndId";
}

static DEFINED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    pub(super) static IS_LOADING_AHEAD: Cell<bool> = const { Cell::new(false) };
}

pub struct Loader {
    /// `None` for the boot loader.
    object: Option<Slot>,
    owner: Owner,
    is_privileged: bool,
    is_built_in: bool,
    unnamed_module: low::AtomicLow<Module>,
    /// The classes that it has defined or been asked for.
    pub(super) classes: RwLock<FxHashMap<&'static [u8], &'static Class>>,
    pub(super) packages: RwLock<FxHashMap<&'static [u8], &'static Package>>,
}

identity_equality!(Loader);

impl Loader {
    pub(crate) fn new(object: Option<Handle>) -> &'static Self {
        let is = |name: &[u8]| {
            object.is_none_or(|object| object.class().name() == name && object.class().loader().is_boot())
        };
        let is_privileged = is(b"jdk/internal/loader/ClassLoaders$PlatformClassLoader");
        let is_built_in = is_privileged || is(b"jdk/internal/loader/ClassLoaders$AppClassLoader");
        let owner = Thread::current().filter(|_| !is_built_in).map_or(Owner::PERMANENT, Owner::new);
        object.inspect(|object| KEEPER.set(*object, owner.keeper()));
        let loader = owner.allocate(Self {
            object: object.map(|object| owner.cell(object).cell()),
            owner,
            is_privileged,
            is_built_in,
            unnamed_module: low::AtomicLow::none(),
            classes: RwLock::default(),
            packages: RwLock::default(),
        });
        loader.unnamed_module.set(Some(Module::new(loader, None, None, true)));
        loader
    }

    /// The record for a `java.lang.ClassLoader`, or for null the boot loader.
    pub fn of(thread: &Thread, object: Option<Handle>) -> &'static Self {
        static CREATING: Mutex<()> = Mutex::new(());
        let Some(object) = object else { return vm().boot_loader };
        if RECORD.get(object) == 0 {
            let _creating = CREATING.lock();
            if RECORD.get(object) == 0 {
                let loader = Self::new(Some(object));
                UNNAMED_MODULE.get(thread, object).inspect(|module| loader.unnamed_module().bind(*module));
                RECORD.set(object, low::address_of(loader) as i32);
            }
        }
        // SAFETY: the field holds the address of a record.
        unsafe { low::at(RECORD.get(object) as u32) }
    }

    pub fn object(&self) -> Option<Handle> {
        // SAFETY: the cell is its owner's.
        unsafe { Handle::from_cell(self.object?.address()) }
    }

    /// What it and its classes belong to, but for hidden ones that are not strong.
    #[inline]
    pub fn owner(&self) -> Owner {
        self.owner
    }

    #[inline]
    pub fn is_boot(&self) -> bool {
        self.object.is_none()
    }

    /// The boot or platform loader.
    pub fn is_privileged(&self) -> bool {
        self.is_privileged
    }

    /// The boot, platform or application loader.
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    pub fn unnamed_module(&self) -> &'static Module {
        self.unnamed_module.get().expect("it is set on creation")
    }

    /// How many classes all loaders have defined.
    pub fn defined_count() -> usize {
        DEFINED.load(Ordering::Relaxed)
    }

    pub(super) fn count_definition(&self) {
        DEFINED.fetch_add(1, Ordering::Relaxed);
    }

    /// `name` has slashes.
    pub fn find_package(&self, name: &[u8]) -> Option<&'static Package> {
        self.packages.read().get(name).copied()
    }

    pub fn packages(&self) -> Vec<&'static Package> {
        self.packages.read().values().copied().collect()
    }

    /// Those that it has defined or been asked for, in no order.
    pub fn classes(&self) -> Vec<&'static Class> {
        self.classes.read().values().copied().collect()
    }

    /// Makes the package if need be, in the module that `module` gives.
    pub(super) fn intern_package(
        &'static self,
        name: &[u8],
        module: impl FnOnce() -> &'static Module,
    ) -> &'static Package {
        self.find_package(name).unwrap_or_else(|| {
            let name = self.owner.copy_of(name).get();
            *self.packages.write().entry(name).or_insert_with(|| Package::new(name, self, module()))
        })
    }

    /// The package for a class that this loader is defining.
    pub(super) fn package_of(&'static self, class_name: &[u8]) -> &'static Package {
        let early_base = || Some(Module::base()).filter(|base| self.is_boot() && base.object().is_none());
        let in_base =
            || early_base().filter(|_| vm().image.module_of_package(package_name(class_name)) == Some(b"java.base"));
        let package = self.intern_package(package_name(class_name), || in_base().unwrap_or(self.unnamed_module()));
        if !IS_LOADING_AHEAD.get() {
            package.note_class();
        }
        package
    }

    /// A class that it has defined or been asked for before, or an array of one.
    #[inline]
    pub fn loaded_class(&self, name: &[u8]) -> Option<&'static Class> {
        match name {
            [b'[', component @ ..] => self.loaded_type(FieldType(component)).map(Class::array_class),
            _ => self.classes.read().get(name).copied(),
        }
    }

    pub(crate) fn loaded_type(&self, field_type: FieldType<'_>) -> Option<&'static Class> {
        match field_type.class_name() {
            Some(name) => self.loaded_class(name),
            None => Some(field_type.kind())
                .filter(|kind| !matches!(kind, Kind::Void | Kind::Reference))
                .map(Class::primitive),
        }
    }
}

/// As error messages name a loader.
impl fmt::Display for Loader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.object().zip(Thread::current()).and_then(|(object, thread)| NAME_AND_ID.get(thread, object));
        formatter.write_str(&name.map_or_else(|| "'bootstrap'".into(), Handle::to_string_lossy))
    }
}
