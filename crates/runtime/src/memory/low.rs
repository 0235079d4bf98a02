//! References to records in the arena, whose addresses fit in 32 bits.
//!
//! A `&'static` to a record is good for as long as the record's [`Owner`](crate::Owner) lives.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{ptr, slice};

use super::address_map::ARENA;

/// A record in the arena, which code and objects name by its 32-bit address.
pub trait Record: Sized + 'static {
    #[inline]
    fn address(&self) -> u32 {
        address_of(self)
    }

    /// # Safety
    /// `address` came from [`Record::address`] of a record of this type, whose class is still loaded.
    #[inline]
    unsafe fn from_address(address: u32) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { at(address) }
    }
}

/// A reference to a record in the arena.
#[repr(transparent)]
pub(crate) struct Low<T: 'static>(NonZeroU32, PhantomData<&'static T>);

impl<T> Low<T> {
    pub fn new(record: &'static T) -> Self {
        Self(NonZeroU32::new(address_of(record)).expect("a reference is not null"), PhantomData)
    }

    /// # Safety
    /// A `T` is at `address` by the time that [`Low::get`] is called.
    pub unsafe fn from_address(address: u32) -> Self {
        Self(NonZeroU32::new(address).expect("a record is not at 0"), PhantomData)
    }

    #[inline]
    pub fn address(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub fn get(self) -> &'static T {
        // SAFETY: it was made from a static reference.
        unsafe { at(self.0.get()) }
    }
}

impl<T> Clone for Low<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Low<T> {}

pub(crate) fn address_of<T>(record: &T) -> u32 {
    let address = ptr::from_ref(record) as usize;
    debug_assert!(ARENA.contains(&address));
    address as u32
}

/// # Safety
/// A `T` is at `address`.
pub(crate) unsafe fn at<T>(address: u32) -> &'static T {
    // SAFETY: the caller's promise; the arena is never unmapped.
    unsafe { &*(address as usize as *const T) }
}

/// An optional [`Low`] that threads share.
#[repr(transparent)]
pub(crate) struct AtomicLow<T: 'static>(AtomicU32, PhantomData<&'static T>);

impl<T> Default for AtomicLow<T> {
    fn default() -> Self {
        Self::none()
    }
}

impl<T> AtomicLow<T> {
    pub const fn none() -> Self {
        Self(AtomicU32::new(0), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        let address = self.0.load(Ordering::Acquire);
        // SAFETY: only addresses of static references are stored.
        (address != 0).then(|| unsafe { at(address) })
    }

    pub fn set(&self, record: Option<&'static T>) {
        self.0.store(record.map_or(0, address_of), Ordering::Release);
    }

    /// Racing threads may each make a value, and all get the first one stored.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> &'static T) -> &'static T {
        self.get().unwrap_or_else(|| {
            let _ = self.0.compare_exchange(0, address_of(make()), Ordering::AcqRel, Ordering::Acquire);
            self.get().expect("it was just set")
        })
    }
}

/// A slice in the arena.
#[repr(C)]
pub(crate) struct LowSlice<T: 'static> {
    start: u32,
    length: u32,
    elements: PhantomData<&'static [T]>,
}

impl<T> LowSlice<T> {
    pub const EMPTY: Self = Self { start: align_of::<T>() as u32, length: 0, elements: PhantomData };

    /// `elements` are in the arena or in the cache's window.
    pub fn borrow(elements: &'static [T]) -> Self {
        let start = u32::try_from(elements.as_ptr() as usize).expect("the elements are at a low address");
        Self { start, length: elements.len() as u32, elements: PhantomData }
    }

    pub fn address(self) -> usize {
        self.start as usize
    }

    #[inline]
    pub fn get(self) -> &'static [T] {
        // SAFETY: the constructors wrote every element.
        unsafe { slice::from_raw_parts(self.start as usize as *const T, self.length as usize) }
    }
}

impl<T> Clone for LowSlice<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for LowSlice<T> {}

impl<T> Default for LowSlice<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T> Deref for LowSlice<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.get()
    }
}

/// Records are compared and hashed by address.
macro_rules! identity_equality {
    ($($record:ty),*) => {$(
        impl PartialEq for $record {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $record {}

        impl std::hash::Hash for $record {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state)
            }
        }
    )*};
}
pub(crate) use identity_equality;
