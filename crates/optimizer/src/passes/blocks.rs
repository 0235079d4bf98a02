//! Joins each block to its only successor, if it is that block's only predecessor.

use super::Unit;
use crate::ir::{Block, Graph, Op};

pub(super) fn run(unit: &mut Unit) -> bool {
    let graph = &mut *unit.graph;
    let (mut joined, mut had_phis) = (false, false);
    for block in graph.blocks.keys() {
        while let Some(next) = sole_follower(graph, block) {
            had_phis |= !graph[next].phis.is_empty();
            absorb(graph, block, next);
            joined = true;
        }
    }
    if had_phis {
        graph.apply_replacements();
    }
    if joined {
        unit.edges_changed();
    }
    had_phis
}

fn sole_follower(graph: &Graph, block: Block) -> Option<Block> {
    let next = graph[block].succs.first()?.to;
    (graph[graph.terminator(block)].op == Op::Jump && graph[next].preds.len() == 1).then_some(next)
}

/// Puts the body and the edges of `next` in the place of `block`'s terminator. Its phis become their first arguments.
pub(super) fn absorb(graph: &mut Graph, block: Block, next: Block) {
    let absorbed = std::mem::take(&mut graph[next]);
    for &phi in &absorbed.phis {
        graph.replace(phi, graph.args(phi)[0]);
    }
    for &value in &absorbed.body {
        graph[value].block = block.into();
    }
    for edge in &absorbed.succs {
        let index = graph.pred_index(next, edge.to);
        graph[edge.to].preds[index] = block;
    }
    let data = &mut graph[block];
    data.body.pop();
    data.body.extend(absorbed.body);
    data.succs = absorbed.succs;
}
