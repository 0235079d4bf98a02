//! How the cache knows a class, and what it has for it: a verification to replay, and the baseline code of each method
//! that has run.
//!
//! ```text
//! | questions' length: u32 | methods: u32 | each one's code offset, or 0: u32.. | questions | code, 16-aligned.. |
//! ```
//! An entry holds no string from its class: names are positions in the class's bytes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use dewar_cache::Key;

use crate::cache::{HAS_FIRST_SIGHTINGS, store};
use crate::memory::low::LowSlice;
use crate::vm;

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
    pub(super) has_news: AtomicBool,
}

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

    pub(super) fn verification_bytes(&self) -> Option<&'static [u8]> {
        let length = self.word(0).filter(|length| *length != 0)?;
        self.bytes.get().get(8 + 4 * self.word(1)?..)?.get(..length)
    }

    /// Whether these bytes have passed the format checks and the verifier before.
    pub fn was_verified(&self) -> bool {
        self.verification_bytes().is_some()
    }

    /// The entry from the start of a method's baseline code on.
    pub fn baseline_code(&self, method_index: usize) -> Option<&'static [u8]> {
        self.bytes.get().get(self.word(2 + method_index).filter(|offset| *offset != 0)?..)
    }
}

impl ClassKeys {
    /// `standing` is whatever else its members' meaning depends on.
    pub fn new(entry: ClassEntry, standing: u64, supertypes: impl Iterator<Item = &'static Self>) -> Self {
        let key = supertypes.fold(entry.key[0] ^ standing, |key, supertype| mix(key, supertype.key));
        Self { entry, key, defined_at: next_epoch(), ..Self::default() }
    }

    /// For an array class, or with no `component` for a primitive type.
    pub fn derived(name: &[u8], component: Option<&Self>) -> Self {
        let key = component.map_or(Key::of(name).0 as u64, |component| mix(component.key, 1));
        Self { key, defined_at: component.map_or(0, |component| component.defined_at), ..Self::default() }
    }
}
