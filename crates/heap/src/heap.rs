//! The heap as the runtime sees it: allocation, handles, collection and statistics.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use parking_lot::Mutex;

use crate::handles::HandleTable;
use crate::layout::*;
use crate::nursery::{EDEN_START, Eden};
use crate::pause::{History, Pause};
use crate::policy::Policy;
use crate::prefault::{self, Frontier};
use crate::spaces::{Spaces, World};
use crate::{
    HandleKind, HeapError, HeapOptions, ObjectRef, Outcome, Request, Roots, Slot, Statistics, Tlab, memory, tenured,
    verify,
};

/// The Java heap. Its addresses are fixed, so a process has one at a time.
pub struct Heap {
    eden: Eden,
    eden_frontier: Frontier,
    strong_handles: HandleTable,
    frail_handles: HandleTable,
    weak_handles: HandleTable,
    /// The head of the list of pending references.
    pending: AtomicU32,
    /// Set when collecting has become futile, to fail the allocation that follows.
    refuse_once: AtomicBool,
    verifying: bool,
    state: Mutex<State>,
}

struct State {
    spaces: Spaces,
    policy: Policy,
    history: History,
}

impl Heap {
    /// Reserves address space, and touches none of it.
    pub fn new(options: HeapOptions) -> Result<Self, HeapError> {
        match options.max_bytes {
            max if max > MAX_HEAP_BYTES => return Err(HeapError::TooLarge(max)),
            max if max < MIN_HEAP_BYTES => return Err(HeapError::TooSmall(max)),
            max if max < options.initial_bytes => return Err(HeapError::InitialAboveMax),
            _ => {}
        }
        let (spaces, policy, history) = (Spaces::new(options.max_bytes)?, Policy::new(&options), History::new());
        Ok(Self {
            eden: Eden::new(policy.eden_capacity(0, 0)),
            eden_frontier: Frontier::new(EDEN_START),
            strong_handles: HandleTable::new(STRONG_HANDLES_START..FRAIL_HANDLES_START),
            frail_handles: HandleTable::new(FRAIL_HANDLES_START..WEAK_HANDLES_START),
            weak_handles: HandleTable::new(WEAK_HANDLES_START..HANDLES_END),
            pending: AtomicU32::new(0),
            refuse_once: AtomicBool::new(false),
            verifying: options.verify,
            state: Mutex::new(State { spaces, policy, history }),
        })
    }

    /// Commits the page that the first objects will take.
    ///
    /// # Safety
    /// The process has a heap.
    pub unsafe fn touch_nursery() {
        // SAFETY: the heap has mapped eden.
        unsafe { prefault::touch(EDEN_START) }
    }

    /// Allocates `size` zeroed bytes, a multiple of 8. Before the next safepoint the caller writes the class word and
    /// any length; until then, it may store into the object without barriers.
    ///
    /// On `None`, stop the world, collect with [`Young`](crate::Collection::Young) and try again; failing that, with
    /// [`FullClearingSoft`](crate::Collection::FullClearingSoft); failing that, throw `OutOfMemoryError`.
    #[inline]
    pub fn allocate(&self, tlab: &mut Tlab, size: usize) -> Option<ObjectRef> {
        debug_assert!(size >= HEADER_SIZE && size.is_multiple_of(OBJECT_ALIGNMENT));
        tlab.bump(size).or_else(|| self.allocate_outside(tlab, size))
    }

    fn allocate_outside(&self, tlab: &mut Tlab, size: usize) -> Option<ObjectRef> {
        if self.refuse_once.load(Ordering::Relaxed) && self.refuse_once.swap(false, Ordering::Relaxed) {
            return None;
        }
        let eden_capacity = self.eden.capacity();
        if !Policy::is_large(size, eden_capacity) {
            // SAFETY: eden is mapped for as long as the heap lives.
            unsafe { self.eden_frontier.advance(self.eden.addresses().end, EDEN_START + eden_capacity) };
            return self.eden.allocate(tlab, size);
        }
        let mut state = self.state.lock();
        let limit = state.policy.old_limit().min(state.policy.max() - eden_capacity - state.spaces.survivors.used());
        // SAFETY: the old space has addresses for the maximum.
        let allocation = unsafe { state.spaces.old.allocate(size, limit) }?;
        state.history.totals.total_allocated += size as u64;
        drop(state);
        Some(zeroed(allocation))
    }

