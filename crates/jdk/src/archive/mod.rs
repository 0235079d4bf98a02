//! The boot image: the built-in class loaders and the boot layer, saved so that later runs need not build them.
//!
//! The JDK has a place for such objects: with `ArchivedClassLoaders` and `ArchivedBootLayer` filled in, `initPhase2`
//! only calls `CDS.defineArchivedModules`. `options` says which image suits a run, `capture` and `restore` turn objects
//! into bytes and back, and this file joins them to the class library's start-up.

mod capture;
mod format;
mod options;
mod restore;

use std::sync::OnceLock;

use dewar_cache::Key;
use dewar_runtime::{
    ClassState, Handle, Module, Result, SavedModule, Thread, add_cache_contributor, cache, java_classes, java_fields,
    java_methods,
};
use parking_lot::Mutex;

use crate::jvm::modules;
use crate::objects::SYSTEM;
use crate::table::{NativeClass, natives, no, nothing, zero};

use capture::Capture;
use format::Image;
use options::ModuleOptions;
use restore::Restored;

pub const NATIVES: &[NativeClass] = natives! {
    // To the class library no archive is in use or being made: those states concern archived classes.
    "jdk/internal/misc/CDS" {
        "getCDSConfigStatus" => builtin(zero),
        "getRandomSeedForDumping" => builtin(zero),
        "needsClassInitBarrier0" => builtin(no),
        "initializeFromArchive" => builtin(nothing),
        "defineArchivedModules" => builtin(define_modules),
    }
};

java_classes! {
    ARCHIVED_LOADERS = "jdk/internal/loader/ArchivedClassLoaders";
    ARCHIVED_LAYER = "jdk/internal/module/ArchivedBootLayer";
    BOOTSTRAP = "jdk/internal/module/ModuleBootstrap";
    LAYER = "java/lang/ModuleLayer";
}

java_fields! {
    LOADERS: Handle = ARCHIVED_LOADERS, "archivedClassLoaders";
    BOOT_LAYER: Handle = SYSTEM, "bootLayer";
    CONFIGURATION: Handle = LAYER, "cf";
}

java_methods! {
    OFFER_LAYER = ARCHIVED_LAYER, "archive", "(Ljava/lang/ModuleLayer;)V";
    TAKE_ADDED_MODULES = BOOTSTRAP, "addModules", "()Ljava/util/Set;";
    WARN_OF_INCUBATORS = BOOTSTRAP, "checkIncubatingStatus", "(Ljava/lang/module/Configuration;)V";
    ADD_READS = BOOTSTRAP, "addExtraReads", "(Ljava/lang/ModuleLayer;)V";
    ADD_EXPORTS = BOOTSTRAP, "addExtraExportsAndOpens", "(Ljava/lang/ModuleLayer;)V";
    ADD_NATIVE_ACCESS = BOOTSTRAP, "addEnableNativeAccess", "(Ljava/lang/ModuleLayer;)V";
}

static RESTORED: OnceLock<(Image<'static>, Restored)> = OnceLock::new();
static UNSAVED: Mutex<Option<(Key, Vec<u8>)>> = Mutex::new(None);

/// Runs `build_modules`, which is `initPhase2`, from this run's image. If there is none, makes one.
pub fn around_phase_2(thread: &Thread, build_modules: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(store) = cache::store() else { return build_modules() };
    let options = match ModuleOptions::of(&crate::config().properties) {
        Ok(options) => options,
        Err(property) => {
            store.log(format_args!("boot image: not used with {}", String::from_utf8_lossy(property)));
            return build_modules();
        }
    };
    if let Some(bytes) = store.get(options.key) {
        let is_used = thread.scope(|| offer(thread, bytes))?;
        store.log(format_args!("boot image: {}", if is_used { "hit" } else { "does not fit this run" }));
        // The JDK's methods that take up an image are too few to cause a write, so its first use asks for one.
        let receipt = options.key.with(b"used");
        if store.get(receipt).is_none() {
            write_at_exit(receipt, Vec::new());
        }
        return build_modules();
    }
    build_modules()?;
    if options.adjusts_modules || !store.can_write() {
        store.log(format_args!("boot image: miss, and this run cannot make one"));
        return Ok(());
    }
    match thread.scope(|| save(thread)) {
        Ok(bytes) => {
            store.log(format_args!("boot image: miss; made one of {} bytes", bytes.len()));
            write_at_exit(options.key, bytes);
        }
        Err(obstacle) => store.log(format_args!("boot image: miss; cannot save {obstacle}")),
    }
    Ok(())
}

fn write_at_exit(key: Key, bytes: Vec<u8>) {
    *UNSAVED.lock() = Some((key, bytes));
    add_cache_contributor(|_, writer| UNSAVED.lock().take().map_or((), |(key, bytes)| writer.put(key, &bytes)));
    cache::want_write();
}

/// Fails with what stood in the way.
fn save(thread: &Thread) -> std::result::Result<Vec<u8>, String> {
    let mut capture = Capture::new(thread);
    let mut root = |object: Option<Handle>| capture.add(object.ok_or("a missing root")?);
    let (loaders, layer) = (root(LOADERS.get(thread, None))?, root(BOOT_LAYER.get(thread, None))?);
    let (module_objects, records): (Vec<_>, Vec<_>) = capture.named_modules().iter().copied().unzip();
    let image = Image {
        graph: capture.graph(),
        loaders,
        layer,
        module_objects,
        modules: SavedModule::save_all(&records).ok_or("the module tables")?,
        base_version: modules::version(Module::base()),
    };
    postcard::to_allocvec(&image).map_err(|error| error.to_string())
}

/// Puts the image's objects where the class library looks for them. If that cannot be done, nothing has changed.
fn offer(thread: &Thread, bytes: &'static [u8]) -> Result<bool> {
    let has_loaders = ARCHIVED_LOADERS.get().state() >= ClassState::Initializing;
    let Some(image) = postcard::from_bytes::<Image>(bytes).ok().filter(|_| !has_loaders) else { return Ok(false) };
    let Some(restored) = restore::restore(thread, &image.graph)? else { return Ok(false) };
    let (image, restored) = RESTORED.get_or_init(|| (image, restored));
    LOADERS.set(None, restored.object(thread, image.loaders));
    restored.classes().iter().try_for_each(|class| class.initialize(thread))?;
    OFFER_LAYER.call(thread, &[restored.object(thread, image.layer).into()])?;
    Ok(true)
}

/// Also does what the JDK does for the options only when it builds the layer itself.
fn define_modules(thread: &Thread) -> Result<()> {
    let Some((image, restored)) = RESTORED.get() else { return Ok(()) };
    let objects: Vec<_> = image.module_objects.iter().map(|module| restored.object(thread, *module)).collect();
    let defined = SavedModule::define_all(thread, &image.modules, &objects);
    modules::note_jdk_modules(&defined, image.base_version);

    let layer = restored.object(thread, image.layer);
    if defined.iter().any(|module| module.name().is_some_and(|name| name.starts_with(b"jdk.incubator."))) {
        WARN_OF_INCUBATORS.call(thread, &[CONFIGURATION.get(thread, layer).into()])?;
    }
    // These take their options out of the system properties.
    TAKE_ADDED_MODULES.call(thread, &[])?;
    [&ADD_READS, &ADD_EXPORTS, &ADD_NATIVE_ACCESS]
        .iter()
        .try_for_each(|step| step.call(thread, &[layer.into()]).map(drop))
}
