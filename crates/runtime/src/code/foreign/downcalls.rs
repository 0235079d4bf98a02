//! Calls from Java to C. `linkToNative` jumps to a stub, whose frame is an [`Anchor`].

use std::mem::offset_of;

use dewar_classfile::Kind;
use dewar_host::abi::{self, ArgumentAssigner, ArgumentLocation, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, THREAD};
use dewar_host::sequences::{object_field, thread_field};
use dewar_x64::Gpr::*;
use dewar_x64::Size::{Byte, Dword, Qword};
use dewar_x64::{AluOp, Assembler, Cond, Gpr, Mem, Precision, Xmm};

use super::{CPlace, CSignature, Direction, shared_stub};
use crate::code::Anchor;
use crate::code::stubs::{ControlWord, anchor_cell, in_anchor, saved_float, saved_integer};
use crate::{Thread, vm};

const TARGET: Gpr = R11;
/// C preserves these two, and Java expects nothing of them.
const RETURN_BUFFER: Gpr = Rbx;
const CAPTURED_STATE: Gpr = R12;

/// The code for a `NativeEntryPoint`, or `None` if there is no room. During a critical call the thread counts as
/// running, so no object moves; only such a call may be given references.
pub fn downcall_stub(signature: CSignature, is_critical: bool) -> Option<usize> {
    shared_stub(if is_critical { Direction::CriticalDown } else { Direction::Down }, signature)
}

pub(super) fn assemble(asm: &mut Assembler, signature: &CSignature, is_critical: bool) {
    let control_word = ControlWord(vm().options.compiler.cpu.float_unit);
    let is_running = thread_field(Thread::IS_RUNNING_OFFSET);
    let stack_ends = signature.arguments.iter().map(|argument| match argument.1 {
        CPlace::Stack(offset) => offset + 8,
        _ => 0,
    });

    asm.push(Rbp);
    asm.mov(Qword, Rbp, Rsp);
    asm.lea(Qword, Rsp, in_anchor(0));
    asm.store_imm(Qword, in_anchor(offset_of!(Anchor, native)), 0);
    asm.store_imm(Qword, in_anchor(offset_of!(Anchor, words)), 0);
    asm.store(Qword, anchor_cell(), Rsp);
    asm.alu_imm(AluOp::Sub, Qword, Rsp, stack_ends.max().unwrap_or(0));
    asm.alu_imm(AluOp::And, Qword, Rsp, -16);
    move_arguments(asm, signature);
    control_word.leave_java(asm);
    if !is_critical {
        asm.store_imm(Byte, is_running, 0);
    }
    asm.call_indirect(TARGET);

    signature.buffered_results(Mem::base(RETURN_BUFFER, 0)).for_each(|(register, cell)| register.store(asm, cell));
    if signature.has(CPlace::CapturedState) {
        call_keeping_result(asm, CAPTURED_STATE, capture_errno as _);
    }
    if !is_critical {
        // As `Thread::leave_native`: a thread that stops the world sets the poll word before it reads this flag.
        asm.mov_imm(Dword, Rcx, 1);
        asm.xchg(Byte, is_running, Rcx);
        asm.alu(AluOp::Cmp, Qword, Rsp, thread_field(abi::thread::POLL));
        let resumed = asm.skip_if(Cond::AboveEqual);
        call_keeping_result(asm, THREAD, wait_for_resume as _);
        asm.land(resumed);
    }
    control_word.enter_java(asm);
    asm.leave();
    asm.ret();
}

/// Goes through the anchor, so that no move overwrites the source of another.
fn move_arguments(asm: &mut Assembler, signature: &CSignature) {
    let mut assigner = ArgumentAssigner::default();
    let mut spill = |kind| match assigner.assign(kind) {
        ArgumentLocation::Integer(index) => {
            asm.store(Qword, saved_integer(INTEGER_ARGUMENTS[index]), INTEGER_ARGUMENTS[index]);
            saved_integer(INTEGER_ARGUMENTS[index])
        }
        ArgumentLocation::Float(index) => {
            asm.float_store(Precision::Double, saved_float(FLOAT_ARGUMENTS[index]), FLOAT_ARGUMENTS[index]);
            saved_float(FLOAT_ARGUMENTS[index])
        }
        ArgumentLocation::Stack(index) => in_anchor(size_of::<Anchor>() + 8 * index),
    };
    let with_offset = |&(kind, _): &(Kind, _)| (spill(kind), (kind == Kind::Reference).then(|| spill(Kind::Long)));
    let sources: Vec<_> = signature.arguments.iter().map(with_offset).collect();

    for (&(kind, place), (source, offset)) in signature.arguments.iter().zip(sources) {
        let register = match place {
            CPlace::Float(_) => {
                place.load(asm, source);
                continue;
            }
            CPlace::Integer(number) => Gpr::ALL[usize::from(number)],
            CPlace::Stack(_) => R10,
            CPlace::Target => TARGET,
            CPlace::ReturnBuffer => RETURN_BUFFER,
            CPlace::CapturedState => CAPTURED_STATE,
        };
        match offset {
            Some(offset) => {
                asm.mov(Dword, register, source);
                asm.lea(Qword, register, object_field(register, 0));
                asm.alu(AluOp::Add, Qword, register, offset);
            }
            None => asm.movsx(Qword, if kind == Kind::Int { Dword } else { Qword }, register, source),
        }
        if let CPlace::Stack(offset) = place {
            asm.store(Qword, Mem::base(Rsp, offset), register);
        }
    }
}

fn call_keeping_result(asm: &mut Assembler, argument: Gpr, function: *const ()) {
    asm.mov(Qword, R13, Rax);
    asm.mov_from_xmm(Qword, R14, Xmm::Xmm0);
    asm.mov(Qword, Rdi, argument);
    asm.mov_imm(Qword, Rax, function as i64);
    asm.call_indirect(Rax);
    asm.mov(Qword, Rax, R13);
    asm.mov_to_xmm(Qword, Xmm::Xmm0, R14);
}

unsafe extern "C" fn capture_errno(state: *mut i32) {
    // SAFETY: the JDK checked that the segment has room for an `int`.
    unsafe { state.write_unaligned(*libc::__errno_location()) }
}

extern "C" fn wait_for_resume(thread: &Thread) {
    thread.safepoint();
}
