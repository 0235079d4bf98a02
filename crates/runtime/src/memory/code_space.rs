//! Memory for machine code. It is mapped twice, once to run and once to write, so no page is both.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

use dewar_heap::prefault;
use parking_lot::Mutex;

use super::POISONS_FREED;
use super::address_map::{self, Area, CODE};
use super::free_list::{FreeList, Need};
use crate::fatal;

/// Pages are faulted in this many bytes at a time, which is much cheaper than one by one.
const BATCH: usize = 128 << 10;

/// What freed code is filled with under `-XX:+StressGC`: `int3`.
const POISON: u8 = 0xcc;

/// Another process shares the pages and reads code from them, so none may be overwritten.
static IS_SHARED: AtomicBool = AtomicBool::new(false);
static WRITABLE: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());

pub(crate) static BASELINE: Region = Region::new(16);
pub(crate) static OPTIMIZED: Region = Region::new(64);

/// Optimized code gets its half of the area, or about `max_optimized_bytes` if that is less.
pub(crate) fn reserve(max_optimized_bytes: usize) -> io::Result<()> {
    let middle = CODE.start().midpoint(CODE.end());
    BASELINE.place(CODE.start()..middle);
    OPTIMIZED.place(middle..middle + (max_optimized_bytes / BATCH * BATCH).clamp(BATCH, CODE.end() - middle));
    address_map::map_fixed(CODE.get(), libc::PROT_READ | libc::PROT_EXEC, libc::MAP_SHARED | libc::MAP_ANONYMOUS)?;
    // SAFETY: remapping no bytes of a shared mapping makes a second view of it, which is ours to protect.
    let writable = unsafe {
        let view = libc::mremap(CODE.start() as *mut _, 0, CODE.len(), libc::MREMAP_MAYMOVE);
        (view != libc::MAP_FAILED && libc::mprotect(view, CODE.len(), libc::PROT_READ | libc::PROT_WRITE) == 0)
            .then_some(view)
    };
    WRITABLE.store(writable.ok_or_else(io::Error::last_os_error)?.cast(), Ordering::Release);
    Ok(())
}

pub(crate) fn used_bytes() -> usize {
    BASELINE.used_bytes() + OPTIMIZED.used_bytes()
}

/// # Safety
/// `code` is what was installed for a method, which is not running and is never called again.
pub(crate) unsafe fn free_baseline(code: &[u8]) {
    // SAFETY: the caller's promise.
    unsafe { BASELINE.free(code.as_ptr() as usize, code.len()) }
}

/// Returns free pages to the system, but for about `kept` bytes in each region.
pub(crate) fn trim(kept: usize) {
    for region in [&BASELINE, &OPTIMIZED] {
        for pages in region.free.lock().spare_pages(kept) {
            // SAFETY: nothing is in free memory.
            unsafe { libc::madvise(writable(pages.start).cast(), pages.len(), libc::MADV_REMOVE) };
        }
    }
}

/// Before a fork, with the world stopped: from now on no memory is reused.
pub(crate) fn share_with_child() {
    IS_SHARED.store(true, Ordering::Relaxed);
    [&BASELINE, &OPTIMIZED].iter().for_each(|region| *region.free.lock() = FreeList::new());
}

/// For a forked process, which shares these pages with its parent: leaves the parent the room that it could still use.
pub(crate) fn move_away_from_parent() {
    for region in [&BASELINE, &OPTIMIZED] {
        let mut next = region.next.lock();
        *next = next.midpoint(region.range.end()).next_multiple_of(BATCH);
        region.populated.store(*next, Ordering::Relaxed);
    }
}

