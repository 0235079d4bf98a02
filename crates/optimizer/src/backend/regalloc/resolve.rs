//! Moves on the edges between blocks, and the ordering of moves that happen at once.

use cranelift_entity::EntityRef;

use super::liveness::{Liveness, gap_position};
use super::scan::{Home, Move, Phase, Plan};
use super::spills::Spills;
use super::{Edit, EditKind, Location};
use crate::backend::lir::{Class, Lir, Register, VReg};

/// Makes each block's exit fit its successors' entries. Only registers and phis can differ between the two.
pub fn connect_blocks(lir: &Lir, liveness: &Liveness, plan: &mut Plan) {
    for (block, data) in lir.blocks.iter() {
        let exit = plan.exits[block.index()];
        for &successor in &data.successors {
            let (next, entry) = (&lir.blocks[successor], plan.entries[successor.index()]);
            if next.is_landing {
                continue;
            }
            let (inst, phase, frequency) = match data.successors.len() {
                1 => (data.insts.end - 1, Phase::LeaveBlock, data.frequency),
                _ => (next.insts.start, Phase::EnterBlock, next.frequency),
            };
            let start = gap_position(next.insts.start);
            let first_move = plan.moves.len();
            let carry = |plan: &mut Plan, value: VReg, to: Home| {
                let register = exit.find(value);
                let from = register.map_or(Home::Memory(value), Home::Register);
                let is_clean = register.is_none_or(|register| exit.clean.contains(register));
                let is_parallel = plan.moves.len() > first_move;
                if from != to {
                    plan.moves.push(Move { inst, phase, is_parallel, value, from, to, is_clean });
                }
            };

            for (register, vreg) in entry.iter() {
                let stays = exit.occupied.contains(register) && exit.values[register.index()] == vreg;
                if !stays && liveness.interval(vreg).defined_at != start {
                    carry(plan, vreg, Home::Register(register));
                }
            }
            let dirty_on_entry = entry.occupied - entry.clean;
            for register in (exit.occupied - exit.clean).iter() {
                let vreg = exit.values[register.index()];
                let stays_dirty = dirty_on_entry.contains(register) && entry.values[register.index()] == vreg;
                if !stays_dirty
                    && liveness.is_live_in(vreg, start)
                    && entry.find(vreg).is_none_or(|register| entry.clean.contains(register))
                {
                    carry(plan, vreg, Home::Memory(vreg));
                    plan.count_store(vreg, frequency);
                }
            }
            for (&input, &phi) in lir.list(data.arguments).iter().zip(lir.list(next.parameters)) {
                carry(plan, input, plan.defined_in[phi.index()].map_or(Home::Memory(phi), Home::Register));
            }
        }
    }
}

/// Drops the stores that slots and spill positions made needless, and turns the rest into a sequence.
pub fn order_moves(lir: &Lir, spills: &Spills, moves: &mut [Move]) -> Vec<Edit> {
    moves.sort_by_key(|step| (step.inst, step.phase));
    let locate = |home| match home {
        Home::Register(register) => Location::Register(register),
        Home::Memory(vreg) if lir.is_constant(vreg) => Location::Constant(vreg),
        Home::Memory(vreg) => Location::Slot(spills.slots[vreg.index()]),
        Home::Outgoing(word) => Location::Outgoing(word),
    };
    let cells = Register::COUNT + spills.slot_count as usize;
    let mut sequencer = Sequencer {
        pending: Vec::new(),
        readers: vec![0; cells],
        writer: vec![None; cells],
        edits: Vec::with_capacity(moves.len()),
    };
    for group in moves.chunk_by(|_, next| next.is_parallel) {
        for step in group {
            let (from, to) = (locate(step.from), locate(step.to));
            let is_stored = step.is_clean
                || spills.is_stored_at_definition[step.value.index()] && step.phase != Phase::StoreDefinition;
            if from != to && !(is_stored && to == locate(Home::Memory(step.value))) {
                sequencer.pending.push(Edit {
                    inst: step.inst,
                    kind: EditKind::Move,
                    ty: lir.ty(step.value),
                    from,
                    to,
                });
            }
        }
        sequencer.flush();
    }
    sequencer.edits
}

struct Sequencer {
    pending: Vec<Edit>,
    /// For each register and slot, how many pending moves read it, and which one writes it.
    readers: Vec<u32>,
    writer: Vec<Option<u32>>,
    edits: Vec<Edit>,
}

/// Constants are never written, and outgoing words never read, so neither can hold a move up.
fn cell(location: Location) -> Option<usize> {
    match location {
        Location::Register(register) => Some(register.index()),
        Location::Slot(slot) => Some(Register::COUNT + slot as usize),
        Location::Outgoing(_) | Location::Constant(_) => None,
    }
}

impl Sequencer {
    fn flush(&mut self) {
        if self.pending.len() <= 1 {
            return self.edits.append(&mut self.pending);
        }
        for (index, edit) in (0..).zip(&self.pending) {
            cell(edit.from).into_iter().for_each(|from| self.readers[from] += 1);
            cell(edit.to).into_iter().for_each(|to| self.writer[to] = Some(index));
        }
        for index in 0..self.pending.len() {
            let mut next = match cell(self.pending[index].to) {
                Some(to) => self.take_if_unread(to),
                None => Some(self.pending[index]),
            };
            while let Some(edit) = next {
                self.edits.push(edit);
                next = cell(edit.from).and_then(|from| {
                    self.readers[from] -= 1;
                    self.take_if_unread(from)
                });
            }
        }
        for index in 0..self.pending.len() {
            self.break_cycle(self.pending[index].to);
        }
        self.pending.clear();
    }

    fn take_if_unread(&mut self, cell: usize) -> Option<Edit> {
        let index = self.writer[cell].take_if(|_| self.readers[cell] == 0)?;
        Some(self.pending[index as usize])
    }

    /// Emits the cycle through `start`, if there still is one.
    fn break_cycle(&mut self, start: Location) {
        let (first, mut next) = (self.edits.len(), start);
        while let Some(to) = cell(next)
            && let Some(index) = self.writer[to].take()
        {
            self.readers[to] = 0;
            self.edits.push(self.pending[index as usize]);
            next = self.pending[index as usize].from;
        }
        let is_gpr = |location| matches!(location, Location::Register(register) if register.class() == Class::Integer);
        let cycle = &mut self.edits[first..];
        let Some(&last) = cycle.last() else { return };
        if cycle.iter().all(|edit| is_gpr(edit.to)) {
            cycle.iter_mut().for_each(|edit| edit.kind = EditKind::Swap);
            self.edits.pop();
            return;
        }
        let scratch = Location::Register(Register::SCRATCH);
        cycle[cycle.len() - 1].from = scratch;
        for edit in
            cycle.iter_mut().filter(|edit| matches!((edit.from, edit.to), (Location::Slot(_), Location::Slot(_))))
        {
            edit.kind = EditKind::MoveThroughStack;
        }
        self.edits.insert(first, Edit { to: scratch, ..last });
    }
}
