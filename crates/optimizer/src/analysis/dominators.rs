//! The dominator tree, by the iterative algorithm of Cooper, Harvey and Kennedy.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::BlockOrder;
use crate::ir::{Block, Graph};

#[derive(Clone, Copy, Default)]
struct TreeNode {
    parent: PackedOption<Block>,
    /// The block's subtree is `preorder[first..first + size]`.
    first: u32,
    size: u32,
}

pub struct Dominators {
    tree: SecondaryMap<Block, TreeNode>,
    /// Each block is followed by those that it dominates. Siblings are in reverse postorder, so a block also comes
    /// after all its predecessors but those that close a cycle.
    pub preorder: Vec<Block>,
}

impl Dominators {
    pub fn new(graph: &Graph, order: &BlockOrder) -> Dominators {
        let parents = immediate_dominators(graph, order);
        let mut tree = SecondaryMap::<Block, TreeNode>::with_capacity(graph.blocks.len());
        let mut sizes = vec![1; parents.len()];
        for number in (1..parents.len()).rev() {
            sizes[parents[number]] += sizes[number];
        }
        let mut preorder = order.blocks.clone();
        let mut next_free = vec![1; parents.len()];
        tree[graph.entry].size = sizes[0];
        for (number, &block) in order.blocks.iter().enumerate().skip(1) {
            let (parent, first) = (order.blocks[parents[number]], next_free[parents[number]]);
            next_free[parents[number]] += sizes[number];
            next_free[number] = first + 1;
            tree[block] = TreeNode { parent: parent.into(), first, size: sizes[number] };
            preorder[first as usize] = block;
        }
        Dominators { tree, preorder }
    }

    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.tree[block].parent.expand()
    }

    /// In constant time. A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.tree[below].first.wrapping_sub(self.tree[above].first) < self.tree[above].size
    }

    /// The nearest block that dominates both.
    pub fn common(&self, mut one: Block, other: Block) -> Block {
        while !self.dominates(one, other) {
            one = self.parent(one).expect("the entry dominates every reachable block");
        }
        one
    }
}

/// By position in `order`.
fn immediate_dominators(graph: &Graph, order: &BlockOrder) -> Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let mut parents = vec![UNKNOWN; order.blocks.len()];
    parents[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (number, &block) in order.blocks.iter().enumerate().skip(1) {
            let preds = graph[block].preds.iter().map(|&pred| order.number(pred));
            let known = preds.filter(|&pred| parents.get(pred).is_some_and(|&parent| parent != UNKNOWN));
            let meet = known.reduce(|mut one, mut other| {
                while one != other {
                    if one > other { one = parents[one] } else { other = parents[other] }
                }
                one
            });
            let meet = meet.expect("some predecessor comes earlier in reverse postorder");
            changed |= std::mem::replace(&mut parents[number], meet) != meet;
        }
    }
    parents
}
