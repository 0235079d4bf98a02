//! AES, alone and in its chaining and counter modes.

use std::arch::x86_64::__m128i;

use dewar_heap::ObjectRef;
use dewar_runtime::{Attempt, Class};

use super::blocks::{BATCH, BLOCK, Blocks, Job, Width};
use crate::natives::instance_field::InstanceField;
use crate::natives::leaf::{attempt, part, view};
use crate::natives::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "com/sun/crypto/provider/AESCrypt" {
        "implEncryptBlock" => attempt(one_block::<ENCRYPT>),
        "implDecryptBlock" => attempt(one_block::<DECRYPT>),
    }
    "com/sun/crypto/provider/CipherBlockChaining" {
        "implEncrypt" => attempt(chain::<ENCRYPT>),
        "implDecrypt" => attempt(chain::<DECRYPT>),
    }
    "com/sun/crypto/provider/CounterMode" { "implCrypt" => attempt(count) }
};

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
    /// The blocks at `offset` are in the range.
    #[inline(always)]
    unsafe fn read<V: Blocks>(self, offset: usize) -> V {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset).cast::<V>().read_unaligned() }
    }

    /// # Safety
    /// As for [`Bytes::read`].
    #[inline(always)]
    unsafe fn write<V: Blocks>(self, offset: usize, blocks: V) {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset).cast::<V>().write_unaligned(blocks) }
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

    /// # Safety
    /// The processor has `V`'s width.
    #[inline(always)]
    unsafe fn load<V: Blocks>(key: &[u32; 4]) -> V {
        let swap_bytes = __m128i::join([0x0c0d_0e0f_0809_0a0b_0405_0607_0001_0203; 4]);
        // SAFETY: the caller's promise, and a key is a block.
        unsafe { V::splat(key.as_ptr().cast::<__m128i>().read_unaligned().shuffle(swap_bytes)) }
    }

    /// # Safety
    /// The processor has `V`'s width.
    #[inline(always)]
    unsafe fn apply<const ENCRYPTS: bool, V: Blocks, const N: usize>(self, mut vectors: [V; N]) -> [V; N] {
        let (first, middle, last) = match (ENCRYPTS, self.0) {
            (ENCRYPT, [first, middle @ .., last]) | (DECRYPT, [last, first, middle @ ..]) => (first, middle, last),
            _ => unreachable!("there are at least 11 keys"),
        };
        // SAFETY: the caller's promise.
        unsafe {
            for vector in &mut vectors {
                *vector = vector.xor(Self::load(first));
            }
            for key in middle {
                let key = Self::load(key);
                for vector in &mut vectors {
                    *vector = vector.round::<ENCRYPTS>(key);
                }
            }
            for vector in &mut vectors {
                *vector = vector.last_round::<ENCRYPTS>(Self::load(last));
            }
        }
        vectors
    }

    /// # Safety
    /// The processor has AES.
    #[inline(always)]
    unsafe fn apply_to_one<const ENCRYPTS: bool>(self, block: __m128i) -> __m128i {
        // SAFETY: the caller's promise.
        unsafe { self.apply::<ENCRYPTS, _, 1>([block])[0] }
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
        output.write(0, Keys::of(cipher)?.apply_to_one::<ENCRYPTS>(input.read(0)));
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
        let (mut previous, mut done) = (saved.read::<__m128i>(0), 0);
        while !ENCRYPTS && length as usize - done >= BATCH * BLOCK {
            let blocks = input.0.add(done).cast::<[__m128i; BATCH]>().read_unaligned();
            for (block, decrypted) in blocks.into_iter().zip(keys.apply::<DECRYPT, _, BATCH>(blocks)) {
                output.write(done, decrypted.xor(previous));
                (previous, done) = (block, done + BLOCK);
            }
        }
        for offset in (done..length as usize).step_by(BLOCK) {
            let block = input.read::<__m128i>(offset);
            if ENCRYPTS {
                previous = keys.apply_to_one::<ENCRYPT>(block.xor(previous));
                output.write(offset, previous);
            } else {
                output.write(offset, keys.apply_to_one::<DECRYPT>(block).xor(previous));
                previous = block;
            }
        }
        saved.write(0, previous);
        Some(length)
    })
}

/// One call's work in counter mode. To run it, `input` and `output` must have `length` bytes, and `spare` a block.
struct Counting<'a> {
    keys: Keys<'a>,
    input: Bytes,
    output: Bytes,
    length: usize,
    done: usize,
    counter: u128,
    /// The key stream of a block that the data ended in, and how many of its bytes are used.
    spare: Bytes,
    spare_used: usize,
}

