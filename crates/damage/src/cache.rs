//! The cache's reader, and the writer that repairs what it finds.
//!
//! An input is a list of edits to the files of a sound cache. Each is five bytes: what to do and to which file, a
//! position, and a value.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use dewar_cache::{Cache, DEFAULT_MAX_BYTES, Key, Options};
use xxhash_rust::xxh3::xxh3_64;

use crate::Target;

/// Whatever happens to its files, the cache gives the right bytes or none, and later writes make it whole.
pub const CACHE: Target = Target { seeds, run };

const PACKS: u8 = 3;
const ENTRIES_IN_A_PACK: u8 = 4;
/// Far from anything that the kernel or a VM maps.
const WINDOW: Range<usize> = 0x200_0000_0000..0x200_1000_0000;

/// The index, and then the packs in the order of their writing.
static SOUND_FILES: LazyLock<Vec<(OsString, Vec<u8>)>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let mut names = Vec::new();
    for pack in 0..PACKS {
        with_cache(folder.path(), |cache| save(cache, pack * ENTRIES_IN_A_PACK..(pack + 1) * ENTRIES_IN_A_PACK));
        let mut new: Vec<_> = fs::read_dir(&folder).unwrap().flatten().map(|entry| entry.file_name()).collect();
        new.retain(|name| !names.contains(name));
        new.sort_by_key(|name| name.len());
        names.extend(new);
    }
    names.into_iter().map(|name| (name.clone(), fs::read(folder.path().join(name)).unwrap())).collect()
});

fn key(number: u8) -> Key {
    Key::of(&[number])
}

fn value(number: u8) -> Vec<u8> {
    vec![number; usize::from(number) * 13]
}

fn save(cache: &Cache, numbers: Range<u8>) {
    cache.write("program", |writer| numbers.for_each(|number| writer.put(key(number), &value(number)))).unwrap();
}

fn with_cache<R>(folder: &Path, body: impl FnOnce(&Cache) -> R) -> R {
    static WINDOW_IN_USE: Mutex<()> = Mutex::new(());
    let _in_use = WINDOW_IN_USE.lock();
    let cache = Cache::open(Options {
        directory: Some(folder.into()),
        identity: Key(1),
        foundation: concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml").into(),
        window: WINDOW,
        max_bytes: DEFAULT_MAX_BYTES,
        shared: false,
        log: false,
    });
    let result = body(&cache.expect("the folder is trusted"));
    // SAFETY: only that cache mapped anything here. It is gone, and no caller keeps an entry.
    unsafe { libc::munmap(WINDOW.start as _, WINDOW.len()) };
    result
}

fn seeds(_: &Path) -> Vec<Vec<u8>> {
    let edits = |action: u8| [0, 8, 16, 24, 72, 140, 200].map(|position| vec![action, 0, position, 1, 0]);
    (0..32).flat_map(edits).collect()
}

fn apply(files: &mut [Option<Vec<u8>>], [action, high, low, first, second]: [u8; 5]) -> Option<()> {
    let file = &mut files[usize::from(action) % files.len()];
    let bytes = file.as_mut()?;
    let at = usize::from(u16::from_be_bytes([high, low])).checked_rem(bytes.len())?;
    match action / 4 % 8 {
        0 => bytes[at] ^= first,
        1 => bytes[at..].iter_mut().take(second.into()).for_each(|byte| *byte = first),
        2 => bytes.truncate(at),
        3 => bytes.extend(vec![first; at]),
        4 => *file = None,
        5 => {
            let (start, length) = (usize::from(first) * 16, bytes.len());
            bytes.copy_within(start.min(length)..(start + 16).min(length), at.min(length.checked_sub(16)?) & !15);
        }
        _ => {
            bytes[at] = first;
            reseal(bytes)?;
        }
    }
    Some(())
}

/// Gives an index the checksum that its damaged head should have, so that the checks behind that one are reached.
fn reseal(index: &mut [u8]) -> Option<()> {
    let slots = usize::from_le_bytes(*index.get(24..)?.first_chunk()?);
    let checksum = xxh3_64(index.get(8..index.len().checked_sub(slots.checked_mul(16)?)?)?);
    index[..8].copy_from_slice(&checksum.to_le_bytes());
    Some(())
}

fn run(input: &[u8]) -> bool {
    let mut files: Vec<_> = SOUND_FILES.iter().map(|(_, bytes)| Some(bytes.clone())).collect();
    input.as_chunks().0.iter().take(16).for_each(|&edit| _ = apply(&mut files, edit));
    let folder = tempfile::tempdir().unwrap();
    for ((name, _), bytes) in SOUND_FILES.iter().zip(&files) {
        let Some(bytes) = bytes else { continue };
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(folder.path().join(name));
        file.and_then(|mut file| file.write_all(bytes)).unwrap();
    }

    let all = 0..PACKS * ENTRIES_IN_A_PACK;
    let count_and_repair = |cache: &Cache| {
        let is_found =
            |&number: &u8| cache.get(key(number)).inspect(|&found| assert_eq!(found, value(number))).is_some();
        let (found, lost): (Vec<_>, Vec<_>) = all.clone().partition(is_found);
        cache.write("repair", |writer| lost.iter().for_each(|&lost| writer.put(key(lost), &value(lost)))).unwrap();
        found.len()
    };
    dewar_cache::status(Some(folder.path().into())).unwrap();
    // A writer drops the entries that a resealed index places outside their pack, so the second run may miss some too.
    let [first, _, third] = [(); 3].map(|()| with_cache(folder.path(), count_and_repair));
    assert_eq!(third, all.len(), "the cache is not whole after two writes");
    first == all.len()
}
