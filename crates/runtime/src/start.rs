//! Creating the VM.

use std::sync::Once;
use std::sync::atomic::Ordering;

use dewar_heap::Heap;
use dewar_image::{ClassPath, Image};
use parking_lot::RwLock;

use crate::memory::{POISONS_FREED, arena, code_space};
use crate::vm::{VM, vm};
use crate::{Embedder, Loader, Thread, Vm, VmOptions, cache, class, crossing};

static HEAP_RESERVED: Once = Once::new();

impl Vm {
    /// Creates the VM and attaches the calling thread, with `Object`, `Class`, `String` and the primitive types loaded
    /// but nothing initialized. The thread has no `java.lang.Thread` until [`Thread::bind`].
    pub fn create(options: VmOptions, embedder: Embedder) -> Result<&'static Thread, String> {
        let image = Image::open(&options.jdk_home).map_err(|error| error.to_string())?;
        arena::reserve().map_err(|error| format!("cannot reserve address space for classes: {error}"))?;
        let heap = Heap::new(options.heap).map_err(|error| error.to_string())?;
        HEAP_RESERVED.call_once(|| ());
        code_space::reserve(options.compiler.max_optimized_bytes)
            .map_err(|error| format!("cannot reserve memory for compiled code: {error}"))?;
        POISONS_FREED.store(options.stress_gc, Ordering::Relaxed);
        crossing::install_fault_handler();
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
        vm().options.cache.as_ref().inspect(|options| cache::open(options, &vm().options.jdk_home));
        crossing::generate_stubs();
        let thread = Thread::attach(false);
        class::bootstrap(thread).map_err(|_| "the JDK's core classes are damaged")?;
        Ok(thread)
    }

    /// For another thread to call as [`Vm::create`] begins: clearing two huge pages takes as long as all the rest.
    pub fn touch_first_pages() {
        arena::touch_first_page();
        HEAP_RESERVED.wait();
        // SAFETY: the heap has been made, and a VM never drops it.
        unsafe { Heap::touch_nursery() };
    }
}
