//! The scan itself: one forward walk that gives every operand a place, and splits intervals to make room.

use cranelift_entity::EntityRef;
use dewar_x64::Gpr;

use super::RegisterFile;
use super::liveness::{Liveness, NEVER, after_position, gap_position, inst_at, read_position, write_position};
use crate::backend::lir::{Block, Class, Constraint, Inst, Lir, Register, RegisterSet, Role, VReg};

/// How many of a value's next uses, or of the phis that it flows through, a decision looks at.
const LOOKAHEAD: usize = 4;
/// A use that runs at least this often beside the current block is about as hot.
const AS_HOT_SHARE: f32 = 0.4;

/// A place, before slots have numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Register(Register),
    /// The value's slot, or its constant.
    Memory(VReg),
    Outgoing(u16),
}

/// The order of the moves that share a gap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    EnterBlock,
    StoreDefinition,
    Operands,
    LeaveBlock,
}

#[derive(Clone, Copy)]
pub struct Move {
    pub inst: u32,
    pub phase: Phase,
    /// Happens at once with the move before it.
    pub is_parallel: bool,
    pub value: VReg,
    pub from: Home,
    pub to: Home,
    /// The value is already in its own slot.
    pub is_clean: bool,
}

pub struct Plan {
    pub moves: Vec<Move>,
    pub operand_registers: Vec<Option<Register>>,
    pub site_registers: Vec<RegisterFile>,
    pub entries: Vec<RegisterFile>,
    pub exits: Vec<RegisterFile>,
    /// The register that each value is defined in; `None` for a phi that starts in its slot.
    pub defined_in: Vec<Option<Register>>,
    /// How often each value would be stored, if that were done at its evictions. Negative if it never is.
    pub eviction_frequency: Vec<f32>,
}

impl Plan {
    pub fn count_store(&mut self, vreg: VReg, frequency: f32) {
        let total = &mut self.eviction_frequency[vreg.index()];
        *total = total.max(0.0) + frequency;
    }
}

#[derive(Clone, Copy)]
pub struct Loop {
    pub start: u32,
    pub end: u32,
    /// The registers of its phis, and those that its instructions insist on: passing values should keep out of them.
    pub reserved: RegisterSet,
}

pub struct Scan<'a> {
    pub lir: &'a Lir,
    pub liveness: &'a Liveness,
    pub plan: Plan,
    pub file: RegisterFile,
    /// The loops around the current block, innermost last.
    pub loops: Vec<Loop>,
    /// For a phi, its register, or that of an input while it has none yet.
    pub phi_hints: Vec<Option<Register>>,
    /// How often the loop being entered uses each value; otherwise zero.
    pub weights: Vec<f32>,
    pub inst: u32,
    pub frequency: f32,
    block_end: u32,
    register_of: Vec<Option<Register>>,
    /// Where each register's value dies or enters a hole.
    expires: [u32; Register::COUNT],
}

pub fn scan(lir: &Lir, liveness: &Liveness) -> Plan {
    let plan = Plan {
        moves: Vec::with_capacity(lir.insts.len()),
        operand_registers: vec![None; lir.operands.len()],
        site_registers: vec![RegisterFile::default(); lir.sites.len()],
        entries: Vec::with_capacity(lir.blocks.len()),
        exits: Vec::with_capacity(lir.blocks.len()),
        defined_in: vec![None; lir.vregs.len()],
        eviction_frequency: vec![-1.0; lir.vregs.len()],
    };
    let mut scan = Scan {
        lir,
        liveness,
        plan,
        file: RegisterFile::default(),
        loops: Vec::new(),
        phi_hints: vec![None; lir.vregs.len()],
        weights: vec![0.0; lir.vregs.len()],
        inst: 0,
        frequency: 1.0,
        block_end: 0,
        register_of: vec![None; lir.vregs.len()],
        expires: [0; Register::COUNT],
    };
    for block in lir.blocks.keys() {
        scan.block(block);
    }
    scan.plan
}

