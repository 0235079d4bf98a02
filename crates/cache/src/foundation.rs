//! A file that every entry depends on, and that is too large to hash at each start.
//!
//! An index records the file's stamp and hash. The hash is worked out again only if the file has changed, or has been
//! put in place, since the index was.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use crate::Key;
use crate::file_keys::{change_time, hash, stamp};
use crate::published::Published;

/// What an index remembers of the file.
#[derive(Clone, Copy)]
pub struct Record {
    pub stamp: Key,
    pub hash: Key,
}

pub struct Foundation {
    path: PathBuf,
    /// As it was when the cache was opened.
    metadata: Metadata,
    hash: Published<Key>,
}

impl Foundation {
    pub fn new(path: PathBuf) -> Result<Foundation, String> {
        let metadata = fs::metadata(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Foundation { path, metadata, hash: Published::default() })
    }

    /// Fails if the index, whose file `index` describes, was made on other bytes.
    pub fn check(&self, record: Record, index: &Metadata) -> io::Result<()> {
        let created = index.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        // Unpacking a container image gives the file a new stamp, but does so before it reaches the cache's layer.
        let came_with_the_index = change_time(&self.metadata) < created.unwrap_or_else(|| change_time(index));
        if record.stamp == stamp(&self.metadata) || came_with_the_index || record.hash == self.hash()? {
            Ok(())
        } else {
            Err(io::Error::other(format!("{} has changed", self.path.display())))
        }
    }

    /// Whether the next run would have to hash the file again, unless a new index replaces the one with this record.
    pub fn outdates(&self, record: Record) -> bool {
        self.hash.newest().is_some() && record.stamp != stamp(&self.metadata)
    }

    /// The record for a new index. `checked` is that of the index before it.
    pub fn record(&self, checked: Option<Record>) -> io::Result<Record> {
        let hash = checked.map_or_else(|| self.hash(), |record| Ok(record.hash))?;
        Ok(Record { stamp: stamp(&self.metadata), hash })
    }

    pub fn check_unchanged(&self) -> io::Result<()> {
        if stamp(&self.metadata) != stamp(&fs::metadata(&self.path)?) {
            return Err(io::Error::other(format!("{} has changed during the run", self.path.display())));
        }
        Ok(())
    }

    fn hash(&self) -> io::Result<Key> {
        match self.hash.newest() {
            Some(known) => Ok(*known),
            None => Ok(*self.hash.publish(hash(&File::open(&self.path)?)?)),
        }
    }
}
