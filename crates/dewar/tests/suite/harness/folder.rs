//! Working folders.

use std::fs;
use std::path::{Path, PathBuf};

/// A temporary folder, named as users name theirs: with a space and an accent.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Folder {
        let parent = std::env::temp_dir().canonicalize().unwrap();
        Folder(tempfile::Builder::new().prefix("my projé ").tempdir_in(parent).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes the folders that the file needs.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }
}

impl AsRef<Path> for Folder {
    fn as_ref(&self) -> &Path {
        self.0.path()
    }
}
