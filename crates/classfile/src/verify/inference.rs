//! Verification by type inference (JVMS 4.10.2), for code that declares no frames.
//!
//! A state is kept at the start of each block and widened until nothing changes. A subroutine is analysed once for
//! all its callers; when it returns, each caller gets back its own types for the variables that were not written.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::structure::Marks;
use super::types::{Type, Types};
use super::{Verified, Verifier, invalid, require};
use crate::{Instruction, InvokeKind, decode};

/// Inference can need time and memory that are quadratic in a method's size, so both are limited: to this many slots
/// merged, and this many kept. Compilers' output stays far below either.
const MAX_SLOTS_MERGED: usize = 1 << 28;
const MAX_SLOTS_KEPT: usize = 1 << 24;

#[derive(Clone)]
struct State {
    frame: Frame,
    subroutines: Vec<Subroutine>,
}

/// A subroutine that every path to an instruction has entered and not returned from.
#[derive(Clone)]
struct Subroutine {
    start: usize,
    /// The local variables that may have been written since.
    written: BTreeSet<usize>,
}

/// The instructions found so far that call one subroutine, and that return from it.
#[derive(Clone, Default)]
struct Uses {
    calls: BTreeSet<usize>,
    returns: BTreeSet<usize>,
}

struct Inference<'v, 'c, 'a> {
    verifier: &'v mut Verifier<'c, 'a>,
    /// With the verifier's frame, this is the current state.
    subroutines: Vec<Subroutine>,
    states: FxHashMap<usize, State>,
    /// The blocks whose states have changed. Taking the lowest first settles most code in one sweep.
    pending: BTreeSet<usize>,
    uses: FxHashMap<usize, Uses>,
    slots_merged: usize,
    slots_kept: usize,
}

pub(super) fn infer_method(verifier: &mut Verifier<'_, '_>) -> Verified {
    let mut inference = Inference {
        verifier,
        subroutines: Vec::new(),
        states: FxHashMap::default(),
        pending: BTreeSet::new(),
        uses: FxHashMap::default(),
        slots_merged: 0,
        slots_kept: 0,
    };
    inference.find_blocks()?;
    inference.flow_to(0)?;
    while let Some(start) = inference.pending.pop_first() {
        inference.run_block(start)?;
    }
    Ok(())
}

