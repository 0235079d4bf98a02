//! The hashes of files' contents, and the stamps that show a file to be untouched.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use xxhash_rust::xxh3::Xxh3Default;

use crate::Key;
use crate::folder::file_system;

const ZFS_SUPER_MAGIC: libc::c_long = 0x2fc1_2fc1;
/// The file systems on which every change moves `ctime`, by this machine's clock.
const RELIABLE_FILE_SYSTEMS: [libc::c_long; 7] = [
    libc::EXT4_SUPER_MAGIC,
    libc::XFS_SUPER_MAGIC,
    libc::BTRFS_SUPER_MAGIC,
    libc::F2FS_SUPER_MAGIC,
    libc::TMPFS_MAGIC,
    libc::OVERLAYFS_SUPER_MAGIC,
    ZFS_SUPER_MAGIC,
];

pub fn stamp(file: &Metadata) -> Key {
    let place = [file.dev(), file.ino(), file.size()].map(u64::to_le_bytes);
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(i64::to_le_bytes);
    Key::of(place.as_flattened()).with(times.as_flattened())
}

/// The file's stamp, if any change from now on is sure to alter it.
pub fn reliable_stamp(file: &File) -> Option<Key> {
    file.metadata().ok().filter(|metadata| has_settled(metadata) && has_reliable_times(file)).as_ref().map(stamp)
}

pub fn change_time(file: &Metadata) -> Duration {
    Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}

/// A change in the same tick of the file system's clock as the last one would leave the stamp as it is.
fn has_settled(file: &Metadata) -> bool {
    let margin = if file.ctime_nsec() == 0 { Duration::from_secs(3) } else { Duration::from_millis(500) };
    SystemTime::now().duration_since(UNIX_EPOCH).is_ok_and(|now| now.saturating_sub(change_time(file)) > margin)
}

fn has_reliable_times(file: &File) -> bool {
    file_system(file).is_some_and(|system| RELIABLE_FILE_SYSTEMS.contains(&system.f_type))
}

/// Reads and does not map, since someone may truncate the file meanwhile.
pub fn hash(file: &File) -> io::Result<Key> {
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut hasher = Xxh3Default::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let len = chunk.len();
        reader.consume(len);
    }
    Ok(Key(hasher.digest128()))
}
