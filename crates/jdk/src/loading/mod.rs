//! Shortcuts through the JDK's class loaders.
//!
//! Java code opens every jar and follows its `Class-Path`, and defines the first class that each package takes from
//! each place. That defines the package, checks its sealing and signers, and makes the protection domain; for the
//! package's other classes from that place, it would do nothing new. Those are defined here. Whatever is unusual, or
//! goes wrong before the definition, is left to the Java code.
//!
//! `class_path` searches a loader's jars and folders, `jar` finds an entry in one jar, and `contents` reads it.

mod class_path;
mod contents;
mod jar;

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use class_path::{Search, search};
use dewar_runtime::fields::CLASS_PROTECTION_DOMAIN;
use dewar_runtime::{
    Class, Definition, Handle, Loader, Package, Result, Thread, Value, classes, exceptions, java_classes, java_fields,
    java_methods, on_unloading, vm,
};
use jar::EntryName;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::table::{NativeClass, natives};
use crate::{agents, config};

pub const WRAPPERS: &[NativeClass] = natives! {
    "jdk/internal/loader/BuiltinClassLoader" {
        "loadClass(Ljava/lang/String;Z)" => builtin(load_or_throw),
        "loadClassOrNull(Ljava/lang/String;Z)" => builtin(load_or_null),
    }
    "jdk/internal/loader/URLClassPath$JarLoader$1" { "getBytes(" => builtin(class_path::resource_bytes) }
    "java/net/URLClassLoader" { "findClass(" => builtin(find_by_url) }
};

/// `VM.initLevel` once the boot layer exists.
const MODULE_SYSTEM_READY: i32 = 2;

java_classes! {
    BUILT_IN_LOADER = "jdk/internal/loader/BuiltinClassLoader";
    BUILT_IN_LOADERS = "jdk/internal/loader/ClassLoaders";
    URL_LOADER = "java/net/URLClassLoader";
    MISC_VM = "jdk/internal/misc/VM";
    PROTECTION_DOMAIN = "java/security/ProtectionDomain";
    CODE_SOURCE = "java/security/CodeSource";
    URL = "java/net/URL";
}

java_fields! {
    BUILT_IN_PATH: Handle = BUILT_IN_LOADER, "ucp";
    URL_PATH: Handle = URL_LOADER, "ucp";
    PLATFORM_LOADER: Handle = BUILT_IN_LOADERS, "PLATFORM_LOADER";
    APPLICATION_LOADER: Handle = BUILT_IN_LOADERS, "APP_LOADER";
    INIT_LEVEL: i32 = MISC_VM, "initLevel";
    DOMAIN_SOURCE: Handle = PROTECTION_DOMAIN, "codesource";
    LOCATION: Handle = CODE_SOURCE, "location";
    PROTOCOL: Handle = URL, "protocol";
}

java_methods! {
    LOADING_LOCK = classes::CLASS_LOADER, "getClassLoadingLock", "(Ljava/lang/String;)Ljava/lang/Object;";
    DELEGATE = classes::CLASS_LOADER, "loadClass", "(Ljava/lang/String;Z)Ljava/lang/Class;";
    URL_TEXT = URL, "toString", "()Ljava/lang/String;";
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Image,
    /// An index among the jars and folders that the package's loader has opened.
    ClassPath(usize),
}

/// The class that Java code defined for a package from a place.
static PRECEDENTS: LazyLock<RwLock<FxHashMap<(&'static Package, Place), &'static Class>>> = LazyLock::new(|| {
    on_unloading(|| PRECEDENTS.write().retain(|_, class| !class.is_unloaded()));
    RwLock::default()
});

/// One call of a wrapped method.
struct Request<'a> {
    thread: &'a Thread,
    arguments: &'a [Value],
    dotted: Handle,
    name: Vec<u8>,
}

/// The platform or application loader, once it may load classes.
fn ready_built_in(thread: &Thread, object: Handle) -> Option<&'static Loader> {
    let is_ready = INIT_LEVEL.get(None) >= MODULE_SYSTEM_READY;
    is_ready.then(|| Loader::of(thread, Some(object))).filter(|loader| loader.is_built_in())
}

