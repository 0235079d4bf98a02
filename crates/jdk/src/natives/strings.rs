//! Shortcuts for the loops beneath `String`. Each declines whatever would throw.
//!
//! A string's `byte[]` holds Latin-1 bytes or UTF-16 units, so functions are generic in the array's own element type,
//! `Stored`, apart from what they read it as.

use dewar_heap::ObjectRef;
use dewar_runtime::Attempt;

use super::arrays::{attempt, equals, mismatch, part, view};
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

/// Elements are tested this many at a time, with no early exit, which compiles to vector code.
const BLOCK: usize = 16;

/// How many elements at the start are at most `limit`, which is one less than a power of two.
#[inline(always)]
fn count_up_to<T: Copy + Into<u16>>(elements: &[T], limit: u16) -> usize {
    let fits = |block: &&[T; BLOCK]| block.iter().fold(0, |all, element| all | (*element).into()) <= limit;
    let start = BLOCK * elements.as_chunks().0.iter().take_while(fits).count();
    start + elements[start..].iter().take_while(|element| (**element).into() <= limit).count()
}

/// # Safety
/// As for [`view`], and the array is not otherwise borrowed.
#[inline(always)]
unsafe fn writable_part<'a, Stored, T>(array: ObjectRef, start: i32, length: i32) -> Option<&'a mut [T]> {
    // SAFETY: the caller's promise; `part` checks the bounds.
    unsafe {
        let length = part(view::<Stored, T>(array)?, start, length)?.len();
        Some(std::slice::from_raw_parts_mut(array.elements::<Stored>().cast::<T>().add(start as usize), length))
    }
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
        let found = memchr::memchr_iter(*wanted.first()?, text).find(|start| text[*start..].starts_with(wanted));
        Some(found.map_or(-1, |index| from + index as i32))
    })
}

unsafe extern "C" fn count_positives(bytes: ObjectRef, from: i32, length: i32) -> Attempt {
    // SAFETY: the arguments have their Java types.
    attempt(|| Some(count_up_to(part(unsafe { view::<u8, u8>(bytes) }?, from, length)?, 0x7f) as i32))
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
        units.iter_mut().zip(part(bytes, from, length)?).for_each(|(unit, byte)| *unit = (*byte).into());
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
        let units = part(units, from, length)?;
        let count = count_up_to(units, LIMIT);
        bytes.iter_mut().zip(&units[..count]).for_each(|(byte, unit)| *byte = (*unit & LIMIT) as u8);
        Some(count as i32)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_up_to_the_first_wide_unit() {
        for index in 0..40 {
            let mut units = [0xffu16; 40];
            units[index] = 0x100;
            assert_eq!(super::count_up_to(&units, 0xff), index);
            assert_eq!(super::count_up_to(&units[..index], 0xff), index);
        }
    }
}
