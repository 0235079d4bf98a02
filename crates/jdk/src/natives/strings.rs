//! Shortcuts for the loops beneath `String`. Each declines whatever would throw.
//!
//! A string's `byte[]` holds Latin-1 bytes or UTF-16 units, so functions are generic in the array's own element type,
//! `Stored`, apart from what they read it as.

use std::arch::x86_64::*;

use dewar_heap::ObjectRef;
use dewar_leaves::mismatch;
use dewar_runtime::Attempt;

use memchr::memmem;

use super::arrays::equals;
use super::leaf::{attempt, part, view, writable_part};
use super::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/StringLatin1" {
        "equals" => attempt(equals::<u8>),
        "compareTo([B[B)" => attempt(compare),
        "indexOfChar" => attempt(index_of_char),
        "indexOf([BI[BII)" => attempt(index_of),
        "inflate([BI[CII)" => attempt(inflate::<u16>),
        "inflate([BI[BII)" => attempt(inflate::<u8>),
    }
    "java/lang/StringUTF16" {
        "compress([CI[BII)" => attempt(compress::<u16, 0xff>),
        "compress([BI[BII)" => attempt(compress::<u8, 0xff>),
    }
    "java/lang/StringCoding" {
        "countPositives" => attempt(count_positives),
        "implEncodeISOArray" => attempt(compress::<u8, 0xff>),
        "implEncodeAsciiArray" => attempt(compress::<u16, 0x7f>),
    }
};

/// A search tries so many places that have the right first character, before it pays for setting up a linear one.
pub const FALSE_STARTS: usize = 8;

/// Gives `process` blocks of `SIZE` elements, by their start, and then one that overlaps them and ends at `length`. Says
/// how many elements it got through before it refused a block.
#[inline(always)]
pub fn in_blocks<const SIZE: usize>(length: usize, mut process: impl FnMut(usize) -> bool) -> usize {
    let Some(last) = length.checked_sub(SIZE) else { return 0 };
    let mut start = 0;
    while start < last {
        if !process(start) {
            return start;
        }
        start += SIZE;
    }
    if process(last) { length } else { start }
}

/// How many bytes at the start are ASCII.
#[inline]
fn count_ascii(bytes: &[u8]) -> usize {
    let word = |start: usize| bytes[start..].first_chunk().map_or(0, |word| u64::from_ne_bytes(*word));
    let is_ascii = |word: u64| word & 0x8080_8080_8080_8080 == 0;
    let start = match bytes.len() {
        32.. => in_blocks::<32>(bytes.len(), |at| is_ascii(word(at) | word(at + 8) | word(at + 16) | word(at + 24))),
        length => in_blocks::<8>(length, |at| is_ascii(word(at))),
    };
    start + bytes[start..].iter().take_while(|byte| byte.is_ascii()).count()
}

#[inline]
fn widen(bytes: &[u8], units: &mut [u16]) {
    // SAFETY: each block is within both slices, and every x86-64 has SSE2.
    let start = in_blocks::<8>(bytes.len().min(units.len()), |at| unsafe {
        let block = _mm_loadl_epi64(bytes.as_ptr().add(at).cast());
        _mm_storeu_si128(units.as_mut_ptr().add(at).cast(), _mm_unpacklo_epi8(block, _mm_setzero_si128()));
        true
    });
    units[start..].iter_mut().zip(&bytes[start..]).for_each(|(unit, byte)| *unit = (*byte).into());
}

/// Narrows the units up to the first that is above `limit`, which is one less than a power of two, and says how many.
#[inline]
fn narrow(units: &[u16], bytes: &mut [u8], limit: u16) -> usize {
    // SAFETY: each block is within both slices, and every x86-64 has SSE2.
    let start = in_blocks::<8>(units.len().min(bytes.len()), |at| unsafe {
        let block = _mm_loadu_si128(units.as_ptr().add(at).cast());
        let excess = _mm_and_si128(block, _mm_set1_epi16(!limit as i16));
        let fits = _mm_movemask_epi8(_mm_cmpeq_epi8(excess, _mm_setzero_si128())) == 0xffff;
        if fits {
            _mm_storel_epi64(bytes.as_mut_ptr().add(at).cast(), _mm_packus_epi16(block, block));
        }
        fits
    });
    let rest = units[start..].iter().take_while(|unit| **unit <= limit).zip(&mut bytes[start..]);
    rest.fold(start, |count, (unit, byte)| {
        *byte = *unit as u8;
        count + 1
    })
}

