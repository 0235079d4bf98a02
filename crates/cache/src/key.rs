//! The names of entries.

use std::fmt;

use xxhash_rust::xxh3::xxh3_128;

/// A 128-bit hash that names an entry.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u128);

impl Key {
    pub fn of(bytes: &[u8]) -> Key {
        Key(xxh3_128(bytes))
    }

    /// A key that depends on this one and on `bytes`.
    #[must_use]
    pub fn with(self, bytes: &[u8]) -> Key {
        self.with_key(Key::of(bytes))
    }

    /// A key that depends on both keys and on their order.
    #[must_use]
    pub fn with_key(self, other: Key) -> Key {
        Key::of([self.to_bytes(), other.to_bytes()].as_flattened())
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Key {
        Key(u128::from_le_bytes(bytes))
    }

    /// The key that is printed as exactly `text`.
    pub(crate) fn parse(text: &str) -> Option<Key> {
        u128::from_str_radix(text, 16).ok().map(Key).filter(|key| format!("{key:?}") == text)
    }

    /// The half that the index holds. It is well spread even if the key is no hash, and with `rest` it fixes the key.
    pub(crate) fn tag(self) -> u64 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        (!self.0 as u64 ^ self.rest().wrapping_mul(GOLDEN_RATIO)).wrapping_mul(GOLDEN_RATIO)
    }

    /// The half that the pack holds.
    pub(crate) fn rest(self) -> u64 {
        (self.0 >> 64) as u64
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}
