//! The file that says where each entry is. It is made of 16-byte rows:
//!
//! ```text
//! head    checksum of the rest of the head | bytes of program names
//!         number of packs                  | number of slots
//!         the foundation's stamp
//!         the foundation's hash
//!         pack id                          | pack length                    for each pack, oldest first
//!         program names, one a line, padded to a whole row
//! slots   key's tag                        | length:32 pack:12 offset/64:20  all zero if empty
//! ```
//!
//! The slots are a hash table with linear probing. They need no checksum: an entry's own covers its key and length.

use std::fs::File;
use std::io;

use memmap2::{Mmap, MmapOptions};
use xxhash_rust::xxh3::xxh3_64;

use crate::Key;
use crate::foundation::Record;
use crate::pack::{ALIGNMENT, Slot};
use crate::row::{ROW, Row, row, words};

/// The rows before the list of packs.
const FIXED_ROWS: usize = 4;
const OFFSET_BITS: u32 = 20;
pub const MAX_PACKS: usize = 1 << (32 - OFFSET_BITS);
pub const MAX_OFFSET: usize = ALIGNMENT << OFFSET_BITS;

#[derive(Clone, Copy)]
pub struct PackInfo {
    pub id: u64,
    pub len: u64,
}

impl Slot {
    fn decode(row: &Row) -> Option<Slot> {
        let (tag, place) = words(row);
        let offset = place as u32 as usize * ALIGNMENT % MAX_OFFSET;
        (place != 0).then_some(Slot {
            tag,
            pack: (place as u32 >> OFFSET_BITS) as usize,
            offset,
            len: (place >> 32) as usize,
        })
    }

    fn encode(self) -> Row {
        row(self.tag, (self.len << 32 | self.pack << OFFSET_BITS | (self.offset / ALIGNMENT)) as u64)
    }
}

/// The positions to try for a tag, in order.
fn probes(tag: u64, slot_count: usize) -> impl Iterator<Item = usize> {
    let home = ((u128::from(tag) * slot_count as u128) >> 64) as usize;
    (home..slot_count).chain(0..home)
}

pub struct Index {
    bytes: Mmap,
    pack_count: usize,
    head_len: usize,
}

impl Index {
    pub fn map(file: &File, len: usize) -> io::Result<Index> {
        // SAFETY: a published index never changes.
        let bytes = unsafe { MmapOptions::new().len(len).map(file) }?;
        Index::check(bytes).ok_or_else(|| io::Error::other("it is damaged"))
    }

    fn check(bytes: Mmap) -> Option<Index> {
        let ([first, second, ..], []) = bytes.as_chunks() else { return None };
        let ((checksum, names_len), (pack_count, slot_count)) = (words(first), words(second));
        let head_rows = (bytes.len() / ROW).checked_sub(slot_count as usize)?;
        let is_sound = checksum == xxh3_64(bytes.get(8..head_rows * ROW)?)
            && Some(head_rows as u64) == pack_count.checked_add(FIXED_ROWS as u64 + names_len.div_ceil(ROW as u64));
        is_sound.then_some(Index { bytes, pack_count: pack_count as usize, head_len: head_rows * ROW })
    }

    pub fn foundation(&self) -> Record {
        let rows = self.bytes.as_chunks().0;
        Record { stamp: Key::from_bytes(rows[2]), hash: Key::from_bytes(rows[3]) }
    }

    pub fn packs(&self) -> impl Iterator<Item = PackInfo> {
        self.bytes.as_chunks().0[FIXED_ROWS..][..self.pack_count]
            .iter()
            .map(words)
            .map(|(id, len)| PackInfo { id, len })
    }

    /// The programs that have written here, latest first.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        let names = &self.bytes[(FIXED_ROWS + self.pack_count) * ROW..self.head_len];
        str::from_utf8(names).unwrap_or_default().trim_end_matches('\0').lines()
    }

    fn rows(&self) -> &[Row] {
        self.bytes[self.head_len..].as_chunks().0
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.rows().iter().filter_map(Slot::decode)
    }

    pub fn find(&self, tag: u64) -> Option<Slot> {
        let rows = self.rows();
        probes(tag, rows.len()).map_while(|at| Slot::decode(&rows[at])).find(|slot| slot.tag == tag)
    }
}

fn slot_count(entries: usize) -> usize {
    entries + entries / 2 + 1
}

/// About how long an index of this many entries is.
pub fn estimate_len(entries: usize) -> u64 {
    (slot_count(entries) * ROW + 1024) as u64
}

pub fn encode(
    foundation: Record,
    packs: &[PackInfo],
    programs: &[&str],
    slots: impl ExactSizeIterator<Item = Slot>,
) -> Vec<u8> {
    let names = programs.join("\n");
    let slot_count = slot_count(slots.len());
    let mut bytes = [row(0, names.len() as u64), row(packs.len() as u64, slot_count as u64)].concat();
    bytes.extend([foundation.stamp, foundation.hash].map(Key::to_bytes).as_flattened());
    bytes.extend(packs.iter().flat_map(|pack| row(pack.id, pack.len)));
    bytes.extend(names.as_bytes());
    let head_len = bytes.len().next_multiple_of(ROW);
    bytes.resize(head_len + slot_count * ROW, 0);
    let checksum = xxh3_64(&bytes[8..head_len]);
    bytes[..8].copy_from_slice(&checksum.to_le_bytes());

    let rows: &mut [Row] = bytes[head_len..].as_chunks_mut().0;
    for slot in slots {
        let free = probes(slot.tag, slot_count).find(|&at| rows[at] == [0; ROW]).expect("the table has spare slots");
        rows[free] = slot.encode();
    }
    bytes
}