unsafe extern "C" fn compare(first: ObjectRef, second: ObjectRef) -> Attempt {
    attempt(|| {
        // SAFETY: the arguments have their Java types.
        let (first, second) = unsafe { (view::<u8, u8>(first)?, view::<u8, u8>(second)?) };
        Some(match mismatch(first, second) {
            Some(index) => i32::from(first[index]) - i32::from(second[index]),
            None => first.len() as i32 - second.len() as i32,
        })
    })
}

unsafe extern "C" fn index_of_char(text: ObjectRef, wanted: i32, from: i32, to: i32) -> Attempt {
    attempt(|| {
        // SAFETY: the arguments have their Java types.
        let text = part(unsafe { view::<u8, u8>(text) }?, from, to.checked_sub(from)?)?;
        Some(memchr::memchr(wanted as u8, text).map_or(-1, |index| from + index as i32))
    })
}

unsafe extern "C" fn index_of(
    text: ObjectRef,
    length: i32,
    wanted: ObjectRef,
    wanted_length: i32,
    from: i32,
) -> Attempt {
    attempt(|| {
        // SAFETY: the arguments have their Java types.
        let (text, wanted) = unsafe { (view::<u8, u8>(text)?, view::<u8, u8>(wanted)?) };
        let (text, wanted) = (part(text, from, length.checked_sub(from)?)?, part(wanted, 0, wanted_length)?);
        let mut starts = memchr::memchr_iter(*wanted.first()?, text);
        let early = starts.by_ref().take(FALSE_STARTS).find(|start| text[*start..].starts_with(wanted));
        let found = early.or_else(|| starts.next().and_then(|next| Some(next + memmem::find(&text[next..], wanted)?)));
        Some(found.map_or(-1, |index| from + index as i32))
    })
}

unsafe extern "C" fn count_positives(bytes: ObjectRef, from: i32, length: i32) -> Attempt {
    // SAFETY: the arguments have their Java types.
    attempt(|| Some(count_ascii(part(unsafe { view::<u8, u8>(bytes) }?, from, length)?) as i32))
}

unsafe extern "C" fn inflate<Stored>(
    source: ObjectRef,
    from: i32,
    destination: ObjectRef,
    to: i32,
    length: i32,
) -> Attempt {
    attempt(|| {
        (source != destination).then_some(())?;
        // SAFETY: the arguments have their Java types, and are distinct.
        let (bytes, units) =
            unsafe { (view::<u8, u8>(source)?, writable_part::<Stored, u16>(destination, to, length)?) };
        widen(part(bytes, from, length)?, units);
        Some(0)
    })
}

/// Narrows units up to the first that is above `LIMIT`, and says how many.
unsafe extern "C" fn compress<Stored, const LIMIT: u16>(
    source: ObjectRef,
    from: i32,
    destination: ObjectRef,
    to: i32,
    length: i32,
) -> Attempt {
    attempt(|| {
        (source != destination).then_some(())?;
        // SAFETY: the arguments have their Java types, and are distinct.
        let (units, bytes) =
            unsafe { (view::<Stored, u16>(source)?, writable_part::<u8, u8>(destination, to, length)?) };
        Some(narrow(part(units, from, length)?, bytes, LIMIT) as i32)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn converts_up_to_the_first_wide_unit_and_no_further() {
        for length in 0..40 {
            for wide in 0..=length {
                let units: Vec<u16> =
                    (0..length).map(|index| if index == wide { 0x100 } else { 0xd0 + index }).collect();
                let mut bytes = vec![0; length.into()];
                assert_eq!(super::narrow(&units, &mut bytes, 0xff), usize::from(wide));
                let expected = (0..length).map(|index| if index < wide { 0xd0 + index as u8 } else { 0 });
                assert_eq!(bytes, expected.collect::<Vec<_>>());
                let mut widened = vec![0; wide.into()];
                super::widen(&bytes, &mut widened);
                assert_eq!(widened, units[..wide.into()]);
            }
        }
    }

    #[test]
    fn counts_up_to_the_first_negative_byte() {
        for length in 0..80 {
            for negative in 0..=length {
                let bytes: Vec<u8> = (0..length).map(|index| if index == negative { 0x80 } else { 0x7f }).collect();
                assert_eq!(super::count_ascii(&bytes), negative);
            }
        }
    }
}
