//! The `JavaVM`: finding it, and attaching threads that C started.

use std::ffi::{CStr, c_void};
use std::ops::ControlFlow;
use std::ptr;

use dewar_runtime::fields::{THREAD_DAEMON, THREAD_HOLDER};
use dewar_runtime::{Handle, Result, Thread, ThreadStatus, classes, java_methods};
use jni_sys::*;

use super::Env;
use super::table::Table;
use crate::embedding;

java_methods! {
    NEW_NAMED_THREAD = classes::THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    NEW_UNNAMED_THREAD = classes::THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V";
}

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
    let exists = embedding::vm_exists();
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
    if embedding::destroy() { JNI_OK } else { JNI_ERR }
}

unsafe extern "C" fn get_env(_: Machine, result: *mut *const c_void, version: i32) -> i32 {
    let (env, status) = match Thread::current().filter(|_| embedding::vm_exists()) {
        None => (0, JNI_EDETACHED),
        Some(_) if !is_supported_version(version) => (0, JNI_EVERSION),
        Some(thread) => (thread.jni_env(), JNI_OK),
    };
    // SAFETY: C passes room for the result.
    unsafe { result.write(env as _) };
    status
}

/// Attaches the calling thread, with a new `java.lang.Thread` in `group` or the main group, and leaves it running.
pub fn attach(name: Option<&CStr>, group: usize, is_daemon: bool) -> Option<&'static Thread> {
    let thread = Thread::attach(is_daemon);
    // SAFETY: the group is null or a global reference.
    let group = unsafe { Handle::from_cell(group) }.unwrap_or_else(crate::boot::main_group);
    let Ok(()) = thread.scope(|| bind_new_thread(thread, name, group, is_daemon)) else {
        thread.take_exception();
        thread.detach();
        return None;
    };
    Some(thread)
}

/// Gives a thread that has no `java.lang.Thread` a new one.
pub fn bind_new_thread(thread: &Thread, name: Option<&CStr>, group: Handle, is_daemon: bool) -> Result<()> {
    let name = name.map(|name| thread.new_mutf8_string(name.to_bytes())).transpose()?;
    let object = thread.new_instance(classes::THREAD.get())?;
    // The constructor recognizes an attaching thread by its being the current one.
    thread.bind(object);
    let constructor = if name.is_some() { &NEW_NAMED_THREAD } else { &NEW_UNNAMED_THREAD };
    constructor.call(thread, &[object.into(), group.into(), name.into()])?;
    THREAD_DAEMON.set(THREAD_HOLDER.get(thread, object), is_daemon);
    ThreadStatus::Runnable.publish(thread, object);
    Ok(())
}

unsafe extern "C" fn attach_current_thread<const DAEMON: bool>(
    _: Machine,
    result: *mut Env,
    options: Option<&JavaVMAttachArgs>,
) -> i32 {
    if !embedding::vm_exists() {
        return JNI_ERR;
    }
    let options = options.filter(|options| is_supported_version(options.version));
    // SAFETY: the name is null or a C string.
    let name = options.filter(|options| !options.name.is_null()).map(|options| unsafe { CStr::from_ptr(options.name) });
    let group = options.map_or(0, |options| options.group as usize);
    let attached = Thread::current().or_else(|| attach(name, group, DAEMON).inspect(|thread| thread.enter_native()));
    let Some(thread) = attached else { return JNI_ERR };
    // SAFETY: C passes room for the result.
    unsafe { result.write(Env::of(thread)) };
    JNI_OK
}

/// Of a running thread.
pub fn has_java_frames(thread: &Thread) -> bool {
    let mut has_frames = false;
    thread.walk_java_frames(|_| {
        has_frames = true;
        ControlFlow::Break(())
    });
    has_frames
}

/// Fails only if the calling thread is inside a call from Java.
pub fn detach() -> bool {
    let Some(thread) = Thread::current().filter(|_| embedding::vm_exists()) else { return true };
    thread.leave_native();
    if has_java_frames(thread) {
        thread.enter_native();
        return false;
    }
    thread.detach();
    true
}

extern "C" fn detach_current_thread(_: Machine) -> i32 {
    if detach() { JNI_OK } else { JNI_ERR }
}
