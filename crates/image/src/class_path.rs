//! Finds classes in a list of folders and jars.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use memmap2::Mmap;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};
use rustc_hash::FxHashMap;

/// Folders and jars, searched in order. Each is opened by the first search that reaches it; like `java`, a search
/// passes over one that is missing or damaged.
#[derive(Default)]
pub struct ClassPath {
    entries: Vec<(PathBuf, OnceLock<Option<Source>>)>,
}

enum Source {
    Folder,
    Jar(Jar),
}

struct Jar {
    archive: ZipSliceArchive<Mmap>,
    classes: FxHashMap<Box<[u8]>, (ZipArchiveEntryWayfinder, CompressionMethod)>,
}

impl ClassPath {
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> ClassPath {
        ClassPath { entries: paths.into_iter().map(|path| (path.into(), OnceLock::new())).collect() }
    }

    /// The class file for `name` (`com/example/Main`), and the folder or jar that it came from.
    pub fn find(&self, name: &[u8]) -> Option<(Vec<u8>, &Path)> {
        // No class name looks like this, and as a path it could leave the folder.
        if name.starts_with(b"/") || name.contains(&b'.') {
            return None;
        }
        self.entries.iter().find_map(|(path, source)| {
            let bytes = match source.get_or_init(|| Source::open(path)).as_ref()? {
                Source::Folder => fs::read(path.join(OsStr::from_bytes(&[name, b".class"].concat()))).ok()?,
                Source::Jar(jar) => jar.read(name)?,
            };
            Some((bytes, path.as_path()))
        })
    }
}

impl Source {
    fn open(path: &Path) -> Option<Source> {
        if path.is_dir() { Some(Source::Folder) } else { Jar::open(path).map(Source::Jar) }
    }
}

impl Jar {
    fn open(path: &Path) -> Option<Jar> {
        // SAFETY: a jar on the boot class path is not rewritten under a running VM.
        let map = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let archive = ZipArchive::from_slice(map).ok()?;
        let mut classes = FxHashMap::default();
        for record in archive.entries() {
            let record = record.ok()?;
            if let Some(name) = record.file_path().as_ref().strip_suffix(b".class") {
                classes.insert(name.into(), (record.wayfinder(), record.compression_method()));
            }
        }
        Some(Jar { archive, classes })
    }

    fn read(&self, name: &[u8]) -> Option<Vec<u8>> {
        let &(place, method) = self.classes.get(name)?;
        let stored = self.archive.get_entry(place).ok()?.data();
        match method {
            CompressionMethod::STORE => Some(stored.to_vec()),
            CompressionMethod::DEFLATE => {
                decompress_to_vec_with_limit(stored, place.uncompressed_size_hint() as usize).ok()
            }
            _ => None,
        }
    }
}
