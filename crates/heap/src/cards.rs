//! The card table, which tells where references into the nursery may be.
//!
//! Between collections, a cell outside the nursery that points into it has a dirty card: its own or, for an instance
//! field, that of the object's start. Every function here needs a [`Heap`](crate::Heap) to exist, and addresses
//! below `HEAP_END`.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::layout::*;
use crate::memory;

/// Longer runs are split, so that what a scan prefetches is still in the cache when it is used.
const LONGEST_RUN: usize = 4;
/// This many cards are tested at once while they are clean.
const STRIDE: usize = 64;

#[inline(always)]
fn card_of(address: usize) -> usize {
    CARD_TABLE + (address >> CARD_SHIFT)
}

fn cards_of(addresses: &Range<usize>) -> Range<usize> {
    if addresses.is_empty() { 0..0 } else { card_of(addresses.start)..card_of(addresses.end - 1) + 1 }
}

#[inline(always)]
unsafe fn cell<'a>(card: usize) -> &'a AtomicU8 {
    // SAFETY: the table is mapped.
    unsafe { AtomicU8::from_ptr(card as *mut u8) }
}

#[inline(always)]
pub unsafe fn mark(address: usize) {
    // SAFETY: the table is mapped.
    unsafe { cell(card_of(address)) }.store(CARD_DIRTY, Ordering::Relaxed);
}

pub unsafe fn mark_range(addresses: Range<usize>) {
    for card in cards_of(&addresses) {
        // SAFETY: the table is mapped.
        unsafe { cell(card) }.store(CARD_DIRTY, Ordering::Relaxed);
    }
}

#[inline(always)]
pub unsafe fn is_dirty(address: usize) -> bool {
    // SAFETY: the table is mapped.
    unsafe { cell(card_of(address)) }.load(Ordering::Relaxed) != CARD_CLEAN
}

/// Cleans each run of dirty cards, then visits the part of `addresses` that it covers. `visit` may dirty cards.
/// The world must be stopped.
#[inline(always)]
pub unsafe fn take_dirty(addresses: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
    let Range { start: mut card, end } = cards_of(&addresses);
    let address_of = |card: usize| ((card - CARD_TABLE) << CARD_SHIFT).clamp(addresses.start, addresses.end);
    // SAFETY: no space ends within a stride of the table's end, except the nursery, which is never scanned.
    unsafe {
        while card < end {
            let words = (card as *const [u64; STRIDE / 8]).read_unaligned();
            if words.iter().fold(0, |all, word| all | word) == 0 {
                card += STRIDE;
                continue;
            }
            card += words.iter().take_while(|&&word| word == 0).count() * 8;
            card += (card as *const u64).read_unaligned().trailing_zeros() as usize / 8;
            let first = card;
            while card < end.min(first + LONGEST_RUN) && (card as *const u8).read() != CARD_CLEAN {
                (card as *mut u8).write(CARD_CLEAN);
                card += 1;
            }
            if first < card {
                visit(address_of(first)..address_of(card));
            }
        }
    }
}

/// The world must be stopped.
pub unsafe fn clean(addresses: Range<usize>) {
    // SAFETY: the table is mapped, and nobody else is running.
    unsafe { memory::fill(cards_of(&addresses), CARD_CLEAN) }
}
