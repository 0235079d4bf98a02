//! What a frame in the heap has in place of its saved `rbp`, and of each of its references.

use dewar_heap::Root;

use crate::code::frames::RawFrame;

/// A thaw has no way to report a stack overflow, so it must fit in the stack's reserve. A larger frame pins.
pub(super) const LARGEST_FRAME_WORDS: usize = 4 << 10;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Header {
    /// From here to the frame's `rbp`, where the next header is.
    pub words: u16,
    /// From here to the return address into the frame: 1, unless an anchor lies between.
    pub pc_word: u16,
    /// Those that keep the frame's code alive come first, and have no cell.
    pub references: u16,
    pub last: Link,
}

/// The byte offset of a cell from its frame's header, plus 1 if the cell holds an address. 0 for none.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Link(pub u16);

impl Link {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn new(root: Root, header: usize) -> Self {
        match root {
            Root::Narrow(slot) => Self((slot.address() - header) as u16),
            Root::Wide(cell) => Self((cell as usize - header + 1) as u16),
        }
    }

    #[inline(always)]
    pub fn offset(self) -> usize {
        usize::from(self.0 & !1)
    }

    #[inline(always)]
    pub fn is_address(self) -> bool {
        self.0 & 1 == 1
    }
}

impl Header {
    /// `place` is where the header is.
    #[inline(always)]
    pub fn frame(self, place: *mut u64) -> RawFrame {
        RawFrame::new(place.wrapping_add(self.pc_word.into()).cast(), place.wrapping_add(self.words.into()) as usize)
    }
}
