//! Copying an image's objects into the heap's pinned space, where no collection has to move them.

use std::sync::atomic::Ordering;

use dewar_heap::ObjectRef;
use dewar_heap::layout::{STATUS_HASH_MASK, STATUS_HASH_SHIFT};
use dewar_runtime::{Class, Handle, Record, Result, Thread, vm};

use super::format::{Graph, Link, Outsider, Target};

pub struct Restored {
    start: usize,
    classes: Vec<&'static Class>,
}

impl Restored {
    /// # Panics
    /// If the link is not to one of the image's own objects.
    pub fn object(&self, thread: &Thread, link: Link) -> Handle {
        let Target::Object(offset) = link.target() else { panic!("a root of the boot image lies outside it") };
        // SAFETY: the image has an object there, and pinned objects live for ever.
        unsafe { thread.handle(ObjectRef::from_address(self.start + offset)) }.expect("it is not null")
    }

    /// The objects' classes, which must be initialized before the objects are used.
    pub fn classes(&self) -> &[&'static Class] {
        &self.classes
    }
}

/// `None` if a constant already has another identity hash than the image needs, or the pinned space is full.
pub fn restore(thread: &Thread, graph: &Graph<'_>) -> Result<Option<Restored>> {
    let load = |name: &&serde_bytes::Bytes| vm().boot_loader.load_class(thread, name);
    let classes = graph.classes.iter().map(load).collect::<Result<Vec<_>>>()?;
    let outsiders = graph.outsiders.iter().map(|outsider| find(thread, *outsider));
    let Some(outsiders) = outsiders.collect::<Result<Option<Vec<Handle>>>>()? else { return Ok(None) };

    // SAFETY: the image was made from live objects by this build for this JDK, so with their classes and references
    // put back its bytes are objects again. Nothing collects meanwhile.
    let start = unsafe {
        vm().heap.copy_into_pinned(graph.objects, |start, object| {
            object.set_class_word(classes[object.class_word() as usize].address());
            object.for_each_slot(|slot| {
                slot.store_unbarriered(match Link(slot.load().0).target() {
                    Target::Null => ObjectRef::NULL,
                    Target::Object(offset) => ObjectRef::from_address(start + offset),
                    Target::Outsider(position) => outsiders[position].raw(),
                });
            });
        })
    };
    Ok(start.map(|start| Restored { start, classes }))
}

fn find(thread: &Thread, outsider: Outsider<'_>) -> Result<Option<Handle>> {
    match outsider {
        Outsider::Literal(text) => thread.intern_mutf8(text).map(Some),
        Outsider::Constant { class, field, hash } => {
            let class = vm().boot_loader.load_class(thread, class)?;
            class.initialize(thread)?;
            let object = class.fields()[field].get(thread, None).object();
            Ok(object.filter(|object| hash == 0 || impose_hash(*object, hash)))
        }
    }
}

/// Whether the object has that identity hash now.
fn impose_hash(object: Handle, hash: u32) -> bool {
    // SAFETY: a handle's object is live, and nothing here collects.
    let status = unsafe { object.raw().status() };
    let hashed = |word| (word & STATUS_HASH_MASK == 0).then_some(word | hash << STATUS_HASH_SHIFT);
    let _ = status.fetch_update(Ordering::Relaxed, Ordering::Relaxed, hashed);
    object.identity_hash() as u32 == hash
}
