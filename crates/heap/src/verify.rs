//! A plain second look at the heap, to check the collectors and the code that uses them. It checks that:
//!
//! - the pinned, mortal, old and survivor spaces hold objects back to back, each with a plausible class word;
//! - the start tables name the object that covers each card's first byte;
//! - every root, handle and field holds null or the start of an object that is no filler (in eden: something with a
//!   plausible header);
//! - every cell outside the nursery that points into it has a dirty card.

use std::ops::Range;

use crate::cells::slots_in;
use crate::layout::*;
use crate::live_map::LiveView;
use crate::spaces::World;
use crate::tenured::StartTable;
use crate::{ObjectRef, Slot, cards, tenured};

/// What freed memory is filled with. As a class word or a reference, it points at nothing.
pub const POISON: u8 = 0xbd;

/// Describes the first fault found.
pub fn verify(world: &mut World) -> Result<(), String> {
    let mut verifier = Verifier { map: world.spaces.live_map.view(), eden: world.eden.clone(), unscanned: Vec::new() };
    // SAFETY: the world is stopped, and nothing is read before it is known to lie in a space.
    let result = unsafe { verifier.check(world) };
    let (movable, immovable) = (world.movable(), world.spaces.immovable());
    world.spaces.live_map.clear(&movable);
    world.spaces.live_map.clear(&immovable);
    result
}

struct Verifier {
    /// Marks the starts of the objects known so far.
    map: LiveView,
    eden: Range<usize>,
    /// Eden has gaps, so its objects are found by tracing.
    unscanned: Vec<ObjectRef>,
}

impl Verifier {
    unsafe fn check(&mut self, world: &mut World) -> Result<(), String> {
        let spaces = &*world.spaces;
        let walkable = [
            (spaces.pinned.addresses(), Some(spaces.pinned.starts)),
            (spaces.mortal.objects.addresses(), Some(spaces.mortal.objects.starts)),
            (spaces.old.addresses(), Some(spaces.old.starts)),
            (spaces.survivors.occupied.addresses(), None),
        ];
        // SAFETY: as for `verify`; spaces are walked only after they have been parsed.
        unsafe {
            for (addresses, starts) in walkable.clone() {
                self.parse(addresses, starts)?;
            }
            let mut result = Ok(());
            world.visit_roots(&mut |root| {
                if result.is_ok() {
                    result = self.check_target(root.load()).map_err(|fault| format!("{root:?}: {fault}"));
                }
            });
            for (addresses, _) in walkable {
                tenured::walk(addresses, |object, _| {
                    if result.is_ok() {
                        result = self.check_fields(object);
                    }
                });
            }
            result?;
            for handle in world.all_handles().into_iter().flat_map(slots_in) {
                self.check_cell(handle, handle.0).map_err(|fault| format!("handle {handle:?}: {fault}"))?;
            }
            while let Some(object) = self.unscanned.pop() {
                self.check_fields(object)?;
            }
        }
        Ok(())
    }

    unsafe fn parse(&mut self, space: Range<usize>, starts: Option<StartTable>) -> Result<(), String> {
        let mut address = space.start;
        while address < space.end {
            let object = ObjectRef::from_address(address);
            // SAFETY: the object starts within the space.
            unsafe {
                let end = address + checked_size(object, space.end)?;
                if !object.is_filler() {
                    self.map.mark_start(object);
                }
                for card in (address.next_multiple_of(CARD_SIZE)..end).step_by(CARD_SIZE) {
                    if starts.is_some_and(|starts| starts.object_at_card_of(card) != object) {
                        return Err(format!("the start table misses {object:?} at {card:#x}"));
                    }
                }
                address = end;
            }
        }
        Ok(())
    }

    unsafe fn check_fields(&mut self, object: ObjectRef) -> Result<(), String> {
        let mut result = Ok(());
        // SAFETY: the object's header and size have been checked.
        unsafe {
            let (class, is_array) = (object.class_word(), object.shape().is_array());
            object.for_each_slot(|slot| {
                if let Err(fault) = self.check_cell(slot, if is_array { slot.0 } else { object.address() }) {
                    result =
                        Err(format!("{object:?} of class {class:#x}, offset {}: {fault}", slot.0 - object.address()));
                }
            });
        }
        result
    }

    /// The card of `owner` may stand in for the cell's own.
    unsafe fn check_cell(&mut self, slot: Slot, owner: usize) -> Result<(), String> {
        // SAFETY: the cell is a handle or lies in a checked object.
        unsafe {
            let target = slot.read();
            self.check_target(target)?;
            if slot.0 < YOUNG_START && target.is_young() && !cards::is_dirty(slot.0) && !cards::is_dirty(owner) {
                return Err(format!("the card is clean, but {target:?} is young"));
            }
        }
        Ok(())
    }

    unsafe fn check_target(&mut self, target: ObjectRef) -> Result<(), String> {
        // SAFETY: the map covers every reference, and the target is read only if it is in eden.
        unsafe {
            if target.is_null() || self.map.is_marked(target) {
                return Ok(());
            }
            if !self.eden.contains(&target.address()) {
                return Err(format!("there is no {target:?}"));
            }
            checked_size(target, self.eden.end)?;
            self.map.mark_start(target);
        }
        self.unscanned.push(target);
        Ok(())
    }
}

/// The size of an object that starts in a space that ends at `end`.
unsafe fn checked_size(object: ObjectRef, end: usize) -> Result<usize, String> {
    // SAFETY: the header is mapped. A class word that is plausible but wrong can still fault, as the collector would.
    unsafe {
        let class = object.class_word() as usize;
        if !(1 << 16..FILLER_SHAPES + CARD_SIZE).contains(&class) || !class.is_multiple_of(OBJECT_ALIGNMENT) {
            return Err(format!("{object:?} has the class word {class:#x}"));
        }
        let size = object.size();
        if size < HEADER_SIZE || !size.is_multiple_of(OBJECT_ALIGNMENT) || object.address() + size > end {
            return Err(format!("{object:?} of class {class:#x} has the size {size}"));
        }
        Ok(size)
    }
}
