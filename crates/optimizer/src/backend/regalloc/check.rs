//! An independent check of an allocation, which runs the code on names in place of values and uses no liveness.
//!
//! It checks that:
//! - each operand meets its constraint, and shares a register only as its role allows;
//! - each use, frame value and phi finds its value, on every path, despite calls, temporaries and the unwinder;
//! - each root in a stack map holds a reference of the stated form, and is listed once;
//! - no copy of a reference that a stack map leaves out is read after that safepoint.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Allocation, EditKind, Location};
use crate::backend::lir::{Block, Constraint, Inst, Lir, Register, RegisterSet, Role, Site, VReg};

/// The values that a place is known to hold. Phis give one value several names.
type Names = SmallVec<[VReg; 4]>;

#[derive(Clone)]
struct Machine {
    /// Registers, then outgoing words, then slots.
    cells: Vec<Names>,
    first_slot: usize,
}

impl Machine {
    /// Several times as fast as `clone`, which takes a small vector item by item.
    fn copy(&self) -> Machine {
        Machine { cells: self.cells.iter().map(|names| Names::from_slice(names)).collect(), ..*self }
    }

    fn index(&self, location: Location) -> usize {
        match location {
            Location::Register(register) => register.index(),
            Location::Outgoing(word) => Register::COUNT + usize::from(word),
            Location::Slot(slot) => self.first_slot + slot as usize,
            Location::Constant(_) => usize::MAX,
        }
    }

    fn read(&self, location: Location) -> Names {
        match location {
            Location::Constant(vreg) => Names::from_slice(&[vreg]),
            _ => self.cells.get(self.index(location)).map_or_else(Names::new, |names| Names::from_slice(names)),
        }
    }

    fn write(&mut self, location: Location, names: Names) {
        let index = self.index(location);
        self.cells[index] = names;
    }

    fn clear(&mut self, registers: RegisterSet) {
        registers.iter().for_each(|register| self.cells[register.index()].clear());
    }

    fn expect(&self, location: Location, vreg: VReg) -> Result<(), String> {
        let holds = self
            .cells
            .get(self.index(location))
            .map_or(location == Location::Constant(vreg), |names| names.contains(&vreg));
        if holds { Ok(()) } else { Err(format!("{location:?} holds {:?}, not {vreg}", self.read(location))) }
    }

    /// Keeps what `other` agrees with, and tells whether anything was lost.
    fn meet(&mut self, other: &Machine) -> bool {
        let mut changed = false;
        for (names, others) in
            self.cells.iter_mut().zip(&other.cells).filter(|(names, others)| !names.iter().eq(others.iter()))
        {
            let before = names.len();
            names.retain(|name| others.contains(name));
            changed |= names.len() != before;
        }
        changed
    }
}

pub fn check(lir: &Lir, allocation: &Allocation) -> Result<(), String> {
    let first_slot = Register::COUNT + lir.outgoing_words as usize;
    let mut entries: Vec<Option<Machine>> = vec![None; lir.blocks.len()];
    entries[0] = Some(Machine { cells: vec![Names::new(); first_slot + allocation.slot_count as usize], first_slot });
    // Knowledge only shrinks on the way to the fixed point, so an early failure is a real one.
    let mut work = std::collections::BTreeSet::from([(0, Block::new(0))]);
    while let Some((_, block)) = work.pop_first() {
        let Some(mut machine) = entries[block.index()].as_ref().map(Machine::copy) else { continue };
        let data = &lir.blocks[block];
        let mut unwound = None;
        for index in data.insts.start..data.insts.end {
            apply_edits(allocation, index, &mut machine);
            let inst = &lir.insts[index as usize];
            step(lir, allocation, inst, &mut machine, &mut unwound)
                .map_err(|fault| format!("{block}, instruction {index} ({:?}): {fault}", inst.op))?;
        }
        for &successor in &data.successors {
            let next = &lir.blocks[successor];
            let mut arriving =
                if next.is_landing { unwound.clone().ok_or("no site leads to a landing")? } else { machine.copy() };
            let (inputs, phis) = (lir.list(data.arguments), lir.list(next.parameters));
            if inputs.len() != phis.len() || data.successors.len() > 1 && next.predecessors.len() > 1 {
                return Err(format!("the edge from {block} to {successor} is malformed"));
            }
            for names in arriving.cells.iter_mut().filter(|names| !phis.is_empty() && !names.is_empty()) {
                let renamed: Names =
                    inputs.iter().zip(phis).filter(|(input, _)| names.contains(input)).map(|pair| *pair.1).collect();
                names.retain(|name| !phis.contains(name));
                names.extend(renamed);
            }
            let changed = match &mut entries[successor.index()] {
                Some(known) => known.meet(&arriving),
                unknown => unknown.replace(arriving).is_none(),
            };
            if changed {
                work.insert((next.rank, successor));
            }
        }
    }
    Ok(())
}

