//! Small improvements that can be seen only once values have their places.
//!
//! - A comparison with zero goes if the instruction that made the value left the same flags.
//! - A comparison goes if the same one was just made, here or at the end of the only predecessor.
//! - A reload of what was just stored reads the register.

use dewar_x64::{AluOp, Cond};

use super::lir::{BlockData, Condition, Inst, Lir, Op, Operand};
use super::regalloc::{Allocation, EditKind, Location};

/// Tells, for each instruction, whether it can be left out.
pub fn run(lir: &Lir, allocation: &mut Allocation, is_enabled: bool) -> Vec<bool> {
    let mut needless = vec![false; lir.insts.len()];
    if !is_enabled {
        return needless;
    }
    forward_stores(allocation);
    for block in lir.blocks.values() {
        for index in block.insts.start..block.insts.end {
            let inst = &lir.insts[index as usize];
            if matches!(inst.op, Op::Compare(_) | Op::FloatCompare(_)) && inst.site.is_none() {
                needless[index as usize] = flags_setter(lir, allocation, block, index).is_some_and(|setter| {
                    let is_repeated = !needless[setter] && repeats(lir, &lir.insts[setter], inst);
                    is_repeated
                        || tests_result(lir, allocation, &lir.insts[setter], inst, lir.insts[index as usize + 1].op)
                });
            }
        }
    }
    needless
}

fn forward_stores(allocation: &mut Allocation) {
    let edits = allocation.edits_mut();
    for index in 1..edits.len() {
        let (store, load) = (edits[index - 1], &mut edits[index]);
        if let (EditKind::Move, Location::Register(_), Location::Slot(_)) = (store.kind, store.from, store.to)
            && (load.inst, load.kind, load.from) == (store.inst, EditKind::Move, store.to)
        {
            load.from = store.from;
        }
    }
}

/// The instruction whose flags are still there at instruction `index`, if it is near.
fn flags_setter(lir: &Lir, allocation: &Allocation, block: &BlockData, index: u32) -> Option<usize> {
    // Only making a constant can change the flags.
    let keeps_flags =
        |inst| !allocation.edits_before(inst).iter().any(|edit| matches!(edit.from, Location::Constant(_)));
    let previous = match block.predecessors[..] {
        _ if index > block.insts.start => index - 1,
        [only] => lir.blocks[only].insts.end - 1,
        _ => return None,
    };
    let is_jump = matches!(lir.insts[previous as usize].op, Op::Guard(_) | Op::Branch(_));
    keeps_flags(index).then_some((previous - u32::from(is_jump)) as usize)
}

fn repeats(lir: &Lir, earlier: &Inst, later: &Inst) -> bool {
    let operands = |inst: &Inst| &lir.operands[inst.operands.range()];
    let reads_memory = |operand: &Operand| matches!(operand, Operand::Memory { .. } | Operand::Relative { .. });
    earlier.op == later.op && operands(earlier) == operands(later) && !operands(later).iter().any(reads_memory)
}

fn tests_result(lir: &Lir, allocation: &Allocation, setter: &Inst, compare: &Inst, reader: Op) -> bool {
    let &[Operand::Value { vreg, .. }, Operand::Immediate(0)] = &lir.operands[compare.operands.range()] else {
        return false;
    };
    let tests_equality = matches!(
        reader,
        Op::Branch(condition) | Op::Guard(condition) | Op::Select(condition, _)
            if matches!(condition, Condition::Flags(Cond::Equal | Cond::NotEqual))
    );
    let place = |offset| allocation.operand(lir, setter.operands.start as usize + offset);
    let sets_flags = match setter.op {
        Op::Alu(AluOp::And | AluOp::Or | AluOp::Xor, _) => true,
        Op::Alu(AluOp::Sub, _) => tests_equality,
        // In place it is not a `lea`.
        Op::Add(_) => tests_equality && place(0) == place(1),
        _ => false,
    };
    sets_flags && lir.values(setter).next().is_some_and(|(_, result, ..)| result == vreg)
}
