//! Which monitors a thread holds, and how often. Only the holder knows: each hold is an entry on its lock stack, or
//! else in its list of other locks. A virtual thread takes its entries along when it leaves a carrier.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use dewar_heap::ObjectRef;
use dewar_host::abi::object::LOCKED;
use dewar_host::abi::thread::{LOCK_STACK, LOCK_STACK_ENTRIES};

use super::monitor::status_of;
use crate::{Handle, Thread};

impl Thread {
    #[inline]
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

    #[inline]
    pub(crate) fn hold_count(&self) -> usize {
        self.other_locks.borrow().len() + self.held_lock_stack().len()
    }

    fn has_hold(&self, object: ObjectRef) -> bool {
        self.held_lock_stack().iter().any(|held| held.get() == object)
            || self.other_locks.borrow().iter().rev().any(|held| *held == object)
    }

    pub fn holds_lock(&self, object: Handle) -> bool {
        status_of(object).load(Relaxed) & LOCKED != 0 && self.has_hold(object.raw())
    }

    /// Takes up to `limit` holds of `object` off the lock stack, and says how many.
    fn unstack(&self, object: ObjectRef, limit: usize) -> usize {
        let stack = self.held_lock_stack();
        let Some(first) = stack.iter().position(|held| held.get() == object) else { return 0 };
        let count = stack[first..].iter().take_while(|held| held.get() == object).take(limit).count();
        stack[first..].iter().zip(&stack[first + count..]).for_each(|(to, from)| to.set(from.get()));
        self.set_lock_stack_length(stack.len() - count);
        count
    }

    /// Forgets up to `limit` holds of `object`, and says how many.
    pub(super) fn forget_holds(&self, object: ObjectRef, limit: usize) -> usize {
        let mut count = self.unstack(object, limit);
        let mut others = self.other_locks.borrow_mut();
        while count < limit
            && let Some(index) = others.iter().rposition(|held| *held == object)
        {
            others.remove(index);
            count += 1;
        }
        count
    }

    /// Records a hold of a monitor that this thread has, keeping all of an object's holds together.
    pub(super) fn record_hold(&self, object: ObjectRef, is_first: bool) {
        if self.held_lock_stack().len() == LOCK_STACK_ENTRIES {
            self.other_locks.borrow_mut().extend(self.held_lock_stack().iter().map(Cell::get));
            self.set_lock_stack_length(0);
        }
        let stack = self.held_lock_stack();
        if is_first || stack.last().is_some_and(|top| top.get() == object) {
            self.lock_stack[stack.len()].set(object);
            self.set_lock_stack_length(stack.len() + 1);
        } else {
            let holds = self.unstack(object, usize::MAX) + 1;
            self.other_locks.borrow_mut().extend(std::iter::repeat_n(object, holds));
        }
    }

    /// Hands over every hold. The monitors stay locked.
    #[inline]
    pub(crate) fn drain_holds(&self, take: impl FnMut(ObjectRef)) {
        if self.hold_count() > 0 {
            self.other_locks.borrow_mut().drain(..).chain(self.held_lock_stack().iter().map(Cell::get)).for_each(take);
            self.set_lock_stack_length(0);
        }
    }

    /// For a thread with no holds: takes those that one has handed over.
    pub(crate) fn adopt_holds(&self, holds: &[ObjectRef]) {
        if holds.len() > LOCK_STACK_ENTRIES {
            self.other_locks.borrow_mut().extend(holds);
        } else {
            holds.iter().for_each(|&object| self.record_hold(object, !self.has_hold(object)));
        }
    }

    /// A carrier's monitors are not those of the virtual thread that it runs.
    #[inline]
    pub(crate) fn set_carrier_holds_aside(&self) {
        self.drain_holds(|object| self.carrier_locks.borrow_mut().push(object));
    }

    #[inline]
    pub(crate) fn restore_carrier_holds(&self) {
        if !self.carrier_locks.borrow().is_empty() {
            self.adopt_holds(&self.carrier_locks.take());
        }
    }
}
