//! Locks, paths and formatting for C code. None of it involves Java.

use std::ffi::{c_char, c_int, c_void};

use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut c_void) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: *mut c_void) -> c_int;
}

/// Unlike `vsnprintf`, gives -1 if the text was cut short.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: isize,
    format: *const c_char,
    arguments: *mut c_void,
) -> c_int {
    // SAFETY: C passes what `vsnprintf` needs.
    let length = (size > 0).then(|| unsafe { vsnprintf(buffer, size as usize, format, arguments) });
    length.filter(|length| (*length as isize) < size).unwrap_or(-1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut libc::FILE, format: *const c_char, arguments: *mut c_void) -> c_int {
    // SAFETY: C passes what `vfprintf` needs.
    unsafe { crate::process::hooks().vfprintf.unwrap_or(vfprintf)(file, format, arguments) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_: Box<RawMutex>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMutex) -> c_int {
    monitor.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &RawMutex) {
    // SAFETY: C exits only a monitor that it entered.
    unsafe { monitor.unlock() }
}
