//! The uninterruptible C functions that compiled code calls, as far as they are the same in any VM.

mod copy;
mod mismatch;
mod remainder;

use std::slice;

pub use copy::{copy, copy_elements, fill};
use dewar_host::abi::Leaf;
pub use mismatch::mismatch;

/// `None` for those that must know the VM's heap.
pub fn function(leaf: Leaf) -> Option<*const ()> {
    Some(match leaf {
        Leaf::FloatRemainder => remainder::of_floats as _,
        Leaf::DoubleRemainder => remainder::of_doubles as _,
        Leaf::CopyBytes => copy::choose_writers(),
        Leaf::Mismatch => first_difference as _,
        Leaf::FindByte => find_byte as _,
        Leaf::CopyReferences | Leaf::IdentityHash => return None,
    })
}

unsafe extern "C" fn first_difference(first: *const u8, second: *const u8, bytes: usize) -> i64 {
    // SAFETY: compiled code has checked both ranges.
    let (first, second) = unsafe { (slice::from_raw_parts(first, bytes), slice::from_raw_parts(second, bytes)) };
    mismatch(first, second).map_or(-1, |index| index as i64)
}

unsafe extern "C" fn find_byte(start: *const u8, byte: i32, bytes: usize) -> i64 {
    // SAFETY: compiled code has checked the range.
    let found = unsafe { libc::memchr(start.cast(), byte, bytes) };
    if found.is_null() { -1 } else { found as i64 - start as i64 }
}
