//! The classes that the cache knows in this run, and what this run has to add to their entries.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use dewar_cache::Writer;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::keys::{ClassEntry, ClassKeys};
use crate::cache::{encode, log, note_novelty, store, want_write};
use crate::code::saved_baseline::baseline_for_cache;
use crate::{Class, Method};

/// Something that the verifier asked, and the answer. Each name is a start and a length in the class's bytes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub names: Vec<Name>,
    pub answer: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Name {
    InClass(u32, u32),
    /// One of the verifier's own, such as `java/lang/Throwable`.
    Known(Vec<u8>),
}

#[derive(Default)]
struct Registry {
    /// In order of definition, which is the order of use.
    all: Vec<&'static Class>,
    by_identity: FxHashMap<u64, &'static Class>,
    verified: FxHashMap<&'static Class, Vec<Question>>,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

pub(crate) fn by_identity(identity: u64) -> Option<&'static Class> {
    REGISTRY.lock().by_identity.get(&identity).copied()
}

pub(crate) fn forget_unloaded() {
    let mut registry = REGISTRY.lock();
    registry.all.retain(|class| !class.is_unloaded());
    registry.by_identity.retain(|_, class| !class.is_unloaded());
    registry.verified.retain(|class, _| !class.is_unloaded());
}

/// Gives a new class its identity. `place` finishes its record.
pub(crate) fn register(mut keys: ClassKeys, place: impl FnOnce(ClassKeys) -> &'static Class) -> &'static Class {
    if store().is_none() {
        return place(keys);
    }
    let mut registry = REGISTRY.lock();
    // Only so many copies are told apart, so that defining one class again and again stays cheap.
    let mut candidates = (0..16).map(|copy| keys.key.wrapping_add(copy));
    keys.identity = candidates.find(|identity| !registry.by_identity.contains_key(identity)).unwrap_or(keys.key);
    let class = place(keys);
    registry.by_identity.entry(class.keys().identity).or_insert(class);
    registry.all.push(class);
    class
}

impl ClassEntry {
    /// The verdict stands if each question gets the same answer again.
    pub(super) fn verification(&self) -> Option<Vec<Question>> {
        postcard::from_bytes(self.verification_bytes()?).ok()
    }
}

impl Name {
    pub fn new(class: &Class, name: &[u8]) -> Self {
        match class.position_in_file(name) {
            Some(start) => Self::InClass(start, name.len() as u32),
            None => Self::Known(name.to_vec()),
        }
    }

    pub fn get<'a>(&'a self, class: &Class) -> &'a [u8] {
        match *self {
            Self::InClass(start, length) => class.file_bytes(start, length),
            Self::Known(ref name) => name,
        }
    }
}

impl Question {
    pub fn new(class: &Class, names: &[&[u8]], answer: bool) -> Self {
        Self { names: names.iter().map(|name| Name::new(class, name)).collect(), answer }
    }
}

impl Class {
    /// Whether its bytes are a file's, or were the same in an earlier run.
    pub fn is_known_to_cache(&self) -> bool {
        self.keys().entry.may_save()
    }

    /// Where `text` starts, if it is a part of the class file's own bytes.
    pub(crate) fn position_in_file(&self, text: &[u8]) -> Option<u32> {
        let bytes = self.file()?.bytes().as_ptr_range();
        bytes.contains(&text.as_ptr()).then(|| (text.as_ptr() as usize - bytes.start as usize) as u32)
    }

    pub(crate) fn file_bytes(&self, start: u32, length: u32) -> &'static [u8] {
        self.file().and_then(|file| file.bytes().get(start as usize..)?.get(..length as usize)).unwrap_or_default()
    }

    pub(crate) fn note_verified(&'static self, questions: Vec<Question>) {
        if self.keys().entry.may_save() {
            log!("miss: {self} had to be verified");
            REGISTRY.lock().verified.insert(self, questions);
            self.keys().has_news.store(true, Relaxed);
            want_write();
        }
    }

    pub(crate) fn note_compiled(&self, method: &Method) {
        if self.keys().entry.may_save() {
            log!("miss: no baseline code for {method}");
            self.keys().has_news.store(true, Relaxed);
            note_novelty(1);
        }
    }
}

fn build_entry(class: &Class, questions: Option<&Vec<Question>>) -> Vec<u8> {
    let old = &class.keys().entry;
    let verification =
        questions.map(encode).or_else(|| old.verification_bytes().map(<[u8]>::to_vec)).unwrap_or_default();
    let methods = class.methods();
    let mut words = vec![verification.len() as u32, methods.len() as u32];
    let mut entry = vec![0; 4 * (words.len() + methods.len())];
    entry.extend(verification);
    for method in methods {
        let start = entry.len().next_multiple_of(16);
        let code = baseline_for_cache(method, old.baseline_code(method.index()));
        words.push(code.as_ref().map_or(0, |_| start as u32));
        if let Some(code) = code {
            entry.resize(start, 0);
            entry.extend(code);
        }
    }
    entry[..4 * words.len()].copy_from_slice(bytemuck::cast_slice(&words));
    entry
}

pub(crate) fn save(writer: &mut Writer) {
    let registry = REGISTRY.lock();
    for class in registry.all.iter().filter(|class| class.file().is_some()) {
        let keys = class.keys();
        if keys.has_news.swap(false, Relaxed) {
            writer.put(keys.entry.key(), &build_entry(class, registry.verified.get(class)));
        } else if !keys.entry.may_save() {
            // Only that bytes with this hash were seen.
            writer.put(keys.entry.key(), &[0; 8]);
        }
    }
}