fn apply_edits(allocation: &Allocation, inst: u32, machine: &mut Machine) {
    for edit in allocation.edits_before(inst) {
        let names = machine.read(edit.from);
        match (edit.kind, edit.from, edit.to) {
            (EditKind::Swap, ..) => machine.write(edit.from, machine.read(edit.to)),
            (EditKind::MoveThroughStack, ..) | (_, Location::Register(_), _) | (_, _, Location::Register(_)) => {}
            (EditKind::Move, ..) => machine.write(Location::Register(Register::SCRATCH), Names::new()),
        }
        machine.write(edit.to, names);
    }
    machine.write(Location::Register(Register::SCRATCH), Names::new());
}

fn step(
    lir: &Lir,
    allocation: &Allocation,
    inst: &Inst,
    machine: &mut Machine,
    unwound: &mut Option<Machine>,
) -> Result<(), String> {
    let operands =
        || lir.values(inst).map(|(index, vreg, role, rule)| (allocation.operand(lir, index), vreg, role, rule));
    let mut written = RegisterSet::EMPTY;
    for (location, vreg, role, constraint) in operands() {
        let is_allowed = match (constraint, location) {
            (Constraint::Fixed(wanted), Location::Register(register)) => wanted == register,
            (Constraint::Register | Constraint::Any, Location::Register(register)) => {
                lir.allocatable(lir.class(vreg)).contains(register)
            }
            (Constraint::Any, Location::Slot(_)) | (Constraint::Outgoing(_), Location::Outgoing(_)) => role.is_use(),
            _ => false,
        };
        if !is_allowed {
            return Err(format!("{vreg} is in {location:?}, against {constraint:?}"));
        }
        if let (false, Location::Register(register)) = (role.is_use(), location) {
            if written.contains(register) {
                return Err(format!("{register:?} is written twice"));
            }
            written.insert(register);
        }
        if role == Role::Temp {
            machine.write(location, Names::new());
        }
    }
    operands()
        .filter(|operand| operand.2.is_use())
        .try_for_each(|(location, vreg, ..)| machine.expect(location, vreg))?;

    if let Some(site) = inst.site.filter(|&site| lir.sites[site].is_early) {
        safepoint(lir, allocation, site, machine)?;
    }
    machine.clear(written | inst.op.clobbers());
    if inst.op.is_call() {
        machine.cells[Register::COUNT..machine.first_slot].iter_mut().for_each(Names::clear);
    }
    if let Some(site) = inst.site.filter(|&site| !lir.sites[site].is_early) {
        safepoint(lir, allocation, site, machine)?;
        if lir.sites[site].handler.is_some() {
            unwound.insert(machine.clone()).clear(RegisterSet::ALL);
        }
    }
    for (location, vreg, role, _) in operands() {
        if role == Role::LateUse {
            machine.expect(location, vreg)?;
        } else if role == Role::Def {
            let stale = machine.cells.iter_mut().filter(|names| names.contains(&vreg));
            stale.for_each(|names| names.retain(|name| *name != vreg));
            machine.write(location, Names::from_slice(&[vreg]));
        }
    }
    Ok(())
}

fn safepoint(lir: &Lir, allocation: &Allocation, site: Site, machine: &mut Machine) -> Result<(), String> {
    let is_trap = lir.sites[site].is_trap();
    let mut roots = Vec::new();
    allocation.for_each_root(lir, site, |location, ty| roots.push((location, ty)));
    let mut is_listed = vec![false; machine.cells.len()];
    for (location, ty) in roots {
        if !machine.read(location).iter().any(|&name| lir.ty(name) == ty) {
            return Err(format!("the root {location:?} holds no {ty:?}"));
        }
        if std::mem::replace(&mut is_listed[machine.index(location)], true) && !is_trap {
            return Err(format!("the root {location:?} is listed twice"));
        }
    }
    for vreg in lir.frame_values(site) {
        let location = allocation.frame_value(lir, site, vreg);
        machine.expect(location, vreg)?;
        if lir.ty(vreg).is_root() && is_listed.get(machine.index(location)) == Some(&false) {
            return Err(format!("{location:?} holds {vreg}, but is no root"));
        }
    }
    if !is_trap {
        for (names, _) in
            machine.cells.iter_mut().zip(is_listed).filter(|(names, is_listed)| !is_listed && !names.is_empty())
        {
            names.retain(|name| !lir.ty(*name).is_root());
        }
    }
    Ok(())
}
