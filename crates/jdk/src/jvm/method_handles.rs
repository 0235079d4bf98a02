//! `MethodHandleNatives`: tying a `MemberName` to the field or method that it names.

use dewar_classfile::reference_kind::*;
use dewar_classfile::{AccessFlags, InvokeKind, Kind, is_signature_polymorphic};
use dewar_runtime::fields::{MEMBER_NAME_INDEX, MEMBER_NAME_METHOD, RESOLVED_METHOD_TARGET};
use dewar_runtime::{
    Class, Field, Handle, Method, MethodHints, Record, Result, Thread, access, classes, exceptions, java_fields,
    resolve, set_call_site_target,
};

use super::reflect;
use crate::objects::{METHOD_TYPE, PARAMETER_TYPES, RESULT_TYPE, elements};
use crate::table::{NativeClass, natives, nothing, zero};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/invoke/MethodHandleNatives" {
        "registerNatives" => builtin(nothing),
        "init" => builtin(init),
        "expand" => builtin(expand),
        "resolve" => builtin(resolve_member),
        "objectFieldOffset" => builtin(field_offset),
        "staticFieldOffset" => builtin(field_offset),
        "staticFieldBase" => builtin(field_holder),
        "setCallSiteTargetNormal" => builtin(set_target),
        "setCallSiteTargetVolatile" => builtin(set_target),
        // These two serve the JDK's assertions. The VM offers no constants of its own for comparison.
        "getMemberVMInfo" => builtin(index_and_target),
        "getNamedCon" => builtin(zero),
    }
};

// `MemberName.flags` holds these, above the member's modifiers.
const IS_METHOD: i32 = 1 << 16;
const IS_CONSTRUCTOR: i32 = 1 << 17;
const IS_FIELD: i32 = 1 << 18;
const CALLER_SENSITIVE: i32 = 1 << 20;
const TRUSTED_FINAL: i32 = 1 << 21;
const HIDDEN_MEMBER: i32 = 1 << 22;
const KIND_SHIFT: i32 = 24;

/// The mode of the public lookup, which stands for no class in particular.
const UNCONDITIONAL: i32 = 0x20;

java_fields! {
    CLASS: Handle = classes::MEMBER_NAME, "clazz";
    NAME: Handle = classes::MEMBER_NAME, "name";
    TYPE: Handle = classes::MEMBER_NAME, "type";
    FLAGS: i32 = classes::MEMBER_NAME, "flags";
    RESOLVED_HOLDER: Handle = classes::RESOLVED_METHOD_NAME, "vmholder";
}

/// A method's `MemberName.flags`, less the reference kind.
pub(super) fn member_flags(method: &Method) -> i32 {
    let for_hint = |hint, flag| if method.hints().contains(hint) { flag } else { 0 };
    i32::from(method.flags().bits())
        | if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD }
        | for_hint(MethodHints::CALLER_SENSITIVE, CALLER_SENSITIVE)
        | for_hint(MethodHints::HIDDEN, HIDDEN_MEMBER)
}

pub(super) fn resolved_method_name(thread: &Thread, method: &Method) -> Result<Handle> {
    let object = thread.new_instance(classes::RESOLVED_METHOD_NAME.get())?;
    RESOLVED_METHOD_TARGET.set(object, method.address() as i32);
    RESOLVED_HOLDER.set(object, method.holder().mirror());
    Ok(object)
}

/// The method in a `ResolvedMethodName`.
pub(super) fn target_of(resolved: Handle) -> &'static Method {
    // SAFETY: only `resolved_method_name` makes these objects.
    unsafe { Method::from_address(RESOLVED_METHOD_TARGET.get(resolved) as u32) }
}

fn field_of(member: Handle) -> Option<&'static Field> {
    // SAFETY: the index is 0 unless `bind_field` set it.
    Some(MEMBER_NAME_INDEX.get(member))
        .filter(|&index| index != 0)
        .map(|index| unsafe { Field::from_address(index as u32) })
}

fn kind_of(member: Handle) -> u8 {
    (FLAGS.get(member) >> KIND_SHIFT & 0xf) as u8
}

pub(super) fn is_polymorphic(class: &Class, name: &[u8]) -> bool {
    class.loader().is_boot() && is_signature_polymorphic(class.name(), name)
}

