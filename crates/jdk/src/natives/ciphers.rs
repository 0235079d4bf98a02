//! Shortcuts for AES, its chaining and counter modes, GHASH and ChaCha20.
//!
//! AES is written on the processor's instructions because Java has already expanded the key, and crates take only
//! whole keys.

use std::arch::x86_64::*;

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use dewar_heap::ObjectRef;
use dewar_runtime::{Attempt, Class};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;

use super::arrays::{attempt, part, view};
use super::instance_field::InstanceField;
use super::strings::writable_part;
use super::{NativeClass, natives};

/// A method with a shortcut is never optimized, so a processor without the instructions gets no rows.
pub fn natives() -> &'static [NativeClass] {
    const NATIVES: &[NativeClass] = natives! {
        "com/sun/crypto/provider/AESCrypt" {
            "implEncryptBlock" => attempt(one_block::<ENCRYPT>),
            "implDecryptBlock" => attempt(one_block::<DECRYPT>),
        }
        "com/sun/crypto/provider/CipherBlockChaining" {
            "implEncrypt" => attempt(chain::<ENCRYPT>),
            "implDecrypt" => attempt(chain::<DECRYPT>),
        }
        "com/sun/crypto/provider/CounterMode" { "implCrypt" => attempt(count) }
        "com/sun/crypto/provider/GHASH" { "processBlocks" => attempt(hash_blocks) }
        "com/sun/crypto/provider/ChaCha20Cipher" { "implChaCha20Block" => attempt(chacha_blocks) }
    };
    if is_x86_feature_detected!("aes") && is_x86_feature_detected!("ssse3") { NATIVES } else { &[] }
}

const AES: &str = "com/sun/crypto/provider/AESCrypt";
const COUNTER_MODE: &str = "com/sun/crypto/provider/CounterMode";

static ROUND_KEYS: InstanceField = InstanceField::new(AES, "K");
static CIPHER: InstanceField = InstanceField::new("com/sun/crypto/provider/FeedbackCipher", "embeddedCipher");
static PREVIOUS_BLOCK: InstanceField = InstanceField::new("com/sun/crypto/provider/CipherBlockChaining", "r");
static COUNTER: InstanceField = InstanceField::new(COUNTER_MODE, "counter");
static KEY_STREAM: InstanceField = InstanceField::new(COUNTER_MODE, "encryptedCounter");
static KEY_STREAM_USED: InstanceField = InstanceField::new(COUNTER_MODE, "used");

const ENCRYPT: bool = true;
const DECRYPT: bool = false;
const BLOCK: usize = 16;
/// This many independent blocks hide the latency of a round.
const BATCH: usize = 8;

/// A range of a `byte[]`. Input and output may be one array, so it is never borrowed.
#[derive(Clone, Copy)]
struct Bytes(*mut u8);

impl Bytes {
    /// # Safety
    /// As for [`view`] of a `byte[]`.
    unsafe fn of(array: ObjectRef, start: i32, length: i32) -> Option<Bytes> {
        // SAFETY: the caller's promise; `part` checks the bounds.
        unsafe {
            part(view::<u8, u8>(array)?, start, length).map(|_| Bytes(array.elements::<u8>().add(start as usize)))
        }
    }

    /// # Safety
    /// The block at `offset` is in the range.
    unsafe fn read(self, offset: usize) -> __m128i {
        // SAFETY: the caller's promise.
        unsafe { _mm_loadu_si128(self.0.add(offset).cast()) }
    }

    /// # Safety
    /// As for [`Bytes::read`].
    unsafe fn write(self, offset: usize, block: __m128i) {
        // SAFETY: the caller's promise.
        unsafe { _mm_storeu_si128(self.0.add(offset).cast(), block) }
    }

    /// Whether writing here would change input that is yet to be read.
    fn overtakes(self, input: Bytes, length: i32) -> bool {
        (1..length as usize).contains(&self.0.addr().wrapping_sub(input.0.addr()))
    }
}

