//! Code that works with the runtime: calls, allocation, locks, polls and barriers, and their slow paths.

use dewar_host::Symbol;
use dewar_host::abi::{self, Helper, thread};
use dewar_host::sequences::{self, Allocation, ClassOperand, thread_field};
use dewar_x64::{AluOp, Cond, Gpr, Label, Mem, Size};

use super::{Arg, Emitter};
use crate::backend::lir::{Inst, Op, Site};

pub struct SlowPath {
    entry: Label,
    resume: Label,
    work: SlowWork,
}

/// A call of a helper.
pub struct SlowWork {
    helper: Helper,
    words: [Option<Arg>; 2],
    result: Option<Gpr>,
    site: Option<Site>,
}

impl Emitter<'_> {
    pub fn runtime(&mut self, inst: &Inst, args: &[Arg]) {
        let helper = |helper, words, result| SlowWork { helper, words, result, site: inst.site };
        match (inst.op, args) {
            (Op::Subtype, &[_, _, temp]) => sequences::is_subtype(&mut self.asm, temp.gpr()),
            (Op::Subtype, _) => sequences::is_secondary_subtype(&mut self.asm),
            (Op::SearchSupertypes, &[class, wanted, index, list]) => {
                sequences::search_secondary_supertypes(
                    &mut self.asm,
                    class.gpr(),
                    wanted.gpr(),
                    [index.gpr(), list.gpr()],
                );
            }
            (Op::Fence, _) => self.asm.store_load_fence(),
            (Op::Pause, _) => self.asm.pause(),
            (Op::MarkObjectCard, &[scratch, object]) => {
                sequences::mark_object_card(&mut self.asm, object.gpr(), scratch.gpr())
            }
            (Op::MarkCellCard, &[scratch, cell]) => sequences::mark_cell_card(&mut self.asm, cell.mem(), scratch.gpr()),
            (Op::New { bytes }, &[Arg::Gpr(dst), Arg::Gpr(temp), class]) => {
                self.with_slow_path(helper(Helper::NewInstance, [Some(class), None], Some(dst)), |emitter, slow| {
                    emitter.allocate(Allocation::Instance { bytes }, class, [dst, temp], slow);
                });
            }
            (Op::NewArray(element), &[Arg::Gpr(dst), Arg::Gpr(temp), class, length]) => {
                let allocation = match length {
                    Arg::Imm(length) => Allocation::FixedArray { element, length: length as u32 },
                    _ => Allocation::Array { element, length: length.gpr() },
                };
                self.with_slow_path(
                    helper(Helper::NewArray, [Some(class), Some(length)], Some(dst)),
                    |emitter, slow| {
                        emitter.allocate(allocation, class, [dst, temp], slow);
                    },
                );
            }
            (Op::Lock | Op::Unlock, &[object, Arg::Gpr(first), Arg::Gpr(second)]) => {
                let is_lock = inst.op == Op::Lock;
                let work = helper(if is_lock { Helper::Lock } else { Helper::Unlock }, [Some(object), None], None);
                let sequence = if is_lock { sequences::lock } else { sequences::unlock };
                self.with_slow_path(work, |emitter, slow| {
                    sequence(&mut emitter.asm, object.gpr(), [first, second], slow)
                });
            }
            (Op::Poll | Op::CheckStack, _) => {
                self.with_slow_path(helper(Helper::Poll, [None; 2], None), |emitter, slow| {
                    let limit = if inst.op == Op::Poll { thread::POLL } else { thread::STACK_LIMIT };
                    emitter.asm.alu(AluOp::Cmp, Size::Qword, Gpr::Rsp, thread_field(limit));
                    emitter.jump(Some(Cond::Below), slow);
                })
            }
            (Op::Call { cell }, &[method, ..]) => {
                if let Arg::Sym(symbol) = method {
                    let offset = self.asm.mov_imm32_patchable(Gpr::Rax, cell as u32);
                    self.relocate(offset, symbol);
                } else if cell != 0 {
                    self.asm.alu_imm(AluOp::Add, Size::Dword, Gpr::Rax, cell);
                }
                if cell == abi::method::DISPATCH {
                    sequences::probe_interface_table(&mut self.asm);
                }
                self.asm.call_indirect(Mem::base(Gpr::Rax, 0));
                self.safepoints.extend(inst.site.map(|site| (self.asm.offset(), site)));
            }
            (Op::CallHelper(helper), &[result, ref words @ ..]) => {
                self.call_helper(helper, words, Some(result.gpr()), inst.site)
            }
            (Op::CallLeaf(leaf), _) => sequences::call_leaf(&mut self.asm, leaf),
            (op, _) => unreachable!("{op:?} does not take {args:?}"),
        }
    }

    /// Emits `fast`, which may jump to the label that it is given to have `work` done in its place.
    pub fn with_slow_path(&mut self, work: SlowWork, fast: impl FnOnce(&mut Self, Label)) {
        let entry = self.asm.new_label();
        fast(self, entry);
        self.slow_paths.push(SlowPath { entry, resume: self.asm.here(), work });
    }

    pub fn slow_path(&mut self, path: SlowPath) {
        self.asm.bind(path.entry);
        let SlowWork { helper, words, result, site } = path.work;
        let words: smallvec::SmallVec<[Arg; 2]> = words.into_iter().flatten().collect();
        self.call_helper(helper, &words, result, site);
        self.jump(None, path.resume);
    }

    fn allocate(&mut self, allocation: Allocation, class: Arg, [dst, temp]: [Gpr; 2], slow: Label) {
        let operand =
            if let Arg::Gpr(register) = class { ClassOperand::Register(register) } else { ClassOperand::Relocated };
        if let (Some(offset), Arg::Sym(symbol)) =
            (sequences::allocate(&mut self.asm, allocation, operand, dst, temp, slow), class)
        {
            self.relocate(offset, symbol);
        }
    }

    /// Like [`sequences::call_helper_with`], for words that may also be constants or in slots.
    fn call_helper(&mut self, helper: Helper, words: &[Arg], result: Option<Gpr>, site: Option<Site>) {
        let mut pushed = helper.words().max(words.len()).max(usize::from(result.is_some()));
        for _ in words.len()..pushed {
            self.asm.push(Gpr::Rax);
        }
        for &word in words.iter().rev() {
            match word {
                Arg::Imm(value) => self.asm.push_imm(value),
                Arg::Sym(symbol) => self.push_symbol(symbol),
                _ => self.asm.push(word.gpr_or_mem()),
            }
        }
        sequences::call_helper(&mut self.asm, helper);
        self.safepoints.extend(site.map(|site| (self.asm.offset(), site)));
        if let Some(result) = result {
            self.asm.pop(result);
            pushed -= 1;
        }
        if pushed > 0 {
            self.asm.alu_imm(AluOp::Add, Size::Qword, Gpr::Rsp, 8 * pushed as i32);
        }
    }

    fn push_symbol(&mut self, symbol: Symbol) {
        // Only a large number gets a four-byte field.
        self.asm.push_imm(i32::MAX);
        let offset = self.asm.offset() - 4;
        self.asm.patch(offset, &[0; 4]);
        self.relocate(offset, symbol);
    }
}
