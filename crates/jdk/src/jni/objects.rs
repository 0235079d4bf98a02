//! JNI's functions on objects, their fields and their monitors.

use dewar_runtime::{Class, Field, Handle, java_classes};
use jni_sys::{JNI_ERR, JNI_OK};

use super::types::JavaType;
use super::{Env, Unused, c_functions};

java_classes! {
    BASE_VIRTUAL_THREAD = "java/lang/BaseVirtualThread";
}

c_functions! {
    pub fn alloc_object(thread, class: &'static Class) -> Handle {
        thread.new_instance(class)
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

    pub fn get_field<T: JavaType>(thread, object: Handle, field: &'static Field) -> T {
        Ok(T::of(field.kind(), field.get(thread, Some(object))))
    }

    pub fn set_field<T: JavaType>(_, object: Handle, field: &'static Field, value: T) {
        field.set(Some(object), value.into());
        Ok(())
    }

    pub fn get_static_field<T: JavaType>(thread, _class: Unused, field: &'static Field) -> T {
        Ok(T::of(field.kind(), field.get(thread, None)))
    }

    pub fn set_static_field<T: JavaType>(_, _class: Unused, field: &'static Field, value: T) {
        field.set(None, value.into());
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

pub unsafe extern "C" fn monitor_enter(env: Env, object: usize) -> i32 {
    // SAFETY: C passes a reference.
    if unsafe { lock(env, object) } { JNI_OK } else { JNI_ERR }
}

pub unsafe extern "C" fn monitor_exit(env: Env, object: usize) -> i32 {
    // SAFETY: C passes a reference.
    if unsafe { unlock(env, object) } { JNI_OK } else { JNI_ERR }
}
