//! Modules and run-time packages, as far as access checks need them.

mod saved;

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use dewar_classfile::mutf8::to_string_lossy;
use dewar_heap::Slot;
use parking_lot::{Mutex, RwLock};

use super::mirror;
use crate::memory::low::{self, AtomicLow, identity_equality};
use crate::{Class, Handle, Loader, Owner, Result, Thread, classes, exceptions, java_fields, vm};

pub use saved::SavedModule;

java_fields! {
    RECORD: i32 = classes::MODULE, "vmrecord";
    LOADER: Handle = classes::MODULE, "loader";
}

pub(super) fn package_name(class_name: &[u8]) -> &[u8] {
    &class_name[..class_name.iter().rposition(|byte| *byte == b'/').unwrap_or(0)]
}

/// Modules that are read, or exported to.
#[derive(Default)]
struct Audience {
    everyone: bool,
    all_unnamed: bool,
    modules: Vec<&'static Module>,
}

/// The audiences that include a module which may be unloaded before they are, each with its owner.
static OUTLIVING: Mutex<Vec<(&'static RwLock<Audience>, Owner)>> = Mutex::new(Vec::new());

pub(crate) fn forget_unloaded() {
    OUTLIVING.lock().retain(|(audience, owner)| {
        let mut audience = audience.write();
        audience.modules.retain(|module| !module.loader.owner().is_dead());
        !owner.is_dead() && audience.modules.iter().any(|module| module.may_die_before(*owner))
    });
}

impl Audience {
    fn includes(&self, module: &Module) -> bool {
        self.everyone || (self.all_unnamed && module.name.is_none()) || self.modules.contains(&module)
    }

    /// `None` stands for all unnamed modules.
    fn add(this: &'static RwLock<Self>, owner: Owner, module: Option<&'static Module>) {
        let mut audience = this.write();
        match module {
            Some(module) if !audience.includes(module) => {
                if module.may_die_before(owner) && !audience.modules.iter().any(|known| known.may_die_before(owner)) {
                    OUTLIVING.lock().push((this, owner));
                }
                audience.modules.push(module);
            }
            Some(_) => {}
            None => audience.all_unnamed = true,
        }
    }
}

pub struct Module {
    name: Option<&'static [u8]>,
    version: Option<&'static [u8]>,
    loader: &'static Loader,
    object: OnceLock<Slot>,
    is_open: bool,
    reads: RwLock<Audience>,
}

pub struct Package {
    name: &'static [u8],
    loader: &'static Loader,
    module: &'static Module,
    has_classes: AtomicBool,
    exports: RwLock<Audience>,
}

identity_equality!(Module, Package);

impl Module {
    pub(super) fn new(
        loader: &'static Loader,
        name: Option<&[u8]>,
        version: Option<&[u8]>,
        is_open: bool,
    ) -> &'static Self {
        let keep = |text: &[u8]| loader.owner().copy_of(text).get();
        let reads = RwLock::new(Audience { everyone: name.is_none(), ..Audience::default() });
        loader.owner().allocate(Self {
            name: name.map(keep),
            version: version.map(keep),
            loader,
            object: OnceLock::new(),
            is_open,
            reads,
        })
    }

    /// `java.base`, which has classes before it has an object.
    pub fn base() -> &'static Self {
        static BASE: AtomicLow<Module> = AtomicLow::none();
        BASE.get_or_init(|| Self::new(vm().boot_loader, Some(b"java.base"), None, false))
    }

    /// `JVM_DefineModule`. Package names have slashes.
    pub fn define(
        thread: &Thread,
        object: Handle,
        name: &[u8],
        version: Option<&[u8]>,
        is_open: bool,
        packages: &[Vec<u8>],
    ) -> Result<&'static Self> {
        let loader = Loader::of(thread, LOADER.get(thread, object));
        let is_base = loader.is_boot() && name == b"java.base" && Self::base().object().is_none();
        let module = if is_base { Self::base() } else { Self::new(loader, Some(name), version, is_open) };
        let taken =
            packages.iter().filter_map(|package| loader.find_package(package)).find(|found| found.module != module);
        if let Some(taken) = taken {
            let (package, name, owner) =
                (to_string_lossy(taken.name).replace('/', "."), to_string_lossy(name), taken.module);
            let message =
                format_args!("Package {package} for module {name} is already in {owner} defined to the class loader");
            return thread.throw(&exceptions::ILLEGAL_STATE, message);
        }
        for package in packages {
            loader.intern_package(package, || module);
        }
        module.bind(object);
        Ok(module)
    }

    /// Ties the record to its `java.lang.Module`. For the boot loader's unnamed module, the JDK says when.
    pub fn bind(&self, object: Handle) {
        self.object.get_or_init(|| self.loader.owner().cell(object).cell());
        RECORD.set(object, low::address_of(self) as i32);
        if self.loader.is_boot() {
            mirror::set_early_modules();
        }
    }

    /// The record of a `java.lang.Module`: the one it was defined as, or its loader's unnamed module.
    pub fn of(thread: &Thread, object: Handle) -> &'static Self {
        match RECORD.get(object) {
            0 => Loader::of(thread, LOADER.get(thread, object)).unnamed_module(),
            // SAFETY: the field holds the address of a record.
            address => unsafe { low::at(address as u32) },
        }
    }

    pub fn object(&self) -> Option<Handle> {
        // SAFETY: the cell is its loader's.
        unsafe { Handle::from_cell(self.object.get()?.address()) }
    }

    pub fn name(&self) -> Option<&'static [u8]> {
        self.name
    }

    /// `None` for `java.base`, whose version is the JDK's.
    pub fn version(&self) -> Option<&'static [u8]> {
        self.version
    }

    pub fn loader(&self) -> &'static Loader {
        self.loader
    }

    /// `None` stands for all unnamed modules.
    pub fn add_reads(&'static self, other: Option<&'static Self>) {
        Audience::add(&self.reads, self.loader.owner(), other);
    }

    fn may_die_before(&self, owner: Owner) -> bool {
        ![Owner::PERMANENT, owner].contains(&self.loader.owner())
    }

    pub(super) fn can_read(&self, other: &Self) -> bool {
        other == Self::base() || self.reads.read().includes(other)
    }
}

