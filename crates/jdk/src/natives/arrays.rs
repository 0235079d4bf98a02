//! Shortcuts for making, comparing and hashing arrays. Each declines whatever would throw.

use dewar_classfile::Kind;
use dewar_heap::ObjectRef;
use dewar_leaves::mismatch;
use dewar_runtime::{Attempt, Class, Thread};

use super::leaf::{attempt, part, view};
use super::{NativeClass, arraycopy, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/reflect/Array" {
        "getLength" => attempt(get_length),
        "newArray" => attempt(new_array),
    }
    "java/util/Arrays" {
        "copyOf([Ljava/lang/Object;ILjava/lang/Class;)" => attempt(copy_of),
        "copyOfRange([Ljava/lang/Object;IILjava/lang/Class;)" => attempt(copy_of_range),
        "equals([B[B)" => attempt(equals::<u8>),
        "equals([C[C)" => attempt(equals::<u16>),
    }
    "jdk/internal/util/ArraysSupport" {
        "vectorizedMismatch" => leaf(vectorized_mismatch),
        "vectorizedHashCode" => attempt(vectorized_hash_code),
    }
};

unsafe extern "C" fn get_length(array: ObjectRef) -> Attempt {
    // SAFETY: an argument that is not null is live.
    attempt(|| unsafe { Class::of(array.non_null()?).is_array().then(|| array.array_length()) })
}

unsafe extern "C" fn new_array(component: ObjectRef, length: i32) -> Attempt {
    // SAFETY: the arguments have their Java types, and this is a leaf.
    attempt(|| unsafe {
        let class = Class::from_mirror(component.non_null()?).existing_array_class()?;
        Some(Thread::in_leaf().try_allocate(class, length.try_into().ok()?)?.0)
    })
}

unsafe extern "C" fn copy_of(original: ObjectRef, length: i32, class: ObjectRef) -> Attempt {
    // SAFETY: the arguments have their Java types.
    unsafe { copy_of_range(original, 0, length, class) }
}

unsafe extern "C" fn copy_of_range(original: ObjectRef, from: i32, to: i32, class: ObjectRef) -> Attempt {
    // SAFETY: the arguments have their Java types, and this is a leaf.
    attempt(|| unsafe {
        let class =
            Some(Class::from_mirror(class.non_null()?)).filter(|class| class.element_kind() == Kind::Reference)?;
        let length = to.checked_sub(from)?;
        let copied = length.min((original.non_null()?.array_length() as i32).checked_sub(from)?);
        let copy = Thread::in_leaf().try_allocate(class, length.try_into().ok()?)?;
        arraycopy::copy(original, from, copy, 0, copied).then_some(copy.0)
    })
}

pub unsafe extern "C" fn equals<T>(first: ObjectRef, second: ObjectRef) -> Attempt {
    // SAFETY: the arguments have their Java types.
    attempt(|| unsafe { Some(view::<T, u8>(first)? == view::<T, u8>(second)?) })
}

/// The Java method may leave a tail to its caller, by returning the complement of its length. This leaves none.
unsafe extern "C" fn vectorized_mismatch(
    first: ObjectRef,
    first_offset: usize,
    second: ObjectRef,
    second_offset: usize,
    length: i32,
    element_shift: i32,
) -> i32 {
    let bytes = |base: ObjectRef, offset: usize| match length {
        ..=0 => &[],
        // SAFETY: the JDK's callers have checked the bounds.
        _ => unsafe { std::slice::from_raw_parts(base.field::<u8>(offset), (length as usize) << element_shift) },
    };
    mismatch(bytes(first, first_offset), bytes(second, second_offset))
        .map_or(!0, |index| (index >> element_shift) as i32)
}

/// `31 * hash + element` over the elements, taken four at a time so that the multiplications overlap.
#[inline]
fn polynomial_hash<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    let (initial, elements) = match elements.as_chunks() {
        // SAFETY: the processor has AVX2.
        (rows @ [_, ..], rest) if is_x86_feature_detected!("avx2") => (unsafe { hash_rows(initial, rows) }, rest),
        _ => (initial, elements),
    };
    let step = |hash: i32, element: &T| hash.wrapping_mul(31).wrapping_add((*element).into());
    let (blocks, tail) = elements.as_chunks::<4>();
    let hash = blocks
        .iter()
        .fold(initial, |hash, block| hash.wrapping_mul(31i32.pow(4)).wrapping_add(block.iter().fold(0, step)));
    tail.iter().fold(hash, step)
}

const HASH_LANES: usize = 32;

/// Keeps a hash of each column, and weighs the columns at the end.
#[target_feature(enable = "avx2")]
fn hash_rows<T: Copy + Into<i32>>(initial: i32, rows: &[[T; HASH_LANES]]) -> i32 {
    const ROW_WEIGHT: i32 = 31i32.wrapping_pow(HASH_LANES as u32);
    const COLUMN_WEIGHTS: [i32; HASH_LANES] = {
        let (mut weights, mut column) = ([1i32; HASH_LANES], HASH_LANES - 1);
        while column > 0 {
            weights[column - 1] = weights[column].wrapping_mul(31);
            column -= 1;
        }
        weights
    };
    let mut columns = [0i32; HASH_LANES];
    columns[HASH_LANES - 1] = initial;
    for row in rows {
        for lane in 0..HASH_LANES {
            columns[lane] = columns[lane].wrapping_mul(ROW_WEIGHT).wrapping_add(row[lane].into());
        }
    }
    let mut hash = 0i32;
    for lane in 0..HASH_LANES {
        hash = hash.wrapping_add(columns[lane].wrapping_mul(COLUMN_WEIGHTS[lane]));
    }
    hash
}

/// `basic_type` is an operand of `newarray`, with `boolean` standing for unsigned bytes.
unsafe extern "C" fn vectorized_hash_code(
    array: ObjectRef,
    from: i32,
    length: i32,
    initial: i32,
    basic_type: i32,
) -> Attempt {
    // SAFETY: each view is of the array's own element type.
    attempt(|| unsafe {
        Some(match (Kind::from_array_type(basic_type as u8)?, Class::of(array.non_null()?).element_kind()) {
            (Kind::Boolean, Kind::Byte) => polynomial_hash(initial, part(view::<u8, u8>(array)?, from, length)?),
            (Kind::Byte, Kind::Byte) => polynomial_hash(initial, part(view::<u8, i8>(array)?, from, length)?),
            (Kind::Char, Kind::Byte) => polynomial_hash(initial, part(view::<u8, u16>(array)?, from, length)?),
            (Kind::Char, Kind::Char) => polynomial_hash(initial, part(view::<u16, u16>(array)?, from, length)?),
            (Kind::Short, Kind::Short) => polynomial_hash(initial, part(view::<i16, i16>(array)?, from, length)?),
            (Kind::Int, Kind::Int) => polynomial_hash(initial, part(view::<i32, i32>(array)?, from, length)?),
            _ => return None,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_as_java_does() {
        assert_eq!(polynomial_hash(0, b"hello world"), 1_794_106_052);
        assert_eq!(polynomial_hash(1, &[-1i8, 2, -3, 4, -5]), 27_762_448);
        let bytes: Vec<i8> = (0..100).map(|index| (index * 37) as i8).collect();
        for length in 0..bytes.len() {
            let expected =
                bytes[..length].iter().fold(5i32, |hash, byte| hash.wrapping_mul(31).wrapping_add((*byte).into()));
            assert_eq!(polynomial_hash(5, &bytes[..length]), expected);
        }
    }
}
