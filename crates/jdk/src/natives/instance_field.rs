//! Fields for shortcuts, which may not load a class to find one.

use std::sync::OnceLock;

use dewar_heap::ObjectRef;
use dewar_runtime::Class;

/// A field of a boot class, found through the first instance that it is asked about.
pub struct InstanceField {
    holder: &'static str,
    name: &'static str,
    offset: OnceLock<Option<usize>>,
}

impl InstanceField {
    pub const fn new(holder: &'static str, name: &'static str) -> Self {
        Self { holder, name, offset: OnceLock::new() }
    }

    /// `None` if this JDK has no such field.
    ///
    /// # Safety
    /// `object` is a live instance of the holder.
    #[inline]
    pub unsafe fn place<T>(&self, object: ObjectRef) -> Option<*mut T> {
        let offset = self.offset.get_or_init(|| {
            // SAFETY: the caller's promise.
            let mut classes = std::iter::successors(Some(unsafe { Class::of(object) }), |class| class.superclass());
            let holder = classes.find(|class| class.name() == self.holder.as_bytes())?;
            Some(holder.field_named(self.name.as_bytes())?.offset())
        });
        offset.map(|offset| object.field(offset))
    }

    /// # Safety
    /// As for [`Self::place`], and the field holds a reference.
    #[inline]
    pub unsafe fn reference(&self, object: ObjectRef) -> Option<ObjectRef> {
        // SAFETY: the caller's promise.
        unsafe { Some(self.place::<ObjectRef>(object)?.read()) }
    }
}
