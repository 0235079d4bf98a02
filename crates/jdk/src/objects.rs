//! The classes and objects of the class library that several modules make or read.

use std::ffi::{CString, c_char};

use dewar_runtime::{Class, Handle, Result, Thread, classes, exceptions, java_classes, java_fields, java_methods};
use smallvec::SmallVec;

use crate::c_entry::Env;
use crate::libraries;

java_classes! {
    pub BUFFER = "java/nio/Buffer";
    pub CONTINUATION = "jdk/internal/vm/Continuation";
    DIRECT_BYTE_BUFFER = "java/nio/DirectByteBuffer";
    ILLEGAL_ACCESS_EXCEPTION = "java/lang/IllegalAccessException";
    pub METHOD_TYPE = "java/lang/invoke/MethodType";
    pub MODULES = "jdk/internal/module/Modules";
    pub SYSTEM = "java/lang/System";
    pub VERSION = "java/lang/VersionProps";
}

java_fields! {
    pub BUFFER_ADDRESS: i64 = BUFFER, "address";
    pub CLASS_DATA: Handle = classes::CLASS, "classData";
    pub PARAMETER_TYPES: Handle = METHOD_TYPE, "ptypes";
    pub RESULT_TYPE: Handle = METHOD_TYPE, "rtype";
}

java_methods! {
    NEW_DIRECT_BYTE_BUFFER = DIRECT_BYTE_BUFFER, "<init>", "(JJ)V";
    pub PRINT_STACK_TRACE = classes::THROWABLE, "printStackTrace", "()V";
    pub SYSTEM_LOADER = classes::CLASS_LOADER, "getSystemClassLoader", "()Ljava/lang/ClassLoader;";
}

/// The elements of a reference array.
pub fn elements(thread: &Thread, array: Handle) -> impl ExactSizeIterator<Item = Option<Handle>> {
    (0..array.length()).map(move |index| array.element(thread, index))
}

/// A `Class[]`.
pub fn class_array(thread: &Thread, classes: impl IntoIterator<Item = Result<&'static Class>>) -> Result<Handle> {
    let classes = classes.into_iter().collect::<Result<SmallVec<[_; 8]>>>()?;
    thread.new_reference_array(classes::CLASS.get(), classes, |class| Ok(class.mirror()))
}

pub fn new_direct_buffer(thread: &Thread, address: i64, capacity: i64) -> Result<Handle> {
    NEW_DIRECT_BYTE_BUFFER.construct(thread, &[address.into(), capacity.into()])
}

/// Decodes text from the command line or the environment, once the JDK has found the platform's encoding.
pub fn platform_string(thread: &Thread, bytes: &[u8]) -> Result<Handle> {
    let Some(text) = (!bytes.is_ascii()).then(|| CString::new(bytes).ok()).flatten() else {
        return thread.new_mutf8_string(bytes);
    };
    type Decode = unsafe extern "C" fn(Env, *const c_char) -> Option<Handle>;
    let Some(address) = libraries::find_in_libjava(c"JNU_NewStringPlatform") else {
        return thread.throw(&exceptions::UNSATISFIED_LINK, "JNU_NewStringPlatform");
    };
    // SAFETY: that is the function's type, and it is called as native code is.
    let string = unsafe {
        let decode = std::mem::transmute::<usize, Decode>(address);
        thread.blocking(|| decode(Env::of(thread), text.as_ptr()))
    };
    string.ok_or(dewar_runtime::Thrown)
}

pub fn platform_strings<'a>(thread: &Thread, texts: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<Handle> {
    thread.new_reference_array(classes::STRING.get(), texts, |text| platform_string(thread, text))
}

/// An instance on which no constructor has run, for `Unsafe` and JNI.
pub fn allocate_instance(thread: &Thread, class: &'static Class) -> Result<Handle> {
    if class.is_primitive() {
        thread.throw_without_message(&exceptions::INSTANTIATION_EXCEPTION)
    } else if class == classes::CLASS.get() {
        thread.throw(&ILLEGAL_ACCESS_EXCEPTION, class)
    } else {
        thread.new_instance(class)
    }
}
