//! Division by a constant, as multiplication by its scaled reciprocal (Granlund and Montgomery).

use super::Emit;
use super::algebra::Rules;
use crate::ir::{Op, Type, Value};

/// The smallest `(multiplier, shift)` such that `n * multiplier >> shift` is `n / divisor` for every `n` of up to
/// `precision` bits, with `shift` at least `min_shift`. The multiplier has up to `precision + 1` bits.
fn reciprocal(divisor: u64, precision: u32, min_shift: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    (min_shift..128)
        .map(|shift| ((1 << shift) / divisor + 1, shift))
        .find(|&(multiplier, shift)| multiplier * divisor - (1 << shift) <= 1 << (shift - precision))
        .expect("a shift of the precision plus the divisor's width always does")
}

impl<E: Emit> Rules<'_, E> {
    pub(super) fn divide(&mut self, op: Op, a: Value, divisor: i64) -> Option<Value> {
        let is_signed = matches!(op, Op::Div | Op::Rem);
        let is_natural = self.is_natural(a);
        if divisor == 0 || !is_signed && divisor < 0 {
            return None;
        }
        let magnitude = divisor.unsigned_abs();
        let is_remainder = matches!(op, Op::Rem | Op::UnsignedRem);
        let quotient = if magnitude.is_power_of_two() && (is_natural || !is_signed || magnitude == 1) {
            if is_remainder {
                return Some(self.with(Op::And, a, (magnitude - 1) as i64));
            }
            self.with(Op::Ushr, a, magnitude.ilog2().into())
        } else if !is_signed && !is_natural {
            self.unsigned_quotient(a, magnitude)?
        } else if magnitude.is_power_of_two() {
            self.shift_toward_zero(a, magnitude.ilog2().into())
        } else {
            self.signed_quotient(a, magnitude, is_natural)
        };
        Some(if is_remainder {
            let multiple = self.with(Op::Mul, quotient, magnitude as i64);
            self.make(Op::Sub, &[a, multiple])
        } else if divisor < 0 {
            self.make(Op::Neg, &[quotient])
        } else {
            quotient
        })
    }

    fn shift_toward_zero(&mut self, a: Value, count: i64) -> Value {
        let sign = if count == 1 { a } else { self.with(Op::Shr, a, self.bits() - 1) };
        let bias = self.with(Op::Ushr, sign, self.bits() - count);
        let biased = self.make(Op::Add, &[a, bias]);
        self.with(Op::Shr, biased, count)
    }

    fn signed_quotient(&mut self, a: Value, divisor: u64, is_natural: bool) -> Value {
        let bits = self.bits() as u32;
        let (multiplier, shift) = reciprocal(divisor, bits - 1, bits);
        let floor = if self.ty == Type::Int {
            let mut wide = Rules { out: &mut *self.out, ty: Type::Long };
            let extended = wide.make(Op::Convert, &[a]);
            let product = wide.with(Op::Mul, extended, multiplier as i64);
            let shifted = wide.with(Op::Shr, product, shift.into());
            self.make(Op::Convert, &[shifted])
        } else {
            let mut high = self.with(Op::MulHigh, a, multiplier as i64);
            // A multiplier with its top bit set was read as 2^64 less than it is.
            if multiplier >> 63 != 0 {
                high = self.make(Op::Add, &[high, a]);
            }
            self.with(Op::Shr, high, (shift - 64).into())
        };
        if is_natural {
            return floor;
        }
        let sign = self.with(Op::Shr, a, self.bits() - 1);
        self.make(Op::Sub, &[floor, sign])
    }

    fn unsigned_quotient(&mut self, a: Value, divisor: u64) -> Option<Value> {
        let (multiplier, shift) = reciprocal(divisor, self.bits() as u32, 64);
        let multiplier = u64::try_from(multiplier).ok()? as i64;
        let is_int = self.ty == Type::Int;
        let mut wide = Rules { out: &mut *self.out, ty: Type::Long };
        let extended = if is_int { wide.make(Op::ZeroExtend, &[a]) } else { a };
        let high = wide.with(Op::UnsignedMulHigh, extended, multiplier);
        let quotient = wide.with(Op::Ushr, high, (shift - 64).into());
        Some(if is_int { self.make(Op::Convert, &[quotient]) } else { quotient })
    }
}
