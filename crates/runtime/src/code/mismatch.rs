//! Comparing bytes. Most ranges are short, so the last word overlaps the one before instead of leaving a tail.

/// The index of the first byte that differs, within the shorter length.
#[inline]
pub fn mismatch(first: &[u8], second: &[u8]) -> Option<usize> {
    const BLOCK: usize = 32;
    let length = first.len().min(second.len());
    let (first, second) = (&first[..length], &second[..length]);
    match length {
        0..4 => first.iter().zip(second).position(|(one, other)| one != other),
        4..8 => in_word::<4>(first, second, 0).or_else(|| in_word::<4>(first, second, length - 4)),
        _ => {
            let blocks = first.as_chunks::<BLOCK>().0.iter().zip(second.as_chunks::<BLOCK>().0);
            let mut start = BLOCK * blocks.take_while(|(one, other)| one == other).count();
            while start + 8 < length {
                if let Some(index) = in_word::<8>(first, second, start) {
                    return Some(index);
                }
                start += 8;
            }
            in_word::<8>(first, second, length - 8)
        }
    }
}

#[inline(always)]
fn in_word<const BYTES: usize>(first: &[u8], second: &[u8], start: usize) -> Option<usize> {
    let word = |bytes: &[u8]| {
        let mut word = [0; 8];
        word[..BYTES].copy_from_slice(&bytes[start..start + BYTES]);
        u64::from_le_bytes(word)
    };
    let difference = word(first) ^ word(second);
    (difference != 0).then(|| start + difference.trailing_zeros() as usize / 8)
}

#[cfg(test)]
mod tests {
    use super::mismatch;

    #[test]
    fn finds_the_first_difference_at_every_length() {
        for length in 0..80 {
            let same = vec![7; length];
            assert_eq!(mismatch(&same, &[7; 80]), None);
            for index in 0..length {
                let mut other = same.clone();
                other[index..].fill(0x87);
                assert_eq!(mismatch(&same, &other), Some(index));
            }
        }
    }
}