/// As error messages name a module.
impl fmt::Display for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some(name) => write!(formatter, "module {}", to_string_lossy(name)),
            None => formatter.write_str("unnamed module"),
        }
    }
}

impl Package {
    pub(super) fn new(name: &'static [u8], loader: &'static Loader, module: &'static Module) -> &'static Self {
        loader.owner().allocate(Self {
            name,
            loader,
            module,
            has_classes: AtomicBool::new(false),
            exports: RwLock::default(),
        })
    }

    /// With slashes.
    pub fn name(&self) -> &'static [u8] {
        self.name
    }

    #[inline]
    pub fn loader(&self) -> &'static Loader {
        self.loader
    }

    #[inline]
    pub fn module(&self) -> &'static Module {
        self.module
    }

    pub fn has_classes(&self) -> bool {
        self.has_classes.load(Relaxed)
    }

    pub(super) fn note_class(&self) {
        self.has_classes.store(true, Relaxed);
    }

    /// `None` stands for all unnamed modules.
    pub fn export_to(&'static self, module: Option<&'static Module>) {
        Audience::add(&self.exports, self.loader.owner(), module);
    }

    pub fn export_to_everyone(&self) {
        self.exports.write().everyone = true;
    }

    pub(super) fn is_exported_to(&self, module: &Module) -> bool {
        self.module.is_open || self.exports.read().includes(module)
    }
}

impl Class {
    /// For error messages: `java.lang.String is in module java.base of loader 'bootstrap'`.
    pub(crate) fn whereabouts(&self) -> String {
        format!("{self} is in {} of loader {}", self.module(), self.loader())
    }

    pub(crate) fn whereabouts_with(&self, other: &Self) -> String {
        if self.module() == other.module() {
            format!("{self} and {other} are in {} of loader {}", self.module(), self.loader())
        } else {
            format!("{}; {}", self.whereabouts(), other.whereabouts())
        }
    }
}
