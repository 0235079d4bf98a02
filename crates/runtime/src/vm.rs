//! The process's one virtual machine.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Once, OnceLock};

use dewar_heap::Heap;
use dewar_image::{ClassPath, Image};
use parking_lot::RwLock;

use crate::{Embedder, Loader, Thread, VmOptions, cache, class, code, low};

static VM: OnceLock<Vm> = OnceLock::new();
static HEAP_RESERVED: Once = Once::new();

/// Of a program that embeds the VM: called before a fatal error ends the process.
pub static ABORT_HOOK: OnceLock<extern "C" fn()> = OnceLock::new();

pub struct Vm {
    pub options: VmOptions,
    pub heap: Heap,
    pub image: Image,
    pub boot_loader: &'static Loader,
    pub(crate) boot_class_path: ClassPath,
    pub(crate) appended_boot_paths: RwLock<Vec<&'static ClassPath>>,
    pub(crate) patched_modules: Vec<(Vec<u8>, ClassPath)>,
    pub(crate) embedder: Embedder,
}

#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been created")
}

impl Vm {
    /// Creates the VM and attaches the calling thread, with `Object`, `Class`, `String` and the primitive types loaded
    /// but nothing initialized. The thread has no `java.lang.Thread` until [`Thread::bind`].
    pub fn create(options: VmOptions, embedder: Embedder) -> Result<&'static Thread, String> {
        let image = Image::open(&options.jdk_home).map_err(|error| error.to_string())?;
        low::reserve().map_err(|error| format!("cannot reserve address space for classes: {error}"))?;
        let heap = Heap::new(options.heap).map_err(|error| error.to_string())?;
        HEAP_RESERVED.call_once(|| ());
        code::start()?;
        let machine = Self {
            heap,
            image,
            boot_loader: Loader::new(None),
            boot_class_path: ClassPath::new(options.boot_class_path.clone()),
            appended_boot_paths: RwLock::default(),
            patched_modules: options
                .patched_modules
                .iter()
                .map(|(module, paths)| (module.clone(), ClassPath::new(paths.clone())))
                .collect(),
            embedder,
            options,
        };
        VM.set(machine).map_err(|_| "this process already has a VM")?;
        vm().options.cache.as_ref().inspect(|options| cache::open(options));
        let thread = Thread::attach(false);
        class::bootstrap(thread).map_err(|_| "the JDK's core classes are damaged")?;
        Ok(thread)
    }

    /// For another thread to call as [`Vm::create`] begins: clearing two huge pages takes as long as all the rest.
    pub fn touch_first_pages() {
        low::touch_first_page();
        HEAP_RESERVED.wait();
        // SAFETY: the heap has been made, and a VM never drops it.
        unsafe { Heap::touch_nursery() };
    }

    pub fn append_to_boot_class_path(&self, path: PathBuf) {
        self.appended_boot_paths.write().push(Box::leak(Box::new(ClassPath::new([path]))));
    }

    /// The bytes that classes' records and tables take, and that machine code takes.
    pub fn metadata_and_code_bytes(&self) -> (usize, usize) {
        (low::used_bytes(), code::used_bytes())
    }
}

/// Ends the process over a condition that no Java exception can report.
#[cold]
pub fn fatal(message: impl Display) -> ! {
    eprintln!("dewar: fatal error: {message}");
    ABORT_HOOK.get().inspect(|hook| hook());
    // SAFETY: ends the process without running destructors that other threads could race with.
    unsafe { libc::_exit(1) }
}
