//! Handles: cells that the collector updates, and the only way for Rust to hold an object across a collection.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use dewar_classfile::Kind;
use dewar_heap::{ObjectRef, Slot};
use dewar_host::abi::object::HASH_SHIFT;

use crate::{Class, Primitive, Thread, Value, fatal, vm};

/// An object, not null. A local handle lasts until its [`Thread::scope`] or native call ends. `Option<Handle>` has the
/// representation of JNI's `jobject`. Use one only while the thread is running.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(NonNull<ObjectRef>);

impl Handle {
    /// `None` if `cell` is 0 or holds null, as a cleared weak global does.
    ///
    /// # Safety
    /// `cell` is 0, or a cell that the collector updates for as long as the handle is used.
    #[inline]
    pub unsafe fn from_cell(cell: usize) -> Option<Self> {
        NonNull::new(cell as *mut ObjectRef).map(Self).filter(|handle| !handle.raw().is_null())
    }

    #[inline]
    pub fn cell(self) -> Slot {
        Slot::from_ptr(self.0.as_ptr())
    }

    /// Valid until the next collection.
    #[inline]
    pub fn raw(self) -> ObjectRef {
        // SAFETY: a handle's cell is never unmapped.
        unsafe { self.cell().load() }
    }

    #[inline]
    pub fn class(self) -> &'static Class {
        // SAFETY: a handle's object is live.
        unsafe { Class::of(self.raw()) }
    }

    #[inline(always)]
    pub fn is_instance_of(self, class: &Class) -> bool {
        self.class().is_subtype_of(class)
    }

    pub fn is_same(self, other: Self) -> bool {
        self.raw() == other.raw()
    }

    pub fn identity_hash(self) -> i32 {
        // SAFETY: a handle's object is live.
        unsafe { identity_hash(self.raw()) }
    }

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
        self.with_elements(|elements: &[Cell<T>]| elements.iter().map(Cell::get).collect())
    }
}

impl Value {
    /// Reads a field or element.
    ///
    /// # Safety
    /// A value of that kind is at `address`.
    #[inline]
    pub unsafe fn load(thread: &Thread, kind: Kind, address: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let bits = match kind.size() {
                _ if kind == Kind::Reference => return thread.handle(Slot(address).load()).into(),
                1 => (address as *const u8).read_volatile().into(),
                2 => (address as *const u16).read_volatile().into(),
                4 => (address as *const u32).read_volatile().into(),
                _ => (address as *const u64).read_volatile(),
            };
            Self::from_bits(kind, bits)
        }
    }

    /// Writes a field or element, with the write barrier.
    ///
    /// # Safety
    /// This value is of that kind, and so is the one at `address`.
    #[inline]
    pub unsafe fn store(self, kind: Kind, address: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match kind.size() {
                _ if kind == Kind::Reference => Slot(address).store(self.raw_object()),
                1 => (address as *mut u8).write_volatile(self.bits() as u8),
                2 => (address as *mut u16).write_volatile(self.bits() as u16),
                4 => (address as *mut u32).write_volatile(self.bits() as u32),
                _ => (address as *mut u64).write_volatile(self.bits()),
            }
        }
    }

    #[inline]
    pub(crate) fn raw_object(self) -> ObjectRef {
        self.object().map_or(ObjectRef::NULL, Handle::raw)
    }
}

/// Assigns the hash if the object has none. Each thread draws the same sequence in every run, as on HotSpot.
///
/// # Safety
/// The object is live, and the calling thread is attached and running.
#[inline]
pub unsafe fn identity_hash(object: ObjectRef) -> i32 {
    // SAFETY: the caller's promise.
    let status = unsafe { object.status() };
    let mut word = status.load(Ordering::Relaxed);
    while word >> HASH_SHIFT == 0 {
        let hashed = word | Thread::current().expect("the thread is attached").next_hash() << HASH_SHIFT;
        word = status
            .compare_exchange(word, hashed, Ordering::Relaxed, Ordering::Relaxed)
            .map_or_else(|now| now, |_| hashed);
    }
    (word >> HASH_SHIFT) as i32
}

fn table_full() -> ! {
    fatal("too many global references")
}

/// Keeps an object alive, on any thread, until it is dropped.
pub struct Global(Slot);

impl Global {
    pub fn new(object: Handle) -> Self {
        Self(vm().heap.new_strong(object.raw()).unwrap_or_else(|| table_full()))
    }

    /// Valid while this is.
    pub fn handle(&self) -> Handle {
        // SAFETY: the collector updates the cell.
        unsafe { Handle::from_cell(self.0.address()) }.expect("a global is not null")
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        // SAFETY: this owns the cell.
        unsafe { vm().heap.free_strong(self.0) }
    }
}

/// Follows an object without keeping it alive.
pub struct Weak(Slot);

impl Weak {
    pub fn new(object: Handle) -> Self {
        Self(vm().heap.new_weak(object.raw()).unwrap_or_else(|| table_full()))
    }

    /// Null once the object has been collected.
    pub fn raw(&self) -> ObjectRef {
        // SAFETY: this owns the cell.
        unsafe { self.0.load() }
    }

    pub fn get(&self, thread: &Thread) -> Option<Handle> {
        // SAFETY: the cell holds null or a live object.
        unsafe { thread.handle(self.raw()) }
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        // SAFETY: this owns the cell.
        unsafe { vm().heap.free_weak(self.0) }
    }
}

/// Keeps an object alive only until a full collection finds nothing else that does.
pub(crate) struct Frail(Slot);

impl Frail {
    pub fn new(object: Handle) -> Self {
        Self(vm().heap.new_frail(object.raw()).unwrap_or_else(|| table_full()))
    }

    /// Valid while this is and the object lives.
    pub fn handle(&self) -> Option<Handle> {
        // SAFETY: the collector updates the cell.
        unsafe { Handle::from_cell(self.0.address()) }
    }
}

impl Drop for Frail {
    fn drop(&mut self) {
        // SAFETY: this owns the cell.
        unsafe { vm().heap.free_frail(self.0) }
    }
}
