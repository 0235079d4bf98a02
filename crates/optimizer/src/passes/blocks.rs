//! Joins each block to its only successor, if it is that block's only predecessor. A branch with an arm that only
//! deoptimizes first becomes a guard.

use super::Unit;
use crate::ir::{Block, BlockData, Graph, Op, Type};

pub(super) fn run(unit: &mut Unit) -> bool {
    let graph = &mut *unit.graph;
    let (mut joined, mut had_phis) = (false, false);
    for block in graph.blocks.keys() {
        joined |= guard_for_branch(graph, block).is_some();
    }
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

fn guard_for_branch(graph: &mut Graph, block: Block) -> Option<()> {
    let branch = *graph[block].body.last()?;
    let test = graph.test_of(branch)?;
    let (way, reason, state) = graph.successors(block).enumerate().find_map(|(way, arm)| {
        // An anchor that nothing follows pins nothing.
        let first = graph.instructions(arm).find(|&value| graph[value].op != Op::Anchor)?;
        if let Op::Deoptimize(reason) = graph[first].op { Some((way, reason, graph[first].state)) } else { None }
    })?;
    let arm = graph[block].succs.remove(way).to;
    graph[arm] = BlockData::default();
    graph[block].succs[0].probability = 1.0;
    let cond = if way == 0 { test.cond.negated() } else { test.cond };
    (graph[branch].op, graph[branch].state) = (Op::Guard(cond, reason), state);
    graph.append(block, Op::Jump, Type::Void, &[]);
    Some(())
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
