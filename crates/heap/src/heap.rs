//! The heap as the runtime sees it: allocation, handles, and the course of a collection.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use crate::handles::HandleTable;
use crate::layout::*;
use crate::nursery::{self, Eden};
use crate::policy::{FullReport, Policy, YoungReport};
use crate::references::{Cleared, SoftPolicy};
use crate::spaces::{PINNED_OBJECTS, Spaces, World};
use crate::{
    Collection, HandleKind, HeapError, HeapOptions, ObjectRef, Outcome, Request, Roots, Slot, Statistics, Tlab,
    compact, mark, memory, scavenge, verify,
};

/// How much of eden stays resident after a full collection that the program asked for.
const EDEN_KEPT_ON_REQUEST: usize = 16 << 20;

/// The Java heap. Its addresses are fixed, so a process has one at a time.
pub struct Heap {
    eden: Eden,
    strong_handles: HandleTable,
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

struct History {
    /// Only the counts and times are kept here. `total_allocated` leaves out what is in eden now.
    totals: Statistics,
    last_collection: Instant,
    last_full: Instant,
    allocated_at_last_full: u64,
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
        let (spaces, policy, now) = (Spaces::new(options.max_bytes)?, Policy::new(&options), Instant::now());
        let history =
            History { totals: Statistics::default(), last_collection: now, last_full: now, allocated_at_last_full: 0 };
        Ok(Self {
            eden: Eden::new(policy.eden_capacity(0, 0)),
            strong_handles: HandleTable::new(STRONG_HANDLES_START..WEAK_HANDLES_START),
            weak_handles: HandleTable::new(WEAK_HANDLES_START..HANDLES_END),
            pending: AtomicU32::new(0),
            refuse_once: AtomicBool::new(false),
            verifying: options.verify,
            state: Mutex::new(State { spaces, policy, history }),
        })
    }

    /// Allocates `size` zeroed bytes, a multiple of 8. Before the next safepoint the caller writes the class word and
    /// any length; until then, it may store into the object without barriers.
    ///
    /// On `None`, stop the world, collect with [`Collection::Young`] and try again; failing that, with
    /// [`Collection::FullClearingSoft`]; failing that, throw `OutOfMemoryError`.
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

    /// Like [`Heap::allocate`], for an object that never moves and never dies. `None` means that the pinned space is
    /// full, which no collection changes.
    pub fn allocate_pinned(&self, size: usize) -> Option<ObjectRef> {
        debug_assert!(size >= HEADER_SIZE && size.is_multiple_of(OBJECT_ALIGNMENT));
        // SAFETY: the limit is the space's size.
        unsafe { self.state.lock().spaces.pinned.allocate(size, PINNED_OBJECTS.len()) }.map(zeroed)
    }

    /// A cell that keeps its object alive and follows it. Change it with [`Slot::store`]. `None` means that the
    /// table, of 12 million, is full.
    pub fn new_strong(&self, object: ObjectRef) -> Option<Slot> {
        self.strong_handles.allocate(object)
    }

    /// A cell that follows its object, and becomes null when a phantom reference would. Change it with
    /// [`Slot::store`]. `None` means that the table, of 20 million, is full.
    pub fn new_weak(&self, object: ObjectRef) -> Option<Slot> {
        self.weak_handles.allocate(object)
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
            STRONG_HANDLES_START..WEAK_HANDLES_START => Some(HandleKind::Strong),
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
            pinned_used: spaces.pinned.used(),
            total_allocated: history.totals.total_allocated + in_eden as u64,
            ..history.totals
        }
    }

    /// Collects garbage. If `request.bytes_needed` is not 0, the caller's allocation comes next, before any other.
    ///
    /// # Safety
    /// No other thread uses objects or handles meanwhile, and every [`Tlab`] has been reset. Every object has its
    /// class word and length. Every root, handle and field holds null or a live object, stored with the barrier where
    /// one is due. No reference that the collector is not shown is used afterwards, unless it is pinned.
    pub unsafe fn collect(&self, request: Request, roots: &mut impl Roots) -> Outcome {
        self.collect_stopped(request, roots)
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
            weak_handles: self.weak_handles.addresses(),
            pending: Slot(self.pending.as_ptr() as usize),
            runtime_roots,
        }
    }

    fn collect_stopped(&self, request: Request, roots: &mut dyn Roots) -> Outcome {
        let started = Instant::now();
        let State { spaces, policy, history } = &mut *self.state.lock();
        let world = self.world(spaces, roots);
        let used_before = world.spaces.retained() + world.eden.len();
        history.totals.total_allocated += world.eden.len() as u64;
        let mut pause = Pause { heap: self, world, policy, history, request, cleared: Cleared::default() };
        let collection = pause.run();

        let Pause { world, history, cleared, .. } = pause;
        history.totals.last_pause = started.elapsed();
        Outcome {
            collection,
            newly_pending: cleared.newly_pending,
            cleared_weak_handles: cleared.weak_handles,
            used_before,
            used_after: world.spaces.retained(),
            pause: history.totals.last_pause,
        }
    }
}

