//! Finds classes in a list of folders and jars.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::Archive;

/// Folders and jars, searched in order. Each is opened by the first search that reaches it; like `java`, a search
/// passes over one that is missing or damaged.
#[derive(Default)]
pub struct ClassPath {
    entries: Vec<(PathBuf, OnceLock<Option<Source>>)>,
}

enum Source {
    Folder,
    Jar(Archive),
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
        if path.is_dir() { Some(Source::Folder) } else { Archive::open(path, b".class").map(Source::Jar) }
    }
}
