//! Classes' keys, and their entries: a verification to replay, and the baseline code of each method that has run.
//!
//! ```text
//! | questions' length: u32 | methods: u32 | each one's code offset, or 0: u32.. | questions | code, 16-aligned.. |
//! ```
//! An entry holds no string from its class: names are positions in the class's bytes.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{HAS_FIRST_SIGHTINGS, Key, Writer, encode, log, note_novelty, store, want_write};
use crate::low::LowSlice;
use crate::{Class, Method, code, vm};

/// Where a class's bytes came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A file, or the JDK's own generators.
    Lasting,
    /// Perhaps the program made them, from its input. They get an entry once two runs have had the same bytes.
    Unknown,
}

/// What the cache holds for some bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClassEntry {
    key: [u64; 2],
    bytes: LowSlice<u8>,
    /// Whether anything that follows from these bytes may be saved.
    may_save: bool,
}

/// A class as the cache knows it.
#[derive(Default)]
pub(crate) struct ClassKeys {
    pub entry: ClassEntry,
    /// A hash of its bytes, its standing and its supertypes' keys: classes with equal keys have equal layouts.
    pub key: u64,
    /// Tells apart the classes that have one key, in their order of definition.
    pub identity: u64,
    pub defined_at: u32,
    pub initialized_at: AtomicU32,
    has_news: AtomicBool,
}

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
static EPOCH: AtomicU32 = AtomicU32::new(0);

/// A clock that advances as classes are defined and initialized.
pub(crate) fn epoch() -> u32 {
    EPOCH.load(Relaxed)
}

pub(crate) fn next_epoch() -> u32 {
    EPOCH.fetch_add(1, Relaxed) + 1
}

fn mix(first: u64, second: u64) -> u64 {
    Key::of(bytemuck::bytes_of(&[first, second])).0 as u64
}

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
    pub fn find(bytes: &'static [u8], origin: Origin) -> Self {
        let Some(cache) = store() else { return Self::default() };
        // The cache's identity covers the JDK's image, so a place in it is as good as a hash.
        let key = vm()
            .image
            .offset_of(bytes)
            .map_or_else(|| Key::of(bytes), |offset| Key::of(&offset.to_ne_bytes()).with(b"image"));
        let saved = cache.get(key);
        let may_save = saved.is_some() || origin == Origin::Lasting;
        HAS_FIRST_SIGHTINGS.fetch_or(!may_save, Relaxed);
        Self { key: bytemuck::cast(key.0), bytes: saved.map_or(LowSlice::EMPTY, LowSlice::borrow), may_save }
    }

    pub fn key(&self) -> Key {
        Key(bytemuck::cast(self.key))
    }

    pub fn may_save(&self) -> bool {
        self.may_save
    }

    fn word(&self, index: usize) -> Option<usize> {
        Some(u32::from_ne_bytes(*self.bytes.get().get(4 * index..)?.first_chunk()?) as usize)
    }

    fn verification_bytes(&self) -> Option<&'static [u8]> {
        let length = self.word(0).filter(|length| *length != 0)?;
        self.bytes.get().get(8 + 4 * self.word(1)?..)?.get(..length)
    }

    /// Whether these bytes have passed the format checks and the verifier before.
    pub fn was_verified(&self) -> bool {
        self.verification_bytes().is_some()
    }

    /// The verdict stands if each question gets the same answer again.
    pub fn verification(&self) -> Option<Vec<Question>> {
        postcard::from_bytes(self.verification_bytes()?).ok()
    }

    /// The entry from the start of a method's baseline code on.
    pub fn baseline_code(&self, method: &Method) -> Option<&'static [u8]> {
        self.bytes.get().get(self.word(2 + method.index()).filter(|offset| *offset != 0)?..)
    }
}

impl ClassKeys {
    /// `standing` is whatever else its members' meaning depends on.
    pub fn new(entry: ClassEntry, standing: u64, supertypes: impl Iterator<Item = &'static Class>) -> Self {
        let key = supertypes.fold(entry.key[0] ^ standing, |key, supertype| mix(key, supertype.keys().key));
        Self { entry, key, defined_at: next_epoch(), ..Self::default() }
    }

    /// For an array class, or with no `component` for a primitive type.
    pub fn derived(name: &[u8], component: Option<&Class>) -> Self {
        let key = component.map_or(Key::of(name).0 as u64, |component| mix(component.keys().key, 1));
        Self { key, defined_at: component.map_or(0, |component| component.keys().defined_at), ..Self::default() }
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
        self.keys().entry.may_save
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
        if self.keys().entry.may_save {
            log!("miss: {self} had to be verified");
            REGISTRY.lock().verified.insert(self, questions);
            self.keys().has_news.store(true, Relaxed);
            want_write();
        }
    }

    pub(crate) fn note_compiled(&self, method: &Method) {
        if self.keys().entry.may_save {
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
        let code = code::baseline_for_cache(method, old.baseline_code(method));
        words.push(code.as_ref().map_or(0, |_| start as u32));
        if let Some(code) = code {
            entry.resize(start, 0);
            entry.extend(code);
        }
    }
    entry[..4 * words.len()].copy_from_slice(bytemuck::cast_slice(&words));
    entry
}

pub(super) fn save(writer: &mut Writer) {
    let registry = REGISTRY.lock();
    for class in registry.all.iter().filter(|class| class.file().is_some()) {
        let keys = class.keys();
        if keys.has_news.swap(false, Relaxed) {
            writer.put(keys.entry.key(), &build_entry(class, registry.verified.get(class)));
        } else if !keys.entry.may_save {
            // Only that bytes with this hash were seen.
            writer.put(keys.entry.key(), &[0; 8]);
        }
    }
}
