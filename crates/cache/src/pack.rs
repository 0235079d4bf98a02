//! The files that hold the entries. Each entry starts at a multiple of 64, straight after its header:
//!
//! ```text
//! padding | the rest of the key: 8 | checksum: 8 | bytes
//! ```

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, slice};

use xxhash_rust::xxh3::xxh3_64;

use crate::row::{ROW, row, words};

pub const ALIGNMENT: usize = 64;
const HEADER: usize = ROW;
pub const HUGE_PAGE: usize = 2 << 20;
/// The kernel maps this much around a page that faults.
const FAULT_AROUND: usize = 64 << 10;

/// Where the entry with a tag is.
#[derive(Clone, Copy)]
pub struct Slot {
    pub tag: u64,
    /// A position in the list of packs.
    pub pack: usize,
    /// Never zero, since a header comes first.
    pub offset: usize,
    pub len: usize,
}

fn checksum(tag: u64, rest: u64, bytes: &[u8]) -> u64 {
    xxh3_64(bytes) ^ tag ^ rest
}

/// The room that an entry takes in a pack.
pub fn footprint(len: usize) -> u64 {
    (len + HEADER).next_multiple_of(ALIGNMENT) as u64
}

/// Adds an entry to a pack's bytes, and gives its offset.
pub fn append(pack: &mut Vec<u8>, tag: u64, rest: u64, bytes: &[u8]) -> usize {
    let offset = footprint(pack.len()) as usize;
    pack.resize(offset - HEADER, 0);
    pack.extend(row(rest, checksum(tag, rest, bytes)));
    pack.extend_from_slice(bytes);
    offset
}

/// The rest of the entry's key, and its bytes, unless they are damaged.
pub fn read(pack: &[u8], slot: Slot) -> Option<(u64, &[u8])> {
    let (header, bytes) = pack.get(slot.offset.checked_sub(HEADER)?..slot.offset + slot.len)?.split_first_chunk()?;
    let (rest, expected) = words(header);
    (checksum(slot.tag, rest, bytes) == expected).then_some((rest, bytes))
}

/// The addresses that packs are mapped at. They are never unmapped.
pub struct Window {
    next: AtomicUsize,
    end: usize,
}

impl Window {
    pub fn new(addresses: Range<usize>) -> Window {
        Window { next: AtomicUsize::new(addresses.start), end: addresses.end }
    }

    pub fn map(&self, file: &File, len: usize) -> io::Result<&'static [u8]> {
        let address = self.claim(len).ok_or_else(|| io::Error::other("the addresses for packs are used up"))?;
        let map = |protection, flags, descriptor| {
            let flags = flags | libc::MAP_PRIVATE | libc::MAP_FIXED_NOREPLACE;
            // SAFETY: the call replaces no mapping.
            let mapped = unsafe { libc::mmap(address as _, len, protection, flags, descriptor, 0) };
            if mapped as usize == address { Ok(mapped) } else { Err(io::Error::last_os_error()) }
        };
        let runnable = libc::PROT_READ | libc::PROT_EXEC;
        let start = map(runnable, 0, file.as_raw_fd()).or_else(|_| {
            // A `noexec` mount refuses to map code, so run a copy.
            let copy = map(libc::PROT_READ | libc::PROT_WRITE, libc::MAP_ANONYMOUS | libc::MAP_POPULATE, -1)?;
            // SAFETY: the memory was just mapped, and nothing else refers to it.
            file.read_exact_at(unsafe { slice::from_raw_parts_mut(copy.cast(), len) }, 0)?;
            // SAFETY: as above.
            if unsafe { libc::mprotect(copy, len, runnable) } == 0 { Ok(copy) } else { Err(io::Error::last_os_error()) }
        })?;
        // SAFETY: the mapping is permanent, and a pack never changes once an index names it.
        Ok(unsafe { slice::from_raw_parts(start.cast(), len) })
    }

    fn claim(&self, len: usize) -> Option<usize> {
        let place = |next: usize| next.next_multiple_of(if len >= HUGE_PAGE { HUGE_PAGE } else { FAULT_AROUND });
        let advance = |next| place(next).checked_add(len).filter(|&end| end <= self.end);
        self.next.try_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok().map(place)
    }
}
