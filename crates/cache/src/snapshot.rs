//! Reading: an index as it was at one moment, with the packs that have been mapped so far.
//!
//! Nothing here blocks, so a process may fork while another thread is in the middle of it.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering;

use crate::folder::{FileKind, FileName};
use crate::index::{Index, PackInfo};
use crate::pack::{self, Slot};
use crate::published::Published;
use crate::{Cache, Key};

pub struct Snapshot {
    pub index: Index,
    /// The index's. No other file can take it while the index is mapped.
    inode: u64,
    /// A pack that could not be mapped is empty.
    packs: Vec<(PackInfo, Published<&'static [u8]>)>,
}

pub enum Miss {
    Absent,
    /// The first attempt to map the entry's pack has failed.
    PackJustLost,
}

impl Snapshot {
    pub fn get(&self, cache: &Cache, key: Key) -> Result<&'static [u8], Miss> {
        let slot = self.index.find(key.tag()).ok_or(Miss::Absent)?;
        let (info, mapped) = self.packs.get(slot.pack).ok_or(Miss::Absent)?;
        let bytes = match mapped.newest() {
            Some(&bytes) => bytes,
            None => {
                let bytes = cache.map_pack(info.id);
                mapped.publish(bytes.unwrap_or_default());
                bytes.ok_or(Miss::PackJustLost)?
            }
        };
        let entry = pack::read(bytes, slot);
        if entry.is_none() && !bytes.is_empty() {
            cache.has_seen_damage.store(true, Ordering::Relaxed);
            cache.log(format_args!("entry {key:?} is damaged"));
        }
        entry.filter(|&(rest, _)| rest == key.rest()).map(|(_, bytes)| bytes).ok_or(Miss::Absent)
    }

    /// Looks only in packs that are already mapped.
    pub fn is_damaged(&self, slot: Slot) -> bool {
        let bytes = self.packs.get(slot.pack).and_then(|(_, mapped)| mapped.newest());
        bytes.is_some_and(|bytes| !bytes.is_empty() && pack::read(bytes, slot).is_none())
    }

    /// The pack's bytes, if this process has tried to use it.
    pub fn mapped(&self, id: u64) -> Option<&'static [u8]> {
        self.packs.iter().find(|(info, _)| info.id == id)?.1.newest().copied()
    }
}

impl Cache {
    pub(crate) fn file_name(&self, kind: FileKind) -> FileName {
        FileName { identity: self.identity, kind }
    }

    /// Moves on to the index that is published now, if there is one.
    pub(crate) fn refresh(&self) -> Option<&Snapshot> {
        let name = self.file_name(FileKind::Index);
        let index = self.folder.open(name).and_then(|(file, metadata)| {
            let index = Index::map(&file, metadata.len() as usize)?;
            self.foundation.check(index.foundation(), &metadata).map(|()| (index, metadata.ino()))
        });
        let (index, inode) = index.inspect_err(|error| self.log_unusable(name, error)).ok()?;
        let previous = self.snapshots.newest();
        if previous.is_some_and(|previous| previous.inode == inode) {
            return previous;
        }
        let carry_over = |info: PackInfo| {
            let mapped = Published::default();
            if let Some(bytes) = previous.and_then(|previous| previous.mapped(info.id)) {
                mapped.publish(bytes);
            }
            (info, mapped)
        };
        let packs = index.packs().map(carry_over).collect();
        Some(self.snapshots.publish(Snapshot { index, inode, packs }))
    }

    #[cold]
    fn map_pack(&self, id: u64) -> Option<&'static [u8]> {
        let name = self.file_name(FileKind::Pack(id));
        let bytes = self.folder.open(name).and_then(|(file, metadata)| self.window.map(&file, metadata.len() as usize));
        bytes.inspect_err(|error| self.log_unusable(name, error)).ok()
    }

    fn log_unusable(&self, name: FileName, error: &io::Error) {
        if name.kind == FileKind::Index && error.kind() == io::ErrorKind::NotFound {
            self.log(format_args!("nothing is saved for this build of Dewar and this JDK"));
        } else {
            self.log(format_args!("ignoring {name}: {error}"));
        }
    }
}
