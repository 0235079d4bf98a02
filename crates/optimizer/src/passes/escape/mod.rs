//! Escape analysis: an object that only this code ever touches is not allocated. Its fields become values, its
//! locking goes, and frame states describe it so that deoptimization can make it after all.
//!
//! A phi of objects of one class is an object too, provided that nothing else refers to its inputs after the merge.
//! If only frame states use it, some inputs may be references of any other kind, such as boxes from a cache. They
//! become its [stand-in](dewar_host::VirtualObject::STAND_IN).
//!
//! A quick scan rules out most allocations. A [`Simulation`] then follows the fields of the others through the graph,
//! and is run again without those that turn out to escape. The edits of the last run are carried out.

mod simulation;

use cranelift_entity::SecondaryMap;
use dewar_classfile::Kind;
use dewar_host::{ClassId, Home, Host};
use rustc_hash::FxHashMap;

use self::simulation::{Edit, Simulation};
use super::{Shape, Unit, dead};
use crate::ir::{Access, Alias, Cond, Graph, Op, Type, Value};

/// Every frame state that holds an array lists its elements.
const MAX_ELEMENTS: i64 = 16;
const MAX_RUNS: usize = 12;

/// Objects, by their index.
type ObjectSet = u128;

/// An allocation that may be removed, or a phi of such objects.
#[derive(Clone, Copy)]
struct Object {
    allocation: Value,
    class: ClassId,
    /// An array's element kind and length.
    elements: Option<(Kind, u32)>,
    /// A phi of which nothing but frame states makes use.
    may_have_stand_in: bool,
}

pub(super) fn run(unit: &mut Unit) -> bool {
    // A phi that lets an object escape may be there only for the frame state of an allocation that has just gone.
    let changed = remove_objects(unit);
    if changed {
        dead::run(unit);
        remove_objects(unit);
    }
    changed
}

fn remove_objects(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let (graph, host) = (&mut *unit.graph, unit.host);
    let objects = candidates(graph, &shape, host.target().abi().has_stand_ins && unit.options.is_enabled("stand-ins"));
    if objects.is_empty() || shape.loops.has_irreducible {
        return false;
    }
    let mut simulation = Simulation::new(graph, host, &shape, &objects);
    if !(0..MAX_RUNS).any(|_| simulation.run()) {
        return false;
    }
    let (removed, edits) = simulation.finish();
    if removed != 0 {
        edits.into_iter().for_each(|edit| apply(graph, edit));
        make_virtual(graph, members(removed).map(|index| &objects[index]));
    }
    removed != 0
}

