//! Address space from the kernel. Pages are committed, as zeroes, when first touched.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::ops::Range;
use std::{io, ptr};

use crate::HeapError;
use crate::layout::{HUGE_PAGE_SIZE, PAGE_SIZE};

pub struct Mapping(Range<usize>);

impl Mapping {
    pub fn at(addresses: Range<usize>) -> Result<Self, HeapError> {
        let taken = HeapError::AddressesTaken { start: addresses.start, end: addresses.end };
        match Self::map(addresses.start, addresses.len(), libc::MAP_FIXED_NOREPLACE) {
            Ok(mapping) if mapping.0 == addresses => Ok(mapping),
            // Kernels before 4.17 take the address as a hint.
            Ok(_) => Err(taken),
            Err(HeapError::Reserve { source, .. }) if source.kind() == io::ErrorKind::AlreadyExists => Err(taken),
            Err(error) => Err(error),
        }
    }

    pub fn anywhere(bytes: usize) -> Result<Self, HeapError> {
        Self::map(0, bytes, 0)
    }

    fn map(address: usize, bytes: usize, placement: i32) -> Result<Self, HeapError> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement;
        // SAFETY: none of these flags replaces an existing mapping.
        let start = unsafe { libc::mmap(address as _, bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(HeapError::Reserve { bytes, source: io::Error::last_os_error() });
        }
        Ok(Self(start as usize..start as usize + bytes))
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.0.start
    }

    pub fn addresses(&self) -> Range<usize> {
        self.0.clone()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the mapping.
        unsafe { libc::munmap(self.0.start as _, self.0.len()) };
    }
}

/// Asks for the huge pages that lie wholly within `addresses`. One costs far less to fault in than its small pages, and
/// spares the TLB.
pub fn prefer_huge_pages(addresses: Range<usize>) {
    let pages = addresses.start.next_multiple_of(HUGE_PAGE_SIZE)..addresses.end / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
    if !pages.is_empty() {
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(pages.start as _, pages.len(), libc::MADV_HUGEPAGE) };
    }
}

/// Commits the pages that overlap `addresses` in one call, which is cheaper than a fault for each.
pub fn populate(addresses: Range<usize>) {
    let start = addresses.start / PAGE_SIZE * PAGE_SIZE;
    // SAFETY: the advice changes no contents.
    unsafe { libc::madvise(start as _, addresses.end - start, libc::MADV_POPULATE_WRITE) };
}

/// Returns the pages that overlap `addresses` to the system. They read as zero afterwards.
///
/// # Safety
/// The pages lie in a [`Mapping`] and hold nothing of value.
pub unsafe fn release(addresses: Range<usize>) {
    if addresses.is_empty() {
        return;
    }
    let pages = addresses.start / PAGE_SIZE * PAGE_SIZE..addresses.end.next_multiple_of(PAGE_SIZE);
    // SAFETY: the caller's promise.
    unsafe {
        // Locked memory cannot be given back.
        if libc::madvise(pages.start as _, pages.len(), libc::MADV_DONTNEED) != 0 {
            fill(pages, 0);
        }
    }
}

/// # Safety
/// The addresses are mapped, and nobody else is using them.
#[inline]
pub unsafe fn fill(addresses: Range<usize>, byte: u8) {
    // SAFETY: the caller's promise.
    unsafe { ptr::write_bytes(addresses.start as *mut u8, byte, addresses.len()) }
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}
