//! Drops what stores need not do between two safepoints: dirty the card of an object allocated since the last one,
//! dirty a card again, and write zeros into an object that is still blank.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Unit;
use crate::ir::{Access, Alias, Block, Card, Effects, Graph, Op, Order, Value};

const MAX_DIRTY: usize = 4;

/// What holds since the last safepoint.
#[derive(Clone, Default)]
struct Stretch {
    newest: Option<Value>,
    /// The last few objects whose own card has been dirtied.
    dirty: SmallVec<[Value; MAX_DIRTY]>,
    /// The memory of which `newest` may hold something other than zeros.
    written: SmallVec<[Alias; 8]>,
}

pub(super) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let (graph, logs_references) = (&mut *unit.graph, unit.host.target().abi().barriers.logs_references);
    let mut at_end = SecondaryMap::<Block, Stretch>::new();
    for &block in &shape.order.blocks {
        // A predecessor that has not been visited yet knows nothing.
        let mut incoming = graph[block].preds.iter().map(|&pred| &at_end[pred]);
        let mut stretch = incoming.next().cloned().unwrap_or_default();
        incoming.for_each(|other| stretch.meet(other));
        let mut body = std::mem::take(&mut graph[block].body);
        body.retain(|value| stretch.keeps(graph, *value, logs_references));
        graph[block].body = body;
        if stretch.newest.is_some() || !stretch.dirty.is_empty() {
            at_end[block] = stretch;
        }
    }
    false
}

impl Stretch {
    fn meet(&mut self, other: &Stretch) {
        self.newest = self.newest.filter(|_| self.newest == other.newest);
        self.dirty.retain(|object| other.dirty.contains(object));
        other.written.iter().for_each(|&alias| self.note_write(alias));
    }

    fn note_write(&mut self, alias: Alias) {
        if self.newest.is_some() && !self.written.contains(&alias) {
            self.written.push(alias);
        }
    }

    /// Steps over an instruction, and tells whether it stays.
    fn keeps(&mut self, graph: &mut Graph, value: Value, logs_references: bool) -> bool {
        let op = graph[value].op;
        if op.has(Effects::SAFEPOINT) {
            let newest = op.is_allocation().then_some(value);
            *self = Stretch { newest, ..Stretch::default() };
            return true;
        }
        if let Op::Store(access) = op {
            let args = graph.args(value);
            let (object, is_zero) = (graph.object_of(args[0]), graph.as_const(args[access.address_args()]) == Some(0));
            let is_newest = self.newest == Some(object);
            let is_blank = !self.written.iter().any(|&written| access.alias.is_changed_by(written));
            if is_newest && is_zero && is_blank && access.order == Order::Plain && !access.alias.is_immutable() {
                return false;
            }
            if is_newest || is_zero && !logs_references || access.card == Card::Object && self.dirty.contains(&object) {
                graph[value].op = Op::Store(Access { card: Card::None, ..access });
            } else if access.card == Card::Object {
                if self.dirty.len() == MAX_DIRTY {
                    self.dirty.remove(0);
                }
                self.dirty.push(object);
            }
        }
        op.writes().into_iter().for_each(|alias| self.note_write(alias));
        true
    }
}
