//! Shortcuts for strings that are not Latin-1, whose `byte[]` holds UTF-16 units. Each declines whatever would throw.

use std::arch::x86_64::*;

use dewar_classfile::Kind;
use dewar_heap::ObjectRef;
use dewar_leaves::{copy_elements, mismatch};
use dewar_runtime::{Attempt, Class, Thread};
use memchr::memmem;
use smallvec::SmallVec;

use super::leaf::{attempt, part, view, writable_part};
use super::strings::{FALSE_STARTS, in_blocks};
use super::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/StringUTF16" {
        "compareTo([B[B)" => attempt(compare),
        "indexOfChar" => attempt(index_of_char),
        "indexOf([B[B)" => attempt(index_in_whole::<u16>),
        "indexOf([BI[BII)" => attempt(index_of::<u16>),
        "indexOfLatin1([B[B)" => attempt(index_in_whole::<u8>),
        "indexOfLatin1([BI[BII)" => attempt(index_of::<u8>),
        "getChars([BII[CI)" => attempt(get_chars),
        "toBytes([CII)" => attempt(to_bytes),
    }
};

#[inline]
fn find_unit(units: &[u16], wanted: u16) -> Option<usize> {
    // SAFETY: each block is within the slice, and every x86-64 has SSE2.
    let start = in_blocks::<8>(units.len(), |at| unsafe {
        let block = _mm_loadu_si128(units.as_ptr().add(at).cast());
        _mm_movemask_epi8(_mm_cmpeq_epi16(block, _mm_set1_epi16(wanted as i16))) == 0
    });
    units[start..].iter().position(|unit| *unit == wanted).map(|index| start + index)
}

fn find<T: Copy + Into<u16>>(text: &[u16], wanted: &[T]) -> Option<usize> {
    let Some(&first) = wanted.first() else { return Some(0) };
    let (mut start, last) = (0, text.len().checked_sub(wanted.len())?);
    for _ in 0..FALSE_STARTS {
        start += find_unit(&text[start..last + 1], first.into())?;
        if text[start..].iter().zip(wanted).all(|(unit, other)| *unit == (*other).into()) {
            return Some(start);
        }
        start += 1;
    }
    let wanted: SmallVec<[u16; 32]> = wanted.iter().map(|&unit| unit.into()).collect();
    let finder = memmem::Finder::new(bytemuck::cast_slice::<u16, u8>(&wanted));
    loop {
        let byte = finder.find(bytemuck::cast_slice(&text[start..]))?;
        start += byte.div_ceil(2);
        // A match may straddle units.
        if byte.is_multiple_of(2) {
            return Some(start);
        }
    }
}

unsafe extern "C" fn compare(first: ObjectRef, second: ObjectRef) -> Attempt {
    // SAFETY: the arguments have their Java types.
    attempt(|| unsafe {
        let (one, other) = (view::<u8, u16>(first)?, view::<u8, u16>(second)?);
        Some(match mismatch(view::<u8, u8>(first)?, view::<u8, u8>(second)?) {
            Some(byte) => i32::from(*one.get(byte / 2)?) - i32::from(*other.get(byte / 2)?),
            None => one.len() as i32 - other.len() as i32,
        })
    })
}

unsafe extern "C" fn index_of_char(text: ObjectRef, wanted: i32, from: i32, to: i32) -> Attempt {
    attempt(|| {
        // SAFETY: the arguments have their Java types.
        let text = part(unsafe { view::<u8, u16>(text) }?, from, to.checked_sub(from)?)?;
        Some(find_unit(text, wanted.try_into().ok()?).map_or(-1, |index| from + index as i32))
    })
}

unsafe extern "C" fn index_in_whole<T: Copy + Into<u16>>(text: ObjectRef, wanted: ObjectRef) -> Attempt {
    // SAFETY: the arguments have their Java types.
    attempt(|| unsafe { Some(find(view::<u8, u16>(text)?, view::<u8, T>(wanted)?).map_or(-1, |index| index as i32)) })
}

unsafe extern "C" fn index_of<T: Copy + Into<u16>>(
    text: ObjectRef,
    length: i32,
    wanted: ObjectRef,
    wanted_length: i32,
    from: i32,
) -> Attempt {
    attempt(|| {
        // SAFETY: the arguments have their Java types.
        let (text, wanted) = unsafe { (view::<u8, u16>(text)?, view::<u8, T>(wanted)?) };
        let (text, wanted) = (part(text, from, length.checked_sub(from)?)?, part(wanted, 0, wanted_length)?);
        (!wanted.is_empty()).then(|| find(text, wanted).map_or(-1, |index| from + index as i32))
    })
}

unsafe extern "C" fn get_chars(text: ObjectRef, from: i32, end: i32, chars: ObjectRef, to: i32) -> Attempt {
    // SAFETY: the arguments have their Java types, which differ.
    attempt(|| unsafe {
        let length = end.checked_sub(from)?;
        let units = part(view::<u8, u16>(text)?, from, length)?;
        copy_elements(writable_part::<u16, u16>(chars, to, length)?.as_mut_ptr(), units.as_ptr(), units.len());
        Some(0)
    })
}

unsafe extern "C" fn to_bytes(chars: ObjectRef, from: i32, length: i32) -> Attempt {
    // SAFETY: the arguments have their Java types, and this is a leaf.
    attempt(|| unsafe {
        let units = part(view::<u16, u16>(chars)?, from, length)?;
        let class = Class::primitive(Kind::Byte).existing_array_class()?;
        let bytes = Thread::in_leaf().try_allocate(class, 2 * units.len())?;
        copy_elements(bytes.elements::<u16>(), units.as_ptr(), units.len());
        Some(bytes.0)
    })
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn finds_the_first_whole_match() {
        for start in 0..40 {
            let mut text = vec![u16::from(b'a'); start + 2];
            text.push(b'b'.into());
            assert_eq!(find(&text, b"aab"), Some(start));
            assert_eq!(find(&text, b"b"), Some(start + 2));
            assert_eq!(find(&text, b"ba"), None);
            assert_eq!(find(&text, &[0x162u16]), None);
        }
        assert_eq!(find(&[1], &[1u8, 1]), None);
        let straddled = [[0x0102; 20].as_slice(), &[0x0200, 0x0301, 0x0004, 0x0102, 0x0403]].concat();
        assert_eq!(find(&straddled, &[0x0102u16, 0x0403]), Some(23));
    }
}
