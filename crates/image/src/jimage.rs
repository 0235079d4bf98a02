//! Reads the JDK's module image, a perfect hash table from resource names to their bytes.
//!
//! ```text
//! header     7 x u32: magic, version, flags, resource count, table length, locations size, strings size
//! redirects  i32 x table length: by the name's hash, either its slot (-1 - slot) or the seed for a second hash
//! slots      u32 x table length: offsets into the locations
//! locations  runs of (kind << 3 | length - 1, big-endian value), each run ended by kind 0
//! strings    NUL-terminated modified UTF-8
//! resources
//! ```

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use memmap2::Mmap;
use rustc_hash::FxHashMap;

use crate::compression;

const MAGIC: u32 = 0xCAFE_DADA;
const VERSION: u32 = 1 << 16;
const HEADER_SIZE: usize = 28;
const HASH_PRIME: u32 = 0x0100_0193;

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{} is damaged, or is not the module image of a JDK 25", .0.display())]
    Damaged(PathBuf),
}

/// The JDK's `lib/modules`, mapped for the rest of the process.
#[derive(Clone, Copy)]
pub struct Image {
    whole: &'static [u8],
    redirects: &'static [[u8; 4]],
    slots: &'static [[u8; 4]],
    locations: &'static [u8],
    strings: &'static [u8],
    resources: &'static [u8],
    /// Stays unset if nothing is compressed.
    expanded: &'static OnceLock<Mutex<Expanded>>,
}

/// The compressed resources that have been read, each kept once and for good.
#[derive(Default)]
struct Expanded {
    by_offset: FxHashMap<usize, &'static [u8]>,
    offsets_by_address: FxHashMap<usize, usize>,
}

/// One entry. The parts of its name are offsets into the strings, where 0 is the empty string.
struct Location {
    module: usize,
    parent: usize,
    base: usize,
    extension: usize,
    offset: usize,
    compressed_size: usize,
    size: usize,
}

impl Image {
    pub fn open(jdk_home: &Path) -> Result<Image, ImageError> {
        let path = jdk_home.join("lib/modules");
        // SAFETY: the JDK is not rewritten under a running VM; its native libraries are mapped on the same terms.
        let map = match File::open(&path).and_then(|file| unsafe { Mmap::map(&file) }) {
            Ok(map) => Box::leak(Box::new(map)),
            Err(error) => return Err(ImageError::Unreadable(path, error)),
        };
        let Some(image) = Image::split(map) else { return Err(ImageError::Damaged(path)) };
        match image.locate_class(b"java.base", b"java/lang/Object") {
            Some(object) if image.contents(&object).is_some() => Ok(image),
            _ => Err(ImageError::Damaged(path)),
        }
    }

