//! Removes the phis that merge only one value, be it through cycles of other phis.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::Unit;
use crate::ir::{Op, Value};

/// Each level of loop nesting may take a round. A graph that takes more keeps its phis.
const MAX_ROUNDS: usize = 16;

pub(super) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let graph = &mut *unit.graph;
    let phis: Vec<Value> = shape.order.blocks.iter().flat_map(|&block| &graph[block].phis).copied().collect();
    // What each phi is taken to equal. An argument about which nothing is known yet agrees with all others.
    let mut equals = SecondaryMap::<Value, PackedOption<Value>>::new();
    let is_settled = (0..MAX_ROUNDS).any(|_| {
        let mut is_stable = true;
        for &phi in &phis {
            let meaning = |&arg: &Value| if graph[arg].op == Op::Phi { equals[arg].expand() } else { Some(arg) };
            let inputs = graph.args(phi).iter().filter(|&&arg| arg != phi).filter_map(meaning);
            let merged = inputs.reduce(|one, other| if one == other { one } else { phi }).into();
            is_stable &= std::mem::replace(&mut equals[phi], merged) == merged;
        }
        is_stable
    });
    let mut changed = false;
    for &phi in phis.iter().filter(|_| is_settled) {
        if let Some(value) = equals[phi].expand().filter(|&value| value != phi) {
            graph.replace(phi, value);
            changed = true;
        }
    }
    if changed {
        graph.apply_replacements();
    }
    changed
}
