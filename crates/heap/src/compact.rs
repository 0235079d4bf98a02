//! The second half of a full collection: sliding the marked objects to the bottom of the old space.
//!
//! A prefix of the old space that is nearly all live stays where it is, with fillers in its holes. Only those of its
//! cards that point beyond it are read, so a large, stable set of objects costs little more than its marking.

use std::ops::Range;
use std::ptr;

use crate::cells::slots_in;
use crate::filler::make_filler;
use crate::layout::*;
use crate::live_map::LiveView;
use crate::spaces::World;
use crate::tenured::{self, StartTable};
use crate::{ObjectRef, Slot, cards};

/// At most one part in this many of the prefix is holes.
const PREFIX_PER_HOLE: usize = 16;
/// Updated objects are moved once this many bytes of them have gathered, while they are still in the cache.
const MOVE_BATCH: usize = 8 << 10;

/// Moves every marked object into the old space, leaving at most `most_waste` bytes of holes. Eden is garbage
/// afterwards, the cards are clean, and the live map is clear.
pub fn compact(world: &mut World, most_waste: usize) {
    let movable = world.movable();
    // SAFETY: the world is stopped, and the live map is its marking. Each variant runs only on a CPU that has its
    // instructions.
    let top = unsafe {
        let top = if is_x86_feature_detected!("popcnt") {
            slide_with_popcnt(world, most_waste)
        } else {
            slide(world, most_waste)
        };
        let spaces = &*world.spaces;
        for addresses in spaces.immovable().into_iter().chain(world.all_handles()).chain([spaces.old.addresses()]) {
            cards::clean(addresses);
        }
        top
    };
    let spaces = &mut *world.spaces;
    spaces.live_map.clear(&movable);
    spaces.live_map.clear(&[spaces.mortal.objects.addresses()]);
    spaces.old.top = top;
    spaces.old.high_water.raise(top);
    spaces.survivors.flip(spaces.survivors.empty.start);
}

/// Each reference that is updated counts bits, which takes a dozen instructions on plain x86-64.
#[target_feature(enable = "popcnt")]
unsafe fn slide_with_popcnt(world: &mut World, most_waste: usize) -> usize {
    // SAFETY: as for `slide`.
    unsafe { slide(world, most_waste) }
}

/// Returns the old space's new top.
#[inline(always)]
unsafe fn slide(world: &mut World, most_waste: usize) -> usize {
    let (map, starts) = (world.spaces.live_map.view(), world.spaces.old.starts);
    let [old, survivors, eden] = world.movable();
    // SAFETY: the world is stopped, the live map is its marking, and each cell is updated exactly once.
    unsafe {
        let prefix = old.start..dense_prefix_end(map, old.clone(), most_waste);
        fill_holes(map, starts, prefix.clone());
        let moving = [prefix.end..old.end, survivors, eden];
        let mut planned_top = prefix.end;
        for addresses in moving.clone() {
            planned_top = map.plan(addresses, planned_top);
        }

        let mover = Mover { map, starts, first_moving: ObjectRef::from_address(prefix.end) };
        world.visit_roots(&mut |root| root.store(mover.destination(root.load())));
        for handles in world.all_handles() {
            slots_in(handles).for_each(|handle| mover.update(handle));
        }
        for addresses in world.spaces.immovable() {
            tenured::walk(addresses, |object, _| object.for_each_slot(|slot| mover.update(slot)));
        }
        mover.update_prefix(prefix.clone());

        let mut top = prefix.end;
        for mut addresses in moving {
            while let Some(run) = map.next_run(addresses.clone()) {
                addresses.start = run.end;
                mover.update_and_move(run.clone(), top);
                top += run.len();
            }
        }
        assert_eq!(top, planned_top, "the compaction strayed from its plan");
        top
    }
}

/// The end of the longest prefix of `old` that ends with a live object and has few enough holes.
unsafe fn dense_prefix_end(map: LiveView, old: Range<usize>, most_waste: usize) -> usize {
    let (mut end, mut scanned, mut waste) = (old.start, old.start, 0);
    // SAFETY: the map covers the old space.
    while let Some(run) = unsafe { map.next_run(scanned..old.end) } {
        waste += run.start - scanned;
        if waste > most_waste.min(old.len() / PREFIX_PER_HOLE) {
            break;
        }
        scanned = run.end;
        if waste <= (scanned - old.start) / PREFIX_PER_HOLE {
            end = scanned;
        }
    }
    end
}

/// Replaces the dead objects in `prefix` with fillers, so that cards can still be scanned.
unsafe fn fill_holes(map: LiveView, starts: StartTable, mut prefix: Range<usize>) {
    // SAFETY: the holes hold only dead objects.
    unsafe {
        while let Some(run) = map.next_run(prefix.clone()) {
            if run.start > prefix.start {
                make_filler(ObjectRef::from_address(prefix.start), run.start - prefix.start);
                starts.record(prefix.start, run.start - prefix.start);
            }
            prefix.start = run.end;
        }
    }
}

/// Its methods need a plan in the map, and take only marked objects and their cells.
#[derive(Clone, Copy)]
struct Mover {
    map: LiveView,
    starts: StartTable,
    first_moving: ObjectRef,
}

impl Mover {
    #[inline(always)]
    unsafe fn destination(self, object: ObjectRef) -> ObjectRef {
        // SAFETY: see the type.
        if object >= self.first_moving { unsafe { self.map.destination(object) } } else { object }
    }

    #[inline(always)]
    unsafe fn update(self, slot: Slot) {
        // SAFETY: see the type.
        unsafe {
            let object = slot.read();
            if object >= self.first_moving {
                slot.write(self.map.destination(object));
            }
        }
    }

    #[inline(always)]
    unsafe fn update_prefix(self, prefix: Range<usize>) {
        for card in prefix.clone().step_by(CARD_SIZE) {
            let window = card..prefix.end.min(card + CARD_SIZE);
            // SAFETY: see the type; with its holes filled, the prefix holds objects back to back.
            unsafe {
                // The plan may have overwritten the last card's note.
                if self.map.highest_target(card) < self.first_moving && window.end < prefix.end {
                    continue;
                }
                tenured::walk(
                    self.starts.object_at_card_of(card).address()..window.end,
                    #[inline(always)]
                    |object, _| {
                        if object.address() >= card || object.shape().is_reference_array() {
                            object.for_each_slot_near(window.clone(), |slot| self.update(slot));
                        }
                    },
                );
            }
        }
    }

    /// Moves a run of live objects down to `destination`.
    #[inline(always)]
    unsafe fn update_and_move(self, run: Range<usize>, destination: usize) {
        let distance = run.start - destination;
        let mut unmoved = run.start;
        // SAFETY: see the type. Objects only move down, so a move never harms one that is yet to be visited.
        unsafe {
            tenured::walk(
                run.clone(),
                #[inline(always)]
                |object, size| {
                    object.for_each_slot(|slot| self.update(slot));
                    self.starts.record(object.address() - distance, size);
                    let end = object.address() + size;
                    if end == run.end || end - unmoved >= MOVE_BATCH {
                        ptr::copy(unmoved as *const u8, (unmoved - distance) as *mut u8, end - unmoved);
                        unmoved = end;
                    }
                },
            );
        }
    }
}
