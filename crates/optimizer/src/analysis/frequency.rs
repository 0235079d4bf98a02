//! Block frequencies from edge probabilities, after Wu and Larus.

use cranelift_entity::SecondaryMap;

use super::{BlockOrder, Loops};
use crate::ir::{Block, Graph};

/// Bounds the trips of a loop that was never seen to end.
const MIN_EXIT_PROBABILITY: f32 = 1e-4;
/// Keeps sums of frequencies finite in deep nests.
const MAX_FREQUENCY: f32 = 1e20;

/// Sets every reachable block's frequency.
pub fn update_frequencies(graph: &mut Graph, order: &BlockOrder, loops: &Loops) {
    let mut trips = SecondaryMap::with_default(1.0);
    for found in loops.loops.values() {
        spread(graph, order, &found.blocks, &trips);
        let repeats: f32 = found.latches.iter().map(|&latch| graph.edge_frequency(latch, found.header)).sum();
        trips[found.header] = 1.0 / (1.0 - repeats).max(MIN_EXIT_PROBABILITY);
    }
    spread(graph, order, &order.blocks, &trips);
}

/// Gives the frequencies in a region for one run of its first block.
fn spread(graph: &mut Graph, order: &BlockOrder, region: &[Block], trips: &SecondaryMap<Block, f32>) {
    graph[region[0]].frequency = 1.0;
    for &block in &region[1..] {
        let forward = graph[block].preds.iter().filter(|&&pred| !order.is_retreating(pred, block));
        let entering: f32 = forward.map(|&pred| graph.edge_frequency(pred, block)).sum();
        graph[block].frequency = (entering * trips[block]).min(MAX_FREQUENCY);
    }
}
