//! Handles: cells that the collector updates, and the only way for Rust to hold an object across a collection.

use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use dewar_heap::{ObjectRef, Slot};
use dewar_host::abi::object::HASH_SHIFT;

use crate::{Class, Thread, fatal, vm};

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
