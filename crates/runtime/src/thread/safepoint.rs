//! Stopping the world.
//!
//! A thread is *running* while it is in Java code or may touch the heap from Rust. In native code, or blocked, it
//! counts as stopped, and waits on its way back if the world is.
//!
//! On its way back it says that it is running, and then looks for a request to stop. A fence must come between the two.
//! Where the kernel allows, the thread that stops the world runs that fence on every processor instead.

use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::record::CURRENT;
use crate::{Thread, all_threads, fatal};

static STOP_WANTED: AtomicBool = AtomicBool::new(false);
/// Counts the starts and ends of stops, so it is odd during one.
static STOP_EDGES: AtomicUsize = AtomicUsize::new(0);
/// Held for the length of a stop.
static STOPPER: Mutex<()> = Mutex::new(());
static RESUMED: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
static HAS_REMOTE_FENCE: AtomicBool = AtomicBool::new(false);
/// A collection is waiting for critical regions to end, so no new one may start.
static DRAINING: AtomicBool = AtomicBool::new(false);

/// Proof that every other thread is stopped.
pub struct World {
    threads: Vec<&'static Thread>,
}

impl World {
    /// Includes the thread that stopped the others.
    pub fn threads(&self) -> &[&'static Thread] {
        &self.threads
    }
}

