//! Lets a path skip a merge that only branches, if the path settles which way the branch goes.
//!
//! No use is rewritten: each of the merge's phis must be used on one side of the branch at most, and moves there.

use dewar_host::Host;
use smallvec::SmallVec;

use super::uses::Uses;
use super::{Shape, Unit, values};
use crate::fold::{self, Outcome, Test};
use crate::ir::{Block, Edge, Graph, Op, Value};

/// How many instructions before the merge are searched for an earlier test.
const MAX_SEARCHED: usize = 48;
/// Each round may uncover the next merge in a chain.
const MAX_ROUNDS: usize = 3;
const MIN_PROBABILITY: f32 = 0.001;

/// For each predecessor, the index of the successor that it goes on to, if that is known.
type Ways = SmallVec<[Option<usize>; 4]>;

pub(super) fn run(unit: &mut Unit) -> bool {
    (0..MAX_ROUNDS).take_while(|_| run_round(unit)).count() > 0
}

fn run_round(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let (graph, host) = (&mut *unit.graph, unit.host);
    let merges: Vec<(Block, Ways)> =
        shape.order.blocks.iter().filter_map(|&block| Some((block, ways(graph, host, &shape, block)?))).collect();
    if merges.is_empty() {
        return false;
    }
    let mut uses = Uses::of_phis(graph, &shape.dominators);
    for &block in &shape.order.blocks {
        let is_own_phi = |&arg: &Value| graph[arg].op == Op::Phi && graph[arg].block == block.into();
        for &value in &graph[block].body {
            match graph[value].op {
                Op::Branch(_) => graph.args(value).iter().filter(|arg| !is_own_phi(arg)).for_each(|&arg| {
                    uses.note_value(arg, block);
                }),
                _ => uses.note(graph, value, block),
            }
        }
    }
    let mut changed = false;
    for (block, ways) in merges {
        let targets = [0, 1].map(|way| graph[block].succs[way].to);
        let side = |&phi: &Value| match uses.dominator(phi) {
            Some(lowest) => targets.iter().position(|&target| shape.dominators.dominates(target, lowest)).map(Some),
            None => Some(None),
        };
        let sides: Option<Ways> = graph[block].phis.iter().map(side).collect();
        let is_free = targets.iter().all(|&target| graph[target].phis.is_empty());
        if let Some(sides) = sides.filter(|_| is_free) {
            thread(graph, block, &ways, &sides);
            changed = true;
        }
    }
    if !changed {
        return false;
    }
    graph.remove_unreachable_blocks();
    graph.split_critical_edges();
    unit.edges_changed();
    super::blocks::run(unit);
    true
}

fn ways(graph: &mut Graph, host: &dyn Host, shape: &Shape, block: Block) -> Option<Ways> {
    let data = &graph[block];
    let &[branch] = &data.body[..] else { return None };
    if data.preds.len() < 2 || data.preds.iter().any(|&pred| shape.order.is_retreating(pred, block)) {
        return None;
    }
    let outcomes = outcomes(graph, host, shape, block, graph.test_of(branch)?);
    let ways: Ways = outcomes.iter().map(|holds| holds.map(|holds| usize::from(!holds))).collect();
    ways.iter().any(Option::is_some).then_some(ways)
}

/// For each predecessor of a merge, whether a test on the merge's phis and on earlier values is known to hold.
pub(super) fn outcomes(
    graph: &mut Graph,
    host: &dyn Host,
    shape: &Shape,
    block: Block,
    test: Test,
) -> SmallVec<[Option<bool>; 4]> {
    let count = graph[block].preds.len();
    let outcome = |index: usize| {
        let incoming = |value: Value| if graph[value].block == block.into() { graph.args(value)[index] } else { value };
        let test = Test::new(test.cond, incoming(test.a), incoming(test.b));
        match fold::condition(graph, host, test) {
            Outcome::Known(holds) => Some(holds),
            Outcome::Open(test) => outcome_after(graph, host, shape, graph[block].preds[index], test),
        }
    };
    (0..count).map(outcome).collect()
}

/// What the guards and branches shortly before the end of `block` say about `test`.
fn outcome_after(graph: &Graph, host: &dyn Host, shape: &Shape, block: Block, test: Test) -> Option<bool> {
    let dominators = std::iter::successors(Some(block), |&block| shape.dominators.parent(block));
    let earlier = dominators.flat_map(|block| {
        let guard = |&value: &Value| graph.test_of(value).filter(|_| matches!(graph[value].op, Op::Guard(..)));
        graph[block].body.iter().rev().map(guard).chain([graph.test_entering(block)])
    });
    earlier.take(MAX_SEARCHED).flatten().find_map(|known| values::follows(graph, host, known, test))
}

/// `sides` tells for each phi under which successor it is used.
fn thread(graph: &mut Graph, block: Block, ways: &Ways, sides: &Ways) {
    let (phis, edges, branch) = (graph[block].phis.clone(), graph[block].succs.clone(), graph.terminator(block));
    // A stand-in serves the paths that still come through the merge, and the phi itself moves.
    for (position, &phi) in phis.iter().enumerate() {
        let Some(side) = sides[position] else { continue };
        let inputs = SmallVec::<[Value; 4]>::from_slice(graph.args(phi));
        let stand_in = graph.add(Op::Phi, graph[phi].ty, &inputs);
        (graph[stand_in].block, graph[stand_in].facts) = (block.into(), graph[phi].facts);
        graph[block].phis[position] = stand_in;
        graph.args_mut(branch).iter_mut().filter(|arg| **arg == phi).for_each(|arg| *arg = stand_in);
        graph.set_args(phi, &[stand_in]);
        graph[phi].block = edges[side].to.into();
        graph[edges[side].to].phis.push(phi);
    }
    let mut rest = [0, 1].map(|way| graph[block].frequency * edges[way].probability);
    for (index, way) in ways.iter().enumerate().rev().filter_map(|(index, way)| Some((index, (*way)?))) {
        let (pred, target) = (graph[block].preds[index], edges[way].to);
        for position in (0..phis.len()).filter(|&position| sides[position] == Some(way)) {
            graph.push_arg(phis[position], graph.args(graph[block].phis[position])[index]);
        }
        graph.remove_pred(block, index);
        graph[pred].succs[0] = Edge { to: target, probability: 1.0 };
        graph[target].preds.push(pred);
        rest[way] = (rest[way] - graph[pred].frequency).max(0.0);
    }
    if rest[0] + rest[1] > 0.0 {
        let taken = (rest[0] / (rest[0] + rest[1])).clamp(MIN_PROBABILITY, 1.0 - MIN_PROBABILITY);
        (graph[block].succs[0].probability, graph[block].succs[1].probability) = (taken, 1.0 - taken);
    }
}
