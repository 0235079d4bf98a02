//! The free parts of a range of addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use parking_lot::Mutex;

const PAGE: usize = 4 << 10;
/// A shorter run of pages is not worth a system call.
const FEWEST_SPARE_BYTES: usize = 64 << 10;

/// What a space must have left for some work to begin.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    /// This many bytes together.
    pub piece: usize,
    /// And besides, one part in this many of the space.
    pub reserve_share: usize,
}

impl Need {
    /// By a space of `size` bytes that has the list `free`, and `untouched` bytes at its end.
    #[inline]
    pub(super) fn is_met(self, size: usize, untouched: usize, free: &Mutex<FreeList>) -> bool {
        let total = self.piece + size / self.reserve_share;
        untouched >= total || {
            let free = free.lock();
            let longest = free.by_length.last().map_or(0, |&(length, _)| length);
            untouched + free.bytes >= total && untouched.max(longest) >= self.piece
        }
    }
}

/// Neighbours are merged, and a request takes the start of the smallest piece that fits.
pub(super) struct FreeList {
    /// Each piece's end, by its start.
    ends: BTreeMap<usize, usize>,
    /// Each piece's length and start.
    by_length: BTreeSet<(usize, usize)>,
    bytes: usize,
}

impl FreeList {
    pub const fn new() -> Self {
        Self { ends: BTreeMap::new(), by_length: BTreeSet::new(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn insert(&mut self, piece: Range<usize>) {
        self.bytes += piece.len();
        self.by_length.insert((piece.len(), piece.start));
        self.ends.insert(piece.start, piece.end);
    }

    /// Returns the end of the piece that starts there, if one does.
    fn remove(&mut self, start: usize) -> Option<usize> {
        let end = self.ends.remove(&start)?;
        self.by_length.remove(&(end - start, start));
        self.bytes -= end - start;
        Some(end)
    }

    pub fn take(&mut self, size: usize) -> Option<usize> {
        let &(length, start) = self.by_length.range((size, 0)..).next()?;
        self.remove(start);
        if length > size {
            self.insert(start + size..start + length);
        }
        Some(start)
    }

    pub fn give(&mut self, mut piece: Range<usize>) {
        if let Some((&start, _)) = self.ends.range(..piece.start).next_back().filter(|(_, end)| **end == piece.start) {
            self.remove(start);
            piece.start = start;
        }
        piece.end = self.remove(piece.end).unwrap_or(piece.end);
        self.insert(piece);
    }

    /// The whole pages that are free, without the first `kept` bytes that requests would take.
    pub fn spare_pages(&self, mut kept: usize) -> impl Iterator<Item = Range<usize>> {
        let spare = self.by_length.iter().map(move |&(length, start)| {
            let skipped = kept.min(length);
            kept -= skipped;
            (start + skipped).next_multiple_of(PAGE)..(start + length) / PAGE * PAGE
        });
        spare.filter(|pages| pages.len() >= FEWEST_SPARE_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_neighbours_and_takes_the_best_fit() {
        let mut list = FreeList::new();
        [0..16, 32..48, 100..124, 16..32].into_iter().for_each(|piece| list.give(piece));
        assert_eq!(list.bytes(), 72);
        assert_eq!([56, 24, 40, 8, 8].map(|size| list.take(size)), [None, Some(100), Some(0), Some(40), None]);
        assert_eq!(list.bytes(), 0);
    }

    #[test]
    fn scattered_bytes_are_no_room_for_a_piece() {
        let list = Mutex::new(FreeList::new());
        [0..40, 50..90, 100..140].into_iter().for_each(|piece| list.lock().give(piece));
        let is_met = |piece, reserve_share| Need { piece, reserve_share }.is_met(400, 10, &list);
        assert_eq!([is_met(40, 8), is_met(41, 8), is_met(40, 4)], [true, false, false]);
    }

    #[test]
    fn spares_only_whole_pages_beyond_what_is_kept() {
        let mut list = FreeList::new();
        [8..PAGE, 2 * PAGE + 8..100 * PAGE + 8].into_iter().for_each(|piece| list.give(piece));
        assert!(list.spare_pages(0).eq(std::iter::once(3 * PAGE..100 * PAGE)));
        assert!(list.spare_pages(11 * PAGE).eq(std::iter::once(13 * PAGE..100 * PAGE)));
        assert_eq!(list.spare_pages(99 * PAGE).count(), 0);
    }
}
