//! Finding a class in a jar that Java code has opened, through its `ZipFile`'s own tables.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use dewar_runtime::{Handle, Thread, java_classes, java_fields};

use super::contents::{ARCHIVE, Entry, Packed, little_endian, read};

const CENTRAL_HEADER_BYTES: usize = 46;
const DEFLATED: usize = 8;
/// A larger size may be a lie, or the mark of a ZIP64 record.
const MAX_CLASS_BYTES: usize = 16 << 20;
/// The folders of `META-INF/versions` that may override a class.
const RELEASES: RangeInclusive<u8> = 8..=25;

java_classes! {
    JAR_FILE = "java/util/jar/JarFile";
    ZIP_FILE = "java/util/zip/ZipFile";
    RESOURCES = "java/util/zip/ZipFile$CleanableResource";
}

java_fields! {
    KNOWS_MANIFEST: bool = JAR_FILE, "hasCheckedSpecialAttributes";
    IS_MULTI_RELEASE: bool = JAR_FILE, "isMultiRelease";
    IS_CLOSED: bool = ZIP_FILE, "closeRequested";
    ZIP_RESOURCES: Handle = ZIP_FILE, "res";
    ZIP_ARCHIVE: Handle = RESOURCES, "zsrc";
    DIRECTORY: Handle = ARCHIVE, "cen";
    /// For each hash bucket, an index in `CHAINS`, or -1.
    BUCKETS: Handle = ARCHIVE, "table";
    /// Triples: a name's hash, the next index in its bucket, and its place in `DIRECTORY`.
    CHAINS: Handle = ARCHIVE, "entries";
    SIGNATURES: Handle = ARCHIVE, "signatureMetaNames";
}

/// What one jar or folder has under a name.
pub enum Probe<T> {
    Absent,
    Doubtful,
    /// With its content, if that was asked for.
    Present(Option<T>),
}

/// An entry's name, in ASCII, with what is needed to hash it as `ZipFile` does.
pub struct EntryName {
    pub bytes: Vec<u8>,
    hash: i32,
    /// What a prefix's hash is multiplied by.
    weight: i32,
}

fn string_hash<'a>(text: impl IntoIterator<Item = &'a u8>) -> i32 {
    text.into_iter().fold(0, |hash: i32, byte| hash.wrapping_mul(31).wrapping_add((*byte).into()))
}

impl EntryName {
    pub fn new(bytes: Vec<u8>) -> Self {
        // A file is hashed like a folder of its name.
        Self { hash: string_hash(bytes.iter().chain(b"/")), weight: 31_i32.wrapping_pow(bytes.len() as u32 + 1), bytes }
    }

    fn hashes_in_releases(&self) -> impl Iterator<Item = i32> {
        static PREFIXES: LazyLock<Vec<i32>> = LazyLock::new(|| {
            RELEASES.map(|release| string_hash(format!("META-INF/versions/{release}/").as_bytes())).collect()
        });
        PREFIXES.iter().map(|prefix| prefix.wrapping_mul(self.weight).wrapping_add(self.hash))
    }
}

/// The caller keeps the jar from being closed meanwhile.
pub fn probe(thread: &Thread, jar: Handle, name: &EntryName, wants_content: impl Fn() -> bool) -> Probe<Packed> {
    let tables = || {
        let is_usable = jar.class() == JAR_FILE.get() && KNOWS_MANIFEST.get(jar) && !IS_CLOSED.get(jar);
        let archive = ZIP_ARCHIVE.get(thread, ZIP_RESOURCES.get(thread, jar).filter(|_| is_usable)?)?;
        Some((archive, BUCKETS.get(thread, archive)?, CHAINS.get(thread, archive)?))
    };
    let Some((archive, buckets, chains)) = tables() else { return Probe::Doubtful };
    if IS_MULTI_RELEASE.get(jar) && name.hashes_in_releases().any(|hash| place_of(buckets, chains, hash).is_some()) {
        return Probe::Doubtful;
    }
    let Some(place) = place_of(buckets, chains, name.hash) else { return Probe::Absent };
    let directory = DIRECTORY.get(thread, archive).filter(|_| SIGNATURES.get(thread, archive).is_none());
    match directory.and_then(|directory| entry_at(directory, place, &name.bytes)) {
        Some(_) if !wants_content() => Probe::Present(None),
        Some(entry) if let Some(packed) = read(thread, archive, &name.bytes, &entry) => Probe::Present(Some(packed)),
        _ => Probe::Doubtful,
    }
}

/// Where the central directory has the first entry with this hash.
fn place_of(buckets: Handle, chains: Handle, hash: i32) -> Option<usize> {
    let first = buckets.with_elements(|heads: &[Cell<i32>]| heads[(hash & i32::MAX) as usize % heads.len()].get());
    chains.with_elements(|chains: &[Cell<i32>]| {
        let link = |index: i32| usize::try_from(index).ok();
        let mut indices = std::iter::successors(link(first), |index| link(chains[index + 1].get()));
        indices.find(|index| chains[*index].get() == hash).map(|index| chains[index + 2].get() as usize)
    })
}

/// `None` if it has another name, or is unusual.
fn entry_at(directory: Handle, place: usize, name: &[u8]) -> Option<Entry> {
    let record: Vec<u8> = directory.with_elements(|directory: &[Cell<u8>]| {
        directory[place..].iter().take(CENTRAL_HEADER_BYTES + name.len()).map(Cell::get).collect()
    });
    let number = |offset: usize, size: usize| little_endian(&record[offset..offset + size]);
    let has_name = number(28, 2) == name.len() && &record[CENTRAL_HEADER_BYTES..] == name;
    let (packed_size, size, header) = (number(20, 4), number(24, 4), number(42, 4));
    let is_usual = packed_size.max(size) <= MAX_CLASS_BYTES && header != u32::MAX as usize;
    (has_name && is_usual).then_some(Entry { is_deflated: number(10, 2) == DEFLATED, packed_size, size, header })
}
