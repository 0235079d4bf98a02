//! Reading and writing arrays.

use std::cell::Cell;

use dewar_classfile::Kind;
use dewar_heap::{ObjectRef, Slot};

use crate::{Handle, Primitive, Thread};

impl Handle {
    /// # Panics
    /// If this is not an array.
    #[inline]
    pub fn length(self) -> usize {
        assert!(self.class().is_array());
        // SAFETY: it is a live array.
        unsafe { self.raw().array_length() as usize }
    }

    #[inline]
    fn element_cell(self, index: usize) -> Slot {
        assert!(self.class().element_kind() == Kind::Reference && index < self.length());
        self.raw().element_slot(index)
    }

    /// # Panics
    /// If this is not a reference array with that index.
    #[inline]
    pub fn element(self, thread: &Thread, index: usize) -> Option<Handle> {
        // SAFETY: `element_cell` checked the type and bounds.
        unsafe { thread.handle(self.element_cell(index).load()) }
    }

    /// Makes no store check.
    #[inline]
    pub fn set_element(self, index: usize, value: impl Into<Option<Handle>>) {
        // SAFETY: `element_cell` checked the type and bounds.
        unsafe { self.element_cell(index).store(value.into().map_or(ObjectRef::NULL, Self::raw)) }
    }

    /// Lends a primitive array's elements. `body` must not collect, so it must not use the thread.
    ///
    /// # Panics
    /// If the elements are not of `T`'s size, or `T` is `bool` and they are not.
    #[inline]
    pub fn with_elements<T: Primitive, R>(self, body: impl FnOnce(&[Cell<T>]) -> R + Send) -> R {
        let kind = self.class().element_kind();
        assert!(kind != Kind::Reference && kind.size() as usize == size_of::<T>());
        assert!(T::KIND != Kind::Boolean || kind == Kind::Boolean);
        // SAFETY: the array has these elements. `body`, being `Send`, has captured no `&Thread` with which to move it.
        body(unsafe { std::slice::from_raw_parts(self.raw().elements::<T>().cast(), self.length()) })
    }

    /// A copy of a primitive array's elements.
    pub fn to_vec<T: Primitive>(self) -> Vec<T> {
        self.with_elements(|elements: &[Cell<T>]| {
            let mut copy = Vec::with_capacity(elements.len());
            // SAFETY: the vector has room for the elements, and they are all written.
            unsafe {
                dewar_leaves::copy_elements(copy.as_mut_ptr(), elements.as_ptr().cast(), elements.len());
                copy.set_len(elements.len());
            }
            copy
        })
    }
}
