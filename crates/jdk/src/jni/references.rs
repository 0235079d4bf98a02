//! JNI's local, global and weak references.

use dewar_heap::{HandleKind, Slot};
use dewar_runtime::{Handle, exceptions, vm};
use jni_sys::jobjectRefType::{self, *};
use jni_sys::{JNI_ERR, JNI_OK};

use crate::c_entry::{Env, c_functions};

/// The most local references that C may ask room for.
const MAX_LOCAL_CAPACITY: i32 = 1 << 16;

pub extern "C" fn ensure_local_capacity(_: Env, capacity: i32) -> i32 {
    if (0..=MAX_LOCAL_CAPACITY).contains(&capacity) { JNI_OK } else { JNI_ERR }
}

pub extern "C" fn push_local_frame(env: Env, capacity: i32) -> i32 {
    if ensure_local_capacity(env, capacity) != JNI_OK {
        return JNI_ERR;
    }
    env.enter_unscoped(|thread| {
        thread.push_local_frame();
        Ok(JNI_OK)
    })
}

pub unsafe extern "C" fn pop_local_frame(env: Env, result: usize) -> Option<Handle> {
    env.enter_unscoped(|thread| {
        thread.pop_local_frame();
        // SAFETY: C passes a reference. Its cell may just have been released, but is not yet reused.
        Ok(unsafe { Handle::from_cell(result) })
    })
}

pub unsafe extern "C" fn delete_local_ref(env: Env, cell: usize) {
    env.enter_unscoped(|thread| {
        // SAFETY: C passes a reference.
        if let Some(handle) = unsafe { Handle::from_cell(cell) } {
            thread.delete_local(handle);
        }
        Ok(())
    });
}

c_functions! {
    pub fn new_local_ref(_, object: Option<Handle>) -> Option<Handle> {
        Ok(object)
    }

    pub fn new_global_ref(_, object: Option<Handle>) -> usize {
        Ok(object.and_then(|object| vm().heap.new_strong(object.raw())).map_or(0, Slot::address))
    }

    pub fn new_weak_global_ref(thread, object: Option<Handle>) -> usize {
        match object.map(|object| vm().heap.new_weak(object.raw())) {
            Some(None) => thread.throw(&exceptions::OUT_OF_MEMORY, "too many weak global references"),
            cell => Ok(cell.flatten().map_or(0, Slot::address)),
        }
    }

    /// One that is already deleted reads as null, so its cell is not freed twice.
    pub fn delete_global_ref(_, object: Option<Handle>) {
        if let Some(cell) = object.map(Handle::cell)
            && vm().heap.handle_kind(cell) == Some(HandleKind::Strong)
        {
            // SAFETY: C gives up a global reference that it made.
            unsafe { vm().heap.free_strong(cell) };
        }
        Ok(())
    }

    pub fn delete_weak_global_ref(_, cell: usize) {
        if vm().heap.handle_kind(Slot(cell)) == Some(HandleKind::Weak) {
            // SAFETY: C gives up a weak reference that it made.
            unsafe { vm().heap.free_weak(Slot(cell)) };
        }
        Ok(())
    }
}

/// A class is passed as its record's own cell, which counts as local.
pub extern "C" fn get_object_ref_type(_: Env, cell: usize) -> jobjectRefType {
    match vm().heap.handle_kind(Slot(cell)) {
        Some(HandleKind::Strong) => JNIGlobalRefType,
        Some(HandleKind::Weak) => JNIWeakGlobalRefType,
        None if cell == 0 => JNIInvalidRefType,
        None => JNILocalRefType,
    }
}
