//! A cell that never blocks, so that it still works after a fork that left another thread behind.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A place for a value that can be replaced while it is being read. All its values last as long as it does.
pub struct Published<T>(AtomicPtr<Version<T>>, PhantomData<Box<T>>);

struct Version<T> {
    value: T,
    previous: AtomicPtr<Version<T>>,
}

impl<T> Default for Published<T> {
    fn default() -> Self {
        Published(AtomicPtr::default(), PhantomData)
    }
}

impl<T: Send> Published<T> {
    pub fn newest(&self) -> Option<&T> {
        // SAFETY: the pointer is null or came from `publish`, and only `drop` frees it.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }.map(|version| &version.value)
    }

    pub fn publish(&self, value: T) -> &T {
        let pointer = Box::into_raw(Box::new(Version { value, previous: AtomicPtr::default() }));
        // SAFETY: only `drop` frees it.
        let version = unsafe { &*pointer };
        version.previous.store(self.0.swap(pointer, Ordering::AcqRel), Ordering::Relaxed);
        &version.value
    }
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        let mut next = *self.0.get_mut();
        while !next.is_null() {
            // SAFETY: `publish` boxed each version and linked it once, and nothing borrows from `self` any more.
            next = unsafe { Box::from_raw(next) }.previous.into_inner();
        }
    }
}
