//! Natural loops and their nesting. A cycle with several entries is not a loop here.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use super::{BlockOrder, Dominators};
use crate::ir::{Block, Graph};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// The blocks that jump back to the header.
    pub latches: SmallVec<[Block; 2]>,
    /// In reverse postorder, so the header is first. Includes the blocks of inner loops.
    pub blocks: Vec<Block>,
}

pub struct Loops {
    /// An inner loop comes before the loops around it.
    pub loops: PrimaryMap<LoopId, Loop>,
    /// Whether some cycle has several entries.
    pub has_irreducible: bool,
    innermost: SecondaryMap<Block, PackedOption<LoopId>>,
}

impl Loops {
    pub fn new(graph: &Graph, order: &BlockOrder, dominators: &Dominators) -> Loops {
        let mut this = Loops { loops: PrimaryMap::new(), has_irreducible: false, innermost: SecondaryMap::new() };
        for &header in order.blocks.iter().rev() {
            let mut latches = SmallVec::new();
            for &pred in graph[header].preds.iter().filter(|&&pred| order.is_retreating(pred, header)) {
                match dominators.dominates(header, pred) {
                    true => latches.push(pred),
                    false => this.has_irreducible = true,
                }
            }
            if !latches.is_empty() {
                this.discover(graph, Loop { header, parent: None, latches, blocks: Vec::new() });
            }
        }
        for &block in &order.blocks {
            let mut around = this.innermost(block);
            while let Some(id) = around {
                this.loops[id].blocks.push(block);
                around = this.loops[id].parent;
            }
        }
        this
    }

    /// Walks back from the latches, stepping over inner loops, which are already known.
    fn discover(&mut self, graph: &Graph, found: Loop) {
        let (header, mut pending) = (found.header, found.latches.to_vec());
        let id = self.loops.push(found);
        self.innermost[header] = id.into();
        while let Some(mut block) = pending.pop() {
            match self.around(block).last() {
                None => self.innermost[block] = id.into(),
                Some(outermost) if outermost == id => continue,
                Some(outermost) => {
                    self.loops[outermost].parent = Some(id);
                    block = self.loops[outermost].header;
                }
            }
            pending.extend(&graph[block].preds);
        }
    }

    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        self.innermost[block].expand()
    }

    /// The loops that contain `block`, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = LoopId> + '_ {
        std::iter::successors(self.innermost(block), |&id| self.loops[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.around(block).any(|around| around == id)
    }

    /// The loop that starts at `block`.
    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.innermost(block).filter(|&id| self.loops[id].header == block)
    }

    /// The one block outside the loop that leads to its header, if it leads nowhere else. Loops start out with one.
    pub fn preheader(&self, graph: &Graph, id: LoopId) -> Option<Block> {
        let Loop { header, latches, .. } = &self.loops[id];
        let mut entries = graph[*header].preds.iter().filter(|pred| !latches.contains(pred));
        entries.next().copied().filter(|&entry| entries.next().is_none() && graph[entry].succs.len() == 1)
    }
}
