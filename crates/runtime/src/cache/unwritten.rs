//! Entries that wait for the next write.

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Key;

/// In order of first use, and once each: loaders that come and go bring the same classes again and again.
pub struct Unwritten<T> {
    entries: Vec<(Key, T)>,
    /// Also those that have been written, which this run cannot find in the cache.
    keys: FxHashSet<u128>,
}

/// A run adds no more than this, so that a program that never stops generating classes does not fill its memory with
/// them.
const MOST_ENTRIES: usize = 1 << 17;

impl<T> Unwritten<T> {
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self { entries: Vec::new(), keys: FxHashSet::with_hasher(FxBuildHasher) }
    }

    pub fn add(&mut self, key: Key, entry: T) {
        if self.keys.len() < MOST_ENTRIES && self.keys.insert(key.0) {
            self.entries.push((key, entry));
        }
    }

    pub fn take(&mut self) -> Vec<(Key, T)> {
        std::mem::take(&mut self.entries)
    }
}
