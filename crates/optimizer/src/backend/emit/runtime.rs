//! Instructions that work with the runtime, whose code comes from the host.

use dewar_host::sequences::Allocation;
use dewar_host::{Arg, Sequence};

use super::Emitter;
use crate::backend::lir::Op;

impl Emitter<'_> {
    pub fn runtime(&mut self, op: Op, args: &[Arg]) {
        let optional = |index: usize| args.get(index).map(|arg| arg.gpr());
        self.sequence(match (op, args) {
            (Op::SharedSubtype, _) => Sequence::SharedSubtype { temp: optional(2) },
            (Op::Subtype, &[class, wanted, first, second]) => {
                Sequence::Subtype { class: class.gpr(), wanted, temps: [first.gpr(), second.gpr()] }
            }
            (Op::MarkObjectCard, &[scratch, object, ..]) => {
                Sequence::MarkObject { object: object.gpr(), scratch: scratch.gpr(), temp: optional(2) }
            }
            (Op::MarkCellCard, &[scratch, cell, ..]) => {
                Sequence::MarkCell { cell: cell.mem(), scratch: scratch.gpr(), temp: optional(2), value: optional(3) }
            }
            (Op::Log, &[reference]) => Sequence::Log(reference),
            (Op::New { bytes }, &[Arg::Gpr(dst), Arg::Gpr(temp), class]) => {
                Sequence::Allocate { allocation: Allocation::Instance { bytes }, class, dst, temp }
            }
            (Op::NewArray(element), &[Arg::Gpr(dst), Arg::Gpr(temp), class, length]) => {
                let allocation = match length {
                    Arg::Imm(length) => Allocation::FixedArray { element, length: length as u32 },
                    _ => Allocation::Array { element, length: length.gpr() },
                };
                Sequence::Allocate { allocation, class, dst, temp }
            }
            (Op::Lock, &[Arg::Gpr(object), Arg::Gpr(a), Arg::Gpr(b)]) => Sequence::Lock { object, temps: [a, b] },
            (Op::Unlock, &[Arg::Gpr(object), Arg::Gpr(a), Arg::Gpr(b)]) => Sequence::Unlock { object, temps: [a, b] },
            (Op::Poll, _) => Sequence::Poll { temp: optional(0) },
            (Op::CheckStack, _) => Sequence::CheckStack,
            (Op::Call { dispatch }, &[method, ..]) => Sequence::Call { method, dispatch },
            (Op::CallHelper(helper) | Op::CallRuntime(helper), &[result, ref words @ ..]) => {
                Sequence::Helper { helper, words: words.into(), result: Some(result.gpr()) }
            }
            (Op::CallLeaf(leaf), _) => Sequence::Leaf(leaf),
            (Op::CallRoutine(routine), _) => Sequence::Routine(routine),
            _ => unreachable!("{op:?} does not take {args:?}"),
        });
    }

    pub fn sequence(&mut self, sequence: Sequence) {
        self.input.target.emit(&mut self.out, sequence);
    }
}
