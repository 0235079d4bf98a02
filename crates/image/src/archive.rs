//! Reads jars and other zip files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use miniz_oxide::inflate::decompress_to_vec_with_limit;
use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipArchiveEntryWayfinder};
use rustc_hash::FxHashMap;

/// The entries of a zip file that have one extension. It is read and not mapped, since a build may rewrite it meanwhile.
pub struct Archive {
    archive: ZipArchive<FileReader>,
    entries: FxHashMap<Box<[u8]>, (ZipArchiveEntryWayfinder, CompressionMethod)>,
}

#[derive(Debug, thiserror::Error)]
pub enum JarError {
    #[error("Unable to access jarfile {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("Invalid or corrupt jarfile {}", .0.display())]
    Damaged(PathBuf),
}

/// Checks that `path` can be read and ends as a zip archive does. It reads no entry.
pub fn check_jar(path: &Path) -> Result<(), JarError> {
    open_archive(path, &mut vec![0; RECOMMENDED_BUFFER_SIZE]).map(drop)
}

fn open_archive(path: &Path, buffer: &mut [u8]) -> Result<ZipArchive<FileReader>, JarError> {
    let file = File::open(path).map_err(|error| JarError::Unreadable(path.into(), error))?;
    ZipArchive::from_file(file, buffer).map_err(|_| JarError::Damaged(path.into()))
}

impl Archive {
    /// `None` if the file is missing or damaged.
    pub fn open(path: &Path, extension: &[u8]) -> Option<Archive> {
        // A record has three parts of up to 64 KB.
        let mut buffer = vec![0; 4 * RECOMMENDED_BUFFER_SIZE];
        let archive = open_archive(path, &mut buffer[..RECOMMENDED_BUFFER_SIZE]).ok()?;
        let (mut entries, mut records) = (FxHashMap::default(), archive.entries(&mut buffer));
        while let Some(record) = records.next_entry().ok()? {
            if let Some(name) = record.file_path().as_ref().strip_suffix(extension) {
                entries.insert(name.into(), (record.wayfinder(), record.compression_method()));
            }
        }
        Some(Archive { archive, entries })
    }

    /// `name` has no extension.
    pub fn read(&self, name: &[u8]) -> Option<Vec<u8>> {
        let &(place, method) = self.entries.get(name)?;
        let mut stored = Vec::new();
        self.archive.get_entry(place).ok()?.reader().read_to_end(&mut stored).ok()?;
        match method {
            CompressionMethod::STORE => Some(stored),
            CompressionMethod::DEFLATE => {
                decompress_to_vec_with_limit(&stored, place.uncompressed_size_hint() as usize).ok()
            }
            _ => None,
        }
    }
}
