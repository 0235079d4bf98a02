//! Jumps, guards, selects, and the ways out of a method.

use dewar_host::abi::Stub;
use dewar_host::sequences::{move_if, thread_field};
use dewar_x64::{Cond, Label, Size};

use super::{Arg, Emitter};
use crate::backend::lir::{Block, Condition, Inst, Op};

impl Emitter<'_> {
    pub fn control(&mut self, block: Block, inst: &Inst, args: &[Arg]) {
        let successors = &self.input.lir.blocks[block].successors;
        match (inst.op, args, inst.site) {
            (Op::Select(condition, size), &[dst, yes, no], _) => self.select(condition, size, dst, yes, no),
            (Op::Guard(condition), _, Some(site)) => {
                let trap = self.trap(site);
                self.jump_if(condition.negate(), trap);
            }
            (Op::Jump | Op::Fork, ..) => self.go_to(successors[0]),
            (Op::Branch(condition), ..) => {
                let (yes, no) = (successors[0], successors[1]);
                let frequency = |block| self.input.lir.blocks[block].frequency;
                // With neither side next, the likelier one should not have to pass two jumps.
                let jumps_to_no = self.is_next(yes) || !self.is_next(no) && frequency(no) > frequency(yes);
                let (condition, taken, other) =
                    if jumps_to_no { (condition.negate(), no, yes) } else { (condition, yes, no) };
                self.jump_if(condition, self.label(taken));
                self.go_to(other);
            }
            (Op::Switch(table), &[key, first, second], _) => {
                self.switch(block, table, key.gpr(), [first.gpr(), second.gpr()])
            }
            (Op::Return, ..) => self.epilogue(),
            (Op::Unwind, ..) => {
                self.pop_frame();
                self.asm.jmp_indirect(thread_field(Stub::ThrowAtCaller.offset()));
            }
            (Op::Deoptimize, _, Some(site)) => self.deoptimize(site),
            (Op::Unreachable, ..) => self.asm.ud2(),
            (op, ..) => unreachable!("{op:?} does not take {args:?}"),
        }
    }

    fn select(&mut self, condition: Condition, size: Size, dst: Arg, yes: Arg, no: Arg) {
        let (replace_if, first, other) = if dst == yes { (condition.negate(), yes, no) } else { (condition, no, yes) };
        self.copy(size, dst, first);
        if let (Condition::Flags(cond), Arg::Gpr(dst)) = (replace_if, dst) {
            return move_if(&mut self.asm, self.input.cpu.cmov, cond, size, dst, other.gpr_or_mem());
        }
        let done = self.asm.new_label();
        self.jump_if(replace_if.negate(), done);
        self.copy(size, dst, other);
        self.asm.bind(done);
    }

    fn is_next(&self, block: Block) -> bool {
        self.next_block == Some(self.layout.targets[block])
    }

    pub fn go_to(&mut self, block: Block) {
        if self.is_next(block) {
            return;
        }
        let first = self.input.lir.blocks[self.layout.targets[block]].insts.start;
        if self.input.lir.insts[first as usize].op == Op::Return && self.input.allocation.edits_before(first).is_empty()
        {
            return self.epilogue();
        }
        self.jump(None, self.label(block));
    }

    fn epilogue(&mut self) {
        self.pop_frame();
        self.asm.ret();
    }

    fn pop_frame(&mut self) {
        if self.has_frame {
            self.asm.leave();
        }
    }

    fn jump_if(&mut self, condition: Condition, target: Label) {
        match condition {
            Condition::Flags(cond) => self.jump(Some(cond), target),
            Condition::FloatEqual => {
                let unordered = self.asm.skip_if(Cond::Parity);
                self.jump(Some(Cond::Equal), target);
                self.asm.land(unordered);
            }
            Condition::FloatNotEqual => {
                self.jump(Some(Cond::NotEqual), target);
                self.jump(Some(Cond::Parity), target);
            }
        }
    }

    /// Jumps, always or on a condition, with the shortest encoding that is known to reach.
    pub fn jump(&mut self, cond: Option<Cond>, target: Label) {
        let mut is_short = false;
        if self.asm.label_offset(target).is_none() {
            is_short = self.short_jumps.as_ref().is_some_and(|short| short[self.forward_jumps.len()]);
            self.forward_jumps.push((self.asm.offset(), target));
        }
        match (cond, is_short) {
            (Some(cond), true) => self.asm.jcc_short(cond, target),
            (Some(cond), false) => self.asm.jcc(cond, target),
            (None, true) => self.asm.jmp_short(target),
            (None, false) => self.asm.jmp(target),
        }
    }
}
