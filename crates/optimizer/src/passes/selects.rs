//! If-conversion: a branch over a little arithmetic becomes selects, unless the processor would predict it well.

use smallvec::SmallVec;

use super::{Shape, Unit, blocks};
use crate::fold::Test;
use crate::ir::{Block, Cond, Edge, Graph, Op, Type, Value};

/// A branch that goes its rarer way less often than this is left to the predictor.
const MIN_RARE_PROBABILITY: f32 = 0.12;
/// A truth value, or a choice between what was compared, costs next to nothing.
const MIN_RARE_PROBABILITY_IF_FREE: f32 = 0.002;
/// Instructions in both arms, and selects.
const MAX_COST: usize = 5;

pub(super) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let graph = &mut *unit.graph;
    let mut changed = false;
    for &block in &shape.order.blocks {
        changed |= skip_empty_merge(graph, &shape, block);
    }
    // Inner diamonds come first this way.
    for &block in shape.order.blocks.iter().rev() {
        changed |= return_extremum(graph, block).is_some();
        if let Some(diamond) = Diamond::at(graph, block).filter(|diamond| diamond.is_worth_converting(graph)) {
            diamond.convert(graph);
            changed = true;
        }
    }
    if changed {
        graph.apply_replacements();
        unit.edges_changed();
    }
    changed
}

/// Whether a choice between these values, if the test holds and if it does not, is an integer minimum or maximum.
fn is_extremum(graph: &Graph, Test { cond, a, b }: Test, choice: [Value; 2]) -> bool {
    let [a, b] = [a, b].map(|value| graph.resolve(value));
    matches!(cond, Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge) && (choice == [a, b] || choice == [b, a])
}

/// `if (a < b) return a; return b;` has no merge, and so is no diamond.
fn return_extremum(graph: &mut Graph, top: Block) -> Option<()> {
    let test = graph.test_of(*graph[top].body.last()?)?;
    let arms = [0, 1].map(|way| graph[top].succs[way].to);
    let result = |arm: Block| match graph[arm].body[..] {
        [only] if graph[only].op == Op::Return && graph[arm].preds.len() == 1 => graph.args(only).first().copied(),
        _ => None,
    };
    let [yes, no] = [result(arms[0])?, result(arms[1])?].map(|value| graph.resolve(value));
    is_extremum(graph, test, [yes, no]).then(|| {
        graph[top].body.pop();
        graph[top].succs.clear();
        arms.into_iter().for_each(|arm| graph[arm] = Default::default());
        let select = graph.append(top, Op::Select(test.cond), graph[yes].ty, &[test.a, test.b, yes, no]);
        graph.append(top, Op::Return, Type::Void, &[select]);
    })
}

/// Leads the paths into a merge that does nothing straight to the merge after it, which may complete a diamond.
fn skip_empty_merge(graph: &mut Graph, shape: &Shape, block: Block) -> bool {
    let data = &graph[block];
    let (&[_], &[Edge { to, .. }], &[]) = (&data.body[..], &data.succs[..], &data.phis[..]) else { return false };
    let closes_cycle = |block: Block| graph[block].preds.iter().any(|&pred| shape.order.is_retreating(pred, block));
    if data.preds.len() < 2 || graph[to].preds.len() < 2 || closes_cycle(block) || closes_cycle(to) {
        return false;
    }
    let index = graph.pred_index(block, to);
    for pred in std::mem::take(&mut graph[block]).preds {
        graph[pred].succs[0].to = to;
        graph[to].preds.push(pred);
        for phi in graph[to].phis.clone() {
            graph.push_arg(phi, graph.args(phi)[index]);
        }
    }
    graph.remove_pred(to, index);
    true
}

struct Diamond {
    top: Block,
    test: Test,
    arms: [Block; 2],
    /// It may have other predecessors too.
    merge: Block,
}

impl Diamond {
    fn at(graph: &Graph, top: Block) -> Option<Diamond> {
        let test = graph.test_of(*graph[top].body.last()?)?;
        let arms = [0, 1].map(|way| graph[top].succs[way].to);
        let follower = |arm: Block| (graph[graph.terminator(arm)].op == Op::Jump).then(|| graph[arm].succs[0].to);
        let merge = follower(arms[0]).filter(|&merge| follower(arms[1]) == Some(merge))?;
        let is_plain = |arm: Block| graph[arm].preds.len() == 1 && graph[arm].phis.is_empty();
        arms.into_iter().all(is_plain).then_some(Diamond { top, test, arms, merge })
    }

