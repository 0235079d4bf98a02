//! Reverse postorder.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Graph};

const UNREACHED: u32 = u32::MAX;

pub struct BlockOrder {
    /// The reachable blocks. Each comes before its successors, except along an edge that closes a cycle.
    pub blocks: Vec<Block>,
    numbers: SecondaryMap<Block, u32>,
}

impl BlockOrder {
    pub fn new(graph: &Graph) -> BlockOrder {
        let mut numbers = SecondaryMap::with_default(UNREACHED);
        numbers.resize(graph.blocks.len());
        let mut blocks = Vec::with_capacity(graph.blocks.len());
        // Visiting the last successor first puts the first one next in the order.
        let mut path = vec![(graph.entry, graph.successors(graph.entry))];
        numbers[graph.entry] = 0;
        while let Some((block, successors)) = path.last_mut() {
            match successors.next_back() {
                Some(next) if numbers[next] == UNREACHED => {
                    numbers[next] = 0;
                    path.push((next, graph.successors(next)));
                }
                Some(_) => {}
                None => {
                    blocks.push(*block);
                    path.pop();
                }
            }
        }
        blocks.reverse();
        for (number, &block) in blocks.iter().enumerate() {
            numbers[block] = number as u32;
        }
        BlockOrder { blocks, numbers }
    }

    /// The block's index in [`Self::blocks`].
    pub fn number(&self, block: Block) -> usize {
        self.numbers[block] as usize
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.numbers[block] != UNREACHED
    }

    /// Whether the edge closes a cycle, be it a natural loop or an irreducible one.
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.numbers[to] <= self.numbers[from]
    }
}
