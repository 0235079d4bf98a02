//! Reading a class from a jar that Java code has opened, through its `ZipFile`'s own tables and descriptor.
//!
//! The cache has the inflated bytes under the hash of the deflated ones, which are read in every run. So it cannot be
//! misled by a jar's name or times, and a rebuilt jar costs only the classes that changed.

use std::cell::Cell;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::ops::RangeInclusive;
use std::os::fd::FromRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::{LazyLock, Once};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use dewar_runtime::cache::{self, Key, Writer};
use dewar_runtime::{Handle, Thread, java_classes, java_fields};
use miniz_oxide::inflate::decompress_slice_iter_to_slice;
use parking_lot::Mutex;

use super::class_path::Probe;

const CENTRAL_HEADER_BYTES: usize = 46;
const LOCAL_HEADER_BYTES: usize = 30;
const LOCAL_SIGNATURE: &[u8] = b"PK\x03\x04";
const DEFLATED: usize = 8;
/// Room for a local header's extra fields, so that one read is nearly always enough.
const USUAL_EXTRA_BYTES: usize = 64;
/// A larger size may be a lie, or the mark of a ZIP64 record.
const MAX_CLASS_BYTES: usize = 16 << 20;
/// The folders of `META-INF/versions` that may override a class.
const RELEASES: RangeInclusive<u8> = 8..=25;

java_classes! {
    JAR_FILE = "java/util/jar/JarFile";
    ZIP_FILE = "java/util/zip/ZipFile";
    RESOURCES = "java/util/zip/ZipFile$CleanableResource";
    ARCHIVE = "java/util/zip/ZipFile$Source";
    RANDOM_ACCESS_FILE = "java/io/RandomAccessFile";
    FILE_DESCRIPTOR = "java/io/FileDescriptor";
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
    FIRST_HEADER: i64 = ARCHIVE, "locpos";
    SIGNATURES: Handle = ARCHIVE, "signatureMetaNames";
    ARCHIVE_FILE: Handle = ARCHIVE, "zfile";
    DESCRIPTOR: Handle = RANDOM_ACCESS_FILE, "fd";
    DESCRIPTOR_NUMBER: i32 = FILE_DESCRIPTOR, "fd";
}

static STARTED: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);
static UNSAVED: Mutex<Vec<(Key, &'static [u8])>> = Mutex::new(Vec::new());

/// A jar that changes after this call may be the program's own work, and is not copied to the cache.
pub fn note_start() {
    LazyLock::force(&STARTED);
}

/// What the central directory says of an entry.
struct Entry {
    is_deflated: bool,
    packed_size: usize,
    size: usize,
    header: usize,
}

/// An entry's bytes as the jar has them.
pub struct Packed {
    content: Content,
    is_lasting: bool,
}

enum Content {
    Ready(&'static [u8]),
    Deflated { bytes: Vec<u8>, size: usize, key: Key },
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

fn little_endian(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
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

fn read(thread: &Thread, archive: Handle, name: &[u8], entry: &Entry) -> Option<Packed> {
    let descriptor = DESCRIPTOR_NUMBER.get(DESCRIPTOR.get(thread, ARCHIVE_FILE.get(thread, archive)?)?);
    let start = u64::try_from(FIRST_HEADER.get(archive)).ok().filter(|_| descriptor >= 0)? + entry.header as u64;
    // SAFETY: the jar is open for as long as this is used, and is not closed here.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });

    let mut bytes = vec![0; LOCAL_HEADER_BYTES + name.len() + USUAL_EXTRA_BYTES + entry.packed_size];
    let length = thread.blocking(|| file.read_at(&mut bytes, start)).ok()?;
    let header = bytes[..length].get(..LOCAL_HEADER_BYTES).filter(|header| header.starts_with(LOCAL_SIGNATURE))?;
    let data = LOCAL_HEADER_BYTES + little_endian(&header[26..28]) + little_endian(&header[28..30]);
    let packed = bytes[..length].get(data..data + entry.packed_size)?;

    let key = Key::of(packed).with(b"inflated");
    let saved = cache::store().filter(|_| entry.is_deflated).and_then(|store| store.get(key));
    let content = match saved.filter(|saved| saved.len() == entry.size) {
        Some(saved) => return Some(Packed { content: Content::Ready(saved), is_lasting: true }),
        None if entry.is_deflated => Content::Deflated { bytes: packed.to_vec(), size: entry.size, key },
        None => Content::Ready((packed.len() == entry.size).then(|| packed.to_vec())?.leak()),
    };
    let changed = |file: std::fs::Metadata| UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
    Some(Packed { content, is_lasting: file.metadata().is_ok_and(|file| changed(file) < *STARTED) })
}

impl Packed {
    /// The class's bytes, and whether the jar was there before this run. `None` if they are damaged.
    pub fn unpack(self) -> Option<(&'static [u8], bool)> {
        static CONTRIBUTING: Once = Once::new();
        let (deflated, size, key) = match self.content {
            Content::Ready(bytes) => return Some((bytes, self.is_lasting)),
            Content::Deflated { bytes, size, key } => (bytes, size, key),
        };
        let mut bytes = vec![0; size];
        let length = decompress_slice_iter_to_slice(&mut bytes, [&deflated[..]].into_iter(), false, true).ok()?;
        let bytes: &[u8] = (length == size).then_some(bytes)?.leak();
        if let Some(store) = cache::store().filter(|_| self.is_lasting) {
            store.log(format_args!("miss: inflated a class"));
            CONTRIBUTING.call_once(|| cache::add_contributor(contribute));
            UNSAVED.lock().push((key, bytes));
            cache::want_write();
        }
        Some((bytes, self.is_lasting))
    }
}

fn contribute(_: &Thread, writer: &mut Writer) {
    std::mem::take(&mut *UNSAVED.lock()).into_iter().for_each(|(key, bytes)| writer.put(key, bytes));
}
