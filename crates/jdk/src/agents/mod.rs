//! Java agents: the natives of `java.lang.instrument`, in place of the JDK's `libinstrument`, which needs JVMTI.
//!
//! - `starting`: from an agent's jar to its `premain` or `agentmain`.
//! - `transforming`: showing bytes to the agents' transformers.

mod starting;
mod transforming;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dewar_runtime::{
    Class, ClassState, Global, Handle, Loader, Method, Result, Thread, Transformed, exceptions, java_classes,
    java_fields, resolve, vm,
};
use parking_lot::{Mutex, RwLock};
pub use starting::{load_module, prepare_in_running_vm, print_exception, start_before_main};
use transforming::Stage;
pub use transforming::{Part, has_altered};

use crate::objects::{SYSTEM_LOADER, class_array, elements, platform_string};
use crate::table::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "sun/instrument/InstrumentationImpl" {
        "loadAgent0" => builtin(starting::start_for_executable_jar),
        "jarFile" => builtin(|thread: &Thread, _: Handle, agent: i64| platform_string(thread, &Agent::at(agent).jar)),
        "isModifiableClass0" =>
            builtin(|_: &Thread, _: Handle, _: i64, class: &'static Class| Ok(class.is_modifiable())),
        "isRetransformClassesSupported0" =>
            builtin(|_: &Thread, _: Handle, agent: i64| Ok(Agent::at(agent).can_retransform)),
        "setHasTransformers" => builtin(set_has_transformers::<false>),
        "setHasRetransformableTransformers" => builtin(set_has_transformers::<true>),
        "retransformClasses0" => builtin(retransform),
        "redefineClasses0" => builtin(redefine),
        "getAllLoadedClasses0" => builtin(|thread: &Thread| seen_classes(thread, Class::all(thread))),
        "getInitiatedClasses0" => builtin(initiated_classes),
        "getObjectSize0" => builtin(|_: &Thread, _: Handle, _: i64, object: Handle| Ok(object.size() as i64)),
        "appendToClassLoaderSearch0" => builtin(append_to_search),
        "setNativeMethodPrefixes" => builtin(set_native_prefixes),
    }
};

java_classes! {
    INSTRUMENTATION = "sun/instrument/InstrumentationImpl";
    DEFINITION = "java/lang/instrument/ClassDefinition";
    UNMODIFIABLE = "java/lang/instrument/UnmodifiableClassException";
}

java_fields! {
    DEFINED_CLASS: Handle = DEFINITION, "mClass";
    DEFINED_BYTES: Handle = DEFINITION, "mClassFile";
}

struct Agent {
    jar: Vec<u8>,
    can_retransform: bool,
    instrumentation: OnceLock<Global>,
    /// Its transformers that cannot retransform, then those that can.
    kinds: [Transformers; 2],
}

#[derive(Default)]
struct Transformers {
    has_any: AtomicBool,
    native_prefixes: Mutex<Vec<Vec<u8>>>,
}

/// In the order in which they were loaded. Java code knows each by its index.
static AGENTS: RwLock<Vec<&'static Agent>> = RwLock::new(Vec::new());

impl Agent {
    fn at(index: i64) -> &'static Self {
        AGENTS.read()[index as usize]
    }
}

fn set_has_transformers<const RETRANSFORMING: bool>(_: &Thread, _: Handle, agent: i64, has_any: bool) -> Result<()> {
    Agent::at(agent).kinds[usize::from(RETRANSFORMING)].has_any.store(has_any, Relaxed);
    Ok(())
}

fn modifiable(thread: &Thread, mirror: Option<Handle>) -> Result<&'static Class> {
    let class = thread.non_null(mirror)?.mirrored_class();
    if !class.is_modifiable() {
        return thread.throw(&UNMODIFIABLE, "Invalid class");
    } else if class.state() == ClassState::Failed {
        return thread.throw(&exceptions::INTERNAL, "class redefinition failed: invalid class");
    }
    class.link(thread).map(|()| class)
}

fn retransform(thread: &Thread, _: Handle, _: i64, mirrors: Handle) -> Result<()> {
    let classes = elements(thread, mirrors).map(|mirror| modifiable(thread, mirror)).collect::<Result<Vec<_>>>()?;
    change(thread, classes.into_iter().map(|class| (class, class.base_bytes().to_vec())), Stage::Retransforming)
}

