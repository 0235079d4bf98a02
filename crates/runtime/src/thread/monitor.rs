//! The slow paths of Java monitors.
//!
//! A monitor is two bits in its object's header. Who holds it, and how often, is known only to the holder: on its lock
//! stack, or else in its list of other locks. Threads that are blocked or waiting queue in a side table, found by the
//! object's identity hash, so an object that nobody is queued on costs nothing and needs no deflation.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::*};
use std::time::Duration;

use dewar_heap::ObjectRef;
use dewar_host::abi::object::{CONTENDED, HASH_SHIFT, LOCKED};
use dewar_host::abi::thread::{LOCK_STACK, LOCK_STACK_ENTRIES};
use parking_lot::{Mutex, MutexGuard};

use crate::{Handle, Result, Thread, ThreadStatus, exceptions};

const SPINS: u32 = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wants {
    Lock,
    Notification,
}

/// The object is the thread's `awaited_monitor`.
struct Queued(*const Thread, Wants);

// SAFETY: records are never freed, and a queued thread leaves its `awaited_monitor` alone.
unsafe impl Send for Queued {}

impl Queued {
    fn thread(&self) -> &'static Thread {
        // SAFETY: records are never freed.
        unsafe { &*self.0 }
    }

    fn is(&self, object: Handle, wants: Wants) -> bool {
        self.1 == wants && self.thread().awaited_monitor.get() == object.raw()
    }
}

/// Locked only by running threads, which do not stop while they hold one.
static QUEUES: [Mutex<Vec<Queued>>; 256] = [const { Mutex::new(Vec::new()) }; 256];

fn queue_of(object: Handle) -> MutexGuard<'static, Vec<Queued>> {
    QUEUES[object.identity_hash() as usize % QUEUES.len()].lock()
}

/// Valid until the next collection.
fn status_of<'a>(object: Handle) -> &'a AtomicU32 {
    // SAFETY: a handle's object is live.
    unsafe { object.raw().status() }
}

fn try_acquire(object: Handle) -> bool {
    status_of(object).fetch_update(Acquire, Relaxed, |word| (word & LOCKED == 0).then_some(word | LOCKED)).is_ok()
}

/// Frees the monitor, and wakes the thread that has wanted it longest.
fn release(object: Handle) {
    let status = status_of(object);
    if status.fetch_update(Release, Relaxed, |word| (word & CONTENDED == 0).then_some(word & !LOCKED)).is_ok() {
        return;
    }
    let mut queue = queue_of(object);
    let first = queue.iter().position(|queued| queued.is(object, Wants::Lock)).map(|index| queue.remove(index));
    let is_still_contended = queue.iter().any(|queued| queued.is(object, Wants::Lock));
    status.fetch_and(if is_still_contended { !LOCKED } else { !(LOCKED | CONTENDED) }, Release);
    if let Some(successor) = first.map(|queued| queued.thread()) {
        successor.is_notified.store(true, Release);
        drop(queue);
        successor.wake.give();
    }
}

impl Thread {
    pub(super) fn held_lock_stack(&self) -> &[Cell<ObjectRef>] {
        &self.lock_stack[..(self.lock_top.get() as usize - LOCK_STACK as usize) / size_of::<ObjectRef>()]
    }

    fn set_lock_stack_length(&self, length: usize) {
        self.lock_top.set(LOCK_STACK as u32 + (length * size_of::<ObjectRef>()) as u32);
    }

    /// Each held monitor, once for each hold. Of another thread, ask only while the world is stopped.
    pub fn held_monitors(&self) -> Vec<ObjectRef> {
        self.other_locks.borrow().iter().copied().chain(self.held_lock_stack().iter().map(Cell::get)).collect()
    }

    pub fn holds_lock(&self, object: Handle) -> bool {
        status_of(object).load(Relaxed) & LOCKED != 0
            && (self.held_lock_stack().iter().any(|held| held.get() == object.raw())
                || self.other_locks.borrow().iter().rev().any(|held| *held == object.raw()))
    }

    /// Takes up to `limit` holds of `object` off the lock stack, and says how many.
    fn unstack(&self, object: Handle, limit: usize) -> usize {
        let stack = self.held_lock_stack();
        let Some(first) = stack.iter().position(|held| held.get() == object.raw()) else { return 0 };
        let count = stack[first..].iter().take_while(|held| held.get() == object.raw()).take(limit).count();
        stack[first..].iter().zip(&stack[first + count..]).for_each(|(to, from)| to.set(from.get()));
        self.set_lock_stack_length(stack.len() - count);
        count
    }

    /// Forgets up to `limit` holds of `object`, and says how many.
    fn forget_holds(&self, object: Handle, limit: usize) -> usize {
        let mut count = self.unstack(object, limit);
        let mut others = self.other_locks.borrow_mut();
        while count < limit
            && let Some(index) = others.iter().rposition(|held| *held == object.raw())
        {
            others.remove(index);
            count += 1;
        }
        count
    }

