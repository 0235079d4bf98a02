//! The `JavaVM`: finding it, attaching threads to it, and destroying it.

use std::ffi::{CStr, c_void};
use std::ptr;

use dewar_runtime::{Handle, Thread};
use jni_sys::*;

use crate::adoption::{self, Identity};
use crate::c_entry::{Env, Table};
use crate::{process, shutdown};

const VERSIONS: [i32; 11] = [
    JNI_VERSION_1_1,
    JNI_VERSION_1_2,
    JNI_VERSION_1_4,
    JNI_VERSION_1_6,
    JNI_VERSION_1_8,
    JNI_VERSION_9,
    JNI_VERSION_10,
    JNI_VERSION_19,
    JNI_VERSION_20,
    JNI_VERSION_21,
    JNI_VERSION_24,
];

/// A `JavaVM *`.
pub type Machine = &'static &'static Table<8>;

static MACHINE: &Table<8> = &Table([
    ptr::null(),
    ptr::null(),
    ptr::null(),
    destroy as _,
    attach_current_thread::<false> as _,
    detach_current_thread as _,
    get_env as _,
    attach_current_thread::<true> as _,
]);

pub fn java_vm() -> Machine {
    &MACHINE
}

pub fn is_supported_version(version: i32) -> bool {
    VERSIONS.contains(&version)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    is_supported_version(version)
}

pub(super) extern "C" fn get_version(_: Env) -> i32 {
    JNI_VERSION_24
}

pub(super) unsafe extern "C" fn get_java_vm(_: Env, result: *mut Machine) -> i32 {
    // SAFETY: C passes room for the result.
    unsafe { result.write(&MACHINE) };
    JNI_OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetCreatedJavaVMs(machines: *mut Machine, room: i32, count: *mut i32) -> i32 {
    let exists = process::vm_exists();
    // SAFETY: C passes room for that many, and null or room for the count.
    unsafe {
        if exists && room > 0 && !machines.is_null() {
            machines.write(&MACHINE);
        }
        if let Some(count) = count.as_mut() {
            *count = exists.into();
        }
    }
    JNI_OK
}

extern "C" fn destroy(_: Machine) -> i32 {
    if shutdown::destroy() { JNI_OK } else { JNI_ERR }
}

unsafe extern "C" fn get_env(_: Machine, result: *mut *const c_void, version: i32) -> i32 {
    let (env, status) = match Thread::current().filter(|_| process::vm_exists()) {
        None => (0, JNI_EDETACHED),
        Some(_) if !is_supported_version(version) => (0, JNI_EVERSION),
        Some(thread) => (thread.jni_env(), JNI_OK),
    };
    // SAFETY: C passes room for the result.
    unsafe { result.write(env as _) };
    status
}

unsafe extern "C" fn attach_current_thread<const DAEMON: bool>(
    _: Machine,
    result: *mut Env,
    options: Option<&JavaVMAttachArgs>,
) -> i32 {
    if !process::vm_exists() {
        return JNI_ERR;
    }
    let options = options.filter(|options| is_supported_version(options.version));
    // SAFETY: the name is null or a C string.
    let name = options.filter(|options| !options.name.is_null()).map(|options| unsafe { CStr::from_ptr(options.name) });
    let attach = || {
        // SAFETY: the group is null or a global reference.
        let group = options.and_then(|options| unsafe { Handle::from_cell(options.group as usize) });
        let identity = Identity { name, group: group.unwrap_or_else(adoption::main_group), is_daemon: DAEMON };
        adoption::attach(identity).inspect(|thread| thread.enter_native())
    };
    let Some(thread) = Thread::current().or_else(attach) else { return JNI_ERR };
    // SAFETY: C passes room for the result.
    unsafe { result.write(Env::of(thread)) };
    JNI_OK
}

extern "C" fn detach_current_thread(_: Machine) -> i32 {
    if adoption::detach() { JNI_OK } else { JNI_ERR }
}
