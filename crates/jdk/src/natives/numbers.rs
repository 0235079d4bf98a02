//! Arithmetic for which the machine has an instruction or two, and the functions that the C library computes both
//! faster and more exactly than `StrictMath`.

use std::arch::x86_64::{_pdep_u32, _pdep_u64, _pext_u32, _pext_u64};

use super::{NativeClass, natives};

/// Declares one table of leaves, each given as a closure's text.
macro_rules! leaves {
    ($($class:literal {
        $($(#[$needs:meta])? $method:literal => |$($parameter:ident: $type:ty),*| -> $result:ty $body:block)*
    })*) => {
        natives! {$($class {$(
            $method => leaf({
                $(#[$needs])?
                extern "C" fn leaf($($parameter: $type),*) -> $result $body
                leaf
            })
        ),*})*}
    };
}

/// C has 1 for some powers of 1 and -1 where Java has NaN.
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        _ if !exponent.is_finite() && base.abs() == 1.0 => f64::NAN,
        _ => base.powf(exponent),
    }
}

pub const NATIVES: &[NativeClass] = leaves! {
    "java/lang/Float" {
        "floatToRawIntBits" => |value: f32| -> u32 { value.to_bits() }
        "intBitsToFloat" => |bits: u32| -> f32 { f32::from_bits(bits) }
    }
    "java/lang/Double" {
        "doubleToRawLongBits" => |value: f64| -> u64 { value.to_bits() }
        "longBitsToDouble" => |bits: u64| -> f64 { f64::from_bits(bits) }
    }
    "java/lang/Integer" {
        "bitCount" => |value: i32| -> u32 { value.count_ones() }
        "numberOfLeadingZeros" => |value: i32| -> u32 { value.leading_zeros() }
        "numberOfTrailingZeros" => |value: i32| -> u32 { value.trailing_zeros() }
        "reverseBytes" => |value: i32| -> i32 { value.swap_bytes() }
    }
    "java/lang/Long" {
        "bitCount" => |value: i64| -> u32 { value.count_ones() }
        "numberOfLeadingZeros" => |value: i64| -> u32 { value.leading_zeros() }
        "numberOfTrailingZeros" => |value: i64| -> u32 { value.trailing_zeros() }
        "reverseBytes" => |value: i64| -> i64 { value.swap_bytes() }
    }
    "java/lang/Math" {
        "sqrt" => |value: f64| -> f64 { value.sqrt() }
        "floor" => |value: f64| -> f64 { value.floor() }
        "ceil" => |value: f64| -> f64 { value.ceil() }
        "rint" => |value: f64| -> f64 { value.round_ties_even() }
        "exp" => |value: f64| -> f64 { value.exp() }
        "log" => |value: f64| -> f64 { if value < 0.0 { f64::NAN } else { value.ln() } }
        "pow" => |base: f64, exponent: f64| -> f64 { power(base, exponent) }
        "fma(FFF)" => |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }
        "fma(DDD)" => |a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }
        "multiplyHigh" => |a: i64, b: i64| -> i64 { ((i128::from(a) * i128::from(b)) >> 64) as i64 }
        "unsignedMultiplyHigh" => |a: u64, b: u64| -> u64 { ((u128::from(a) * u128::from(b)) >> 64) as u64 }
    }
    "java/lang/StrictMath" {
        "sqrt" => |value: f64| -> f64 { value.sqrt() }
    }
};

/// Instructions that not every processor has.
pub fn on_this_processor() -> &'static [NativeClass] {
    const BMI2: &[NativeClass] = leaves! {
        "java/lang/Integer" {
            #[target_feature(enable = "bmi2")] "compress" => |value: u32, mask: u32| -> u32 { _pext_u32(value, mask) }
            #[target_feature(enable = "bmi2")] "expand" => |value: u32, mask: u32| -> u32 { _pdep_u32(value, mask) }
        }
        "java/lang/Long" {
            #[target_feature(enable = "bmi2")] "compress" => |value: u64, mask: u64| -> u64 { _pext_u64(value, mask) }
            #[target_feature(enable = "bmi2")] "expand" => |value: u64, mask: u64| -> u64 { _pdep_u64(value, mask) }
        }
    };
    if is_x86_feature_detected!("bmi2") { BMI2 } else { &[] }
}
