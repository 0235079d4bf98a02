//! A continuation's place on its carrier's stack.

use std::cell::Cell;

use dewar_heap::{ObjectRef, Slot};

use super::anchor::Transfer;
use crate::Handle;

/// The body of `enterSpecial`'s frame.
#[repr(C, align(16))]
pub(crate) struct Mount {
    pub(super) outer: *const Mount,
    pub(super) continuation: Cell<ObjectRef>,
    pub(super) outer_pins: u32,
    /// How many monitor holds the thread had before.
    pub(super) outer_holds: u32,
    /// How many words of frames the next thaw should bring back.
    pub(super) thaw_words: Cell<u32>,
    pub(super) is_virtual_thread: bool,
}

impl Mount {
    /// # Safety
    /// `base` is the `rbp` of a mount's frame, which outlives the result.
    #[inline]
    pub(super) unsafe fn at<'a>(base: usize) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*((base - size_of::<Self>()) as *const Self) }
    }

    #[inline]
    pub(super) fn base(&self) -> usize {
        std::ptr::from_ref(self) as usize + size_of::<Self>()
    }

    /// The `rbp` of the oldest frame above it.
    #[inline]
    pub(super) fn floor(&self) -> usize {
        std::ptr::from_ref(self) as usize - 16
    }

    pub(super) fn continuation_cell(&self) -> Slot {
        Slot::from_ptr(self.continuation.as_ptr())
    }

    pub(super) fn continuation(&self) -> Handle {
        // SAFETY: the collector updates the cell with the mount's frame.
        unsafe { Handle::from_cell(self.continuation_cell().address()) }.expect("a continuation is not null")
    }

    /// Where control goes on in its frame, with `value` in `rax`.
    pub(crate) fn transfer(&self, pc: usize, value: u64) -> Transfer {
        Transfer { pc, frame: self.base(), stack: self.floor(), integer: value, ..Transfer::default() }
    }
}
