//! Conditional branches, `goto`, switches and back edges.

use dewar_classfile::{Condition, Kind, NanResult, Operands, Switch};
use dewar_host::abi::Helper;
use dewar_host::baseline::{ProfileKind, linkage};
use dewar_host::floats;
use dewar_host::sequences::call_helper;
use dewar_x64::{AluOp, Cond, Gpr, Label, Mem, Scale, Size, UnaryOp};

use crate::Compiler;
use crate::registers::{SCRATCH, SECOND_SCRATCH, precision};
use crate::stack::{Place, Value};

/// Jump tables wait here, to go after all the instructions.
#[derive(Default)]
pub(crate) struct JumpTables {
    /// Each entry's table and target.
    entries: Vec<(Label, Label)>,
}

impl JumpTables {
    pub fn reset(&mut self) {
        self.entries.clear();
    }
}

fn signed(condition: Condition) -> Cond {
    [Cond::Equal, Cond::NotEqual, Cond::Less, Cond::GreaterEqual, Cond::Greater, Cond::LessEqual][condition as usize]
}

fn unsigned(condition: Condition) -> Cond {
    [Cond::Equal, Cond::NotEqual, Cond::Below, Cond::AboveEqual, Cond::Above, Cond::BelowEqual][condition as usize]
}

impl Compiler {
    pub(crate) fn conditional_branch(&mut self, condition: Condition, operands: Operands, target: usize) {
        let kind = if matches!(operands, Operands::IntAndZero | Operands::Ints) { Kind::Int } else { Kind::Reference };
        let has_two = matches!(operands, Operands::Ints | Operands::References);
        let right = if has_two { self.pop_to_keep(kind) } else { Value::constant(kind, 0) };
        let left = self.pop_to_keep(kind);
        self.flush();
        self.compare_integers(left, right);
        self.branch_if(signed(condition), target);
    }

    /// `lcmp` or a floating-point comparison, and the branch on its result.
    pub(crate) fn compare_and_branch(&mut self, kind: Kind, nan: NanResult, condition: Condition, target: usize) {
        let right = self.pop(kind);
        let left = self.pop(kind);
        self.flush();
        if kind == Kind::Long {
            self.compare_integers(left, right);
            return self.branch_if(signed(condition), target);
        }
        // A NaN compares as below, so when it must count as greater the operands change places.
        let (first, second, condition) =
            if nan == NanResult::Less { (left, right, condition) } else { (right, left, condition.swapped()) };
        let (first, second) = (self.in_xmm(first), self.float_operand(second));
        floats::compare(&mut self.asm, self.mode.float_unit, precision(kind), first, second);
        self.branch_if(unsigned(condition), target);
    }

    /// Sets the flags as `cmp left, right` does.
    pub(crate) fn compare_integers(&mut self, left: Value, right: Value) {
        let size = left.size();
        match (left.place, right.immediate()) {
            (Place::Gpr(register), Some(0)) => self.asm.test(size, register, register),
            (_, Some(immediate)) => {
                let left = self.operand(left);
                self.asm.alu_imm(AluOp::Cmp, size, left, immediate);
            }
            _ => {
                let (left, right) = (self.in_gpr(left), self.operand(right));
                self.asm.alu(AluOp::Cmp, size, left, right);
            }
        }
    }

    fn branch_if(&mut self, cond: Cond, target: usize) {
        if !self.is_plain_edge(target) {
            let counts = self.profiling.then(|| self.record_profile_site(ProfileKind::Branch, 2));
            let not_taken = self.asm.skip_if(cond.negate());
            self.count(counts, 0);
            self.jump(target);
            self.asm.land(not_taken);
            return self.count(counts, 1);
        }
        let label = self.reach(target);
        self.asm.jcc(cond, label);
    }

    /// Whether a branch has nothing to count on its way to `target`.
    fn is_plain_edge(&self, target: usize) -> bool {
        !self.profiling && target > self.bci.into()
    }