    /// Each phi, with what it is if the test holds and if it does not.
    fn choices<'a>(&self, graph: &'a Graph) -> impl Iterator<Item = (Value, [Value; 2])> + use<'a> {
        let indices = self.arms.map(|arm| graph.pred_index(arm, self.merge));
        graph[self.merge].phis.iter().map(move |&phi| (phi, indices.map(|index| graph.resolve(graph.args(phi)[index]))))
    }

    fn is_worth_converting(&self, graph: &Graph) -> bool {
        let mut work = self.arms.iter().flat_map(|&arm| graph[arm].body.split_last().map_or(&[][..], |(_, rest)| rest));
        let work_count = work.clone().count();
        if work_count > MAX_COST || !work.all(|&value| is_cheap(graph, value)) {
            return false;
        }
        let choices: SmallVec<[[Value; 2]; 4]> =
            self.choices(graph).map(|(_, choice)| choice).filter(|[yes, no]| yes != no).collect();
        let Test { cond, a, b } = self.test;
        let is_float_equality = graph[a].ty.is_float() && matches!(cond, Cond::Eq | Cond::Ne);
        let has_no_select = is_float_equality || matches!(cond, Cond::Subtype | Cond::NotSubtype);
        // A float is selected with the mask that comparing floats of at least its width gives.
        let lacks_mask = |chosen: Type| chosen.is_float() && ![chosen, Type::Double].contains(&graph[a].ty);
        let is_free = |[yes, no]: [Value; 2]| {
            let is_truth = matches!([yes, no].map(|arm| graph.as_const(arm)), [Some(0), Some(1)] | [Some(1), Some(0)]);
            [yes, no] == [a, b] || [no, yes] == [a, b] || is_truth
        };
        let rare = graph[self.top].succs.iter().map(|edge| edge.probability).fold(1.0, f32::min);
        match choices[..] {
            [] => true,
            _ if has_no_select || choices.iter().any(|&[yes, _]| lacks_mask(graph[yes].ty)) => false,
            // Whatever its bias, this is `Math.min` or `Math.max` spelled out.
            [only] if work_count == 0 && is_extremum(graph, self.test, only) => true,
            [only] if work_count == 0 && !graph[only[0]].ty.is_float() && is_free(only) => {
                rare >= MIN_RARE_PROBABILITY_IF_FREE
            }
            _ => work_count + choices.len() <= MAX_COST && rare >= MIN_RARE_PROBABILITY,
        }
    }

    fn convert(&self, graph: &mut Graph) {
        let Diamond { top, test, arms, merge } = *self;
        let choices: SmallVec<[_; 4]> = self.choices(graph).collect();
        let [kept, dropped] = arms.map(|arm| graph.pred_index(arm, merge));
        graph[top].body.pop();
        for arm in arms {
            for &value in std::mem::take(&mut graph[arm]).body.split_last().map_or(&[][..], |(_, rest)| rest) {
                graph.insert(top, graph[top].body.len(), value);
            }
        }
        for (phi, [yes, no]) in choices.into_iter().filter(|(_, [yes, no])| yes != no) {
            // Its phi's facts may rest on guards above, which a select is free to pass, so it gets none.
            let select = graph.append(top, Op::Select(test.cond), graph[phi].ty, &[test.a, test.b, yes, no]);
            graph.args_mut(phi)[kept] = select;
        }
        graph.append(top, Op::Jump, Type::Void, &[]);
        graph[top].succs.truncate(1);
        graph[top].succs[0] = Edge { to: merge, probability: 1.0 };
        graph[merge].preds[kept] = top;
        graph.remove_pred(merge, dropped);
        if graph[merge].preds.len() == 1 {
            blocks::absorb(graph, top, merge);
        }
    }
}

fn is_cheap(graph: &Graph, value: Value) -> bool {
    let (op, is_integer) = (graph[value].op, |value: Value| !graph[value].ty.is_float());
    let is_on_integers = || is_integer(value) && graph.args(value).iter().all(|&arg| is_integer(arg));
    matches!(op, Op::Select(_) | Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Abs) || op.is_pure() && is_on_integers()
}
