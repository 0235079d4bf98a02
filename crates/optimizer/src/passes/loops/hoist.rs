//! Moves what is the same on every trip to the loop's preheader: pure values, loads, and guards, which become
//! predicates there.

use dewar_classfile::Kind;
use dewar_host::{ClassId, Host};

use super::Region;
use super::writes::Writes;
use crate::fold;
use crate::ir::{Access, Alias, Block, Effects, Facts, Graph, Op, Order, Type, Value};
use crate::passes::Unit;
use crate::passes::edit::Cursor;

/// An instruction that runs less often for each entry to the loop is cheaper where it is.
const MIN_RUNS: f32 = 1.4;

pub(in crate::passes) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let (graph, host) = (&mut *unit.graph, unit.host);
    let writes = Writes::of_loops(graph, &shape);
    for id in shape.loops.loops.keys() {
        let Some(region) = Region::new(graph, &shape, id) else { continue };
        let hoister = Hoister { host, region, writes: &writes[id] };
        for block in region.own_blocks() {
            if region.runs(graph, block) > MIN_RUNS {
                hoister.visit_block(graph, block);
            }
        }
    }
    // The clean-up may now drop the range checks that it has kept so that their loads could move.
    unit.awaits_hoisting = false;
    !shape.loops.loops.is_empty()
}

struct Hoister<'a> {
    host: &'a dyn Host,
    region: Region<'a>,
    writes: &'a Writes,
}

impl Hoister<'_> {
    fn visit_block(&self, graph: &mut Graph, block: Block) {
        let mut body = std::mem::take(&mut graph[block].body);
        // An anchor that no guard or branch of the loop precedes stands for what the preheader knows too.
        let mut is_unconditional = block == self.region.header;
        body.retain(|&mut value| {
            let moves = self.prepare(graph, block, value, is_unconditional);
            if moves {
                Cursor::at_end(graph, self.region.preheader).place(value);
            }
            is_unconditional &= moves || !graph[value].op.has(Effects::REQUIRED);
            !moves
        });
        graph[block].body = body;
    }

    /// Readies an instruction for the preheader, if it may go there.
    fn prepare(&self, graph: &mut Graph, block: Block, value: Value, is_unconditional: bool) -> bool {
        let is_invariant = |input| self.region.is_invariant(graph, input);
        if !graph.args(value).iter().copied().chain(graph[value].pins.iter()).all(is_invariant) {
            return false;
        }
        match graph[value].op {
            Op::Guard(cond, reason) => {
                self.region.predicate(graph, self.host, block, reason).is_some_and(|predicate| {
                    (graph[value].op, graph[value].state) = (Op::Guard(cond, predicate.reason), predicate.state.into());
                    true
                })
            }
            Op::Load(access) => {
                let is_safe = is_unconditional || self.is_safe_behind_pins(graph, value, access);
                if access.order != Order::Plain || !is_safe {
                    return false;
                }
                if self.writes.changes(access.alias) {
                    self.load_first_value(graph, value, access);
                    return false;
                }
                if !is_unconditional && access.alias == Alias::Element(Kind::Reference) {
                    graph[value].facts = self.element_facts(graph, value);
                }
                true
            }
            Op::Anchor | Op::Div | Op::Rem if is_unconditional => true,
            Op::Div => graph[value].ty.is_float(),
            op => op.is_pure(),
        }
    }

    /// Copies the load of a field that the loop updates, so that the reuse of loads can keep the field in a phi.
    fn load_first_value(&self, graph: &mut Graph, load: Value, access: Access) {
        let (node, base) = (graph[load], graph.args(load)[0]);
        if self.writes.carries(base, access.alias) && !access.indexed {
            let copy = graph.add(node.op, node.ty, &[base]);
            (graph[copy].pins, graph[copy].facts) = (node.pins, node.facts);
            Cursor::at_end(graph, self.region.preheader).place(copy);
        }
    }

    /// Whether the base's own facts still vouch for what no pin does.
    fn is_safe_behind_pins(&self, graph: &Graph, load: Value, access: Access) -> bool {
        let (base, pins) = (graph.object_of(graph.args(load)[0]), graph[load].pins);
        if graph[base].ty != Type::Ref {
            // Of all the words of a class record, only the mirror is there whatever checks have shown.
            let is_mirror =
                access.alias == Alias::Immutable && access.offset == self.host.target().abi().records.mirror.offset;
            let is_class = graph[base].op.access().is_some_and(|access| access.alias == Alias::Class);
            return pins.bounds.is_some() || graph[base].op.has(Effects::FLOATING) || is_class && is_mirror;
        }
        let Facts { class, non_null, .. } = graph[base].facts;
        let has_memory = |class: ClassId| match access.alias {
            Alias::Field(field) => {
                let field = self.host.field(field);
                field.flags.is_static() || self.host.is_subtype(class, field.holder)
            }
            Alias::Length => self.host.class(class).element.is_some(),
            alias => self.host.class(class).element.is_some_and(|(kind, _)| Alias::of_elements(kind) == alias),
        };
        let has_class = access.alias == Alias::Class || pins.class.is_some() || class.is_some_and(has_memory);
        let is_in_bounds = !access.indexed || pins.bounds.is_some() || self.is_always_in_bounds(graph, base, load);
        (non_null || pins.non_null.is_some()) && has_class && is_in_bounds
    }

    /// Whether the index's range keeps it inside a constant array. The range that spared the load its check may be lost:
    /// a length, for one, gives way to the number that its array was made with, which is negative where that throws.
    fn is_always_in_bounds(&self, graph: &Graph, array: Value, load: Value) -> bool {
        let Op::Object(array) = graph[array].op else { return false };
        let indices = fold::range(graph, graph.args(load)[1]);
        self.host.array_length(array).is_some_and(|length| indices.min >= 0 && indices.max < length.into())
    }

    /// An element's facts may rest on a test of the array that it is about to pass.
    fn element_facts(&self, graph: &Graph, load: Value) -> Facts {
        let array = graph.object_of(graph.args(load)[0]);
        let pinned = || graph.as_class(graph.test_of(graph[load].pins.class.expand()?)?.b);
        let component = |class: ClassId| self.host.class(class).element.map(|(_, component)| component);
        let class = graph[array].facts.class.and_then(component).or_else(|| component(pinned()?));
        Facts { class, exact: class.is_some_and(|class| self.host.class(class).is_leaf), non_null: false }
    }
}