/// Round keys as Java has them: in big-endian words and, for decryption, with the last one first.
#[derive(Clone, Copy)]
struct Keys<'a>(&'a [[u32; 4]]);

impl Keys<'_> {
    /// # Safety
    /// `cipher` is null or live, and the keys are used only within the leaf.
    unsafe fn of(cipher: ObjectRef) -> Option<Self> {
        // SAFETY: the caller's promise, and the class is checked before its field is read.
        unsafe {
            (Class::of(cipher.non_null()?).name() == AES.as_bytes()).then_some(())?;
            let keys = view::<u32, u32>(ROUND_KEYS.reference(cipher)?)?.as_chunks().0;
            matches!(keys.len(), 11 | 13 | 15).then_some(Keys(keys))
        }
    }

    #[inline]
    #[target_feature(enable = "aes,ssse3")]
    fn apply<const ENCRYPTS: bool, const N: usize>(self, mut blocks: [__m128i; N]) -> [__m128i; N] {
        let swap_bytes = _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12);
        // SAFETY: a key has 16 bytes.
        let load = |key: &[u32; 4]| _mm_shuffle_epi8(unsafe { _mm_loadu_si128(key.as_ptr().cast()) }, swap_bytes);
        let (first, middle, last) = match (ENCRYPTS, self.0) {
            (ENCRYPT, [first, middle @ .., last]) | (DECRYPT, [last, first, middle @ ..]) => (first, middle, last),
            _ => unreachable!("there are at least 11 keys"),
        };
        for block in &mut blocks {
            *block = _mm_xor_si128(*block, load(first));
        }
        for key in middle {
            let key = load(key);
            for block in &mut blocks {
                *block = if ENCRYPTS { _mm_aesenc_si128(*block, key) } else { _mm_aesdec_si128(*block, key) };
            }
        }
        let key = load(last);
        for block in &mut blocks {
            *block = if ENCRYPTS { _mm_aesenclast_si128(*block, key) } else { _mm_aesdeclast_si128(*block, key) };
        }
        blocks
    }
}

#[target_feature(enable = "aes,ssse3")]
unsafe extern "C" fn one_block<const ENCRYPTS: bool>(
    cipher: ObjectRef,
    input: ObjectRef,
    from: i32,
    output: ObjectRef,
    to: i32,
) -> Attempt {
    // SAFETY: the arguments have their Java types, and each range has a block.
    attempt(|| unsafe {
        let (input, output) = (Bytes::of(input, from, BLOCK as i32)?, Bytes::of(output, to, BLOCK as i32)?);
        output.write(0, Keys::of(cipher)?.apply::<ENCRYPTS, 1>([input.read(0)])[0]);
        Some(0)
    })
}

#[target_feature(enable = "aes,ssse3")]
unsafe extern "C" fn chain<const ENCRYPTS: bool>(
    mode: ObjectRef,
    input: ObjectRef,
    from: i32,
    length: i32,
    output: ObjectRef,
    to: i32,
) -> Attempt {
    // SAFETY: the arguments have their Java types, and each offset leaves a block of the ranges.
    attempt(|| unsafe {
        let (input, output) = (Bytes::of(input, from, length)?, Bytes::of(output, to, length)?);
        let keys = Keys::of(CIPHER.reference(mode)?)?;
        let saved = Bytes::of(PREVIOUS_BLOCK.reference(mode)?, 0, BLOCK as i32)?;
        ((length as usize).is_multiple_of(BLOCK) && !output.overtakes(input, length)).then_some(())?;
        let (mut previous, mut done) = (saved.read(0), 0);
        while !ENCRYPTS && length as usize - done >= BATCH * BLOCK {
            let blocks: [__m128i; BATCH] = std::array::from_fn(|index| input.read(done + index * BLOCK));
            for (block, decrypted) in blocks.into_iter().zip(keys.apply::<DECRYPT, BATCH>(blocks)) {
                output.write(done, _mm_xor_si128(decrypted, previous));
                (previous, done) = (block, done + BLOCK);
            }
        }
        for offset in (done..length as usize).step_by(BLOCK) {
            let block = input.read(offset);
            if ENCRYPTS {
                [previous] = keys.apply::<ENCRYPT, 1>([_mm_xor_si128(block, previous)]);
                output.write(offset, previous);
            } else {
                output.write(offset, _mm_xor_si128(keys.apply::<DECRYPT, 1>([block])[0], previous));
                previous = block;
            }
        }
        saved.write(0, previous);
        Some(length)
    })
}