impl Counting<'_> {
    /// Goes on `N` vectors at a time, for as long as the counter's lower half does not wrap.
    ///
    /// # Safety
    /// As for [`Job::run`].
    #[inline(always)]
    unsafe fn in_groups<V: Blocks, const N: usize>(&mut self) {
        let blocks = ((self.length - self.done) / BLOCK).min(!self.counter as usize);
        let groups = blocks / (N * V::COUNT);
        let Self { keys, input, output, mut done, .. } = *self;
        // SAFETY: the caller's promise, and the groups are within `length`.
        unsafe {
            let mut counters = V::join([self.counter; 4]).add_halves(V::join([0, 1, 2, 3]));
            for _ in 0..groups {
                let mut vectors = [counters; N];
                for vector in &mut vectors {
                    *vector = counters.reverse_bytes();
                    counters = counters.add_halves(V::join([V::COUNT as u128; 4]));
                }
                for mask in keys.apply::<ENCRYPT, V, N>(vectors) {
                    output.write(done, mask.xor(input.read(done)));
                    done += V::BYTES;
                }
            }
        }
        self.counter += ((done - self.done) / BLOCK) as u128;
        self.done = done;
    }
}

impl Job for Counting<'_> {
    #[inline(always)]
    unsafe fn run<V: Blocks>(&mut self) {
        // SAFETY: the caller's promise. `done` stays under `length`, and `spare_used` within a block.
        unsafe {
            while self.done < self.length {
                if self.spare_used < BLOCK {
                    *self.output.0.add(self.done) = *self.input.0.add(self.done) ^ *self.spare.0.add(self.spare_used);
                    (self.done, self.spare_used) = (self.done + 1, self.spare_used + 1);
                    continue;
                }
                self.in_groups::<V, BATCH>();
                self.in_groups::<V, 1>();
                self.in_groups::<__m128i, 1>();
                if self.done < self.length {
                    let counter = __m128i::join([self.counter.swap_bytes(); 4]);
                    self.spare.write(0, self.keys.apply_to_one::<ENCRYPT>(counter));
                    (self.counter, self.spare_used) = (self.counter.wrapping_add(1), 0);
                }
            }
        }
    }
}

unsafe extern "C" fn count(
    mode: ObjectRef,
    input: ObjectRef,
    from: i32,
    length: i32,
    output: ObjectRef,
    to: i32,
) -> Attempt {
    // SAFETY: the arguments have their Java types, and each range has the length that `Counting` needs.
    attempt(|| unsafe {
        let (input, output) = (Bytes::of(input, from, length)?, Bytes::of(output, to, length)?);
        let keys = Keys::of(CIPHER.reference(mode)?).filter(|_| !output.overtakes(input, length))?;
        let saved = Bytes::of(COUNTER.reference(mode)?, 0, BLOCK as i32)?.0.cast::<[u8; BLOCK]>();
        let spare = Bytes::of(KEY_STREAM.reference(mode)?, 0, BLOCK as i32)?;
        let used = KEY_STREAM_USED.place::<u32>(mode)?;
        let (counter, spare_used) = (u128::from_be_bytes(*saved), *used as usize);
        let mut job = Counting { keys, input, output, length: length as usize, done: 0, counter, spare, spare_used };
        Width::best()?.run(&mut job);
        (*saved, *used) = (job.counter.to_be_bytes(), job.spare_used as u32);
        Some(length)
    })
}

#[cfg(test)]
mod tests {
    use super::super::blocks::widths_at_hand;
    use super::*;

    #[test]
    fn every_width_counts_as_single_blocks_do_across_carries() {
        let mut random = fastrand::Rng::with_seed(1);
        let keys: Vec<[u32; 4]> = (0..15).map(|_| std::array::from_fn(|_| random.u32(..))).collect();
        let keys = Keys(&keys);
        for (width, length) in widths_at_hand().flat_map(|width| (0..1500).step_by(13).map(move |n| (width, n))) {
            let counter = [random.u128(..), u64::MAX.into(), u128::MAX][length % 3] - random.u128(..60);
            let (mut data, mut spare) = (vec![0; length], [0; BLOCK]);
            let (bytes, spare) = (Bytes(data.as_mut_ptr()), Bytes(spare.as_mut_ptr()));
            let mut job =
                Counting { keys, input: bytes, output: bytes, length, done: 0, counter, spare, spare_used: BLOCK };
            // SAFETY: the processor has the width, and the ranges their lengths.
            unsafe { width.run(&mut job) };
            let stream = (0..).flat_map(|index| {
                let block = __m128i::join([counter.wrapping_add(index).swap_bytes(); 4]);
                // SAFETY: the processor has a width.
                unsafe { keys.apply_to_one::<ENCRYPT>(block) }.split()[0].to_le_bytes()
            });
            assert_eq!(data, stream.take(length).collect::<Vec<u8>>(), "{width:?} from {counter:x}");
            assert_eq!(job.counter, counter.wrapping_add(length.div_ceil(BLOCK) as u128));
        }
    }
}
