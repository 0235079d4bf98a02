//! The slow paths of Java monitors.
//!
//! A monitor is two bits in its object's header. A thread that queues for it sets `CONTENDED`, so that its release
//! wakes a *successor*. That release clears the bit, and other threads may come and go at full speed until the
//! successor runs. It sets the bit again, by queueing anew or, if it gets the monitor, for those that still wait.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::*;
use std::time::Duration;

use dewar_host::abi::object::{CONTENDED, HASH_SHIFT, LOCKED};

use super::queues::{Queue, Queues, Ticket, Waiter};
use super::virtual_threads;
use crate::{Global, Handle, Result, Thread, ThreadStatus, exceptions};

/// A thread looks at a held monitor this often before it queues, and pauses twice as long each time.
const SPIN_ROUNDS: u32 = 7;

/// What a virtual thread that has left its carrier for a monitor has yet to do.
#[derive(Clone, Copy)]
pub(crate) struct Blocked {
    pub ticket: Ticket,
    /// How many holds it will have.
    pub holds: usize,
    /// It is ending a wait that no notification ended.
    pub is_interruptible: bool,
}

/// Valid until the next collection.
pub(super) fn status_of<'a>(object: Handle) -> &'a AtomicU32 {
    // SAFETY: a handle's object is live.
    unsafe { object.raw().status() }
}

fn try_acquire(object: Handle) -> bool {
    status_of(object).fetch_update(Acquire, Relaxed, |word| (word & LOCKED == 0).then_some(word | LOCKED)).is_ok()
}

/// Each look takes the cache line from the holder, so they are few.
fn acquire_by_spinning(object: Handle) -> bool {
    (0..SPIN_ROUNDS).any(|round| {
        try_acquire(object) || {
            (0..2 << round).for_each(|_| std::hint::spin_loop());
            false
        }
    })
}

/// The queues to join, or else the monitor has been acquired.
fn contend(object: Handle) -> Option<Queues> {
    let queues = Queues::of(object);
    let claim = |word| Some(word | if word & LOCKED == 0 { LOCKED } else { CONTENDED });
    let before = status_of(object).fetch_update(Acquire, Relaxed, claim).unwrap_or_else(|word| word);
    (before & LOCKED != 0).then_some(queues)
}

/// The duty of a successor that has acquired the monitor.
fn remember_waiters(object: Handle) {
    let queues = Queues::of(object);
    if queues.first(Queue::Lock).or_else(|| queues.first(Queue::UnmountedLock)).is_some() {
        status_of(object).fetch_or(CONTENDED, Relaxed);
    }
}

/// Frees the monitor, and wakes the thread that has wanted it longest. An unmounted thread may find no carrier free
/// until a system thread has had the monitor, so the first of those wakes in any case.
fn release(object: Handle) {
    if status_of(object).fetch_and(!(LOCKED | CONTENDED), Release) & CONTENDED == 0 {
        return;
    }
    let mut queues = Queues::of(object);
    let system = queues.first(Queue::Lock);
    let unmounted = queues.first(Queue::UnmountedLock).filter(|ticket| system.is_none_or(|system| *ticket < system));
    let successors =
        [(Queue::Lock, system), (Queue::UnmountedLock, unmounted)].map(|(queue, ticket)| queues.remove(queue, ticket?));
    drop(queues);
    for successor in successors.into_iter().flatten() {
        match successor {
            Waiter::System(thread) => {
                thread.is_successor.store(true, Release);
                thread.wake.give();
            }
            Waiter::Unmounted { thread, .. } => virtual_threads::unblock(thread),
        }
    }
}

impl Thread {
    /// Blocks its system thread if need be.
    pub fn lock(&self, object: Handle) {
        let is_first = !self.holds_lock(object);
        if is_first && !acquire_by_spinning(object) {
            self.acquire_by_queueing(object, false);
        }
        self.record_hold(object.raw(), is_first);
    }

    /// `monitorenter`, called straight from Java code. A virtual thread may leave its carrier in it.
    pub(crate) fn enter_monitor(&self, object: Handle) -> Result<()> {
        let is_first = !self.holds_lock(object);
        if is_first && !acquire_by_spinning(object) {
            self.acquire_or_unmount(object, false, Blocked { ticket: 0, holds: 1, is_interruptible: false })?;
        }
        self.record_hold(object.raw(), is_first);
        Ok(())
    }

    fn acquire_by_queueing(&self, object: Handle, mut is_successor: bool) {
        while let Some(mut queues) = contend(object) {
            queues.add(Queue::Lock, self.as_system_waiter(object));
            drop(queues);
            self.wait_for_turn();
            is_successor = true;
            if acquire_by_spinning(object) {
                break;
            }
        }
        if is_successor {
            remember_waiters(object);
        }
    }

    fn acquire_or_unmount(&self, object: Handle, is_successor: bool, blocked: Blocked) -> Result<()> {
        let Some(unmountable) = self.prepare_to_unmount() else {
            self.acquire_by_queueing(object, is_successor);
            return Ok(());
        };
        if let Some(mut queues) = contend(object) {
            let ticket = queues.add(Queue::UnmountedLock, self.as_unmounted_waiter(object));
            drop(queues);
            virtual_threads::start_blocking(self.current_java_thread());
            return self.unmount_blocked(unmountable, object, Blocked { ticket, ..blocked });
        }
        if is_successor {
            remember_waiters(object);
        }
        Ok(())
    }

