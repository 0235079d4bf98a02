//! Fillers: objects that take the place of dead ones, so that a space can still be walked.

use crate::layout::*;
use crate::{ObjectRef, Shape};

/// Makes `size` bytes an object that holds no references.
///
/// # Safety
/// The bytes at `filler` are in the heap, and hold nothing live.
pub unsafe fn make_filler(filler: ObjectRef, size: usize) {
    let (record, shape) = match size {
        HEADER_SIZE => (FILLER_SHAPES, Shape::instance(HEADER_SIZE as u32, &[])),
        _ => (FILLER_SHAPES + size_of::<Shape>(), Shape::primitive_array(OBJECT_ALIGNMENT)),
    };
    // SAFETY: the shapes' memory is set aside for them, and the rest is the caller's promise.
    unsafe {
        (record as *mut Shape).write(shape);
        filler.set_class_word(record as u32);
        if size > HEADER_SIZE {
            filler.set_array_length(((size - WIDE_ARRAY_ELEMENTS_OFFSET) / OBJECT_ALIGNMENT) as u32);
        }
    }
}

impl ObjectRef {
    /// Whether it only fills the place of an object that died. A mortal pinned object that a collection has freed is
    /// one until the next is allocated.
    ///
    /// # Safety
    /// An object starts here.
    #[inline]
    pub unsafe fn is_filler(self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.class_word() as usize >= FILLER_SHAPES }
    }
}
