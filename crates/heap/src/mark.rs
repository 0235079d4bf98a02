//! The first half of a full collection: finding the live objects.

use std::ops::Range;

use crate::cells::slots_in;
use crate::layout::*;
use crate::live_map::LiveView;
use crate::references::{self, Cleared, Discovery, SoftPolicy, Tracer};
use crate::shape::Kind;
use crate::spaces::World;
use crate::{ObjectRef, Slot, memory, tenured};

/// Objects wait in a queue of this length between their prefetch and their scan, so that cache misses overlap.
const PREFETCH_DEPTH: usize = 8;

/// Fills the live map, settles references and handles, and frees the mortal pinned objects that died. Also returns the
/// bytes of the movable objects that are live.
pub fn mark(world: &mut World, soft_policy: SoftPolicy) -> (usize, Cleared) {
    world.spaces.live_map.prepare(&world.movable());
    let mut marker = Marker {
        map: world.spaces.live_map.view(),
        live_bytes: 0,
        objects: Vec::new(),
        elements: Vec::new(),
        discovery: Discovery::new(soft_policy),
    };
    // SAFETY: the world is stopped and well formed.
    unsafe {
        world.visit_roots(&mut |root| marker.reach(root.load()));
        world.runtime_roots.visit_kept(&mut |object| marker.reach(object));
        slots_in(world.strong_handles.clone()).for_each(|handle| marker.reach(handle.read()));
        tenured::walk(world.spaces.pinned.addresses(), |object, _| {
            object.for_each_slot(|slot| marker.reach(slot.read()));
        });
        marker.drain();
        let cleared = Cleared {
            newly_pending: references::process(&mut marker, world.pending),
            weak_handles: references::sweep_weak_handles(&marker, world.weak_handles.clone()),
        };
        references::sweep_weak_handles(&marker, world.frail_handles.clone());
        world.spaces.mortal.sweep(marker.map);
        (marker.live_bytes - world.spaces.mortal.live_bytes, cleared)
    }
}

/// Its methods take only objects and cells that the trace has reached.
struct Marker {
    map: LiveView,
    live_bytes: usize,
    /// Objects of which only the first word is marked.
    objects: Vec<ObjectRef>,
    /// The unscanned ends of arrays, which are taken a card at a time to keep `objects` short.
    elements: Vec<Range<usize>>,
    discovery: Discovery,
}

impl Marker {
    #[inline(always)]
    unsafe fn reach(&mut self, object: ObjectRef) {
        // SAFETY: see the type.
        if object.is_mortal() && unsafe { self.map.mark_start(object) } {
            memory::prefetch(object.address());
            self.objects.push(object);
        }
    }

    unsafe fn drain(&mut self) {
        let mut waiting = [ObjectRef::NULL; PREFETCH_DEPTH];
        let (mut entered, mut left) = (0, 0);
        loop {
            while entered - left < PREFETCH_DEPTH
                && let Some(object) = self.objects.pop()
            {
                memory::prefetch(object.address());
                waiting[entered % PREFETCH_DEPTH] = object;
                entered += 1;
            }
            // SAFETY: see the type.
            unsafe {
                if left < entered {
                    self.scan(waiting[left % PREFETCH_DEPTH]);
                    left += 1;
                } else if let Some(elements) = self.elements.pop() {
                    self.scan_elements(elements);
                } else {
                    return;
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn scan(&mut self, object: ObjectRef) {
        // SAFETY: see the type.
        unsafe {
            let shape = object.shape();
            self.reach(Slot(object.class_word() as usize + CLASS_MIRROR_OFFSET).read());
            if shape.kind == Kind::Plain {
                self.mark_body(object, shape.instance_size as usize);
                let mut highest = ObjectRef::NULL;
                shape.for_each_bitmap_offset(|offset| {
                    let target = object.slot(offset).read();
                    highest = highest.max(target);
                    self.reach(target);
                });
                self.map.note_target(object.address(), highest);
                return;
            }
            self.mark_body(object, object.size());
            if shape.kind == Kind::ReferenceArray {
                self.scan_elements(object.element_addresses());
            } else if shape.kind == Kind::Special {
                self.scan_special(object);
            }
        }
    }

    #[inline(always)]
    unsafe fn mark_body(&mut self, object: ObjectRef, size: usize) {
        self.live_bytes += size;
        // SAFETY: see the type.
        unsafe { self.map.mark_body(object, size) };
    }

    #[inline(always)]
    unsafe fn scan_elements(&mut self, elements: Range<usize>) {
        let split = elements.end.min((elements.start + 1).next_multiple_of(CARD_SIZE));
        if split < elements.end {
            self.elements.push(split..elements.end);
        }
        let mut highest = ObjectRef::NULL;
        // SAFETY: see the type.
        unsafe {
            for slot in slots_in(elements.start..split).rev() {
                let target = slot.read();
                highest = highest.max(target);
                self.reach(target);
            }
            self.map.note_target(elements.start, highest);
        }
    }

    #[inline(never)]
    unsafe fn scan_special(&mut self, object: ObjectRef) {
        // SAFETY: see the type.
        unsafe {
            // Reference processing may yet store anything here.
            self.map.note_target(object.address(), ObjectRef(u32::MAX));
            let shape = object.shape();
            shape.for_each_strong_offset(|offset| self.reach(object.slot(offset).read()));
            if let Some((strength, fields)) = shape.reference() {
                let referent = object.slot(fields.referent as usize).read();
                if self.survivor(referent).is_none() && !self.discovery.discover(object, strength, fields) {
                    self.reach(referent);
                }
            }
        }
    }
}

impl Tracer for Marker {
    fn discovery(&mut self) -> &mut Discovery {
        &mut self.discovery
    }

    unsafe fn survivor(&self, object: ObjectRef) -> Option<ObjectRef> {
        // SAFETY: the map covers every object.
        (!object.is_mortal() || unsafe { self.map.is_marked(object) }).then_some(object)
    }

    unsafe fn keep_alive(&mut self, slot: Slot) {
        // SAFETY: the caller's promise.
        unsafe {
            self.reach(slot.read());
            self.drain();
        }
    }
}
