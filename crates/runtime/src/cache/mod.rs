//! The store of what the runtime keeps between runs, and the count of what this run could add to it.
//!
//! Nothing in it changes what a program does: every entry stands in for work whose result is checked or follows from
//! the entry's key. Verifications are `class::saved`'s, baseline code and profiles are `code`'s, and optimized code is
//! `tiering`'s, which also decides when to write.

mod unwritten;

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use serde::{Deserialize, Serialize};

use crate::CacheOptions;
use crate::memory::address_map::WINDOW;

pub use dewar_cache::{Cache, Key, Writer};

pub use unwritten::Unwritten;

/// Fewer newly compiled methods than this are not worth a write.
const NOVELTY_TO_WRITE: u32 = 24;

static STORE: OnceLock<Cache> = OnceLock::new();
/// Work that this run did and a later one need not. It only ever shrinks from run to run.
static NOVELTY: AtomicU32 = AtomicU32::new(0);
/// A generated class was seen for the first time. It may be different in every run.
pub(crate) static HAS_FIRST_SIGHTINGS: AtomicBool = AtomicBool::new(false);

pub(crate) fn open(options: &CacheOptions, jdk_home: &Path) {
    let opened = Cache::open(dewar_cache::Options {
        directory: None,
        identity: options.identity,
        foundation: jdk_home.join("lib/modules"),
        window: WINDOW.get(),
        max_bytes: options.max_bytes,
        shared: options.shared,
        log: options.log,
    });
    if let Some(cache) = opened {
        STORE.get_or_init(|| cache);
    }
}

#[inline]
pub fn store() -> Option<&'static Cache> {
    STORE.get()
}

/// Asks for the cache to be written when the program ends.
pub fn want_write() {
    note_novelty(NOVELTY_TO_WRITE);
}

#[inline]
pub(crate) fn note_novelty(amount: u32) {
    NOVELTY.fetch_add(amount, Relaxed);
}

pub(crate) fn has_enough_novelty() -> bool {
    NOVELTY.load(Relaxed) >= NOVELTY_TO_WRITE
}

/// As a write begins.
pub(crate) fn forget_novelty() {
    NOVELTY.store(0, Relaxed);
    HAS_FIRST_SIGHTINGS.store(false, Relaxed);
}

/// Formats nothing unless `-Xlog:cache` is on.
macro_rules! log {
    ($($format:tt)*) => {
        if let Some(cache) = $crate::cache::store().filter(|cache| cache.is_logging()) {
            cache.log(format_args!($($format)*));
        }
    };
}
pub(crate) use log;

pub(crate) fn load<'a, T: Deserialize<'a>>(key: Key) -> Option<T> {
    postcard::from_bytes(store()?.get(key)?).ok()
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("entries are plain data")
}
