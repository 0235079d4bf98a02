//! What `java.lang.Class` asks about a class and its relatives. Its members are in `reflect`.

use dewar_classfile::{ClassFile, InnerClass, MAX_MAJOR_VERSION};
use dewar_heap::ObjectRef;
use dewar_runtime::{Attempt, Class, Handle, Result, Thread, classes, exceptions, java_fields};

use super::{interned, reflect};
use crate::objects::class_array;
use crate::table::{NativeClass, natives, nothing};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Class" {
        "registerNatives" => builtin(nothing),
        "isInstance" => leaf(is_instance),
        "isAssignableFrom" => attempt(try_is_assignable_from),
        "isAssignableFrom" => builtin(is_assignable_from),
        "getSuperclass" => leaf(superclass),
        "isHidden" => leaf(is_hidden),
        "getClassAccessFlagsRaw0" => leaf(access_flags),
        "initClassName" => builtin(name),
        "getInterfaces0" => builtin(interfaces),
        "isRecord0" => builtin(is_record),
        "getClassFileVersion0" => builtin(file_version),
        "getGenericSignature0" => builtin(signature),
        "getRawAnnotations" => builtin(annotations),
        "getRawTypeAnnotations" => builtin(type_annotations),
        "getSimpleBinaryName0" => builtin(simple_name),
        "getDeclaringClass0" => builtin(declaring_class),
        "getDeclaredClasses0" => builtin(member_classes),
        "getEnclosingMethod0" => builtin(enclosing_method),
        "getNestHost0" => builtin(nest_host),
        "getNestMembers0" => builtin(nest_members),
        "getPermittedSubclasses0" => builtin(permitted_subclasses),
    }
    "jdk/internal/reflect/Reflection" {
        "getClassAccessFlags" => leaf(access_flags),
        "areNestMates" => builtin(are_nestmates),
    }
};

java_fields! {
    NAME: Handle = classes::CLASS, "name";
}

unsafe extern "C" fn is_instance(mirror: ObjectRef, object: ObjectRef) -> i32 {
    // SAFETY: the receiver is a mirror, and the object is null or live.
    unsafe { !object.is_null() && Class::of(object).is_subtype_of(Class::from_mirror(mirror)) }.into()
}

unsafe extern "C" fn try_is_assignable_from(mirror: ObjectRef, other: ObjectRef) -> Attempt {
    // SAFETY: both are mirrors.
    let is_subtype = |other| unsafe { Class::from_mirror(other).is_subtype_of(Class::from_mirror(mirror)) };
    other.non_null().map_or(Attempt::DECLINED, |other| Attempt::done(is_subtype(other).into()))
}

fn is_assignable_from(_: &Thread, class: &'static Class, other: &'static Class) -> Result<bool> {
    Ok(other.is_subtype_of(class))
}

unsafe extern "C" fn superclass(mirror: ObjectRef) -> ObjectRef {
    // SAFETY: the receiver is a mirror.
    let class = unsafe { Class::from_mirror(mirror) };
    class.superclass().filter(|_| !class.is_interface()).map_or(ObjectRef::NULL, |parent| parent.mirror().raw())
}

unsafe extern "C" fn is_hidden(mirror: ObjectRef) -> i32 {
    // SAFETY: the receiver is a mirror.
    unsafe { Class::from_mirror(mirror) }.is_hidden().into()
}

unsafe extern "C" fn access_flags(mirror: ObjectRef) -> i32 {
    // SAFETY: it is a mirror.
    mirror.non_null().map_or(0, |mirror| unsafe { Class::from_mirror(mirror) }.flags().bits().into())
}

/// `Class.getName`, which the mirror keeps.
pub(super) fn name(thread: &Thread, class: &'static Class) -> Result<Handle> {
    NAME.get(thread, class.mirror())
        .map_or_else(|| thread.intern_mutf8(&class.binary_name()).inspect(|name| NAME.set(class.mirror(), *name)), Ok)
}

fn interfaces(thread: &Thread, class: &'static Class) -> Result<Handle> {
    class_array(thread, class.interfaces().map(Ok))
}

fn is_record(_: &Thread, class: &'static Class) -> Result<bool> {
    Ok(class.is_record())
}

fn file_version(_: &Thread, class: &'static Class) -> Result<i32> {
    let version = |file: &ClassFile| i32::from(file.minor_version()) << 16 | i32::from(file.major_version());
    Ok(class.file().map_or(MAX_MAJOR_VERSION.into(), version))
}

fn signature(thread: &Thread, class: &'static Class) -> Result<Option<Handle>> {
    class.file().and_then(ClassFile::signature).map(|signature| thread.new_mutf8_string(signature)).transpose()
}

