//! Register allocation: a linear scan over SSA intervals, which are split wherever registers run out.
//!
//! On SSA form, lifetime holes begin and end at the edges of blocks. So the scan keeps no inactive list: a block takes
//! over its predecessor's registers, and a value that comes out of a hole is found where that predecessor left it.
//! Cold blocks come last, so they fit themselves to the hot code and pay for their own spills and reloads.
//!
//! 1. [`liveness`] builds the intervals.
//! 2. [`scan`] gives each operand a place; [`entry`] decides what is in registers at loop headers and merges.
//! 3. [`resolve`] finds the moves on each edge, and orders all parallel moves.
//! 4. [`spills`] stores each spilled value at its definition or at its evictions, whichever is colder, and shares slots.
//! 5. [`check`] replays the result symbolically, with the stack maps.

mod check;
mod entry;
mod liveness;
mod resolve;
mod scan;
mod spills;
#[cfg(test)]
mod tests;

use cranelift_entity::EntityRef;
use dewar_host::RESERVED_SLOT;

pub use check::check;
use liveness::{Liveness, write_position};

use super::lir::{Constraint, Lir, Operand, Register, RegisterSet, Site, Type, VReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    Slot(u32),
    Outgoing(u16),
    /// Nowhere: the value is made from its constant.
    Constant(VReg),
}

/// Where a [`Location::Slot`] is, from `rbp`.
pub fn slot_offset(slot: u32) -> i32 {
    RESERVED_SLOT - 8 - 8 * slot as i32
}

/// A move ahead of instruction `inst`.
#[derive(Clone, Copy, Debug)]
pub struct Edit {
    pub inst: u32,
    pub kind: EditKind,
    pub ty: Type,
    pub from: Location,
    pub to: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EditKind {
    /// May change [`Register::SCRATCH`] if neither side is a register.
    Move,
    /// From slot to slot while the scratch register is taken.
    MoveThroughStack,
    /// Exchanges two general-purpose registers.
    Swap,
}

/// What the registers hold at one point. A value is in one register at most; if it is in none, it is in its slot.
#[derive(Clone, Copy, Default)]
struct RegisterFile {
    values: [VReg; Register::COUNT],
    occupied: RegisterSet,
    /// Registers whose value is in its slot too, or is a constant.
    clean: RegisterSet,
}

impl RegisterFile {
    fn put(&mut self, register: Register, vreg: VReg, is_clean: bool) {
        self.values[register.index()] = vreg;
        self.occupied.insert(register);
        if is_clean { self.clean.insert(register) } else { self.clean.remove(register) }
    }

    fn iter(&self) -> impl Iterator<Item = (Register, VReg)> + '_ {
        self.occupied.iter().map(|register| (register, self.values[register.index()]))
    }

    fn find(&self, vreg: VReg) -> Option<Register> {
        self.iter().find(|&(_, held)| held == vreg).map(|(register, _)| register)
    }
}

pub struct Allocation {
    /// In the order in which they run.
    edits: Vec<Edit>,
    /// For each instruction, the index of its first edit.
    first_edit: Vec<u32>,
    operand_registers: Vec<Option<Register>>,
    site_registers: Vec<RegisterFile>,
    /// For each site, the spilled references whose slots are in use.
    spilled_roots: Vec<(Site, VReg)>,
    slots: Vec<u32>,
    pub slot_count: u32,
}

/// Fails with a value that is used where its definition does not reach.
pub fn allocate(lir: &Lir) -> Result<Allocation, VReg> {
    let liveness = Liveness::compute(lir)?;
    let mut plan = scan::scan(lir, &liveness);
    resolve::connect_blocks(lir, &liveness, &mut plan);
    let spills = spills::place(lir, &liveness, &mut plan);
    let edits = resolve::order_moves(lir, &spills, &mut plan.moves);
    let mut first_edit = vec![0; lir.insts.len() + 1];
    for edit in &edits {
        first_edit[edit.inst as usize + 1] += 1;
    }
    for inst in 1..first_edit.len() {
        first_edit[inst] += first_edit[inst - 1];
    }
    Ok(Allocation {
        edits,
        first_edit,
        spilled_roots: spilled_roots(lir, &liveness, &spills, &plan.site_registers),
        operand_registers: plan.operand_registers,
        site_registers: plan.site_registers,
        slots: spills.slots,
        slot_count: spills.slot_count,
    })
}

