//! Deleting files, which only the holder of the lock may do.

use std::io;

use rustc_hash::FxHashSet;

use crate::Cache;
use crate::folder::{FileKind, Listed};
use crate::index::{MAX_PACKS, PackInfo};

fn is_among(file: &Listed, packs: &[PackInfo]) -> bool {
    packs.iter().any(|pack| file.name.kind == FileKind::Pack(pack.id))
}

/// Removes drafts, this identity's packs other than `packs`, and indexes that have lost all their packs.
pub fn remove_leftovers(cache: &Cache, packs: &[PackInfo]) -> io::Result<()> {
    let files = cache.folder.list()?;
    let is_live_pack = |file: &Listed| match file.name.kind {
        FileKind::Pack(_) => file.name.identity != cache.identity || is_among(file, packs),
        FileKind::Index | FileKind::Draft => false,
    };
    let identities: FxHashSet<_> =
        files.iter().filter(|file| is_live_pack(file)).map(|file| file.name.identity).collect();
    for file in &files {
        if !(is_live_pack(file) || file.name.kind == FileKind::Index && identities.contains(&file.name.identity)) {
            // A file that cannot be removed must not stop every later write.
            let _ = cache.folder.remove(file.name);
        }
    }
    Ok(())
}

/// Removes the least recently used packs until the rest fit with the new index. Gives the ids of those among `packs`.
pub fn make_room(cache: &Cache, packs: &[PackInfo], index_len: u64) -> io::Result<Vec<u64>> {
    let mut files = cache.folder.list()?;
    files.retain(|file| file.name.identity != cache.identity || is_among(file, packs));
    files.sort_by_key(|file| file.last_use);
    let mut total = index_len + files.iter().map(|file| file.len).sum::<u64>();
    let mut evicted = Vec::new();
    for file in files {
        let FileKind::Pack(id) = file.name.kind else { continue };
        let is_own = file.name.identity == cache.identity;
        if total > cache.max_bytes || is_own && packs.len() - evicted.len() > MAX_PACKS {
            cache.log(format_args!("evicting {}", file.name));
            cache.folder.remove(file.name)?;
            total -= file.len;
            evicted.extend(is_own.then_some(id));
        }
    }
    Ok(evicted)
}
