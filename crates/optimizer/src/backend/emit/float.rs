//! Floating point, with three operands where the CPU has AVX.

use dewar_host::{Arg, SCRATCH, floats};
use dewar_x64::{CpuFeatures, FloatOp, Packed, Precision, Size, VectorUnit};

use super::Emitter;
use crate::backend::lir::{Extreme, Op};

impl Emitter<'_> {
    pub fn float(&mut self, op: Op, args: &[Arg]) {
        let CpuFeatures { avx, float_unit: unit, .. } = self.input.cpu;
        match (op, args) {
            (Op::Float(float, precision), &[dst, a, b]) if avx => {
                self.out.asm.vfloat_op(float, precision, dst.xmm(), a.xmm(), b.xmm_or_mem());
            }
            (Op::Float(float, precision), &[dst, a, b]) => {
                let other = self.start_from(op, precision.size(), dst, a, b);
                floats::operate(&mut self.out.asm, unit, float, precision, dst.xmm(), other.xmm_or_mem());
            }
            (Op::Bitwise(bitwise), &[dst, a, b]) if avx => self.out.asm.vbitwise(bitwise, dst.xmm(), a.xmm(), b.xmm()),
            (Op::Bitwise(bitwise), &[dst, a, b]) => {
                let other = self.start_from(op, Size::Qword, dst, a, b);
                self.out.asm.bitwise(bitwise, dst.xmm(), other.xmm());
            }
            (Op::FloatUnary(float, precision), &[dst, a]) => {
                self.break_dependence(dst, a);
                floats::operate(&mut self.out.asm, unit, float, precision, dst.xmm(), a.xmm_or_mem());
            }
            (Op::Round(rounding, precision), &[dst, a]) => {
                self.break_dependence(dst, a);
                self.out.asm.round(rounding, precision, dst.xmm(), a.xmm_or_mem());
            }
            (Op::IntegerToFloat(precision, size), &[dst, a]) => {
                floats::from_integer(&mut self.out.asm, unit, precision, size, dst.xmm(), a.gpr_or_mem());
            }
            (Op::FloatExtreme(extreme, precision), &[dst, temp, a, b]) => {
                let float = if extreme == Extreme::Min { FloatOp::Min } else { FloatOp::Max };
                floats::extreme(&mut self.out.asm, float, precision, dst.xmm(), temp.xmm(), [a.xmm(), b.xmm()]);
            }
            (Op::Fma(precision), &[dst, a, b, addend]) => {
                self.out.copy(precision.size(), dst, addend);
                self.out.asm.fma(precision, dst.xmm(), a.xmm(), b.xmm_or_mem());
            }
            (Op::FloatToInteger(size, precision), &[dst, a]) => {
                floats::to_integer(&mut self.out.asm, unit, size, precision, dst.gpr(), a.xmm());
            }
            (Op::FloatOrdering(nan, precision), &[dst, a, b]) => {
                floats::ordering(&mut self.out.asm, unit, precision, nan, dst.gpr(), [a.xmm(), b.xmm()]);
            }
            (Op::FloatSelect(predicate, precision), &[dst, a, b, yes, no]) => {
                let mask = Arg::Xmm(SCRATCH);
                let compare = if precision == Precision::Double { Packed::Cmppd } else { Packed::Cmpps };
                self.out.asm.packed(VectorUnit::Sse2, compare, [mask, a, b].map(Arg::xmm), predicate as u8);
                for (op, first, second) in [(Packed::Pxor, yes, no), (Packed::Pand, dst, mask), (Packed::Pxor, dst, no)]
                {
                    self.out.asm.packed(VectorUnit::Sse2, op, [dst, first, second].map(Arg::xmm), 0);
                }
            }
            (Op::FloatCompare(precision), &[a, b]) => {
                floats::compare(&mut self.out.asm, unit, precision, a.xmm(), b.xmm_or_mem())
            }
            _ => unreachable!("{op:?} does not take {args:?}"),
        }
    }

    /// Scalar instructions keep the rest of their destination, and would wait for whatever wrote it last.
    fn break_dependence(&mut self, dst: Arg, src: Arg) {
        if dst != src {
            self.out.asm.zero_xmm(dst.xmm());
        }
    }
}
