//! Finding fields and methods by name (JVMS 5.4.3), for constant pools, JNI and method handles alike.

use dewar_classfile::mutf8::to_string_lossy;
use dewar_classfile::{AccessFlags, FieldType, InvokeKind, MethodDescriptor, is_signature_polymorphic};

use super::constraints;
use super::dispatch::SelectionFailure;
use super::member::{source_signature, source_type};
use crate::{Class, Field, Method, Result, Thread, access, exceptions};

pub use super::lookup::{find_field, find_method};

fn deny<T>(
    thread: &Thread,
    accessor: &Class,
    holder: &Class,
    flags: AccessFlags,
    member: std::fmt::Arguments<'_>,
) -> Result<T> {
    let visibility = if flags.is_private() {
        "private "
    } else if flags.is_protected() {
        "protected "
    } else {
        ""
    };
    let places = accessor.whereabouts_with(holder);
    thread.throw(
        &exceptions::ILLEGAL_ACCESS,
        format_args!("class {accessor} tried to access {visibility}{member} ({places})"),
    )
}

/// Field resolution. With no `accessor` there are no access checks.
pub fn field(
    thread: &Thread,
    accessor: Option<&'static Class>,
    class: &'static Class,
    name: &[u8],
    descriptor: &[u8],
) -> Result<&'static Field> {
    let Some(field) = find_field(class, name, descriptor) else {
        let (name, field_type) = (to_string_lossy(name), source_type(FieldType(descriptor)));
        let message = format_args!("Class {class} does not have member field '{field_type} {name}'");
        return thread.throw(&exceptions::NO_SUCH_FIELD, message);
    };
    if let Some(accessor) = accessor {
        if !access::member(thread, accessor, class, field.holder(), field.flags())? {
            return deny(thread, accessor, field.holder(), field.flags(), format_args!("field {field}"));
        }
        let reason = || format!("resolving field {field}");
        constraints::impose(thread, [accessor, field.holder()], [field.descriptor()].into_iter(), reason)?;
    }
    Ok(field)
}

/// Method resolution, in a class or an interface. With no `accessor` there are no access checks. For `invokeBasic` and
/// `linkTo*` the result takes `descriptor`; the other signature-polymorphic methods are given as declared.
pub fn method(
    thread: &Thread,
    accessor: Option<&'static Class>,
    class: &'static Class,
    name: &[u8],
    descriptor: &[u8],
) -> Result<&'static Method> {
    let polymorphic = || Some(class.methods().iter().find(|method| method.name() == name)?.specialize(descriptor));
    let is_polymorphic = class.loader().is_boot() && is_signature_polymorphic(class.name(), name);
    let Some(method) = (if is_polymorphic { polymorphic() } else { find_method(class, name, descriptor) }) else {
        let signature = source_signature(Some(class), name, MethodDescriptor(descriptor));
        return thread.throw(&exceptions::NO_SUCH_METHOD, format_args!("'{signature}'"));
    };
    if let Some(accessor) = accessor {
        // An array's `clone` is public.
        let flags = if class.is_array() && name == b"clone" { AccessFlags::PUBLIC } else { method.flags() };
        if !access::member(thread, accessor, class, method.holder(), flags)? {
            return deny(thread, accessor, method.holder(), flags, format_args!("method '{method}'"));
        }
        constraints::impose(thread, [accessor, method.holder()], method.types(), || {
            format!("resolving method '{method}'")
        })?;
    }
    Ok(method)
}

/// What an invoke of this kind does with a resolved method: `invokespecial` may choose another, and an instance method
/// cannot be called as a static one or the other way round.
pub fn for_invoke(
    thread: &Thread,
    accessor: Option<&'static Class>,
    class: &'static Class,
    method: &'static Method,
    kind: InvokeKind,
) -> Result<&'static Method> {
    invoked(accessor, class, method, kind).or_else(|failure| failure.throw(thread, class, method))
}

pub(super) fn invoked(
    accessor: Option<&'static Class>,
    class: &'static Class,
    method: &'static Method,
    kind: InvokeKind,
) -> Result<&'static Method, SelectionFailure> {
    if method.is_static() != (kind == InvokeKind::Static) {
        return Err(SelectionFailure::WrongKind);
    } else if kind != InvokeKind::Special || method.is_constructor() {
        return Ok(method);
    }
    // A call of a superclass's method starts from the direct superclass.
    let subclass =
        accessor.filter(|accessor| *accessor != class && !class.is_interface() && accessor.is_subtype_of(class));
    match subclass.and_then(Class::superclass).unwrap_or(class) {
        start if start == class && !method.holder().is_interface() => Ok(method),
        start => start.select_special(method),
    }
}
