//! Entries that wait for the next write.

use dewar_cache::Key;
use rustc_hash::{FxBuildHasher, FxHashSet};

/// In order of first use, and once each: loaders that come and go bring the same classes again and again.
pub struct Unwritten<T> {
    entries: Vec<(Key, T)>,
    /// Also those that have been written, which this run cannot find in the cache.
    keys: FxHashSet<u128>,
    most: usize,
}

impl<T> Unwritten<T> {
    /// A run adds at most `most` entries, so that a program that never stops making classes does not fill its memory
    /// with them. The next run adds more.
    pub const fn new(most: usize) -> Self {
        Self { entries: Vec::new(), keys: FxHashSet::with_hasher(FxBuildHasher), most }
    }

    pub fn add(&mut self, key: Key, entry: T) {
        if self.keys.len() < self.most && self.keys.insert(key.0) {
            self.entries.push((key, entry));
        }
    }

    pub fn take(&mut self) -> Vec<(Key, T)> {
        std::mem::take(&mut self.entries)
    }
}
