//! Facts shared with compiled code.
//!
//! ```text
//! 0            0x6800_0000                 0x7800_0000  2 GB        31 GB                      32 GB
//! | runtime's  | pinned | mortal | handles | card table | old space | survivor | eden | survivor |
//!
//! object: | class record address: u32 | status: u32 | fields, or length: u32 and elements
//! status: | hash: bits 4-31 | age: bits 2-3 | lock: bits 0-1 |
//! ```

use std::ops::Range;

/// An object's address is its reference shifted left by this much. Null is 0.
pub const REFERENCE_SHIFT: u32 = 3;
pub const REFERENCE_SIZE: usize = 4;
pub const OBJECT_ALIGNMENT: usize = 1 << REFERENCE_SHIFT;

/// Holds the 32-bit address of the class record, which is 8-aligned and begins with a [`Shape`](crate::Shape).
pub const CLASS_OFFSET: usize = 0;
/// Where a class record has null or a pinned object, which each of the class's instances keeps alive.
pub const CLASS_MIRROR_OFFSET: usize = 32;
pub const STATUS_OFFSET: usize = 4;
/// Instance fields start here.
pub const HEADER_SIZE: usize = 8;
pub const ARRAY_LENGTH_OFFSET: usize = 8;
/// Where elements of up to four bytes start.
pub const ARRAY_ELEMENTS_OFFSET: usize = 12;
/// Where eight-byte elements start.
pub const WIDE_ARRAY_ELEMENTS_OFFSET: usize = 16;

pub const STATUS_LOCK_MASK: u32 = 0b11;
pub const STATUS_AGE_SHIFT: u32 = 2;
pub const STATUS_AGE_MASK: u32 = 0b11 << STATUS_AGE_SHIFT;
pub(crate) const OLDEST_AGE: u32 = STATUS_AGE_MASK >> STATUS_AGE_SHIFT;
pub const STATUS_HASH_SHIFT: u32 = 4;
pub const STATUS_HASH_MASK: u32 = !0 << STATUS_HASH_SHIFT;

/// The card of `address` is the byte at `CARD_TABLE + (address >> CARD_SHIFT)`.
pub const CARD_TABLE: usize = 0x7800_0000;
pub const CARD_SHIFT: u32 = 9;
pub const CARD_SIZE: usize = 1 << CARD_SHIFT;
pub const CARD_CLEAN: u8 = 0;
pub const CARD_DIRTY: u8 = 1;

/// Everything below belongs to the runtime.
pub const PINNED_START: usize = 0x6800_0000;
/// No object below this ever dies.
pub const MORTAL_START: usize = 0x6b00_0000;
pub const STRONG_HANDLES_START: usize = 0x7000_0000;
pub const FRAIL_HANDLES_START: usize = 0x7280_0000;
pub const WEAK_HANDLES_START: usize = 0x7300_0000;
pub const HANDLES_END: usize = CARD_TABLE;
pub const OLD_START: usize = 2 << 30;
/// Every address from here up is in the nursery, whatever the heap's size.
pub const YOUNG_START: usize = 31 << 30;
pub const HEAP_END: usize = 32 << 30;

/// The card before the pinned objects holds the shapes of filler objects, which need 32-bit addresses.
pub(crate) const FILLER_SHAPES: usize = PINNED_START;
pub(crate) const PINNED_OBJECTS: Range<usize> = PINNED_START + CARD_SIZE..MORTAL_START;
pub(crate) const MORTAL_OBJECTS: Range<usize> = MORTAL_START..STRONG_HANDLES_START;

pub const PAGE_SIZE: usize = 4 << 10;
pub const HUGE_PAGE_SIZE: usize = 2 << 20;

pub const MIN_HEAP_BYTES: usize = 2 << 20;
/// How far objects that cannot be refused may take the heap past its maximum.
pub const OVERDRAFT_BYTES: usize = 1 << 20;
/// The room for the old space, less a margin for the overdraft and for copies that overrun an object's end.
pub const MAX_HEAP_BYTES: usize = YOUNG_START - OLD_START - (2 << 20);

/// Where the elements of an array start.
#[inline]
pub const fn array_elements_offset(element_size: usize) -> usize {
    if element_size == 8 { WIDE_ARRAY_ELEMENTS_OFFSET } else { ARRAY_ELEMENTS_OFFSET }
}

/// The bytes that an array takes, with its header and padding.
pub const fn array_size(element_size: usize, length: u32) -> usize {
    (array_elements_offset(element_size) + element_size * length as usize).next_multiple_of(OBJECT_ALIGNMENT)
}
