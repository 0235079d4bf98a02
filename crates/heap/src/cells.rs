//! Finding an object's reference cells.

use std::ops::Range;

use crate::layout::REFERENCE_SIZE;
use crate::shape::Kind;
use crate::{ObjectRef, Slot};

/// The slots that fill a range of addresses.
#[inline(always)]
pub(crate) fn slots_in(addresses: Range<usize>) -> impl DoubleEndedIterator<Item = Slot> {
    (0..addresses.len() / REFERENCE_SIZE).map(move |index| Slot(addresses.start + index * REFERENCE_SIZE))
}

impl ObjectRef {
    /// The addresses of a reference array's elements.
    ///
    /// # Safety
    /// The object is a live reference array.
    #[inline(always)]
    pub(crate) unsafe fn element_addresses(self) -> Range<usize> {
        // SAFETY: the caller's promise.
        self.element_slot(0).0..self.element_slot(unsafe { self.array_length() } as usize).0
    }

    /// Visits every reference cell of the object, a referent included.
    ///
    /// # Safety
    /// The object is live and has its class word and length.
    #[inline(always)]
    pub unsafe fn for_each_slot(self, visit: impl FnMut(Slot)) {
        // SAFETY: the caller's promise.
        unsafe { self.for_each_slot_near(0..usize::MAX, visit) }
    }

    /// Like [`ObjectRef::for_each_slot`], but leaves out the array elements that lie outside `window`.
    #[inline(always)]
    pub(crate) unsafe fn for_each_slot_near(self, window: Range<usize>, mut visit: impl FnMut(Slot)) {
        // SAFETY: the caller's promise.
        let shape = unsafe { self.shape() };
        if shape.kind == Kind::Plain {
            shape.for_each_bitmap_offset(|offset| visit(self.slot(offset)));
        } else if shape.kind == Kind::ReferenceArray {
            // SAFETY: the shape says that it is a reference array.
            let elements = unsafe { self.element_addresses() };
            slots_in(elements.start.max(window.start)..elements.end.min(window.end)).rev().for_each(visit);
        } else if shape.kind == Kind::Special {
            shape.for_each_strong_offset(|offset| visit(self.slot(offset)));
            if let Some((_, fields)) = shape.reference() {
                visit(self.slot(fields.referent as usize));
            }
        }
    }
}