fn zeroed((object, stale): (ObjectRef, Range<usize>)) -> ObjectRef {
    // SAFETY: the addresses are part of an object that no other thread knows yet.
    unsafe { memory::fill(stale, 0) };
    object
}

/// One call of [`Heap::collect`].
struct Pause<'a> {
    heap: &'a Heap,
    world: World<'a>,
    policy: &'a mut Policy,
    history: &'a mut History,
    request: Request,
    cleared: Cleared,
}

impl Pause<'_> {
    fn run(&mut self) -> Collection {
        let Request { mut collection, bytes_needed, .. } = self.request;
        self.heap.refuse_once.store(false, Ordering::Relaxed);
        self.check("before a collection");
        if collection == Collection::Young {
            let is_due = self.policy.full_is_due(self.world.spaces.old.used(), self.heap.eden.capacity(), bytes_needed);
            if !is_due {
                self.collect_young();
            }
            let spaces = &self.world.spaces;
            if is_due || self.policy.is_starved(spaces.old.used(), spaces.retained(), bytes_needed) {
                collection = Collection::Full;
            }
        }
        if collection != Collection::Young {
            self.collect_full();
        }
        self.resize_nursery();
        self.history.last_collection = Instant::now();
        collection
    }

    fn collect_young(&mut self) {
        let (started, old_before, before) = (Instant::now(), self.world.spaces.old.used(), self.world.movable());
        let (tenuring, soft_policy) = (self.policy.tenuring(self.heap.eden.capacity()), self.soft_policy());
        let cleared = scavenge::collect(&mut self.world, tenuring, soft_policy);

        let (pause, old_used) = (started.elapsed(), self.world.spaces.old.used());
        self.policy.after_young(&YoungReport {
            promoted: old_used - old_before,
            survived: self.world.spaces.survivors.used(),
            old_used,
            pause,
            period: self.history.last_collection.elapsed(),
        });
        self.history.totals.young_collections += 1;
        self.history.totals.young_time += pause;
        self.finish(cleared, before, "after a young collection");
    }

    fn collect_full(&mut self) {
        let Request { collection, bytes_needed, .. } = self.request;
        let (started, before, soft_policy) = (Instant::now(), self.world.movable(), self.soft_policy());
        let is_routine = collection == Collection::Young;
        let (live, cleared) = mark::mark(&mut self.world, soft_policy);
        let waste = if is_routine { self.policy.tolerable_waste(live, bytes_needed) } else { 0 };
        compact::compact(&mut self.world, waste);

        let (history, pause) = (&mut *self.history, started.elapsed());
        let report = FullReport {
            live: self.world.spaces.old.used(),
            bytes_needed,
            allocated: history.totals.total_allocated - history.allocated_at_last_full,
            pause,
            period: history.last_full.elapsed(),
        };
        let give_up = self.policy.after_full(&report, collection == Collection::FullClearingSoft);
        self.heap.refuse_once.store(give_up, Ordering::Relaxed);
        history.totals.full_collections += 1;
        history.totals.full_time += pause;
        history.last_full = Instant::now();
        history.allocated_at_last_full = history.totals.total_allocated;
        self.finish(cleared, before, "after a full collection");

        let spaces = &mut *self.world.spaces;
        let resident = if is_routine { self.policy.old_limit() } else { spaces.old.used() };
        // SAFETY: the old space's objects stay resident, and the stack is empty between young collections.
        unsafe {
            spaces.old.high_water.release_above(spaces.old.start + resident);
            memory::release(spaces.scavenge_stack.addresses());
        }
    }

    /// Notes that the nursery has been evacuated; `before` is where the movable objects were.
    fn finish(&mut self, cleared: Cleared, before: [Range<usize>; 3], when: &str) {
        self.cleared.newly_pending += cleared.newly_pending;
        self.cleared.weak_handles += cleared.weak_handles;
        self.world.eden.end = self.world.eden.start;
        if self.heap.verifying {
            let [old, survivors, eden] = before;
            for freed in [self.world.spaces.old.top..old.end, survivors, eden] {
                // SAFETY: everything live has left these addresses, and they are below their high-water marks.
                unsafe { memory::fill(freed, verify::POISON) };
            }
        }
        self.check(when);
    }

    fn resize_nursery(&mut self) {
        let Request { collection, bytes_needed, .. } = self.request;
        let capacity = self.policy.eden_capacity(self.world.spaces.retained(), bytes_needed);
        let resident = if collection == Collection::Full { capacity.min(EDEN_KEPT_ON_REQUEST) } else { capacity };
        // SAFETY: eden has been evacuated.
        unsafe { self.heap.eden.reset(capacity, resident) };
        self.world.spaces.survivors.trim(nursery::survivor_bytes(resident));
    }

    fn soft_policy(&self) -> SoftPolicy {
        let longest = self.policy.longest_soft_idle_millis(self.world.spaces.retained());
        let keeps_some = self.request.collection != Collection::FullClearingSoft;
        SoftPolicy { clock: self.request.soft_clock, longest_idle_millis: keeps_some.then_some(longest) }
    }

    fn check(&mut self, when: &str) {
        if self.heap.verifying
            && let Err(fault) = verify::verify(&mut self.world)
        {
            panic!("the heap is corrupt {when}: {fault}");
        }
    }
}