fn annotations(thread: &Thread, class: &'static Class) -> Result<Option<Handle>> {
    reflect::class_annotations(thread, class, reflect::ANNOTATIONS)
}

fn type_annotations(thread: &Thread, class: &'static Class) -> Result<Option<Handle>> {
    reflect::class_annotations(thread, class, reflect::TYPE_ANNOTATIONS)
}

/// What a class's `InnerClasses` attribute says about it. A hidden class goes by its file's name there.
fn own_entry(class: &Class) -> Option<(&'static ClassFile<'static>, InnerClass)> {
    let file = class.file()?;
    Some((file, file.inner_classes().find(|entry| file.class_name(entry.inner) == file.name())?))
}

/// Whether `outer` has `inner` as a member, or else as a local class. Another loader's class of that name is not it.
fn lists(thread: &Thread, outer: &'static Class, inner: &'static Class, as_member: bool) -> Result<bool> {
    let Some(file) = outer.file() else { return Ok(false) };
    let entry = file.inner_classes().find(|entry| {
        file.class_name(entry.inner) == inner.name()
            && entry.outer.map(|index| file.class_name(index)) == as_member.then(|| file.name())
    });
    entry.map_or(Ok(false), |entry| Ok(outer.resolve_class(thread, entry.inner)? == inner))
}

fn simple_name(thread: &Thread, class: &'static Class) -> Result<Option<Handle>> {
    interned(thread, own_entry(class).and_then(|(file, entry)| Some(file.utf8(entry.name?))))
}

fn declaring_class(thread: &Thread, class: &'static Class) -> Result<Option<&'static Class>> {
    let Some((file, entry)) = own_entry(class) else { return Ok(None) };
    let Some(index) = entry.outer.or_else(|| Some(file.enclosing_method()?.class)) else { return Ok(None) };
    let outer = class.resolve_class(thread, index)?;
    if !lists(thread, outer, class, entry.outer.is_some())? {
        let message = format_args!("{outer} and {class} disagree on InnerClasses attribute");
        return thread.throw(&exceptions::INCOMPATIBLE_CLASS_CHANGE, message);
    }
    Ok(entry.outer.map(|_| outer))
}

fn member_classes(thread: &Thread, class: &'static Class) -> Result<Handle> {
    let members = class.file().into_iter().flat_map(|file| {
        file.inner_classes().filter(|entry| entry.outer.is_some_and(|outer| file.class_name(outer) == file.name()))
    });
    class_array(thread, members.map(|entry| class.resolve_class(thread, entry.inner)))
}

/// The class, and the method's name and descriptor if there is one.
fn enclosing_method(thread: &Thread, class: &'static Class) -> Result<Option<Handle>> {
    let Some((file, enclosing)) = class.file().and_then(|file| Some((file, file.enclosing_method()?))) else {
        return Ok(None);
    };
    let (name, descriptor) = enclosing.method.map(|index| file.name_and_type(index)).unzip();
    let outer = class.resolve_class(thread, enclosing.class)?.mirror();
    let parts = [Some(outer), interned(thread, name)?, interned(thread, descriptor)?];
    thread.new_reference_array(classes::OBJECT.get(), parts, Ok).map(Some)
}

fn nest_host(thread: &Thread, class: &'static Class) -> Result<&'static Class> {
    class.nest_host(thread)
}

fn are_nestmates(thread: &Thread, first: &'static Class, second: &'static Class) -> Result<bool> {
    Ok(first.nest_host(thread)? == second.nest_host(thread)?)
}

/// The classes that some constants of `class` name, less those that cannot be loaded.
fn loadable(thread: &Thread, class: &'static Class, indices: impl Iterator<Item = u16>) -> Result<Vec<&'static Class>> {
    let resolved = indices.map(|index| class.resolve_class(thread, index));
    resolved.filter(|result| result.is_ok() || thread.catch(&exceptions::LINKAGE).is_none()).collect()
}

fn nest_members(thread: &Thread, class: &'static Class) -> Result<Handle> {
    let host = class.nest_host(thread)?;
    let listed = loadable(thread, host, host.file().into_iter().flat_map(ClassFile::nest_members))?;
    let confirmed = listed
        .into_iter()
        .filter_map(|member| member.nest_host(thread).map(|its_host| (its_host == host).then_some(member)).transpose());
    class_array(thread, std::iter::once(Ok(host)).chain(confirmed))
}

fn permitted_subclasses(thread: &Thread, class: &'static Class) -> Result<Option<Handle>> {
    let Some(permitted) = class.file().and_then(ClassFile::permitted_subclasses) else { return Ok(None) };
    class_array(thread, loadable(thread, class, permitted)?.into_iter().map(Ok)).map(Some)
}
