//! ChaCha20 and its authenticator, Poly1305.

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use dewar_heap::ObjectRef;
use dewar_runtime::Attempt;

use crate::natives::leaf::{attempt, part, view, writable_part};
use crate::natives::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "com/sun/crypto/provider/ChaCha20Cipher" { "implChaCha20Block" => attempt(chacha_blocks) }
    "com/sun/crypto/provider/Poly1305" { "processMultipleBlocks([B" => attempt(authenticate_blocks) }
};

/// Makes several blocks of key stream at once, which its caller allows for.
unsafe extern "C" fn chacha_blocks(state: ObjectRef, stream: ObjectRef) -> Attempt {
    const BLOCK: u64 = 64;
    const LENGTH: i32 = 8 * BLOCK as i32;
    attempt(|| {
        // SAFETY: the arguments have their Java types, which differ.
        let (state, stream) = unsafe { (view::<u32, u8>(state)?, writable_part::<u8, u8>(stream, 0, LENGTH)?) };
        let (key, counter, nonce) = (state.get(16..48)?, state.get(48..52)?, state.get(52..64)?);
        let mut cipher = ChaCha20::new_from_slices(key, nonce).ok()?;
        cipher.try_seek(u64::from(u32::from_le_bytes(counter.try_into().ok()?)) * BLOCK).ok()?;
        // This fails where the counter would wrap, and Java goes on a block at a time.
        cipher.try_write_keystream(stream).ok().map(|()| LENGTH)
    })
}

/// A number modulo 2^130 - 5 as Java keeps it: signed digits of about 26 bits, the lowest first.
type Digits = [i64; 5];

const DIGIT_BITS: usize = 26;
const DIGIT_MASK: i64 = (1 << DIGIT_BITS) - 1;
/// The bits that RFC 8439 lets a key have.
const KEY_BITS: u128 = 0x0fff_fffc_0fff_fffc_0fff_fffc_0fff_ffff;

/// `low + high * 2^128`, modulo 2^130 - 5. No branch depends on it.
#[derive(Clone, Copy)]
struct Sum {
    low: u128,
    high: u64,
}

impl Sum {
    fn from_digits(digits: Digits) -> Sum {
        // Adding eight times the modulus makes each digit positive.
        let modulus = [DIGIT_MASK - 4, DIGIT_MASK, DIGIT_MASK, DIGIT_MASK, DIGIT_MASK];
        let digit = |index: usize| digits[index].wrapping_add(8 * modulus[index]) as u64;
        let top = Sum { low: u128::from(digit(4)) << (4 * DIGIT_BITS), high: digit(4) >> (128 - 4 * DIGIT_BITS) };
        (0..4).fold(top, |sum, index| sum.plus(u128::from(digit(index)) << (index * DIGIT_BITS))).reduced()
    }

    fn to_digits(self) -> Digits {
        let mut digits: Digits = std::array::from_fn(|index| (self.low >> (index * DIGIT_BITS)) as i64 & DIGIT_MASK);
        digits[4] |= (self.high as i64) << (128 - 4 * DIGIT_BITS);
        digits
    }

    fn plus(self, number: u128) -> Sum {
        let (low, carry) = self.low.overflowing_add(number);
        Sum { low, high: self.high + u64::from(carry) }
    }

    /// Leaves at most 4 in `high`: 2^130 is 5.
    fn reduced(self) -> Sum {
        Sum { low: self.low, high: self.high & 3 }.plus(u128::from((self.high & !3) + (self.high >> 2)))
    }

    /// `high` is under 8, and `key` has only [`KEY_BITS`], so nothing overflows.
    fn times(self, key: u128) -> Sum {
        let wide = |left: u64, right: u64| u128::from(left) * u128::from(right);
        let (low, middle) = (self.low as u64, (self.low >> 64) as u64);
        let (key_low, key_high) = (key as u64, (key >> 64) as u64);
        // `key_high` is a multiple of 4, so times 2^128 it is five quarters of itself.
        let wrapped = key_high + (key_high >> 2);
        let first = wide(low, key_low) + wide(middle, wrapped);
        let second = wide(low, key_high) + wide(middle, key_low) + u128::from(self.high * wrapped) + (first >> 64);
        Sum { low: second << 64 | u128::from(first as u64), high: self.high * key_low + (second >> 64) as u64 }
            .reduced()
    }
}

unsafe extern "C" fn authenticate_blocks(
    _: ObjectRef,
    data: ObjectRef,
    start: i32,
    length: i32,
    digits: ObjectRef,
    key: ObjectRef,
) -> Attempt {
    attempt(|| {
        // SAFETY: the arguments have their Java types, and the key is copied before the sum is borrowed.
        let (data, key, digits): (_, Digits, &mut Digits) = unsafe {
            let (data, key) = (part(view::<u8, u8>(data)?, start, length)?, view::<i64, i64>(key)?.try_into().ok()?);
            (data, key, writable_part::<i64, i64>(digits, 0, 5)?.try_into().ok()?)
        };
        let key = key.iter().rfold(0, |above: u128, &digit| (above << DIGIT_BITS).wrapping_add(digit as u128));
        (key & !KEY_BITS == 0).then_some(())?;
        let absorb = |sum: Sum, &block| Sum { high: sum.high + 1, ..sum }.plus(u128::from_le_bytes(block)).times(key);
        *digits = data.as_chunks().0.iter().fold(Sum::from_digits(*digits), absorb).to_digits();
        Some(0)
    })
}
