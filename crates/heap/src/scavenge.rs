//! The young collection: a depth-first copy of what is reachable in eden and the occupied survivor space.
//!
//! The work list holds cells that point at condemned objects. A copied object's old header becomes
//! `new reference << 32 | FORWARDED`; class records are 8-aligned, so no real header has that bit.

use std::ops::Range;

use crate::cells::slots_in;
use crate::layout::*;
use crate::policy::Tenuring;
use crate::references::{self, Cleared, Discovery, SoftPolicy, Tracer};
use crate::shape::Kind;
use crate::spaces::World;
use crate::tenured::{self, StartTable, TenuredSpace};
use crate::{ObjectRef, Shape, Slot, cards, memory};

const FORWARDED: u64 = 1;
const HEADER_AGE_ONE: u64 = 1 << (32 + STATUS_AGE_SHIFT);
const HEADER_AGE_MASK: u64 = (STATUS_AGE_MASK as u64) << 32;

/// Objects are copied in pieces of this size, so a copy may read and write up to a piece beyond an object's end.
const COPY_PIECE: usize = 32;
const LARGEST_INLINE_COPY: usize = 256;
/// Longer arrays are scanned this many bytes at a time, which keeps the work list short.
const ARRAY_CHUNK: usize = 512;
/// How far below the top of the work list objects are prefetched. A queue, as in marking, would hide more misses, but
/// would interleave unrelated objects and so cost the program its locality.
const LOOKAHEAD: usize = 6;

/// Evacuates the nursery. Eden is garbage afterwards.
pub fn collect(world: &mut World, tenuring: Tenuring, soft_policy: SoftPolicy) -> Cleared {
    let spaces = &*world.spaces;
    let condemned = spaces.survivors.condemned();
    let stack = (spaces.scavenge_stack.start() as *mut Edge).wrapping_add(LOOKAHEAD);
    let mut scavenger = Scavenger {
        copier: Copier {
            first_condemned: ObjectRef::from_address(condemned.start).0,
            condemned_count: (condemned.len() >> REFERENCE_SHIFT) as u32,
            survivor_top: spaces.survivors.empty.start,
            survivor_end: spaces.survivors.empty.start + tenuring.survivor_bytes,
            tenuring_age: u64::from(tenuring.age.min(OLDEST_AGE)) * HEADER_AGE_ONE,
            old_top: spaces.old.top,
            old_starts: spaces.old.starts,
            stack_top: stack,
        },
        stack_bottom: stack,
        deferred: Vec::new(),
        discovery: Discovery::new(soft_policy),
    };
    let mut cleared = Cleared::default();

    // SAFETY: the world is stopped and well formed, and the old space has addresses for the whole nursery.
    unsafe {
        world.visit_roots(&mut |root| {
            let object = root.load();
            if scavenger.copier.is_condemned(object) {
                root.store(scavenger.copier.evacuate(object, &mut scavenger.deferred));
                scavenger.drain();
            }
        });
        for table in [world.strong_handles.clone(), world.frail_handles.clone()] {
            cards::take_dirty(table, |handles| {
                slots_in(handles).for_each(|handle| scavenger.copier.push_remembered(handle));
                scavenger.drain();
            });
        }
        scavenger.scan_cards(&world.spaces.pinned);
        scavenger.scan_cards(&world.spaces.mortal.objects);
        scavenger.scan_cards(&world.spaces.old);
        // The scan may have cleaned the card that it shares with the first objects promoted.
        cards::mark(world.spaces.old.top);

        cleared.newly_pending = references::process(&mut scavenger, world.pending);
        cards::take_dirty(world.weak_handles.clone(), |handles| {
            cleared.weak_handles += references::sweep_weak_handles(&scavenger, handles);
        });
    }

    let spaces = &mut *world.spaces;
    spaces.old.top = scavenger.copier.old_top;
    spaces.old.high_water.raise(spaces.old.top + COPY_PIECE);
    spaces.survivors.flip(scavenger.copier.survivor_top);
    cleared
}

struct Scavenger {
    copier: Copier,
    stack_bottom: *mut Edge,
    deferred: Vec<Deferred>,
    discovery: Discovery,
}

/// Scanning that is kept out of the copying loop.
enum Deferred {
    Elements(Range<usize>),
    SpecialInstance(ObjectRef),
}

