//! `java.lang.reflect.Array`.

use dewar_classfile::Kind;
use dewar_heap::layout::array_elements_offset;
use dewar_runtime::{Class, Handle, Primitive, Result, Thread, Value, exceptions};

use super::invocation::{convert, widen};
use crate::table::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/reflect/Array" {
        "getLength" => builtin(length),
        "newArray" => builtin(new_array),
        "multiNewArray" => builtin(new_multi_array),
        "get" => builtin(get),
        "getBoolean" => builtin(get_primitive::<bool>),
        "getByte" => builtin(get_primitive::<i8>),
        "getChar" => builtin(get_primitive::<u16>),
        "getShort" => builtin(get_primitive::<i16>),
        "getInt" => builtin(get_primitive::<i32>),
        "getLong" => builtin(get_primitive::<i64>),
        "getFloat" => builtin(get_primitive::<f32>),
        "getDouble" => builtin(get_primitive::<f64>),
        "set" => builtin(set),
        "setBoolean" => builtin(set_primitive::<bool>),
        "setByte" => builtin(set_primitive::<i8>),
        "setChar" => builtin(set_primitive::<u16>),
        "setShort" => builtin(set_primitive::<i16>),
        "setInt" => builtin(set_primitive::<i32>),
        "setLong" => builtin(set_primitive::<i64>),
        "setFloat" => builtin(set_primitive::<f32>),
        "setDouble" => builtin(set_primitive::<f64>),
    }
};

const MAX_DIMENSIONS: usize = 255;

fn component_of(thread: &Thread, array: Handle) -> Result<&'static Class> {
    array
        .class()
        .component()
        .map_or_else(|| thread.throw(&exceptions::ILLEGAL_ARGUMENT, "Argument is not an array"), Ok)
}

fn primitive_kind_of(thread: &Thread, array: Handle) -> Result<Kind> {
    match component_of(thread, array)?.kind() {
        Kind::Reference => thread.throw(&exceptions::ILLEGAL_ARGUMENT, "Argument is not an array of primitive type"),
        kind => Ok(kind),
    }
}

fn length(thread: &Thread, array: Handle) -> Result<i32> {
    component_of(thread, array).map(|_| array.length() as i32)
}

fn array_class(thread: &Thread, component: &'static Class, lengths: &[i32]) -> Result<&'static Class> {
    if let Some(negative) = lengths.iter().find(|length| **length < 0) {
        return thread.throw(&exceptions::NEGATIVE_ARRAY_SIZE, negative);
    }
    if component.kind() == Kind::Void || component.dimensions() + lengths.len() > MAX_DIMENSIONS {
        return thread.throw_without_message(&exceptions::ILLEGAL_ARGUMENT);
    }
    Ok(lengths.iter().fold(component, |class, _| class.array_class()))
}

fn new_array(thread: &Thread, component: &'static Class, length: i32) -> Result<Handle> {
    thread.new_array(array_class(thread, component, &[length])?, length)
}

fn new_multi_array(thread: &Thread, component: &'static Class, lengths: Handle) -> Result<Handle> {
    if !(1..=MAX_DIMENSIONS).contains(&lengths.length()) {
        return thread.throw_without_message(&exceptions::ILLEGAL_ARGUMENT);
    }
    let lengths = lengths.to_vec();
    thread.new_multi_array(array_class(thread, component, &lengths)?, &lengths)
}

/// Valid until the next collection.
fn element_address(thread: &Thread, array: Handle, index: i32) -> Result<usize> {
    let size = array.class().element_kind().size() as usize;
    match usize::try_from(index) {
        Ok(index) if index < array.length() => Ok(array.raw().address() + array_elements_offset(size) + index * size),
        _ => thread.throw_without_message(&exceptions::ARRAY_INDEX),
    }
}

fn load(thread: &Thread, array: Handle, index: i32) -> Result<Value> {
    // SAFETY: the index has been checked.
    element_address(thread, array, index)
        .map(|address| unsafe { Value::load(thread, array.class().element_kind(), address) })
}

/// `value` is of the component type.
fn store(thread: &Thread, array: Handle, index: i32, value: Value) -> Result<()> {
    // SAFETY: the index has been checked.
    element_address(thread, array, index).map(|address| unsafe { value.store(array.class().element_kind(), address) })
}

fn get(thread: &Thread, array: Handle, index: i32) -> Result<Option<Handle>> {
    thread.box_value(component_of(thread, array)?.kind(), load(thread, array, index)?)
}

fn get_primitive<T: Primitive>(thread: &Thread, array: Handle, index: i32) -> Result<Value> {
    let kind = primitive_kind_of(thread, array)?;
    widen(thread, load(thread, array, index)?, kind, T::KIND)
}

fn set(thread: &Thread, array: Handle, index: i32, object: Option<Handle>) -> Result<()> {
    let component = component_of(thread, array)?;
    element_address(thread, array, index)?;
    if !component.is_primitive() && object.is_some_and(|object| !object.is_instance_of(component)) {
        return thread.throw(&exceptions::ILLEGAL_ARGUMENT, "array element type mismatch");
    }
    store(thread, array, index, convert(thread, object, component)?)
}

fn set_primitive<T: Primitive>(thread: &Thread, array: Handle, index: i32, value: T) -> Result<()> {
    let kind = primitive_kind_of(thread, array)?;
    element_address(thread, array, index)?;
    store(thread, array, index, widen(thread, value.into(), T::KIND, kind)?)
}