    /// The class file for `name` (`java/lang/String`) in `module` (`java.base`).
    pub fn find(&self, module: &[u8], name: &[u8]) -> Option<&'static [u8]> {
        self.contents(&self.locate_class(module, name)?)
    }

    /// The whole file.
    pub fn bytes(&self) -> &'static [u8] {
        self.whole
    }

    /// Where `bytes` start, if they are the image's own.
    pub fn offset_of(&self, bytes: &[u8]) -> Option<usize> {
        let resources = self.resources.as_ptr_range();
        if resources.contains(&bytes.as_ptr()) {
            return Some(bytes.as_ptr() as usize - resources.start as usize);
        }
        self.expanded.get()?.lock().ok()?.offsets_by_address.get(&bytes.as_ptr().addr()).copied()
    }

    /// The module that holds `package` (`java/lang`).
    pub fn module_of_package(&self, package: &[u8]) -> Option<&'static [u8]> {
        if package.contains(&b'.') {
            return None;
        }
        let dotted = package.iter().map(|&byte| if byte == b'/' { b'.' } else { byte });
        let location = self.locate(b"/packages/".iter().copied().chain(dotted))?;
        // The entry has an (is empty, name) pair for every module with such a folder, even one with only subfolders.
        let (words, _) = self.contents(&location)?.as_chunks::<4>();
        let [_, name] = words.as_chunks::<2>().0.iter().find(|[is_empty, _]| *is_empty == [0; 4])?;
        self.string(u32::from_le_bytes(*name) as usize)
    }

    fn split(bytes: &'static [u8]) -> Option<Image> {
        let (header, rest) = bytes.split_at_checked(HEADER_SIZE)?;
        let word = |index: usize| u32::from_le_bytes(header.as_chunks::<4>().0[index]);
        let table_size = word(4) as usize * 4;
        if word(0) != MAGIC || word(1) != VERSION || table_size == 0 {
            return None;
        }
        let (redirects, rest) = rest.split_at_checked(table_size)?;
        let (slots, rest) = rest.split_at_checked(table_size)?;
        let (locations, rest) = rest.split_at_checked(word(5) as usize)?;
        let (strings, resources) = rest.split_at_checked(word(6) as usize)?;
        Some(Image {
            whole: bytes,
            redirects: redirects.as_chunks().0,
            slots: slots.as_chunks().0,
            locations,
            strings,
            resources,
            expanded: Box::leak(Box::default()),
        })
    }

    fn locate_class(&self, module: &[u8], name: &[u8]) -> Option<Location> {
        self.locate([b"/", module, b"/", name, b".class"].into_iter().flatten().copied())
    }

    fn locate(&self, name: impl Iterator<Item = u8> + Clone) -> Option<Location> {
        let bucket = |seed: u32| {
            let hash = name.clone().fold(seed, |hash, byte| hash.wrapping_mul(HASH_PRIME) ^ u32::from(byte));
            (hash & 0x7FFF_FFFF) as usize % self.redirects.len()
        };
        let slot = match i32::from_le_bytes(self.redirects[bucket(HASH_PRIME)]) {
            0 => return None,
            direct @ ..0 => !direct as usize,
            seed => bucket(seed as u32),
        };
        let location = self.location(u32::from_le_bytes(*self.slots.get(slot)?) as usize)?;
        // A perfect hash sends absent names somewhere too.
        self.full_name(&location)?.into_iter().flatten().copied().eq(name).then_some(location)
    }

    fn location(&self, offset: usize) -> Option<Location> {
        let mut values = [0; 8];
        let mut rest = self.locations.get(offset..)?;
        loop {
            let (&tag, tail) = rest.split_first()?;
            let kind = usize::from(tag >> 3);
            if kind == 0 {
                let [_, module, parent, base, extension, offset, compressed_size, size] = values;
                return Some(Location { module, parent, base, extension, offset, compressed_size, size });
            }
            let (value, tail) = tail.split_at_checked(usize::from(tag & 7) + 1)?;
            *values.get_mut(kind)? = value.iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
            rest = tail;
        }
    }

    /// The pieces of `/module/parent/base.extension`; an absent part takes its separators with it.
    fn full_name(&self, location: &Location) -> Option<[&'static [u8]; 8]> {
        let separator = |part: usize, text: &'static [u8]| if part == 0 { &[] } else { text };
        Some([
            separator(location.module, b"/"),
            self.string(location.module)?,
            separator(location.module, b"/"),
            self.string(location.parent)?,
            separator(location.parent, b"/"),
            self.string(location.base)?,
            separator(location.extension, b"."),
            self.string(location.extension)?,
        ])
    }

    fn string(&self, offset: usize) -> Option<&'static [u8]> {
        self.strings.get(offset..)?.split(|&byte| byte == 0).next()
    }

    fn contents(&self, location: &Location) -> Option<&'static [u8]> {
        let stored = self.resources.get(location.offset..)?;
        if location.compressed_size == 0 {
            return stored.get(..location.size);
        }
        let mut expanded = self.expanded.get_or_init(Mutex::default).lock().ok()?;
        if let Some(bytes) = expanded.by_offset.get(&location.offset) {
            return Some(bytes);
        }
        let bytes = compression::expand(stored.get(..location.compressed_size)?, &|offset| self.string(offset))?;
        let bytes: &[u8] = Box::leak(bytes.into_boxed_slice());
        expanded.by_offset.insert(location.offset, bytes);
        expanded.offsets_by_address.insert(bytes.as_ptr().addr(), location.offset);
        Some(bytes)
    }
}
