//! The machine code of a mount's frame.

use std::mem::offset_of;

use dewar_host::abi::{self, Stub, THREAD};
use dewar_host::sequences::thread_field;
use dewar_x64::Gpr::*;
use dewar_x64::Size::{Dword, Qword};
use dewar_x64::{AluOp, Cond, Label, Mem, Precision, Xmm};

use super::generator::{Generator, helper_registers};
use crate::code::anchor::Anchor;
use crate::code::continuation::{self, MOST_THAWED_BYTES};
use crate::code::mount::Mount;
use crate::code::stubs::ContinuationStubs;

pub(crate) type ContinuationLabels = ContinuationStubs<Label>;

impl ContinuationLabels {
    pub fn bind(self, address: impl Fn(Label) -> usize) -> ContinuationStubs {
        let [enter, returned, thrown, leave, restart] =
            [self.enter, self.returned, self.thrown, self.leave, self.restart].map(address);
        ContinuationStubs { enter, returned, thrown, leave, restart }
    }
}

impl Generator {
    /// The processor would predict a `ret` to go back to the last call, which is never where a switch goes.
    fn jump_back(&mut self) {
        self.asm.pop(Rcx);
        self.asm.jmp_indirect(Rcx);
    }

    /// Calls `function` below the room that thawed frames may take, and pops the frame that it returns.
    fn switch_frames(&mut self, function: *const ()) {
        self.asm.lea(Qword, Rsp, Mem::base(Rbp, -((size_of::<Mount>() + MOST_THAWED_BYTES) as i32)));
        self.asm.mov(Qword, Rdi, THREAD);
        self.call_rust(function);
        self.asm.mov(Qword, Rbp, Rax);
        self.asm.leave();
    }

    /// Puts the caller of the frame that has ended on the stack, keeping the result.
    fn uncover_caller(&mut self) {
        let float_result = Mem::base(Rbp, -((size_of::<Mount>() + MOST_THAWED_BYTES) as i32));
        self.asm.mov(Qword, Rbx, Rax);
        self.asm.lea(Qword, Rsp, float_result);
        self.asm.float_store(Precision::Double, float_result, Xmm::Xmm0);
        self.asm.mov(Qword, Rdi, THREAD);
        self.call_rust(continuation::uncover_caller as _);
        self.asm.float_mov(Precision::Double, Xmm::Xmm0, float_result);
        self.asm.mov(Qword, Rbp, Rax);
        self.asm.leave();
        self.asm.mov(Qword, Rax, Rbx);
    }

    pub(super) fn continuation(&mut self) -> ContinuationLabels {
        let (enter, resumed) = (self.start(), self.asm.new_label());
        self.open_frame();
        self.asm.test(Dword, Rsi, Rsi);
        self.asm.mov(Dword, Rcx, Rdx);
        self.asm.mov(Dword, Rdx, Rdi);
        self.asm.mov(Qword, Rsi, Rbp);
        self.asm.jcc(Cond::NotEqual, resumed);
        self.asm.alu_imm(AluOp::Sub, Qword, Rsp, size_of::<Mount>() as i32);
        self.asm.mov(Dword, Rbx, Rdi);
        self.asm.mov(Qword, Rdi, THREAD);
        self.call_rust(continuation::start as _);
        self.asm.mov(Dword, Rax, Rax);
        self.asm.mov(Dword, Rdi, Rbx);
        self.asm.zero(Rsi);
        self.asm.call_indirect(Mem::base(Rax, abi::method::ENTRY));
        let returned = self.asm.here();
        self.uncover_caller();
        self.jump_back();

        self.asm.bind(resumed);
        self.switch_frames(continuation::resume as _);
        // The result of `doYield`.
        self.asm.zero(Rax);
        self.jump_back();

        let thrown = self.asm.here();
        self.uncover_caller();
        self.asm.jmp_indirect(thread_field(Stub::ThrowAtCaller.offset()));

        let leave = self.asm.here();
        self.asm.leave();
        self.jump_back();

        let restart = self.asm.here();
        let link = Mem::base(Rsp, offset_of!(Anchor, caller_frame) as i32);
        self.asm.store(Qword, link, Rbp);
        self.asm.lea(Qword, Rbp, link);
        self.drop_anchor(&[], &[]);
        self.asm.alu_imm(AluOp::And, Qword, Rsp, -16);
        self.call_rust(continuation::restart as _);
        self.fail_unless_true();
        self.restore(&helper_registers(), &Xmm::ALL);
        self.asm.ret();
        ContinuationStubs { enter, returned, thrown, leave, restart }
    }
}
