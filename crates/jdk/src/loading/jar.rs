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

/// The jar is kept open meanwhile.
pub fn probe(thread: &Thread, jar: Handle, name: &[u8], wants_content: impl Fn() -> bool) -> Probe<Packed> {
    let archive = ZIP_RESOURCES.get(thread, jar).and_then(|resources| ZIP_ARCHIVE.get(thread, resources));
    let Some(archive) = archive.filter(|_| jar.class() == JAR_FILE.get() && KNOWS_MANIFEST.get(jar)) else {
        return Probe::Doubtful;
    };
    let is_overridden = |release| {
        let name = [format!("META-INF/versions/{release}/").as_bytes(), name].concat();
        !matches!(look_up(thread, archive, &name), Probe::Absent)
    };
    if IS_MULTI_RELEASE.get(jar) && RELEASES.into_iter().any(is_overridden) {
        return Probe::Doubtful;
    }
    match look_up(thread, archive, name) {
        Probe::Absent => Probe::Absent,
        Probe::Present(Some(entry)) if SIGNATURES.get(thread, archive).is_none() => match wants_content() {
            true => read(thread, archive, name, &entry).map_or(Probe::Doubtful, |packed| Probe::Present(Some(packed))),
            false => Probe::Present(None),
        },
        _ => Probe::Doubtful,
    }
}

fn little_endian(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

/// `name` is ASCII. Any other name with its hash, such as its folder's, is a cause for doubt.
fn look_up(thread: &Thread, archive: Handle, name: &[u8]) -> Probe<Entry> {
    let [Some(directory), Some(buckets), Some(chains)] =
        [&DIRECTORY, &BUCKETS, &CHAINS].map(|field| field.get(thread, archive))
    else {
        return Probe::Doubtful;
    };
    let hash = name.iter().chain(b"/").fold(0_i32, |hash, byte| hash.wrapping_mul(31).wrapping_add((*byte).into()));
    let first = buckets.with_elements(|heads: &[Cell<i32>]| heads[(hash & i32::MAX) as usize % heads.len()].get());
    let place = chains.with_elements(|chains: &[Cell<i32>]| {
        let link = |index: i32| usize::try_from(index).ok();
        let mut indices = std::iter::successors(link(first), |index| link(chains[index + 1].get()));
        indices.find(|index| chains[*index].get() == hash).map(|index| chains[index + 2].get() as usize)
    });
    let Some(place) = place else { return Probe::Absent };
    let record: Vec<u8> = directory.with_elements(|directory: &[Cell<u8>]| {
        directory[place..].iter().take(CENTRAL_HEADER_BYTES + name.len()).map(Cell::get).collect()
    });
    let number = |offset: usize, size: usize| little_endian(&record[offset..offset + size]);
    if number(28, 2) != name.len() || &record[CENTRAL_HEADER_BYTES..] != name {
        return Probe::Doubtful;
    }
    let (packed_size, size, header) = (number(20, 4), number(24, 4), number(42, 4));
    let is_usual = packed_size.max(size) <= MAX_CLASS_BYTES && header != u32::MAX as usize;
    Probe::Present(is_usual.then_some(Entry { is_deflated: number(10, 2) == DEFLATED, packed_size, size, header }))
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
