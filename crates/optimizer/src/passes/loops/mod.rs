//! Passes over natural loops, and what they share.

pub mod counted;
pub mod hoist;
mod linear;
pub mod polls;
pub mod ranges;
pub mod unroll;
pub mod vectorize;
pub mod writes;

use dewar_host::{Host, TrapReason};

use smallvec::SmallVec;

use super::edit::Cursor;
use super::{Shape, Unit};
use crate::analysis::LoopId;
use crate::fold::Test;
use crate::ir::{Block, Edge, Graph, Op, StateId, Type, Value};

/// A guard that some trips skip moves out of its loop if it runs on at least this share of them.
const MIN_SHARE_OF_TRIPS: f32 = 0.1;

/// Lets go of the values that only loop entries keep alive.
pub(super) fn drop_entries(unit: &mut Unit) -> bool {
    let Graph { blocks, nodes, .. } = &mut *unit.graph;
    if !nodes.values().any(|node| node.op == Op::LoopEntry) {
        return false;
    }
    blocks.values_mut().for_each(|data| data.body.retain(|value| nodes[*value].op != Op::LoopEntry));
    super::dead::run(unit)
}

/// A loop that has a preheader.
#[derive(Clone, Copy)]
struct Region<'a> {
    shape: &'a Shape,
    id: LoopId,
    header: Block,
    preheader: Block,
}

impl<'a> Region<'a> {
    fn new(graph: &Graph, shape: &'a Shape, id: LoopId) -> Option<Self> {
        Some(Region { shape, id, header: shape.loops.loops[id].header, preheader: shape.loops.preheader(graph, id)? })
    }

    fn blocks(&self) -> &'a [Block] {
        &self.shape.loops.loops[self.id].blocks
    }

    fn latches(&self) -> &'a [Block] {
        &self.shape.loops.loops[self.id].latches
    }

    /// Those of its blocks that are in no inner loop.
    fn own_blocks(self) -> impl Iterator<Item = Block> + 'a {
        self.blocks().iter().copied().filter(move |&block| self.shape.loops.innermost(block) == Some(self.id))
    }

    fn is_innermost(&self) -> bool {
        !self.shape.loops.has_irreducible && self.own_blocks().count() == self.blocks().len()
    }

    fn contains(&self, block: Block) -> bool {
        self.shape.loops.contains(self.id, block)
    }

    fn is_invariant(&self, graph: &Graph, value: Value) -> bool {
        graph[value].block.expand().is_none_or(|home| !self.contains(home))
    }

    fn is_on_every_trip(&self, block: Block) -> bool {
        self.latches().iter().all(|&latch| self.shape.dominators.dominates(block, latch))
    }

    /// How often `block` is expected to run each time that the loop is entered.
    fn runs(&self, graph: &Graph, block: Block) -> f32 {
        graph[block].frequency / graph[self.preheader].frequency.max(f32::MIN_POSITIVE)
    }

    /// What a phi of the header is on the first trip.
    fn first_value(&self, graph: &Graph, phi: Value) -> Value {
        graph.args(phi)[graph.pred_index(self.preheader, self.header)]
    }

    fn first_values(&self, graph: &Graph) -> SmallVec<[Value; 8]> {
        graph[self.header].phis.iter().map(|&phi| self.first_value(graph, phi)).collect()
    }

    /// A new block to which the preheader jumps in place of the header.
    fn divert(&self, graph: &mut Graph) -> Block {
        let block = graph.add_block(graph[self.header].frequency);
        graph[self.preheader].succs.clear();
        graph.add_edge(self.preheader, block, 1.0);
        block
    }

    /// Makes `from`, which has no terminator, the preheader of a diverted loop.
    fn enter_from(&self, graph: &mut Graph, from: Block, values: &[Value]) {
        let index = graph.pred_index(self.preheader, self.header);
        graph.append(from, Op::Jump, Type::Void, &[]);
        graph[from].succs.push(Edge { to: self.header, probability: 1.0 });
        graph[self.header].preds[index] = from;
        for (position, &value) in values.iter().enumerate() {
            graph.args_mut(graph[self.header].phis[position])[index] = value;
        }
    }

    /// How a guard in `block` may deoptimize before the loop in its stead.
    ///
    /// A failed [`TrapReason::LoopPredicate`] costs the loop all its predicates, so that is kept for the checks that
    /// hardly ever fail. A bet from a profile may, and so may a check that some trips skip, since the path to it may
    /// be what makes it hold. Their predicates have other reasons, which fail apart.
    fn predicate(&self, graph: &Graph, host: &dyn Host, block: Block, reason: TrapReason) -> Option<Predicate> {
        let state = graph.entry_state(self.preheader)?;
        let is_frequent = graph[block].frequency >= MIN_SHARE_OF_TRIPS * graph[self.header].frequency;
        let reason = match (reason, self.is_on_every_trip(block)) {
            (TrapReason::NullCheck | TrapReason::RangeCheck, true) => TrapReason::LoopPredicate,
            (TrapReason::NullCheck | TrapReason::RangeCheck | TrapReason::TypeGuess, false) if is_frequent => reason,
            (_, true) => TrapReason::TypeGuess,
            (_, false) => return None,
        };
        (!host.has_trapped(graph[state].method, graph[state].bci, reason)).then_some(Predicate { state, reason })
    }
}

/// How a guard before a loop deoptimizes.
#[derive(Clone, Copy)]
struct Predicate {
    state: StateId,
    reason: TrapReason,
}

impl Predicate {
    fn require(self, cursor: &mut Cursor, test: Test) -> Value {
        let guard = cursor.graph.add(Op::Guard(test.cond, self.reason), Type::Void, &[test.a, test.b]);
        cursor.graph[guard].state = self.state.into();
        cursor.place(guard);
        guard
    }
}
