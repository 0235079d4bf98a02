//! JNI's functions on exceptions.

use std::ffi::{CStr, c_char};
use std::io::{Write, stderr, stdout};

use dewar_runtime::fields::THREAD_NAME;
use dewar_runtime::{Class, Handle, Thrown, exceptions};
use jni_sys::JNI_OK;

use crate::c_entry::{Env, c_functions};
use crate::objects::PRINT_STACK_TRACE;

// A function that throws gives C its default result, which is also `JNI_OK`.
const _: () = assert!(JNI_OK == 0);

c_functions! {
    pub fn throw(thread, exception: Handle) -> i32 {
        thread.throw_object(exception)
    }

    pub fn throw_new(thread, class: &'static Class, message: Option<&CStr>) -> i32 {
        thread.take_exception();
        let message = message.map(|text| thread.new_mutf8_string(text.to_bytes()).map(Into::into)).transpose()?;
        let descriptor = if message.is_some() { "(Ljava/lang/String;)V" } else { "()V" };
        match class.declared_method(b"<init>", descriptor.as_bytes()) {
            Some(constructor) => thread.throw_object(constructor.construct(thread, message.as_slice())?),
            None => thread.throw(&exceptions::NO_SUCH_METHOD, format_args!("{class}.<init>{descriptor}")),
        }
    }

    pub fn exception_occurred(thread) -> Option<Handle> {
        Ok(thread.pending_exception())
    }

    pub fn exception_check(thread) -> bool {
        Ok(thread.has_exception())
    }

    pub fn exception_clear(thread) {
        thread.take_exception();
        Ok(())
    }

    pub fn exception_describe(thread) {
        let exception = thread.take_exception().ok_or(Thrown)?;
        let name = thread.java_thread().and_then(|object| THREAD_NAME.get(thread, object));
        let name = name.map(Handle::to_string_lossy).unwrap_or_default();
        let _ = write!(stderr(), "Exception in thread \"{name}\" ");
        if PRINT_STACK_TRACE.call(thread, &[exception.into()]).is_err() {
            thread.take_exception();
            let _ = writeln!(stderr(), ". Uncaught exception of type {}.", exception.class());
        }
        Ok(())
    }
}

pub unsafe extern "C" fn fatal_error(_: Env, message: *const c_char) -> ! {
    // SAFETY: C passes a string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    let _ = writeln!(stdout(), "FATAL ERROR in native method: {message}");
    dewar_runtime::ABORT_HOOK.get().inspect(|hook| hook());
    std::process::abort()
}
