//! Small folders of plain files in the cache, for other programs to read.

use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, io, process};

use crate::Key;
use crate::folder::{Folder, current_user};

const PREFIX: &str = "unpacked-";
const CHECKSUM: &str = "checksum";

/// The folder for `key`, which `fill` fills if it is missing or damaged. If the cache cannot hold it, it goes into a
/// temporary folder of the user's own.
pub fn unpacked(key: Key, fill: impl Fn(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
    let name = format!("{PREFIX}{key:?}");
    let usable = |place| {
        let folder = Folder::find(place, false).map_err(io::Error::other)?;
        let is_usable = folder.can_write() || is_whole(&folder.path().join(&name));
        if is_usable { Ok(folder) } else { Err(io::Error::other(format!("cannot write {}", folder.path().display()))) }
    };
    let temporary = || env::temp_dir().join(format!("dewar-{}", current_user()));
    let parent = usable(None).or_else(|_| usable(Some(temporary())))?.path().to_owned();
    make_private_folder(&parent)?;
    // Another user may have made it in the meantime.
    let path = usable(Some(parent))?.path().join(&name);
    if is_whole(&path) {
        return Ok(path);
    }
    let draft = path.with_extension(process::id().to_string());
    let published = make_private_folder(&draft).and_then(|()| fill(&draft)).and_then(|()| publish(&draft, &path));
    let _ = fs::remove_dir_all(&draft);
    published.map(|()| path)
}

fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn publish(draft: &Path, path: &Path) -> io::Result<()> {
    fs::write(draft.join(CHECKSUM), checksum(draft)?.to_bytes())?;
    if path.exists() && !is_whole(path) {
        fs::remove_dir_all(path)?;
    }
    // Another process may have been quicker.
    fs::rename(draft, path).or_else(|error| if is_whole(path) { Ok(()) } else { Err(error) })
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

/// Removes the unpacked folders and their drafts. The cache's folder may hold its user's files too.
pub(crate) fn remove_all(cache: &Path) -> io::Result<()> {
    let is_ours = |path: &PathBuf| {
        let key = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(PREFIX));
        key.and_then(Key::parse).is_some()
            && path.extension().is_none_or(|id| id.as_bytes().iter().all(u8::is_ascii_digit))
    };
    fs::read_dir(cache)?.flatten().map(|entry| entry.path()).filter(is_ours).try_for_each(fs::remove_dir_all)
}
