//! Comparing bytes. Most ranges are short, so the last piece overlaps the one before instead of leaving a tail.

use std::arch::x86_64::*;

/// The index of the first byte that differs, within the shorter length.
#[inline]
pub fn mismatch(first: &[u8], second: &[u8]) -> Option<usize> {
    let length = first.len().min(second.len());
    let (first, second) = (first.as_ptr(), second.as_ptr());
    macro_rules! in_words {
        ($word:ty) => {
            in_pieces::<{ size_of::<$word>() }>(length, |at| {
                // SAFETY: each piece is within both slices.
                let bits = unsafe {
                    first.add(at).cast::<$word>().read_unaligned() ^ second.add(at).cast::<$word>().read_unaligned()
                };
                bits.trailing_zeros() / 8
            })
        };
    }
    match length {
        0 => None,
        1..4 => in_words!(u8),
        4..8 => in_words!(u32),
        8..16 => in_words!(u64),
        // SAFETY: both slices have the length, and the processor has AVX2.
        128.. if is_x86_feature_detected!("avx2") => unsafe { in_wide_pieces(first, second, length) },
        // SAFETY: each piece is within both slices, and every x86-64 has SSE2.
        _ => in_pieces::<16>(length, |at| unsafe {
            let equal = _mm_cmpeq_epi8(_mm_loadu_si128(first.add(at).cast()), _mm_loadu_si128(second.add(at).cast()));
            _mm_movemask_epi8(equal).trailing_ones()
        }),
    }
}

/// # Safety
/// Both ranges have `length` bytes, which is at least 64.
#[target_feature(enable = "avx2")]
unsafe fn in_wide_pieces(first: *const u8, second: *const u8, length: usize) -> Option<usize> {
    // SAFETY: each half of a piece is within both ranges.
    let equal = |at: usize| unsafe {
        _mm256_cmpeq_epi8(_mm256_loadu_si256(first.add(at).cast()), _mm256_loadu_si256(second.add(at).cast()))
    };
    let mask = |bytes: __m256i| u64::from(_mm256_movemask_epi8(bytes) as u32);
    in_pieces::<64>(length, |at| {
        let (low, high) = (equal(at), equal(at + 32));
        if _mm256_movemask_epi8(_mm256_and_si256(low, high)) == -1 {
            64
        } else {
            (mask(high) << 32 | mask(low)).trailing_ones()
        }
    })
}

/// `count_equal` says how many bytes are equal at the start of a piece. There is at least one piece.
#[inline(always)]
fn in_pieces<const SIZE: usize>(length: usize, count_equal: impl Fn(usize) -> u32) -> Option<usize> {
    let (mut start, last) = (0, length - SIZE);
    loop {
        let equal = count_equal(start) as usize;
        if equal < SIZE {
            return Some(start + equal);
        } else if start == last {
            return None;
        }
        start = last.min(start + SIZE);
    }
}

#[cfg(test)]
mod tests {
    use super::mismatch;

    #[test]
    fn finds_the_first_difference_at_every_length() {
        for length in 0..300 {
            let same = vec![7; length];
            assert_eq!(mismatch(&same, &[7; 300]), None);
            for index in 0..length {
                let mut other = same.clone();
                other[index..].fill(0x87);
                assert_eq!(mismatch(&same, &other), Some(index));
            }
        }
    }
}
