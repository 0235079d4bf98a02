//! Class loaders, and finding classes by name (JVMS 5.3).

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use dewar_classfile::mutf8::to_string_lossy;
use dewar_classfile::{FieldType, Kind};
use dewar_heap::Slot;
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::ahead::IS_LOADING_AHEAD;
use super::constraints;
use super::module::package_name;
use crate::low::{self, LowSlice, identity_equality};
use crate::{
    Class, Definition, Handle, Module, Owner, Package, Result, Thread, Thrown, classes, exceptions, java_fields,
    java_methods, vm,
};

java_fields! {
    RECORD: i32 = classes::CLASS_LOADER, "vmrecord";
    KEEPER: Handle = classes::CLASS_LOADER, "vmkeeper";
    UNNAMED_MODULE: Handle = classes::CLASS_LOADER, "unnamedModule";
    PARALLEL_LOCK_MAP: Handle = classes::CLASS_LOADER, "parallelLockMap";
    NAME_AND_ID: Handle = classes::CLASS_LOADER, "nameAndId";
}

java_methods! {
    LOAD_CLASS = classes::CLASS_LOADER, "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;";
}

static DEFINED: AtomicUsize = AtomicUsize::new(0);

pub struct Loader {
    /// `None` for the boot loader.
    object: Option<Slot>,
    owner: Owner,
    is_privileged: bool,
    is_built_in: bool,
    unnamed_module: low::AtomicLow<Module>,
    /// The classes that it has defined or been asked for.
    classes: RwLock<FxHashMap<&'static [u8], &'static Class>>,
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
            let name = LowSlice::copy_of(self.owner, name).get();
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

    /// Notes that `class` is what its name means to this loader, unless another class already is. Returns that one.
    pub(super) fn record(&'static self, thread: &Thread, class: &'static Class) -> Result<&'static Class> {
        self.owner.depend_on(class.owner());
        constraints::record(thread, self, class, || *self.classes.write().entry(class.name()).or_insert(class))
    }

    /// Throws `NoClassDefFoundError` if there is no such class.
    #[inline]
    pub fn load_class(&'static self, thread: &Thread, name: &[u8]) -> Result<&'static Class> {
        let missing = || to_string_lossy(name);
        match self.find_class(thread, name) {
            Ok(Some(class)) => Ok(class),
            Ok(None) => thread.throw(&exceptions::NO_CLASS_DEF, missing()),
            Err(thrown) => match thread.catch(&exceptions::CLASS_NOT_FOUND) {
                Some(cause) => thread.throw_with_cause(&exceptions::NO_CLASS_DEF, missing(), cause),
                None => Err(thrown),
            },
        }
    }

    /// The class for a field descriptor, primitive or not, or for `V`.
    pub fn load_type(&'static self, thread: &Thread, field_type: FieldType<'_>) -> Result<&'static Class> {
        field_type
            .class_name()
            .map_or_else(|| Ok(Class::primitive(field_type.kind())), |name| self.load_class(thread, name))
    }

    /// Loads a class or array class, whose name may be anything. A `ClassNotFoundException` from Java code is left
    /// pending; `None` means that there was none to leave.
    pub fn find_class(&'static self, thread: &Thread, name: &[u8]) -> Result<Option<&'static Class>> {
        let dimensions = name.iter().take_while(|byte| **byte == b'[').count();
        if dimensions > 0 {
            let innermost = match &name[dimensions..] {
                _ if dimensions > 255 => None,
                [b'L', inner @ .., b';'] if !inner.starts_with(b"[") => self.find_class(thread, inner)?,
                primitive @ [b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D'] => {
                    self.loaded_type(FieldType(primitive))
                }
                _ => None,
            };
            return Ok(innermost.map(|class| (0..dimensions).fold(class, |class, _| class.array_class())));
        }
        if let Some(class) = self.loaded_class(name) {
            return Ok(Some(class));
        }
        // The built-in loaders leave a package of one of the boot loader's modules to it.
        let is_boots = || {
            vm().boot_loader.find_package(package_name(name)).is_some_and(|package| package.module().name().is_some())
        };
        thread.scope(|| match self.object() {
            Some(_) if self.is_built_in && is_boots() => {
                vm().boot_loader.find_class(thread, name)?.map(|class| self.record(thread, class)).transpose()
            }
            Some(_) if thread.is_quiet.get() => Err(Thrown),
            Some(object) => self.ask_java(thread, object, name),
            None => self.find_boot_class(thread, name),
        })
    }

    fn ask_java(&'static self, thread: &Thread, object: Handle, name: &[u8]) -> Result<Option<&'static Class>> {
        if thread.defining.borrow().iter().any(|(loader, pending)| *loader == self && *pending == name) {
            return thread.throw(&exceptions::CLASS_CIRCULARITY, to_string_lossy(name));
        }
        let ask = || {
            let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
            let found = LOAD_CLASS.call(thread, &[object.into(), thread.new_mutf8_string(&dotted)?.into()])?;
            let class = found
                .object()
                .map(Handle::mirrored_class)
                .filter(|class| class.name() == name && !class.is_primitive());
            class.map(|class| self.record(thread, class)).transpose()
        };
        if PARALLEL_LOCK_MAP.get(thread, object).is_some() {
            return ask();
        }
        thread.lock(object);
        let result = self.loaded_class(name).map_or_else(ask, |class| Ok(Some(class)));
        thread.unlock(object).and(result)
    }

    fn find_boot_class(&'static self, thread: &Thread, name: &[u8]) -> Result<Option<&'static Class>> {
        // Asked first, because `java.base` gets its packages before its object.
        let is_early = Module::base().object().is_none();
        let module = match self.find_package(package_name(name)) {
            Some(package) => package.module().name(),
            None => is_early.then_some(&b"java.base"[..]),
        };
        let define = |bytes, source: &str| {
            self.define(thread, bytes, Definition { name: Some(name), source, ..Definition::default() })
        };
        let patches = vm().patched_modules.iter().filter(|(patched, _)| Some(&patched[..]) == module);
        let mut paths = patches.map(|(_, path)| path).chain(module.is_none().then_some(&vm().boot_class_path));
        if let Some((bytes, path)) = paths.find_map(|path| path.find(name)) {
            return define(bytes.into(), &path.to_string_lossy()).map(Some);
        }
        let appended = || vm().appended_boot_paths.read().iter().find_map(|path| path.find(name));
        if let Some((bytes, path)) = module.is_none().then(appended).flatten() {
            return define(bytes.into(), &path.to_string_lossy()).map(Some);
        }
        if let Some(bytes) = crate::code::supplied_class(name) {
            return define(bytes.into(), "Dewar").map(Some);
        }
        let found = module.and_then(|module| Some((vm().image.find(module, name)?, module)));
        let source = |module| {
            if vm().options.verbose_class { format!("jrt:/{}", to_string_lossy(module)) } else { String::new() }
        };
        found.map(|(bytes, module)| define(bytes.into(), &source(module))).transpose()
    }
}

/// As error messages name a loader.
impl fmt::Display for Loader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.object().zip(Thread::current()).and_then(|(object, thread)| NAME_AND_ID.get(thread, object));
        formatter.write_str(&name.map_or_else(|| "'bootstrap'".into(), Handle::to_string_lossy))
    }
}
