//! For each value, the nearest block that dominates the uses noted so far.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::analysis::Dominators;
use crate::ir::{Block, Graph, Op, StateId, Value};

pub(super) struct Uses<'a> {
    dominators: &'a Dominators,
    values: SecondaryMap<Value, PackedOption<Block>>,
    frames: SecondaryMap<StateId, PackedOption<Block>>,
}

impl<'a> Uses<'a> {
    /// Starts out with the uses by phis, each of which is at the end of a predecessor.
    pub fn of_phis(graph: &Graph, dominators: &'a Dominators) -> Self {
        let values = SecondaryMap::with_capacity(graph.nodes.len());
        let mut uses = Uses { dominators, values, frames: SecondaryMap::with_capacity(graph.states.len()) };
        for data in graph.blocks.values() {
            for &phi in &data.phis {
                graph.args(phi).iter().zip(&data.preds).for_each(|(&arg, &pred)| uses.note_value(arg, pred));
            }
        }
        uses
    }

    pub fn dominator(&self, value: Value) -> Option<Block> {
        self.values[value].expand()
    }

    pub fn note_value(&mut self, value: Value, block: Block) {
        let so_far = self.values[value].expand();
        self.values[value] = so_far.map_or(block, |so_far| self.dominators.common(so_far, block)).into();
    }

    /// Notes what an instruction in `block` uses.
    pub fn note(&mut self, graph: &Graph, instruction: Value, block: Block) {
        let node = &graph[instruction];
        debug_assert_ne!(node.op, Op::Phi);
        graph.args(instruction).iter().copied().chain(node.pins.iter()).for_each(|used| self.note_value(used, block));
        let Some(state) = node.state.expand() else { return };
        graph.virtual_fields(state).iter().for_each(|field| self.note_value(field.value, block));
        for frame in graph.frames(state) {
            let so_far = self.frames[frame].expand();
            let common = so_far.map_or(block, |so_far| self.dominators.common(so_far, block));
            if so_far == Some(common) {
                break;
            }
            self.frames[frame] = common.into();
            graph.entries(frame).iter().for_each(|entry| self.note_value(entry.value, common));
        }
    }
}
