//! Removes the polls of loops that are sure to end soon.

use super::Region;
use super::counted::Counted;
use crate::ir::{Graph, Op};
use crate::passes::Unit;

/// How many instructions a loop may run without a poll.
const MAX_WORK: i64 = 100_000;

pub(in crate::passes) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let graph = &mut *unit.graph;
    for id in shape.loops.loops.keys() {
        let Some(region) = Region::new(graph, &shape, id).filter(Region::is_innermost) else { continue };
        let size: usize = region.blocks().iter().map(|&block| graph[block].body.len()).sum();
        let trips = Counted::find_fixed(graph, region).and_then(|counted| counted.max_trips(graph));
        if trips.is_some_and(|trips| trips <= MAX_WORK / size as i64) {
            remove(graph, region);
        }
    }
    false
}

pub(super) fn remove(graph: &mut Graph, region: Region) {
    for &block in region.blocks() {
        graph.blocks[block].body.retain(|value| graph.nodes[*value].op != Op::Poll);
    }
}
