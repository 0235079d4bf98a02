//! Objects that were made since the last collection, by key. The same frames turn up in one stack trace after another.

use dewar_runtime::{Handle, Result, Thread, Weak, classes};
use parking_lot::Mutex;

const ENTRIES: usize = 512;

pub struct Recent(Mutex<Entries>);

struct Entries {
    /// An array that nothing else refers to, so that it keeps no class alive.
    objects: Option<Weak>,
    keys: [u64; ENTRIES],
}

impl Recent {
    pub const fn new() -> Self {
        Self(Mutex::new(Entries { objects: None, keys: [0; _] }))
    }

    /// If the key holds a record's address, the object must keep that record's class alive.
    #[inline]
    pub fn get(&self, thread: &Thread, key: u64, make: impl FnOnce() -> Result<Handle>) -> Result<Handle> {
        // Its holder may stop for a collection, so no thread waits for it.
        let Some(mut entries) = self.0.try_lock() else { return make() };
        let objects = match entries.objects.as_ref().and_then(|objects| objects.get(thread)) {
            Some(objects) => objects,
            None => thread
                .new_array(classes::OBJECT.get().array_class(), ENTRIES as i32)
                .inspect(|objects| entries.objects = Some(Weak::new(*objects)))?,
        };
        let index = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % ENTRIES;
        match objects.element(thread, index).filter(|_| entries.keys[index] == key) {
            Some(known) => Ok(known),
            None => make().inspect(|made| {
                objects.set_element(index, *made);
                entries.keys[index] = key;
            }),
        }
    }
}
