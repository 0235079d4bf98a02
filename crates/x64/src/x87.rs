//! Instructions of the x87 unit, whose registers form a stack. `st0` is its top.

use crate::encode::{Bytes, Opcode};
use crate::{Assembler, GprOrMem, Mem, Precision, Size};

/// How a number lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum X87Format {
    Single,
    Double,
    /// The registers' own 80 bits.
    Extended,
    Int32,
    Int64,
}

impl X87Format {
    pub const fn float(precision: Precision) -> X87Format {
        match precision {
            Precision::Single => X87Format::Single,
            Precision::Double => X87Format::Double,
        }
    }

    pub const fn integer(size: Size) -> X87Format {
        if matches!(size, Size::Qword) { X87Format::Int64 } else { X87Format::Int32 }
    }

    /// The opcode, and its extensions for a load and for a store that pops.
    const fn encoding(self) -> (u32, u8, u8) {
        match self {
            X87Format::Single => (0xd9, 0, 3),
            X87Format::Double => (0xdd, 0, 3),
            X87Format::Extended => (0xdb, 5, 7),
            X87Format::Int32 => (0xdb, 0, 3),
            X87Format::Int64 => (0xdf, 5, 7),
        }
    }
}

/// Instructions on the top of the stack, by encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum X87Op {
    /// This and the next three replace `st0` and `st1` with `st0 op st1`.
    Add = 0xdec1,
    Mul = 0xdec9,
    Sub = 0xdee1,
    Div = 0xdef1,
    Sqrt = 0xd9fa,
    /// One step of `st0 %= st1`. It sets [`X87Op::INCOMPLETE`] in the status word if more are needed.
    PartialRemainder = 0xd9f8,
    /// Copies the status word to `ax`.
    ReadStatus = 0xdfe0,
    /// Compares `st0` with `st1`, setting the flags as [`Assembler::float_compare`] does, and pops.
    CompareAndPop = 0xdfe9,
    Pop = 0xddd8,
}

impl X87Op {
    pub const INCOMPLETE: i32 = 1 << 10;
}

impl Assembler {
    /// `fld` or `fild`: pushes a number, exactly.
    pub fn x87_load(&mut self, format: X87Format, src: Mem) {
        let (code, extension, _) = format.encoding();
        self.x87_memory(code, extension, src);
    }

    /// `fstp` or `fistp`: pops a number, rounding as the control word says. NaN and values out of range give the
    /// least integer.
    pub fn x87_store(&mut self, format: X87Format, dst: Mem) {
        let (code, _, extension) = format.encoding();
        self.x87_memory(code, extension, dst);
    }

    pub fn x87(&mut self, op: X87Op) {
        self.data(&(op as u16).to_be_bytes());
    }

    /// `fldcw`
    pub fn load_control_word(&mut self, src: Mem) {
        self.x87_memory(0xd9, 5, src);
    }

    /// `fnstcw`
    pub fn store_control_word(&mut self, dst: Mem) {
        self.x87_memory(0xd9, 7, dst);
    }

    fn x87_memory(&mut self, code: u32, extension: u8, operand: Mem) {
        self.emit(Opcode::new(code), extension, GprOrMem::Mem(operand), Bytes::NONE);
    }
}
