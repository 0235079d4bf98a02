//! The hash that the linker gave to the running code.

use std::ffi::{c_int, c_void};
use std::slice;

const NT_GNU_BUILD_ID: usize = 3;

/// The build id of the executable or library that holds this function.
pub fn of_this_code() -> Option<&'static [u8]> {
    let mut found: Option<&'static [u8]> = None;
    // SAFETY: `visit` is given the pointer that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

/// # Safety
/// `object` comes from the dynamic linker, and `found` points to an `Option<&'static [u8]>`.
unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _size: usize, found: *mut c_void) -> c_int {
    // SAFETY: the linker describes a loaded object and its program headers.
    let (base, segments) =
        unsafe { ((*object).dlpi_addr, slice::from_raw_parts((*object).dlpi_phdr, usize::from((*object).dlpi_phnum))) };
    let here = (of_this_code as *const () as u64).wrapping_sub(base);
    let of_type = |kind| segments.iter().filter(move |segment| segment.p_type == kind);
    if !of_type(libc::PT_LOAD).any(|segment| here.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
        return 0;
    }
    let id = of_type(libc::PT_NOTE).find_map(|segment| {
        // SAFETY: notes lie in a read-only segment, which stays loaded for as long as this code does.
        find_in(unsafe { slice::from_raw_parts((base + segment.p_vaddr) as *const u8, segment.p_memsz as usize) })
    });
    // SAFETY: the caller's promise.
    unsafe { *found.cast() = id };
    1
}

fn find_in(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let ([name_len, value_len, kind, ..], _) = notes.as_chunks() else { return None };
        let [name_len, value_len, kind] = [name_len, value_len, kind].map(|word| u32::from_le_bytes(*word) as usize);
        let (name, rest) = notes[12..].split_at_checked(name_len.next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return rest.get(..value_len);
        }
        notes = rest.get(value_len.next_multiple_of(4)..)?;
    }
}
