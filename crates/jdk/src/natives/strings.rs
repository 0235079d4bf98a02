//! Shortcuts for the loops beneath `String`. Each declines whatever would throw.
//!
//! A string's `byte[]` holds Latin-1 bytes or UTF-16 units, so functions are generic in the array's own element type,
//! `Stored`, apart from what they read it as.

use dewar_heap::ObjectRef;
use dewar_runtime::{Attempt, mismatch};

use super::arrays::{attempt, equals, part, view};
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

/// Gives `process` blocks of `SIZE` elements, by their start, and then one that overlaps them and ends at `length`. Says
/// how many elements it got through before it refused a block.
#[inline(always)]
fn in_blocks<const SIZE: usize>(length: usize, mut process: impl FnMut(usize) -> bool) -> usize {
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

/// Converts the elements up to the first that is above `limit`, which is one less than a power of two, and says how
/// many. A block has no early exit, so it compiles to vector code.
#[inline(always)]
fn convert_up_to<S: Copy + Into<u16>, D>(from: &[S], to: &mut [D], limit: u16, convert: impl Fn(S) -> D) -> usize {
    let length = from.len().min(to.len());
    let (from, to) = (&from[..length], &mut to[..length]);
    macro_rules! by {
        ($size:literal) => {
            in_blocks::<$size>(length, |start| {
                let block: [S; $size] = std::array::from_fn(|index| from[start..start + $size][index]);
                let fits = block.iter().fold(0, |all, element| all | (*element).into()) <= limit;
                if fits {
                    to[start..start + $size].iter_mut().zip(block).for_each(|(cell, element)| *cell = convert(element));
                }
                fits
            })
        };
    }
    let start = match length {
        16.. => by!(16),
        8.. => by!(8),
        _ => by!(4),
    };
    let rest = from[start..].iter().take_while(|element| (**element).into() <= limit);
    start + rest.zip(&mut to[start..]).map(|(element, cell)| *cell = convert(*element)).count()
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
    let bytes = unsafe { view::<u8, u8>(bytes) }.and_then(|bytes| part(bytes, from, length));
    attempt(|| bytes.map(|bytes| convert_up_to(bytes, &mut vec![(); bytes.len()], 0x7f, drop) as i32))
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
        convert_up_to(part(bytes, from, length)?, units, 0xff, u16::from);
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
        Some(convert_up_to(part(units, from, length)?, bytes, LIMIT, |unit| unit as u8) as i32)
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
                assert_eq!(super::convert_up_to(&units, &mut bytes, 0xff, |unit| unit as u8), usize::from(wide));
                let expected = (0..length).map(|index| if index < wide { 0xd0 + index as u8 } else { 0 });
                assert_eq!(bytes, expected.collect::<Vec<_>>());
            }
        }
    }
}
