//! Which locals may yet be read, at each instruction. Dead locals get no phi and stay out of frame states.

use cranelift_entity::SecondaryMap;
use dewar_classfile::{Code, Instruction, Kind};
use smallvec::{SmallVec, smallvec};

use super::outline::Outline;
use super::{Step, Stop};
use crate::ir::Block;

/// Bounds the bytes of code times the locals, to which the sizes of this table, of merges and of frame states grow.
const MAX_WORDS: usize = (8 << 20) / 64;

#[derive(Clone, Debug, PartialEq)]
pub struct LocalSet(SmallVec<[u64; 2]>);

impl LocalSet {
    pub fn new(locals: u16) -> LocalSet {
        LocalSet(smallvec![0; usize::from(locals).div_ceil(64)])
    }

    pub fn insert(&mut self, local: u16) {
        self.0[usize::from(local / 64)] |= 1 << (local % 64);
    }

    fn remove(&mut self, local: u16) {
        self.0[usize::from(local / 64)] &= !(1 << (local % 64));
    }

    fn add_all(&mut self, other: Live) {
        self.0.iter_mut().zip(other.0).for_each(|(word, more)| *word |= more);
    }

    pub fn contains(&self, local: usize) -> bool {
        local / 64 < self.0.len() && Live(&self.0).contains(local)
    }
}

/// The live slots at one instruction.
#[derive(Clone, Copy)]
pub struct Live<'a>(&'a [u64]);

impl Live<'_> {
    pub fn contains(self, local: usize) -> bool {
        self.0[local / 64] >> (local % 64) & 1 != 0
    }
}

/// A `long` or `double` counts as its first slot.
#[derive(Default)]
pub struct Liveness {
    words_per_set: usize,
    /// A block has a row for each byte of its code. Row `first_rows[block] + bci`, wrapping, is that for `bci`.
    first_rows: SecondaryMap<Block, usize>,
    words: Vec<u64>,
}

impl Liveness {
    /// Counts only the reads of kinds that are `wanted`.
    pub fn new(outline: &Outline, code: &Code, has_cycle: bool, wanted: impl Fn(Kind) -> bool) -> Step<Liveness> {
        let mut this = Liveness { words_per_set: usize::from(code.max_locals).div_ceil(64), ..Liveness::default() };
        let mut rows: usize = 0;
        for &block in outline.blocks() {
            let span = &outline.spans[block];
            this.first_rows[block] = rows.wrapping_sub(span.start.into());
            rows += usize::from(span.last - span.start) + 1;
        }
        if rows * this.words_per_set > MAX_WORDS {
            return Err(Stop::Bail("too many locals"));
        }
        this.words = vec![0; rows * this.words_per_set];
        let mut accesses = Vec::new();
        loop {
            let mut changed = false;
            for &block in outline.blocks().iter().rev() {
                accesses.clear();
                accesses.extend(outline.spans[block].instructions(code).map(|(bci, instruction)| match instruction {
                    Instruction::Load { kind, local } if wanted(kind) => (bci, Use::Read(local)),
                    Instruction::Increment { local, .. } | Instruction::Ret(local) if wanted(Kind::Int) => {
                        (bci, Use::Read(local))
                    }
                    Instruction::Store { local, .. } => (bci, Use::Write(local)),
                    _ => (bci, Use::None),
                }));
                changed |= this.update(outline, code, block, &accesses);
            }
            if !(changed && has_cycle) {
                return Ok(this);
            }
        }
    }

    /// Whether the set at the block's start changed.
    fn update(&mut self, outline: &Outline, code: &Code, block: Block, accesses: &[(u16, Use)]) -> bool {
        let at_start = |block: Block| self.at(block, outline.spans[block].start);
        let (mut live, mut caught) = (LocalSet::new(code.max_locals), LocalSet::new(code.max_locals));
        outline.cfg.successors(block).for_each(|next| live.add_all(at_start(next)));
        outline.spans[block].handlers.iter().for_each(|&handler| caught.add_all(at_start(handler)));
        let mut changed = false;
        for &(bci, access) in accesses.iter().rev() {
            match access {
                Use::Read(local) => live.insert(local),
                Use::Write(local) if !caught.contains(local.into()) => live.remove(local),
                _ => {}
            }
            let row = self.row(block, bci);
            changed = false;
            for (word, &new) in self.words[row].iter_mut().zip(&live.0) {
                changed |= std::mem::replace(word, new) != new;
            }
        }
        changed
    }

    fn row(&self, block: Block, bci: u16) -> std::ops::Range<usize> {
        let start = self.first_rows[block].wrapping_add(bci.into()) * self.words_per_set;
        start..start + self.words_per_set
    }

    /// Before the instruction at `bci`.
    pub fn at(&self, block: Block, bci: u16) -> Live<'_> {
        Live(&self.words[self.row(block, bci)])
    }
}

#[derive(Clone, Copy)]
enum Use {
    None,
    Read(u16),
    Write(u16),
}
