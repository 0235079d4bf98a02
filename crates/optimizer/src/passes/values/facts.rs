//! The tests that hold along the dominator path, filed by what they are about.

use cranelift_entity::SecondaryMap;

use crate::analysis::Dominators;
use crate::fold::Test;
use crate::ir::{Block, Graph, Value};

/// Older facts about a value are not looked at, which keeps a query in constant time.
const MAX_FACTS_SEARCHED: usize = 12;

/// A test that holds, filed under its first argument less any constant that is added to it.
pub struct Fact {
    pub test: Test,
    pub block: Block,
    /// With none, the branches that lead to the block make it hold.
    pub guard: Option<Value>,
    subject: Value,
    older: Option<u32>,
}

pub struct FactStack {
    /// In the order of the dominator path.
    facts: Vec<Fact>,
    newest: SecondaryMap<Value, Option<u32>>,
}

impl FactStack {
    pub fn new(graph: &Graph) -> FactStack {
        FactStack { facts: Vec::new(), newest: SecondaryMap::with_capacity(graph.nodes.len()) }
    }

    /// Forgets what does not hold in `block`.
    pub fn enter(&mut self, dominators: &Dominators, block: Block) {
        while let Some(fact) = self.facts.pop_if(|fact| !dominators.dominates(fact.block, block)) {
            self.newest[fact.subject] = fact.older;
        }
    }

    pub fn learn(&mut self, graph: &Graph, test @ Test { cond, a, b }: Test, block: Block, guard: Option<Value>) {
        let swapped = cond.swapped().map(|cond| Test::new(cond, b, a));
        for test in [Some(test), swapped].into_iter().flatten() {
            if let (Some(subject), _) = graph.split_offset(test.a) {
                let older = self.newest[subject].replace(self.facts.len() as u32);
                self.facts.push(Fact { test, block, guard, subject, older });
            }
        }
    }

    /// The facts on values that differ from this one by a constant at most. Newest first, each with its index, which
    /// grows along the dominator path.
    pub fn about(&self, graph: &Graph, value: Value) -> impl Iterator<Item = (u32, &Fact)> + use<'_> {
        let newest = graph.split_offset(value).0.and_then(|subject| self.newest[subject]);
        let indices = std::iter::successors(newest, |&index| self.facts[index as usize].older);
        indices.take(MAX_FACTS_SEARCHED).map(|index| (index, &self.facts[index as usize]))
    }

    pub fn block_of(&self, index: u32) -> Block {
        self.facts[index as usize].block
    }
}
