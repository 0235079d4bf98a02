//! `java.lang.Module`, and the boot loader's packages. The JDK checks the arguments before it calls.

use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use dewar_runtime::{Handle, Module, Package, Result, Thread, classes, exceptions, java_fields, vm};

use super::elements;
use super::system::platform_string;
use crate::config;
use crate::natives::{NativeClass, natives};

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

pub(super) fn version(module: &Module) -> Option<&'static [u8]> {
    if module == Module::base() { BASE_VERSION.get()?.as_deref() } else { module.version() }
}

fn define(
    thread: &Thread,
    object: Handle,
    is_open: bool,
    version: Option<Handle>,
    _location: Option<Handle>,
    packages: Option<Handle>,
) -> Result<()> {
    let name = thread.non_null(NAME.get(thread, object))?.to_mutf8();
    let version = version.map(Handle::to_mutf8);
    let packages = packages.into_iter().flat_map(|packages| elements(thread, packages)).flatten();
    let packages: Vec<_> = packages.map(Handle::to_internal_name).collect();
    if Module::define(thread, object, &name, version.as_deref(), is_open, &packages)? == Module::base() {
        BASE_VERSION.get_or_init(|| version);
    }
    Ok(())
}

fn bind_unnamed_boot_module(_: &Thread, object: Handle) -> Result<()> {
    vm().boot_loader.unnamed_module().bind(object);
    Ok(())
}

fn add_reads(thread: &Thread, reader: Handle, read: Option<Handle>) -> Result<()> {
    Module::of(thread, reader).add_reads(read.map(|read| Module::of(thread, read)));
    Ok(())
}

fn with_package(thread: &Thread, module: Handle, name: Handle, export: impl FnOnce(&Package)) -> Result<()> {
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

fn is_in_use(package: &&Package) -> bool {
    package.has_classes() && !package.name().is_empty()
}

fn boot_package_names(thread: &Thread) -> Result<Handle> {
    let packages: Vec<_> = vm().boot_loader.packages().into_iter().filter(is_in_use).collect();
    thread.new_reference_array(classes::STRING.get(), packages, |package| thread.new_mutf8_string(package.name()))
}

/// A package outside the modules is put down to the first `-Xbootclasspath/a` entry.
fn boot_package_location(thread: &Thread, name: Handle) -> Result<Option<Handle>> {
    let Some(package) = vm().boot_loader.find_package(&name.to_mutf8()).filter(is_in_use) else { return Ok(None) };
    match (package.module().name(), config().boot_class_path_append.first()) {
        (Some(module), _) => thread.new_mutf8_string(&[b"jrt:/", module].concat()).map(Some),
        (None, path) => path.map(|path| platform_string(thread, path.as_os_str().as_bytes())).transpose(),
    }
}
