//! All that a generated class's bytes depend on, which is their key in the cache.

use std::cell::OnceCell;
use std::sync::Once;

use dewar_runtime::cache::{self, Key, Unwritten, Writer};
use dewar_runtime::{Class, Thread, add_cache_contributor};
use parking_lot::Mutex;

use super::template::{self, Word};

struct Unsaved {
    words: Vec<Word>,
    bytes: Vec<u8>,
}

static UNSAVED: Mutex<Unwritten<Unsaved>> = Mutex::new(Unwritten::new(1 << 13));

/// It takes in names and relations, not classes' contents, so editing a class leaves its lambdas' entries valid.
pub struct Recipe {
    generator: &'static str,
    facts: Vec<u8>,
    /// Every name and string of the program's that the bytes may hold.
    words: Vec<Word>,
    classes: Vec<&'static Class>,
    /// Whether a later run is likely to ask for the same.
    will_recur: bool,
    key: OnceCell<Key>,
}

impl Recipe {
    pub fn new(generator: &'static str) -> Self {
        let mut facts = Vec::with_capacity(512);
        facts.extend_from_slice(generator.as_bytes());
        let (words, classes) = (Vec::with_capacity(16), Vec::with_capacity(16));
        Self { generator, facts, words, classes, will_recur: true, key: OnceCell::new() }
    }

    pub fn number(&mut self, number: impl Into<i64>) {
        self.facts.extend_from_slice(&number.into().to_le_bytes());
    }

    pub fn count(&mut self, count: usize) {
        self.number(count as i64);
    }

    /// Text that the bytes depend on, and do not hold.
    pub fn text(&mut self, text: &[u8]) {
        self.count(text.len());
        self.facts.extend_from_slice(text);
    }

    /// Text that the bytes may hold, and the cache must not.
    pub fn word(&mut self, word: impl Into<Word>) {
        let word = word.into();
        self.text(&word);
        self.words.push(word);
    }

    /// A class that the bytes may name.
    pub fn class(&mut self, class: &'static Class) {
        if self.relate(class) {
            let innermost = class.innermost();
            self.will_recur &= innermost.is_primitive() || innermost.is_known_to_cache();
            self.word(innermost.name());
        }
    }

    /// A class that matters only by what kind it is, and which of the others it equals or extends. Tells if it is new.
    pub fn relate(&mut self, class: &'static Class) -> bool {
        let known = self.classes.iter().position(|other| *other == class);
        self.count(known.unwrap_or(self.classes.len()));
        if known.is_none() {
            self.classes.push(class);
            self.count(class.dimensions());
            self.number(class.flags().bits());
        }
        known.is_none()
    }

    pub fn expect_no_recurrence(&mut self) {
        self.will_recur = false;
    }

    fn key(&self) -> Key {
        *self.key.get_or_init(|| {
            let pairs = self.classes.iter().flat_map(|class| self.classes.iter().map(move |other| (class, other)));
            let relations: Vec<u8> = pairs.map(|(class, other)| class.is_subtype_of(other).into()).collect();
            Key::of(&self.facts).with(&relations)
        })
    }

    /// What an earlier run saved. The recipe is complete from here on.
    pub fn find(&self) -> Option<Vec<u8>> {
        let store = cache::store()?;
        let found = store.get(self.key()).and_then(|template| template::fill(template, &self.words));
        store.log(format_args!("{}: generated {}", if found.is_some() { "hit" } else { "miss" }, self.generator));
        found
    }

    /// Keeps what the JDK made for the next write.
    pub fn save(self, bytes: impl Into<Vec<u8>>) {
        static CONTRIBUTING: Once = Once::new();
        if cache::store().is_none() {
            return;
        }
        CONTRIBUTING.call_once(|| add_cache_contributor(contribute));
        if self.will_recur {
            cache::want_write();
        }
        // The classes that the words are borrowed from may be unloaded before the write.
        let words = self.words.iter().map(|word| word.to_vec().into()).collect();
        UNSAVED.lock().add(self.key(), Unsaved { words, bytes: bytes.into() });
    }
}

fn contribute(_: &Thread, writer: &mut Writer) {
    let unsaved = UNSAVED.lock().take();
    unsaved.iter().for_each(|(key, entry)| writer.put(*key, &template::cut(&entry.bytes, &entry.words)));
}
