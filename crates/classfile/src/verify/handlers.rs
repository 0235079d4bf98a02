//! Holds the local variables to the frames of the handlers that cover an instruction.
//!
//! Comparing every covering handler's frame at every store would take quadratic time. So the frames of the handlers in
//! force are merged into one set of expected types for each variable, and a store is checked against its own set.

use std::ops::Range;

use smallvec::SmallVec;

use super::stack_map::StackMap;
use super::types::Type;
use super::{Failure, Verified, Verifier, invalid, require};
use crate::{Code, Handler};

pub(super) const ALL_SLOTS: Range<usize> = 0..usize::MAX;

/// The handlers in force, as a pass moves forward through the code.
#[derive(Default)]
pub(super) struct Covering {
    /// The handlers whose ranges have yet to start, and to end. The next is last.
    starting: Vec<Handler>,
    ending: Vec<Handler>,
    /// By the position of a declared frame, how many of those in force lead to it.
    uses: Vec<u32>,
    /// By slot, each type other than `Top` that those frames declare, and how many do.
    expected: Vec<SmallVec<[(Type, u32); 1]>>,
    /// How many of those frames need `this` to be initialized.
    need_initialized_this: u32,
}

impl Covering {
    pub fn reset(&mut self, code: &Code<'_>, map: &StackMap) {
        self.starting.clear();
        self.starting.extend(code.handlers().rev());
        self.starting.sort_by_key(|handler| !handler.start);
        self.ending.clone_from(&self.starting);
        self.ending.sort_unstable_by_key(|handler| !handler.end);
        self.uses.clear();
        self.uses.resize(if self.starting.is_empty() { 0 } else { map.frames.len() }, 0);
        self.expected.clear();
        self.need_initialized_this = 0;
    }

    /// Whether no handler in force led to this frame before.
    fn add(&mut self, map: &StackMap, position: usize) -> bool {
        self.uses[position] += 1;
        if self.uses[position] > 1 {
            return false;
        }
        let frame = &map.frames[position];
        self.need_initialized_this += u32::from(!frame.this_is_uninitialized);
        for (slot, declared) in map.locals(frame).filter(|&(_, declared)| declared != Type::TOP) {
            if slot >= self.expected.len() {
                self.expected.resize(slot + 1, SmallVec::new());
            }
            match self.expected[slot].iter_mut().find(|(known, _)| *known == declared) {
                Some((_, count)) => *count += 1,
                None => self.expected[slot].push((declared, 1)),
            }
        }
        true
    }

    fn remove(&mut self, map: &StackMap, position: usize) {
        self.uses[position] -= 1;
        if self.uses[position] > 0 {
            return;
        }
        let frame = &map.frames[position];
        self.need_initialized_this -= u32::from(!frame.this_is_uninitialized);
        for (slot, declared) in map.locals(frame).filter(|&(_, declared)| declared != Type::TOP) {
            self.expected[slot].retain(|(known, count)| {
                *count -= u32::from(*known == declared);
                *count > 0
            });
        }
    }
}

impl Verifier<'_, '_> {
    /// Moves on to the current instruction. The variables in `changed` have been set since the last one.
    pub(super) fn enter_handlers(
        &mut self,
        covering: &mut Covering,
        map: &StackMap,
        changed: Range<usize>,
    ) -> Verified {
        let bci = self.bci as u16;
        while let Some(handler) = covering.ending.pop_if(|handler| handler.end <= bci) {
            // Only code that skipped the format checks has a range that ends before it starts.
            require(handler.start < handler.end, "Illegal exception table range")?;
            covering.remove(map, map.position(handler.handler.into())?);
        }
        self.check_covered(covering, map, changed)?;
        while let Some(handler) = covering.starting.pop_if(|handler| handler.start <= bci) {
            let position = map.position(handler.handler.into())?;
            let caught = self.caught_by(handler);
            if covering.add(map, position) {
                self.check_locals(map, &map.frames[position])?;
            }
            self.check_stack(map, &map.frames[position], Some(caught))?;
        }
        Ok(())
    }

    /// Checks these variables, and the state of `this`, against the handlers in force.
    #[inline]
    pub(super) fn check_covered(&mut self, covering: &Covering, map: &StackMap, slots: Range<usize>) -> Verified {
        if self.frame.this_is_uninitialized && covering.need_initialized_this > 0 {
            return Err(self.blame_handler(covering, map));
        }
        for slot in slots.start..slots.end.min(covering.expected.len()) {
            for &(expected, _) in &covering.expected[slot] {
                if !self.types.is_assignable(self.frame.local(slot), expected)? {
                    return Err(self.blame_handler(covering, map));
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn blame_handler(&mut self, covering: &Covering, map: &StackMap) -> Failure {
        let mut in_force = map.frames.iter().zip(&covering.uses).filter(|&(_, &uses)| uses > 0);
        let verdict = in_force.try_for_each(|(frame, _)| self.check_locals(map, frame));
        verdict.err().unwrap_or_else(|| invalid("Inconsistent stackmap frames at an exception handler"))
    }
}
