//! Defining classes, finding them by name, and their assertion status.

use std::cell::Cell;

use dewar_classfile::Kind;
use dewar_classfile::mutf8::to_string_lossy;
use dewar_runtime::{
    Class, Definition, Handle, Loader, Result, Thread, classes, exceptions, java_classes, java_fields, vm,
};

use crate::config;
use crate::objects::{BUFFER_ADDRESS, CLASS_DATA};
use crate::table::{NativeClass, natives, nothing};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/ClassLoader" {
        "registerNatives" => builtin(nothing),
        "defineClass0" => builtin(define_for_lookup),
        "defineClass1" => builtin(define_from_array),
        "defineClass2" => builtin(define_from_buffer),
        "findBootstrapClass" => builtin(find_boot_class),
        "findLoadedClass0" => builtin(find_loaded_class),
        "retrieveDirectives" => builtin(assertion_directives),
    }
    "java/lang/Class" {
        "forName0" => builtin(for_name),
        "getPrimitiveClass" => builtin(primitive_class),
        "desiredAssertionStatus0" => builtin(has_assertions),
    }
    "jdk/internal/misc/Unsafe" { "defineClass0" => builtin(define_for_unsafe) }
};

const NESTMATE_CLASS: i32 = 0x1;
const HIDDEN_CLASS: i32 = 0x2;
const STRONG_LOADER_LINK: i32 = 0x4;
const ACCESS_VM_ANNOTATIONS: i32 = 0x8;

java_classes! {
    DIRECTIVES = "java/lang/AssertionStatusDirectives";
}

java_fields! {
    CLASSES: Handle = DIRECTIVES, "classes";
    CLASSES_ENABLED: Handle = DIRECTIVES, "classEnabled";
    PACKAGES: Handle = DIRECTIVES, "packages";
    PACKAGES_ENABLED: Handle = DIRECTIVES, "packageEnabled";
    ENABLED_BY_DEFAULT: bool = DIRECTIVES, "deflt";
}

fn copy_range(thread: &Thread, array: Handle, offset: i32, length: i32) -> Result<Vec<u8>> {
    let copy = |bytes: &[Cell<u8>]| {
        let range = bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(length).ok()?)?;
        Some(range.iter().map(Cell::get).collect())
    };
    let refuse = || {
        let (end, size) = (i64::from(offset) + i64::from(length), array.length());
        let message = format_args!("Array region {offset}..{end} out of bounds for length {size}");
        thread.throw(&exceptions::ARRAY_INDEX, message)
    };
    array.with_elements(copy).map_or_else(refuse, Ok)
}

fn define_for_loader(
    thread: &Thread,
    loader: Option<Handle>,
    name: Option<Handle>,
    bytes: &[u8],
    protection_domain: Option<Handle>,
    source: Option<Handle>,
) -> Result<&'static Class> {
    let name = name.map(Handle::to_internal_name);
    let source = source.map(|text| to_string_lossy(&text.to_mutf8())).unwrap_or_default();
    let loader = Loader::of(thread, loader);
    // Other loaders may claim any code source.
    let is_from_file = loader.is_built_in() && source.starts_with("file:");
    let how =
        Definition { name: name.as_deref(), protection_domain, source: &source, is_from_file, ..Definition::default() };
    loader.define_class(thread, bytes, how)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_from_array(
    thread: &Thread,
    loader: Option<Handle>,
    name: Option<Handle>,
    array: Handle,
    offset: i32,
    length: i32,
    protection_domain: Option<Handle>,
    source: Option<Handle>,
) -> Result<&'static Class> {
    define_for_loader(thread, loader, name, &copy_range(thread, array, offset, length)?, protection_domain, source)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_for_unsafe(
    thread: &Thread,
    _unsafe: Handle,
    name: Option<Handle>,
    array: Handle,
    offset: i32,
    length: i32,
    loader: Option<Handle>,
    protection_domain: Option<Handle>,
) -> Result<&'static Class> {
    define_from_array(thread, loader, name, array, offset, length, protection_domain, None)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_from_buffer(
    thread: &Thread,
    loader: Option<Handle>,
    name: Option<Handle>,
    buffer: Handle,
    position: i32,
    length: i32,
    protection_domain: Option<Handle>,
    source: Option<Handle>,
) -> Result<&'static Class> {
    let start =
        thread.non_null(std::ptr::NonNull::new((BUFFER_ADDRESS.get(buffer) + i64::from(position)) as *mut u8))?;
    // SAFETY: the JDK passes a direct buffer, with its position and what remains of it.
    let bytes = unsafe { std::slice::from_raw_parts(start.as_ptr(), length as usize) };
    define_for_loader(thread, loader, name, bytes, protection_domain, source)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_for_lookup(
    thread: &Thread,
    _loader: Option<Handle>,
    lookup: &'static Class,
    name: Option<Handle>,
    array: Handle,
    offset: i32,
    length: i32,
    protection_domain: Option<Handle>,
    initialize: bool,
    flags: i32,
    class_data: Option<Handle>,
) -> Result<&'static Class> {
    let name = name.map(Handle::to_internal_name);
    let source = if config().verbose_class { lookup.to_string() } else { String::new() };
    let how = Definition {
        name: name.as_deref(),
        protection_domain,
        source: &source,
        is_hidden: flags & HIDDEN_CLASS != 0,
        is_weak: flags & (HIDDEN_CLASS | STRONG_LOADER_LINK) == HIDDEN_CLASS,
        nest_host: (flags & NESTMATE_CLASS != 0).then(|| lookup.nest_host(thread)).transpose()?,
        is_privileged: flags & ACCESS_VM_ANNOTATIONS != 0,
        is_from_file: false,
    };
    let class = lookup.loader().define_class(thread, &copy_range(thread, array, offset, length)?, how)?;
    CLASS_DATA.set(class.mirror(), class_data);
    if initialize { class.initialize(thread) } else { class.link(thread) }.map(|()| class)
}

