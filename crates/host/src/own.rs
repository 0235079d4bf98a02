//! Dewar's own runtime as the optimizer's [`Target`]: the layouts of [`abi`] and the code of [`sequences`].

use dewar_classfile::Kind;
use dewar_x64::{AluOp, Cond, Gpr, Mem, Size};

use crate::abi::{self, Helper, Leaf, Stub, class, method, object, thread};
use crate::code::{CompiledCode, Symbol, osr_primitive, osr_reference};
use crate::layout::{
    Abi, Barriers, Convention, HashField, ObjectLayout, RecordByte, RecordLayout, Routine, Stored, Word,
};
use crate::output::{Arg, Output, Sequence};
use crate::sequences::{self, Allocation, ClassOperand, thread_field};
use crate::target::{OsrSlot, Target};

pub struct OwnTarget;

const ABI: Abi = Abi {
    objects: ObjectLayout {
        class: object::CLASS,
        fields: object::FIELDS,
        array_length: object::ARRAY_LENGTH,
        array_bases: [object::array_base(Kind::Int), object::array_base(Kind::Long)],
        hash: HashField { offset: object::STATUS, kind: Kind::Int, shift: object::HASH_SHIFT, mask: -1, displaced: 0 },
        has_statics_in_mirror: false,
    },
    records: RecordLayout {
        base: 0,
        shift: 0,
        mirror: Word::direct(class::MIRROR),
        component: Word::direct(class::COMPONENT),
        in_mirror: Stored::Direct,
        covers_primitives: true,
        state: RecordByte { offset: class::STATE, bits: class::INITIALIZED },
        secondary: class::SECONDARY,
        has_direct_display: true,
        finalizer_flag: RecordByte { offset: class::HAS_FINALIZER, bits: 1 },
    },
    calls: Convention {
        integer_arguments: abi::INTEGER_ARGUMENTS,
        passes_addresses: false,
        links_by_bytecode: false,
        reserved: &[Gpr::Rbp],
        has_frame_pointer: true,
        scratch_words: 0,
        helpers_keep_registers: true,
        polls_at_entry: true,
        poll_needs_temp: false,
        after_osr: None,
    },
    barriers: Barriers { needs_temp: false, logs_references: false },
    current_thread: Word::direct(thread::CURRENT_THREAD),
    carrier_thread: Word::direct(thread::CARRIER_THREAD),
    scoped_value_cache: Word::direct(thread::SCOPED_VALUE_CACHE),
    leaves: Leaf::ALL,
    null_guard_bytes: abi::NULL_GUARD_BYTES,
    faults_reach_traps: false,
    embeds_objects: false,
    has_stand_ins: true,
    heeds_notices: false,
};

impl Target for OwnTarget {
    fn abi(&self) -> &Abi {
        &ABI
    }

    fn prologue(&self, out: &mut Output, code: &CompiledCode) {
        if code.frame_size > 0 {
            sequences::check_large_frame(&mut out.asm, code.frame_size);
            out.asm.push(Gpr::Rbp);
            out.asm.mov(Size::Qword, Gpr::Rbp, Gpr::Rsp);
            out.asm.alu_imm(AluOp::Sub, Size::Qword, Gpr::Rsp, code.frame_size as i32);
        }
    }

    fn emit(&self, out: &mut Output, sequence: Sequence) {
        let asm = &mut out.asm;
        match sequence {
            Sequence::Subtype { class, wanted, temps } => {
                sequences::search_secondary_supertypes(asm, class, wanted.gpr(), temps)
            }
            Sequence::SharedSubtype { temp: Some(temp) } => sequences::is_subtype(asm, temp),
            Sequence::SharedSubtype { temp: None } => sequences::is_secondary_subtype(asm),
            Sequence::MarkObject { object, scratch, .. } => sequences::mark_object_card(asm, object, scratch),
            Sequence::MarkCell { cell, scratch, .. } => sequences::mark_cell_card(asm, cell, scratch),
            Sequence::Allocate { allocation, class, dst, temp } => out.with_slow_path(sequence, |out, slow| {
                let operand =
                    if let Arg::Gpr(class) = class { ClassOperand::Register(class) } else { ClassOperand::Relocated };
                let field = sequences::allocate(&mut out.asm, allocation, operand, dst, temp, slow);
                if let (Some(offset), Arg::Sym(symbol)) = (field, class) {
                    out.relocate(offset, symbol);
                }
            }),
            Sequence::Lock { object, temps } => {
                out.with_slow_path(sequence, |out, slow| sequences::lock(&mut out.asm, object, temps, slow))
            }
            Sequence::Unlock { object, temps } => {
                out.with_slow_path(sequence, |out, slow| sequences::unlock(&mut out.asm, object, temps, slow))
            }
            Sequence::Poll { .. } => compare_stack(out, sequence, thread::POLL),
            Sequence::CheckStack => compare_stack(out, sequence, thread::STACK_LIMIT),
            Sequence::Call { method, dispatch } => call(out, method, dispatch),
            Sequence::Helper { helper, words, result } => call_helper(out, helper, &words, result),
            Sequence::Leaf(leaf) => sequences::call_leaf(asm, leaf),
            Sequence::Deoptimize => call_helper(out, Helper::Deoptimize, &[], None),
            Sequence::Return => {
                pop_frame(out);
                out.asm.ret();
            }
            Sequence::Unwind => {
                pop_frame(out);
                out.asm.jmp_indirect(thread_field(Stub::ThrowAtCaller.offset()));
            }
            Sequence::LoadObject { .. } | Sequence::Log(_) | Sequence::Routine(_) | Sequence::MayFault { .. } => {
                unreachable!("this runtime does not ask for {sequence:?}")
            }
        }
    }

