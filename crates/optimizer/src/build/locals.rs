//! Sets of local variables.

use smallvec::{SmallVec, smallvec};

#[derive(Clone, Debug, PartialEq)]
pub struct LocalSet(SmallVec<[u64; 2]>);

impl LocalSet {
    pub fn new(locals: u16) -> LocalSet {
        LocalSet(smallvec![0; usize::from(locals).div_ceil(64)])
    }

    pub fn insert(&mut self, local: u16) {
        self.0[usize::from(local / 64)] |= 1 << (local % 64);
    }

    pub fn remove(&mut self, local: u16) {
        self.0[usize::from(local / 64)] &= !(1 << (local % 64));
    }

    pub fn add_all(&mut self, other: Live) {
        self.0.iter_mut().zip(other.0).for_each(|(word, more)| *word |= more);
    }

    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn contains(&self, local: usize) -> bool {
        local / 64 < self.0.len() && Live(&self.0).contains(local)
    }
}

/// The live slots at one instruction.
#[derive(Clone, Copy)]
pub struct Live<'a>(pub &'a [u64]);

impl Live<'_> {
    pub fn contains(self, local: usize) -> bool {
        self.0[local / 64] >> (local % 64) & 1 != 0
    }
}