/// The form of a binary name in class files; `None` if no class can have it.
fn internal_name(binary_name: Handle) -> Option<Vec<u8>> {
    binary_name.with_mutf8(0..binary_name.string_length(), |name| {
        let is_possible =
            !name.contains(&b'/') && (name.starts_with(b"[") || !name.contains(&b';')) && !name.is_empty();
        is_possible.then(|| name.iter().map(|&byte| if byte == b'.' { b'/' } else { byte }).collect())
    })
}

fn for_name(thread: &Thread, name: Handle, initialize: bool, loader: Option<Handle>) -> Result<&'static Class> {
    let Some(internal) = internal_name(name) else {
        return thread.throw(&exceptions::CLASS_NOT_FOUND, name.to_string_lossy());
    };
    match Loader::of(thread, loader).find_class(thread, &internal)? {
        Some(class) if initialize => class.initialize(thread).map(|()| class),
        Some(class) => Ok(class),
        None => thread.throw(&exceptions::CLASS_NOT_FOUND, to_string_lossy(&internal)),
    }
}

fn find_boot_class(thread: &Thread, name: Option<Handle>) -> Result<Option<&'static Class>> {
    name.and_then(internal_name).map_or(Ok(None), |name| vm().boot_loader.find_class(thread, &name))
}

fn find_loaded_class(thread: &Thread, loader: Handle, name: Option<Handle>) -> Result<Option<&'static Class>> {
    Ok(name.and_then(|name| Loader::of(thread, Some(loader)).loaded_class(&name.to_internal_name())))
}

fn primitive_class(thread: &Thread, name: Handle) -> Result<&'static Class> {
    let name = name.to_string_lossy();
    match Kind::ALL.into_iter().find(|kind| !kind.is_reference() && kind.name() == name) {
        Some(kind) => Ok(Class::primitive(kind)),
        None => thread.throw(&exceptions::CLASS_NOT_FOUND, name),
    }
}

fn has_assertions(_: &Thread, class: &'static Class) -> Result<bool> {
    Ok(class.file().is_some() && config().assertions.enabled(&class.to_string(), class.loader().is_boot()))
}

fn assertion_directives(thread: &Thread) -> Result<Handle> {
    let assertions = &config().assertions;
    let directives = thread.new_instance(DIRECTIVES.get())?;
    let lists =
        [(&assertions.classes, &CLASSES, &CLASSES_ENABLED), (&assertions.packages, &PACKAGES, &PACKAGES_ENABLED)];
    for (switches, names, enabled) in lists {
        let new_name = |(name, _): &(String, bool)| thread.new_string(name);
        names.set(directives, thread.new_reference_array(classes::STRING.get(), switches, new_name)?);
        enabled
            .set(directives, thread.new_primitive_array(&switches.iter().map(|switch| switch.1).collect::<Vec<_>>())?);
    }
    ENABLED_BY_DEFAULT.set(directives, assertions.user_default);
    Ok(directives)
}
