//! Follows the fields of objects that are taken not to escape, and finds out which of them do.

mod merges;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use dewar_classfile::Kind;
use dewar_host::{Host, Symbol, VirtualObject};

use self::merges::Carried;
use super::{Object, ObjectSet, is_harmless, members, set_of};
use crate::ir::{Access, Alias, Block, Graph, Op, StateId, Type, Value, VirtualField};
use crate::passes::Shape;
use crate::passes::edit::narrowing;

/// What removing the objects takes.
pub enum Edit {
    Replace(Value, Value),
    Remove(Value),
    /// A load becomes this operation on what was stored.
    Narrow(Value, Op, Value),
    /// A test's arguments are, or are not, the same object.
    Compare(Value, bool),
    /// A new phi joins its block.
    List(Value),
    /// What the objects in an instruction's frame state hold.
    Describe(Value, Vec<VirtualField>),
}

/// A field or element to which something is stored.
#[derive(Clone, Copy, PartialEq)]
struct Slot {
    object: usize,
    offset: u32,
    kind: Kind,
}

/// By slot. What is empty or past the end is zero.
type Contents = Vec<PackedOption<Value>>;

pub struct Simulation<'a> {
    graph: &'a mut Graph,
    host: &'a dyn Host,
    shape: &'a Shape,
    objects: &'a [Object],
    slots: Vec<Slot>,
    /// The objects that are not known to escape.
    local: ObjectSet,
    // The rest belongs to the current run.
    /// Whether it has relied on something that turned out to be false.
    is_spoiled: bool,
    /// The object that a value is, or is the address of.
    object_of: SecondaryMap<Value, Option<u8>>,
    /// What a load from an object gives.
    loaded: SecondaryMap<Value, PackedOption<Value>>,
    contents: Contents,
    at_end: SecondaryMap<Block, Contents>,
    /// The objects that have flowed into a phi on some path to a block, and so must not be seen again.
    merged: SecondaryMap<Block, ObjectSet>,
    /// The objects that were allocated before some loop that has been entered.
    looped: ObjectSet,
    carried: Vec<Carried>,
    /// For each object, those that escape with it: the ones that it has held, or has been merged with.
    holds: Vec<ObjectSet>,
    in_frames: SecondaryMap<StateId, Option<ObjectSet>>,
    edits: Vec<Edit>,
}

impl<'a> Simulation<'a> {
    pub(super) fn new(graph: &'a mut Graph, host: &'a dyn Host, shape: &'a Shape, objects: &'a [Object]) -> Self {
        Simulation {
            graph,
            host,
            shape,
            objects,
            slots: Vec::new(),
            local: ObjectSet::MAX >> (ObjectSet::BITS as usize - objects.len()),
            is_spoiled: false,
            object_of: SecondaryMap::new(),
            loaded: SecondaryMap::new(),
            contents: Contents::new(),
            at_end: SecondaryMap::new(),
            merged: SecondaryMap::new(),
            looped: 0,
            carried: Vec::new(),
            holds: vec![0; objects.len()],
            in_frames: SecondaryMap::new(),
            edits: Vec::new(),
        }
    }

    /// The objects to remove, and how.
    pub fn finish(self) -> (ObjectSet, Vec<Edit>) {
        (self.local, self.edits)
    }

    /// Tells whether the outcome stands.
    pub fn run(&mut self) -> bool {
        (self.is_spoiled, self.looped) = (false, 0);
        self.object_of.clear();
        self.loaded.clear();
        self.in_frames.clear();
        self.edits.clear();
        for index in members(self.local) {
            self.object_of[self.objects[index].allocation] = Some(index as u8);
        }
        for &block in &self.shape.order.blocks {
            self.enter(block);
            for position in 0..self.graph[block].body.len() {
                self.visit(self.graph[block].body[position]);
            }
            self.at_end[block] = std::mem::take(&mut self.contents);
        }
        self.close_loops();
        self.shape.order.blocks.iter().for_each(|&block| self.check_phis(block));
        !self.is_spoiled || self.local == 0
    }

    fn object(&self, value: Value) -> Option<usize> {
        self.object_of[value].map(usize::from)
    }

    fn escape(&mut self, value: Value) {
        let mut escaping = self.object(value).map_or(0, |index| 1 << index);
        while escaping & self.local != 0 {
            (self.local, self.is_spoiled) = (self.local & !escaping, true);
            escaping = members(escaping).fold(0, |held, index| held | self.holds[index]);
        }
    }

    fn escape_arguments(&mut self, instruction: Value, at: impl Fn(usize) -> bool) {
        for position in (0..self.graph.args(instruction).len()).filter(|&position| at(position)) {
            self.escape(self.graph.args(instruction)[position]);
        }
    }

    fn zero(&mut self, kind: Kind) -> Value {
        self.graph.constant(Type::of(kind), 0)
    }

    fn number(&self, slot: Slot) -> Option<usize> {
        self.slots.iter().position(|&other| other == slot)
    }

    fn add_slot(&mut self, slot: Slot) -> usize {
        self.number(slot).unwrap_or_else(|| {
            // A loop that has been entered lacks the phi for it.
            self.is_spoiled |= self.looped & 1 << slot.object != 0;
            self.slots.push(slot);
            self.slots.len() - 1
        })
    }

    fn objects_among_args(&self, instruction: Value) -> ObjectSet {
        set_of(self.graph.args(instruction).iter().filter_map(|&arg| self.object(arg)))
    }

