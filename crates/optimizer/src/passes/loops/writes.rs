//! The memory that a loop may write.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::LoopId;
use crate::ir::{Alias, Graph, Op, Order, Value};
use crate::passes::Shape;

/// A loop that writes more classes of memory counts as writing all.
const MAX_ALIASES: usize = 32;
/// Each field that is carried around a loop takes a register.
const MAX_CARRIED: usize = 4;

/// Leaves out stores into objects that the loop itself allocates, since no address from before it leads to those.
#[derive(Clone, Default)]
pub struct Writes {
    aliases: SmallVec<[Alias; 4]>,
    /// Some of the fields that its own blocks store to, each with its base.
    fields: SmallVec<[(Value, Alias); MAX_CARRIED]>,
}

impl Writes {
    pub(in crate::passes) fn of_loops(graph: &Graph, shape: &Shape) -> SecondaryMap<LoopId, Writes> {
        let mut writes = SecondaryMap::<LoopId, Writes>::new();
        for &block in &shape.order.blocks {
            let Some(innermost) = shape.loops.innermost(block) else { continue };
            for &value in &graph[block].body {
                let Some(alias) = graph[value].op.writes() else { continue };
                let birth = allocation_written(graph, value).and_then(|object| graph[object].block.expand());
                let is_older_than = |&id: &LoopId| birth.is_none_or(|birth| !shape.loops.contains(id, birth));
                shape.loops.around(block).take_while(is_older_than).for_each(|id| writes[id].add(alias));
                if let (Alias::Field(_), true) = (alias, is_older_than(&innermost)) {
                    writes[innermost].add_field((graph.args(value)[0], alias));
                }
            }
        }
        writes
    }

    fn add(&mut self, alias: Alias) {
        if self.aliases.first() != Some(&Alias::Any) && !self.aliases.contains(&alias) {
            self.aliases.push(alias);
        }
        if alias == Alias::Any || self.aliases.len() > MAX_ALIASES {
            self.aliases = smallvec![Alias::Any];
        }
    }

    fn add_field(&mut self, field: (Value, Alias)) {
        if self.fields.len() < MAX_CARRIED && !self.fields.contains(&field) {
            self.fields.push(field);
        }
    }

    /// Whether the loop stores to this field of this base, and a trip is likely to know what the last one left there.
    pub fn carries(&self, base: Value, alias: Alias) -> bool {
        self.fields.contains(&(base, alias)) && !self.aliases.contains(&Alias::Any)
    }

    pub fn changes(&self, alias: Alias) -> bool {
        self.aliases.iter().any(|&written| alias.is_changed_by(written))
    }
}

fn allocation_written(graph: &Graph, value: Value) -> Option<Value> {
    let is_plain_store = matches!(graph[value].op, Op::Store(access) if access.order == Order::Plain);
    let object = is_plain_store.then(|| graph.object_of(graph.args(value)[0]))?;
    graph[object].op.is_allocation().then_some(object)
}
