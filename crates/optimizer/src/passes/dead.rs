//! Removes the instructions on which no effect, guard or frame state depends.

use super::Unit;
use crate::fold;
use crate::ir::{Effects, Graph, Op, Value};

pub(super) fn run(unit: &mut Unit) -> bool {
    let graph = &mut *unit.graph;
    let is_live = find_live(graph);
    for data in graph.blocks.values_mut() {
        data.phis.retain(|value| is_live[value.as_u32() as usize]);
        data.body.retain(|value| is_live[value.as_u32() as usize]);
    }
    false
}

fn is_required(graph: &Graph, value: Value) -> bool {
    match graph[value].op {
        Op::NewArray(_) => fold::range(graph, graph.args(value)[1]).min < 0,
        op => op.has(Effects::REQUIRED),
    }
}

fn find_live(graph: &Graph) -> Vec<bool> {
    let mut is_live = vec![false; graph.nodes.len()];
    let mut is_state_live = vec![false; graph.states.len()];
    let mut pending = Vec::with_capacity(graph.nodes.len());
    let mut mark = |pending: &mut Vec<Value>, value: Value| {
        if !std::mem::replace(&mut is_live[value.as_u32() as usize], true) {
            pending.push(value);
        }
    };
    for &value in graph.blocks.values().flat_map(|data| &data.body).filter(|&&value| is_required(graph, value)) {
        mark(&mut pending, value);
    }
    while let Some(value) = pending.pop() {
        graph.args(value).iter().copied().chain(graph[value].pins.iter()).for_each(|used| mark(&mut pending, used));
        let Some(state) = graph[value].state.expand() else { continue };
        graph.virtual_fields(state).iter().for_each(|field| mark(&mut pending, field.value));
        for frame in graph.frames(state) {
            if std::mem::replace(&mut is_state_live[frame.as_u32() as usize], true) {
                break;
            }
            graph.entries(frame).iter().for_each(|entry| mark(&mut pending, entry.value));
        }
    }
    is_live
}