impl Scavenger {
    /// Traces from the dirty cards of the objects that were in `space` before this collection.
    unsafe fn scan_cards(&mut self, space: &TenuredSpace) {
        // SAFETY: the start table leads to objects that lie back to back up to the space's top.
        unsafe {
            cards::take_dirty(space.addresses(), |run| {
                let mut copier = self.copier;
                tenured::walk(space.starts.object_at_card_of(run.start).address()..run.end, |object, _| {
                    object.for_each_slot_near(run.clone(), |slot| copier.push_remembered(slot));
                });
                self.copier = copier;
                self.drain();
            });
        }
    }

    /// Copies everything that the work lists lead to.
    unsafe fn drain(&mut self) {
        // SAFETY: the lists hold only parts of surviving objects, each once.
        unsafe {
            loop {
                self.copier.drain(self.stack_bottom, &mut self.deferred);
                match self.deferred.pop() {
                    Some(Deferred::Elements(elements)) => {
                        let split = elements.end.min(elements.start + ARRAY_CHUNK);
                        if split < elements.end {
                            self.deferred.push(Deferred::Elements(split..elements.end));
                        }
                        slots_in(elements.start..split).rev().for_each(|slot| self.copier.push_if_condemned(slot));
                    }
                    Some(Deferred::SpecialInstance(object)) => self.scan_special(object),
                    None => return,
                }
            }
        }
    }

    unsafe fn scan_special(&mut self, object: ObjectRef) {
        // SAFETY: the object is a finished copy.
        unsafe {
            let shape = object.shape();
            shape.for_each_strong_offset(|offset| self.copier.push_if_condemned(object.slot(offset)));
            if let Some((strength, fields)) = shape.reference() {
                let referent = object.slot(fields.referent as usize);
                if self.copier.is_condemned(referent.load()) && !self.discovery.discover(object, strength, fields) {
                    self.copier.push_if_condemned(referent);
                }
            }
        }
    }
}

impl Tracer for Scavenger {
    fn discovery(&mut self) -> &mut Discovery {
        &mut self.discovery
    }

    unsafe fn survivor(&self, object: ObjectRef) -> Option<ObjectRef> {
        if !self.copier.is_condemned(object) {
            return Some(object);
        }
        // SAFETY: a condemned object has a header.
        forwardee(unsafe { object.field::<u64>(0).read() })
    }

    unsafe fn keep_alive(&mut self, slot: Slot) {
        // SAFETY: the caller's promise.
        unsafe {
            self.copier.push_if_condemned(slot);
            self.drain();
        }
    }
}

#[inline(always)]
fn forwardee(header: u64) -> Option<ObjectRef> {
    (header & FORWARDED != 0).then_some(ObjectRef((header >> 32) as u32))
}

/// A cell and the young object that it holds, so that the cell need not be read again.
#[derive(Clone, Copy)]
struct Edge(u64);

impl Edge {
    const FIRST_YOUNG: u32 = ObjectRef::from_address(YOUNG_START).0;
    const SLOT_SHIFT: u32 = Self::FIRST_YOUNG.trailing_zeros();

    #[inline(always)]
    fn new(slot: Slot, target: ObjectRef) -> Self {
        Self((slot.0 as u64) << Self::SLOT_SHIFT | u64::from(target.0 & !Self::FIRST_YOUNG))
    }

    #[inline(always)]
    fn slot(self) -> Slot {
        Slot((self.0 >> Self::SLOT_SHIFT) as usize)
    }

    #[inline(always)]
    fn target(self) -> ObjectRef {
        ObjectRef(self.0 as u32 | Self::FIRST_YOUNG)
    }
}

// Young references are exactly those that have all of the first one's bits.
const _: () = assert!(Edge::FIRST_YOUNG == u32::MAX << Edge::SLOT_SHIFT);

/// The state of the copying loop, which works on a copy of it to keep it in registers.
#[derive(Clone, Copy)]
struct Copier {
    first_condemned: u32,
    condemned_count: u32,
    survivor_top: usize,
    survivor_end: usize,
    /// Shifted to its place in a header.
    tenuring_age: u64,
    old_top: usize,
    old_starts: StartTable,
    stack_top: *mut Edge,
}

impl Copier {
    #[inline(always)]
    fn is_condemned(&self, object: ObjectRef) -> bool {
        object.0.wrapping_sub(self.first_condemned) < self.condemned_count
    }

    #[inline(always)]
    unsafe fn push_if_condemned(&mut self, slot: Slot) {
        // SAFETY: the callers pass cells of surviving objects.
        unsafe { self.push_holding(slot, slot.read()) }
    }

    /// Pushes `slot` if `object`, which it holds, is condemned.
    #[inline(always)]
    unsafe fn push_holding(&mut self, slot: Slot, object: ObjectRef) {
        if self.is_condemned(object) {
            memory::prefetch(object.address());
            // SAFETY: the stack has room for every cell that can be on it at once.
            unsafe {
                self.stack_top.write(Edge::new(slot, object));
                self.stack_top = self.stack_top.add(1);
            }
        }
    }

