//! `Unsafe`'s operations on blocks of memory. Its Java side has checked the arguments as far as they can be.

use std::ffi::c_void;

use dewar_heap::ObjectRef;

use super::unsafe_access::{Unsafe, address};
use super::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/misc/Unsafe" {
        "allocateMemory0" => leaf(allocate),
        "reallocateMemory0" => leaf(reallocate),
        "freeMemory0" => leaf(free),
        "setMemory0" => leaf(fill),
        "copyMemory0" => leaf(copy),
        "copySwapMemory0" => leaf(copy_swapping),
    }
};

extern "C" fn allocate(_: Unsafe, bytes: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(bytes) }
}

unsafe extern "C" fn reallocate(_: Unsafe, block: *mut c_void, bytes: usize) -> *mut c_void {
    // SAFETY: the caller vouches for the block.
    unsafe { libc::realloc(block, bytes) }
}

unsafe extern "C" fn free(_: Unsafe, block: *mut c_void) {
    // SAFETY: the caller vouches for the block.
    unsafe { libc::free(block) }
}

unsafe extern "C" fn fill(_: Unsafe, base: ObjectRef, offset: i64, bytes: usize, value: i32) {
    // SAFETY: the caller vouches for the range.
    unsafe { (address(base, offset) as *mut u8).write_bytes(value as u8, bytes) }
}

unsafe extern "C" fn copy(_: Unsafe, source: ObjectRef, from: i64, destination: ObjectRef, to: i64, bytes: usize) {
    // SAFETY: the caller vouches for the ranges.
    unsafe { (address(destination, to) as *mut u8).copy_from(address(source, from) as *const u8, bytes) }
}

unsafe extern "C" fn copy_swapping(
    this: Unsafe,
    source: ObjectRef,
    from: i64,
    destination: ObjectRef,
    to: i64,
    bytes: usize,
    element_size: usize,
) {
    fn reverse_each<const SIZE: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|element| element.reverse());
    }
    // SAFETY: the caller vouches for the ranges, which are not empty.
    let copied = unsafe {
        copy(this, source, from, destination, to, bytes);
        std::slice::from_raw_parts_mut(address(destination, to) as *mut u8, bytes)
    };
    match element_size {
        2 => reverse_each::<2>(copied),
        4 => reverse_each::<4>(copied),
        _ => reverse_each::<8>(copied),
    }
}