    fn slow_path(&self, out: &mut Output, sequence: Sequence) {
        match sequence {
            Sequence::Allocate { allocation, class, dst, .. } => {
                let mut array = |length| call_helper(out, Helper::NewArray, &[class, length], Some(dst));
                match allocation {
                    Allocation::FixedArray { length, .. } => array(Arg::Imm(length as i32)),
                    Allocation::Array { length, .. } => array(Arg::Gpr(length)),
                    _ => call_helper(out, Helper::NewInstance, &[class], Some(dst)),
                }
            }
            Sequence::Lock { object, .. } => call_helper(out, Helper::Lock, &[Arg::Gpr(object)], None),
            Sequence::Unlock { object, .. } => call_helper(out, Helper::Unlock, &[Arg::Gpr(object)], None),
            Sequence::Poll { .. } | Sequence::CheckStack => call_helper(out, Helper::Poll, &[], None),
            _ => unreachable!("{sequence:?} has no slow path"),
        }
    }

    fn finish(&self, _: &mut Output) {}

    fn osr_word(&self, slot: OsrSlot, locals: u32) -> Word {
        Word::direct(match slot {
            OsrSlot::Local(local, Kind::Reference) => osr_reference(local),
            OsrSlot::Local(local, kind) => osr_primitive(local, kind),
            OsrSlot::Monitor { index, .. } => osr_reference(locals + index),
        })
    }

    /// The stand-ins for JDK methods are reached by ordinary calls.
    fn routine(&self, _: &[u8], _: &[u8], _: &[u8]) -> Option<Routine> {
        None
    }

    fn thread_field_names(&self) -> Vec<(i32, String)> {
        let words = [
            (thread::POLL, "poll"),
            (thread::TLAB_TOP, "allocation top"),
            (thread::TLAB_END, "allocation end"),
            (thread::STACK_LIMIT, "stack limit"),
            (thread::LOCK_TOP, "lock stack top"),
            (thread::CURRENT_THREAD, "current thread"),
        ];
        let helpers = Helper::ALL.iter().map(|entry| (entry.offset(), format!("helper {entry:?}")));
        let stubs = Stub::ALL.iter().map(|entry| (entry.offset(), format!("stub {entry:?}")));
        let leaves = Leaf::ALL.iter().map(|entry| (entry.offset(), format!("leaf {entry:?}")));
        words
            .into_iter()
            .map(|(offset, name)| (offset, name.into()))
            .chain(helpers)
            .chain(stubs)
            .chain(leaves)
            .collect()
    }
}

fn pop_frame(out: &mut Output) {
    if out.frame_size > 0 {
        out.asm.leave();
    }
}

fn compare_stack(out: &mut Output, sequence: Sequence, limit: i32) {
    out.with_slow_path(sequence, |out, slow| {
        out.asm.alu(AluOp::Cmp, Size::Qword, Gpr::Rsp, thread_field(limit));
        out.jump(Some(Cond::Below), slow);
    });
}

fn call(out: &mut Output, record: Arg, dispatch: bool) {
    let cell = if dispatch { method::DISPATCH } else { method::ENTRY };
    if let Arg::Sym(symbol) = record {
        let offset = out.asm.mov_imm32_patchable(Gpr::Rax, cell as u32);
        out.relocate(offset, symbol);
    } else if cell != 0 {
        out.asm.alu_imm(AluOp::Add, Size::Dword, Gpr::Rax, cell);
    }
    if dispatch {
        sequences::probe_interface_table(&mut out.asm);
    }
    out.asm.call_indirect(Mem::base(Gpr::Rax, 0));
    out.safepoint();
}

/// Like [`sequences::call_helper_with`], for words that may also be constants or in slots.
fn call_helper(out: &mut Output, helper: Helper, words: &[Arg], result: Option<Gpr>) {
    let mut pushed = helper.words().max(words.len()).max(usize::from(result.is_some()));
    for _ in words.len()..pushed {
        out.asm.push(Gpr::Rax);
    }
    for &word in words.iter().rev() {
        match word {
            Arg::Imm(value) => out.asm.push_imm(value),
            Arg::Sym(symbol) => push_symbol(out, symbol),
            _ => out.asm.push(word.gpr_or_mem()),
        }
    }
    sequences::call_helper(&mut out.asm, helper);
    out.safepoint();
    if let Some(result) = result {
        out.asm.pop(result);
        pushed -= 1;
    }
    if pushed > 0 {
        out.asm.alu_imm(AluOp::Add, Size::Qword, Gpr::Rsp, 8 * pushed as i32);
    }
}

fn push_symbol(out: &mut Output, symbol: Symbol) {
    // Only a large number gets a four-byte field.
    out.asm.push_imm(i32::MAX);
    let offset = out.asm.offset() - 4;
    out.asm.patch(offset, &[0; 4]);
    out.relocate(offset, symbol);
}
