//! GHASH, the authenticator of AES-GCM.
//!
//! It is computed as POLYVAL (RFC 8452, appendix A), whose bit order is that of the carry-less multiplier.

use std::arch::x86_64::__m128i;

use dewar_heap::ObjectRef;
use dewar_runtime::Attempt;

use super::blocks::{BATCH, BLOCK, Blocks, Job, Width};
use crate::natives::leaf::{attempt, part, view, writable_part};
use crate::natives::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "com/sun/crypto/provider/GHASH" { "processBlocks" => attempt(hash_blocks) }
};

/// The field's polynomial, without its term x^128.
const POLYNOMIAL: u128 = 0xc2 << 120 | 1;

/// A sum of 256-bit products, each in three parts that overlap by 64 bits.
struct Products<V> {
    low: V,
    middle: V,
    high: V,
}

impl<V: Blocks> Products<V> {
    #[inline(always)]
    fn new() -> Self {
        let zero = V::join([0; 4]);
        Self { low: zero, middle: zero, high: zero }
    }

    /// # Safety
    /// The processor has `V`'s width.
    #[inline(always)]
    unsafe fn plus(self, left: V, right: V) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                low: self.low.xor(left.multiply::<0x00>(right)),
                middle: self.middle.xor(left.multiply::<0x01>(right).xor(left.multiply::<0x10>(right))),
                high: self.high.xor(left.multiply::<0x11>(right)),
            }
        }
    }

    /// Montgomery's reduction, 64 bits at a time.
    ///
    /// # Safety
    /// The processor has `V`'s width.
    #[inline(always)]
    unsafe fn reduce(self) -> V {
        let swap_halves = V::join([0x0706_0504_0302_0100_0f0e_0d0c_0b0a_0908; 4]);
        let mut sum = self.low;
        for above in [self.middle, self.high] {
            // SAFETY: the caller's promise.
            sum = unsafe { above.xor(sum.shuffle(swap_halves)).xor(sum.multiply::<0x10>(V::join([POLYNOMIAL; 4]))) };
        }
        sum
    }
}

struct Hasher<'a> {
    key: u128,
    state: u128,
    /// What is yet to be absorbed.
    data: &'a [u8],
}

impl<'a> Hasher<'a> {
    /// `key` and `state` are GHASH's, read as big-endian numbers.
    fn new(key: u128, state: u128, data: &'a [u8]) -> Self {
        let times_x = key << 1 ^ POLYNOMIAL & (key >> 127).wrapping_neg();
        Self { key: times_x, state, data }
    }

    /// Absorbs `N` vectors at a time, with one reduction: each block is multiplied by the power of the key that the
    /// blocks after it would have given it.
    ///
    /// # Safety
    /// The processor has `V`'s width.
    #[inline(always)]
    unsafe fn absorb<V: Blocks, const N: usize>(&mut self) {
        if self.data.len() < N * V::BYTES {
            return;
        }
        // SAFETY: the caller's promise, and each read is within a group.
        unsafe {
            let mut lowest = [self.key; 4];
            for index in (1..V::COUNT).rev() {
                let (power, key) = (__m128i::join([lowest[index]; 4]), __m128i::join([self.key; 4]));
                lowest[index - 1] = Products::new().plus(power, key).reduce().split()[0];
            }
            let mut powers = [V::join(lowest); N];
            for index in (1..N).rev() {
                powers[index - 1] = Products::new().plus(powers[index], V::join([lowest[0]; 4])).reduce();
            }
            let mut state = __m128i::join([self.state; 4]);
            while let Some((group, rest)) = self.data.split_at_checked(N * V::BYTES) {
                let mut sum = Products::new();
                // The first vector waits for the state, so it goes last.
                for index in (0..N).rev() {
                    let blocks = group.as_ptr().cast::<V>().add(index).read_unaligned().reverse_bytes();
                    let blocks = if index == 0 { blocks.xor(V::join(state.split())) } else { blocks };
                    sum = sum.plus(blocks, powers[index]);
                }
                state = __m128i::join([0; 4]);
                for part in sum.reduce().split() {
                    state = state.xor(__m128i::join([part; 4]));
                }
                self.data = rest;
            }
            self.state = state.split()[0];
        }
    }
}

impl Job for Hasher<'_> {
    #[inline(always)]
    unsafe fn run<V: Blocks>(&mut self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.absorb::<V, BATCH>();
            self.absorb::<V, 1>();
            self.absorb::<__m128i, 1>();
        }
    }
}

unsafe extern "C" fn hash_blocks(
    data: ObjectRef,
    start: i32,
    blocks: i32,
    state: ObjectRef,
    key: ObjectRef,
) -> Attempt {
    let join = |halves: &[u64]| u128::from(halves[0]) << 64 | u128::from(halves[1]);
    // SAFETY: the arguments have their Java types, and the key is copied before the state is borrowed.
    attempt(|| unsafe {
        let data = part(view::<u8, u8>(data)?, start, blocks.checked_mul(BLOCK as i32)?)?;
        let key = join(part(view::<u64, u64>(key)?, 0, 2)?);
        let state = writable_part::<u64, u64>(state, 0, 2)?;
        let mut hasher = Hasher::new(key, join(state), data);
        Width::best()?.run(&mut hasher);
        state.copy_from_slice(&[(hasher.state >> 64) as u64, hasher.state as u64]);
        Some(0)
    })
}

#[cfg(test)]
mod tests {
    use super::super::blocks::widths_at_hand;
    use super::*;

    /// A bit at a time, as NIST SP 800-38D defines it.
    fn product(left: u128, mut right: u128) -> u128 {
        let mut sum = 0;
        for bit in (0..128).rev() {
            sum ^= right * (left >> bit & 1);
            right = (right >> 1) ^ ((0xe1 << 120) * (right & 1));
        }
        sum
    }

    #[test]
    fn every_width_agrees_with_the_definition() {
        let mut random = fastrand::Rng::with_seed(1);
        for blocks in 0..80 {
            let (key, state) = (random.u128(..), random.u128(..));
            let data: Vec<u128> = (0..blocks).map(|_| random.u128(..)).collect();
            let bytes: Vec<u8> = data.iter().flat_map(|block| block.to_be_bytes()).collect();
            let expected = data.iter().fold(state, |state, block| product(state ^ block, key));
            for width in widths_at_hand() {
                let mut hasher = Hasher::new(key, state, &bytes);
                // SAFETY: the processor has the width.
                unsafe { width.run(&mut hasher) };
                assert_eq!(hasher.state, expected, "{blocks} blocks, {width:?} at a time");
            }
        }
    }
}
