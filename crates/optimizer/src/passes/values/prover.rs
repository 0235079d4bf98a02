//! Proves inequalities between `Int`s, by a short search through known tests and sums with constants.

use super::conditions::Conditions;
use crate::fold::{self, Range, Test};
use crate::ir::{Cond, Graph, Op, Value};

/// How many inequalities one proof may chain, and how many one test may try.
const MAX_DEPTH: u32 = 4;
const FUEL: u32 = 32;

/// A value, or with none, zero.
type Term = Option<Value>;

/// The index of the newest fact that a proof rests on, if it rests on any.
type Proof = Option<u32>;

pub struct Prover<'a> {
    graph: &'a Graph,
    conditions: &'a Conditions,
    fuel: u32,
}

impl<'a> Prover<'a> {
    pub fn new(graph: &'a Graph, conditions: &'a Conditions) -> Self {
        Prover { graph, conditions, fuel: FUEL }
    }

    pub fn decide(&mut self, test: Test) -> Option<(bool, Proof)> {
        let has_leads = |value: Value| {
            self.conditions.about(value).next().is_some() || matches!(self.graph[value].op, Op::Add | Op::Min | Op::Max)
        };
        if !has_leads(test.a) && !has_leads(test.b) {
            return None;
        }
        let holds = self.prove(test).map(|proof| (true, proof));
        holds.or_else(|| self.prove(test.negated()).map(|proof| (false, proof)))
    }

    fn prove(&mut self, Test { cond, a, b }: Test) -> Option<Proof> {
        self.fuel = FUEL;
        let (low, high, slack) = match cond {
            Cond::Lt | Cond::Below | Cond::Ne => (Some(a), Some(b), -1),
            Cond::Le | Cond::BelowEq => (Some(a), Some(b), 0),
            Cond::Gt | Cond::Above => (Some(b), Some(a), -1),
            Cond::Ge | Cond::AboveEq => (Some(b), Some(a), 0),
            _ => return None,
        };
        let ordered = self.at_most(low, high, slack, MAX_DEPTH);
        match cond {
            Cond::Ne => ordered.or_else(|| self.at_most(high, low, slack, MAX_DEPTH)),
            Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge => ordered,
            _ => Some(ordered?.max(self.at_most(None, low, 0, MAX_DEPTH)?)),
        }
    }

    fn range(&self, term: Term) -> Range {
        term.map_or(Range { min: 0, max: 0 }, |value| fold::range(self.graph, value))
    }

    /// Proves `low <= high + slack`, in whole numbers.
    fn at_most(&mut self, low: Term, high: Term, slack: i64, depth: u32) -> Option<Proof> {
        let split = |term: Term| term.and_then(|value| self.graph.as_const(value)).map_or((term, 0), |c| (None, c));
        let ((low, low_constant), (high, high_constant)) = (split(low), split(high));
        let slack = slack + high_constant - low_constant;
        if low == high {
            return (slack >= 0).then_some(None);
        }
        if self.range(low).max <= self.range(high).min + slack {
            return Some(None);
        }
        let depth = depth.checked_sub(1)?;
        self.fuel = self.fuel.checked_sub(1)?;
        let by_low = low.and_then(|low| self.by_upper_bound(low, high, slack, depth));
        by_low.or_else(|| self.by_lower_bound(low, high?, slack, depth))
    }

    /// Through something that `low` does not exceed.
    fn by_upper_bound(&mut self, low: Value, high: Term, slack: i64, depth: u32) -> Option<Proof> {
        let (graph, conditions) = (self.graph, self.conditions);
        let is_natural = |value: Value| fold::range(graph, value).min >= 0;
        let by_fact = conditions.about(low).find_map(|(index, fact)| {
            let gap = match fact.test.cond {
                Cond::Lt => 1,
                Cond::Le | Cond::Eq => 0,
                Cond::Below if is_natural(fact.test.b) => 1,
                Cond::BelowEq if is_natural(fact.test.b) => 0,
                _ => return None,
            };
            Some(self.at_most(Some(fact.test.b), high, slack + gap, depth)?.max(Some(index)))
        });
        by_fact.or_else(|| match (graph[low].op, graph.args(low)) {
            (Op::Add, &[base, addend]) => {
                // A sum that wraps is smaller for a positive addend, but larger for a negative one.
                let addend = graph.as_const(addend)?;
                let bounded = self.at_most(Some(base), high, slack - addend, depth)?;
                Some(bounded.max(self.at_most(None, Some(base), addend - i64::from(i32::MIN), depth)?))
            }
            (Op::Min, args) => args.iter().find_map(|&arg| self.at_most(Some(arg), high, slack, depth)),
            _ => None,
        })
    }

    /// Through something that does not exceed `high`.
    fn by_lower_bound(&mut self, low: Term, high: Value, slack: i64, depth: u32) -> Option<Proof> {
        let (graph, conditions) = (self.graph, self.conditions);
        // A fact between two values is found from its lower end.
        let by_fact = conditions.about(high).filter(|_| low.is_none()).find_map(|(index, fact)| {
            let (bound, gap) = match fact.test.cond {
                Cond::Gt => (Some(fact.test.b), 1),
                Cond::Ge | Cond::Eq => (Some(fact.test.b), 0),
                Cond::Below | Cond::BelowEq if fold::range(graph, fact.test.b).min >= 0 => (None, 0),
                Cond::Above if fold::range(graph, high).min >= 0 => (None, 1),
                Cond::Ne if graph.as_const(fact.test.b) == Some(0) && fold::range(graph, high).min >= 0 => (None, 1),
                _ => return None,
            };
            Some(self.at_most(low, bound, slack + gap, depth)?.max(Some(index)))
        });
        by_fact.or_else(|| match (graph[high].op, graph.args(high)) {
            (Op::Add, &[base, addend]) => {
                let addend = graph.as_const(addend)?;
                let bounded = self.at_most(low, Some(base), slack + addend, depth)?;
                Some(bounded.max(self.at_most(Some(base), None, i64::from(i32::MAX) - addend, depth)?))
            }
            (Op::Max, args) => args.iter().find_map(|&arg| self.at_most(low, Some(arg), slack, depth)),
            _ => None,
        })
    }
}