/// `BuiltinClassLoader.loadClassOrNull`
fn load_or_null(thread: &Thread, this: Handle, name: Option<Handle>, resolve: bool) -> Result<Value> {
    let arguments = [this.into(), name.into(), resolve.into()];
    match Request::new(thread, &arguments, name).zip(ready_built_in(thread, this)) {
        Some((request, loader)) => request.load_built_in(loader).map(Value::from),
        None => thread.run_wrapped(&arguments),
    }
}

/// `BuiltinClassLoader.loadClass`
fn load_or_throw(thread: &Thread, this: Handle, name: Option<Handle>, resolve: bool) -> Result<Value> {
    let arguments = [this.into(), name.into(), resolve.into()];
    match Request::new(thread, &arguments, name).zip(ready_built_in(thread, this)) {
        Some((request, loader)) => request.or_throw(request.load_built_in(loader)?, 1),
        None => thread.run_wrapped(&arguments),
    }
}

/// `URLClassLoader.findClass`
fn find_by_url(thread: &Thread, this: Handle, name: Option<Handle>) -> Result<Value> {
    let arguments = [this.into(), name.into()];
    match Request::new(thread, &arguments, name).zip(URL_PATH.get(thread, this)) {
        Some((request, path)) => request.or_throw(request.find_on_path(Loader::of(thread, Some(this)), path)?, 2),
        None => thread.run_wrapped(&arguments),
    }
}

