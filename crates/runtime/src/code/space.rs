//! Memory for machine code. It is mapped twice, once to run and once to write, so no page is both.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};

use parking_lot::Mutex;

use crate::{cache, fatal, low};

pub(super) const ALL: Range<usize> = cache::WINDOW.end..low::ARENA.start;

/// Pages are faulted in this many bytes at a time, which is much cheaper than one by one.
const BATCH: usize = 128 << 10;

static WRITABLE: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());

pub(super) static BASELINE: Region = Region::new(ALL.start..0x3000_0000, 16);
pub(super) static OPTIMIZED: Region = Region::new(0x3000_0000..ALL.end, 64);

pub(super) fn reserve() -> io::Result<()> {
    low::map_fixed(ALL, libc::PROT_READ | libc::PROT_EXEC, libc::MAP_SHARED | libc::MAP_ANONYMOUS)?;
    // SAFETY: remapping no bytes of a shared mapping makes a second view of it, which is ours to protect.
    let writable = unsafe {
        let view = libc::mremap(ALL.start as *mut _, 0, ALL.len(), libc::MREMAP_MAYMOVE);
        (view != libc::MAP_FAILED && libc::mprotect(view, ALL.len(), libc::PROT_READ | libc::PROT_WRITE) == 0)
            .then_some(view)
    };
    WRITABLE.store(writable.ok_or_else(io::Error::last_os_error)?.cast(), Ordering::Release);
    Ok(())
}

/// Whether `pc` is in a compiled Java method.
pub(super) fn is_in_method(pc: usize) -> bool {
    cache::WINDOW.contains(&pc) || (super::stubs().routines.end..ALL.end).contains(&pc)
}

pub(crate) fn used_bytes() -> usize {
    [&BASELINE, &OPTIMIZED].iter().map(|region| region.fill.lock().next - region.range.start).sum()
}

pub(super) struct Region {
    pub range: Range<usize>,
    pub alignment: usize,
    fill: Mutex<Fill>,
}

struct Fill {
    next: usize,
    populated: usize,
}

impl Region {
    const fn new(range: Range<usize>, alignment: usize) -> Self {
        Self { fill: Mutex::new(Fill { next: range.start, populated: range.start }), range, alignment }
    }

    /// The code's address, or `None` if the region is full. A byte is left after it, so that a return address at its
    /// very end belongs to no other code.
    pub fn try_install(&self, bytes: &[u8]) -> Option<usize> {
        let writable = |address: usize| WRITABLE.load(Ordering::Acquire).wrapping_add(address - ALL.start);
        let mut fill = self.fill.lock();
        let (start, end) = (fill.next, (fill.next + bytes.len() + 1).next_multiple_of(self.alignment));
        if end > self.range.end {
            return None;
        }
        if end > fill.populated {
            // A short run that finds its code in the cache needs little.
            let batch = (end - self.range.start).next_power_of_two().clamp(BATCH / 8, BATCH);
            let length = end.next_multiple_of(batch) - fill.populated;
            // SAFETY: advice on our own mappings changes no contents.
            unsafe {
                libc::madvise(writable(fill.populated).cast(), length, libc::MADV_POPULATE_WRITE);
                libc::madvise(fill.populated as *mut _, length, libc::MADV_POPULATE_READ);
                // The finished pages need not count twice in the resident set.
                let finished = (start & !(BATCH - 1)).saturating_sub(BATCH).max(self.range.start);
                libc::madvise(writable(finished).cast(), (start & !(BATCH - 1)) - finished, libc::MADV_DONTNEED);
            }
            fill.populated += length;
        }
        fill.next = end;
        drop(fill);
        // SAFETY: this part of the mapping was given to no one else.
        unsafe { writable(start).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Some(start)
    }

    pub fn install(&self, bytes: &[u8]) -> usize {
        self.try_install(bytes).unwrap_or_else(|| fatal("out of space for compiled code"))
    }
}
