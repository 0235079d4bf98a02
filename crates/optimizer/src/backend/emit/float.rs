//! Floating point, with three operands where the CPU has AVX.

use dewar_host::sequences;
use dewar_x64::{BitwiseOp, Cond, FloatOp, Precision, Size, Xmm};

use super::runtime::SlowWork;
use super::{Arg, Emitter};
use crate::backend::lir::{Extreme, Op};

impl Emitter<'_> {
    pub fn float(&mut self, op: Op, args: &[Arg]) {
        let avx = self.input.cpu.avx;
        match (op, args) {
            (Op::Float(float, precision), &[dst, a, b]) if avx => {
                self.asm.vfloat_op(float, precision, dst.xmm(), a.xmm(), b.xmm_or_mem());
            }
            (Op::Float(float, precision), &[dst, a, b]) => {
                let other = self.start_from(op, precision.size(), dst, a, b);
                self.asm.float_op(float, precision, dst.xmm(), other.xmm_or_mem());
            }
            (Op::Bitwise(bitwise), &[dst, a, b]) if avx => self.asm.vbitwise(bitwise, dst.xmm(), a.xmm(), b.xmm()),
            (Op::Bitwise(bitwise), &[dst, a, b]) => {
                let other = self.start_from(op, Size::Qword, dst, a, b);
                self.asm.bitwise(bitwise, dst.xmm(), other.xmm());
            }
            (Op::FloatUnary(float, precision), &[dst, a]) => {
                self.break_dependence(dst, a);
                self.asm.float_op(float, precision, dst.xmm(), a.xmm_or_mem());
            }
            (Op::Round(rounding, precision), &[dst, a]) => {
                self.break_dependence(dst, a);
                self.asm.round(rounding, precision, dst.xmm(), a.xmm_or_mem());
            }
            (Op::IntegerToFloat(precision, size), &[dst, a]) => {
                self.break_dependence(dst, a);
                self.asm.int_to_float(precision, size, dst.xmm(), a.gpr_or_mem());
            }
            (Op::FloatExtreme(extreme, precision), &[dst, a, b]) => {
                let (dst, other) = (dst.xmm(), self.start_from(op, precision.size(), dst, a, b).xmm());
                self.with_slow_path(SlowWork::FloatTie { extreme, precision, dst, other }, |emitter, slow| {
                    emitter.asm.float_compare(precision, dst, other);
                    emitter.jump(Some(Cond::Equal), slow);
                    let float = if extreme == Extreme::Min { FloatOp::Min } else { FloatOp::Max };
                    emitter.asm.float_op(float, precision, dst, other);
                });
            }
            (Op::Fma(precision), &[dst, a, b, addend]) => {
                self.copy(precision.size(), dst, addend);
                self.asm.fma(precision, dst.xmm(), a.xmm(), b.xmm_or_mem());
            }
            (Op::FloatToInteger(size, precision), &[dst, a]) => {
                sequences::float_to_integer(&mut self.asm, size, precision, dst.gpr(), a.xmm());
            }
            (Op::FloatOrdering(nan, precision), &[dst, a, b]) => {
                sequences::float_ordering(&mut self.asm, precision, nan, dst.gpr(), a.xmm(), b.xmm());
            }
            (Op::FloatCompare(precision), &[a, b]) => self.asm.float_compare(precision, a.xmm(), b.xmm_or_mem()),
            _ => unreachable!("{op:?} does not take {args:?}"),
        }
    }

    /// Scalar instructions keep the rest of their destination, and would wait for whatever wrote it last.
    fn break_dependence(&mut self, dst: Arg, src: Arg) {
        if dst != src {
            self.asm.zero_xmm(dst.xmm());
        }
    }

    /// The minimum or maximum of two values that compared equal or unordered, as the flags still say.
    pub fn float_tie(&mut self, extreme: Extreme, precision: Precision, dst: Xmm, other: Xmm) {
        let unordered = self.asm.skip_if(Cond::Parity);
        // They differ at most in the sign of a zero.
        self.asm.bitwise(if extreme == Extreme::Min { BitwiseOp::Or } else { BitwiseOp::And }, dst, other);
        let done = self.asm.skip();
        self.asm.land(unordered);
        self.asm.float_op(FloatOp::Add, precision, dst, other);
        self.asm.land(done);
    }
}
