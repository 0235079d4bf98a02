//! Parking, sleeping and interrupts.

use std::time::{Duration, Instant};

use crate::fields::{THREAD_HOLDER, THREAD_INTERRUPTED, THREAD_STATUS};
use crate::{Handle, Result, Thread, exceptions};

/// The values of `threadStatus`, which are JVMTI's state bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadStatus {
    New = 0,
    Terminated = 0x2,
    Runnable = 0x5,
    Sleeping = 0xe1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
}

impl ThreadStatus {
    /// Sets the status of a `java.lang.Thread`.
    pub fn publish(self, thread: &Thread, object: Handle) {
        if let Some(holder) = THREAD_HOLDER.get(thread, object) {
            THREAD_STATUS.set(holder, self as i32);
        }
    }
}

impl Thread {
    pub(super) fn show_status(&self, status: ThreadStatus) {
        self.scope(|| self.java_thread().map(|object| status.publish(self, object)));
    }

    /// Blocks in `body`, showing `status` to other threads.
    pub(super) fn blocking_as(&self, status: ThreadStatus, body: impl FnOnce()) {
        let stalls = if status == ThreadStatus::Blocked { &self.figures.blocked } else { &self.figures.waited };
        self.show_status(status);
        stalls.during(|| self.blocking(body));
        self.show_status(ThreadStatus::Runnable);
    }

    fn is_interrupted(&self) -> bool {
        self.scope(|| self.java_thread().is_some_and(|object| THREAD_INTERRUPTED.get(object)))
    }

    /// Clears the interrupt status, and says whether it was set.
    pub(super) fn take_interrupt(&self) -> bool {
        let was_interrupted = self.is_interrupted();
        if was_interrupted {
            THREAD_INTERRUPTED.set(self.java_thread(), false);
        }
        was_interrupted
    }

    /// Blocks until `is_done`, an interrupt or the timeout. It leaves the status alone, as a notification may change that.
    pub(super) fn wait_interruptibly(&self, timeout: Option<Duration>, is_done: impl Fn() -> bool) {
        let deadline = timeout.and_then(|time| Instant::now().checked_add(time));
        self.figures.waited.during(|| {
            while !is_done() && !self.is_interrupted() {
                let remaining = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                if remaining == Some(Duration::ZERO) {
                    break;
                }
                self.blocking(|| self.wake.take(remaining));
            }
        });
    }

    /// `Unsafe.park`
    pub fn park(&self, timeout: Option<Duration>) {
        self.pace.before_park(timeout);
        if !self.permit.clear() && !self.is_interrupted() {
            let status = if timeout.is_some() { ThreadStatus::TimedParked } else { ThreadStatus::Parked };
            self.blocking_as(status, || self.permit.take(timeout));
        }
    }

    /// `Unsafe.unpark`, called by this thread.
    pub fn unpark(&self, target: &Thread) {
        self.pace.note_progress();
        target.permit.give();
    }

    /// Wakes the thread, whose `interrupted` field has been set. Any thread may call this.
    pub fn interrupt(&self) {
        self.wake.give();
        self.permit.give();
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        self.show_status(ThreadStatus::Sleeping);
        self.wait_interruptibly(Some(duration), || false);
        self.show_status(ThreadStatus::Runnable);
        if self.take_interrupt() { self.throw(&exceptions::INTERRUPTED, "sleep interrupted") } else { Ok(()) }
    }
}