fn redefine(thread: &Thread, _: Handle, _: i64, definitions: Handle) -> Result<()> {
    let read = |definition| {
        let definition = thread.non_null(definition)?;
        let bytes = thread.non_null(DEFINED_BYTES.get(thread, definition))?.to_vec();
        Ok((modifiable(thread, DEFINED_CLASS.get(thread, definition))?, bytes))
    };
    change(thread, elements(thread, definitions).map(read).collect::<Result<Vec<_>>>()?.into_iter(), Stage::First)
}

fn change(thread: &Thread, classes: impl Iterator<Item = (&'static Class, Vec<u8>)>, from: Stage) -> Result<()> {
    let transform = |(class, bytes): (&'static Class, Vec<u8>)| {
        let transformed = thread.scope(|| transforming::apply(thread, class.as_subject(thread), &bytes, from))?;
        let transformed = transformed.unwrap_or(Transformed { bytes, base: None });
        if class.file().is_some_and(|file| file.bytes() != transformed.bytes) {
            thread.scope(|| transforming::note_altered(thread, class.as_subject(thread)))?;
        }
        Ok((class, transformed))
    };
    Class::redefine(thread, &classes.map(transform).collect::<Result<Vec<_>>>()?)
}

fn seen_classes(thread: &Thread, classes: Vec<&'static Class>) -> Result<Handle> {
    class_array(thread, classes.into_iter().filter(|class| !class.is_unseen()).map(Ok))
}

fn initiated_classes(thread: &Thread, _: Handle, _: i64, loader: Option<Handle>) -> Result<Handle> {
    let with_arrays = |class| std::iter::successors(Some(class), |class: &&Class| class.existing_array_class());
    seen_classes(thread, Loader::of(thread, loader).classes().into_iter().flat_map(with_arrays).collect())
}

fn append_to_search(thread: &Thread, _: Handle, _: i64, jar: Handle, is_for_boot_loader: bool) -> Result<()> {
    if !is_for_boot_loader {
        return append_to_class_path(thread, jar);
    }
    vm().append_to_boot_class_path(OsString::from_vec(jar.to_string_lossy().into_bytes()).into());
    Ok(())
}

fn append_to_class_path(thread: &Thread, jar: Handle) -> Result<()> {
    let loader = thread.non_null(SYSTEM_LOADER.call(thread, &[])?.object())?;
    match resolve::find_method(loader.class(), b"appendToClassPathForInstrumentation", b"(Ljava/lang/String;)V") {
        Some(append) if !append.is_static() => append.invoke(thread, &[loader.into(), jar.into()]).map(drop),
        _ => thread.throw(
            &exceptions::UNSUPPORTED_OPERATION,
            format_args!("the system class loader, {}, has no appendToClassPathForInstrumentation", loader.class()),
        ),
    }
}

fn set_native_prefixes(thread: &Thread, _: Handle, agent: i64, prefixes: Handle, retransforming: bool) -> Result<()> {
    let prefixes = elements(thread, prefixes).flatten().map(Handle::to_mutf8).collect();
    *Agent::at(agent).kinds[usize::from(retransforming)].native_prefixes.lock() = prefixes;
    Ok(())
}

/// If agents have renamed a native method, to put bytecode under its name: that name, by which C code knows it.
pub fn name_of_wrapper(native: &'static Method) -> Option<&'static [u8]> {
    let agents = AGENTS.read();
    let in_order =
        (0..2).flat_map(|kind| agents.iter().flat_map(move |agent| agent.kinds[kind].native_prefixes.lock().clone()));
    let prefixes: Vec<_> = in_order.collect();
    let name = prefixes.iter().rev().fold(native.name(), |name, prefix| name.strip_prefix(&prefix[..]).unwrap_or(name));
    let wrapper = resolve::find_method(native.holder(), name, native.descriptor().0)?;
    (!wrapper.flags().is_native()).then_some(name)
}

/// The native method that agents have renamed, in order to put `wrapper` in its place.
pub fn wrapped_native(wrapper: &Method) -> Option<&'static Method> {
    let is_alike = |method: &&Method| method.flags().is_native() && method.descriptor().0 == wrapper.descriptor().0;
    wrapper.holder().methods().iter().filter(is_alike).find(|native| name_of_wrapper(native) == Some(wrapper.name()))
}