    /// Adds one to a word of the profile site at offset `counts`, if there is one.
    fn count(&mut self, counts: Option<i32>, word: usize) {
        if let Some(counts) = counts {
            let profile = self.linkage_field(linkage::PROFILE);
            self.asm.mov(Size::Dword, Gpr::Rax, profile);
            self.asm.unary(UnaryOp::Inc, Size::Dword, Mem::base(Gpr::Rax, counts + 4 * word as i32));
        }
    }

    pub(crate) fn goto(&mut self, target: usize) {
        self.flush();
        self.jump(target);
    }

    fn jump(&mut self, target: usize) {
        let label = self.reach(target);
        if target > self.bci.into() || self.mode.is_uninterruptible {
            return self.asm.jmp(label);
        }
        let counter = self.linkage_field(linkage::COUNTER);
        self.asm.unary(UnaryOp::Dec, Size::Dword, counter);
        self.asm.jcc(Cond::NoSign, label);
        self.record_site();
        self.asm.push_imm(target as i32);
        call_helper(&mut self.asm, Helper::BackEdge);
        self.asm.pop(Gpr::Rax);
        self.asm.jmp_indirect(Gpr::Rax);
    }

    pub(crate) fn switch(&mut self, switch: &Switch<'_>) {
        let key = self.pop(Kind::Int);
        self.flush();
        let key = self.in_index_register(key);
        let edges = || std::iter::once((0, switch.default())).chain(switch.cases());
        let labels: Vec<(i32, Label)> = edges()
            .map(|(key, target)| {
                (key, if self.is_plain_edge(target) { self.reach(target) } else { self.asm.new_label() })
            })
            .collect();
        let (default, cases) = (labels[0].1, &labels[1..]);
        match switch.low() {
            Some(low) if cases.len() > 3 => self.jump_through_table(key, low, cases, default),
            _ => self.search_cases(key, cases, default),
        }

        let counts = self.profiling.then(|| self.record_profile_site(ProfileKind::Switch, labels.len() as u32));
        for (word, ((_, target), &(_, label))) in edges().zip(&labels).enumerate() {
            if !self.is_plain_edge(target) {
                self.asm.bind(label);
                self.count(counts, word);
                self.jump(target);
            }
        }
    }

    fn jump_through_table(&mut self, key: Gpr, low: i32, cases: &[(i32, Label)], default: Label) {
        let asm = &mut self.asm;
        let table = asm.new_label();
        self.jump_tables.entries.extend(cases.iter().map(|&(_, label)| (table, label)));
        if low != 0 {
            asm.alu_imm(AluOp::Sub, Size::Dword, key, low);
        }
        asm.alu_imm(AluOp::Cmp, Size::Dword, key, cases.len() as i32);
        asm.jcc(Cond::AboveEqual, default);
        asm.lea(Size::Qword, SCRATCH, Mem::label(table));
        asm.movsx(Size::Qword, Size::Dword, SECOND_SCRATCH, Mem::indexed(SCRATCH, key, Scale::X4, 0));
        asm.alu(AluOp::Add, Size::Qword, SCRATCH, SECOND_SCRATCH);
        asm.jmp_indirect(SCRATCH);
    }

    /// A binary search that turns linear for the last few cases.
    fn search_cases(&mut self, key: Gpr, cases: &[(i32, Label)], default: Label) {
        if cases.len() <= 4 {
            for &(value, label) in cases {
                self.asm.alu_imm(AluOp::Cmp, Size::Dword, key, value);
                self.asm.jcc(Cond::Equal, label);
            }
            return self.asm.jmp(default);
        }
        let middle = cases.len() / 2;
        let (value, label) = cases[middle];
        let above = self.asm.new_label();
        self.asm.alu_imm(AluOp::Cmp, Size::Dword, key, value);
        self.asm.jcc(Cond::Equal, label);
        self.asm.jcc(Cond::Greater, above);
        self.search_cases(key, &cases[..middle], default);
        self.asm.bind(above);
        self.search_cases(key, &cases[middle + 1..], default);
    }

    pub(crate) fn emit_jump_tables(&mut self) {
        for entries in self.jump_tables.entries.chunk_by(|a, b| a.0 == b.0) {
            self.asm.align(4);
            self.asm.bind(entries[0].0);
            entries.iter().for_each(|&(table, target)| self.asm.table_entry(table, target));
        }
    }
}
