//! Bump-allocated spaces that can be walked from any card: the old space and the pinned space.

use std::ops::Range;

use crate::high_water::HighWater;
use crate::layout::*;
use crate::memory::Mapping;
use crate::{HeapError, ObjectRef, cards};

/// For each card of a space, the object that covers its first byte.
#[derive(Clone, Copy)]
pub struct StartTable {
    /// Where the entry for address 0 would be.
    origin: usize,
}

impl StartTable {
    #[inline(always)]
    fn entry(self, card: usize) -> *mut ObjectRef {
        self.origin.wrapping_add(card * size_of::<ObjectRef>()) as *mut ObjectRef
    }

    /// # Safety
    /// The object lies in the table's space.
    #[inline(always)]
    pub unsafe fn record(self, address: usize, size: usize) {
        let (before, last) = ((address - 1) >> CARD_SHIFT, (address + size - 1) >> CARD_SHIFT);
        if before != last {
            // SAFETY: the caller's promise.
            unsafe { self.record_cards(ObjectRef::from_address(address), last) };
        }
    }

    /// Out of line, because few objects reach a new card and the copying loop is short of registers.
    #[cold]
    #[inline(never)]
    unsafe fn record_cards(self, object: ObjectRef, last: usize) {
        for card in object.address().div_ceil(CARD_SIZE)..last + 1 {
            // SAFETY: the table has an entry for each card of its space.
            unsafe { self.entry(card).write(object) };
        }
    }

    /// # Safety
    /// `address` is in the used part of the table's space.
    #[inline(always)]
    pub unsafe fn object_at_card_of(self, address: usize) -> ObjectRef {
        // SAFETY: the caller's promise.
        unsafe { self.entry(address >> CARD_SHIFT).read() }
    }
}

pub struct TenuredSpace {
    pub start: usize,
    /// Objects lie back to back from `start` to here.
    pub top: usize,
    pub high_water: HighWater,
    pub starts: StartTable,
    _starts_memory: Mapping,
}

impl TenuredSpace {
    /// `addresses` are fresh, and start at a card.
    pub fn new(addresses: Range<usize>) -> Result<Self, HeapError> {
        let memory = Mapping::anywhere(addresses.len().div_ceil(CARD_SIZE) * size_of::<ObjectRef>())?;
        let start = addresses.start;
        let starts = StartTable { origin: memory.start().wrapping_sub((start >> CARD_SHIFT) * size_of::<ObjectRef>()) };
        Ok(Self { start, top: start, high_water: HighWater(start), starts, _starts_memory: memory })
    }

    pub fn used(&self) -> usize {
        self.top - self.start
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start..self.top
    }

    /// Makes room for an object, with dirty cards so that it can be initialized without barriers. Also returns the
    /// part of it that the caller must zero.
    ///
    /// # Safety
    /// The space's mapping has `limit` bytes or more.
    pub unsafe fn allocate(&mut self, size: usize, limit: usize) -> Option<(ObjectRef, Range<usize>)> {
        if size > limit.saturating_sub(self.used()) {
            return None;
        }
        let addresses = self.top..self.top + size;
        // SAFETY: the object lies within the limit.
        unsafe {
            self.starts.record(addresses.start, size);
            cards::mark_range(addresses.clone());
        }
        let object = ObjectRef::from_address(addresses.start);
        self.top = addresses.end;
        let stale = self.high_water.stale_part(addresses);
        self.high_water.raise(self.top);
        Some((object, stale))
    }
}

/// Visits the objects that lie back to back from `addresses.start`, as long as they start within `addresses`.
///
/// # Safety
/// There are such objects, and `visit` leaves the next one in place.
#[inline(always)]
pub unsafe fn walk(addresses: Range<usize>, mut visit: impl FnMut(ObjectRef, usize)) {
    let mut address = addresses.start;
    while address < addresses.end {
        let object = ObjectRef::from_address(address);
        // SAFETY: the caller's promise.
        let size = unsafe { object.size() };
        visit(object, size);
        address += size;
    }
}
