//! Moves a pure value down to its uses, where those run much less often than its definition.

use super::Unit;
use super::uses::Uses;
use crate::ir::Op;

/// Sinking keeps the arguments alive for longer, so it must save at least this share of the runs.
const MIN_SAVING: f32 = 0.4;
const MAX_BLOCKS_TRIED: usize = 16;

pub(super) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let graph = &mut *unit.graph;
    // A cycle with several entries has no trustworthy frequencies.
    if shape.order.blocks.len() == 1 || shape.loops.has_irreducible {
        return false;
    }
    let mut uses = Uses::of_phis(graph, &shape.dominators);
    for &block in shape.order.blocks.iter().rev() {
        let worthwhile = graph[block].frequency * (1.0 - MIN_SAVING);
        for position in (0..graph[block].body.len()).rev() {
            let value = graph[block].body[position];
            let lowest = uses.dominator(value).filter(|_| graph[value].op.is_pure());
            let between = std::iter::successors(lowest, |&below| shape.dominators.parent(below));
            let is_in_same_loops =
                |below| shape.loops.innermost(below).is_none_or(|id| shape.loops.contains(id, block));
            let target = between
                .take_while(|&below| below != block)
                .take(MAX_BLOCKS_TRIED)
                .filter(|&below| graph[below].frequency < worthwhile && is_in_same_loops(below))
                .min_by(|&one, &other| graph[one].frequency.total_cmp(&graph[other].frequency));
            if let Some(target) = target {
                graph[block].body.remove(position);
                let is_landing = graph[graph[target].body[0]].op == Op::Exception;
                graph.insert(target, usize::from(is_landing), value);
            }
            uses.note(graph, value, target.unwrap_or(block));
        }
    }
    false
}