    /// Like [`Heap::allocate`], for an object that the program already has as far as it can tell. It may take the heap
    /// a little past its maximum, and then all other allocations fail until a collection has made room.
    pub fn allocate_on_overdraft(&self, size: usize) -> Option<ObjectRef> {
        let mut state = self.state.lock();
        let limit = state.policy.max() + OVERDRAFT_BYTES - self.eden.capacity() - state.spaces.survivors.used();
        // SAFETY: the old space has addresses for the maximum and the overdraft.
        let allocation = unsafe { state.spaces.old.allocate(size, limit) }?;
        state.history.totals.total_allocated += size as u64;
        Some(zeroed(allocation))
    }

    /// Like [`Heap::allocate`], for an object that never moves and never dies. `None` means that the pinned space is
    /// full, which no collection changes.
    pub fn allocate_pinned(&self, size: usize) -> Option<ObjectRef> {
        debug_assert!(size >= HEADER_SIZE && size.is_multiple_of(OBJECT_ALIGNMENT));
        // SAFETY: the limit is the space's size.
        unsafe { self.state.lock().spaces.pinned.allocate(size, PINNED_OBJECTS.len()) }.map(zeroed)
    }

    /// Like [`Heap::allocate_pinned`], for an object that a full collection frees if it cannot be reached. Its place is
    /// reused only for the same `size`. `None` means that their space is full.
    pub fn allocate_mortal(&self, size: usize) -> Option<ObjectRef> {
        debug_assert!(size >= HEADER_SIZE && size.is_multiple_of(OBJECT_ALIGNMENT));
        self.state.lock().spaces.mortal.allocate(size).map(zeroed)
    }

    /// Copies `objects`, which lie back to back, into the pinned space, and returns their address. `repair` is given
    /// that address and each copy in turn, and may store into it without barriers. `None` means that the space is full.
    ///
    /// # Safety
    /// `repair` leaves each object with its class word and length, and with null or live references, counting the other
    /// copies. It does not use the heap, and the objects fill `objects` exactly.
    pub unsafe fn copy_into_pinned(&self, objects: &[u8], mut repair: impl FnMut(usize, ObjectRef)) -> Option<usize> {
        let pinned = &mut self.state.lock().spaces.pinned;
        // SAFETY: the limit is the space's size, and the caller vouches for the objects.
        unsafe {
            let start = pinned.allocate(objects.len(), PINNED_OBJECTS.len())?.0.address();
            memory::populate(start..pinned.top);
            (start as *mut u8).copy_from_nonoverlapping(objects.as_ptr(), objects.len());
            let mut address = start;
            while address < pinned.top {
                let object = ObjectRef::from_address(address);
                repair(start, object);
                pinned.starts.record(address, object.size());
                address += object.size();
            }
            Some(start)
        }
    }

    /// A cell that keeps its object alive and follows it. Change it with [`Slot::store`]. `None` means that the
    /// table, of 10 million, is full.
    pub fn new_strong(&self, object: ObjectRef) -> Option<Slot> {
        self.strong_handles.allocate(object)
    }

    /// A cell that follows its object, and becomes null when a phantom reference would. Change it with
    /// [`Slot::store`]. `None` means that the table, of 20 million, is full.
    pub fn new_weak(&self, object: ObjectRef) -> Option<Slot> {
        self.weak_handles.allocate(object)
    }

    /// A cell that is strong in a young collection and weak in a full one. `None` means that the table, of 2 million,
    /// is full.
    pub fn new_frail(&self, object: ObjectRef) -> Option<Slot> {
        self.frail_handles.allocate(object)
    }

    /// # Safety
    /// The handle is from [`Heap::new_frail`], and is not used or freed again.
    pub unsafe fn free_frail(&self, handle: Slot) {
        // SAFETY: the caller's promise.
        unsafe { self.frail_handles.free(handle) }
    }