    /// Handles a cell whose card was just cleaned. An instance that spans cards may have been updated already.
    #[inline(always)]
    unsafe fn push_remembered(&mut self, slot: Slot) {
        // SAFETY: the callers pass handles and cells of tenured objects.
        unsafe {
            let object = slot.read();
            if object.is_young() {
                if self.is_condemned(object) { self.push_holding(slot, object) } else { cards::mark(slot.0) }
            }
        }
    }

    #[inline(never)]
    unsafe fn drain(&mut self, stack_bottom: *mut Edge, deferred: &mut Vec<Deferred>) {
        let mut copier = *self;
        while copier.stack_top != stack_bottom {
            // SAFETY: each cell on the stack exists and points at a condemned object. The stack's mapping starts
            // `LOOKAHEAD` entries below its bottom.
            unsafe {
                copier.stack_top = copier.stack_top.sub(1);
                let edge = copier.stack_top.read();
                // What was prefetched when it was pushed may have left the cache since.
                memory::prefetch(copier.stack_top.sub(LOOKAHEAD).read().target().address());
                let (slot, copy) = (edge.slot(), copier.evacuate(edge.target(), deferred));
                slot.write(copy);
                slot.remember(copy);
            }
        }
        *self = copier;
    }

    /// Returns the copy of a condemned object, making it and queueing its cells if this is the first visit.
    #[inline(always)]
    unsafe fn evacuate(&mut self, object: ObjectRef, deferred: &mut Vec<Deferred>) -> ObjectRef {
        // SAFETY: the object is intact until its header is overwritten, and both destinations have room to spare.
        unsafe {
            let header = object.field::<u64>(0).read();
            if let Some(copy) = forwardee(header) {
                return copy;
            }
            let shape = &*(header as u32 as usize as *const Shape);
            if shape.kind == Kind::Plain {
                let copy = self.copy(object, header, shape.instance_size as usize);
                // Reading the original does not have to wait for the copy's stores.
                shape.for_each_bitmap_offset(|offset| self.push_holding(copy.slot(offset), object.slot(offset).read()));
                return copy;
            }
            let copy = self.copy(object, header, object.size());
            if shape.kind == Kind::ReferenceArray {
                let elements = copy.element_addresses();
                if elements.len() <= ARRAY_CHUNK {
                    slots_in(elements).rev().for_each(|slot| self.push_if_condemned(slot));
                } else {
                    defer(deferred, Deferred::Elements(elements));
                }
            } else if shape.kind == Kind::Special {
                defer(deferred, Deferred::SpecialInstance(copy));
            }
            copy
        }
    }

    #[inline(always)]
    unsafe fn copy(&mut self, object: ObjectRef, mut header: u64, size: usize) -> ObjectRef {
        // SAFETY: as for `evacuate`. What a copy writes beyond its end lands in free space.
        unsafe {
            let address;
            if header & HEADER_AGE_MASK < self.tenuring_age && self.survivor_top + size <= self.survivor_end {
                address = self.survivor_top;
                self.survivor_top += size;
                header += HEADER_AGE_ONE;
            } else {
                address = self.old_top;
                self.old_top += size;
                self.old_starts.record(address, size);
            }
            let copy = ObjectRef::from_address(address);
            let copy_piece = |offset| {
                copy.field::<[u8; COPY_PIECE]>(offset).write(object.field::<[u8; COPY_PIECE]>(offset).read());
            };
            copy_piece(HEADER_SIZE);
            if size > HEADER_SIZE + COPY_PIECE {
                if size <= LARGEST_INLINE_COPY {
                    (HEADER_SIZE + COPY_PIECE..size).step_by(COPY_PIECE).for_each(copy_piece);
                } else {
                    copy_large(object, copy, size);
                }
            }
            copy.field::<u64>(0).write(header);
            object.field::<u64>(0).write(u64::from(copy.0) << 32 | FORWARDED);
            copy
        }
    }
}

#[cold]
#[inline(never)]
unsafe fn copy_large(object: ObjectRef, copy: ObjectRef, size: usize) {
    // SAFETY: both have `size` bytes, in different spaces.
    unsafe { copy.field::<u8>(0).copy_from_nonoverlapping(object.field(0), size) }
}

#[cold]
#[inline(never)]
fn defer(deferred: &mut Vec<Deferred>, work: Deferred) {
    deferred.push(work);
}
