//! The pieces that stubs are assembled from.

use std::mem::offset_of;

use dewar_host::abi::THREAD;
use dewar_host::floats::{self, JAVA_CONTROL_WORD};
use dewar_host::sequences::thread_field;
use dewar_x64::Gpr::*;
use dewar_x64::Size::Qword;
use dewar_x64::{Assembler, Cond, FloatUnit, Gpr, Label, Mem, Precision, Xmm};

use crate::code::anchor::Anchor;
use crate::{Crossing, Thread};

pub(super) fn in_anchor(offset: usize) -> Mem {
    Mem::base(Rbp, offset as i32 - offset_of!(Anchor, caller_frame) as i32)
}

pub(super) fn saved_integer(register: Gpr) -> Mem {
    in_anchor(offset_of!(Anchor, integers) + 8 * register as usize)
}

pub(super) fn saved_float(register: Xmm) -> Mem {
    in_anchor(offset_of!(Anchor, floats) + 8 * register as usize)
}

pub(super) fn in_transfer(offset: usize) -> Mem {
    thread_field((offset_of!(Thread, transfer) + offset) as i32)
}

pub(super) fn anchor_cell() -> Mem {
    thread_field(offset_of!(Thread, anchor) as i32)
}

/// Around C and Rust code, switches between its x87 control word and Java's. With SSE2 it emits nothing.
#[derive(Clone, Copy)]
pub(super) struct ControlWord(pub FloatUnit);

impl ControlWord {
    fn saved() -> Mem {
        thread_field(offset_of!(Thread, native_control_word) as i32)
    }

    pub fn enter_java(self, asm: &mut Assembler) {
        if self.0 == FloatUnit::X87 {
            asm.store_control_word(Self::saved());
            floats::set_control_word(asm, JAVA_CONTROL_WORD);
        }
    }

    pub fn leave_java(self, asm: &mut Assembler) {
        if self.0 == FloatUnit::X87 {
            asm.load_control_word(Self::saved());
        }
    }
}

/// C code may have changed how SSE2 rounds, or made it flush subnormal numbers. Loading costs less than looking.
pub(super) fn load_java_mxcsr(asm: &mut Assembler) {
    asm.load_mxcsr(thread_field(offset_of!(Thread, java_mxcsr) as i32));
}

/// The general registers that a helper saves.
pub(super) fn helper_registers() -> Vec<Gpr> {
    Gpr::ALL.into_iter().filter(|register| ![Rsp, Rbp, THREAD].contains(register)).collect()
}

pub(super) struct Generator {
    pub asm: Assembler,
    /// Unwinds or deoptimizes, with an anchor set.
    pub failure: Label,
    /// The shared part of every helper.
    pub helper: Label,
    pub crossings: Vec<Crossing>,
    pub control_word: ControlWord,
}

impl Generator {
    pub fn start(&mut self) -> Label {
        self.asm.align(16);
        self.asm.here()
    }

    pub fn open_frame(&mut self) {
        self.asm.push(Rbp);
        self.asm.mov(Qword, Rbp, Rsp);
    }

    /// With the frame open, saves these registers in an anchor and publishes it.
    pub fn drop_anchor(&mut self, integers: &[Gpr], floats: &[Xmm]) {
        let asm = &mut self.asm;
        asm.lea(Qword, Rsp, in_anchor(0));
        integers.iter().for_each(|&register| asm.store(Qword, saved_integer(register), register));
        floats.iter().for_each(|&register| asm.float_store(Precision::Double, saved_float(register), register));
        asm.store(Qword, anchor_cell(), Rsp);
        asm.mov(Qword, Rdi, THREAD);
        self.control_word.leave_java(asm);
    }

    pub fn restore(&mut self, integers: &[Gpr], floats: &[Xmm]) {
        integers.iter().for_each(|&register| self.asm.mov(Qword, register, saved_integer(register)));
        floats.iter().for_each(|&register| self.asm.float_mov(Precision::Double, register, saved_float(register)));
        self.control_word.enter_java(&mut self.asm);
        self.asm.leave();
    }

    pub fn call_rust(&mut self, function: *const ()) {
        self.asm.mov_imm(Qword, Rax, function as i64);
        self.asm.call_indirect(Rax);
    }

    pub fn fail_unless_true(&mut self) {
        self.asm.test(dewar_x64::Size::Byte, Rax, Rax);
        self.asm.jcc(Cond::Equal, self.failure);
    }
}
