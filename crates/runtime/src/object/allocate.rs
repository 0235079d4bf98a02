//! Making objects and arrays.

use std::cell::Cell;

use dewar_classfile::Kind;
use dewar_heap::ObjectRef;
use dewar_host::abi::object::FIELDS;

use crate::{
    Class, Handle, Primitive, Record, Result, Thread, Thrown, Value, classes, exceptions, fatal, gc, java_methods, vm,
};

const MAX_ARRAY_LENGTH: usize = i32::MAX as usize - 2;

java_methods! {
    REGISTER_FINALIZER = classes::FINALIZER, "register", "(Ljava/lang/Object;)V";
}

/// `length` is ignored unless `class` is an array class.
#[inline]
fn size_of_object(class: &Class, length: usize) -> usize {
    if class.is_array() { class.shape().array_size(length as u32) } else { class.shape().instance_size as usize }
}

impl Handle {
    /// In bytes.
    pub fn size(self) -> usize {
        size_of_object(self.class(), if self.class().is_array() { self.length() } else { 0 })
    }
}

/// # Safety
/// `object` is fresh, and has the size that `class` and `length` imply.
#[inline]
unsafe fn write_header(object: ObjectRef, class: &Class, length: usize) -> ObjectRef {
    // SAFETY: the caller's promise.
    unsafe {
        object.set_class_word(class.address());
        if class.is_array() {
            object.set_array_length(length as u32);
        }
    }
    object
}

/// Whether a full collection frees a pinned object that it cannot reach.
#[derive(Clone, Copy)]
pub(crate) enum Lifetime {
    Permanent,
    Mortal,
}

/// An object that never moves. Does not collect.
pub(crate) fn allocate_pinned(class: &Class, length: usize, lifetime: Lifetime) -> ObjectRef {
    let (heap, size) = (&vm().heap, size_of_object(class, length));
    let object = match lifetime {
        Lifetime::Permanent => heap.allocate_pinned(size),
        Lifetime::Mortal => heap.allocate_mortal(size),
    };
    // SAFETY: it was allocated with the right size.
    unsafe { write_header(object.unwrap_or_else(|| fatal("out of space for classes' static data")), class, length) }
}

impl Class {
    /// Whether `Object.clone` copies its instances.
    #[inline]
    pub fn is_cloneable(&self) -> bool {
        self.is_array() || self.is_subtype_of(classes::CLONEABLE.get()) && self.shape().reference().is_none()
    }
}

impl Thread {
    /// Allocates if that needs no collection. The class is an array class, or initialized.
    #[inline]
    pub fn try_allocate(&self, class: &Class, length: usize) -> Option<ObjectRef> {
        if length > MAX_ARRAY_LENGTH {
            return None;
        }
        let size = size_of_object(class, length);
        let object = self.counting_allocation(size, |tlab| vm().heap.allocate(tlab, size))?;
        // SAFETY: it was allocated with the right size.
        Some(unsafe { write_header(object, class, length) })
    }

    fn allocate(&self, class: &Class, length: usize) -> Result<Handle> {
        if length > MAX_ARRAY_LENGTH {
            let message = "Requested array size exceeds VM limit";
            self.raise_out_of_memory_alarm(message);
            return self.throw(&exceptions::OUT_OF_MEMORY, message);
        }
        // SAFETY: the object is fresh.
        unsafe { self.allocate_with(size_of_object(class, length), || self.try_allocate(class, length)) }
    }

    /// Collects until `attempt` finds room for `size` bytes, unless the thread is quiet.
    ///
    /// # Safety
    /// What `attempt` gives is live.
    #[inline]
    unsafe fn allocate_with(&self, size: usize, attempt: impl Fn() -> Option<ObjectRef>) -> Result<Handle> {
        // SAFETY: the caller's promise.
        let attempt = || unsafe { self.handle(attempt()?) };
        if self.is_quiet.get() {
            return attempt().ok_or(Thrown);
        }
        gc::stress(self);
        attempt().or_else(|| gc::collect_for(self, size, attempt)).map_or_else(|| self.throw_out_of_memory(), Ok)
    }

    /// An object whose allocation the optimizer removed. The program has been using it, so the heap goes past its
    /// maximum sooner than refuse.
    pub(crate) fn allocate_removed(&self, class: &Class, length: usize) -> Result<Handle> {
        let size = size_of_object(class, length);
        // SAFETY: each object is fresh, and has the right size.
        unsafe {
            let overdraw = || Some(write_header(vm().heap.allocate_on_overdraft(size)?, class, length));
            self.allocate_with(size, || self.try_allocate(class, length).or_else(overdraw))
        }
    }

    /// An instance whose constructor has not run, of a class that the caller knows to be concrete and initialized.
    pub(crate) fn allocate_instance(&self, class: &Class) -> Result<Handle> {
        self.allocate(class, 0)
    }

