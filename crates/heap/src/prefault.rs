//! Having an idle thread fault in the huge page that a bump allocator will reach next. Clearing one takes the kernel
//! about half a millisecond.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};

use crate::memory::HUGE_PAGE_SIZE;

/// How near an allocator comes to a page before it is touched.
const NOTICE: usize = HUGE_PAGE_SIZE / 4;

/// An address to touch, or 0. A request that is overwritten only leaves the fault to the allocator.
static WANTED: AtomicUsize = AtomicUsize::new(0);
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
        if page > self.0.load(Relaxed)
            && page < end
            && let Some(server) = SERVER.get()
        {
            self.0.store(page, Relaxed);
            WANTED.store(page, Relaxed);
            server.unpark();
        }
    }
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
        match WANTED.swap(0, Relaxed) {
            0 => thread::park(),
            // SAFETY: whoever asked has promised that the page is writable.
            page => unsafe { touch(page) },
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
