//! Keeping track of which pages of a space are committed.

use std::ops::Range;

use crate::layout::HUGE_PAGE_SIZE;
use crate::memory::release;
use crate::prefault;

/// How far a space has been written to. Memory beyond is still zero, and costs the system nothing.
#[derive(Clone, Copy)]
pub struct HighWater(pub usize);

impl HighWater {
    pub fn raise(&mut self, address: usize) {
        self.0 = self.0.max(address);
    }

    /// The part of `addresses` that may not be zero.
    pub fn stale_part(self, addresses: Range<usize>) -> Range<usize> {
        addresses.start..addresses.end.min(self.0)
    }

    /// Has an idle thread commit the pages up to `address`.
    ///
    /// # Safety
    /// `address` is in the space.
    pub unsafe fn commit_up_to(&mut self, address: usize) {
        // SAFETY: the caller's promise.
        if unsafe { prefault::request(self.0..address) } {
            self.0 = address;
        }
    }

    /// Releases the whole huge pages above `address`.
    ///
    /// # Safety
    /// `address` is in the space, and nothing of value lies above it.
    pub unsafe fn release_above(&mut self, address: usize) {
        let kept = address.next_multiple_of(HUGE_PAGE_SIZE);
        if kept < self.0 {
            // SAFETY: the caller's promise; spaces end at huge page boundaries.
            unsafe { release(kept..self.0.next_multiple_of(HUGE_PAGE_SIZE)) };
            self.0 = kept;
        }
    }
}
