//! `Unsafe`'s operations on blocks of memory. Its Java side has checked the arguments as far as they can be.

use std::ffi::c_void;
use std::mem::MaybeUninit;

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
    unsafe { dewar_leaves::fill(address(base, offset) as *mut u8, value as u8, bytes) }
}

unsafe extern "C" fn copy(_: Unsafe, source: ObjectRef, from: i64, destination: ObjectRef, to: i64, bytes: usize) {
    // SAFETY: the caller vouches for the ranges.
    unsafe { dewar_leaves::copy(address(destination, to) as *mut u8, address(source, from) as *const u8, bytes) }
}

/// The elements are swapped in a buffer, so that no other thread sees one on its way.
unsafe extern "C" fn copy_swapping(
    _: Unsafe,
    source: ObjectRef,
    from: i64,
    destination: ObjectRef,
    to: i64,
    bytes: usize,
    element_size: usize,
) {
    const BUFFER_BYTES: usize = 2 << 10;
    fn reverse_each<const SIZE: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|element| element.reverse());
    }
    let (from, to) = (address(source, from) as *const u8, address(destination, to) as *mut u8);
    let mut buffer = MaybeUninit::<[u8; BUFFER_BYTES]>::uninit();
    let buffer = buffer.as_mut_ptr().cast::<u8>();
    let copy_part = |start: usize| {
        let length = BUFFER_BYTES.min(bytes - start);
        // SAFETY: the caller vouches for the ranges, and only the part of the buffer that was written is read.
        unsafe {
            dewar_leaves::copy(buffer, from.add(start), length);
            let part = std::slice::from_raw_parts_mut(buffer, length);
            match element_size {
                2 => reverse_each::<2>(part),
                4 => reverse_each::<4>(part),
                _ => reverse_each::<8>(part),
            }
            dewar_leaves::copy(to.add(start), buffer, length);
        }
    };
    let starts = (0..bytes).step_by(BUFFER_BYTES);
    let would_overwrite_source = to.addr().wrapping_sub(from.addr()) < bytes;
    if would_overwrite_source { starts.rev().for_each(copy_part) } else { starts.for_each(copy_part) }
}