/// Spins briefly, then gives way to the thread that it is waiting for.
fn wait_while(mut condition: impl FnMut() -> bool) {
    for round in (0u32..).take_while(|_| condition()) {
        match round {
            0..200 => std::hint::spin_loop(),
            200..400 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

fn is_any_critical(threads: &[&Thread]) -> bool {
    threads.iter().any(|thread| thread.critical_depth.load(Acquire) > 0)
}

impl Thread {
    pub(crate) const IS_RUNNING_OFFSET: i32 = std::mem::offset_of!(Self, is_running) as i32;

    /// Makes returning from native code cheaper. Call it while the process has one thread: later the kernel takes many
    /// milliseconds over it.
    pub fn ask_for_remote_fences() {
        HAS_REMOTE_FENCE.fetch_or(membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), SeqCst);
    }

    #[inline]
    pub(crate) fn must_fence() -> bool {
        !HAS_REMOTE_FENCE.load(Relaxed)
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    /// From here until [`Thread::leave_native`] the thread must not touch the heap or its handles.
    #[inline]
    pub fn enter_native(&self) {
        self.is_running.store(false, Release);
    }

    #[inline]
    pub fn leave_native(&self) {
        if Self::must_fence() {
            self.is_running.store(true, SeqCst);
        } else {
            self.is_running.store(true, Relaxed);
            compiler_fence(SeqCst);
        }
        if STOP_WANTED.load(SeqCst) {
            self.wait_for_resume();
        }
    }

    /// Lets a thread in native code read the heap. `read` may meet an object that is being moved, so it must follow no
    /// pointer that it finds there; its result is then dropped.
    #[inline]
    pub fn peek<R>(read: impl FnOnce() -> Option<R>) -> Option<R> {
        let edges = STOP_EDGES.load(Acquire);
        let result = edges.is_multiple_of(2).then(read)?;
        std::sync::atomic::fence(Acquire);
        result.filter(|_| STOP_EDGES.load(Relaxed) == edges)
    }

    /// Runs `body`, which may take long and must not touch the heap, while counting as stopped. It must not return
    /// holding a lock that a running thread may want.
    #[inline]
    pub fn blocking<R>(&self, body: impl FnOnce() -> R) -> R {
        self.enter_native();
        let result = body();
        self.leave_native();
        result
    }

    /// Runs `body` while running, whether or not the thread was before.
    #[inline]
    pub(crate) fn running<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Stop<'a>(&'a Thread);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.enter_native();
            }
        }
        let _stop = (!self.is_running()).then(|| {
            self.leave_native();
            Stop(self)
        });
        self.scope(body)
    }

    /// Lets a collection happen if one is wanted.
    #[inline]
    pub fn safepoint(&self) {
        if STOP_WANTED.load(Acquire) {
            self.wait_for_resume();
        }
    }

    #[cold]
    fn wait_for_resume(&self) {
        while STOP_WANTED.load(SeqCst) {
            self.is_running.store(false, SeqCst);
            RESUMED.1.wait_while(&mut RESUMED.0.lock(), |()| STOP_WANTED.load(SeqCst));
            self.is_running.store(true, SeqCst);
        }
    }

    fn reset_poll(&self) {
        let has_fault = self.has_delayed_fault.load(Relaxed);
        self.poll.store(if has_fault { usize::MAX } else { self.stack_limit.get() }, SeqCst);
    }

    /// For a signal handler on this thread: makes the next poll call the runtime.
    pub(crate) fn note_delayed_fault(&self) {
        self.has_delayed_fault.store(true, Relaxed);
        self.reset_poll();
    }

    #[inline]
    pub(crate) fn take_delayed_fault(&self) -> bool {
        let had_fault = self.has_delayed_fault.load(Relaxed);
        if had_fault {
            self.has_delayed_fault.store(false, Relaxed);
            self.reset_poll();
            // That may have overwritten a request to stop.
            self.safepoint();
        }
        had_fault
    }

    /// Returns the threads that it has stopped. The caller holds [`STOPPER`].
    fn stop_others(&self) -> Vec<&'static Thread> {
        STOP_WANTED.store(true, SeqCst);
        STOP_EDGES.fetch_add(1, SeqCst);
        let mut others = all_threads();
        others.retain(|thread| !std::ptr::eq(*thread, self));
        others.iter().for_each(|thread| thread.poll.store(usize::MAX, SeqCst));
        if !Self::must_fence() && !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
            fatal("the membarrier system call has been forbidden since the VM started");
        }
        others.iter().for_each(|thread| wait_while(|| thread.is_running.load(SeqCst)));
        others
    }

    /// Leaves the VM, and keeps every other thread from ever running in it again.
    pub fn stop_world_for_good(&self) {
        std::mem::forget(self.blocking(|| STOPPER.lock()));
        self.stop_others();
        self.enter_native();
        CURRENT.set(None);
    }

    /// Runs `body` with every other thread stopped. It must not run Java code or stop the world again.
    pub fn stop_world<R>(&self, body: impl FnOnce(&World) -> R) -> R {
        let _stopper = self.blocking(|| STOPPER.lock());
        let others = self.stop_others();

        // Those threads may have registered more, which cannot run yet but have roots.
        let result = body(&World { threads: all_threads() });

        others.iter().for_each(|thread| thread.reset_poll());
        STOP_EDGES.fetch_add(1, SeqCst);
        let _guard = RESUMED.0.lock();
        STOP_WANTED.store(false, SeqCst);
        RESUMED.1.notify_all();
        result
    }

    /// Like [`Thread::stop_world`], once no thread is in a critical region; `None` if this one is.
    pub(crate) fn stop_world_to_move<R>(&self, mut body: impl FnMut(&World) -> R) -> Option<R> {
        while self.critical_depth.load(Relaxed) == 0 {
            let attempt = self.stop_world(|world| {
                let must_drain = is_any_critical(world.threads());
                DRAINING.store(must_drain, SeqCst);
                (!must_drain).then(|| body(world))
            });
            if attempt.is_some() {
                return attempt;
            }
            let threads = all_threads();
            self.blocking(|| wait_while(|| is_any_critical(&threads) && DRAINING.load(SeqCst)));
        }
        None
    }

    /// Until the matching [`Thread::leave_critical`], no object moves. It may collect first.
    #[inline]
    pub fn enter_critical(&self) {
        let depth = self.critical_depth.load(Relaxed);
        while depth == 0 && DRAINING.load(SeqCst) {
            self.blocking(|| wait_while(|| DRAINING.load(SeqCst)));
        }
        self.critical_depth.store(depth + 1, Relaxed);
    }

    /// The thread need not be running.
    #[inline]
    pub fn leave_critical(&self) {
        self.critical_depth.store(self.critical_depth.load(Relaxed).saturating_sub(1), Release);
    }
}
