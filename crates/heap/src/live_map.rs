//! The side table of a full collection: a bit for each word of each live object, and a note for each card.
//!
//! Once the notes hold destinations, an object's new address is its card's note plus the live words before it on the
//! card. So headers are never disturbed, and references can be updated in the same pass that moves the objects.

use std::ops::Range;

use crate::layout::*;
use crate::memory::{self, Mapping};
use crate::{HeapError, ObjectRef};

const WORDS_PER_CARD: usize = CARD_SIZE / OBJECT_ALIGNMENT;
const _: () = assert!(WORDS_PER_CARD == u64::BITS as usize);

/// Side by side, so that a look-up misses the cache once.
#[repr(C, packed(4))]
struct Entry {
    live: u64,
    /// While marking, the highest reference held by the instances that start on the card and the array elements that
    /// lie on it. While compacting, where the card's first live word goes.
    note: u32,
}

/// All zero between collections.
pub struct LiveMap(Mapping);

impl LiveMap {
    pub fn new() -> Result<Self, HeapError> {
        Mapping::anywhere((HEAP_END >> CARD_SHIFT) * size_of::<Entry>()).map(Self)
    }

    /// Prepares to mark spaces: where they are large, random access to the map would miss the TLB.
    pub fn prepare(&self, spaces: &[Range<usize>]) {
        for space in spaces {
            memory::prefer_huge_pages(self.entries(space));
        }
    }

    fn entries(&self, space: &Range<usize>) -> Range<usize> {
        self.view().entry(space.start) as usize..self.view().entry(space.end + CARD_SIZE) as usize
    }

    /// The view borrows the map, for a stopped world.
    pub fn view(&self) -> LiveView {
        LiveView(self.0.start() as *mut Entry)
    }

    /// Zeroes the entries of whole spaces, and returns their memory to the system.
    pub fn clear(&mut self, spaces: &[Range<usize>]) {
        for space in spaces.iter().filter(|space| !space.is_empty()) {
            // SAFETY: the entries are in the mapping, and their neighbours are due to be zero as well.
            unsafe { memory::release(self.entries(space)) };
        }
    }
}

/// Every method needs the map to exist, no other thread to use it, and addresses below `HEAP_END`.
#[derive(Clone, Copy)]
pub struct LiveView(*mut Entry);

#[inline(always)]
fn bit_index(address: usize) -> usize {
    address / OBJECT_ALIGNMENT % WORDS_PER_CARD
}

impl LiveView {
    #[inline(always)]
    fn entry(self, address: usize) -> *mut Entry {
        self.0.wrapping_add(address >> CARD_SHIFT)
    }

    #[inline(always)]
    pub unsafe fn is_marked(self, object: ObjectRef) -> bool {
        // SAFETY: see the type.
        unsafe { (*self.entry(object.address())).live >> bit_index(object.address()) & 1 != 0 }
    }

    /// Marks an object's first word. Returns false if it was marked already.
    #[inline(always)]
    pub unsafe fn mark_start(self, object: ObjectRef) -> bool {
        // SAFETY: see the type.
        unsafe {
            let is_new = !self.is_marked(object);
            if is_new {
                (*self.entry(object.address())).live |= 1 << bit_index(object.address());
            }
            is_new
        }
    }

    #[inline(always)]
    pub unsafe fn mark_body(self, object: ObjectRef, size: usize) {
        let last_word = object.address() + size - OBJECT_ALIGNMENT;
        let (mut entry, last_entry) = (self.entry(object.address()), self.entry(last_word));
        let mut bits = u64::MAX << bit_index(object.address());
        // SAFETY: see the type.
        unsafe {
            while entry != last_entry {
                (*entry).live |= bits;
                bits = u64::MAX;
                entry = entry.add(1);
            }
            (*entry).live |= bits & u64::MAX >> (WORDS_PER_CARD - 1 - bit_index(last_word));
        }
    }

    #[inline(always)]
    pub unsafe fn note_target(self, address: usize, target: ObjectRef) {
        let entry = self.entry(address);
        // SAFETY: see the type.
        unsafe { (*entry).note = target.0.max((*entry).note) };
    }

    #[inline(always)]
    pub unsafe fn highest_target(self, address: usize) -> ObjectRef {
        // SAFETY: see the type.
        ObjectRef(unsafe { (*self.entry(address)).note })
    }

    /// The first run of live words in `addresses`.
    #[inline(always)]
    pub unsafe fn next_run(self, addresses: Range<usize>) -> Option<Range<usize>> {
        // SAFETY: see the type.
        unsafe {
            let start = self.find(addresses.clone(), 0);
            (start < addresses.end).then(|| start..self.find(start..addresses.end, u64::MAX))
        }
    }

    /// The first word whose bit differs from those of `skipped`, or the range's end.
    #[inline(always)]
    unsafe fn find(self, addresses: Range<usize>, skipped: u64) -> usize {
        let mut address = addresses.start;
        while address < addresses.end {
            // SAFETY: see the type.
            let bits = (unsafe { (*self.entry(address)).live } ^ skipped) >> bit_index(address);
            if bits != 0 {
                return addresses.end.min(address + bits.trailing_zeros() as usize * OBJECT_ALIGNMENT);
            }
            address = (address | (CARD_SIZE - 1)) + 1;
        }
        addresses.end
    }

    /// Plans to move the live words of `addresses`, which end at a space's top, to `destination`. Returns where they
    /// will end.
    pub unsafe fn plan(self, addresses: Range<usize>, destination: usize) -> usize {
        if addresses.is_empty() {
            return destination;
        }
        // SAFETY: see the type.
        unsafe {
            let mut next = ObjectRef::from_address(destination).0 - self.live_words_before(addresses.start);
            for card in addresses.start >> CARD_SHIFT..addresses.end.div_ceil(CARD_SIZE) {
                let entry = self.0.add(card);
                let live = (*entry).live;
                if live != 0 {
                    (*entry).note = next;
                    next += live.count_ones();
                }
            }
            ObjectRef(next).address()
        }
    }

    /// Where a marked object goes, by the plan.
    #[inline(always)]
    pub unsafe fn destination(self, object: ObjectRef) -> ObjectRef {
        // SAFETY: see the type.
        ObjectRef(unsafe { (*self.entry(object.address())).note + self.live_words_before(object.address()) })
    }

    #[inline(always)]
    unsafe fn live_words_before(self, address: usize) -> u32 {
        // SAFETY: see the type.
        (unsafe { (*self.entry(address)).live } & !(u64::MAX << bit_index(address))).count_ones()
    }
}
