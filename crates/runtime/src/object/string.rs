//! Making, reading and interning `java.lang.String`s.

use std::hash::Hasher;

use dewar_classfile::mutf8;
use dewar_heap::ObjectRef;
use hashbrown::HashTable;
use parking_lot::Mutex;
use rustc_hash::FxHasher;

use crate::fields::{STRING_CODER, STRING_VALUE};
use crate::{Handle, Result, Thread, Weak, classes};

const LATIN1: i8 = 0;
const UTF16: i8 = 1;

/// Each interned string, with the hash of its contents. Collected entries are swept when the table fills.
static INTERNED: Mutex<HashTable<(u32, Weak)>> = Mutex::new(HashTable::new());

/// A string's coder and bytes.
///
/// # Safety
/// `string` is a live `String`, and the bytes are not used after a collection.
unsafe fn contents<'a>(string: ObjectRef) -> (i8, &'a [u8]) {
    // SAFETY: a string's bytes are a `byte[]` that does not change.
    unsafe {
        let value = string.slot(STRING_VALUE.offset()).load();
        let bytes = std::slice::from_raw_parts(value.elements(), value.array_length() as usize);
        (string.field::<i8>(STRING_CODER.offset()).read(), bytes)
    }
}

fn hash_of(bytes: &[u8]) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write(bytes);
    hasher.finish() as u32
}

/// Spreads a stored hash over the bits that the table uses.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn find(table: &HashTable<(u32, Weak)>, hash: u32, wanted: (i8, &[u8])) -> Option<ObjectRef> {
    let matches = |entry: &(u32, Weak)| {
        // SAFETY: an entry that is not null is a live string.
        entry.0 == hash && entry.1.raw().non_null().is_some_and(|string| unsafe { contents(string) } == wanted)
    };
    table.find(widen(hash), matches).map(|entry| entry.1.raw())
}

impl Thread {
    fn new_coded_string(&self, coder: i8, bytes: &[u8]) -> Result<Handle> {
        let value = self.new_primitive_array(bytes)?;
        let string = self.allocate_instance(classes::STRING.get())?;
        STRING_VALUE.set(string, value);
        STRING_CODER.set(string, coder);
        Ok(string)
    }

    pub fn new_utf16_string(&self, units: impl Iterator<Item = u16> + Clone) -> Result<Handle> {
        if units.clone().all(|unit| unit <= 0xff) {
            self.new_coded_string(LATIN1, &units.map(|unit| unit as u8).collect::<Vec<_>>())
        } else {
            self.new_coded_string(UTF16, &units.flat_map(u16::to_ne_bytes).collect::<Vec<_>>())
        }
    }

    pub fn new_string(&self, text: &str) -> Result<Handle> {
        if text.is_ascii() {
            self.new_coded_string(LATIN1, text.as_bytes())
        } else {
            self.new_utf16_string(text.encode_utf16())
        }
    }

    /// From modified UTF-8.
    pub fn new_mutf8_string(&self, bytes: &[u8]) -> Result<Handle> {
        if bytes.is_ascii() {
            self.new_coded_string(LATIN1, bytes)
        } else {
            self.new_utf16_string(mutf8::to_utf16(bytes))
        }
    }

    /// The interned string for modified UTF-8.
    pub fn intern_mutf8(&self, bytes: &[u8]) -> Result<Handle> {
        let found = bytes.is_ascii().then(|| find(&INTERNED.lock(), hash_of(bytes), (LATIN1, bytes))).flatten();
        // SAFETY: the table's strings are live.
        match found.and_then(|string| unsafe { self.handle(string) }) {
            Some(string) => Ok(string),
            None => Ok(self.intern(self.new_mutf8_string(bytes)?)),
        }
    }

    /// `String.intern`
    pub fn intern(&self, string: Handle) -> Handle {
        string.with_string_bytes(|coder, bytes| {
            let hash = hash_of(bytes);
            let mut table = INTERNED.lock();
            if let Some(found) = find(&table, hash, (coder, bytes)) {
                // SAFETY: the table's strings are live.
                return unsafe { self.handle(found) }.expect("it is not null");
            }
            if table.len() == table.capacity() {
                table.retain(|entry| !entry.1.raw().is_null());
                let room = table.len().max(1024);
                table.reserve(room, |entry| widen(entry.0));
            }
            table.insert_unique(widen(hash), (hash, Weak::new(string)), |entry| widen(entry.0));
            string
        })
    }
}

/// These panic unless the object is a `String`.
impl Handle {
    /// `body` must not collect.
    fn with_string_bytes<R>(self, body: impl FnOnce(i8, &[u8]) -> R) -> R {
        assert!(self.class() == classes::STRING.get());
        // SAFETY: it is a live string, and `body` does not collect.
        let (coder, bytes) = unsafe { contents(self.raw()) };
        body(coder, bytes)
    }

    /// Whether `String.intern` would return this very object, without making it so.
    pub fn is_interned(self) -> bool {
        self.with_string_bytes(|coder, bytes| find(&INTERNED.lock(), hash_of(bytes), (coder, bytes)))
            == Some(self.raw())
    }

    /// In UTF-16 units.
    #[inline]
    pub fn string_length(self) -> usize {
        self.with_string_bytes(|coder, bytes| bytes.len() >> coder)
    }

    /// Gives `put` the index in `range` and the value of each of its units.
    ///
    /// # Panics
    /// If `range` is outside the string.
    #[inline]
    pub fn read_utf16(self, range: std::ops::Range<usize>, mut put: impl FnMut(usize, u16)) {
        self.with_string_bytes(|coder, bytes| match coder {
            LATIN1 => bytes[range].iter().enumerate().for_each(|(index, byte)| put(index, u16::from(*byte))),
            _ => bytes.as_chunks().0[range]
                .iter()
                .enumerate()
                .for_each(|(index, pair)| put(index, u16::from_ne_bytes(*pair))),
        })
    }

    /// # Panics
    /// If `range` is outside the string.
    pub(crate) fn utf16_range(self, range: std::ops::Range<usize>) -> Vec<u16> {
        let mut units = vec![0; range.len()];
        self.read_utf16(range, |index, unit| units[index] = unit);
        units
    }

    pub fn to_utf16(self) -> Vec<u16> {
        self.utf16_range(0..self.string_length())
    }

    /// Lends a range of the string in modified UTF-8. `body` must not collect.
    pub fn with_mutf8<R>(self, range: std::ops::Range<usize>, body: impl FnOnce(&[u8]) -> R) -> R {
        // No early exit, so that it compiles to vector code.
        let is_plain = |bytes: &[u8]| bytes.iter().fold(true, |plain, &byte| plain & (byte as i8 > 0));
        self.with_string_bytes(|coder, bytes| match coder {
            LATIN1 if is_plain(&bytes[range.clone()]) => body(&bytes[range]),
            _ => body(&mutf8::from_utf16(self.utf16_range(range))),
        })
    }

    pub fn to_mutf8(self) -> Vec<u8> {
        self.with_mutf8(0..self.string_length(), <[u8]>::to_vec)
    }

    pub fn to_string_lossy(self) -> String {
        String::from_utf16_lossy(&self.to_utf16())
    }

    /// A class or package name in a class file's form, with slashes for dots.
    pub fn to_internal_name(self) -> Vec<u8> {
        let mut name = self.to_mutf8();
        name.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b'/');
        name
    }
}
