//! Reflective calls that do not go through method handles: those made during start-up, and of native varargs methods.

use dewar_classfile::Kind;
use dewar_runtime::{Class, Handle, Method, Result, Thread, Value, classes, exceptions, java_classes, java_methods};

use super::method_handles::is_polymorphic;
use super::reflect;
use crate::objects::elements;
use crate::table::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor" { "invoke0" => builtin(invoke) }
    "jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor" { "newInstance0" => builtin(construct) }
};

java_classes! {
    TARGET_EXCEPTION = "java/lang/reflect/InvocationTargetException";
}

java_methods! {
    NEW_TARGET_EXCEPTION = TARGET_EXCEPTION, "<init>", "(Ljava/lang/Throwable;)V";
}

fn mismatch<T>(thread: &Thread) -> Result<T> {
    thread.throw(&exceptions::ILLEGAL_ARGUMENT, "argument type mismatch")
}

/// An identity or widening primitive conversion (JLS 5.1.2).
pub(super) fn widen(thread: &Thread, value: Value, from: Kind, to: Kind) -> Result<Value> {
    use Kind::*;
    Ok(match (from, to) {
        _ if from == to => value,
        (Byte, Short) | (Byte | Char | Short, Int) => value,
        (Byte | Char | Short | Int, Long) => i64::from(value.int()).into(),
        (Byte | Char | Short | Int, Float) => (value.int() as f32).into(),
        (Byte | Char | Short | Int, Double) => f64::from(value.int()).into(),
        (Long, Float) => (value.long() as f32).into(),
        (Long, Double) => (value.long() as f64).into(),
        (Float, Double) => f64::from(value.float()).into(),
        _ => return mismatch(thread),
    })
}

/// An object as a value of type `wanted`, unboxed and widened if that is primitive.
pub(super) fn convert(thread: &Thread, object: Option<Handle>, wanted: &Class) -> Result<Value> {
    match object {
        None if wanted.is_primitive() => thread.throw_without_message(&exceptions::ILLEGAL_ARGUMENT),
        Some(object) if !object.is_instance_of(wanted) => match thread.unbox(object) {
            Some((kind, value)) => widen(thread, value, kind, wanted.kind()),
            None => mismatch(thread),
        },
        _ => Ok(object.into()),
    }
}

fn convert_arguments(thread: &Thread, method: &Method, arguments: Option<Handle>) -> Result<Vec<Value>> {
    let (given, expected) = (arguments.map_or(0, Handle::length), method.descriptor().parameters().count());
    if given != expected {
        let message = format_args!("wrong number of arguments: {given} expected: {expected}");
        return thread.throw(&exceptions::ILLEGAL_ARGUMENT, message);
    }
    let pairs = arguments.into_iter().flat_map(|array| elements(thread, array)).zip(method.descriptor().parameters());
    pairs.map(|(object, wanted)| convert(thread, object, method.holder().loader().load_type(thread, wanted)?)).collect()
}

fn wrap_exception<T>(thread: &Thread, result: Result<T>) -> Result<T> {
    result.or_else(|_| thread.throw_object(NEW_TARGET_EXCEPTION.construct(thread, &[thread.take_exception().into()])?))
}

/// A signature-polymorphic method has no code of its own.
fn call(thread: &Thread, method: &'static Method, arguments: &[Value]) -> Result<Value> {
    if !is_polymorphic(method.holder(), method.name()) {
        return method.invoke(thread, arguments);
    }
    let what = match method.holder() == classes::METHOD_HANDLE.get() {
        true => format!("MethodHandle.{}", String::from_utf8_lossy(method.name())),
        false => "VarHandle access mode methods".into(),
    };
    thread.throw(&exceptions::UNSUPPORTED_OPERATION, format_args!("{what} cannot be invoked reflectively"))
}

fn invoke(
    thread: &Thread,
    object: Handle,
    receiver: Option<Handle>,
    arguments: Option<Handle>,
) -> Result<Option<Handle>> {
    let method = reflect::method_of(thread, object)?;
    let holder = method.holder();
    holder.initialize(thread)?;
    let receiver = (!method.is_static()).then(|| thread.non_null(receiver)).transpose()?;
    if let Some(other) = receiver.map(Handle::class).filter(|class| !class.is_subtype_of(holder)) {
        return thread.throw(
            &exceptions::ILLEGAL_ARGUMENT,
            format_args!("object of type {other} is not an instance of {holder}"),
        );
    }
    let values: Vec<_> =
        receiver.map(Value::from).into_iter().chain(convert_arguments(thread, method, arguments)?).collect();
    let result = wrap_exception(thread, call(thread, method, &values))?;
    thread.box_value(method.descriptor().result().kind(), result)
}

fn construct(thread: &Thread, object: Handle, arguments: Option<Handle>) -> Result<Handle> {
    let constructor = reflect::method_of(thread, object)?;
    let instance = thread.new_instance(constructor.holder())?;
    let values = [vec![instance.into()], convert_arguments(thread, constructor, arguments)?].concat();
    wrap_exception(thread, constructor.call(thread, &values)).map(|_| instance)
}
