//! JNI's functions on strings. C always gets a copy, since a string's bytes are rarely in the form that it wants.

use std::ffi::{CStr, c_void};
use std::ops::Range;

use dewar_classfile::mutf8;
use dewar_runtime::{Handle, Result, Thread, exceptions};

use super::arrays::{copy_to_c_heap, region};
use super::{Env, c_functions};

fn string_region(thread: &Thread, string: Handle, start: i32, length: i32) -> Result<Range<usize>> {
    region(start, length, string.string_length())
        .map_or_else(|| thread.throw_without_message(&exceptions::STRING_INDEX), Ok)
}

c_functions! {
    pub fn new_string(thread, units: *const u16, length: i32) -> Handle {
        // SAFETY: C passes that many units.
        thread.new_utf16_string((0..length.max(0) as usize).map(|index| unsafe { units.add(index).read() }))
    }

    pub fn new_string_utf(thread, text: Option<&CStr>) -> Option<Handle> {
        text.map(|text| thread.new_mutf8_string(text.to_bytes())).transpose()
    }

    pub fn get_string_length(_, string: Handle) -> i32 {
        Ok(string.string_length() as i32)
    }

    pub fn get_string_utf_length(_, string: Handle) -> i32 {
        Ok(string.to_mutf8().len().min(i32::MAX as usize - 1) as i32)
    }

    pub fn get_string_utf_length_as_long(_, string: Handle) -> i64 {
        Ok(string.to_mutf8().len() as i64)
    }

    pub fn get_string_chars(_, string: Handle, is_copy: *mut bool) -> *mut u16 {
        let units = string.to_utf16();
        // SAFETY: the units exist, and C passes null or a flag.
        Ok(unsafe { copy_to_c_heap(units.as_ptr(), units.len(), is_copy) })
    }

    pub fn get_string_utf_chars(_, string: Handle, is_copy: *mut bool) -> *mut u8 {
        let bytes = string.to_mutf8();
        // SAFETY: the bytes exist, and C passes null or a flag.
        Ok(unsafe { copy_to_c_heap(bytes.as_ptr(), bytes.len(), is_copy) })
    }

    pub fn get_string_region(thread, string: Handle, start: i32, length: i32, buffer: *mut u16) {
        let units = string.utf16_range(string_region(thread, string, start, length)?);
        // SAFETY: C passes room for the region.
        unsafe { buffer.copy_from_nonoverlapping(units.as_ptr(), units.len()) };
        Ok(())
    }

    pub fn get_string_utf_region(thread, string: Handle, start: i32, length: i32, buffer: *mut u8) {
        let mut bytes = mutf8::from_utf16(string.utf16_range(string_region(thread, string, start, length)?));
        bytes.push(0);
        if !buffer.is_null() {
            // SAFETY: C passes room for the region and a terminator.
            unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }
}

pub unsafe extern "C" fn release_string_chars(_: Env, _string: usize, copy: *mut c_void) {
    // SAFETY: the copy came from `copy_to_c_heap`.
    unsafe { libc::free(copy) }
}