    /// Records a hold of a monitor that this thread has, keeping all of an object's holds together.
    fn record_hold(&self, object: Handle, is_first: bool) {
        if self.held_lock_stack().len() == LOCK_STACK_ENTRIES {
            self.other_locks.borrow_mut().extend(self.held_lock_stack().iter().map(Cell::get));
            self.set_lock_stack_length(0);
        }
        let stack = self.held_lock_stack();
        if is_first || stack.last().is_some_and(|top| top.get() == object.raw()) {
            self.lock_stack[stack.len()].set(object.raw());
            self.set_lock_stack_length(stack.len() + 1);
        } else {
            let holds = self.unstack(object, usize::MAX) + 1;
            self.other_locks.borrow_mut().extend(std::iter::repeat_n(object.raw(), holds));
        }
    }

    pub fn lock(&self, object: Handle) {
        let is_first = !self.holds_lock(object);
        if is_first {
            self.acquire(object);
        }
        self.record_hold(object, is_first);
    }

    fn acquire(&self, object: Handle) {
        loop {
            for _ in 0..SPINS {
                if try_acquire(object) {
                    return;
                }
                std::hint::spin_loop();
            }
            let mut queue = queue_of(object);
            let contend = |word| (word & LOCKED != 0).then_some(word | CONTENDED);
            if status_of(object).fetch_update(Relaxed, Relaxed, contend).is_ok() {
                self.enqueue(&mut queue, object, Wants::Lock);
                drop(queue);
                self.wait_for_turn();
            }
        }
    }

    fn enqueue(&self, queue: &mut Vec<Queued>, object: Handle, wants: Wants) {
        self.is_notified.store(false, Relaxed);
        self.awaited_monitor.set(object.raw());
        queue.push(Queued(self, wants));
    }

    /// Returns once a releasing thread has taken this one off the queue.
    fn wait_for_turn(&self) {
        self.blocking_as(ThreadStatus::Blocked, || {
            while !self.is_notified.load(Acquire) {
                self.wake.take(None);
            }
        });
        self.awaited_monitor.take();
    }

    fn check_owner(&self, is_owner: bool) -> Result<()> {
        if is_owner { Ok(()) } else { self.throw(&exceptions::ILLEGAL_MONITOR_STATE, "current thread is not owner") }
    }

    pub fn unlock(&self, object: Handle) -> Result<()> {
        self.check_owner(self.forget_holds(object, 1) == 1)?;
        if !self.holds_lock(object) {
            release(object);
        }
        Ok(())
    }

    pub(super) fn release_all_locks(&self) {
        for object in self.held_monitors() {
            // SAFETY: held monitors are roots, and unlocking one does not collect.
            let _ = unsafe { self.handle(object) }.map(|object| self.unlock(object));
        }
    }

    /// `Object.wait`
    pub fn wait(&self, object: Handle, timeout: Option<Duration>) -> Result<()> {
        self.check_owner(self.holds_lock(object))?;
        if self.take_interrupt() {
            return self.throw_without_message(&exceptions::INTERRUPTED);
        }
        self.enqueue(&mut queue_of(object), object, Wants::Notification);
        let holds = self.forget_holds(object, usize::MAX);
        release(object);

        let status = if timeout.is_some() { ThreadStatus::TimedWaiting } else { ThreadStatus::Waiting };
        self.wait_interruptibly(status, timeout, || self.is_notified.load(Acquire));
        let mut queue = queue_of(object);
        let unnotified =
            queue.iter().position(|queued| std::ptr::eq(queued.0, self) && queued.1 == Wants::Notification);
        let was_notified = unnotified.map(|index| queue.remove(index)).is_none();
        drop(queue);
        if was_notified {
            self.wait_for_turn();
        }
        self.awaited_monitor.take();

        self.acquire(object);
        (0..holds).for_each(|hold| self.record_hold(object, hold == 0));
        if !was_notified && self.take_interrupt() {
            return self.throw_without_message(&exceptions::INTERRUPTED);
        }
        Ok(())
    }

    /// `Object.notify` or `notifyAll`. The waiters join the queue for the lock, and wake when it is their turn.
    pub fn notify(&self, object: Handle, all: bool) -> Result<()> {
        self.check_owner(self.holds_lock(object))?;
        // An object that was never hashed was never waited on.
        if status_of(object).load(Relaxed) >> HASH_SHIFT != 0 {
            let mut queue = queue_of(object);
            let waiters = queue.iter_mut().filter(|queued| queued.is(object, Wants::Notification));
            for queued in waiters.take(if all { usize::MAX } else { 1 }) {
                queued.1 = Wants::Lock;
                status_of(object).fetch_or(CONTENDED, Relaxed);
                if let Some(waiter) = queued.thread().java_thread() {
                    ThreadStatus::Blocked.publish(self, waiter);
                }
            }
        }
        Ok(())
    }
}