/// For the child when an embedding program forks: gives it a copy of the code, so that what it goes on to compile does
/// not overwrite its parent's. It takes no lock.
pub extern "C" fn unshare_code() {
    let (protection, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    // SAFETY: the child has one thread, and the code is back in its place before that thread returns to it. If there is
    // no memory for a copy, the child is left with no way to write.
    unsafe {
        libc::munmap(writable(CODE.start()).cast(), CODE.len());
        let copy = libc::mmap(std::ptr::null_mut(), CODE.len(), protection, flags, -1, 0);
        if copy != libc::MAP_FAILED {
            WRITABLE.store(copy.cast(), Ordering::Release);
            for region in [&BASELINE, &OPTIMIZED] {
                let used = region.range.start()..region.wanted.load(Ordering::Relaxed);
                writable(used.start).copy_from_nonoverlapping(used.start as *const u8, used.len());
            }
            let view = libc::mremap(copy, 0, CODE.len(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, CODE.start());
            libc::mprotect(view, CODE.len(), libc::PROT_READ | libc::PROT_EXEC);
        }
    }
}

fn writable(address: usize) -> *mut u8 {
    WRITABLE.load(Ordering::Acquire).wrapping_add(address - CODE.start())
}

pub(crate) struct Region {
    pub range: Area,
    pub alignment: usize,
    next: Mutex<usize>,
    free: Mutex<FreeList>,
    /// The end of the pages that have been faulted in, and of those that soon should be.
    populated: AtomicUsize,
    wanted: AtomicUsize,
}

impl Region {
    const fn new(alignment: usize) -> Self {
        let (populated, wanted) = (AtomicUsize::new(0), AtomicUsize::new(0));
        Self {
            next: Mutex::new(0),
            free: Mutex::new(FreeList::new()),
            populated,
            wanted,
            range: Area::new(0..0),
            alignment,
        }
    }

    fn place(&self, range: Range<usize>) {
        *self.next.lock() = range.start;
        self.populated.store(range.start, Ordering::Relaxed);
        self.wanted.store(range.start, Ordering::Relaxed);
        self.range.set(range);
    }

    fn populate(&self) {
        let end = self.wanted.load(Ordering::Relaxed);
        let start = self.populated.fetch_max(end, Ordering::Relaxed);
        if start < end {
            // The finished pages need not count twice in the resident set.
            let finished = [start, end].map(|edge| (edge - 3 * BATCH).max(self.range.start()));
            // SAFETY: advice on our own shared mappings changes no contents.
            unsafe {
                libc::madvise(writable(start).cast(), end - start, libc::MADV_POPULATE_WRITE);
                libc::madvise(start as *mut _, end - start, libc::MADV_POPULATE_READ);
                libc::madvise(writable(finished[0]).cast(), finished[1] - finished[0], libc::MADV_DONTNEED);
            }
        }
    }

    fn used_bytes(&self) -> usize {
        let free = self.free.lock().bytes();
        *self.next.lock() - self.range.start() - free
    }

    #[inline]
    pub fn has_room(&self, need: Need) -> bool {
        need.is_met(self.range.len(), self.range.end() - self.wanted.load(Ordering::Relaxed), &self.free)
    }

    /// A byte is left after code, so that a return address at its very end belongs to no other.
    fn room_for(&self, length: usize) -> usize {
        (length + 1).next_multiple_of(self.alignment)
    }

    fn bump(&self, size: usize) -> Option<usize> {
        let mut next = self.next.lock();
        let (start, end) = (*next, *next + size);
        if end > self.range.end() {
            return None;
        }
        *next = end;
        drop(next);

        // A short run that finds its code in the cache needs little. The idle thread keeps a batch ahead of the rest.
        let batch = (end - self.range.start()).next_power_of_two().clamp(BATCH / 8, BATCH);
        let wanted = (end + batch).next_multiple_of(batch).min(self.range.end());
        if wanted > self.wanted.load(Ordering::Relaxed) {
            self.wanted.fetch_max(wanted, Ordering::Relaxed);
            let is_urgent = end > self.populated.load(Ordering::Relaxed);
            if is_urgent || !prefault::delegate(|| [&BASELINE, &OPTIMIZED].into_iter().for_each(Self::populate)) {
                self.populate();
            }
        }
        Some(start)
    }

    /// The code's address, or `None` if the region is full.
    pub fn try_install(&self, bytes: &[u8]) -> Option<usize> {
        let size = self.room_for(bytes.len());
        let reused = self.free.lock().take(size);
        let start = reused.or_else(|| self.bump(size))?;
        // SAFETY: this part of the mapping was given to no one else.
        unsafe { writable(start).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Some(start)
    }

    pub fn install(&self, bytes: &[u8]) -> usize {
        self.try_install(bytes).unwrap_or_else(|| {
            fatal(format_args!("out of space for compiled code: {} MB are in use", self.used_bytes() >> 20))
        })
    }

    /// # Safety
    /// Code of this length was installed at `start`. It is not running, and is never called again.
    pub unsafe fn free(&self, start: usize, length: usize) {
        if IS_SHARED.load(Ordering::Relaxed) {
            return;
        }
        if POISONS_FREED.load(Ordering::Relaxed) {
            // SAFETY: the caller's promise.
            unsafe { writable(start).write_bytes(POISON, length) };
        } else {
            self.free.lock().give(start..start + self.room_for(length));
        }
    }
}
