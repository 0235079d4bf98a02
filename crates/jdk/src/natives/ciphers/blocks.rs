//! Vectors of one, two or four 16-byte blocks, so that a cipher is written once for every width.

use std::arch::x86_64::*;

pub const BLOCK: usize = 16;
/// This many independent vectors hide the latency of a round or a multiplication.
pub const BATCH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    One,
    Two,
    Four,
}

impl Width {
    /// The widest vectors that this processor can encrypt and multiply. It then has the narrower ones too.
    pub fn best() -> Option<Width> {
        use std::is_x86_feature_detected as has;
        if !(has!("aes") && has!("pclmulqdq") && has!("ssse3")) {
            None
        } else if !(has!("vaes") && has!("vpclmulqdq") && has!("avx2")) {
            Some(Width::One)
        } else if !has!("avx512bw") {
            Some(Width::Two)
        } else {
            Some(Width::Four)
        }
    }

    /// # Safety
    /// The processor has this width, and what `job` asks for holds.
    pub unsafe fn run(self, job: &mut impl Job) {
        #[target_feature(enable = "aes,pclmulqdq,ssse3")]
        unsafe fn one(job: &mut impl Job) {
            // SAFETY: the caller's promise.
            unsafe { job.run::<__m128i>() }
        }
        #[target_feature(enable = "vaes,vpclmulqdq,avx2")]
        unsafe fn two(job: &mut impl Job) {
            // SAFETY: the caller's promise.
            unsafe { job.run::<__m256i>() }
        }
        #[target_feature(enable = "vaes,vpclmulqdq,avx512bw")]
        unsafe fn four(job: &mut impl Job) {
            // SAFETY: the caller's promise.
            unsafe { job.run::<__m512i>() }
        }
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Width::One => one(job),
                Width::Two => two(job),
                Width::Four => four(job),
            }
        }
    }
}

/// Work that is compiled for each width. The instructions are inlined only into a function that may use them, so `run`
/// and all that it calls are `inline(always)`, and use loops in place of closures.
pub trait Job {
    /// # Safety
    /// The processor has `V`'s width.
    unsafe fn run<V: Blocks>(&mut self);
}

/// Each operation works on every block by itself, and needs a processor that has the type's [`Width`].
pub trait Blocks: Copy {
    const BYTES: usize = size_of::<Self>();
    const COUNT: usize = Self::BYTES / BLOCK;

    unsafe fn splat(block: __m128i) -> Self;
    unsafe fn xor(self, other: Self) -> Self;
    unsafe fn add_halves(self, other: Self) -> Self;
    unsafe fn shuffle(self, order: Self) -> Self;
    /// The carry-less product of one half of each: bit 0 of `HALVES` chooses `self`'s, and bit 4 `other`'s.
    unsafe fn multiply<const HALVES: i32>(self, other: Self) -> Self;
    unsafe fn round<const ENCRYPTS: bool>(self, key: Self) -> Self;
    unsafe fn last_round<const ENCRYPTS: bool>(self, key: Self) -> Self;

    /// From the first [`Blocks::COUNT`] blocks.
    #[inline(always)]
    fn join(blocks: [u128; 4]) -> Self {
        // SAFETY: no vector is larger, and any bits are valid.
        unsafe { std::mem::transmute_copy(&blocks) }
    }

    /// The blocks, and then zeros.
    #[inline(always)]
    fn split(self) -> [u128; 4] {
        let mut blocks = [0; 4];
        // SAFETY: no vector is larger.
        unsafe { blocks.as_mut_ptr().cast::<Self>().write_unaligned(self) };
        blocks
    }

    #[inline(always)]
    unsafe fn reverse_bytes(self) -> Self {
        // SAFETY: the caller's promise.
        unsafe { self.shuffle(Self::join([0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f; 4])) }
    }
}

macro_rules! blocks {
    ($vector:ty: $splat:path, $xor:ident, $add:ident, $shuffle:ident, $multiply:ident,
     $encrypt:ident, $decrypt:ident, $encrypt_last:ident, $decrypt_last:ident) => {
        // Each body is one instruction, which the caller has promised.
        #[expect(unsafe_op_in_unsafe_fn)]
        impl Blocks for $vector {
            #[inline(always)]
            unsafe fn splat(block: __m128i) -> Self {
                $splat(block)
            }

            #[inline(always)]
            unsafe fn xor(self, other: Self) -> Self {
                $xor(self, other)
            }

            #[inline(always)]
            unsafe fn add_halves(self, other: Self) -> Self {
                $add(self, other)
            }

            #[inline(always)]
            unsafe fn shuffle(self, order: Self) -> Self {
                $shuffle(self, order)
            }

            #[inline(always)]
            unsafe fn multiply<const HALVES: i32>(self, other: Self) -> Self {
                $multiply::<HALVES>(self, other)
            }

            #[inline(always)]
            unsafe fn round<const ENCRYPTS: bool>(self, key: Self) -> Self {
                if ENCRYPTS { $encrypt(self, key) } else { $decrypt(self, key) }
            }

            #[inline(always)]
            unsafe fn last_round<const ENCRYPTS: bool>(self, key: Self) -> Self {
                if ENCRYPTS { $encrypt_last(self, key) } else { $decrypt_last(self, key) }
            }
        }
    };
}

blocks!(__m128i: std::convert::identity, _mm_xor_si128, _mm_add_epi64, _mm_shuffle_epi8, _mm_clmulepi64_si128,
    _mm_aesenc_si128, _mm_aesdec_si128, _mm_aesenclast_si128, _mm_aesdeclast_si128);
blocks!(__m256i: _mm256_broadcastsi128_si256, _mm256_xor_si256, _mm256_add_epi64, _mm256_shuffle_epi8,
    _mm256_clmulepi64_epi128, _mm256_aesenc_epi128, _mm256_aesdec_epi128, _mm256_aesenclast_epi128,
    _mm256_aesdeclast_epi128);
blocks!(__m512i: _mm512_broadcast_i32x4, _mm512_xor_si512, _mm512_add_epi64, _mm512_shuffle_epi8,
    _mm512_clmulepi64_epi128, _mm512_aesenc_epi128, _mm512_aesdec_epi128, _mm512_aesenclast_epi128,
    _mm512_aesdeclast_epi128);

#[cfg(test)]
pub fn widths_at_hand() -> impl Iterator<Item = Width> {
    [Width::One, Width::Two, Width::Four].into_iter().filter(|&width| Some(width) <= Width::best())
}
