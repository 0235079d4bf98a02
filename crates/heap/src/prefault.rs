//! Having an idle thread fault in the huge pages that a bump allocator or a collection will reach next. Clearing one
//! takes the kernel half a millisecond, and ten times that in a virtual machine whose host has yet to supply it.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};

use crate::layout::{HEAP_END, HUGE_PAGE_SIZE};

/// How near an allocator comes to a page before it is touched.
const NOTICE: usize = HUGE_PAGE_SIZE / 4;

/// A bit for each huge page, set if it is to be touched.
static WANTED: [AtomicU64; HEAP_END / HUGE_PAGE_SIZE / 64] = [const { AtomicU64::new(0) }; _];
/// What else the server does each time that it is woken.
static CHORE: OnceLock<fn()> = OnceLock::new();
static SERVER: OnceLock<Thread> = OnceLock::new();

/// The highest page of a space that has been asked for.
pub struct Frontier(AtomicUsize);

impl Frontier {
    pub const fn new(start: usize) -> Self {
        Self(AtomicUsize::new(start))
    }

    /// Tells how far the space is filled.
    ///
    /// # Safety
    /// If the process calls [`serve`], the space stays mapped and writable up to `end`.
    #[inline]
    pub unsafe fn advance(&self, top: usize, end: usize) {
        let page = (top + NOTICE) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
        // SAFETY: the caller's promise.
        if page > self.0.load(Relaxed) && page < end && unsafe { request(page..page + 1) } {
            self.0.store(page, Relaxed);
        }
    }
}

/// Has the server touch the huge pages that start in `addresses`. Says whether there are any, and a server.
///
/// # Safety
/// If the process calls [`serve`], the addresses stay mapped and writable. They lie below [`HEAP_END`].
pub(crate) unsafe fn request(addresses: Range<usize>) -> bool {
    let pages = addresses.start.div_ceil(HUGE_PAGE_SIZE)..addresses.end.div_ceil(HUGE_PAGE_SIZE);
    let Some(server) = SERVER.get().filter(|_| !pages.is_empty()) else { return false };
    for page in pages {
        WANTED[page / 64].fetch_or(1 << (page % 64), Relaxed);
    }
    server.unpark();
    true
}

/// The highest page first: the nursery's are needed soonest.
fn take_request() -> Option<usize> {
    let (index, word) = WANTED.iter().enumerate().rfind(|(_, word)| word.load(Relaxed) != 0)?;
    let bit = word.load(Relaxed).ilog2();
    word.fetch_and(!(1 << bit), Relaxed);
    Some((index * 64 + bit as usize) * HUGE_PAGE_SIZE)
}

/// Has the server run `chore`, which is always the same function and takes no lock. Says whether there is a server.
pub fn delegate(chore: fn()) -> bool {
    CHORE.get_or_init(|| chore);
    SERVER.get().inspect(|server| server.unpark()).is_some()
}

/// Gives the calling thread over to touching pages.
///
/// # Safety
/// The process never drops a heap.
pub unsafe fn serve() -> ! {
    SERVER.get_or_init(thread::current);
    loop {
        CHORE.get().inspect(|chore| chore());
        match take_request() {
            None => thread::park(),
            // SAFETY: whoever asked has promised that the page is writable.
            Some(page) => unsafe { touch(page) },
        }
    }
}

/// Commits the page at `address`. A fault, unlike `madvise`, does not hold up other threads' calls of `mmap`.
///
/// # Safety
/// The page is mapped and writable. Other threads may be using it.
pub unsafe fn touch(address: usize) {
    // SAFETY: adding nothing, atomically, changes nothing that another thread has put there.
    unsafe { std::arch::asm!("lock add byte ptr [{}], 0", in(reg) address, options(nostack)) };
}
