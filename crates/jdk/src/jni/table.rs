//! The table to which every `JNIEnv` points.

use std::mem::offset_of;
use std::ptr;

use dewar_runtime::Handle;
use jni_sys::JNINativeInterface__24 as Layout;

use super::arrays::*;
use super::buffers::*;
use super::calls::*;
use super::classes::*;
use super::exceptions::*;
use super::invocation::*;
use super::objects::*;
use super::references::*;
use super::strings::*;
use crate::c_entry::Table;

const RESERVED: usize = 4;
const LENGTH: usize = size_of::<Layout>() / size_of::<usize>();

/// Each row lists adjacent entries, and names the first. The compiler checks the positions against `jni.h`'s layout.
macro_rules! table {
    ($($first:ident: $entries:expr;)*) => {{
        let (mut table, mut next) = ([ptr::null(); LENGTH], RESERVED);
        $(
            assert!(next * size_of::<usize>() == offset_of!(Layout, $first), stringify!($first));
            let entries: &[*const ()] = &$entries;
            table.split_at_mut(next).1.split_at_mut(entries.len()).0.copy_from_slice(entries);
            next += entries.len();
        )*
        assert!(next == LENGTH);
        Table(table)
    }};
}

macro_rules! each {
    ($($function:expr),* $(,)?) => {
        [$($function as *const ()),*]
    };
}

/// One entry for each primitive type, after those for any `$other` types.
macro_rules! typed {
    ($function:ident $(, $other:ty)?) => {
        typed!(@ $function, $($other,)? bool, i8, u16, i16, i32, i64, f32, f64)
    };
    (@ $function:ident, $($type:ty),*) => {
        each![$($function::<$type>),*]
    };
}

/// The three forms of a call, for each type of result.
macro_rules! calls {
    ($variadic:ident, $function:ident) => {
        calls!($variadic, $function: Option<Handle>, bool, i8, u16, i16, i32, i64, f32, f64, ())
    };
    ($variadic:ident, $function:ident: $($type:ty),*) => {
        each![$($variadic::<$type>, $function::<$type, VaList>, $function::<$type, Array>),*]
    };
}

pub static FUNCTIONS: Table<LENGTH> = table! {
    GetVersion: each![get_version, define_class, find_class];
    FromReflectedMethod: each![from_reflected_method, from_reflected_field, to_reflected_method];
    GetSuperclass: each![get_superclass, is_assignable_from, to_reflected_field];
    Throw: each![throw, throw_new, exception_occurred, exception_describe, exception_clear, fatal_error];
    PushLocalFrame: each![push_local_frame, pop_local_frame];
    NewGlobalRef: each![new_global_ref, delete_global_ref, delete_local_ref];
    IsSameObject: each![is_same_object, new_local_ref, ensure_local_capacity];
    AllocObject: each![alloc_object, new_object_variadic, new_object::<VaList>, new_object::<Array>];
    GetObjectClass: each![get_object_class, is_instance_of, get_method_id];
    CallObjectMethod: calls!(call_virtual_variadic, call_virtual);
    CallNonvirtualObjectMethod: calls!(call_nonvirtual_variadic, call_nonvirtual);
    GetFieldID: each![get_field_id];
    GetObjectField: typed!(get_field, Option<Handle>);
    SetObjectField: typed!(set_field, Option<Handle>);
    GetStaticMethodID: each![get_static_method_id];
    CallStaticObjectMethod: calls!(call_static_variadic, call_static);
    GetStaticFieldID: each![get_static_field_id];
    GetStaticObjectField: typed!(get_static_field, Option<Handle>);
    SetStaticObjectField: typed!(set_static_field, Option<Handle>);
    NewString: each![new_string, get_string_length, get_string_chars, release_string_chars];
    NewStringUTF: each![new_string_utf, get_string_utf_length, get_string_utf_chars, release_string_chars];
    GetArrayLength: each![get_array_length];
    NewObjectArray: each![new_object_array, get_object_array_element, set_object_array_element];
    NewBooleanArray: typed!(new_primitive_array);
    GetBooleanArrayElements: typed!(get_array_elements);
    ReleaseBooleanArrayElements: typed!(release_array_elements);
    GetBooleanArrayRegion: typed!(get_array_region);
    SetBooleanArrayRegion: typed!(set_array_region);
    RegisterNatives: each![register_natives, unregister_natives];
    MonitorEnter: each![monitor_enter, monitor_exit, get_java_vm];
    GetStringRegion: each![get_string_region, get_string_utf_region];
    GetPrimitiveArrayCritical: each![get_primitive_array_critical, release_primitive_array_critical];
    GetStringCritical: each![get_string_chars, release_string_chars];
    NewWeakGlobalRef: each![new_weak_global_ref, delete_weak_global_ref, exception_check];
    NewDirectByteBuffer: each![new_direct_byte_buffer, get_direct_buffer_address, get_direct_buffer_capacity];
    GetObjectRefType: each![get_object_ref_type, get_module, is_virtual_thread, get_string_utf_length_as_long];
};