    /// # Safety
    /// The handle is from [`Heap::new_strong`], and is not used or freed again.
    pub unsafe fn free_strong(&self, handle: Slot) {
        // SAFETY: the caller's promise.
        unsafe { self.strong_handles.free(handle) }
    }

    /// # Safety
    /// The handle is from [`Heap::new_weak`], and is not used or freed again.
    pub unsafe fn free_weak(&self, handle: Slot) {
        // SAFETY: the caller's promise.
        unsafe { self.weak_handles.free(handle) }
    }

    /// Which table an address lies in, if any.
    #[inline]
    pub fn handle_kind(&self, slot: Slot) -> Option<HandleKind> {
        match slot.0 {
            STRONG_HANDLES_START..FRAIL_HANDLES_START => Some(HandleKind::Strong),
            WEAK_HANDLES_START..HANDLES_END => Some(HandleKind::Weak),
            _ => None,
        }
    }

    pub fn has_pending_references(&self) -> bool {
        self.pending.load(Ordering::Acquire) != 0
    }

    /// Empties the pending list, and returns its head or null. The list is linked through `discovered`.
    pub fn take_pending_references(&self) -> ObjectRef {
        ObjectRef(self.pending.swap(0, Ordering::AcqRel))
    }

    pub fn statistics(&self) -> Statistics {
        let State { spaces, policy, history } = &*self.state.lock();
        let in_eden = self.eden.addresses().len();
        let young_committed = self.eden.capacity() + spaces.survivors.used();
        Statistics {
            used: spaces.retained() + in_eden,
            committed: policy.max().min(policy.old_limit().max(spaces.old.used()) + young_committed),
            max: policy.max(),
            young_used: spaces.survivors.used() + in_eden,
            young_committed,
            pinned_used: spaces.pinned.used() + spaces.mortal.live_bytes,
            mortal_used: spaces.mortal.live_bytes,
            total_allocated: history.totals.total_allocated + in_eden as u64,
            ..history.totals
        }
    }

    /// Collects garbage. If `request.bytes_needed` is not 0, the caller's allocation comes next, before any other.
    ///
    /// # Safety
    /// No other thread uses objects or handles meanwhile, and every [`Tlab`] has been reset. Every object has its
    /// class word and length. Every root, handle and field holds null or a live object, stored with the barrier where
    /// one is due. No reference that the collector is not shown is used afterwards, unless it is pinned and
    /// stays alive.
    pub unsafe fn collect(&self, request: Request, roots: &mut dyn Roots) -> Outcome {
        let State { spaces, policy, history } = &mut *self.state.lock();
        let world = self.world(spaces, roots);
        let (outcome, give_up) = Pause::new(world, &self.eden, policy, history, request, self.verifying).run();
        self.refuse_once.store(give_up, Ordering::Relaxed);
        outcome
    }

    /// # Safety
    /// No other thread uses objects meanwhile, and nothing has been allocated since a full collection.
    pub unsafe fn for_each_old_object(&self, mut visit: impl FnMut(ObjectRef)) {
        let addresses = self.state.lock().spaces.old.addresses();
        // SAFETY: a full collection leaves the objects back to back.
        unsafe { tenured::walk(addresses, |object, _| visit(object)) }
    }

    /// Checks the heap's invariants, and describes the first fault found.
    ///
    /// # Safety
    /// No other thread uses objects or handles meanwhile, and every object has its class word and length.
    pub unsafe fn verify(&self, roots: &mut impl Roots) -> Result<(), String> {
        verify::verify(&mut self.world(&mut self.state.lock().spaces, roots))
    }

    fn world<'a>(&self, spaces: &'a mut Spaces, runtime_roots: &'a mut dyn Roots) -> World<'a> {
        World {
            spaces,
            eden: self.eden.addresses(),
            strong_handles: self.strong_handles.addresses(),
            frail_handles: self.frail_handles.addresses(),
            weak_handles: self.weak_handles.addresses(),
            pending: Slot(self.pending.as_ptr() as usize),
            runtime_roots,
        }
    }
}

fn zeroed((object, stale): (ObjectRef, Range<usize>)) -> ObjectRef {
    // SAFETY: the addresses are part of an object that no other thread knows yet.
    unsafe { memory::fill(stale, 0) };
    object
}