#[target_feature(enable = "aes,ssse3")]
unsafe extern "C" fn count(
    mode: ObjectRef,
    input: ObjectRef,
    from: i32,
    length: i32,
    output: ObjectRef,
    to: i32,
) -> Attempt {
    // SAFETY: the arguments have their Java types. `done` stays within the ranges, and `used` within a block.
    attempt(|| unsafe {
        let (input, output) = (Bytes::of(input, from, length)?, Bytes::of(output, to, length)?);
        let keys = Keys::of(CIPHER.reference(mode)?).filter(|_| !output.overtakes(input, length))?;
        let saved = Bytes::of(COUNTER.reference(mode)?, 0, BLOCK as i32)?.0.cast::<[u8; BLOCK]>();
        let stream = Bytes::of(KEY_STREAM.reference(mode)?, 0, BLOCK as i32)?;
        let used_field = KEY_STREAM_USED.place::<u32>(mode)?;
        let (mut counter, mut used, mut done) = (u128::from_be_bytes(*saved), *used_field as usize, 0);
        let mut next_counter = || {
            let block = _mm_loadu_si128(counter.to_be_bytes().as_ptr().cast());
            counter = counter.wrapping_add(1);
            block
        };
        while let left @ 1.. = length as usize - done {
            if used < BLOCK {
                *output.0.add(done) = *input.0.add(done) ^ *stream.0.add(used);
                (done, used) = (done + 1, used + 1);
            } else if left >= BATCH * BLOCK {
                for mask in keys.apply::<ENCRYPT, BATCH>(std::array::from_fn(|_| next_counter())) {
                    output.write(done, _mm_xor_si128(input.read(done), mask));
                    done += BLOCK;
                }
            } else if left >= BLOCK {
                output.write(done, _mm_xor_si128(input.read(done), keys.apply::<ENCRYPT, 1>([next_counter()])[0]));
                done += BLOCK;
            } else {
                stream.write(0, keys.apply::<ENCRYPT, 1>([next_counter()])[0]);
                used = 0;
            }
        }
        (*saved, *used_field) = (counter.to_be_bytes(), used as u32);
        Some(length)
    })
}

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

unsafe extern "C" fn hash_blocks(
    data: ObjectRef,
    start: i32,
    blocks: i32,
    state: ObjectRef,
    key: ObjectRef,
) -> Attempt {
    let join = |halves: &[u64]| u128::from(halves[0]) << 64 | u128::from(halves[1]);
    attempt(|| {
        // SAFETY: the arguments have their Java types, and the key is copied before the state is borrowed.
        let (data, key, state) = unsafe {
            let data = part(view::<u8, u8>(data)?, start, blocks.checked_mul(BLOCK as i32)?)?;
            (data, join(part(view::<u64, u64>(key)?, 0, 2)?), writable_part::<u64, u64>(state, 0, 2)?)
        };
        let (first, rest) = data.split_first_chunk()?;
        // A new hasher starts from zero, so the state so far goes in with the first block.
        let mut hasher = GHash::new(&key.to_be_bytes().into());
        hasher.update_padded(&(u128::from_be_bytes(*first) ^ join(state)).to_be_bytes());
        hasher.update_padded(rest);
        let hash = u128::from_be_bytes(hasher.finalize().into());
        state.copy_from_slice(&[(hash >> 64) as u64, hash as u64]);
        Some(0)
    })
}
