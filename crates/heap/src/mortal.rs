//! Objects that never move but may die: what belongs to a class that can be unloaded.
//!
//! A young collection takes them all for live. A full one marks them like any others, and then turns each dead one into
//! a filler, whose place goes to the next object of the same size. So the space can always be walked.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::filler::make_filler;
use crate::layout::MORTAL_OBJECTS;
use crate::live_map::LiveView;
use crate::tenured::{self, TenuredSpace};
use crate::{HeapError, ObjectRef, cards};

pub struct MortalSpace {
    pub objects: TenuredSpace,
    /// The fillers, by size.
    free: BTreeMap<usize, Vec<ObjectRef>>,
    pub live_bytes: usize,
}

impl MortalSpace {
    pub fn new() -> Result<Self, HeapError> {
        Ok(Self { objects: TenuredSpace::new(MORTAL_OBJECTS)?, free: BTreeMap::new(), live_bytes: 0 })
    }

    /// Like [`TenuredSpace::allocate`].
    pub fn allocate(&mut self, size: usize) -> Option<(ObjectRef, Range<usize>)> {
        // SAFETY: a filler lies in the space, and the limit is the space's size.
        let allocation = unsafe {
            match self.free.get_mut(&size).and_then(Vec::pop) {
                Some(filler) => {
                    let addresses = filler.address()..filler.address() + size;
                    cards::mark_range(addresses.clone());
                    (filler, addresses)
                }
                None => self.objects.allocate(size, MORTAL_OBJECTS.len())?,
            }
        };
        self.live_bytes += size;
        Some(allocation)
    }

    /// # Safety
    /// The world is stopped, and `map` is its marking.
    pub unsafe fn sweep(&mut self, map: LiveView) {
        self.free.clear();
        self.live_bytes = 0;
        // SAFETY: the objects lie back to back, and a filler keeps the size of the one that it replaces.
        unsafe {
            tenured::walk(self.objects.addresses(), |object, size| {
                if map.is_marked(object) {
                    self.live_bytes += size;
                } else {
                    make_filler(object, size);
                    self.free.entry(size).or_default().push(object);
                }
            });
        }
    }
}
