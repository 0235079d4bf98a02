//! `%` on floating point. The library's takes a step for each bit of the quotient, so common cases go other ways.

pub extern "C" fn of_floats(dividend: f32, divisor: f32) -> f32 {
    // A remainder is exact, so it is the same in any type that holds the operands.
    of_doubles(dividend.into(), divisor.into()) as f32
}

pub extern "C" fn of_doubles(dividend: f64, divisor: f64) -> f64 {
    const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    // Scripting languages keep integers in doubles.
    let (whole, by) = (dividend as i32, divisor as i32);
    if f64::from(whole) == dividend
        && f64::from(by) == divisor
        && let Some(rest) = whole.checked_rem(by)
    {
        return f64::from(rest).copysign(dividend);
    }
    let (size, unit) = (dividend.abs(), divisor.abs());
    let quotient = size / unit;
    if quotient < EXACT_INTEGERS && unit.is_finite() {
        // The division may have rounded up to the next integer. Either way each result is representable, so exact.
        let rest = (quotient as i64 as f64).mul_add(-unit, size);
        return if rest < 0.0 { rest + unit } else { rest }.copysign(dividend);
    }
    dividend % divisor
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_library_bit_for_bit() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges =
            [0.0, -0.0, 1.0, -1.0, 0.1, 5e-324, f64::MIN_POSITIVE, f64::MAX, f64::INFINITY, f64::NAN, -2147483648.0];
        let pairs = edges.iter().flat_map(|&dividend| edges.map(|divisor| (dividend, divisor)));
        let near_multiples = (0..50_000).map(|_| {
            let (divisor, bits) = (f64::from_bits(random.u64(..) >> random.u32(..12)), random.u32(..60));
            let multiple = divisor * random.i64(-1 << bits..1 << bits) as f64;
            (f64::from_bits(multiple.to_bits().wrapping_add_signed(random.i64(-2..3))), divisor)
        });
        for (dividend, divisor) in pairs.chain(near_multiples) {
            let (narrow, by) = (dividend as f32, divisor as f32);
            let text = |double: f64, float: f32| format!("{double:e} {float:e}");
            let found = text(of_doubles(dividend, divisor), of_floats(narrow, by));
            assert_eq!(found, text(dividend % divisor, narrow % by), "{dividend:e} % {divisor:e}");
        }
    }
}
