//! The uninterruptible functions that compiled code calls. None is given a thread, so none can collect, throw or block.

use std::{ptr, slice};

use dewar_heap::ObjectRef;
use dewar_host::abi::Leaf;

use crate::identity_hash;

pub(super) fn function(leaf: Leaf) -> *const () {
    match leaf {
        Leaf::FloatRemainder => float_remainder as _,
        Leaf::DoubleRemainder => double_remainder as _,
        Leaf::CopyBytes => libc::memmove as _,
        Leaf::CopyReferences => copy_references as _,
        Leaf::FillBytes => libc::memset as _,
        Leaf::Mismatch => mismatch as _,
        Leaf::FindByte => find_byte as _,
        Leaf::IdentityHash => hash as _,
    }
}

extern "C" fn float_remainder(dividend: f32, divisor: f32) -> f32 {
    dividend % divisor
}

extern "C" fn double_remainder(dividend: f64, divisor: f64) -> f64 {
    // Scripting languages keep integers in doubles, and one integer division is far quicker than the general way.
    let (whole, by) = (dividend as i32, divisor as i32);
    match whole.checked_rem(by) {
        Some(rest) if f64::from(whole) == dividend && f64::from(by) == divisor => f64::from(rest).copysign(dividend),
        _ => dividend % divisor,
    }
}

unsafe extern "C" fn copy_references(destination: *mut u8, source: *const u8, bytes: usize) {
    // SAFETY: compiled code has checked both ranges. Cards depend on addresses alone, so any base will do to mark them.
    unsafe {
        ptr::copy(source, destination, bytes);
        let (base, offset) = (destination as usize & !7, destination as usize & 7);
        ObjectRef::from_address(base).mark_cards(offset..offset + bytes);
    }
}

unsafe extern "C" fn mismatch(first: *const u8, second: *const u8, bytes: usize) -> i64 {
    // SAFETY: compiled code has checked both ranges.
    let (first, second) = unsafe { (slice::from_raw_parts(first, bytes), slice::from_raw_parts(second, bytes)) };
    crate::mismatch(first, second).map_or(-1, |index| index as i64)
}

unsafe extern "C" fn find_byte(start: *const u8, byte: i32, bytes: usize) -> i64 {
    // SAFETY: compiled code has checked the range.
    let found = unsafe { libc::memchr(start.cast(), byte, bytes) };
    if found.is_null() { -1 } else { found as i64 - start as i64 }
}

unsafe extern "C" fn hash(object: ObjectRef) -> i32 {
    // SAFETY: compiled code passes a live object or null, from a running thread.
    object.non_null().map_or(0, |object| unsafe { identity_hash(object) })
}
