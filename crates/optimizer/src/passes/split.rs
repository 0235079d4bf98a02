//! Moves the first instructions of a merge up into the paths that meet there, where some path settles them: a guard
//! whose outcome it knows, a load from an object that it has just made, arithmetic on its constants.
//!
//! A value that moves becomes a phi of its copies, and a guard an anchor, so no use is rewritten.

use dewar_host::{Host, TrapReason};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::edit::{Cursor, copy_state};
use super::{Shape, Unit, threading};
use crate::fold::Emit;
use crate::ir::{Block, Effects, Graph, Op, Order, Pins, Type, Value};

const MAX_PATHS: usize = 5;
/// How far into a merge to look.
const MAX_INSTRUCTIONS: usize = 10;
/// The paths that gain must make up this share of the merge's runs.
const MIN_SHARE: f32 = 0.25;

pub(super) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let mut changed = false;
    for &block in &shape.order.blocks {
        let preds = &unit.graph[block].preds;
        if (2..=MAX_PATHS).contains(&preds.len()) && !preds.iter().any(|&pred| shape.order.is_retreating(pred, block)) {
            changed |= Merge { graph: unit.graph, host: unit.host, shape: &shape, block }.split();
        }
    }
    changed
}

struct Merge<'a> {
    graph: &'a mut Graph,
    host: &'a dyn Host,
    shape: &'a Shape,
    block: Block,
}

impl Merge<'_> {
    fn split(&mut self) -> bool {
        let mut changed = false;
        let first: SmallVec<[Value; MAX_INSTRUCTIONS]> =
            self.graph[self.block].body.iter().copied().take(MAX_INSTRUCTIONS).collect();
        for value in first {
            let op = self.graph[value].op;
            if self.gains(value) && self.needs_only_phis(value) {
                self.move_up(value);
                changed = true;
            } else if op.has(Effects::REQUIRED) || op.has(Effects::SAFEPOINT) {
                break;
            }
        }
        changed
    }

    fn is_phi(&self, value: Value) -> bool {
        self.graph[value].op == Op::Phi && self.graph[value].block == self.block.into()
    }

    fn needs_only_phis(&self, value: Value) -> bool {
        let graph = &*self.graph;
        let held = graph[value].state.expand().into_iter().flat_map(|state| graph.state_values(state));
        let mut inputs = graph.args(value).iter().copied().chain(held);
        inputs.all(|input| graph[input].block != self.block.into() || self.is_phi(input))
    }

    /// The share of the merge's runs that comes along the paths with these indices.
    fn share(&self, paths: impl Iterator<Item = usize>) -> f32 {
        let data = &self.graph[self.block];
        paths.map(|index| self.graph[data.preds[index]].frequency).sum::<f32>() / data.frequency.max(f32::MIN_POSITIVE)
    }

    fn gains(&mut self, value: Value) -> bool {
        let (graph, paths) = (&*self.graph, 0..self.graph[self.block].preds.len());
        match graph[value].op {
            Op::Guard(_, reason) => self.needs_only_phis(value) && self.guard_gains(value, reason),
            Op::Load(access) if access.order == Order::Plain && !access.indexed => {
                let base = graph.args(value)[0];
                let is_new = |&index: &usize| graph[graph.args(base)[index]].op.is_allocation();
                self.is_phi(base) && self.share(paths.filter(is_new)) >= MIN_SHARE
            }
            op if op.is_pure() && graph[value].ty != Type::Address => {
                let is_constant = |&value: &Value| graph.as_const(value).is_some();
                let settles =
                    |arg: &Value| is_constant(arg) || self.is_phi(*arg) && graph.args(*arg).iter().all(is_constant);
                graph.args(value).iter().all(settles)
            }
            _ => false,
        }
    }

    fn guard_gains(&mut self, guard: Value, reason: TrapReason) -> bool {
        let Some(test) = self.graph.test_of(guard) else { return false };
        let outcomes = threading::outcomes(self.graph, self.host, self.shape, self.block, test);
        let open = outcomes.iter().filter(|outcome| outcome.is_none()).count();
        let passing = (0..outcomes.len()).filter(|&index| outcomes[index] == Some(true));
        // A null check is free where an access follows it, and may not be once it has moved.
        let stays_free = reason != TrapReason::NullCheck || open == 0 || self.is_merged_allocation(test.a);
        stays_free && (outcomes.contains(&Some(false)) || self.share(passing) >= MIN_SHARE)
    }

    fn is_merged_allocation(&self, value: Value) -> bool {
        self.is_phi(value) && self.graph.args(value).iter().any(|&input| matches!(self.graph[input].op, Op::New(_)))
    }

    fn move_up(&mut self, value: Value) {
        let paths = 0..self.graph[self.block].preds.len();
        let copies: SmallVec<[Value; MAX_PATHS]> = paths.map(|index| self.copy(value, index)).collect();
        let graph = &mut *self.graph;
        if graph[value].ty == Type::Void {
            return graph.disarm(value);
        }
        (graph[value].op, graph[value].pins) = (Op::Phi, Pins::default());
        graph.set_args(value, &copies);
        graph[self.block].body.retain(|other| *other != value);
        graph[self.block].phis.push(value);
    }

    /// Puts a copy at the end of predecessor `index`.
    fn copy(&mut self, value: Value, index: usize) -> Value {
        let graph = &mut *self.graph;
        let (node, data) = (graph[value], &graph[self.block]);
        let inputs: FxHashMap<Value, Value> = data.phis.iter().map(|&phi| (phi, graph.args(phi)[index])).collect();
        let args: SmallVec<[Value; 4]> = graph.args(value).iter().map(|arg| *inputs.get(arg).unwrap_or(arg)).collect();
        let pred = data.preds[index];
        let mut out = Cursor::at_end(graph, pred);
        match node.op {
            Op::Load(access) => {
                let load = out.load_here(access, node.ty, args[0]);
                out.graph[load].facts = node.facts;
                load
            }
            Op::Guard(..) => {
                let guard = out.graph.add(node.op, node.ty, &args);
                let state = node.state.map(|state| copy_state(out.graph, state, &inputs, &mut FxHashMap::default()));
                out.graph[guard].state = state.into();
                out.place(guard);
                guard
            }
            op => out.emit(op, node.ty, &args),
        }
    }
}
