//! Small folders of plain files in the cache, for other programs to read.

use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, io, process};

use crate::Key;
use crate::folder::Folder;

const PREFIX: &str = "unpacked-";
const CHECKSUM: &str = "checksum";

/// The folder for `key`, which `fill` fills if it is missing or damaged. If the cache cannot hold it, it goes into a
/// temporary folder of the user's own.
pub fn unpacked(key: Key, fill: impl Fn(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
    let name = format!("{PREFIX}{:032x}", u128::from_le_bytes(key.to_bytes()));
    let usable = |place| {
        let folder = Folder::find(place, false).map_err(io::Error::other)?;
        let is_usable = folder.can_write() || is_whole(&folder.path().join(&name));
        if is_usable { Ok(folder) } else { Err(io::Error::other(format!("cannot write {}", folder.path().display()))) }
    };
    // SAFETY: the call has no preconditions.
    let temporary = || env::temp_dir().join(format!("dewar-{}", unsafe { libc::geteuid() }));
    let parent = usable(None).or_else(|_| usable(Some(temporary())))?.path().to_owned();
    DirBuilder::new().recursive(true).mode(0o700).create(&parent)?;
    // Another user may have made it in the meantime.
    let path = usable(Some(parent))?.path().join(&name);
    if is_whole(&path) {
        return Ok(path);
    }
    let draft = path.with_extension(process::id().to_string());
    let filled = DirBuilder::new().recursive(true).mode(0o700).create(&draft).and_then(|()| fill(&draft));
    let published =
        filled.and_then(|()| fs::write(draft.join(CHECKSUM), checksum(&draft)?.to_bytes())).and_then(|()| {
            if path.exists() && !is_whole(&path) {
                fs::remove_dir_all(&path)?;
            }
            // Another process may have been quicker.
            fs::rename(&draft, &path).or_else(|error| if is_whole(&path) { Ok(()) } else { Err(error) })
        });
    let _ = fs::remove_dir_all(&draft);
    published.map(|()| path)
}

fn is_whole(folder: &Path) -> bool {
    fs::read(folder.join(CHECKSUM)).is_ok_and(|noted| checksum(folder).is_ok_and(|key| noted == key.to_bytes()))
}

fn checksum(folder: &Path) -> io::Result<Key> {
    let mut names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    names.iter().filter(|&name| name != CHECKSUM).try_fold(Key::of(&[]), |key, name| {
        let path = folder.join(name);
        let contents = if path.is_dir() { checksum(&path)? } else { Key::of(&fs::read(path)?) };
        Ok(key.with(name.as_bytes()).with_key(contents))
    })
}

pub(crate) fn remove_all(cache: &Path) -> io::Result<()> {
    let is_ours = |entry: &fs::DirEntry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes());
    fs::read_dir(cache)?.flatten().filter(is_ours).try_for_each(|entry| fs::remove_dir_all(entry.path()))
}