fn members(mut set: ObjectSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

fn set_of(objects: impl Iterator<Item = usize>) -> ObjectSet {
    objects.fold(0, |set, index| set | 1 << index)
}

impl Object {
    fn of(graph: &Graph, allocation: Value) -> Option<Object> {
        match (graph[allocation].op, graph.args(allocation)) {
            (Op::New(class), _) => Some(Object { allocation, class, elements: None, may_have_stand_in: false }),
            (Op::NewArray(kind), &[record, length]) => {
                let length = graph.as_const(length).filter(|length| (0..=MAX_ELEMENTS).contains(length))?;
                let kind = if kind == Kind::Boolean { Kind::Byte } else { kind };
                Some(Object {
                    allocation,
                    class: graph.as_class(record)?,
                    elements: Some((kind, length as u32)),
                    may_have_stand_in: false,
                })
            }
            _ => None,
        }
    }

    /// The offset of the field or element that an access is to, if it is to just one that this object has.
    fn offset(&self, host: &dyn Host, access: Access, index: Option<i64>) -> Option<u32> {
        match (access.alias, self.elements) {
            (Alias::Field(id), None) if !access.indexed => {
                let field = host.field(id);
                let is_whole = field.kind == access.kind && field.offset == access.offset && !field.is_weak;
                (is_whole && host.is_subtype(self.class, field.holder)).then_some(access.offset as u32)
            }
            (Alias::Element(_), Some((kind, length))) => {
                let is_whole = access.kind == kind
                    && access.offset == host.target().abi().objects.array_base(kind)
                    && 1 << access.scale == kind.size();
                let index = index.filter(|index| is_whole && (0..length.into()).contains(index))?;
                Some(access.offset as u32 + index as u32 * kind.size())
            }
            _ => None,
        }
    }
}

/// Whether an instruction can do without the object that is its argument number `position`.
fn is_harmless(op: Op, position: usize) -> bool {
    match op {
        Op::Load(_) | Op::Store(_) | Op::Decode | Op::Lock | Op::Unlock | Op::KeepAlive => true,
        Op::Branch(cond) | Op::Guard(cond, _) | Op::Select(cond) => position < 2 && matches!(cond, Cond::Eq | Cond::Ne),
        _ => false,
    }
}

/// The allocations that no direct use lets escape.
fn candidates(graph: &Graph, shape: &Shape, allows_stand_ins: bool) -> Vec<Object> {
    let instructions = || shape.order.blocks.iter().flat_map(|&block| graph.instructions(block));
    let (mut objects, mut numbers) = (Vec::<Object>::new(), FxHashMap::<Value, usize>::default());
    for value in instructions() {
        let merged = || {
            let is_phi = graph[value].op == Op::Phi && graph[value].ty == Type::Ref;
            let first = *graph.args(value).iter().take_while(|_| is_phi).find_map(|arg| numbers.get(arg))?;
            Some(Object { allocation: value, ..objects[first] })
        };
        if let Some(object) = Object::of(graph, value).or_else(merged) {
            numbers.insert(value, objects.len());
            objects.push(object);
        }
    }
    if objects.is_empty() {
        return objects;
    }
    let mut escapes = SecondaryMap::<Value, bool>::with_capacity(graph.nodes.len());
    let mut is_argument = SecondaryMap::<Value, bool>::with_capacity(graph.nodes.len());
    for value in instructions() {
        let (op, args) = (graph[value].op, graph.args(value));
        for (position, &arg) in args.iter().enumerate() {
            is_argument[arg] = true;
            // A base that is loaded may be an object that another one holds.
            let may_be_removed = |base: Value| matches!(graph[base].op, Op::Load(_)) || numbers.contains_key(&base);
            let is_published = matches!(op, Op::Store(_)) && position > 0 && !may_be_removed(graph.object_of(args[0]));
            let is_merged = op == Op::Phi && numbers.contains_key(&value);
            escapes[graph.object_of(arg)] |= is_published || !is_harmless(op, position) && !is_merged;
        }
    }
    for object in &mut objects {
        let value = object.allocation;
        object.may_have_stand_in = allows_stand_ins && graph[value].op == Op::Phi && !is_argument[value];
        let is_foreign = |arg: &Value| !numbers.contains_key(arg);
        escapes[value] |=
            graph[value].op == Op::Phi && !object.may_have_stand_in && graph.args(value).iter().any(is_foreign);
    }
    // A phi is of no use without an input to remove.
    let is_useful = |value: Value| {
        graph[value].op != Op::Phi || graph.args(value).iter().any(|&arg| numbers.contains_key(&arg) && !escapes[arg])
    };
    objects.retain(|object| !escapes[object.allocation] && is_useful(object.allocation));
    objects.truncate(ObjectSet::BITS as usize);
    objects
}

fn apply(graph: &mut Graph, edit: Edit) {
    match edit {
        Edit::Replace(old, new) => graph.replace(old, new),
        // Nothing uses it, and what is replaced leaves its block.
        Edit::Remove(value) => {
            let nothing = graph.null();
            graph.replace(value, nothing);
        }
        Edit::Narrow(load, op, stored) => {
            (graph[load].op, graph[load].pins) = (op, Default::default());
            graph.set_args(load, &[stored]);
        }
        Edit::Compare(instruction, are_same) => {
            let operands = [graph.int(0), graph.int((!are_same).into())];
            graph.args_mut(instruction)[..2].copy_from_slice(&operands);
        }
        Edit::List(phi) => {
            let block = graph[phi].block.expect("a field's phi names its block");
            graph[block].phis.push(phi);
        }
        Edit::Describe(instruction, fields) => {
            let shared = graph[instruction].state.expect("only a frame state describes objects");
            let own = graph.states.push(graph[shared].clone());
            graph.set_virtual_fields(own, fields);
            graph[instruction].state = own.into();
        }
    }
}

fn make_virtual<'a>(graph: &mut Graph, objects: impl Iterator<Item = &'a Object>) {
    for &Object { allocation, class, elements, .. } in objects {
        let identity =
            graph.add(Op::Virtual { class, length: elements.map_or(0, |(_, length)| length) }, Type::Ref, &[]);
        graph.replace(allocation, identity);
    }
    graph.apply_replacements();
    for state in graph.states.keys() {
        for index in 0..graph.entries(state).len() {
            let entry = graph.entries(state)[index];
            if let (Home::Monitor(depth), Op::Virtual { .. }) = (entry.home, graph[entry.value].op) {
                graph.entries_mut(state)[index].home = Home::ElidedMonitor(depth);
            }
        }
    }
}
