//! Arithmetic that has exactly one right result, and for which the machine has an instruction or two.

use super::{NativeClass, natives};

/// Declares one table of leaves, each given as a closure's text.
macro_rules! leaves {
    ($($class:literal { $($method:literal => |$($parameter:ident: $type:ty),*| -> $result:ty $body:block)* })*) => {
        natives! {$($class {$(
            $method => leaf({
                extern "C" fn leaf($($parameter: $type),*) -> $result $body
                leaf
            })
        ),*})*}
    };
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
        "fma(FFF)" => |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }
        "fma(DDD)" => |a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }
        "multiplyHigh" => |a: i64, b: i64| -> i64 { ((i128::from(a) * i128::from(b)) >> 64) as i64 }
        "unsignedMultiplyHigh" => |a: u64, b: u64| -> u64 { ((u128::from(a) * u128::from(b)) >> 64) as u64 }
    }
    "java/lang/StrictMath" {
        "sqrt" => |value: f64| -> f64 { value.sqrt() }
    }
};
