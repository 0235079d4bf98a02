//! References to objects, and the cells that hold them.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::layout::*;
use crate::{Shape, cards};

/// A compressed reference, possibly null. A collection invalidates every one that it is not shown.
///
/// An object is *live*, as the accessors require, if the reference is not null and is still valid.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ObjectRef(pub u32);

impl ObjectRef {
    pub const NULL: Self = Self(0);

    #[inline]
    pub const fn from_address(address: usize) -> Self {
        debug_assert!(address < HEAP_END && address.is_multiple_of(OBJECT_ALIGNMENT));
        Self((address >> REFERENCE_SHIFT) as u32)
    }

    #[inline]
    pub const fn address(self) -> usize {
        (self.0 as usize) << REFERENCE_SHIFT
    }

    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn non_null(self) -> Option<Self> {
        if self.is_null() { None } else { Some(self) }
    }

    #[inline]
    pub const fn is_young(self) -> bool {
        self.0 >= Self::from_address(YOUNG_START).0
    }

    /// Whether the object is in the old space or the nursery. Null is not.
    #[inline]
    pub const fn is_movable(self) -> bool {
        self.0 >= Self::from_address(OLD_START).0
    }

    /// Whether a full collection may free the object. Null is not mortal.
    #[inline]
    pub const fn is_mortal(self) -> bool {
        self.0 >= Self::from_address(MORTAL_START).0
    }

    #[inline]
    pub const fn is_pinned(self) -> bool {
        !self.is_null() && !self.is_movable()
    }

    /// The address of the field at `offset` bytes from the object's start.
    #[inline]
    pub const fn field<T>(self, offset: usize) -> *mut T {
        (self.address() + offset) as *mut T
    }

    /// The address of the first element of an array of `T`.
    #[inline]
    pub const fn elements<T>(self) -> *mut T {
        self.field(array_elements_offset(size_of::<T>()))
    }

    /// The reference field at `offset` bytes from the object's start.
    #[inline]
    pub const fn slot(self, offset: usize) -> Slot {
        Slot(self.address() + offset)
    }

    /// An element of a reference array.
    #[inline]
    pub const fn element_slot(self, index: usize) -> Slot {
        self.slot(ARRAY_ELEMENTS_OFFSET + index * REFERENCE_SIZE)
    }

    /// The address of the class record.
    ///
    /// # Safety
    /// The object is live.
    #[inline]
    pub unsafe fn class_word(self) -> u32 {
        // SAFETY: a live object has a header.
        unsafe { self.field::<u32>(CLASS_OFFSET).read() }
    }

    /// # Safety
    /// The object is fresh from the allocator. `class` is the address of a record that outlives the object and begins
    /// with a [`Shape`], by which the object has exactly the size that was allocated.
    #[inline]
    pub unsafe fn set_class_word(self, class: u32) {
        // SAFETY: a live object has a header.
        unsafe { self.field::<u32>(CLASS_OFFSET).write(class) }
    }

    /// # Safety
    /// The object is live, and the result is not used after a collection.
    #[inline]
    pub unsafe fn status<'a>(self) -> &'a AtomicU32 {
        // SAFETY: a live object has an aligned header.
        unsafe { AtomicU32::from_ptr(self.field(STATUS_OFFSET)) }
    }

    /// # Safety
    /// The object is live and has its class word.
    #[inline]
    pub unsafe fn shape<'a>(self) -> &'a Shape {
        // SAFETY: every class record begins with a shape.
        unsafe { &*(self.class_word() as usize as *const Shape) }
    }

    /// # Safety
    /// The object is a live array.
    #[inline]
    pub unsafe fn array_length(self) -> u32 {
        // SAFETY: a live array has a length.
        unsafe { self.field::<u32>(ARRAY_LENGTH_OFFSET).read() }
    }

    /// # Safety
    /// The object is an array fresh from the allocator, with the size that `length` implies.
    #[inline]
    pub unsafe fn set_array_length(self, length: u32) {
        // SAFETY: a live array has a length.
        unsafe { self.field::<u32>(ARRAY_LENGTH_OFFSET).write(length) }
    }