    fn escape_all(&mut self, objects: ObjectSet) {
        members(objects).for_each(|index| self.escape(self.objects[index].allocation));
    }

    /// Notes that an instruction can reach these objects.
    fn see(&mut self, instruction: Value, objects: ObjectSet) {
        let merged = self.graph[instruction].block.map(|block| self.merged[block]);
        self.escape_all(objects & merged.unwrap_or_default());
    }

    fn visit(&mut self, value: Value) {
        let op = self.graph[value].op;
        let used = self.objects_among_args(value);
        self.see(value, used);
        if self.object(value).is_some() || used != 0 && self.visit_use(value, op) {
            return;
        }
        if let Some(state) = self.graph[value].state.expand() {
            self.describe(value, state);
        }
    }

    /// Tells whether the instruction goes.
    fn visit_use(&mut self, value: Value, op: Op) -> bool {
        let first = self.graph.args(value)[0];
        let edit = match (op, self.object(first)) {
            (Op::Load(access), Some(index)) => self.load(value, access, index),
            (Op::Store(access), Some(index)) => self.store(value, access, index),
            (Op::Decode, _) => {
                self.object_of[value] = self.object_of[first];
                Some(Edit::Remove(value))
            }
            (Op::Lock | Op::Unlock | Op::KeepAlive, _) => Some(Edit::Remove(value)),
            (Op::Branch(_) | Op::Guard(..) | Op::Select(_), _) => {
                let [a, b] = [0, 1].map(|position| self.object(self.graph.args(value)[position]));
                if a.is_some() || b.is_some() {
                    self.edits.push(Edit::Compare(value, a == b));
                }
                self.escape_arguments(value, |position| !is_harmless(op, position));
                return false;
            }
            _ => None,
        };
        let goes = edit.is_some();
        self.edits.extend(edit);
        self.escape_arguments(value, |_| !goes);
        goes
    }

    /// What `value` will be once the edits so far are made.
    fn resolved(&self, value: Value) -> Value {
        self.loaded[value].expand().unwrap_or(value)
    }

    fn slot(&self, instruction: Value, access: Access, object: usize) -> Option<Slot> {
        let index = access.indexed.then(|| self.graph.as_const(self.resolved(self.graph.args(instruction)[1])));
        let offset = self.objects[object].offset(self.host, access, index.flatten())?;
        Some(Slot { object, offset, kind: access.kind })
    }

    fn load(&mut self, load: Value, access: Access, object: usize) -> Option<Edit> {
        let result = match access.alias {
            Alias::Class => self.graph.symbol(Symbol::Class(self.objects[object].class)),
            Alias::Length => self.graph.int(self.objects[object].elements?.1 as i32),
            _ => {
                let slot = self.slot(load, access, object)?;
                self.number(slot).and_then(|slot| held(&self.contents, slot)).unwrap_or_else(|| self.zero(access.kind))
            }
        };
        if self.graph[result].ty != self.graph[load].ty {
            return None;
        }
        if let Some(op) = narrowing(access.kind) {
            return Some(Edit::Narrow(load, op, result));
        }
        (self.loaded[load], self.object_of[load]) = (result.into(), self.object_of[result]);
        Some(Edit::Replace(load, result))
    }

    fn store(&mut self, store: Value, access: Access, object: usize) -> Option<Edit> {
        let slot = self.slot(store, access, object)?;
        let stored = self.resolved(self.graph.args(store)[access.address_args()]);
        if self.graph[stored].ty != Type::of(slot.kind) {
            return None;
        }
        let number = self.add_slot(slot);
        self.contents.resize(self.slots.len(), None.into());
        self.contents[number] = stored.into();
        self.holds[object] |= self.object(stored).map_or(0, |held| 1 << held);
        if self.local & 1 << object == 0 {
            self.escape(stored);
        }
        Some(Edit::Remove(store))
    }

    fn objects_in_frames(&mut self, frame: StateId) -> ObjectSet {
        if let Some(known) = self.in_frames[frame] {
            return known;
        }
        let callers = self.graph[frame].caller.map_or(0, |caller| self.objects_in_frames(caller));
        let own = self.graph.entries(frame).iter().filter_map(|entry| self.object(entry.value));
        let all = set_of(own) | callers;
        self.in_frames[frame] = Some(all);
        all
    }

    fn describe(&mut self, instruction: Value, state: StateId) {
        let earlier = self.graph.virtual_fields(state).iter().filter_map(|field| self.object(field.value));
        let mut reached = set_of(earlier) | self.objects_in_frames(state);
        if reached == 0 {
            return;
        }
        let (mut fields, mut described) = (self.graph.virtual_fields(state).to_vec(), 0);
        while let Some(index) = members(reached & !described).next() {
            described |= 1 << index;
            for (number, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.object == index) {
                if let Some(value) = held(&self.contents, number).filter(|&v| self.graph.as_const(v) != Some(0)) {
                    let object = self.objects[index].allocation;
                    fields.push(VirtualField { object, offset: slot.offset, kind: slot.kind, value });
                    reached |= self.object(value).map_or(0, |held| 1 << held);
                }
            }
        }
        self.see(instruction, reached);
        // The runtime takes a stand-in for a real object.
        fields
            .iter()
            .filter(|field| field.offset == VirtualObject::STAND_IN)
            .for_each(|field| self.escape(field.value));
        self.edits.push(Edit::Describe(instruction, fields));
    }
}

fn held(contents: &Contents, slot: usize) -> Option<Value> {
    contents.get(slot)?.expand()
}
