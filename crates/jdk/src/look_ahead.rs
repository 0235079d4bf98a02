//! Work that a second processor does before the main thread needs it.
//!
//! Most of it is loading the JDK's boot classes that the program linked in an earlier run, and resolving their
//! constants. That runs no Java code and cannot fail. The classes are linked and initialized when the program gets to
//! them, as without it.

use std::sync::{Once, OnceLock};

use dewar_cache::{Key, Writer};
use dewar_runtime::{Class, ClassState, Module, Record, Thread, Vm, add_cache_contributor, cache, vm};
use serde::{Deserialize, Serialize};

use crate::{config, libraries, limits};

const STACK_SIZE: usize = 256 << 10;
/// This many classes are loaded before their constants are resolved, as many of those name classes that come later.
const STRETCH: usize = 768;

/// The JDK's classes that load a library as they are initialized.
const LIBRARY_USERS: &[(&[u8], &str)] = &[
    (b"sun/nio/fs/UnixNativeDispatcher", "libnio.so"),
    (b"java/util/zip/Inflater", "libzip.so"),
    (b"jdk/internal/jimage/NativeImageBuffer", "libjimage.so"),
];

/// A class on the way that a program takes through the JDK.
#[derive(Serialize, Deserialize)]
struct Step<'a> {
    #[serde(with = "serde_bytes")]
    name: &'a [u8],
    /// Any other class has to wait for its module.
    is_in_base: bool,
    resolved: Vec<u16>,
}

/// A program's steps, in the order of loading.
struct Route {
    key: Key,
    length: usize,
    encoded: &'static [u8],
}

/// Unset if this run neither follows a route nor leaves one.
static ROUTE: OnceLock<Route> = OnceLock::new();
static CLASSES_AT_END: OnceLock<Vec<&'static Class>> = OnceLock::new();
static MODULES_DEFINED: Once = Once::new();

/// For the process's first thread, from when the main thread begins to create the VM. Returns if it can be of no use.
pub fn assist_main_thread() {
    if !limits::has_second_processor() {
        return;
    }
    Vm::touch_first_pages();
    libraries::open_early("libjava.so");
    // SAFETY: this only reads the locale's files, which the C library keeps for `libjava`'s call of `setlocale`.
    unsafe { libc::newlocale(libc::LC_ALL_MASK, c"".as_ptr(), std::ptr::null_mut()) };
    limits::processors();
    // SAFETY: a VM keeps its heap.
    unsafe { dewar_heap::prefault::serve() }
}

/// Starts to follow the program's route, if it has one.
pub fn start() {
    let (config, options) = (config(), &vm().options);
    let has_other_sources = !config.patch_modules.is_empty() || !config.boot_class_path_append.is_empty();
    let Some((store, program)) = cache::store().zip(options.cache.as_ref()) else { return };
    // An agent expects to see each class as the program first needs it.
    let is_watched = config.verbose_class || !config.agents.is_empty();
    if has_other_sources || is_watched || !limits::has_second_processor() {
        return;
    }
    let key = program.program_key.with(b"route");
    let encoded = store.get(key).unwrap_or_default();
    // A list's encoding begins with its length.
    let length = postcard::from_bytes(encoded).unwrap_or(0);
    ROUTE.get_or_init(|| Route { key, length, encoded });
    add_cache_contributor(save_route);
    if length > 0 {
        store.log(format_args!("loading {length} boot classes ahead"));
        // Without the thread, the main thread loads the classes itself.
        let _ = Thread::start_internal("look-ahead", STACK_SIZE, follow_route);
    }
}

pub fn note_modules_defined() {
    MODULES_DEFINED.call_once(|| ());
}

fn follow_route(thread: &'static Thread) {
    let steps: Vec<Step> = ROUTE.get().and_then(|route| postcard::from_bytes(route.encoded).ok()).unwrap_or_default();
    let mut loaded = Vec::new();
    for stretch in steps.chunks(STRETCH) {
        loaded.extend(stretch.iter().filter_map(|step| Some((load(thread, step)?, step))));
        for (class, step) in loaded.drain(..) {
            thread.safepoint();
            step.resolved.iter().for_each(|index| class.resolve_ahead(*index));
        }
    }
    thread.detach();
}

fn load(thread: &Thread, step: &Step) -> Option<&'static Class> {
    thread.safepoint();
    if !step.is_in_base && !MODULES_DEFINED.is_completed() {
        thread.blocking(|| MODULES_DEFINED.wait());
    }
    if let Some((_, library)) = LIBRARY_USERS.iter().find(|user| user.0 == step.name) {
        thread.blocking(|| libraries::open_early(library));
    }
    Class::load_ahead(thread, step.name)
}

/// Keeps what the program goes on to use out of its route.
pub fn end_route() {
    CLASSES_AT_END.get_or_init(linked_so_far);
}

fn linked_classes() -> Vec<&'static Class> {
    CLASSES_AT_END.get().cloned().unwrap_or_else(linked_so_far)
}

fn linked_so_far() -> Vec<&'static Class> {
    let mut classes = vm().boot_loader.classes();
    classes.retain(|class| class.state() >= ClassState::Linked);
    classes
}

/// Any write saves this run's route. This asks for one if the route is much longer or shorter than the last.
pub fn before_exit() {
    if ROUTE.get().is_some_and(|route| linked_classes().len().abs_diff(route.length) > route.length / 8) {
        cache::want_write();
    }
}

fn save_route(_: &Thread, writer: &mut Writer) {
    let mut classes = linked_classes();
    // Generated classes are left out: their names may be the program's, and their bytes may change.
    classes.retain(|class| class.file().is_some_and(|file| vm().image.offset_of(file.bytes()).is_some()));
    classes.sort_unstable_by_key(|class| class.address());
    let step = |class: &'static Class| Step {
        name: class.name(),
        is_in_base: class.module() == Module::base(),
        resolved: class.resolved_indices().collect(),
    };
    let steps: Vec<_> = classes.into_iter().map(step).collect();
    if let Some((route, encoded)) = ROUTE.get().zip(postcard::to_allocvec(&steps).ok()) {
        writer.put(route.key, &encoded);
    }
}
