//! The values that pass between the runtime and the heap.

use std::time::Duration;

use crate::{ObjectRef, Slot};

#[derive(Clone, Copy, Debug)]
pub struct HeapOptions {
    /// `-Xmx`: the limit on the bytes of all movable objects.
    pub max_bytes: usize,
    /// `-Xms`: the heap may fill this far before a full collection, and does not shrink below it. May be 0.
    pub initial_bytes: usize,
    /// `-Xmn`: a fixed size for eden, in place of one that adapts.
    pub nursery_bytes: Option<usize>,
    /// Check the heap around every collection, panic if it is corrupt, and poison what was freed. Slow.
    pub verify: bool,
}

impl Default for HeapOptions {
    fn default() -> Self {
        Self { max_bytes: 256 << 20, initial_bytes: 0, nursery_bytes: None, verify: false }
    }
}

/// A thread's allocation buffer: `top..end` is zeroed nursery memory. The default is empty.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Tlab {
    pub top: usize,
    /// Its bits below the alignment of objects are the heap's own. They never decide whether an object fits.
    pub end: usize,
}

impl Tlab {
    /// Gives up what is left, as every thread must before a collection.
    #[inline]
    pub fn reset(&mut self) {
        *self = Self::default();
    }

    #[inline]
    pub(crate) fn bump(&mut self, size: usize) -> Option<ObjectRef> {
        let start = self.top;
        (size <= self.end - start).then(|| {
            self.top = start + size;
            ObjectRef::from_address(start)
        })
    }
}

/// A cell outside the heap and its handle tables that keeps an object alive.
#[derive(Clone, Copy, Debug)]
pub enum Root {
    /// Holds a reference, or null.
    Narrow(Slot),
    /// Holds the full address of an object's start, or 0.
    Wide(*mut u64),
}

impl Root {
    /// # Safety
    /// The cell exists.
    #[inline]
    pub(crate) unsafe fn load(self) -> ObjectRef {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Narrow(slot) => slot.load(),
                Self::Wide(cell) => ObjectRef::from_address(cell.read() as usize),
            }
        }
    }

    /// # Safety
    /// The cell exists.
    #[inline]
    pub(crate) unsafe fn store(self, object: ObjectRef) {
        // SAFETY: the caller's promise; roots have no cards.
        unsafe {
            match self {
                Self::Narrow(slot) => slot.store_unbarriered(object),
                Self::Wide(cell) => cell.write(object.address() as u64),
            }
        }
    }
}

/// The runtime's roots. Pinned objects, handles and the pending list are the heap's own, and are not among them.
pub trait Roots {
    /// Gives each root exactly once. One collection may call this several times, and objects may be half moved
    /// meanwhile, so it must neither read movable objects nor call the heap.
    fn visit(&mut self, visitor: &mut dyn FnMut(Root));

    /// Gives the objects that a full collection must keep besides. Each is pinned or in a frail handle, so there is no
    /// cell to update. It is called once, before anything moves, and may give an object many times.
    fn visit_kept(&mut self, _visitor: &mut dyn FnMut(ObjectRef)) {}
}

impl Roots for Vec<ObjectRef> {
    fn visit(&mut self, visitor: &mut dyn FnMut(Root)) {
        self.iter_mut().for_each(|cell| visitor(Root::Narrow(Slot::from_ptr(cell))));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    /// The nursery, and the whole heap as well if the old space is due or the request needs it.
    Young,
    /// The whole heap, as for `System.gc()`.
    Full,
    /// The whole heap, clearing every soft reference that can be: the last resort before `OutOfMemoryError`.
    FullClearingSoft,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub collection: Collection,
    /// The size of the allocation that failed, or 0.
    pub bytes_needed: usize,
    /// The value of `SoftReference.clock`, in milliseconds. The caller advances that field after each collection.
    pub soft_clock: i64,
}

impl Request {
    pub fn new(collection: Collection) -> Self {
        Self { collection, bytes_needed: 0, soft_clock: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// What was done, which may be more than was asked.
    pub collection: Collection,
    /// How many references joined the pending list. If any did, wake the reference handler.
    pub newly_pending: usize,
    /// How many weak handles became null. They stay allocated until freed.
    pub cleared_weak_handles: usize,
    pub used_before: usize,
    pub used_after: usize,
    pub pause: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    Strong,
    Weak,
}

/// Sizes are in bytes, and `used <= committed <= max`. Pinned objects count in none of the three.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub used: usize,
    /// What the heap may fill before it has to collect or grow.
    pub committed: usize,
    pub max: usize,
    pub young_used: usize,
    pub young_committed: usize,
    pub pinned_used: usize,
    /// The part of `pinned_used` that may die.
    pub mortal_used: usize,
    /// All that was ever handed out, counting allocation buffers as full.
    pub total_allocated: u64,
    pub young_collections: u64,
    pub young_time: Duration,
    pub full_collections: u64,
    pub full_time: Duration,
    pub last_pause: Duration,
}
