//! `jdk.internal.reflect.ConstantPool`, through which annotations are parsed. Its hidden field holds the class.

use dewar_classfile::{ClassFile, Constant};
use dewar_runtime::{Class, Handle, Result, Thread, Value, classes, exceptions, java_classes, java_fields, resolve};

use super::reflect;
use crate::table::{NativeClass, natives};

/// A native method that gives `$value` if the constant matches `$pattern`, and throws if it does not.
macro_rules! reader {
    (|$thread:ident, $class:pat_param, $index:pat_param| $pattern:pat => $value:expr) => {
        |$thread: &Thread, _pool: Handle, class: &'static Class, index: i32| -> Result<Value> {
            let (constant, $index) = constant($thread, class, index)?;
            let $class = class;
            match constant {
                $pattern => Ok($value.into()),
                _ => $thread.throw(&exceptions::ILLEGAL_ARGUMENT, "Wrong type at constant pool index"),
            }
        }
    };
}

use Constant::{
    Double, Fieldref, Float, Integer, InterfaceMethodref, InvokeDynamic, Long, Methodref, NameAndType, Utf8,
};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Class" { "getConstantPool" => builtin(pool_of) }
    "jdk/internal/reflect/ConstantPool" {
        "getSize0" => builtin(size),
        "getTagAt0" => builtin(tag),
        "getIntAt0" => builtin(reader!(|thread, _, _| Constant::Integer(value) => value)),
        "getLongAt0" => builtin(reader!(|thread, _, _| Constant::Long(value) => value)),
        "getFloatAt0" => builtin(reader!(|thread, _, _| Constant::Float(value) => value)),
        "getDoubleAt0" => builtin(reader!(|thread, _, _| Constant::Double(value) => value)),
        "getUTF8At0" => builtin(reader!(|thread, _, _| Constant::Utf8(text) => thread.new_mutf8_string(text)?)),
        "getStringAt0" => builtin(reader!(|thread, class, index|
            Constant::String(_) => class.resolve_constant(thread, index)?.value)),
        "getClassAt0" => builtin(reader!(|thread, class, index|
            Constant::Class(_) => class.resolve_class(thread, index)?)),
        "getClassAtIfLoaded0" => builtin(reader!(|thread, class, index|
            Constant::Class(_) => loaded_class(class, index))),
        "getFieldAt0" => builtin(reader!(|thread, user, index|
            Fieldref { class, .. } => field(thread, user, user.resolve_class(thread, class)?, index)?)),
        "getFieldAtIfLoaded0" => builtin(reader!(|thread, user, index|
            Fieldref { class, .. } =>
                loaded_class(user, class).map(|class| field(thread, user, class, index)).transpose()?)),
        "getMethodAt0" => builtin(reader!(|thread, user, index|
            Methodref { class, .. } | InterfaceMethodref { class, .. } =>
                method(thread, user, user.resolve_class(thread, class)?, index)?)),
        "getMethodAtIfLoaded0" => builtin(reader!(|thread, user, index|
            Methodref { class, .. } | InterfaceMethodref { class, .. } =>
                loaded_class(user, class).map(|class| method(thread, user, class, index)).transpose()?)),
        "getClassRefIndexAt0" => builtin(reader!(|thread, _, _|
            Fieldref { class, .. } | Methodref { class, .. } | InterfaceMethodref { class, .. } => i32::from(class))),
        "getNameAndTypeRefIndexAt0" => builtin(reader!(|thread, _, _|
            Fieldref { name_and_type, .. }
            | Methodref { name_and_type, .. }
            | InterfaceMethodref { name_and_type, .. }
            | InvokeDynamic { name_and_type, .. } => i32::from(name_and_type))),
        "getMemberRefInfoAt0" => builtin(reader!(|thread, class, index|
            Fieldref { .. } | Methodref { .. } | InterfaceMethodref { .. } => member_names(thread, class, index)?)),
        "getNameAndTypeRefInfoAt0" => builtin(reader!(|thread, class, _|
            NameAndType { name, descriptor } =>
                strings(thread, [name, descriptor].map(|text| file(class).utf8(text)))?)),
    }
};

java_classes! {
    POOL = "jdk/internal/reflect/ConstantPool";
}

java_fields! {
    CLASS: Handle = POOL, "constantPoolOop";
}

fn pool_of(thread: &Thread, class: &'static Class) -> Result<Option<Handle>> {
    let new_pool = |_| thread.new_instance(POOL.get()).inspect(|pool| CLASS.set(*pool, class.mirror()));
    class.file().map(new_pool).transpose()
}

fn file(class: &Class) -> &'static ClassFile<'static> {
    class.file().expect("only a class with a file is given a pool")
}

fn constant(thread: &Thread, class: &Class, index: i32) -> Result<(Constant<'static>, u16)> {
    match u16::try_from(index) {
        Ok(index) if usize::from(index) < file(class).constant_count() => Ok((file(class).constant(index), index)),
        // An annotation names only text and numbers, whose readers need no index.
        Ok(index)
            if let Some(added @ (Utf8(_) | Integer(_) | Long(_) | Float(_) | Double(_))) =
                class.added_constant(index) =>
        {
            Ok((added, 0))
        }
        _ => thread.throw(&exceptions::ILLEGAL_ARGUMENT, "Constant pool index out of bounds"),
    }
}

fn size(_: &Thread, _pool: Handle, class: &'static Class) -> Result<i32> {
    Ok(file(class).constant_count() as i32)
}

fn tag(thread: &Thread, _pool: Handle, class: &'static Class, index: i32) -> Result<u8> {
    constant(thread, class, index).map(|(_, index)| file(class).constant_tag(index))
}

fn loaded_class(user: &Class, index: u16) -> Option<&'static Class> {
    user.resolved_class(index).or_else(|| user.loader().loaded_class(file(user).class_name(index)))
}

fn field(thread: &Thread, user: &Class, class: &'static Class, index: u16) -> Result<Handle> {
    let named = file(user).member_ref(index);
    reflect::field_object(thread, resolve::field(thread, None, class, named.name, named.descriptor)?)
}

fn method(thread: &Thread, user: &Class, class: &'static Class, index: u16) -> Result<Handle> {
    let named = file(user).member_ref(index);
    reflect::method_object(thread, resolve::method(thread, None, class, named.name, named.descriptor)?)
}

fn member_names(thread: &Thread, user: &Class, index: u16) -> Result<Handle> {
    let named = file(user).member_ref(index);
    strings(thread, [file(user).class_name(named.class), named.name, named.descriptor])
}

fn strings<const COUNT: usize>(thread: &Thread, texts: [&[u8]; COUNT]) -> Result<Handle> {
    thread.new_reference_array(classes::STRING.get(), texts, |text| thread.new_mutf8_string(text))
}