impl Scan<'_> {
    fn block(&mut self, block: Block) {
        let data = &self.lir.blocks[block];
        (self.inst, self.frequency) = (data.insts.start, data.frequency);
        self.block_end = gap_position(data.insts.end);
        let start = gap_position(self.inst);
        while self.loops.pop_if(|innermost| innermost.end <= start).is_some() {}
        let entry = self.entry_registers(block);
        self.release(self.file.occupied);
        for (register, vreg) in entry.iter() {
            self.assign(register, vreg, entry.clean.contains(register), start);
        }
        self.plan.entries.push(entry);
        for index in data.insts.start..data.insts.end {
            self.inst = index;
            self.instruction(&self.lir.insts[index as usize]);
        }
        self.plan.exits.push(self.file);
    }

    fn instruction(&mut self, inst: &Inst) {
        let lir = self.lir;
        let site = inst.site.map(|site| (site, &lir.sites[site]));
        if let Some(handler) = site.and_then(|(_, data)| data.handler) {
            self.store_values_of(handler);
        }
        let fixed = self.place_fixed_operands(inst);

        let (mut inputs, mut late_inputs) = (RegisterSet::EMPTY, RegisterSet::EMPTY);
        for (_, vreg, role, constraint) in lir.values(inst) {
            if let (true, true, Some(register)) = (role.is_use(), is_free(constraint), self.register_of[vreg.index()]) {
                inputs.insert(register);
            }
        }
        let mut tied = RegisterSet::EMPTY;
        for (index, vreg, role, constraint) in lir.values(inst) {
            if role.is_use() && is_free(constraint) {
                let register = self.register_of[vreg.index()].or_else(|| self.reload(vreg, constraint, fixed | inputs));
                self.plan.operand_registers[index] = register;
                let Some(register) = register else { continue };
                inputs.insert(register);
                match role {
                    Role::LateUse => late_inputs.insert(register),
                    Role::TiedUse => tied.insert(register),
                    _ => {}
                }
            }
        }

        let dying = self.expiring_by(write_position(self.inst)) - late_inputs;
        let mut taken = fixed | late_inputs;
        for (index, vreg, role, constraint) in lir.values(inst) {
            if !role.is_use() && is_free(constraint) {
                let class = lir.class(vreg);
                let (blocked, reusable) =
                    if role == Role::Temp { (taken | inputs, RegisterSet::EMPTY) } else { (taken, dying) };
                self.vacate_hint(vreg, blocked | inputs);
                let available = (self.free(class) | (reusable & self.lir.allocatable(class))) - blocked;
                let register = self.choose(vreg, available, tied).unwrap_or_else(|| self.evict_one(class, blocked));
                self.plan.operand_registers[index] = Some(register);
                taken.insert(register);
            }
        }

        if let Some((site, data)) = site {
            if !data.is_early {
                self.release(dying & self.file.occupied);
            }
            self.plan.site_registers[site.index()] = self.file;
        }
        self.release(dying & self.file.occupied);
        for (index, vreg, role, _) in lir.values(inst) {
            if let (Role::Def, Some(register)) = (role, self.plan.operand_registers[index]) {
                self.assign(register, vreg, false, write_position(self.inst));
                self.note_definition(vreg, register);
            }
        }
        self.release(self.expiring_by(after_position(self.inst)));
    }

    /// Clears the registers that the instruction names or destroys, and fills those that it reads. Returns them all.
    fn place_fixed_operands(&mut self, inst: &Inst) -> RegisterSet {
        let lir = self.lir;
        let (mut written, mut read, mut has_outgoing) = (inst.op.clobbers(), RegisterSet::EMPTY, false);
        // Registers that already hold what they must, and registers whose value is also wanted somewhere else.
        let (mut in_place, mut also_free) = (RegisterSet::EMPTY, RegisterSet::EMPTY);
        for (index, vreg, role, constraint) in lir.values(inst) {
            let current = self.register_of[vreg.index()];
            match constraint {
                Constraint::Fixed(register) => {
                    self.plan.operand_registers[index] = Some(register);
                    if role.is_use() {
                        read.insert(register)
                    } else {
                        written.insert(register)
                    }
                    if role.is_use() && current == Some(register) {
                        in_place.insert(register);
                    }
                }
                Constraint::Outgoing(_) => has_outgoing = true,
                _ => current.into_iter().for_each(|register| also_free.insert(register)),
            }
        }
        let fixed = written | read;
        if fixed.is_empty() && !has_outgoing {
            return fixed;
        }

        let first_move = self.plan.moves.len();
        for (_, vreg, role, constraint) in lir.values(inst) {
            match constraint {
                Constraint::Fixed(register) if role.is_use() => self.copy(vreg, Home::Register(register)),
                Constraint::Outgoing(word) => self.copy(vreg, Home::Outgoing(word)),
                _ => {}
            }
        }
        let displaced = (self.file.occupied & fixed) - (in_place - written);
        let unneeded = self.expiring_by(write_position(self.inst)) - also_free;
        self.release(displaced & unneeded);
        for register in (displaced - unneeded).iter() {
            let vreg = self.file.values[register.index()];
            match self.choose(vreg, self.free(register.class()) - fixed, RegisterSet::EMPTY) {
                Some(refuge) if !lir.is_constant(vreg) => {
                    let is_clean = self.file.clean.contains(register);
                    self.copy(vreg, Home::Register(refuge));
                    self.release_one(register);
                    self.assign(refuge, vreg, is_clean, read_position(self.inst));
                }
                _ => self.evict(register),
            }
        }
        for later in self.plan.moves.iter_mut().skip(first_move + 1) {
            later.is_parallel = true;
        }
        fixed
    }

    /// Loads a value that is in no register, unless the instruction may as well read its slot.
    fn reload(&mut self, vreg: VReg, constraint: Constraint, blocked: RegisterSet) -> Option<Register> {
        let class = self.lir.class(vreg);
        let available = self.free(class) - blocked;
        let is_optional = constraint == Constraint::Any && !self.lir.is_constant(vreg);
        if is_optional && (available.len() < 2 || !self.is_wanted_soon(vreg, write_position(self.inst))) {
            return None;
        }
        let register =
            self.choose(vreg, available, RegisterSet::EMPTY).unwrap_or_else(|| self.evict_one(class, blocked));
        self.copy(vreg, Home::Register(register));
        self.assign(register, vreg, true, read_position(self.inst));
        Some(register)
    }

    /// Frees the register in which a call wants `vreg`, if the value that is there now would only wait to be evicted.
    fn vacate_hint(&mut self, vreg: VReg, blocked: RegisterSet) {
        let hint = self.liveness.interval(vreg).fixed_hint;
        let Some(hint) = hint.filter(|&hint| (self.file.occupied - blocked).contains(hint)) else { return };
        let (holder, call) = (self.file.values[hint.index()], self.liveness.next_call(self.inst));
        let next_use = self.liveness.uses_from(holder, read_position(self.inst)).first();
        if call < self.block_end && next_use.is_none_or(|next| next.position > call) {
            self.evict(hint);
        }
    }

    /// The unwinder restores no register, so what a handler needs must be in slots.
    fn store_values_of(&mut self, handler: Block) {
        let start = gap_position(self.lir.blocks[handler].insts.start);
        for register in (self.file.occupied - self.file.clean).iter() {
            if self.liveness.is_live_in(self.file.values[register.index()], start) {
                self.store(register);
            }
        }
    }

    /// The best of the available registers: where the value is going, else where a tied input dies, else out of the way.
    pub fn choose(&self, vreg: VReg, available: RegisterSet, tied: RegisterSet) -> Option<Register> {
        /// Not used for arguments, and so seldom hinted.
        const UNCONTESTED: RegisterSet = RegisterSet::of(&[Gpr::Rax, Gpr::Rbx]);
        const LAST_RESORT: RegisterSet = RegisterSet::of(&[Gpr::Rdi, Gpr::Rsi, Gpr::Rdx, Gpr::Rcx]);
        let interval = self.liveness.interval(vreg);
        let phis = std::iter::successors(Some(vreg), |&input| self.liveness.interval(input).phi).take(LOOKAHEAD);
        let mut hints = phis.filter_map(|phi| self.phi_hints[phi.index()]).chain(interval.fixed_hint);
        if let Some(register) = hints.find(|&hint| available.contains(hint)).or((tied & available).first()) {
            return Some(register);
        }
        let reserved = self.loops.last().map_or(RegisterSet::EMPTY, |innermost| innermost.reserved);
        let available = (available - reserved).or_else(available);
        match self.lir.class(vreg) {
            Class::Integer => (available & UNCONTESTED).or_else(available - LAST_RESORT).or_else(available).first(),
            Class::Float => available.last(),
        }
    }

    pub fn note_definition(&mut self, vreg: VReg, register: Register) {
        self.plan.defined_in[vreg.index()] = Some(register);
        if let Some(phi) = self.liveness.interval(vreg).phi {
            self.phi_hints[phi.index()].get_or_insert(register);
        }
    }

    /// Whether a use that is about as hot as this block comes before the next call.
    pub fn is_wanted_soon(&self, vreg: VReg, position: u32) -> bool {
        let next_call = self.liveness.next_call(inst_at(position));
        let mut uses = self.liveness.uses_from(vreg, position).iter().take(LOOKAHEAD);
        uses.any(|next| {
            next.position < next_call && !next.is_phi_input && next.frequency >= AS_HOT_SHARE * self.frequency
        }) || next_call == NEVER && self.first_use_in_loop(vreg).is_some()
    }

    /// For a value from outside the innermost loop, its first use inside.
    fn first_use_in_loop(&self, vreg: VReg) -> Option<u32> {
        let innermost = self.loops.last()?;
        let is_invariant = self.lir.is_constant(vreg) || self.liveness.interval(vreg).defined_at < innermost.start;
        let first = self.liveness.uses_from(vreg, innermost.start).first()?.position;
        (is_invariant && first < innermost.end).then_some(first)
    }

    /// How little is lost by evicting a register: the distance to its next use, stretched if that use is cold.
    fn eviction_merit(&self, register: Register) -> f32 {
        const BEYOND_LOOP: f32 = 1e5;
        const UNUSED: f32 = 1e30;
        let (vreg, here) = (self.file.values[register.index()], read_position(self.inst));
        let loop_end = self.loops.last().map_or(NEVER, |innermost| innermost.end);
        let ahead = self.liveness.uses_from(vreg, here).iter().take(LOOKAHEAD).map(|next| {
            let distance = (next.position - here) as f32 + if next.position >= loop_end { BEYOND_LOOP } else { 1.0 };
            distance * (self.frequency / next.frequency).clamp(1.0, 1e6)
        });
        let around = self.first_use_in_loop(vreg).zip(self.loops.last());
        let around = around.map(|(first, innermost)| (innermost.end - here + first - innermost.start) as f32);
        let distance = ahead.chain(around).fold(UNUSED, f32::min);
        if self.file.clean.contains(register) { 2.0 * distance } else { distance }
    }

    fn evict_one(&mut self, class: Class, blocked: RegisterSet) -> Register {
        let candidates = (self.lir.allocatable(class) - blocked).iter();
        let victim = candidates.max_by_key(|&register| self.eviction_merit(register).to_bits());
        let victim = victim.expect("no instruction needs every register");
        self.evict(victim);
        victim
    }

    fn evict(&mut self, register: Register) {
        if !self.file.clean.contains(register) {
            self.store(register);
        }
        self.release_one(register);
    }

    fn store(&mut self, register: Register) {
        let vreg = self.file.values[register.index()];
        self.copy(vreg, Home::Memory(vreg));
        self.plan.count_store(vreg, self.frequency);
        self.file.clean.insert(register);
    }

    fn copy(&mut self, value: VReg, to: Home) {
        let from = self.register_of[value.index()].map_or(Home::Memory(value), Home::Register);
        let (inst, phase) = (self.inst, Phase::Operands);
        self.plan.moves.push(Move { inst, phase, is_parallel: false, value, from, to, is_clean: false });
    }

    /// Where a value that is wanted at `position` may leave its register. A constant stays for its later uses.
    pub fn expiry(&self, vreg: VReg, position: u32) -> u32 {
        if !self.lir.is_constant(vreg) {
            return self.liveness.live_until(vreg, position);
        }
        let last_use = self.liveness.uses(vreg).last().map_or(0, |last| last.position + 1);
        let loop_end = self.first_use_in_loop(vreg).and(self.loops.last()).map_or(0, |innermost| innermost.end + 1);
        last_use.max(loop_end)
    }

    fn assign(&mut self, register: Register, vreg: VReg, is_clean: bool, position: u32) {
        self.file.put(register, vreg, is_clean);
        self.register_of[vreg.index()] = Some(register);
        self.expires[register.index()] = self.expiry(vreg, position);
    }

    fn expiring_by(&self, position: u32) -> RegisterSet {
        let mut expiring = RegisterSet::EMPTY;
        for register in self.file.occupied.iter().filter(|register| self.expires[register.index()] <= position) {
            expiring.insert(register);
        }
        expiring
    }

    fn release(&mut self, registers: RegisterSet) {
        registers.iter().for_each(|register| self.release_one(register));
    }

    fn release_one(&mut self, register: Register) {
        self.register_of[self.file.values[register.index()].index()] = None;
        self.file.occupied.remove(register);
        self.file.clean.remove(register);
    }

    fn free(&self, class: Class) -> RegisterSet {
        self.lir.allocatable(class) - self.file.occupied
    }
}

/// Whether the allocator chooses the operand's place.
fn is_free(constraint: Constraint) -> bool {
    matches!(constraint, Constraint::Register | Constraint::Any)
}
