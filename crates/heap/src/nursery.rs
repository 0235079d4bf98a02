//! Eden and the survivor spaces.
//!
//! Eden lies between the two survivor spaces, so that what a young collection evacuates is one range of addresses.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::high_water::HighWater;
use crate::layout::*;
use crate::{ObjectRef, Tlab, memory};

pub const MAX_EDEN_BYTES: usize = 640 << 20;
const SURVIVOR_ADDRESS_BYTES: usize = (HEAP_END - YOUNG_START - MAX_EDEN_BYTES) / 2;
pub const EDEN_START: usize = YOUNG_START + SURVIVOR_ADDRESS_BYTES;
pub const EDEN_END: usize = EDEN_START + MAX_EDEN_BYTES;

/// Small enough that what was just zeroed is still in the first-level cache when it is initialized.
pub const TLAB_BYTES: usize = 32 << 10;
/// The bits of [`Tlab::end`] that count the buffers which follow it and belong to the same thread.
const SPARE_BUFFERS: usize = OBJECT_ALIGNMENT - 1;
/// A larger object that misses the buffer is allocated beside it, which bounds what a refill wastes.
const LARGEST_REFILLING_OBJECT: usize = TLAB_BYTES / 8;

/// The size of a survivor space that goes with an eden.
pub const fn survivor_bytes(eden_bytes: usize) -> usize {
    eden_bytes / 4
}

const _: () = assert!(survivor_bytes(MAX_EDEN_BYTES) < SURVIVOR_ADDRESS_BYTES);

/// Shared by the allocating threads. Only `top` changes while they run.
pub struct Eden {
    top: AtomicUsize,
    end: AtomicUsize,
    high_water: AtomicUsize,
}

impl Eden {
    pub fn new(capacity: usize) -> Self {
        Self { top: EDEN_START.into(), end: (EDEN_START + capacity).into(), high_water: EDEN_START.into() }
    }

    pub fn capacity(&self) -> usize {
        self.end.load(Relaxed) - EDEN_START
    }

    pub fn addresses(&self) -> Range<usize> {
        EDEN_START..self.top.load(Relaxed)
    }

    /// Allocates an object for which `tlab` has no room.
    pub fn allocate(&self, tlab: &mut Tlab, size: usize) -> Option<ObjectRef> {
        if size > LARGEST_REFILLING_OBJECT {
            return self.claim(size, size).map(|claimed| ObjectRef::from_address(self.zero(claimed).start));
        }
        if tlab.end & SPARE_BUFFERS == 0 {
            // A thread that has filled a buffer will fill more. Compiled code prefetches the next, which should be its
            // own.
            let buffers = if tlab.end == 0 { 1 } else { (self.capacity() >> 20).clamp(1, SPARE_BUFFERS + 1) };
            let claimed = self.claim(size, buffers * TLAB_BYTES)?;
            // A thread that allocates alone just extends its buffer.
            if tlab.end != claimed.start {
                tlab.top = claimed.start;
            }
            let spare = (claimed.len() / TLAB_BYTES).saturating_sub(1);
            tlab.end = self.zero(claimed.start..claimed.end - spare * TLAB_BYTES).end | spare;
        } else {
            let (start, spare) = (tlab.end & !SPARE_BUFFERS, tlab.end & SPARE_BUFFERS);
            tlab.end = self.zero(start..start + TLAB_BYTES).end | (spare - 1);
        }
        tlab.bump(size)
    }

    /// Takes between `least` and `most` bytes.
    fn claim(&self, least: usize, most: usize) -> Option<Range<usize>> {
        let end = self.end.load(Relaxed);
        let new_top = |top: usize| end.min(top + most);
        let start = self.top.fetch_update(Relaxed, Relaxed, |top| (least <= end - top).then(|| new_top(top))).ok()?;
        Some(start..new_top(start))
    }

    fn zero(&self, claimed: Range<usize>) -> Range<usize> {
        // SAFETY: the callers pass unused addresses in eden that this thread has claimed.
        unsafe { memory::fill(HighWater(self.high_water.load(Relaxed)).stale_part(claimed.clone()), 0) };
        claimed
    }

    /// Empties eden, and returns its pages beyond the first `resident` bytes to the system.
    ///
    /// # Safety
    /// The world is stopped, and nothing in eden is live.
    pub unsafe fn reset(&self, capacity: usize, resident: usize) {
        assert!(capacity <= MAX_EDEN_BYTES);
        let mut high_water = HighWater(self.high_water.load(Relaxed));
        high_water.raise(self.top.swap(EDEN_START, Relaxed));
        // SAFETY: the caller's promise.
        unsafe { high_water.release_above(EDEN_START + resident) };
        self.high_water.store(high_water.0, Relaxed);
        self.end.store(EDEN_START + capacity, Relaxed);
    }
}

pub struct SurvivorSpace {
    pub start: usize,
    pub top: usize,
    pub high_water: HighWater,
}

impl SurvivorSpace {
    fn new(start: usize) -> Self {
        Self { start, top: start, high_water: HighWater(start) }
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start..self.top
    }
}

pub struct Survivors {
    pub occupied: SurvivorSpace,
    pub empty: SurvivorSpace,
}

impl Survivors {
    pub fn new() -> Self {
        Self { occupied: SurvivorSpace::new(YOUNG_START), empty: SurvivorSpace::new(EDEN_END) }
    }

    pub fn used(&self) -> usize {
        self.occupied.addresses().len()
    }

    /// The addresses of eden and the occupied space.
    pub fn condemned(&self) -> Range<usize> {
        if self.occupied.start == YOUNG_START { YOUNG_START..EDEN_END } else { EDEN_START..HEAP_END }
    }

    /// Records that the occupied space was evacuated, and the other one filled up to `top`.
    pub fn flip(&mut self, top: usize) {
        std::mem::swap(&mut self.occupied, &mut self.empty);
        self.empty.top = self.empty.start;
        self.occupied.top = top;
        self.occupied.high_water.raise(top);
    }

    /// Returns each space's unused pages beyond its first `resident` bytes to the system.
    pub fn trim(&mut self, resident: usize) {
        for space in [&mut self.occupied, &mut self.empty] {
            // SAFETY: nothing lies above a space's top.
            unsafe { space.high_water.release_above(space.top.max(space.start + resident)) };
        }
    }
}
