//! The process's one virtual machine.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use dewar_cache::Key;
use dewar_heap::Heap;
use dewar_image::{ClassPath, Image};
use parking_lot::RwLock;

use crate::memory::{arena, code_space};
use crate::{Embedder, Loader, VmOptions};

pub(crate) static VM: OnceLock<Vm> = OnceLock::new();

pub struct Vm {
    pub options: VmOptions,
    pub heap: Heap,
    pub image: Image,
    pub boot_loader: &'static Loader,
    pub(crate) boot_class_path: ClassPath,
    pub(crate) appended_boot_paths: RwLock<Vec<&'static ClassPath>>,
    pub(crate) patched_modules: Vec<(Vec<u8>, ClassPath)>,
    pub(crate) embedder: Embedder,
}

#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been created")
}

impl Vm {
    /// What tells this program's entries in the cache from another's.
    pub(crate) fn program_key(&self) -> Key {
        self.options.cache.as_ref().map_or(Key(0), |options| options.program_key)
    }

    pub fn append_to_boot_class_path(&self, path: PathBuf) {
        self.appended_boot_paths.write().push(Box::leak(Box::new(ClassPath::new([path]))));
    }

    /// A class's bytes from `-Xbootclasspath/a`, or from what agents have appended to it, and the entry that has them.
    pub fn find_on_boot_class_path(&'static self, name: &[u8]) -> Option<(Vec<u8>, &'static Path)> {
        self.boot_class_path
            .find(name)
            .or_else(|| self.appended_boot_paths.read().iter().find_map(|path| path.find(name)))
    }

    /// The bytes that classes' records and tables take, and that machine code takes.
    pub(crate) fn metadata_and_code_bytes(&self) -> (usize, usize) {
        (arena::used_bytes(), code_space::used_bytes())
    }
}
