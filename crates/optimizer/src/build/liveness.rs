//! Which locals may yet be read, at each instruction. Dead locals get no phi and stay out of frame states.

use cranelift_entity::SecondaryMap;
use dewar_classfile::{Code, Instruction, Kind};

use super::locals::{Live, LocalSet};
use super::outline::Outline;
use super::{Step, Stop};
use crate::ir::Block;

/// Bounds the bytes of code times the locals, to which the sizes of this table, of merges and of frame states grow.
const MAX_WORDS: usize = (8 << 20) / 64;

/// A `long` or `double` counts as its first slot.
pub struct Liveness {
    words_per_set: usize,
    /// A block has a row for each byte of its code. Row `first_rows[block] + bci`, wrapping, is that for `bci`.
    first_rows: SecondaryMap<Block, usize>,
    words: Vec<u64>,
}

impl Liveness {
    /// Counts only the reads of kinds that are `wanted`.
    pub fn new(outline: &Outline, code: &Code, wanted: impl Fn(Kind) -> bool) -> Step<Liveness> {
        let words_per_set = usize::from(code.max_locals).div_ceil(64);
        let mut this = Liveness { words_per_set, first_rows: SecondaryMap::new(), words: Vec::new() };
        let mut rows: usize = 0;
        for &block in outline.blocks() {
            let span = &outline.spans[block];
            this.first_rows[block] = rows.wrapping_sub(span.start.into());
            rows += usize::from(span.last - span.start) + 1;
        }
        if rows * words_per_set > MAX_WORDS {
            return Err(Stop::Bail("too many locals"));
        }
        this.words = vec![0; rows * words_per_set];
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
            if !(changed && outline.has_loop) {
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
            for (word, &new) in self.words[row].iter_mut().zip(live.words()) {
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
