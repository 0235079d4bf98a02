//! The memory that a loop may write.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::LoopId;
use crate::ir::{Alias, Graph, Op, Order, Value};
use crate::passes::Shape;

/// A loop that writes more classes of memory counts as writing all.
const MAX_ALIASES: usize = 32;

/// Leaves out stores into objects that the loop itself allocates, since no address from before it leads to those.
#[derive(Clone, Default)]
pub struct Writes(SmallVec<[Alias; 4]>);

impl Writes {
    pub(in crate::passes) fn of_loops(graph: &Graph, shape: &Shape) -> SecondaryMap<LoopId, Writes> {
        let mut writes = SecondaryMap::<LoopId, Writes>::new();
        for &block in shape.order.blocks.iter().filter(|&&block| shape.loops.innermost(block).is_some()) {
            for &value in &graph[block].body {
                let Some(alias) = graph[value].op.writes() else { continue };
                let birth = allocation_written(graph, value).and_then(|object| graph[object].block.expand());
                let is_older_than = |&id: &LoopId| birth.is_none_or(|birth| !shape.loops.contains(id, birth));
                shape.loops.around(block).take_while(is_older_than).for_each(|id| writes[id].add(alias));
            }
        }
        writes
    }

    fn add(&mut self, alias: Alias) {
        if self.0.first() != Some(&Alias::Any) && !self.0.contains(&alias) {
            self.0.push(alias);
        }
        if alias == Alias::Any || self.0.len() > MAX_ALIASES {
            self.0 = smallvec![Alias::Any];
        }
    }

    pub fn changes(&self, alias: Alias) -> bool {
        self.0.iter().any(|&written| alias.is_changed_by(written))
    }
}

fn allocation_written(graph: &Graph, value: Value) -> Option<Value> {
    let is_plain_store = matches!(graph[value].op, Op::Store(access) if access.order == Order::Plain);
    let object = is_plain_store.then(|| graph.object_of(graph.args(value)[0]))?;
    matches!(graph[object].op, Op::New(_) | Op::NewArray(_)).then_some(object)
}
