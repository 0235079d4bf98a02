//! Proves inequalities between `Int`s, by a short search through known tests and sums with constants.

use super::facts::{Fact, FactStack};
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
    facts: &'a FactStack,
    fuel: u32,
}

impl<'a> Prover<'a> {
    pub fn new(graph: &'a Graph, facts: &'a FactStack) -> Self {
        Prover { graph, facts, fuel: FUEL }
    }

    pub fn decide(&mut self, test: Test) -> Option<(bool, Proof)> {
        let has_leads = |value: Value| {
            matches!(self.graph[value].op, Op::Add | Op::And | Op::Min | Op::Max)
                || self.facts.about(self.graph, value).next().is_some()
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

    /// What is added to `from` to get `to`, for two values that differ by a constant.
    fn difference(&self, to: Value, from: Value) -> i64 {
        self.graph.split_offset(to).1 - self.graph.split_offset(from).1
    }

    /// Proves that `base + addend` is at least the least `int`, so that the sum as computed is no greater.
    fn stays_above_min(&mut self, base: Value, addend: i64, depth: u32) -> Option<Proof> {
        if addend >= 0 { Some(None) } else { self.at_most(None, Some(base), addend - i64::from(i32::MIN), depth) }
    }

    /// Proves that `base + addend` is at most the greatest `int`, so that the sum as computed is no less.
    fn stays_below_max(&mut self, base: Value, addend: i64, depth: u32) -> Option<Proof> {
        if addend <= 0 { Some(None) } else { self.at_most(Some(base), None, i64::from(i32::MAX) - addend, depth) }
    }

    /// Through something that `low` does not exceed.
    fn by_upper_bound(&mut self, low: Value, high: Term, slack: i64, depth: u32) -> Option<Proof> {
        let (graph, facts) = (self.graph, self.facts);
        let by_fact = facts.about(graph, low).find_map(|(index, &Fact { test: Test { cond, a, b }, .. })| {
            let gap = match cond {
                Cond::Lt => 1,
                Cond::Le | Cond::Eq => 0,
                Cond::Below if fold::range(graph, b).min >= 0 => 1,
                Cond::BelowEq if fold::range(graph, b).min >= 0 => 0,
                _ => return None,
            };
            let addend = self.difference(low, a);
            let bounded = self.at_most(Some(b), high, slack + gap - addend, depth)?;
            Some(bounded.max(self.stays_above_min(a, addend, depth)?).max(Some(index)))
        });
        by_fact.or_else(|| match (graph[low].op, graph.args(low)) {
            (Op::Add, &[base, addend]) => {
                let addend = graph.as_const(addend)?;
                let bounded = self.at_most(Some(base), high, slack - addend, depth)?;
                Some(bounded.max(self.stays_above_min(base, addend, depth)?))
            }
            (Op::And, args) => args.iter().find_map(|&mask| {
                let bounded = self.at_most(Some(mask), high, slack, depth)?;
                Some(bounded.max(self.at_most(None, Some(mask), 0, depth)?))
            }),
            (Op::Min, args) => args.iter().find_map(|&arg| self.at_most(Some(arg), high, slack, depth)),
            _ => None,
        })
    }

    /// Through something that does not exceed `high`.
    fn by_lower_bound(&mut self, low: Term, high: Value, slack: i64, depth: u32) -> Option<Proof> {
        let (graph, facts) = (self.graph, self.facts);
        // A fact between two values is found from its lower end.
        let mut lower_bounds = facts.about(graph, high).take_while(|_| low.is_none());
        let by_fact = lower_bounds.find_map(|(index, &Fact { test: Test { cond, a, b }, .. })| {
            let (bound, gap) = match cond {
                Cond::Gt => (Some(b), 1),
                Cond::Ge | Cond::Eq => (Some(b), 0),
                Cond::Below | Cond::BelowEq if fold::range(graph, b).min >= 0 => (None, 0),
                Cond::Above if fold::range(graph, a).min >= 0 => (None, 1),
                Cond::Ne if graph.as_const(b) == Some(0) && fold::range(graph, a).min >= 0 => (None, 1),
                _ => return None,
            };
            let addend = self.difference(high, a);
            let bounded = self.at_most(low, bound, slack + gap + addend, depth)?;
            Some(bounded.max(self.stays_below_max(a, addend, depth)?).max(Some(index)))
        });
        by_fact.or_else(|| match (graph[high].op, graph.args(high)) {
            (Op::Add, &[base, addend]) => {
                let addend = graph.as_const(addend)?;
                let bounded = self.at_most(low, Some(base), slack + addend, depth)?;
                Some(bounded.max(self.stays_below_max(base, addend, depth)?))
            }
            (Op::And, args) if low.is_none() && slack >= 0 => {
                args.iter().find_map(|&mask| self.at_most(None, Some(mask), 0, depth))
            }
            (Op::Max, args) => args.iter().find_map(|&arg| self.at_most(low, Some(arg), slack, depth)),
            _ => None,
        })
    }
}
