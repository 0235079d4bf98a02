//! Work that a second processor does before the main thread needs it.
//!
//! Most of it is loading the JDK's boot classes that the program linked in an earlier run. That runs no Java code and
//! cannot fail, and the classes are linked and initialized when the program gets to them, as without it.

use std::sync::{Once, OnceLock};

use dewar_cache::{Key, Writer};
use dewar_runtime::{Class, ClassState, Module, Thread, Vm, cache, vm};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::{config, libraries, limits};

const STACK_SIZE: usize = 256 << 10;

/// The JDK's classes that load a library as they are initialized.
const LIBRARY_USERS: &[(&[u8], &str)] = &[
    (b"sun/nio/fs/UnixNativeDispatcher", "libnio.so"),
    (b"java/util/zip/Inflater", "libzip.so"),
    (b"jdk/internal/jimage/NativeImageBuffer", "libjimage.so"),
];

/// Class names, in the order of loading.
#[derive(Default, Serialize, Deserialize)]
struct Route<'a> {
    #[serde(borrow)]
    base: Vec<&'a Bytes>,
    /// Those outside `java.base`, which have to wait for their modules.
    others: Vec<&'a Bytes>,
}

/// The route's key and what was found under it. Unset if this run neither follows a route nor leaves one.
static ROUTE: OnceLock<(Key, Route<'static>)> = OnceLock::new();
static MODULES_DEFINED: Once = Once::new();

/// For the process's first thread, while the main thread creates the VM.
pub fn prepare_process() {
    libraries::open_early("libjava.so");
    Vm::touch_heap_when_reserved();
    // SAFETY: this only reads the locale's files, which the C library keeps for `libjava`'s call of `setlocale`.
    unsafe { libc::newlocale(libc::LC_ALL_MASK, c"".as_ptr(), std::ptr::null_mut()) };
    limits::processors();
}

/// Starts to follow the program's route, if it has one.
pub fn start() {
    let (config, options) = (config(), &vm().options);
    let has_other_sources = !config.patch_modules.is_empty() || !config.boot_class_path_append.is_empty();
    let Some((store, program)) = cache::store().zip(options.cache.as_ref()) else { return };
    if has_other_sources || config.verbose_class || !limits::has_second_processor() {
        return;
    }
    let key = program.program_key.with(b"boot classes");
    let found = store.get(key).and_then(|bytes| postcard::from_bytes(bytes).ok());
    let (_, route) = ROUTE.get_or_init(|| (key, found.unwrap_or_default()));
    store.log(format_args!("loading {} boot classes ahead", route.base.len() + route.others.len()));
    if !route.base.is_empty() {
        // Without the thread, the main thread loads the classes itself.
        let _ = Thread::start_internal("look-ahead", STACK_SIZE, follow_route);
    }
}

pub fn note_modules_defined() {
    MODULES_DEFINED.call_once(|| ());
}

fn follow_route(thread: &'static Thread) {
    let load = |name: &&Bytes| {
        thread.safepoint();
        vm().boot_loader.load_ahead(thread, name);
        if let Some((_, library)) = LIBRARY_USERS.iter().find(|user| user.0 == &name[..]) {
            thread.blocking(|| libraries::open_early(library));
        }
    };
    if let Some((_, route)) = ROUTE.get() {
        route.base.iter().for_each(load);
        if !route.others.is_empty() {
            thread.blocking(|| MODULES_DEFINED.wait());
            route.others.iter().for_each(load);
        }
    }
    thread.detach();
}

fn linked_classes() -> Vec<&'static Class> {
    let mut classes = vm().boot_loader.classes();
    classes.retain(|class| class.state() >= ClassState::Linked);
    classes
}

/// Asks for this run's route to be saved, if it is much longer or shorter than the last.
pub fn before_exit() {
    let Some((_, route)) = ROUTE.get() else { return };
    let known = route.base.len() + route.others.len();
    if linked_classes().len().abs_diff(known) > known / 8 {
        cache::add_contributor(save_route);
        cache::want_write();
    }
}

fn save_route(_: &Thread, writer: &mut Writer) {
    let mut classes = linked_classes();
    // Generated classes are left out, as their names may be the program's.
    classes.retain(|class| class.module().name().is_some_and(|module| vm().image.find(module, class.name()).is_some()));
    classes.sort_unstable_by_key(|class| class.address());
    let mut route = Route::default();
    for class in classes {
        (if class.module() == Module::base() { &mut route.base } else { &mut route.others })
            .push(Bytes::new(class.name()));
    }
    if let Some(((key, _), bytes)) = ROUTE.get().zip(postcard::to_allocvec(&route).ok()) {
        writer.put(*key, &bytes);
    }
}
