//! Finding classes by name (JVMS 5.3).

use dewar_classfile::FieldType;
use dewar_classfile::mutf8::to_string_lossy;

use super::module::package_name;
use super::supplied;
use crate::{
    Class, Definition, Handle, Loader, Module, Result, Thread, Thrown, classes, exceptions, java_fields, java_methods,
    vm,
};

java_fields! {
    PARALLEL_LOCK_MAP: Handle = classes::CLASS_LOADER, "parallelLockMap";
}

java_methods! {
    LOAD_CLASS = classes::CLASS_LOADER, "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;";
}

impl Loader {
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
            Some(_) if self.is_built_in() && is_boots() => {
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
        let on_path = match module {
            Some(module) => vm()
                .patched_modules
                .iter()
                .filter(|(patched, _)| patched == module)
                .find_map(|(_, path)| path.find(name)),
            None => vm().find_on_boot_class_path(name),
        };
        if let Some((bytes, path)) = on_path {
            return define(bytes.into(), &path.to_string_lossy()).map(Some);
        }
        if let Some(bytes) = supplied::supplied_class(name) {
            return define(bytes.into(), "Dewar").map(Some);
        }
        let found = module.and_then(|module| Some((vm().image.find(module, name)?, module)));
        let source = |module| {
            if vm().options.verbose_class { format!("jrt:/{}", to_string_lossy(module)) } else { String::new() }
        };
        found.map(|(bytes, module)| define(bytes.into(), &source(module))).transpose()
    }
}
