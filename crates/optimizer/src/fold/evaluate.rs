//! Operations on constants, which are given as in [`Op::Const`].

use std::cmp::Ordering;

use dewar_classfile::Kind;

use crate::ir::{Cond, Op, Ordering3, Rounding, Type};

fn unsigned(ty: Type, bits: i64) -> u64 {
    if ty.is_wide() { bits as u64 } else { u64::from(bits as u32) }
}

/// Every `float` is exactly a `double`.
pub(super) fn as_double(ty: Type, bits: i64) -> f64 {
    if ty == Type::Float { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

pub(super) fn float_bits(ty: Type, value: f64) -> i64 {
    if ty == Type::Float { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
}

/// The result may have stray high bits. `from` is the first argument's type.
pub(super) fn evaluate(op: Op, ty: Type, from: Type, args: &[i64]) -> Option<i64> {
    Some(match (op, args) {
        (Op::Bitcast, &[a]) => a,
        (Op::Convert, &[a]) => convert(from, ty, a),
        (Op::Compare(ordering), &[a, b]) => compare(ordering, from, a, b) as i64,
        _ if from.is_float() => return floating(op, ty, args),
        (_, &[a]) => return unary(op, from, a),
        (_, &[a, b]) => return binary(op, ty, a, b),
        _ => return None,
    })
}

fn convert(from: Type, to: Type, bits: i64) -> i64 {
    match (from.is_float(), to) {
        // Rust's casts saturate and take NaN to 0, as Java's do.
        (true, Type::Int) => (as_double(from, bits) as i32).into(),
        (true, Type::Long) => as_double(from, bits) as i64,
        (true, _) => float_bits(to, as_double(from, bits)),
        (false, Type::Float) => (bits as f32).to_bits().into(),
        (false, Type::Double) => (bits as f64).to_bits() as i64,
        (false, _) => bits,
    }
}

fn compare(ordering: Ordering3, ty: Type, a: i64, b: i64) -> Ordering {
    let floats = || as_double(ty, a).partial_cmp(&as_double(ty, b));
    match ordering {
        Ordering3::Signed => a.cmp(&b),
        Ordering3::Unsigned => unsigned(ty, a).cmp(&unsigned(ty, b)),
        Ordering3::NanLess => floats().unwrap_or(Ordering::Less),
        Ordering3::NanGreater => floats().unwrap_or(Ordering::Greater),
    }
}

/// A `double` has over twice a `float`'s precision, so rounding these operations twice does no harm.
fn floating(op: Op, ty: Type, args: &[i64]) -> Option<i64> {
    let sign = if ty == Type::Float { 1 << 31 } else { i64::MIN };
    let (a, b) = (as_double(ty, args[0]), as_double(ty, args[args.len() - 1]));
    let result = match op {
        Op::Neg => return Some(args[0] ^ sign),
        Op::Abs => return Some(args[0] & !sign),
        // Equal numbers differ only in the sign of zero.
        Op::Min if a == b => return Some(args[0] | args[1]),
        Op::Max if a == b => return Some(args[0] & args[1]),
        Op::Min | Op::Max if a.is_nan() || b.is_nan() => return Some(args[usize::from(!a.is_nan())]),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::Sqrt => a.sqrt(),
        Op::Round(Rounding::NearestEven) => a.round_ties_even(),
        Op::Round(Rounding::Floor) => a.floor(),
        Op::Round(Rounding::Ceiling) => a.ceil(),
        _ => return None,
    };
    Some(float_bits(ty, result))
}

fn unary(op: Op, ty: Type, a: i64) -> Option<i64> {
    let unused_bits = if ty.is_wide() { 0 } else { 32 };
    Some(match op {
        Op::Neg => a.wrapping_neg(),
        Op::Abs => a.wrapping_abs(),
        Op::BitCount => unsigned(ty, a).count_ones().into(),
        Op::LeadingZeros => (unsigned(ty, a).leading_zeros() - unused_bits).into(),
        Op::TrailingZeros => a.trailing_zeros().min(64 - unused_bits).into(),
        Op::ReverseBytes => a.swap_bytes() >> unused_bits,
        Op::ZeroExtend => unsigned(ty, a) as i64,
        Op::Narrow(Kind::Byte) => (a as i8).into(),
        Op::Narrow(Kind::Char) => (a as u16).into(),
        Op::Narrow(Kind::Short) => (a as i16).into(),
        _ => return None,
    })
}

fn binary(op: Op, ty: Type, a: i64, b: i64) -> Option<i64> {
    let count = b as u32 & if ty.is_wide() { 63 } else { 31 };
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Div if b != 0 => a.wrapping_div(b),
        Op::Rem if b != 0 => a.wrapping_rem(b),
        Op::UnsignedDiv => unsigned(ty, a).checked_div(unsigned(ty, b))? as i64,
        Op::UnsignedRem => unsigned(ty, a).checked_rem(unsigned(ty, b))? as i64,
        Op::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        Op::UnsignedMulHigh => ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << count,
        Op::Shr => a >> count,
        Op::Ushr => (unsigned(ty, a) >> count) as i64,
        Op::RotateLeft if ty.is_wide() => a.rotate_left(count),
        Op::RotateLeft => (a as i32).rotate_left(count).into(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        _ => return None,
    })
}

/// Whether a test holds for two constants of type `ty`.
pub(super) fn holds(cond: Cond, ty: Type, a: i64, b: i64) -> bool {
    let fits = |exact: i128| if ty.is_wide() { i64::try_from(exact).is_ok() } else { i32::try_from(exact).is_ok() };
    match cond {
        Cond::Eq if ty.is_float() => as_double(ty, a) == as_double(ty, b),
        Cond::Eq | Cond::Subtype => a == b,
        Cond::Lt => a < b,
        Cond::Gt => a > b,
        Cond::Below => unsigned(ty, a) < unsigned(ty, b),
        Cond::Above => unsigned(ty, a) > unsigned(ty, b),
        Cond::FloatLt => as_double(ty, a) < as_double(ty, b),
        Cond::FloatLe => as_double(ty, a) <= as_double(ty, b),
        Cond::AddFits => fits(i128::from(a) + i128::from(b)),
        Cond::SubFits => fits(i128::from(a) - i128::from(b)),
        Cond::MulFits => fits(i128::from(a) * i128::from(b)),
        _ => !holds(cond.negated(), ty, a, b),
    }
}
