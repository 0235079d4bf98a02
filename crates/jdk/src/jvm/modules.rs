//! `java.lang.Module`, and the boot loader's packages. The JDK checks the arguments before it calls.

use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use dewar_runtime::{Handle, Module, Package, Record, Result, Thread, classes, exceptions, java_fields, vm};
use parking_lot::Mutex;

use crate::objects::{elements, platform_string};
use crate::table::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Module" {
        "defineModule0" => builtin(define),
        "addReads0" => builtin(add_reads),
        "addExports0" => builtin(export_to),
        "addExportsToAll0" => builtin(export_to_everyone),
        "addExportsToAllUnnamed0" => builtin(export_to_unnamed),
    }
    "jdk/internal/loader/BootLoader" {
        "setBootLoaderUnnamedModule0" => builtin(bind_unnamed_boot_module),
        "getSystemPackageNames" => builtin(boot_package_names),
        "getSystemPackageLocation" => builtin(boot_package_location),
    }
};

java_fields! {
    NAME: Handle = classes::MODULE, "name";
}

/// `java.base`'s record is older than its definition.
static BASE_VERSION: OnceLock<Option<Vec<u8>>> = OnceLock::new();
/// The URL of each of the boot loader's modules that has one.
static BOOT_LOCATIONS: Mutex<Vec<(&Module, Vec<u8>)>> = Mutex::new(Vec::new());

pub fn version(module: &Module) -> Option<&'static [u8]> {
    if module == Module::base() { BASE_VERSION.get()?.as_deref() } else { module.version() }
}

fn define(
    thread: &Thread,
    object: Handle,
    is_open: bool,
    version: Option<Handle>,
    location: Option<Handle>,
    packages: Option<Handle>,
) -> Result<()> {
    let name = thread.non_null(NAME.get(thread, object))?.to_mutf8();
    let version = version.map(Handle::to_mutf8);
    let packages = packages.into_iter().flat_map(|packages| elements(thread, packages)).flatten();
    let packages: Vec<_> = packages.map(Handle::to_internal_name).collect();
    let module = Module::define(thread, object, &name, version.as_deref(), is_open, &packages)?;
    if module == Module::base() {
        BASE_VERSION.get_or_init(|| version);
    }
    if let Some(location) = location.filter(|_| module.loader().is_boot()) {
        BOOT_LOCATIONS.lock().push((module, location.to_mutf8()));
    }
    Ok(())
}

/// Notes what `defineModule0` would have been told about modules that came from the boot image.
pub fn note_jdk_modules(modules: &[&'static Module], base_version: Option<&[u8]>) {
    BASE_VERSION.get_or_init(|| base_version.map(Vec::from));
    let located = |&module: &&'static Module| Some((module, [b"jrt:/", module.name()?].concat()));
    BOOT_LOCATIONS.lock().extend(modules.iter().filter(|module| module.loader().is_boot()).filter_map(located));
}

fn bind_unnamed_boot_module(_: &Thread, object: Handle) -> Result<()> {
    vm().boot_loader.unnamed_module().bind(object);
    Ok(())
}

fn add_reads(thread: &Thread, reader: Handle, read: Option<Handle>) -> Result<()> {
    Module::of(thread, reader).add_reads(read.map(|read| Module::of(thread, read)));
    Ok(())
}

fn with_package(thread: &Thread, module: Handle, name: Handle, export: impl FnOnce(&'static Package)) -> Result<()> {
    let module = Module::of(thread, module);
    match module.loader().find_package(&name.to_internal_name()).filter(|package| package.module() == module) {
        Some(package) => export(package),
        // An unnamed module exports everything already.
        None if module.name().is_none() => {}
        None => {
            let message = format_args!("Package {} not found in {module}", name.to_string_lossy());
            return thread.throw(&exceptions::ILLEGAL_ARGUMENT, message);
        }
    }
    Ok(())
}

fn export_to(thread: &Thread, module: Handle, name: Handle, reader: Handle) -> Result<()> {
    with_package(thread, module, name, |package| package.export_to(Some(Module::of(thread, reader))))
}

fn export_to_everyone(thread: &Thread, module: Handle, name: Handle) -> Result<()> {
    with_package(thread, module, name, Package::export_to_everyone)
}

fn export_to_unnamed(thread: &Thread, module: Handle, name: Handle) -> Result<()> {
    with_package(thread, module, name, |package| package.export_to(None))
}

/// Where the boot loader found the package's classes; `None` if it has none, or they were generated.
fn location(package: &Package) -> Option<Vec<u8>> {
    let module = (package.has_classes() && !package.name().is_empty()).then(|| package.module())?;
    match module.name() {
        Some(_) => BOOT_LOCATIONS.lock().iter().find(|entry| entry.0 == module).map(|entry| entry.1.clone()),
        None => {
            let mut classes = vm().boot_loader.classes();
            classes.retain(|class| class.package() == package);
            // Records are placed in order, so a package that is split gets the place of its first class.
            classes.sort_unstable_by_key(|class| class.address());
            let (_, path) = classes.iter().find_map(|class| vm().find_on_boot_class_path(class.name()))?;
            Some(path.as_os_str().as_bytes().to_vec())
        }
    }
}

fn boot_package_names(thread: &Thread) -> Result<Handle> {
    let mut packages = vm().boot_loader.packages();
    packages.retain(|package| location(package).is_some());
    thread.new_reference_array(classes::STRING.get(), packages, |package| thread.new_mutf8_string(package.name()))
}

fn boot_package_location(thread: &Thread, name: Handle) -> Result<Option<Handle>> {
    let location = vm().boot_loader.find_package(&name.to_mutf8()).and_then(location);
    location.map(|location| platform_string(thread, &location)).transpose()
}