/// `kind` says whether the field is read or written. It becomes static or not, as the field is.
fn bind_field(member: Handle, field: &Field, kind: u8) {
    let kind = match (kind, field.is_static()) {
        (GET_FIELD | GET_STATIC, false) => GET_FIELD,
        (GET_FIELD | GET_STATIC, true) => GET_STATIC,
        (_, false) => PUT_FIELD,
        (_, true) => PUT_STATIC,
    };
    let trusted = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    FLAGS.set(member, i32::from(field.flags().bits()) | IS_FIELD | trusted | i32::from(kind) << KIND_SHIFT);
    CLASS.set(member, field.holder().mirror());
    MEMBER_NAME_INDEX.set(member, field.address().into());
}

/// `method` was found in `class`. The reference kind becomes the cheapest that calls it rightly.
fn bind_method(
    thread: &Thread,
    member: Handle,
    class: &'static Class,
    method: &Method,
    invoke: InvokeKind,
) -> Result<()> {
    let holder = method.holder();
    let (kind, holder) = match holder.is_interface() {
        _ if method.is_static() => (INVOKE_STATIC, holder),
        _ if invoke == InvokeKind::Special || !method.can_be_overridden() => (INVOKE_SPECIAL, holder),
        true if class.is_interface() => (INVOKE_INTERFACE, holder),
        true => (INVOKE_VIRTUAL, class),
        false => (INVOKE_VIRTUAL, holder),
    };
    // `invokeBasic` and `linkTo*` are declared with varargs, but resolved for one descriptor.
    let dropped = if is_polymorphic(holder, method.name()) { AccessFlags::VARARGS.bits() } else { 0 };
    MEMBER_NAME_METHOD.set(member, resolved_method_name(thread, method)?);
    FLAGS.set(member, member_flags(method) & !i32::from(dropped) | i32::from(kind) << KIND_SHIFT);
    CLASS.set(member, holder.mirror());
    Ok(())
}

/// From a `Field`, `Method` or `Constructor`. A signature-polymorphic method is left unbound, for the JDK to deal with.
fn init(thread: &Thread, member: Handle, reflected: Handle) -> Result<()> {
    if reflected.class() == reflect::FIELD.get() {
        return reflect::field_of(thread, reflected).map(|field| bind_field(member, field, GET_FIELD));
    }
    let method = reflect::method_of(thread, reflected)?;
    if is_polymorphic(method.holder(), method.name()) {
        return Ok(());
    }
    bind_method(thread, member, method.holder(), method, InvokeKind::Virtual)
}

/// Fills in the class, name and type where they are missing.
fn expand(thread: &Thread, member: Handle) -> Result<()> {
    let (holder, name, descriptor) = match (Method::of_member_name(thread, member), field_of(member)) {
        (Some(method), _) => (method.holder(), method.name(), method.descriptor().0),
        (_, Some(field)) => (field.holder(), field.name(), field.descriptor().0),
        _ => return thread.throw(&exceptions::INTERNAL, "nothing to expand"),
    };
    if CLASS.get(thread, member).is_none() {
        CLASS.set(member, holder.mirror());
    }
    for (part, text) in [(&NAME, name), (&TYPE, descriptor)] {
        if part.get(thread, member).is_none() {
            part.set(member, thread.intern_mutf8(text)?);
        }
    }
    Ok(())
}

/// `member_type` is a `MethodType`, a `Class`, or a descriptor already.
fn descriptor_of(thread: &Thread, member_type: Handle) -> Result<Vec<u8>> {
    if member_type.class() == classes::STRING.get() {
        return Ok(member_type.to_mutf8());
    } else if member_type.class() == classes::CLASS.get() {
        return Ok(member_type.mirrored_class().descriptor());
    } else if member_type.class() != METHOD_TYPE.get() {
        return thread.throw(&exceptions::INTERNAL, "unrecognized type");
    }
    let mut descriptor = vec![b'('];
    for parameter in elements(thread, thread.non_null(PARAMETER_TYPES.get(thread, member_type))?) {
        descriptor.extend(thread.non_null(parameter)?.mirrored_class().descriptor());
    }
    descriptor.push(b')');
    descriptor.extend(thread.non_null(RESULT_TYPE.get(thread, member_type))?.mirrored_class().descriptor());
    Ok(descriptor)
}

/// What an unresolved `MemberName` asks for.
struct Query {
    caller: Option<&'static Class>,
    class: &'static Class,
    name: Vec<u8>,
    descriptor: Vec<u8>,
    kind: u8,
}

impl Query {
    fn is_field(&self) -> bool {
        self.kind <= PUT_STATIC
    }

    /// Whether resolving is sure to fail for want of such a member.
    fn is_missing(&self) -> bool {
        let Self { class, name, descriptor, .. } = self;
        match self.is_field() {
            true => resolve::find_field(class, name, descriptor).is_none(),
            false => !is_polymorphic(class, name) && resolve::find_method(class, name, descriptor).is_none(),
        }
    }

