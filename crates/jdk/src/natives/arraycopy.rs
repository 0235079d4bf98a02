//! `System.arraycopy`: a leaf makes every copy that succeeds, and a builtin explains the others.

use dewar_classfile::Kind;
use dewar_heap::ObjectRef;
use dewar_heap::layout::array_elements_offset;
use dewar_runtime::{Attempt, Class, Handle, Result, Thread, exceptions};

use super::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/System" {
        "arraycopy" => attempt(attempt_copy),
        "arraycopy" => builtin(copy_or_throw),
    }
};

/// Says whether it copied everything. An element of the wrong type ends the copy, and the earlier ones stay copied.
///
/// # Safety
/// Both references are live.
#[inline]
pub unsafe fn copy(source: ObjectRef, from: i32, destination: ObjectRef, to: i32, length: i32) -> bool {
    // SAFETY: the objects are live, and are known to be arrays with these elements before any is touched.
    unsafe {
        let (source_class, destination_class) = (Class::of(source), Class::of(destination));
        let kind = source_class.element_kind();
        if kind == Kind::Void || kind != destination_class.element_kind() || (from | to | length) < 0 {
            return false;
        }
        let (from, to, length) = (from as usize, to as usize, length as usize);
        if from + length > source.array_length() as usize || to + length > destination.array_length() as usize {
            return false;
        }
        if source_class != destination_class && !source_class.is_subtype_of(destination_class) {
            return copy_with_checks(source, from, destination, to, length);
        }
        let size = kind.size() as usize;
        let offset = |index: usize| array_elements_offset(size) + index * size;
        dewar_leaves::copy(destination.field(offset(to)), source.field(offset(from)), length * size);
        if kind == Kind::Reference {
            destination.mark_cards(offset(to)..offset(to + length));
        }
        true
    }
}

/// # Safety
/// These are distinct live reference arrays, which have those elements.
#[inline(never)]
unsafe fn copy_with_checks(source: ObjectRef, from: usize, destination: ObjectRef, to: usize, length: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(component) = Class::of(destination).component() else { return false };
        let is_done = (0..length).all(|index| {
            let element = source.element_slot(from + index).load();
            let fits = element
                .non_null()
                .map(|element| Class::of(element))
                .is_none_or(|class| class == component || class.is_subtype_of(component));
            if fits {
                destination.element_slot(to + index).store_unbarriered(element);
            }
            fits
        });
        let offset = |index: usize| array_elements_offset(size_of::<ObjectRef>()) + index * size_of::<ObjectRef>();
        destination.mark_cards(offset(to)..offset(to + length));
        is_done
    }
}

unsafe extern "C" fn attempt_copy(
    source: ObjectRef,
    from: i32,
    destination: ObjectRef,
    to: i32,
    length: i32,
) -> Attempt {
    // SAFETY: arguments that are not null are live.
    let is_done = !source.is_null() && !destination.is_null() && unsafe { copy(source, from, destination, to, length) };
    if is_done { Attempt::done(0) } else { Attempt::DECLINED }
}

fn copy_or_throw(thread: &Thread, source: Handle, from: i32, destination: Handle, to: i32, length: i32) -> Result<()> {
    // SAFETY: handles' objects are live.
    if unsafe { copy(source.raw(), from, destination.raw(), to, length) } {
        return Ok(());
    }
    let store_error = |message: String| thread.throw(&exceptions::ARRAY_STORE, format_args!("arraycopy: {message}"));
    let Some(source_type) = source.class().component() else {
        return store_error(format!("source type {} is not an array", source.class()));
    };
    let Some(destination_type) = destination.class().component() else {
        return store_error(format!("destination type {} is not an array", destination.class()));
    };
    if source.class().element_kind() != destination.class().element_kind() {
        let (source, destination) = (element_name(source), element_name(destination));
        return store_error(format!("type mismatch: can not copy {source}[] into {destination}[]"));
    }
    if let Some(message) = bounds_problem(source, from, destination, to, length) {
        return thread.throw(&exceptions::ARRAY_INDEX, format_args!("arraycopy: {message}"));
    }
    store_error(match destination_type.is_subtype_of(source_type) {
        true => format!(
            "element type mismatch: can not cast one of the elements of {source_type}[] to the type of the destination \
             array, {destination_type}"
        ),
        false => format!("type mismatch: can not copy {source_type}[] into {destination_type}[]"),
    })
}

fn element_name(array: Handle) -> &'static str {
    match array.class().element_kind() {
        Kind::Reference => "object array",
        primitive => primitive.name(),
    }
}

fn bounds_problem(source: Handle, from: i32, destination: Handle, to: i32, length: i32) -> Option<String> {
    let outside = |what: &str, index: i64, array: Handle| {
        Some(format!("{what} index {index} out of bounds for {}[{}]", element_name(array), array.length()))
    };
    let (from, to, length) = (i64::from(from), i64::from(to), i64::from(length));
    if from < 0 {
        outside("source", from, source)
    } else if to < 0 {
        outside("destination", to, destination)
    } else if length < 0 {
        Some(format!("length {length} is negative"))
    } else if from + length > source.length() as i64 {
        outside("last source", from + length, source)
    } else if to + length > destination.length() as i64 {
        outside("last destination", to + length, destination)
    } else {
        None
    }
}
