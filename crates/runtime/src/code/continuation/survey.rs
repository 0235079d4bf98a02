//! Finding what a yield has to copy.

use std::cell::Cell;

use dewar_heap::{Root, Slot};
use dewar_host::baseline::{FrameLayout, METADATA};

use super::header::{Header, LARGEST_FRAME_WORDS, Link};
use crate::code::frames::{FrameKind, RawFrame};
use crate::code::stubs::stubs;

#[derive(Clone, Copy)]
pub(super) enum Source {
    InFrame(Link),
    Keeper(Slot),
}

/// All that decides a frame's size and where its references are.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Likeness {
    pc: usize,
    /// Of a baseline frame, whose code classes may share: its linkage record, and which rooted homes are in use.
    linkage: u32,
    homes: u32,
    occupied: u64,
}

impl Likeness {
    /// `homes` is how many rooted ones a frame that goes on at `pc` has, at most 64.
    #[inline(always)]
    fn of(frame: RawFrame, pc: usize, homes: u32) -> Self {
        // SAFETY: the frame is live, and is a baseline frame if it has homes.
        let word = |offset| unsafe { *frame.at::<u32>(offset) };
        let mut occupied = 0;
        for index in 0..homes {
            occupied = occupied << 1 | u64::from(word(FrameLayout::default().monitor(index)) != 0);
        }
        Self { pc, linkage: if homes > 0 { word(METADATA) } else { 0 }, homes, occupied }
    }
}

/// What a freeze will copy. It holds the places of references, not their values, so a collection leaves it true.
#[derive(Default)]
pub(crate) struct Survey {
    pub(super) top: usize,
    pub(super) words: usize,
    pub(super) headers: Vec<Header>,
    pub(super) sources: Vec<Source>,
    /// A carrier's threads tend to park in the same place, and then the last survey serves again.
    likenesses: Vec<Likeness>,
    is_reusable: Cell<bool>,
}

impl Survey {
    /// Of the frames from `frame`, whose header will be at `top`, to the nearest mount. `None` if one cannot be copied.
    #[inline]
    pub(super) fn take(&mut self, top: usize, frame: RawFrame) -> Option<()> {
        self.top = top;
        if self.is_reusable.get() && self.describes(frame) { Some(()) } else { self.take_anew(frame) }
    }

    /// For a collection, which may free code, so that other code gets its addresses.
    pub fn expire(&self) {
        self.is_reusable.set(false);
    }

    #[inline(always)]
    fn describes(&self, mut frame: RawFrame) -> bool {
        if self.headers.first().is_none_or(|newest| frame.base != self.top + 8 * usize::from(newest.words)) {
            return false;
        }
        for known in &self.likenesses {
            if frame.pc() != known.pc || Likeness::of(frame, known.pc, known.homes) != *known {
                return false;
            }
            frame = frame.caller();
        }
        frame.pc() == stubs().continuation.returned
    }

    fn take_anew(&mut self, mut frame: RawFrame) -> Option<()> {
        self.expire();
        self.headers.clear();
        self.sources.clear();
        self.likenesses.clear();
        let (mut header, mut is_reusable) = (self.top, true);
        loop {
            let kind = frame.kind();
            let homes = match kind {
                FrameKind::Continuation => break,
                FrameKind::Entry => return None,
                // With no home, it would pass for an optimized frame.
                FrameKind::Baseline(_, code) => {
                    Some(code.frame.rooted_count()).filter(|homes| (1..=64).contains(homes))
                }
                FrameKind::Optimized(..) => Some(0),
            };
            let (words, before) = ((frame.base - header) / 8, self.sources.len());
            if words > LARGEST_FRAME_WORDS {
                return None;
            }
            is_reusable &= homes.is_some();
            self.likenesses.push(Likeness::of(frame, frame.pc(), homes.unwrap_or(0)));
            kind.for_each_keeper(|cell| self.sources.push(Source::Keeper(cell)));
            frame.for_each_root(&kind, |root| self.sources.push(Source::InFrame(Link::new(root, header))));
            self.headers.push(Header {
                words: words as u16,
                pc_word: ((frame.pc_cell as usize - header) / 8) as u16,
                references: (self.sources.len() - before) as u16,
                last: Link::NONE,
            });
            (header, frame) = (frame.base, frame.caller());
        }
        self.words = (header - self.top) / 8;
        self.is_reusable.set(is_reusable);
        Some(())
    }

    pub(super) fn add_to_newest_frame(&mut self, cell: Slot) {
        self.expire();
        let newest = &mut self.headers[0];
        self.sources.insert(newest.references.into(), Source::InFrame(Link::new(Root::Narrow(cell), self.top)));
        newest.references += 1;
    }
}