fn spilled_roots(lir: &Lir, liveness: &Liveness, spills: &spills::Spills, files: &[RegisterFile]) -> Vec<(Site, VReg)> {
    let sites = (0..).zip(&lir.insts).filter_map(|(index, inst)| Some((write_position(index), inst.site?)));
    let sites: Vec<_> = sites.filter(|&(_, site)| !lir.sites[site].is_trap()).collect();
    let mut roots = Vec::new();
    for &vreg in spills.spilled.iter().filter(|&&vreg| lir.ty(vreg).is_root()) {
        let defined_at = liveness.interval(vreg).defined_at;
        for range in liveness.ranges(vreg) {
            let within = &sites[sites.partition_point(|&(position, _)| position < range.from)..];
            for &(position, site) in within.iter().take_while(|&&(position, _)| position < range.to) {
                let file = &files[site.index()];
                let is_stored = spills.is_stored_at_definition[vreg.index()]
                    || file.find(vreg).is_none_or(|register| file.clean.contains(register));
                if is_stored && position != defined_at {
                    roots.push((site, vreg));
                }
            }
        }
    }
    roots.sort_unstable();
    roots
}

impl Allocation {
    pub fn edits_before(&self, inst: u32) -> &[Edit] {
        &self.edits[self.first_edit[inst as usize] as usize..self.first_edit[inst as usize + 1] as usize]
    }

    pub fn edits_mut(&mut self) -> &mut [Edit] {
        &mut self.edits
    }

    /// Where a [`Operand::Value`] is.
    pub fn operand(&self, lir: &Lir, index: usize) -> Location {
        match (self.operand_registers[index], lir.operands[index]) {
            (Some(register), _) => Location::Register(register),
            (None, Operand::Value { constraint: Constraint::Outgoing(word), .. }) => Location::Outgoing(word),
            (None, Operand::Value { vreg, .. }) => Location::Slot(self.slots[vreg.index()]),
            (None, operand) => unreachable!("{operand:?} is not allocated"),
        }
    }

    /// Where deoptimization finds a value of the site's frames.
    pub fn frame_value(&self, lir: &Lir, site: Site, vreg: VReg) -> Location {
        if lir.is_constant(vreg) {
            return Location::Constant(vreg);
        }
        self.site_registers[site.index()]
            .find(vreg)
            .map_or(Location::Slot(self.slots[vreg.index()]), Location::Register)
    }

    /// Every place that holds a reference which may be read later. At a trap those are just the frames' values, and
    /// one may be visited twice.
    pub fn for_each_root(&self, lir: &Lir, site: Site, mut visit: impl FnMut(Location, Type)) {
        if lir.sites[site].is_trap() {
            for vreg in lir.frame_values(site).filter(|&vreg| lir.ty(vreg).is_root() && !lir.is_constant(vreg)) {
                visit(self.frame_value(lir, site, vreg), lir.ty(vreg));
            }
            return;
        }
        for (register, vreg) in self.site_registers[site.index()].iter().filter(|&(_, vreg)| lir.ty(vreg).is_root()) {
            visit(Location::Register(register), lir.ty(vreg));
        }
        let first = self.spilled_roots.partition_point(|&(other, _)| other < site);
        for &(_, vreg) in self.spilled_roots[first..].iter().take_while(|&&(other, _)| other == site) {
            visit(Location::Slot(self.slots[vreg.index()]), lir.ty(vreg));
        }
    }
}
