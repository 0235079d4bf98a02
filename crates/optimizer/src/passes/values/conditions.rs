//! Decides tests by those that are known to hold at the walk's position.

use cranelift_entity::SecondaryMap;
use dewar_host::Host;

use super::facts::FactStack;
use super::prover::Prover;
use crate::fold::{self, Test};
use crate::ir::{Alias, Block, Cond, Graph, Type, Value};
use crate::passes::Shape;
use crate::passes::loops::counted::Counted;

/// Why a test has its outcome.
#[derive(Clone, Copy)]
pub enum Reason {
    /// This guard alone.
    Guard(Value),
    /// Branches and guards up to the end of this block.
    Above(Block),
}

pub struct Conditions {
    is_enabled: bool,
    facts: FactStack,
    /// For a loop header, how its counter compares with its first value.
    monotonic: SecondaryMap<Block, Option<Test>>,
}

impl Conditions {
    pub fn new(graph: &mut Graph, shape: &Shape, is_enabled: bool) -> Conditions {
        let mut monotonic = SecondaryMap::new();
        // Inner loops often start from the counters of outer ones.
        for id in shape.loops.loops.keys().rev().filter(|_| is_enabled) {
            if let Some(counted) = Counted::find(graph, shape, id).filter(|counted| counted.never_wraps(graph)) {
                let (counter, rises) = (counted.counter, counted.stride > 0);
                let test = Test::new(if rises { Cond::Ge } else { Cond::Le }, counter, counted.first);
                monotonic[shape.loops.loops[id].header] = Some(test);
                graph[counter].is_natural |= rises && fold::range(graph, counted.first).min >= 0;
            }
        }
        Conditions { is_enabled, facts: FactStack::new(graph), monotonic }
    }

    /// Moves on to the next block in the dominator tree's preorder.
    pub fn enter(&mut self, graph: &Graph, shape: &Shape, block: Block) {
        self.facts.enter(&shape.dominators, block);
        if let Some(Test { cond, a, b }) = self.monotonic[block] {
            self.learn(graph, Test::new(cond, graph.resolve(a), graph.resolve(b)), block, None);
        }
        if let Some(test) = graph.test_entering(block) {
            self.learn(graph, test, block, None);
        }
    }

    pub fn learn(&mut self, graph: &Graph, test: Test, block: Block, guard: Option<Value>) {
        if self.is_enabled {
            self.facts.learn(graph, test, block, guard);
        }
    }

    /// For a test in canonical form.
    pub fn decide(&self, graph: &Graph, host: &dyn Host, test: Test) -> Option<(bool, Reason)> {
        for (_, fact) in self.facts.about(graph, test.a) {
            if let Some(holds) = follows(graph, host, fact.test, test) {
                return Some((holds, fact.guard.map_or(Reason::Above(fact.block), Reason::Guard)));
            }
        }
        match graph[test.a].ty {
            Type::Int if self.is_enabled => {
                let (holds, newest) = Prover::new(graph, &self.facts).decide(test)?;
                Some((holds, Reason::Above(newest.map_or(graph.entry, |index| self.facts.block_of(index)))))
            }
            Type::Record => by_declared_class(graph, host, test).map(|holds| (holds, Reason::Above(graph.entry))),
            _ => None,
        }
    }
}

/// The outcome of `test` where `known` holds, if that settles it.
pub fn follows(graph: &Graph, host: &dyn Host, known: Test, test: Test) -> Option<bool> {
    if known.a != test.a {
        return None;
    }
    if known.b == test.b {
        return [true, false]
            .into_iter()
            .find(|&holds| implies(known.cond, if holds { test.cond } else { test.cond.negated() }, graph[test.a].ty));
    }
    let (class, tested) = (graph.as_class(known.b)?, graph.as_class(test.b)?);
    let is_positive = matches!(test.cond, Cond::Eq | Cond::Subtype);
    let is_instance = match (known.cond, test.cond) {
        (Cond::Eq, Cond::Eq | Cond::Ne) => false,
        (Cond::Eq, _) => host.is_subtype(class, tested),
        (Cond::Subtype, Cond::Eq | Cond::Ne) if !host.is_subtype(tested, class) => false,
        (Cond::Subtype, Cond::Subtype | Cond::NotSubtype) if host.is_subtype(class, tested) => true,
        (Cond::NotSubtype, _) if host.is_subtype(tested, class) => false,
        _ => return None,
    };
    Some(is_instance == is_positive)
}

fn implies(known: Cond, wanted: Cond, ty: Type) -> bool {
    use Cond::*;
    known == wanted
        || matches!(
            (known, wanted),
            (Lt, Le | Ne) | (Gt, Ge | Ne) | (Below, BelowEq | Ne) | (Above, AboveEq | Ne) | (FloatLt, FloatLe)
        )
        || known == Eq && !ty.is_float() && matches!(wanted, Le | Ge | BelowEq | AboveEq | Subtype)
}

/// A subtype test on the class of an object whose own facts settle it.
fn by_declared_class(graph: &Graph, host: &dyn Host, Test { cond, a, b }: Test) -> Option<bool> {
    graph[a].op.access().filter(|access| access.alias == Alias::Class)?;
    let (declared, tested) = (graph[graph.args(a)[0]].facts.class?, graph.as_class(b)?);
    let is_subtype_test = matches!(cond, Cond::Subtype | Cond::NotSubtype);
    (is_subtype_test && host.is_subtype(declared, tested)).then_some(cond == Cond::Subtype)
}
