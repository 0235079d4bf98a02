//! JNI's functions on arrays.

use std::ops::Range;

use dewar_heap::layout::array_elements_offset;
use dewar_leaves::copy_elements;
use dewar_runtime::{Class, Handle, Primitive, Result, Thread, exceptions};
use jni_sys::{JNI_ABORT, JNI_COMMIT};

use crate::c_entry::{Env, c_functions};

#[inline]
pub(super) fn region(start: i32, length: i32, limit: usize) -> Option<Range<usize>> {
    let (start, length) = (usize::try_from(start).ok()?, usize::try_from(length).ok()?);
    (start + length <= limit).then_some(start..start + length)
}

/// Room for `length` elements and a zero after them, which `fill` is to write and `free` to release. Null if there is
/// no memory.
///
/// # Safety
/// `is_copy` is null or writable.
#[inline]
pub(super) unsafe fn in_c_heap<T>(length: usize, is_copy: *mut bool, fill: impl FnOnce(*mut T)) -> *mut T {
    // SAFETY: the caller's promise; the copy has room for one more element.
    unsafe {
        let copy = libc::malloc((length + 1) * size_of::<T>()).cast::<T>();
        if !copy.is_null() {
            fill(copy);
            copy.add(length).write_bytes(0, 1);
            if let Some(is_copy) = is_copy.as_mut() {
                *is_copy = true;
            }
        }
        copy
    }
}

/// # Safety
/// `source` has `length` elements, and `is_copy` is null or writable.
pub(super) unsafe fn copy_to_c_heap<T>(source: *const T, length: usize, is_copy: *mut bool) -> *mut T {
    // SAFETY: the caller's promise.
    unsafe { in_c_heap(length, is_copy, |copy| copy_elements(copy, source, length)) }
}

/// The address of a region's first element, valid until the next collection.
fn region_start<T>(thread: &Thread, array: Handle, start: i32, length: i32) -> Result<*mut T> {
    match region(start, length, array.length()) {
        Some(region) => Ok(array.raw().elements::<T>().wrapping_add(region.start)),
        None if length < 0 => thread.throw(&exceptions::ARRAY_INDEX, format_args!("Length {length} is negative")),
        None => {
            let (end, limit) = (i64::from(start) + i64::from(length), array.length());
            let message = format_args!("Array region {start}..{end} out of bounds for length {limit}");
            thread.throw(&exceptions::ARRAY_INDEX, message)
        }
    }
}

fn checked_index(thread: &Thread, array: Handle, index: i32) -> Result<usize> {
    let length = array.length();
    match region(index, 1, length) {
        Some(region) => Ok(region.start),
        None => thread.throw(&exceptions::ARRAY_INDEX, format_args!("Index {index} out of bounds for length {length}")),
    }
}

c_functions! {
    pub fn get_array_length(_, array: Handle) -> i32 {
        Ok(array.length() as i32)
    }

    pub fn new_object_array(thread, length: i32, component: &'static Class, initial: Option<Handle>) -> Handle {
        component.initialize(thread)?;
        let array = thread.new_array(component.array_class(), length)?;
        if initial.is_some() {
            (0..array.length()).for_each(|index| array.set_element(index, initial));
        }
        Ok(array)
    }

    pub fn get_object_array_element(thread, array: Handle, index: i32) -> Option<Handle> {
        Ok(array.element(thread, checked_index(thread, array, index)?))
    }

    pub fn set_object_array_element(thread, array: Handle, index: i32, value: Option<Handle>) {
        let position = checked_index(thread, array, index)?;
        if let (Some(value), Some(component)) = (value, array.class().component())
            && !value.is_instance_of(component)
        {
            let message = format_args!("type mismatch: can not store {} to {component}[{index}]", value.class());
            return thread.throw(&exceptions::ARRAY_STORE, message);
        }
        array.set_element(position, value);
        Ok(())
    }

    pub fn new_primitive_array<T: Primitive>(thread, length: i32) -> Handle {
        thread.new_array(Class::primitive(T::KIND).array_class(), length)
    }

    pub fn get_array_elements<T: Primitive>(_, array: Handle, is_copy: *mut bool) -> *mut T {
        // SAFETY: C passes an array of `T`, and null or a flag.
        Ok(unsafe { copy_to_c_heap(array.raw().elements(), array.length(), is_copy) })
    }

    pub fn release_array_elements<T: Primitive>(_, array: Handle, copy: *mut T, mode: i32) {
        // SAFETY: the copy came from `get_array_elements` on this array.
        unsafe {
            if mode != JNI_ABORT {
                copy_elements(array.raw().elements(), copy, array.length());
            }
            if mode != JNI_COMMIT {
                libc::free(copy.cast());
            }
        }
        Ok(())
    }

    pub fn get_array_region<T: Primitive>(thread, array: Handle, start: i32, length: i32, buffer: *mut T) {
        let elements = region_start::<T>(thread, array, start, length)?;
        // SAFETY: the region lies in the array, and C passes room for it.
        unsafe { copy_elements(buffer, elements, length as usize) };
        Ok(())
    }

    pub fn set_array_region<T: Primitive>(thread, array: Handle, start: i32, length: i32, buffer: *const T) {
        let elements = region_start::<T>(thread, array, start, length)?;
        // SAFETY: the region lies in the array, and C passes as many elements.
        unsafe { copy_elements(elements, buffer, length as usize) };
        Ok(())
    }

    pub fn get_primitive_array_critical(thread, array: Handle, is_copy: *mut bool) -> *mut u8 {
        // SAFETY: C passes null or a flag.
        if let Some(is_copy) = unsafe { is_copy.as_mut() } {
            *is_copy = false;
        }
        thread.enter_critical();
        Ok(array.raw().field(array_elements_offset(array.class().element_kind().size() as usize)))
    }
}

pub extern "C" fn release_primitive_array_critical(env: Env) {
    env.thread().leave_critical();
}
