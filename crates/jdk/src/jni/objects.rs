//! JNI's functions on objects, their fields and their monitors.

use std::num::NonZero;
use std::sync::atomic::{Ordering, fence};

use dewar_classfile::Kind;
use dewar_heap::Slot;
use dewar_runtime::{Class, Field, Handle, Thread, Value, java_classes};
use jni_sys::{JNI_ERR, JNI_OK};

use super::types::JavaType;
use crate::c_entry::{Env, ToC, Unused, c_functions};
use crate::objects::allocate_instance;

java_classes! {
    BASE_VIRTUAL_THREAD = "java/lang/BaseVirtualThread";
}

/// Careless C code may not have used the function for the field's type, which the general path allows for.
///
/// # Safety
/// The field is at its offset from `base`.
#[inline(always)]
unsafe fn load<T: JavaType>(thread: &Thread, field: &Field, base: usize) -> T {
    #[cold]
    unsafe fn load_other<T: JavaType>(thread: &Thread, kind: Kind, address: usize) -> T {
        // SAFETY: the caller's promise.
        T::of(kind, unsafe { Value::load(thread, kind, address) })
    }
    // SAFETY: the caller's promise.
    unsafe {
        match field.kind() == T::KIND {
            true => T::of(T::KIND, Value::load(thread, T::KIND, base + field.offset())),
            false => load_other(thread, field.kind(), base + field.offset()),
        }
    }
}

/// # Safety
/// As for [`load`].
#[inline(always)]
unsafe fn store<T: JavaType>(field: &Field, base: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { value.into().store(field.kind(), base + field.offset()) };
    if field.flags().is_volatile() {
        fence(Ordering::SeqCst);
    }
}

c_functions! {
    pub fn alloc_object(thread, class: &'static Class) -> Handle {
        allocate_instance(thread, class)
    }

    pub fn get_object_class(_, object: Handle) -> &'static Class {
        Ok(object.class())
    }

    pub fn is_instance_of(_, object: Option<Handle>, class: &'static Class) -> bool {
        Ok(object.is_none_or(|object| object.is_instance_of(class)))
    }

    pub fn is_same_object(_, first: Option<Handle>, second: Option<Handle>) -> bool {
        Ok(first.map(Handle::raw) == second.map(Handle::raw))
    }

    pub fn is_virtual_thread(_, object: Option<Handle>) -> bool {
        Ok(object.is_some_and(|object| object.is_instance_of(BASE_VIRTUAL_THREAD.get())))
    }

    #[inline(never)]
    fn get_field_in_vm<T: JavaType>(thread, object: Handle, field: &'static Field) -> T {
        // SAFETY: C passes an object that has the field.
        Ok(unsafe { load(thread, field, object.raw().address()) })
    }

    pub fn set_field<T: JavaType>(_, object: Handle, field: &'static Field, value: T) {
        // SAFETY: C passes an object that has the field.
        unsafe { store(field, object.raw().address(), value) };
        Ok(())
    }

    pub fn get_static_field<T: JavaType>(thread, _class: Unused, field: &'static Field) -> T {
        // SAFETY: C passes a static field, whose offset is its address.
        Ok(unsafe { load(thread, field, 0) })
    }

    pub fn set_static_field<T: JavaType>(_, _class: Unused, field: &'static Field, value: T) {
        // SAFETY: C passes a static field, whose offset is its address.
        unsafe { store(field, 0, value) };
        Ok(())
    }

    fn lock(thread, object: Handle) -> bool {
        thread.lock(object);
        Ok(true)
    }

    fn unlock(thread, object: Handle) -> bool {
        thread.unlock(object).map(|()| true)
    }
}

/// Reads a primitive without entering the VM, unless a collection may be under way.
pub unsafe extern "C" fn get_field<T: JavaType>(env: Env, object: usize, field: *const Field) -> <T as ToC>::C {
    // SAFETY: C passes an object that has the field. Memory that an object has left stays mapped, and loading a
    // primitive makes no handle.
    unsafe {
        let read = || {
            let field = field.as_ref().filter(|field| !T::KIND.is_reference() && field.kind() == T::KIND)?;
            let base = Slot(NonZero::new(object)?.get()).load().non_null()?.address();
            Some(load::<T>(env.thread(), field, base))
        };
        Thread::peek(read).map_or_else(|| get_field_in_vm::<T>(env, object, field), |value| value.to_c(env.thread()))
    }
}

pub unsafe extern "C" fn monitor_enter(env: Env, object: usize) -> i32 {
    // SAFETY: C passes a reference.
    if unsafe { lock(env, object) } { JNI_OK } else { JNI_ERR }
}

pub unsafe extern "C" fn monitor_exit(env: Env, object: usize) -> i32 {
    // SAFETY: C passes a reference.
    if unsafe { unlock(env, object) } { JNI_OK } else { JNI_ERR }
}
