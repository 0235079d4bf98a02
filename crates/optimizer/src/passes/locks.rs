//! Lock coarsening: a monitor that is released and at once taken again is held on to.

use super::Unit;
use crate::ir::{Effects, Op};

pub(super) fn run(unit: &mut Unit) -> bool {
    let graph = &mut *unit.graph;
    let mut changed = false;
    for block in graph.blocks.keys() {
        // The position of an unlock after which no frame state has said that the monitor is free.
        let (mut released, mut position) = (None, 0);
        while let Some(&value) = graph[block].body.get(position) {
            let op = graph[value].op;
            if let Some(unlock) = released.filter(|_| op == Op::Lock)
                && graph.args(graph[block].body[unlock]) == graph.args(value)
            {
                graph[block].body.remove(position);
                graph[block].body.remove(unlock);
                (released, position, changed) = (None, position - 1, true);
                continue;
            }
            released = if op == Op::Unlock { Some(position) } else { released.filter(|_| !op.has(Effects::STATE)) };
            position += 1;
        }
    }
    changed
}
