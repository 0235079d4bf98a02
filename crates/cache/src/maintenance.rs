//! Looking at a whole cache, and emptying it.

use std::cmp::Reverse;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::folder::{FileKind, Folder, Listed, PATIENCE};
use crate::index::Index;

pub struct Status {
    pub directory: PathBuf,
    pub bytes: u64,
    /// Most recently used first.
    pub sections: Vec<Section>,
}

/// What is held for one identity.
pub struct Section {
    pub bytes: u64,
    pub entries: usize,
    pub last_use: SystemTime,
    /// Those that have added to it, latest first.
    pub programs: Vec<String>,
}

/// Describes the cache in `directory`, or the default one. Fails with the reason if runs would ignore it.
pub fn status(directory: Option<PathBuf>) -> Result<Status, String> {
    let folder = Folder::find(directory, false)?;
    let mut files = or_empty(&folder, folder.list())?;
    files.sort_by_key(|file| file.name.identity);
    let groups = files.chunk_by(|a, b| a.name.identity == b.name.identity);
    let mut sections: Vec<_> = groups.map(|files| describe(&folder, files)).collect();
    sections.sort_by_key(|section| Reverse(section.last_use));
    Ok(Status { directory: folder.path().into(), bytes: files.iter().map(|file| file.len).sum(), sections })
}

fn describe(folder: &Folder, files: &[Listed]) -> Section {
    let index = files.iter().find(|file| file.name.kind == FileKind::Index).and_then(|index| {
        let (file, metadata) = folder.inspect(index.name).ok()?;
        Index::map(&file, metadata.len() as usize).ok()
    });
    Section {
        bytes: files.iter().map(|file| file.len).sum(),
        entries: index.iter().flat_map(Index::slots).count(),
        last_use: files.iter().map(|file| file.last_use).fold(SystemTime::UNIX_EPOCH, SystemTime::max),
        programs: index.iter().flat_map(Index::programs).map(String::from).collect(),
    }
}

/// Waits for any writer, then removes the cache's own files and no others. Gives the folder and the bytes freed.
pub fn clear(directory: Option<PathBuf>) -> Result<(PathBuf, u64), String> {
    let folder = Folder::find(directory, false)?;
    let freed = folder.lock(PATIENCE).and_then(|_lock| {
        crate::unpacked::remove_all(folder.path())?;
        folder.list()?.iter().map(|file| folder.remove(file.name).map(|()| file.len)).sum::<io::Result<u64>>()
    });
    Ok((folder.path().into(), or_empty(&folder, freed)?))
}

/// A folder that does not exist is an empty cache.
fn or_empty<T: Default>(folder: &Folder, result: io::Result<T>) -> Result<T, String> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        result => result.map_err(|error| format!("{}: {error}", folder.path().display())),
    }
}
