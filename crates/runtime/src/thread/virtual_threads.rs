//! The VM's part in `java.lang.VirtualThread`'s state machine: threads that leave their carriers for a monitor.
//!
//! The VM sets the state with which one leaves, and the JDK's code on the carrier does the rest. A thread whose turn
//! has come is handed to the JDK's unblocker thread, which gives it to its scheduler.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, fence};
use std::time::Duration;

use parking_lot::Mutex;

use super::signal::Signal;
use crate::fields::THREAD_INTERRUPTED;
use crate::{Global, Handle, Thread, java_classes, java_fields};

const BLOCKING: i32 = 12;
const BLOCKED: i32 = 13;
const WAITING: i32 = 15;
const WAIT: i32 = 16;
const TIMED_WAITING: i32 = 17;
const TIMED_WAIT: i32 = 18;

java_classes! {
    VIRTUAL_THREAD = "java/lang/VirtualThread";
}

java_fields! {
    STATE: i32 = VIRTUAL_THREAD, "state";
    NOTIFIED: bool = VIRTUAL_THREAD, "notified";
    TIMEOUT: i64 = VIRTUAL_THREAD, "timeout";
    ON_WAITING_LIST: bool = VIRTUAL_THREAD, "onWaitingList";
    NEXT: Handle = VIRTUAL_THREAD, "next";
}

static TO_UNBLOCK: Mutex<Vec<Global>> = Mutex::new(Vec::new());
static UNBLOCKER: Signal = Signal::new();

pub(super) fn is_interrupted(thread: Handle) -> bool {
    THREAD_INTERRUPTED.get(thread)
}

pub(super) fn start_blocking(thread: Handle) {
    STATE.set(thread, BLOCKING);
}

pub(super) fn start_waiting(thread: Handle, timeout: Option<Duration>) {
    NOTIFIED.set(thread, false);
    timeout.inspect(|timeout| TIMEOUT.set(thread, timeout.as_millis() as i64));
    STATE.set(thread, if timeout.is_some() { TIMED_WAITING } else { WAITING });
}

/// One that is still leaving its carrier, or that a timeout or interrupt has woken, sees only the flag.
pub(super) fn note_notified(thread: Handle) {
    NOTIFIED.set(thread, true);
    fence(SeqCst);
    // SAFETY: that is the address of an `int` field, and nothing collects here.
    let state = unsafe { AtomicI32::from_ptr(STATE.field().address_in(Some(thread)) as *mut i32) };
    let _ = state.fetch_update(SeqCst, SeqCst, |state| matches!(state, WAIT | TIMED_WAIT).then_some(BLOCKED));
}

pub(super) fn unblock(thread: Global) {
    TO_UNBLOCK.lock().push(thread);
    UNBLOCKER.give();
}

impl Thread {
    /// `VirtualThread.takeVirtualThreadListToUnblock`
    pub fn take_threads_to_unblock(&self) -> Handle {
        loop {
            let threads = std::mem::take(&mut *TO_UNBLOCK.lock());
            let mut first = None;
            for thread in threads.iter().rev().map(Global::handle).filter(|thread| !ON_WAITING_LIST.get(*thread)) {
                ON_WAITING_LIST.set(thread, true);
                NEXT.set(thread, first.replace(thread));
            }
            if let Some(first) = first {
                return self.local(first);
            }
            self.blocking(|| UNBLOCKER.take(None));
        }
    }
}
