//! The heap's memory, and the view of it that a collection works on.

use std::ops::Range;

use crate::layout::*;
use crate::live_map::LiveMap;
use crate::memory::{self, Mapping};
use crate::mortal::MortalSpace;
use crate::nursery::{EDEN_END, EDEN_START, Survivors};
use crate::policy::Forecast;
use crate::tenured::TenuredSpace;
use crate::{HeapError, Root, Roots, Slot};

/// Everything that is used under the heap's lock.
pub struct Spaces {
    pub pinned: TenuredSpace,
    pub mortal: MortalSpace,
    pub old: TenuredSpace,
    pub survivors: Survivors,
    pub live_map: LiveMap,
    /// Has room for every cell of the largest nursery, so that pushing needs no check.
    pub scavenge_stack: Mapping,
    _memory: [Mapping; 3],
}

impl Spaces {
    pub fn new(max_bytes: usize) -> Result<Self, HeapError> {
        let tables = Mapping::at(PINNED_START..CARD_TABLE + (HEAP_END >> CARD_SHIFT))?;
        let old = Mapping::at(OLD_START..OLD_START + max_bytes.next_multiple_of(HUGE_PAGE_SIZE) + HUGE_PAGE_SIZE)?;
        let young = Mapping::at(YOUNG_START..HEAP_END)?;
        // A short run copies little, so the spaces that collections fill begin with small pages.
        for space in [old.addresses(), YOUNG_START..EDEN_START, EDEN_END..HEAP_END] {
            memory::prefer_huge_pages(space.start + HUGE_PAGE_SIZE..space.end);
        }
        memory::prefer_huge_pages(EDEN_START..EDEN_END);
        // A megabyte more is for the cells of the old objects on one run of cards.
        let most_cells = (max_bytes.min(HEAP_END - YOUNG_START) + (1 << 20)) / REFERENCE_SIZE;
        Ok(Self {
            pinned: TenuredSpace::new(PINNED_OBJECTS)?,
            mortal: MortalSpace::new()?,
            old: TenuredSpace::new(old.addresses())?,
            survivors: Survivors::new(),
            live_map: LiveMap::new()?,
            scavenge_stack: Mapping::anywhere(most_cells * size_of::<u64>())?,
            _memory: [tables, old, young],
        })
    }

    /// Where the objects that never move are.
    pub fn immovable(&self) -> [Range<usize>; 2] {
        [self.pinned.addresses(), self.mortal.objects.addresses()]
    }

    /// The bytes of the movable objects outside eden.
    pub fn retained(&self) -> usize {
        self.old.used() + self.survivors.used()
    }

    /// Keeps page faults out of the next young collection, where they would cost more than the copying.
    pub fn prepare_for(&mut self, forecast: Forecast) {
        let survivors = &mut self.survivors.empty;
        // SAFETY: a forecast keeps within a survivor space, and within the old space's limit.
        unsafe {
            survivors.high_water.commit_up_to(survivors.start + forecast.survivors);
            self.old.high_water.commit_up_to(self.old.start + forecast.old_used);
        }
    }
}

/// The stopped world. Whoever makes one promises that no other thread uses the heap while it exists, that every
/// object has its class word and length, and that every root, handle and field holds null or a live object.
pub struct World<'a> {
    pub spaces: &'a mut Spaces,
    pub eden: Range<usize>,
    pub strong_handles: Range<usize>,
    pub frail_handles: Range<usize>,
    pub weak_handles: Range<usize>,
    /// The head of the list of pending references.
    pub pending: Slot,
    pub runtime_roots: &'a mut dyn Roots,
}

impl World<'_> {
    /// Visits the roots that have no cards.
    pub fn visit_roots(&mut self, visitor: &mut dyn FnMut(Root)) {
        visitor(Root::Narrow(self.pending));
        self.runtime_roots.visit(visitor);
    }

    pub fn all_handles(&self) -> [Range<usize>; 3] {
        [self.strong_handles.clone(), self.frail_handles.clone(), self.weak_handles.clone()]
    }

    /// Where movable objects are, oldest first.
    pub fn movable(&self) -> [Range<usize>; 3] {
        [self.spaces.old.addresses(), self.spaces.survivors.occupied.addresses(), self.eden.clone()]
    }
}
