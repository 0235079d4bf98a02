//! The metadata arena: memory below 2 GB for the records of classes, methods and code.

use std::io;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use dewar_heap::prefault;
use parking_lot::Mutex;

use super::POISONS_FREED;
use super::address_map::{self, ARENA};
use super::free_list::{FreeList, Need};
use crate::fatal;

/// What freed records are filled with under `-XX:+StressGC`. As an address or a reference, it leads to nothing.
const POISON: u8 = 0xbd;

static NEXT: AtomicUsize = AtomicUsize::new(0);
static FRONTIER: prefault::Frontier = prefault::Frontier::new(0);
static FREE: Mutex<FreeList> = Mutex::new(FreeList::new());

/// Settles the address map and maps the arena, the first time.
pub(crate) fn reserve() -> Result<(), &'static io::Error> {
    static RESERVED: LazyLock<io::Result<()>> = LazyLock::new(|| {
        address_map::settle()?;
        NEXT.store(ARENA.start(), Ordering::Relaxed);
        address_map::map_fixed(
            ARENA.get(),
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        )?;
        // SAFETY: advice on our own mapping changes no contents.
        unsafe { libc::madvise(ARENA.start() as *mut _, ARENA.len(), libc::MADV_HUGEPAGE) };
        Ok(())
    });
    RESERVED.as_ref().copied()
}

pub(crate) fn touch_first_page() {
    if reserve().is_ok() {
        // SAFETY: the arena is mapped.
        unsafe { prefault::touch(ARENA.start()) };
    }
}

fn bump(size: usize) -> Option<usize> {
    let advance = |start: usize| Some(start + size).filter(|end| *end <= ARENA.end());
    let start = NEXT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
    // SAFETY: the arena is never unmapped.
    unsafe { FRONTIER.advance(start + size, ARENA.end()) };
    Some(start)
}

fn reuse(size: usize) -> Option<usize> {
    // SAFETY: the list gave this memory to no one else.
    FREE.lock().take(size).inspect(|start| unsafe { (*start as *mut u8).write_bytes(0, size) })
}

fn out_of_space() -> ! {
    fatal(format_args!("out of class space: {} of {} MB are in use", used_bytes() >> 20, ARENA.len() >> 20))
}

/// Zeroed memory that will never be freed. `size` is a multiple of 8.
#[inline]
pub(crate) fn take_for_ever(size: usize) -> usize {
    bump(size).or_else(|| reuse(size)).unwrap_or_else(|| out_of_space())
}

/// Zeroed memory that [`give_back`] frees. `size` is a multiple of 8.
pub(crate) fn take(size: usize) -> usize {
    reuse(size).or_else(|| bump(size)).unwrap_or_else(|| out_of_space())
}

/// # Safety
/// The memory is from [`take`], and nothing uses it again.
pub(crate) unsafe fn give_back(memory: Range<usize>) {
    if POISONS_FREED.load(Ordering::Relaxed) {
        // SAFETY: the caller's promise.
        unsafe { (memory.start as *mut u8).write_bytes(POISON, memory.len()) };
    } else {
        FREE.lock().give(memory);
    }
}

/// Returns free pages to the system, but for about `kept` bytes.
pub(crate) fn trim(kept: usize) {
    for pages in FREE.lock().spare_pages(kept) {
        // SAFETY: nothing is in free memory.
        unsafe { libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED) };
    }
}

pub(crate) fn used_bytes() -> usize {
    let free = FREE.lock().bytes();
    NEXT.load(Ordering::Relaxed) - ARENA.start() - free
}

#[inline]
pub(crate) fn has_room(need: Need) -> bool {
    need.is_met(ARENA.len(), ARENA.end() - NEXT.load(Ordering::Relaxed), &FREE)
}