/// Whether the newest `depth` frames are all `ClassLoader.loadClass`.
fn is_delegating(thread: &Thread, depth: usize) -> bool {
    let mut count = 0;
    thread.walk_java_frames(|frame| {
        let is_delegation = frame.method == DELEGATE.method();
        count += usize::from(is_delegation);
        if is_delegation && count < depth { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    count == depth
}

fn holding<T>(thread: &Thread, monitor: Handle, body: impl FnOnce() -> Result<T>) -> Result<T> {
    thread.lock(monitor);
    let result = body();
    thread.unlock(monitor).and(result)
}

fn location_of(thread: &Thread, class: &Class) -> Option<Handle> {
    LOCATION.get(thread, DOMAIN_SOURCE.get(thread, CLASS_PROTECTION_DOMAIN.get(thread, class.mirror())?)?)
}

impl<'a> Request<'a> {
    /// Takes only a name that reads the same in a URL, a jar and a path.
    fn new(thread: &'a Thread, arguments: &'a [Value], dotted: Option<Handle>) -> Option<Self> {
        let dotted = dotted.filter(|_| !agents::has_altered(agents::Part::Loaders));
        let (dotted, mut name) = (dotted?, dotted?.to_mutf8());
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$-".contains(byte);
        if !name.split(|byte| *byte == b'.').all(|part| !part.is_empty() && part.iter().all(is_plain)) {
            return None;
        }
        name.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b'/');
        Some(Self { thread, arguments, dotted, name })
    }

    fn package_name(&self) -> &[u8] {
        &self.name[..memchr::memrchr(b'/', &self.name).unwrap_or(0)]
    }

    fn leave_to_java(&self) -> Result<Option<&'static Class>> {
        Ok(self.thread.run_wrapped(self.arguments)?.object().map(Handle::mirrored_class))
    }

    /// `ClassLoader.loadClass` drops what its parent throws, so that exception needs no message or stack trace. `depth`
    /// is how many of its frames are on top when the wrapped method works for a parent.
    fn or_throw(&self, class: Option<&'static Class>, depth: usize) -> Result<Value> {
        let thread = self.thread;
        match class {
            Some(class) => Ok(class.into()),
            None if is_delegating(thread, depth) => {
                thread.throw_object(thread.new_instance(exceptions::CLASS_NOT_FOUND.get())?)
            }
            None => thread.run_wrapped(self.arguments),
        }
    }

    fn load_built_in(&self, loader: &'static Loader) -> Result<Option<&'static Class>> {
        let (thread, boot) = (self.thread, vm().boot_loader);
        let [platform, application] =
            [&PLATFORM_LOADER, &APPLICATION_LOADER].map(|field| Loader::of(thread, field.get(thread, None)));
        if let Some(class) = loader.loaded_class(&self.name) {
            return Ok(Some(class));
        }
        let in_module = |owner: &Loader| {
            let package = owner.find_package(self.package_name())?;
            Some((package, package.module().name()?))
        };
        if let Some((package, module)) = [boot, platform, application].into_iter().find_map(in_module) {
            return self.load_from_module(package, module);
        }
        if let Some(class) = platform.loaded_class(&self.name) {
            return Ok(Some(class));
        }
        match (boot.find_class(thread, &self.name)?, BUILT_IN_PATH.get(thread, loader.object())) {
            (None, Some(path)) => self.find_on_path(loader, path),
            (class, _) => Ok(class),
        }
    }

    fn load_from_module(&self, package: &'static Package, module: &[u8]) -> Result<Option<&'static Class>> {
        let (thread, owner, image) = (self.thread, package.loader(), vm().image);
        if let Some(class) = owner.loaded_class(&self.name) {
            return Ok(Some(class));
        } else if owner.is_boot() && image.module_of_package(package.name()) == Some(module) {
            return owner.find_class(thread, &self.name);
        }
        let is_patched = config().patch_modules.iter().any(|(patched, _)| patched == module);
        let Some(bytes) = image.find(module, &self.name).filter(|_| !is_patched) else { return self.leave_to_java() };
        match self.precedent(owner, Place::Image) {
            Some(precedent) => self.define_like(precedent, bytes.into(), true).map(Some),
            None => self.set_precedent(owner, Place::Image, |location| {
                PROTOCOL.get(thread, location).is_some_and(|protocol| protocol.to_mutf8() == b"jrt")
            }),
        }
    }

    /// `None` if the class is not there.
    fn find_on_path(&self, loader: &'static Loader, path: Handle) -> Result<Option<&'static Class>> {
        let is_wanted = |index| self.precedent(loader, Place::ClassPath(index)).is_some();
        match search(self.thread, path, &EntryName::new([&self.name[..], b".class"].concat()), is_wanted)? {
            Search::Absent => Ok(None),
            Search::Doubtful => self.leave_to_java(),
            Search::Located { index, url } => {
                self.set_precedent(loader, Place::ClassPath(index), |location| location.is_same(url))
            }
            Search::Read { index, bytes, is_lasting } => {
                let precedent = self.precedent(loader, Place::ClassPath(index)).expect("only then is a class read");
                self.define_like(precedent, bytes, is_lasting || loader.is_built_in()).map(Some)
            }
        }
    }

    fn precedent(&self, loader: &Loader, place: Place) -> Option<&'static Class> {
        PRECEDENTS.read().get(&(loader.find_package(self.package_name())?, place)).copied()
    }

    /// Has Java code load the class. `is_place` tells whether a URL is that of `place`.
    fn set_precedent(
        &self,
        loader: &'static Loader,
        place: Place,
        is_place: impl FnOnce(Handle) -> bool,
    ) -> Result<Option<&'static Class>> {
        let loaded = self.leave_to_java()?;
        if let Some(class) = loaded.filter(|class| class.loader() == loader)
            && location_of(self.thread, class).is_some_and(is_place)
        {
            PRECEDENTS.write().insert((class.package(), place), class);
        }
        Ok(loaded)
    }

    fn define_like(
        &self,
        precedent: &'static Class,
        bytes: Cow<'static, [u8]>,
        is_lasting: bool,
    ) -> Result<&'static Class> {
        let (thread, loader) = (self.thread, precedent.loader());
        let source = match config().verbose_class.then(|| location_of(thread, precedent)).flatten() {
            Some(url) => thread.non_null(URL_TEXT.call(thread, &[url.into()])?.object())?.to_string_lossy(),
            None => String::new(),
        };
        let how = Definition {
            name: Some(&self.name),
            protection_domain: CLASS_PROTECTION_DOMAIN.get(thread, precedent.mirror()),
            source: &source,
            is_from_file: is_lasting,
            ..Definition::default()
        };
        // Whoever calls `findClass` has taken the lock already.
        if !loader.is_built_in() {
            return loader.define(thread, bytes, how);
        }
        let lock = LOADING_LOCK.call(thread, &[loader.object().into(), self.dotted.into()])?;
        holding(thread, thread.non_null(lock.object())?, || {
            loader.loaded_class(&self.name).map_or_else(|| loader.define(thread, bytes, how), Ok)
        })
    }
}
