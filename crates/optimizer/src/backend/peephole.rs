//! Small improvements that can be seen only once values have their places.
//!
//! - A comparison with zero goes if the instruction that made the value left the same flags.
//! - A comparison goes if the same one was just made, here or at the end of the only predecessor.
//! - An extension in place goes if the instruction that made the value left the upper half right.
//! - A reload of what was just stored reads the register.

use cranelift_entity::SecondaryMap;
use dewar_classfile::Kind;
use dewar_x64::{AluOp, Cond, Size};

use super::lir::{BlockData, Condition, Inst, Lir, Op, Operand, VReg};
use super::regalloc::{Allocation, EditKind, Location};

/// Tells, for each instruction, whether it can be left out.
pub fn run(lir: &Lir, allocation: &mut Allocation, is_enabled: bool) -> Vec<bool> {
    let mut needless = vec![false; lir.insts.len()];
    if !is_enabled {
        return needless;
    }
    forward_stores(allocation);
    drop_extensions(lir, allocation, &mut needless);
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

/// How many of the low bits of its result an instruction may set, if that is known to be at most 32.
fn result_bits(op: Op) -> Option<u32> {
    use Op::*;
    match op {
        Set(_) | Load(Kind::Boolean | Kind::Char) => Some(16),
        Load(Kind::Byte | Kind::Short | Kind::Int) => Some(32),
        Add(size) | Alu(_, size) | Mul(size) | Lea(size) | Unary(_, size) | Shift(_, size) | ShiftX(_, size) => {
            (size == Size::Dword).then_some(32)
        }
        _ => None,
    }
}

/// Moves and reloads of a 32-bit value keep its upper half zero, so only its definition matters.
fn drop_extensions(lir: &Lir, allocation: &Allocation, needless: &mut [bool]) {
    let mut bits = SecondaryMap::<VReg, Option<u32>>::new();
    for (inst, needless) in lir.insts.iter().zip(needless) {
        let operands = &lir.operands[inst.operands.range()];
        if let &[Operand::Value { .. }, Operand::Value { vreg: source, .. }] = operands {
            let place = |offset| allocation.operand(lir, inst.operands.start as usize + offset);
            let is_extended = |bits| inst.op == Op::Load(Kind::Int) || inst.op == Op::SignExtend && bits < 32;
            *needless = bits[source].is_some_and(is_extended) && place(0) == place(1);
        }
        if let (Some(count), Some(&Operand::Value { vreg, .. })) = (result_bits(inst.op), operands.first()) {
            bits[vreg] = Some(count);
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