    /// The bytes that the object takes, with its header and padding.
    ///
    /// # Safety
    /// The object is live and has its class word and length.
    #[inline]
    pub unsafe fn size(self) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            let shape = self.shape();
            if shape.is_array() { shape.array_size(self.array_length()) } else { shape.instance_size as usize }
        }
    }

    /// The write barrier for a bulk store into the given byte offsets of the object.
    ///
    /// # Safety
    /// The object is live and contains `offsets`.
    #[inline]
    pub unsafe fn mark_cards(self, offsets: Range<usize>) {
        if !self.is_young() {
            // SAFETY: the card table covers every live object.
            unsafe { cards::mark_range(self.address() + offsets.start..self.address() + offsets.end) }
        }
    }
}

impl fmt::Debug for ObjectRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "object@{:#x}", self.address())
    }
}

/// The address of a cell that holds an [`ObjectRef`]: a field, an element, a handle or a root.
///
/// Accesses are atomic, with acquire and release order. A volatile store needs a fence after it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Slot(pub usize);

impl Slot {
    #[inline]
    pub fn from_ptr(cell: *mut ObjectRef) -> Self {
        Self(cell as usize)
    }

    #[inline]
    pub const fn address(self) -> usize {
        self.0
    }

    /// # Safety
    /// The cell exists.
    #[inline]
    pub unsafe fn load(self) -> ObjectRef {
        // SAFETY: the caller's promise.
        ObjectRef(unsafe { self.cell() }.load(Ordering::Acquire))
    }

    /// Stores with the write barrier.
    ///
    /// # Safety
    /// The cell is a handle or lies in a live object, and `value` is live or null.
    #[inline]
    pub unsafe fn store(self, value: ObjectRef) {
        // SAFETY: the caller's promise.
        unsafe {
            self.cell().store(value.0, Ordering::Release);
            self.remember(value);
        }
    }

    /// Stores without the write barrier.
    ///
    /// # Safety
    /// The cell exists, and it is outside the heap or the caller sees to its card.
    #[inline]
    pub unsafe fn store_unbarriered(self, value: ObjectRef) {
        // SAFETY: the caller's promise.
        unsafe { self.cell() }.store(value.0, Ordering::Release);
    }

    /// Stores `new` if the cell holds `expected`. Either result carries what the cell held.
    ///
    /// # Safety
    /// As for [`Slot::store`].
    #[inline]
    pub unsafe fn compare_exchange(self, expected: ObjectRef, new: ObjectRef) -> Result<ObjectRef, ObjectRef> {
        // SAFETY: the caller's promise.
        unsafe {
            self.cell().compare_exchange(expected.0, new.0, Ordering::SeqCst, Ordering::SeqCst).map_err(ObjectRef)?;
            self.remember(new);
        }
        Ok(expected)
    }

    /// # Safety
    /// As for [`Slot::store`].
    #[inline]
    pub unsafe fn swap(self, new: ObjectRef) -> ObjectRef {
        // SAFETY: the caller's promise.
        unsafe {
            let old = self.cell().swap(new.0, Ordering::SeqCst);
            self.remember(new);
            ObjectRef(old)
        }
    }

    /// A plain load, for a stopped world.
    #[inline(always)]
    pub(crate) unsafe fn read(self) -> ObjectRef {
        // SAFETY: the callers promise that the cell exists and that no other thread runs.
        unsafe { (self.0 as *const ObjectRef).read() }
    }

    /// A plain store without the barrier, for a stopped world.
    #[inline(always)]
    pub(crate) unsafe fn write(self, value: ObjectRef) {
        // SAFETY: the callers promise that the cell exists and that no other thread runs.
        unsafe { (self.0 as *mut ObjectRef).write(value) }
    }

    /// Marks the card if the cell, which now holds `value`, points into the nursery from outside it.
    #[inline]
    pub(crate) unsafe fn remember(self, value: ObjectRef) {
        if self.0 < YOUNG_START && value.is_young() {
            // SAFETY: the card table covers every object and handle.
            unsafe { cards::mark(self.0) }
        }
    }

    #[inline]
    unsafe fn cell<'a>(self) -> &'a AtomicU32 {
        // SAFETY: the callers promise that the cell exists; cells are 4-aligned.
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "slot@{:#x}", self.0)
    }
}