impl Inference<'_, '_, '_> {
    /// Marks the starts of blocks, and checks the operands of all instructions, reachable or not.
    fn find_blocks(&mut self) -> Verified {
        let code = self.verifier.code;
        let mut bci = 0;
        while bci < code.bytecode.len() {
            self.verifier.bci = bci;
            let (instruction, next) = decode(code.bytecode, bci)?;
            self.verifier.check_operands(instruction)?;
            match instruction {
                Instruction::If { target, .. } | Instruction::Goto(target) => self.start_block(target)?,
                Instruction::Switch(switch) => switch.targets().try_for_each(|target| self.start_block(target))?,
                // A return combines the states at the `jsr` and at the `ret`, so both are kept.
                Instruction::Jsr(target) => self.start_block(bci).and(self.start_block(target))?,
                Instruction::Ret(_) => self.start_block(bci)?,
                _ => {}
            }
            bci = next;
        }
        self.verifier.check_exception_table()?;
        code.handlers().try_for_each(|handler| self.start_block(handler.handler.into()))
    }

    fn start_block(&mut self, bci: usize) -> Verified {
        require(self.verifier.is_instruction(bci), "Illegal target of jump or branch")?;
        self.verifier.marks[bci] |= Marks::BLOCK_START;
        Ok(())
    }

    fn run_block(&mut self, start: usize) -> Verified {
        State { frame: self.verifier.frame, subroutines: self.subroutines } = self.states[&start].clone();
        let bytecode = self.verifier.code.bytecode;
        let mut bci = start;
        let mut locals_changed = true;
        loop {
            self.verifier.bci = bci;
            if std::mem::take(&mut locals_changed) || self.verifier.marks[bci].contains(Marks::TRY_START) {
                self.flow_to_handlers()?;
            }
            let (instruction, next) = decode(bytecode, bci)?;
            self.verifier.execute(instruction)?;
            match instruction {
                Instruction::If { target, .. } | Instruction::Goto(target) => self.flow_to(target)?,
                Instruction::Switch(switch) => switch.targets().try_for_each(|target| self.flow_to(target))?,
                Instruction::Jsr(target) => self.call(target)?,
                Instruction::Ret(local) => self.return_to_callers(local.into())?,
                Instruction::Store { kind, local } => {
                    for subroutine in &mut self.subroutines {
                        subroutine.written.extend((usize::from(local)..).take(kind.slots()));
                    }
                    locals_changed = true;
                }
                Instruction::Invoke { kind: InvokeKind::Special, .. } => self.flow_to_handlers()?,
                _ => {}
            }
            if !instruction.falls_through() {
                return Ok(());
            }
            if self.verifier.marks.get(next).is_none_or(|marks| marks.contains(Marks::BLOCK_START)) {
                return self.flow_to(next);
            }
            bci = next;
        }
    }

    fn flow_to_handlers(&mut self) -> Verified {
        let bci = self.verifier.bci as u16;
        self.slots_merged += self.verifier.code.handlers().len();
        for handler in self.verifier.code.handlers().filter(|handler| (handler.start..handler.end).contains(&bci)) {
            let caught = self.verifier.caught_by(handler);
            let stack = std::mem::replace(&mut self.verifier.frame.stack, vec![caught]);
            self.verifier.check_depth()?;
            self.flow_to(handler.handler.into())?;
            self.verifier.frame.stack = stack;
        }
        Ok(())
    }

    /// Merges the current state into the one at `target`.
    fn flow_to(&mut self, target: usize) -> Verified {
        let Verifier { frame, types, code, .. } = &mut *self.verifier;
        require(target < code.bytecode.len(), "Control flow falls through code end")?;
        let written: usize = self.subroutines.iter().map(|subroutine| subroutine.written.len() + 4).sum();
        let size = frame.locals.len() + frame.stack.len() + written;
        self.slots_merged += size + self.subroutines.len().pow(2);
        let changed = match self.states.get_mut(&target) {
            Some(state) => state.merge_frame(frame, types)? | state.merge_subroutines(&self.subroutines),
            None => {
                self.slots_kept += size;
                self.states.insert(target, State { frame: frame.clone(), subroutines: self.subroutines.clone() });
                true
            }
        };
        self.pending.extend(changed.then_some(target));
        let is_affordable =
            self.slots_merged <= MAX_SLOTS_MERGED && self.slots_kept + types.union_members <= MAX_SLOTS_KEPT;
        require(is_affordable, "Method is too complex to verify without a StackMapTable")
    }

    fn call(&mut self, start: usize) -> Verified {
        require(self.subroutines.iter().all(|active| active.start != start), "Recursive call to jsr entry")?;
        let uses = self.uses.entry(start).or_default();
        uses.calls.insert(self.verifier.bci);
        self.pending.extend(&uses.returns);
        forget_allocations(&mut self.verifier.frame);
        self.subroutines.push(Subroutine { start, written: BTreeSet::new() });
        self.flow_to(start)
    }

    fn return_to_callers(&mut self, local: usize) -> Verified {
        let address = self.verifier.frame.local(local);
        let start = address.subroutine();
        let start = start.ok_or_else(|| self.verifier.mismatch("Bad local variable type", "returnAddress", address))?;
        let active = self.subroutines.iter().find(|active| active.start == start);
        let written = active.ok_or_else(|| invalid("Illegal return from subroutine"))?.written.clone();
        let callee = self.verifier.frame.clone();
        let uses = self.uses.entry(start).or_default();
        uses.returns.insert(self.verifier.bci);
        for call in uses.calls.clone() {
            let State { mut frame, mut subroutines } = self.states[&call].clone();
            written.iter().for_each(|&slot| frame.set_local(slot, Type::TOP));
            for &slot in written.iter().filter(|&&slot| callee.local(slot) != Type::TOP) {
                frame.set_local(slot, callee.local(slot));
            }
            frame.stack.clone_from(&callee.stack);
            frame.this_is_uninitialized &= callee.this_is_uninitialized;
            if !frame.this_is_uninitialized {
                frame.replace(Type::UNINITIALIZED_THIS, self.verifier.types.current);
            }
            forget_allocations(&mut frame);
            subroutines.iter_mut().for_each(|outer| outer.written.extend(&written));
            (self.verifier.frame, self.subroutines) = (frame, subroutines);
            self.flow_to(decode(self.verifier.code.bytecode, call)?.1)?;
        }
        Ok(())
    }
}

/// An uninitialized object may not cross into or out of a subroutine, where its aliases could not be followed.
fn forget_allocations(frame: &mut Frame) {
    frame.slots().filter(|slot| slot.allocation().is_some()).for_each(|slot| *slot = Type::TOP);
}

impl State {
    /// Widens this state to cover `other` too, and says whether it changed.
    fn merge_frame(&mut self, other: &Frame, types: &mut Types<'_, '_>) -> Verified<bool> {
        let frame = &mut self.frame;
        require(frame.stack.len() == other.stack.len(), "Inconsistent stack height")?;
        let mut changed = other.this_is_uninitialized && !frame.this_is_uninitialized;
        frame.this_is_uninitialized |= changed;
        let mut widen = |slot: &mut Type, other: Type| {
            let merged = types.merge(*slot, other);
            changed |= std::mem::replace(slot, merged) != merged;
        };
        frame.locals.iter_mut().enumerate().for_each(|(index, slot)| widen(slot, other.local(index)));
        for (slot, &other) in frame.stack.iter_mut().zip(&other.stack) {
            widen(slot, other);
            require(*slot != Type::TOP, "Mismatched stack types")?;
        }
        Ok(changed)
    }

    /// Keeps the subroutines that are also among `others`, and says whether anything changed.
    fn merge_subroutines(&mut self, others: &[Subroutine]) -> bool {
        let mut changed = false;
        self.subroutines.retain_mut(|subroutine| {
            let other = others.iter().find(|other| other.start == subroutine.start);
            let known = subroutine.written.len();
            subroutine.written.extend(other.iter().flat_map(|other| &other.written));
            changed |= other.is_none() || subroutine.written.len() != known;
            other.is_some()
        });
        changed
    }
}
