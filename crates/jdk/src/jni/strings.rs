//! JNI's functions on strings. C always gets a copy, since a string's bytes are rarely in the form that it wants.

use std::ffi::{CStr, c_void};
use std::ops::Range;

use dewar_runtime::{Handle, Result, Thread, exceptions};

use super::arrays::{copy_to_c_heap, in_c_heap, region};
use crate::c_entry::{Env, c_functions};

fn string_region(thread: &Thread, string: Handle, start: i32, length: i32) -> Result<Range<usize>> {
    region(start, length, string.string_length())
        .map_or_else(|| thread.throw_without_message(&exceptions::STRING_INDEX), Ok)
}

fn utf_length(string: Handle) -> usize {
    string.with_mutf8(0..string.string_length(), <[u8]>::len)
}

/// # Safety
/// `buffer` has room for the range.
unsafe fn copy_units(string: Handle, range: Range<usize>, buffer: *mut u16) {
    // SAFETY: the caller's promise.
    string.read_utf16(range, |index, unit| unsafe { buffer.add(index).write_unaligned(unit) });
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
        Ok(utf_length(string).min(i32::MAX as usize - 1) as i32)
    }

    pub fn get_string_utf_length_as_long(_, string: Handle) -> i64 {
        Ok(utf_length(string) as i64)
    }

    pub fn get_string_chars(_, string: Handle, is_copy: *mut bool) -> *mut u16 {
        let length = string.string_length();
        // SAFETY: C passes null or a flag, and the copy has room.
        Ok(unsafe { in_c_heap(length, is_copy, |copy| copy_units(string, 0..length, copy)) })
    }

    pub fn get_string_utf_chars(_, string: Handle, is_copy: *mut bool) -> *mut u8 {
        // SAFETY: the bytes exist, and C passes null or a flag.
        let copy = |bytes: &[u8]| unsafe { copy_to_c_heap(bytes.as_ptr(), bytes.len(), is_copy) };
        Ok(string.with_mutf8(0..string.string_length(), copy))
    }

    pub fn get_string_region(thread, string: Handle, start: i32, length: i32, buffer: *mut u16) {
        // SAFETY: C passes room for the region.
        string_region(thread, string, start, length).map(|region| unsafe { copy_units(string, region, buffer) })
    }

    pub fn get_string_utf_region(thread, string: Handle, start: i32, length: i32, buffer: *mut u8) {
        let region = string_region(thread, string, start, length)?;
        if !buffer.is_null() {
            // SAFETY: C passes room for the region and a terminator.
            string.with_mutf8(region, |bytes| unsafe {
                buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                buffer.add(bytes.len()).write(0);
            });
        }
        Ok(())
    }
}

pub unsafe extern "C" fn release_string_chars(_: Env, _string: usize, copy: *mut c_void) {
    // SAFETY: the copy came from `in_c_heap`.
    unsafe { libc::free(copy) }
}