    /// A virtual thread has a carrier again, perhaps before its turn.
    pub(crate) fn resume_blocked(&self, object: Handle, mut blocked: Blocked) -> Result<()> {
        let mut queues = Queues::of(object);
        blocked.is_interruptible |= queues.remove(Queue::Notification, blocked.ticket).is_some();
        queues.remove(Queue::UnmountedLock, blocked.ticket);
        drop(queues);
        if acquire_by_spinning(object) {
            remember_waiters(object);
        } else {
            self.acquire_or_unmount(object, true, blocked)?;
        }
        (0..blocked.holds).for_each(|hold| self.record_hold(object.raw(), hold == 0));
        // `Object.wait` clears the status.
        if blocked.is_interruptible && virtual_threads::is_interrupted(self.current_java_thread()) {
            return self.throw_without_message(&exceptions::INTERRUPTED);
        }
        Ok(())
    }

    fn as_system_waiter(&self, object: Handle) -> Waiter {
        self.is_successor.store(false, Relaxed);
        self.awaited_monitor.set(object.raw());
        // SAFETY: records are never freed.
        Waiter::System(unsafe { &*std::ptr::from_ref(self) })
    }

    fn as_unmounted_waiter(&self, object: Handle) -> Waiter {
        Waiter::Unmounted { thread: Global::new(self.current_java_thread()), monitor: Global::new(object) }
    }

    /// Returns once a releasing thread has taken this one off the queue.
    fn wait_for_turn(&self) {
        self.blocking_as(ThreadStatus::Blocked, || {
            while !self.is_successor.load(Acquire) {
                self.wake.take(None);
            }
        });
        self.awaited_monitor.take();
    }

    fn check_owner(&self, is_owner: bool) -> Result<()> {
        if is_owner { Ok(()) } else { self.throw(&exceptions::ILLEGAL_MONITOR_STATE, "current thread is not owner") }
    }

    pub fn unlock(&self, object: Handle) -> Result<()> {
        self.check_owner(self.forget_holds(object.raw(), 1) == 1)?;
        if !self.holds_lock(object) {
            release(object);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn release_all_locks(&self) {
        if self.hold_count() > 0 {
            for object in self.held_monitors() {
                // SAFETY: held monitors are roots, and unlocking one does not collect.
                let _ = unsafe { self.handle(object) }.map(|object| self.unlock(object));
            }
        }
    }

    /// `Object.wait0`, called straight from Java code. A virtual thread may leave its carrier in it.
    pub fn wait(&self, object: Handle, timeout: Option<Duration>) -> Result<()> {
        self.check_owner(self.holds_lock(object))?;
        let Some(unmountable) = self.prepare_to_unmount() else { return self.wait_on_system_thread(object, timeout) };
        let current = self.current_java_thread();
        if virtual_threads::is_interrupted(current) {
            return self.throw_without_message(&exceptions::INTERRUPTED);
        }
        virtual_threads::start_waiting(current, timeout);
        let ticket = Queues::of(object).add(Queue::Notification, self.as_unmounted_waiter(object));
        let holds = self.forget_holds(object.raw(), usize::MAX);
        release(object);
        self.unmount_blocked(unmountable, object, Blocked { ticket, holds, is_interruptible: false })
    }

    fn wait_on_system_thread(&self, object: Handle, timeout: Option<Duration>) -> Result<()> {
        if self.take_interrupt() {
            return self.throw_without_message(&exceptions::INTERRUPTED);
        }
        let ticket = Queues::of(object).add(Queue::Notification, self.as_system_waiter(object));
        let holds = self.forget_holds(object.raw(), usize::MAX);
        // The monitor's next holder must see this, and may change it by notifying.
        self.show_status(if timeout.is_some() { ThreadStatus::TimedWaiting } else { ThreadStatus::Waiting });
        release(object);

        self.wait_interruptibly(timeout, || self.is_successor.load(Acquire));
        let is_successor = self.is_successor.load(Acquire);
        let was_notified = is_successor || Queues::of(object).remove(Queue::Notification, ticket).is_none();
        if was_notified && !is_successor {
            self.wait_for_turn();
        } else if was_notified {
            // It was blocked from its notification until its turn.
            self.figures.blocked.count_one();
        }
        self.awaited_monitor.take();

        if acquire_by_spinning(object) {
            remember_waiters(object);
        } else {
            self.acquire_by_queueing(object, true);
        }
        self.show_status(ThreadStatus::Runnable);
        (0..holds).for_each(|hold| self.record_hold(object.raw(), hold == 0));
        if !was_notified && self.take_interrupt() {
            return self.throw_without_message(&exceptions::INTERRUPTED);
        }
        Ok(())
    }

    /// `Object.notify` or `notifyAll`. The waiters join the queue for the lock, and wake when it is their turn.
    pub fn notify(&self, object: Handle, all: bool) -> Result<()> {
        self.check_owner(self.holds_lock(object))?;
        // An object that was never hashed was never waited on.
        if status_of(object).load(Relaxed) >> HASH_SHIFT == 0 {
            return Ok(());
        }
        let mut queues = Queues::of(object);
        while let Some(ticket) = queues.first(Queue::Notification) {
            let waiter = queues.remove(Queue::Notification, ticket).expect("it was just found");
            self.scope(|| match &waiter {
                Waiter::System(thread) => {
                    thread.java_thread().inspect(|object| ThreadStatus::Blocked.publish(self, *object));
                }
                Waiter::Unmounted { thread, .. } => virtual_threads::note_notified(thread.handle()),
            });
            queues.insert(waiter.lock_queue(), ticket, waiter);
            status_of(object).fetch_or(CONTENDED, Relaxed);
            if !all {
                break;
            }
        }
        Ok(())
    }
}
