//! What is in registers when a block starts. Any answer is correct, since the edges are made to fit it; this one moves
//! splits and reloads out of loops, and onto the colder edges of a merge.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::RegisterFile;
use super::liveness::{NEVER, gap_position};
use super::scan::{Loop, Scan};
use crate::backend::lir::{Block, Class, Constraint, Register, RegisterSet, VReg};

/// A value that should start the block in a register.
#[derive(Clone, Copy)]
struct Candidate {
    vreg: VReg,
    /// Where it, or its input, is in the likeliest predecessor.
    inherited: Option<Register>,
    is_phi: bool,
    is_clean: bool,
}

type Candidates = SmallVec<[Candidate; 32]>;

/// What a walk over a loop's hot blocks finds.
struct LoopSummary {
    used: Vec<VReg>,
    call_frequency: f32,
    fixed: RegisterSet,
    peak_pressure: [i32; 2],
}

/// At a merge, edges with up to this share of the runs reload a value even if no use for it is in sight.
const MINOR_SHARE: f32 = 0.3;
/// A block that runs on fewer of its loop's trips has no say in how many registers the loop needs.
const COMMON_SHARE: f32 = 0.1;

const CLASSES: [Class; 2] = [Class::Integer, Class::Float];

impl Scan<'_> {
    pub fn entry_registers(&mut self, block: Block) -> RegisterFile {
        let data = &self.lir.blocks[block];
        let scanned = data.predecessors.iter().copied().filter(|&predecessor| predecessor < block);
        let likeliest = scanned.max_by_key(|&predecessor| self.lir.blocks[predecessor].frequency.to_bits());
        let Some(likeliest) = likeliest.filter(|_| !data.is_landing) else { return RegisterFile::default() };
        if let Some(end) = data.loop_end {
            return self.enter_loop(block, likeliest, end);
        }
        let inherited = self.inherit(likeliest);
        if data.predecessors.len() == 1 && self.lir.list(data.parameters).is_empty() {
            return inherited;
        }
        self.merge(block, likeliest, &inherited)
    }

    /// The registers of `predecessor`, less the values that do not come this way.
    fn inherit(&self, predecessor: Block) -> RegisterFile {
        let (exit, start) = (&self.plan.exits[predecessor.index()], gap_position(self.inst));
        let mut file = *exit;
        for (register, vreg) in exit.iter() {
            if self.expiry(vreg, start) <= start || self.liveness.interval(vreg).defined_at == start {
                file.occupied.remove(register);
            }
        }
        file
    }

    fn merge(&mut self, block: Block, likeliest: Block, inherited: &RegisterFile) -> RegisterFile {
        let (lir, start) = (self.lir, gap_position(self.inst));
        let scanned = || lir.blocks[block].predecessors.iter().copied().filter(|&predecessor| predecessor < block);
        let total: f32 = scanned().map(|predecessor| lir.blocks[predecessor].frequency).sum();
        let mut candidates = Candidates::new();
        for (register, vreg) in inherited.iter() {
            let (mut missing, mut is_clean) = (0.0, true);
            for predecessor in scanned() {
                let exit = &self.plan.exits[predecessor.index()];
                match exit.find(vreg) {
                    Some(held_in) => is_clean &= exit.clean.contains(held_in),
                    None => missing += lir.blocks[predecessor].frequency,
                }
            }
            if missing <= MINOR_SHARE * total || !lir.is_constant(vreg) && self.is_wanted_soon(vreg, start) {
                candidates.push(Candidate { vreg, inherited: Some(register), is_phi: false, is_clean });
            }
        }
        for (index, phi) in self.phis(block, likeliest).into_iter().enumerate() {
            let in_slots = scanned().filter(|&predecessor| {
                let input = lir.list(lir.blocks[predecessor].arguments)[index];
                !lir.is_constant(input) && self.plan.exits[predecessor.index()].find(input).is_none()
            });
            let missing: f32 = in_slots.map(|predecessor| lir.blocks[predecessor].frequency).sum();
            if missing <= MINOR_SHARE * total || self.is_wanted_soon(phi.vreg, start) {
                candidates.push(phi);
            }
        }
        self.seat(&candidates, RegisterSet::EMPTY)
    }

    /// Gives the registers to the values that the loop uses most, leaving enough for those that it makes itself.
    fn enter_loop(&mut self, header: Block, likeliest: Block, end: u32) -> RegisterFile {
        let (lir, start) = (self.lir, gap_position(self.inst));
        let summary = self.summarize_loop(header, end);
        let inherited = self.inherit(likeliest);
        // Stores go ahead of the loop if its calls would repeat them.
        let calls_repeat = summary.call_frequency > lir.blocks[likeliest].frequency;

        let mut candidates = self.phis(header, likeliest);
        for (register, vreg) in inherited.iter() {
            if !lir.is_constant(vreg) || self.weights[vreg.index()] > 0.0 {
                let is_clean = calls_repeat || inherited.clean.contains(register);
                candidates.push(Candidate { vreg, inherited: Some(register), is_phi: false, is_clean });
            }
        }
        for &vreg in &summary.used {
            let is_invariant = lir.is_constant(vreg) || self.liveness.is_live_in(vreg, start);
            let repays_load = self.weights[vreg.index()] > lir.blocks[likeliest].frequency;
            if is_invariant && repays_load && inherited.find(vreg).is_none() {
                candidates.push(Candidate { vreg, inherited: None, is_phi: false, is_clean: true });
            }
        }

        let worth = |candidate: &Candidate| {
            let weight = self.weights[candidate.vreg.index()];
            match (candidate.is_phi, lir.is_constant(candidate.vreg)) {
                // A phi in a slot costs a store too.
                (true, _) => 2.0 * weight + 0.25 * self.frequency,
                (false, true) => 0.5 * weight,
                (false, false) => weight,
            }
        };
        candidates.sort_by(|first, second| worth(second).total_cmp(&worth(first)));
        let mut budget = CLASSES.map(|class| {
            let registers = self.lir.allocatable(class).len() as i32;
            let made_inside = summary.peak_pressure[class as usize] - self.liveness.pressure(self.inst, class);
            registers - made_inside.clamp(1, registers / 2)
        });
        candidates.retain(|candidate| {
            let budget = &mut budget[lir.class(candidate.vreg) as usize];
            let is_kept = *budget > 0 && (!calls_repeat || worth(candidate) > summary.call_frequency);
            *budget -= i32::from(is_kept);
            is_kept
        });
        for vreg in summary.used {
            self.weights[vreg.index()] = 0.0;
        }

        let end = gap_position(lir.blocks[Block::from_u32(end - 1)].insts.end);
        let innermost = self.loops.len();
        self.loops.push(Loop { start, end, reserved: summary.fixed });
        let file = self.seat(&candidates, summary.fixed);
        for (register, _) in file.iter().filter(|&(_, vreg)| self.liveness.interval(vreg).defined_at == start) {
            self.loops[innermost].reserved.insert(register);
        }
        file
    }

    fn summarize_loop(&mut self, header: Block, end: u32) -> LoopSummary {
        let lir = self.lir;
        let mut summary =
            LoopSummary { used: Vec::new(), call_frequency: 0.0, fixed: RegisterSet::EMPTY, peak_pressure: [0; 2] };
        for block in (header.as_u32()..end).map(|number| &lir.blocks[Block::from_u32(number)]) {
            let is_common = block.frequency >= COMMON_SHARE * self.frequency;
            let mut has_call = false;
            for index in block.insts.start..block.insts.end {
                let inst = &lir.insts[index as usize];
                has_call |= inst.op.is_call();
                for (_, vreg, role, constraint) in lir.values(inst) {
                    // After a call, a value has to be loaded whatever the header does.
                    if role.is_use() && !has_call {
                        if self.weights[vreg.index()] == 0.0 {
                            summary.used.push(vreg);
                        }
                        self.weights[vreg.index()] += block.frequency.max(f32::MIN_POSITIVE);
                    }
                    if let (Constraint::Fixed(register), true) = (constraint, is_common && !inst.op.is_call()) {
                        summary.fixed.insert(register);
                    }
                }
                for class in CLASSES.into_iter().filter(|_| is_common) {
                    let peak = &mut summary.peak_pressure[class as usize];
                    *peak = self.liveness.pressure(index, class).max(*peak);
                }
            }
            if has_call {
                summary.call_frequency += block.frequency;
            }
        }
        summary.call_frequency = summary.call_frequency.min(self.frequency);
        if self.liveness.next_call(self.inst) == NEVER {
            summary.call_frequency = summary.call_frequency.min(0.5 * self.frequency);
        }
        summary
    }

    fn phis(&self, block: Block, likeliest: Block) -> Candidates {
        let (lir, exit) = (self.lir, &self.plan.exits[likeliest.index()]);
        let pairs = lir.list(lir.blocks[block].parameters).iter().zip(lir.list(lir.blocks[likeliest].arguments));
        pairs
            .map(|(&vreg, &input)| Candidate { vreg, inherited: exit.find(input), is_phi: true, is_clean: false })
            .collect()
    }

    /// Leaves each candidate where it is if it can, then finds the others a register while there are any.
    fn seat(&mut self, candidates: &[Candidate], avoided: RegisterSet) -> RegisterFile {
        let mut file = RegisterFile::default();
        let mut unseated = Candidates::new();
        for &candidate in candidates {
            match candidate.inherited.filter(|&register| !(file.occupied | avoided).contains(register)) {
                Some(register) => file.put(register, candidate.vreg, candidate.is_clean),
                None => unseated.push(candidate),
            }
        }
        for Candidate { vreg, is_clean, .. } in unseated {
            let available = self.lir.allocatable(self.lir.class(vreg)) - file.occupied;
            if let Some(register) = self.choose(vreg, (available - avoided).or_else(available), RegisterSet::EMPTY) {
                file.put(register, vreg, is_clean);
            }
        }
        for (register, vreg) in file.iter() {
            if self.liveness.interval(vreg).defined_at == gap_position(self.inst) {
                self.phi_hints[vreg.index()] = Some(register);
                self.note_definition(vreg, register);
            }
        }
        file
    }
}
