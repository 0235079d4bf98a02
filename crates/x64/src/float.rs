//! Instructions on SSE registers. Those that start with `v` are the three-operand forms, and need AVX.
//!
//! None touches the upper half of a 256-bit register, so the two kinds mix at no cost.

use crate::encode::{Bytes, Opcode, Vex};
use crate::{Assembler, Gpr, GprOrMem, Mem, Size, Xmm, XmmOrMem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The integer size with as many bits.
    pub const fn size(self) -> Size {
        match self {
            Precision::Single => Size::Dword,
            Precision::Double => Size::Qword,
        }
    }

    const fn scalar_prefix(self) -> u8 {
        match self {
            Precision::Single => 0xf3,
            Precision::Double => 0xf2,
        }
    }

    const fn scalar(self, code: u32) -> Opcode {
        Opcode::new(code).prefix(self.scalar_prefix())
    }
}

/// Scalar arithmetic, by opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Sqrt = 0x0f51,
    Add = 0x0f58,
    Mul = 0x0f59,
    /// From the given precision to the other.
    Convert = 0x0f5a,
    Sub = 0x0f5c,
    /// The hardware's, which gives the second operand for NaNs and for two zeros.
    Min = 0x0f5d,
    Div = 0x0f5e,
    /// The hardware's, like `Min`.
    Max = 0x0f5f,
}

/// Logic on all 128 bits, by opcode. Without AVX, a memory operand must be aligned to 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitwiseOp {
    And = 0x0f54,
    /// `!first & second`
    AndNot = 0x0f55,
    Or = 0x0f56,
    Xor = 0x0f57,
}

/// The predicates of [`Assembler::float_mask`], by encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatTest {
    Equal = 0,
    /// Also true if either is NaN.
    NotEqual = 4,
    /// Neither is NaN.
    Ordered = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    Down,
    Up,
    TowardZero,
}

impl Assembler {
    /// Copies a whole register, or loads a scalar.
    #[inline]
    pub fn float_mov(&mut self, precision: Precision, dst: Xmm, src: impl Into<XmmOrMem>) {
        let src = src.into();
        let opcode = if matches!(src, XmmOrMem::Xmm(_)) { Opcode::new(0x0f28) } else { precision.scalar(0x0f10) };
        self.sse(opcode, dst, src);
    }

    pub fn float_store(&mut self, precision: Precision, dst: Mem, src: Xmm) {
        self.sse(precision.scalar(0x0f11), src, dst.into());
    }

    /// Stores 16 bytes at any alignment.
    pub fn store128(&mut self, dst: Mem, src: Xmm) {
        self.sse(Opcode::new(0x0f11), src, dst.into());
    }

    /// `movd` or `movq`.
    pub fn mov_to_xmm(&mut self, size: Size, dst: Xmm, src: Gpr) {
        self.emit(Opcode::new(0x0f6e).prefix(0x66).sized(size), dst as u8, GprOrMem::Gpr(src), Bytes::NONE);
    }

    /// `movd` or `movq`.
    pub fn mov_from_xmm(&mut self, size: Size, dst: Gpr, src: Xmm) {
        self.emit(Opcode::new(0x0f7e).prefix(0x66).sized(size), src as u8, GprOrMem::Gpr(dst), Bytes::NONE);
    }

    /// `dst = dst op src`, or `dst = op src` for `Sqrt` and `Convert`.
    pub fn float_op(&mut self, op: FloatOp, precision: Precision, dst: Xmm, src: impl Into<XmmOrMem>) {
        self.sse(precision.scalar(op as u32), dst, src.into());
    }

    /// `dst = first op second`. For `Sqrt` and `Convert`, `first` only gives the upper bits.
    pub fn vfloat_op(&mut self, op: FloatOp, precision: Precision, dst: Xmm, first: Xmm, second: impl Into<XmmOrMem>) {
        let vex = Vex { prefix: precision.scalar_prefix(), code: op as u32, wide: false };
        self.emit_vex(vex, dst as u8, first as u8, second.into(), Bytes::NONE);
    }

    pub fn bitwise(&mut self, op: BitwiseOp, dst: Xmm, src: impl Into<XmmOrMem>) {
        self.sse(Opcode::new(op as u32), dst, src.into());
    }

    pub fn vbitwise(&mut self, op: BitwiseOp, dst: Xmm, first: Xmm, second: impl Into<XmmOrMem>) {
        let vex = Vex { prefix: 0, code: op as u32, wide: false };
        self.emit_vex(vex, dst as u8, first as u8, second.into(), Bytes::NONE);
    }

    pub fn zero_xmm(&mut self, dst: Xmm) {
        self.bitwise(BitwiseOp::Xor, dst, dst);
    }

    /// `ucomiss` or `ucomisd`: sets the flags as an unsigned comparison does. A NaN sets zero, parity and carry.
    pub fn float_compare(&mut self, precision: Precision, first: Xmm, second: impl Into<XmmOrMem>) {
        let prefix = if precision == Precision::Double { 0x66 } else { 0 };
        self.sse(Opcode::new(0x0f2e).prefix(prefix), first, second.into());
    }

    /// `cmpss` or `cmpsd`: makes `dst` all ones if the test holds of it and `src`, and else zero.
    pub fn float_mask(&mut self, test: FloatTest, precision: Precision, dst: Xmm, src: impl Into<XmmOrMem>) {
        self.emit(precision.scalar(0x0fc2), dst as u8, src.into(), Bytes::one(test as u8));
    }

    /// Converts a signed integer of `size`. It keeps the upper bits of `dst`, and so waits for them.
    pub fn int_to_float(&mut self, precision: Precision, size: Size, dst: Xmm, src: impl Into<GprOrMem>) {
        self.emit(precision.scalar(0x0f2a).sized(size), dst as u8, src.into(), Bytes::NONE);
    }

    /// Converts toward zero. NaN and values out of range give the least integer.
    pub fn truncate_to_int(&mut self, size: Size, precision: Precision, dst: Gpr, src: impl Into<XmmOrMem>) {
        self.emit(precision.scalar(0x0f2c).sized(size), dst as u8, src.into(), Bytes::NONE);
    }

    /// Needs SSE4.1.
    pub fn round(&mut self, rounding: Rounding, precision: Precision, dst: Xmm, src: impl Into<XmmOrMem>) {
        const NO_INEXACT_EXCEPTION: u8 = 8;
        let opcode = Opcode::new(0x0f3a0a + precision as u32).prefix(0x66);
        self.emit(opcode, dst as u8, src.into(), Bytes::one(rounding as u8 | NO_INEXACT_EXCEPTION));
    }

    /// `sum = first * second + sum`, rounded once. Needs FMA.
    pub fn fma(&mut self, precision: Precision, sum: Xmm, first: Xmm, second: impl Into<XmmOrMem>) {
        let vex = Vex { prefix: 0x66, code: 0x0f38b9, wide: precision == Precision::Double };
        self.emit_vex(vex, sum as u8, first as u8, second.into(), Bytes::NONE);
    }

    /// `ldmxcsr`
    pub fn load_mxcsr(&mut self, src: Mem) {
        self.emit(Opcode::new(0x0fae), 2, GprOrMem::Mem(src), Bytes::NONE);
    }

    /// `stmxcsr`
    pub fn store_mxcsr(&mut self, dst: Mem) {
        self.emit(Opcode::new(0x0fae), 3, GprOrMem::Mem(dst), Bytes::NONE);
    }

    fn sse(&mut self, opcode: Opcode, register: Xmm, rm: XmmOrMem) {
        self.emit(opcode, register as u8, rm, Bytes::NONE);
    }
}
