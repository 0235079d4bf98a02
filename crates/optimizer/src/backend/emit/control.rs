//! Jumps, guards, selects, and the ways out of a method.

use dewar_host::sequences::move_if;
use dewar_host::{Arg, Sequence};
use dewar_x64::{Cond, Label, Size};

use super::Emitter;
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
            (Op::Return, ..) => self.sequence(Sequence::Return),
            (Op::Unwind, ..) => self.sequence(Sequence::Unwind),
            (Op::Deoptimize, ..) => self.sequence(Sequence::Deoptimize),
            (Op::Unreachable, ..) => self.out.asm.ud2(),
            (op, ..) => unreachable!("{op:?} does not take {args:?}"),
        }
    }

    fn select(&mut self, condition: Condition, size: Size, dst: Arg, yes: Arg, no: Arg) {
        let (replace_if, first, other) = if dst == yes { (condition.negate(), yes, no) } else { (condition, no, yes) };
        self.out.copy(size, dst, first);
        if let (Condition::Flags(cond), Arg::Gpr(dst)) = (replace_if, dst) {
            return move_if(&mut self.out.asm, self.input.cpu.cmov, cond, size, dst, other.gpr_or_mem());
        }
        let done = self.out.asm.new_label();
        self.jump_if(replace_if.negate(), done);
        self.out.copy(size, dst, other);
        self.out.asm.bind(done);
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
            return self.sequence(Sequence::Return);
        }
        self.out.jump(None, self.label(block));
    }

    fn jump_if(&mut self, condition: Condition, target: Label) {
        match condition {
            Condition::Flags(cond) => self.out.jump(Some(cond), target),
            Condition::FloatEqual => {
                let unordered = self.out.asm.skip_if(Cond::Parity);
                self.out.jump(Some(Cond::Equal), target);
                self.out.asm.land(unordered);
            }
            Condition::FloatNotEqual => {
                self.out.jump(Some(Cond::NotEqual), target);
                self.out.jump(Some(Cond::Parity), target);
            }
        }
    }
}
