//! What the stubs that call C have in common: leaving Java code, and coming back to it.

use std::mem::offset_of;

use dewar_host::abi::{self, INTEGER_ARGUMENTS, THREAD};
use dewar_host::sequences::thread_field;
use dewar_x64::Gpr::*;
use dewar_x64::Size::{Byte, Qword};
use dewar_x64::{AluOp, Assembler, Cond, Gpr, Mem, Xmm};

use crate::code::anchor::Anchor;
use crate::crossing::generator::{ControlWord, anchor_cell, in_anchor, load_java_mxcsr};
use crate::{Thread, vm};

/// Holds the C function's address.
pub const TARGET: Gpr = R11;

pub fn control_word() -> ControlWord {
    ControlWord(vm().options.compiler.cpu.float_unit)
}

/// One that Java passed to the stub.
pub fn stack_argument(index: usize) -> Mem {
    in_anchor(size_of::<Anchor>() + 8 * index)
}

/// Builds the frame, with room for C's stack arguments. `method` holds the native method, if one is being called.
pub fn open_anchor(asm: &mut Assembler, method: Option<Gpr>, stack_bytes: i32) {
    let native = in_anchor(offset_of!(Anchor, native));
    asm.push(Rbp);
    asm.mov(Qword, Rbp, Rsp);
    asm.lea(Qword, Rsp, in_anchor(0));
    match method {
        Some(register) => asm.store(Qword, native, register),
        None => asm.store_imm(Qword, native, 0),
    }
    asm.store_imm(Qword, in_anchor(offset_of!(Anchor, words)), 0);
    asm.store(Qword, anchor_cell(), Rsp);
    // Java calls with the stack aligned.
    const { assert!(size_of::<Anchor>().is_multiple_of(16)) };
    if stack_bytes > 0 {
        asm.alu_imm(AluOp::Sub, Qword, Rsp, (stack_bytes + 15) & -16);
    }
}

/// If the thread `counts_as_stopped`, it goes on doing so until [`resume`].
pub fn call_target(asm: &mut Assembler, counts_as_stopped: bool) {
    if counts_as_stopped {
        asm.store_imm(Byte, thread_field(Thread::IS_RUNNING_OFFSET), 0);
    }
    asm.call_indirect(TARGET);
    load_java_mxcsr(asm);
}

/// As `Thread::leave_native`: a thread that stops the world sets the poll word before it reads this flag.
pub fn resume(asm: &mut Assembler) {
    extern "C" fn wait_for_resume(thread: &Thread) {
        thread.safepoint();
    }
    asm.store_imm(Byte, thread_field(Thread::IS_RUNNING_OFFSET), 1);
    if Thread::must_fence() {
        asm.store_load_fence();
    }
    asm.alu(AluOp::Cmp, Qword, Rsp, thread_field(abi::thread::POLL));
    let resumed = asm.skip_if(Cond::AboveEqual);
    call_keeping_result(asm, &[THREAD], wait_for_resume as _);
    asm.land(resumed);
}

pub fn return_to_java(asm: &mut Assembler) {
    control_word().enter_java(asm);
    asm.leave();
    asm.ret();
}

/// `arguments` are registers that C preserves.
pub fn call_rust(asm: &mut Assembler, arguments: &[Gpr], function: *const ()) {
    INTEGER_ARGUMENTS.iter().zip(arguments).for_each(|(&register, &argument)| asm.mov(Qword, register, argument));
    asm.mov_imm(Qword, Rax, function as i64);
    asm.call_indirect(Rax);
}

/// Changes `r13` and `r14`.
pub fn call_keeping_result(asm: &mut Assembler, arguments: &[Gpr], function: *const ()) {
    asm.mov(Qword, R13, Rax);
    asm.mov_from_xmm(Qword, R14, Xmm::Xmm0);
    call_rust(asm, arguments, function);
    asm.mov(Qword, Rax, R13);
    asm.mov_to_xmm(Qword, Xmm::Xmm0, R14);
}
