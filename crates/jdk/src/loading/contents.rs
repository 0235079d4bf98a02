//! The bytes of a class in an open jar.
//!
//! The cache has them under the hash of their deflated form, so a rebuilt jar costs only the classes that changed. For
//! a jar that is provably untouched it also remembers each entry's hash, and then the jar is not read at all.

use std::borrow::Cow;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::{LazyLock, Once};
use std::time::UNIX_EPOCH;

use dewar_cache::{change_time, reliable_stamp, stamp};
use dewar_runtime::cache::{self, Key, Unwritten, Writer};
use dewar_runtime::{Handle, Thread, Weak, add_cache_contributor, java_classes, java_fields};
use miniz_oxide::inflate::decompress_slice_iter_to_slice;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::process::START;

const LOCAL_HEADER_BYTES: usize = 30;
const LOCAL_SIGNATURE: &[u8] = b"PK\x03\x04";
/// Room for a local header's extra fields. An entry with more is left to Java code.
const USUAL_EXTRA_BYTES: usize = 64;

java_classes! {
    pub ARCHIVE = "java/util/zip/ZipFile$Source";
    RANDOM_ACCESS_FILE = "java/io/RandomAccessFile";
    FILE_DESCRIPTOR = "java/io/FileDescriptor";
}

java_fields! {
    FIRST_HEADER: i64 = ARCHIVE, "locpos";
    ARCHIVE_FILE: Handle = ARCHIVE, "zfile";
    DESCRIPTOR: Handle = RANDOM_ACCESS_FILE, "fd";
    DESCRIPTOR_NUMBER: i32 = FILE_DESCRIPTOR, "fd";
}

/// Classes' bytes, and the keys of the bytes at places in jars.
static UNSAVED: Mutex<Unwritten<Vec<u8>>> = Mutex::new(Unwritten::new(1 << 17));

/// What the central directory says of an entry.
pub struct Entry {
    pub is_deflated: bool,
    pub packed_size: usize,
    pub size: usize,
    pub header: usize,
}

/// An entry that has been read, and needs its jar no longer.
pub struct Packed {
    content: Content,
    is_lasting: bool,
}

enum Content {
    Ready(Cow<'static, [u8]>),
    Deflated { bytes: Vec<u8>, size: usize, key: Key },
}

pub fn little_endian(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

/// The stamp that an archive's file had when this run first read from it, if that proves anything.
fn first_stamp(archive: Handle, file: &File) -> Option<Key> {
    type Stamps = FxHashMap<RawFd, (Weak, Option<Key>)>;
    static STAMPS: LazyLock<Mutex<Stamps>> = LazyLock::new(Mutex::default);
    let mut stamps = STAMPS.lock();
    match stamps.get(&file.as_raw_fd()) {
        Some((owner, stamp)) if owner.raw() == archive.raw() => *stamp,
        _ => stamps.entry(file.as_raw_fd()).insert_entry((Weak::new(archive), reliable_stamp(file))).get().1,
    }
}

/// `archive` is a `ZipFile.Source`, which is kept open meanwhile.
pub fn read(thread: &Thread, archive: Handle, name: &[u8], entry: &Entry) -> Option<Packed> {
    let descriptor = DESCRIPTOR_NUMBER.get(DESCRIPTOR.get(thread, ARCHIVE_FILE.get(thread, archive)?)?);
    let start = u64::try_from(FIRST_HEADER.get(archive)).ok().filter(|_| descriptor >= 0)? + entry.header as u64;
    // SAFETY: the jar is open for as long as this is used, and is not closed here.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });

    let store = cache::store().filter(|_| entry.is_deflated);
    let saved = |key| store?.get(key).filter(|bytes| bytes.len() == entry.size);
    let jar_stamp = store.and_then(|_| first_stamp(archive, &file));
    let place = jar_stamp.map(|jar| jar.with_key(Key(u128::from(start) << 64 | entry.packed_size as u128)));
    let known_key = || Some(Key::from_bytes(store?.get(place?)?.try_into().ok()?));
    if let Some(bytes) = known_key().and_then(saved) {
        return Some(Packed { content: Content::Ready(bytes.into()), is_lasting: true });
    }

    let mut bytes = vec![0; LOCAL_HEADER_BYTES + name.len() + USUAL_EXTRA_BYTES + entry.packed_size];
    let length = thread.blocking(|| file.read_at(&mut bytes, start)).ok()?;
    let header = bytes[..length].get(..LOCAL_HEADER_BYTES).filter(|header| header.starts_with(LOCAL_SIGNATURE))?;
    let data = LOCAL_HEADER_BYTES + little_endian(&header[26..28]) + little_endian(&header[28..30]);
    let packed = bytes[..length].get(data..data + entry.packed_size)?;
    let key = Key::of(packed).with(b"inflated");

    let metadata = cache::store().and_then(|_| file.metadata().ok());
    // A jar that has changed since the start may be the program's own work, and is not copied to the cache.
    let is_lasting = metadata.as_ref().is_some_and(|file| UNIX_EPOCH + change_time(file) < START.time);
    // Not worth a write by itself: some programs get fresh copies of their jars for every run.
    if let Some(place) = place.filter(|_| is_lasting && metadata.as_ref().map(stamp) == jar_stamp) {
        keep(place, &key.to_bytes());
    }
    let content = match saved(key) {
        Some(saved) => return Some(Packed { content: Content::Ready(saved.into()), is_lasting: true }),
        None if entry.is_deflated => Content::Deflated { bytes: packed.to_vec(), size: entry.size, key },
        None => Content::Ready((packed.len() == entry.size).then(|| packed.to_vec())?.into()),
    };
    Some(Packed { content, is_lasting })
}

impl Packed {
    /// The class's bytes, and whether they were there before this run. `None` if they are damaged.
    pub fn unpack(self) -> Option<(Cow<'static, [u8]>, bool)> {
        let (deflated, size, key) = match self.content {
            Content::Ready(bytes) => return Some((bytes, self.is_lasting)),
            Content::Deflated { bytes, size, key } => (bytes, size, key),
        };
        let mut bytes = vec![0; size];
        let length = decompress_slice_iter_to_slice(&mut bytes, [&deflated[..]].into_iter(), false, true).ok()?;
        let bytes = (length == size).then_some(bytes)?;
        if let Some(store) = cache::store().filter(|_| self.is_lasting) {
            store.log(format_args!("miss: inflated a class"));
            keep(key, &bytes);
            cache::want_write();
        }
        Some((bytes.into(), self.is_lasting))
    }
}

fn keep(key: Key, bytes: &[u8]) {
    static CONTRIBUTING: Once = Once::new();
    CONTRIBUTING.call_once(|| add_cache_contributor(contribute));
    UNSAVED.lock().add(key, bytes.to_vec());
}

fn contribute(_: &Thread, writer: &mut Writer) {
    let unsaved = UNSAVED.lock().take();
    unsaved.iter().for_each(|(key, bytes)| writer.put(*key, bytes));
}