    /// Initializes the class, and makes an instance whose constructor has not run. Throws `InstantiationException` for
    /// a class that can have none.
    pub fn new_instance(&self, class: &'static Class) -> Result<Handle> {
        if !class.is_concrete() || class.is_array() || class == classes::CLASS.get() {
            return self.throw(&exceptions::INSTANTIATION_EXCEPTION, class);
        }
        class.initialize(self)?;
        self.allocate_instance(class)
    }

    pub(crate) fn register_finalizer(&self, object: Handle) -> Result<Handle> {
        if object.class().has_finalizer() {
            REGISTER_FINALIZER.call(self, &[object.into()])?;
        }
        Ok(object)
    }

    /// `class` is the array's class.
    pub fn new_array(&self, class: &Class, length: i32) -> Result<Handle> {
        assert!(class.is_array());
        match usize::try_from(length) {
            Ok(length) => self.allocate(class, length),
            Err(_) => self.throw(&exceptions::NEGATIVE_ARRAY_SIZE, length),
        }
    }

    /// `class` is the outermost array's class, with at least as many dimensions as `lengths`.
    pub fn new_multi_array(&self, class: &Class, lengths: &[i32]) -> Result<Handle> {
        if let Some(negative) = lengths.iter().find(|length| **length < 0) {
            return self.throw(&exceptions::NEGATIVE_ARRAY_SIZE, negative);
        }
        let array = self.new_array(class, lengths[0])?;
        if let (Some(component), [_, ..]) = (class.component(), &lengths[1..]) {
            for index in 0..array.length() {
                self.scope(|| self.new_multi_array(component, &lengths[1..]).map(|row| array.set_element(index, row)))?;
            }
        }
        Ok(array)
    }

    pub fn new_primitive_array<T: Primitive + Sync>(&self, elements: &[T]) -> Result<Handle> {
        let array = self.allocate(Class::primitive(T::KIND).array_class(), elements.len())?;
        array.with_elements(|cells: &[Cell<T>]| {
            cells.iter().zip(elements).for_each(|(cell, element)| cell.set(*element))
        });
        Ok(array)
    }

    /// An array of `component` with one element for each item. Handles that `element` makes are released.
    pub fn new_reference_array<T, E: Into<Option<Handle>>>(
        &self,
        component: &'static Class,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut element: impl FnMut(T) -> Result<E>,
    ) -> Result<Handle> {
        let items = items.into_iter();
        let array = self.allocate(component.array_class(), items.len())?;
        for (index, item) in items.enumerate() {
            self.scope(|| element(item).map(|value| array.set_element(index, value)))?;
        }
        Ok(array)
    }

    /// Like [`Thread::try_allocate`], for a shallow copy.
    ///
    /// # Safety
    /// `original` is live.
    #[inline]
    pub unsafe fn try_clone(&self, original: ObjectRef) -> Option<ObjectRef> {
        // SAFETY: the caller's promise; the copy is fresh, so it needs no barrier.
        unsafe {
            let class = Class::of(original);
            let copy = self.try_allocate(class, if class.is_array() { original.array_length() as usize } else { 0 })?;
            let start = FIELDS as usize;
            dewar_leaves::copy(copy.field(start), original.field(start), original.size() - start);
            Some(copy)
        }
    }

    /// `Object.clone`
    pub fn clone_object(&self, original: Handle) -> Result<Handle> {
        let class = original.class();
        if !class.is_cloneable() {
            return self.throw(&exceptions::CLONE_NOT_SUPPORTED, class);
        }
        self.allocate_copy(original)
    }

    pub(crate) fn allocate_copy(&self, original: Handle) -> Result<Handle> {
        // SAFETY: a handle's object is live, and the copy is fresh.
        let copy = unsafe { self.allocate_with(original.size(), || self.try_clone(original.raw())) }?;
        self.register_finalizer(copy)
    }

    /// Boxes a value as `valueOf` does. A reference is returned as it is, and `void` as null.
    pub fn box_value(&self, kind: Kind, value: Value) -> Result<Option<Handle>> {
        if matches!(kind, Kind::Reference | Kind::Void) {
            return Ok(value.object().filter(|_| kind == Kind::Reference));
        }
        let class = Class::wrapper(kind);
        let descriptor = [b"(", &[kind.descriptor()][..], b")L", class.name(), b";"].concat();
        let value_of = class.declared_method(b"valueOf", &descriptor).expect("a wrapper has valueOf");
        Ok(value_of.invoke(self, &[value])?.object())
    }

    /// The primitive in a box; `None` for any other object.
    pub fn unbox(&self, object: Handle) -> Option<(Kind, Value)> {
        let kind = object.class().wrapped_kind()?;
        Some((kind, object.class().field_named(b"value")?.get(self, Some(object))))
    }
}
