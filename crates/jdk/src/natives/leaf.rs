//! What leaves have in common: declining, and seeing arrays as slices.

use dewar_heap::ObjectRef;
use dewar_runtime::Attempt;

/// Runs the body of an attempt, which declines with `None`.
#[inline(always)]
pub fn attempt<T: Into<i64>>(body: impl FnOnce() -> Option<T>) -> Attempt {
    body().map_or(Attempt::DECLINED, |result| Attempt::done(result.into() as u64))
}

/// A primitive array's contents, seen as `T`s of any size; `None` for null.
///
/// # Safety
/// `array` is null or a live array of `Stored`. The slice is used only within a leaf. If Java threads race on the
/// array, the result is one that the Java code could have had.
#[inline(always)]
pub unsafe fn view<'a, Stored, T>(array: ObjectRef) -> Option<&'a [T]> {
    // SAFETY: the caller's promise.
    unsafe {
        let length = array.non_null()?.array_length() as usize * size_of::<Stored>() / size_of::<T>();
        Some(std::slice::from_raw_parts(array.elements::<Stored>().cast(), length))
    }
}

#[inline(always)]
pub fn part<T>(elements: &[T], start: i32, length: i32) -> Option<&[T]> {
    elements.get(usize::try_from(start).ok()?..)?.get(..usize::try_from(length).ok()?)
}

/// # Safety
/// As for [`view`], and the array is not otherwise borrowed.
#[inline(always)]
pub unsafe fn writable_part<'a, Stored, T>(array: ObjectRef, start: i32, length: i32) -> Option<&'a mut [T]> {
    // SAFETY: the caller's promise; `part` checks the bounds.
    unsafe {
        let length = part(view::<Stored, T>(array)?, start, length)?.len();
        Some(std::slice::from_raw_parts_mut(array.elements::<Stored>().cast::<T>().add(start as usize), length))
    }
}