    fn resolve_field(&self, thread: &Thread, member: Handle) -> Result<()> {
        let field = resolve::field(thread, None, self.class, &self.name, &self.descriptor)?;
        // The JDK words the refusal of a field itself, so the caller matters only for loader constraints.
        if let Some(caller) = self.caller
            && access::member(thread, caller, self.class, field.holder(), field.flags())?
        {
            resolve::field(thread, self.caller, self.class, &self.name, &self.descriptor)?;
        }
        bind_field(member, field, self.kind);
        Ok(())
    }

    fn resolve_method(&self, thread: &Thread, member: Handle) -> Result<()> {
        let class = self.class;
        let incompatible = |found, expected| {
            let message = format_args!("Found {found} {class}, but {expected} was expected");
            thread.throw(&exceptions::INCOMPATIBLE_CLASS_CHANGE, message)
        };
        let invoke = match self.kind {
            INVOKE_VIRTUAL if class.is_interface() => return incompatible("interface", "class"),
            INVOKE_INTERFACE if !class.is_interface() => return incompatible("class", "interface"),
            INVOKE_VIRTUAL => InvokeKind::Virtual,
            INVOKE_INTERFACE => InvokeKind::Interface,
            INVOKE_STATIC => InvokeKind::Static,
            _ => InvokeKind::Special,
        };
        // `invokeExact` and its like have no code until a call site is linked.
        let needs_call_site =
            is_polymorphic(class, &self.name) && self.name != b"invokeBasic" && !self.name.starts_with(b"linkTo");
        if needs_call_site || self.name == b"<clinit>" {
            return thread.throw(&exceptions::NO_SUCH_METHOD, "method resolution failed");
        }
        let method = resolve::method(thread, self.caller, class, &self.name, &self.descriptor)?;
        let method = resolve::for_invoke(thread, self.caller, class, method, invoke)?;
        bind_method(thread, member, class, method, invoke)
    }
}

/// If `is_speculative`, a failure gives null.
fn resolve_member(
    thread: &Thread,
    member: Handle,
    caller: Option<Handle>,
    lookup_mode: i32,
    is_speculative: bool,
) -> Result<Option<Handle>> {
    if field_of(member).is_some() || MEMBER_NAME_METHOD.get(thread, member).is_some() {
        return Ok(Some(member));
    }
    let [Some(class), Some(name), Some(member_type)] = [&CLASS, &NAME, &TYPE].map(|part| part.get(thread, member))
    else {
        return thread.throw(&exceptions::ILLEGAL_ARGUMENT, "nothing to resolve");
    };
    let query = Query {
        caller: caller.filter(|_| lookup_mode & UNCONDITIONAL == 0).map(Handle::mirrored_class),
        class: class.mirrored_class(),
        name: name.to_mutf8(),
        descriptor: descriptor_of(thread, member_type)?,
        kind: kind_of(member),
    };
    // The JDK probes for many ready-made forms, and an exception for each miss would be slow.
    if is_speculative && query.is_missing() {
        return Ok(None);
    }
    query.class.link(thread)?;
    match if query.is_field() { query.resolve_field(thread, member) } else { query.resolve_method(thread, member) } {
        Err(_) if is_speculative && thread.catch(&exceptions::LINKAGE).is_some() => Ok(None),
        outcome => outcome.map(|()| Some(member)),
    }
}

fn field_offset(thread: &Thread, member: Handle) -> Result<i64> {
    thread.non_null(field_of(member)).map(Field::unsafe_offset)
}

fn field_holder(thread: &Thread, member: Handle) -> Result<&'static Class> {
    thread.non_null(field_of(member)).map(Field::holder)
}

fn set_target(thread: &Thread, site: Handle, target: Option<Handle>) -> Result<()> {
    set_call_site_target(thread, site, target);
    Ok(())
}

/// A field's offset and class; for a method, a number that is negative unless it dispatches, and the member itself.
fn index_and_target(thread: &Thread, member: Handle) -> Result<Handle> {
    let (index, target) = match field_of(member) {
        Some(field) => (field.offset() as i64, field.holder().mirror()),
        None => (if matches!(kind_of(member), INVOKE_VIRTUAL | INVOKE_INTERFACE) { 0 } else { -1 }, member),
    };
    thread.new_reference_array(classes::OBJECT.get(), [thread.box_value(Kind::Long, index.into())?, Some(target)], Ok)
}
