//! Where paths meet: phis for the fields that differ, and phis that are objects themselves.

use dewar_classfile::Kind;
use dewar_host::VirtualObject;
use smallvec::SmallVec;

use super::{Edit, Simulation, Slot, held};
use crate::ir::{Block, Op, Type, Value};
use crate::passes::escape::{ObjectSet, members, set_of};

/// What a slot was taken to hold at a loop's header.
pub(super) struct Carried {
    header: Block,
    slot: usize,
    /// A phi that still lacks its arguments, or else an object, which the loop had better not replace.
    value: Value,
}

impl Simulation<'_> {
    /// Sets the contents for the start of a block. Only the objects that exist there have any.
    pub(super) fn enter(&mut self, block: Block) {
        let (shape, preds) = (self.shape, &self.graph[block].preds);
        let is_forward = |pred: &Block| !shape.order.is_retreating(*pred, block);
        let Some(first) = preds.iter().position(is_forward) else { return };
        self.merged[block] = preds.iter().copied().filter(is_forward).fold(0, |set, pred| set | self.merged[pred]);
        if preds.len() == 1 && self.graph[block].phis.is_empty() {
            return self.contents.clone_from(&self.at_end[preds[0]]);
        }
        let is_header = shape.loops.headed_by(block).is_some();
        let older = self.defined_before(block);
        let mut existing = older;
        for (phi, object) in self.object_phis(block) {
            let inputs = self.adopt_inputs(phi, object);
            self.merged[block] |= inputs;
            existing |= 1 << object;
        }
        // Any other is defined again before it is seen.
        self.merged[block] &= older;
        self.looped |= if is_header { existing } else { 0 };
        self.contents.resize(self.slots.len(), None.into());
        for slot in 0..self.slots.len() {
            if existing & 1 << self.slots[slot].object != 0 {
                let value = if is_header { self.carry(block, first, slot) } else { self.merge(block, slot) };
                self.contents[slot] = value.into();
            }
        }
    }

    fn defined_before(&self, block: Block) -> ObjectSet {
        let is_above = |home: Block| home != block && self.shape.dominators.dominates(home, block);
        let home = |index: usize| self.graph[self.objects[index].allocation].block.expand();
        set_of(members(self.local).filter(|&index| home(index).is_some_and(is_above)))
    }

    /// The phis of a block that are taken for objects.
    fn object_phis(&self, block: Block) -> SmallVec<[(Value, usize); 2]> {
        self.graph[block].phis.iter().filter_map(|&phi| Some((phi, self.object(phi)?))).collect()
    }

    /// Gives a phi the slots of its inputs, and gives the inputs.
    fn adopt_inputs(&mut self, phi: Value, object: usize) -> ObjectSet {
        let inputs = self.objects_among_args(phi);
        if self.objects[object].may_have_stand_in {
            self.add_slot(Slot { object, offset: VirtualObject::HAS_STAND_IN, kind: Kind::Int });
            self.add_slot(Slot { object, offset: VirtualObject::STAND_IN, kind: Kind::Reference });
        }
        for number in 0..self.slots.len() {
            if inputs & 1 << self.slots[number].object != 0 {
                self.add_slot(Slot { object, ..self.slots[number] });
            }
        }
        inputs
    }

    /// What a slot holds along the edge from predecessor `index`. For a phi of `block`, that is in the phi's input.
    fn arriving(&mut self, block: Block, index: usize, number: usize) -> Value {
        let slot = self.slots[number];
        let owner = self.objects[slot.object].allocation;
        let input = (self.graph[owner].block == block.into()).then(|| self.graph.args(owner)[index]);
        let source = match input.map(|input| (input, self.object(input))) {
            None => Some(number),
            Some((_, Some(object))) => self.number(Slot { object, ..slot }),
            Some((input, None)) if slot.offset == VirtualObject::STAND_IN => return input,
            Some(_) if slot.offset == VirtualObject::HAS_STAND_IN => return self.graph.int(1),
            Some(_) => None,
        };
        let contents = &self.at_end[self.graph[block].preds[index]];
        source.and_then(|source| held(contents, source)).unwrap_or_else(|| self.zero(slot.kind))
    }

    fn incoming(&mut self, block: Block, slot: usize) -> SmallVec<[Value; 4]> {
        (0..self.graph[block].preds.len()).map(|index| self.arriving(block, index, slot)).collect()
    }

    fn new_phi(&mut self, block: Block, slot: usize, inputs: &[Value]) -> Value {
        let phi = self.graph.add(Op::Phi, Type::of(self.slots[slot].kind), inputs);
        self.graph[phi].block = block.into();
        self.edits.push(Edit::List(phi));
        phi
    }

    fn merge(&mut self, block: Block, slot: usize) -> Value {
        let inputs = self.incoming(block, slot);
        if inputs.iter().all(|&input| input == inputs[0]) {
            return inputs[0];
        }
        inputs.iter().for_each(|&input| self.escape(input));
        self.new_phi(block, slot, &inputs)
    }

    fn carry(&mut self, header: Block, entry: usize, slot: usize) -> Value {
        let first = self.arriving(header, entry, slot);
        let value = if self.object(first).is_some() { first } else { self.new_phi(header, slot, &[]) };
        self.carried.push(Carried { header, slot, value });
        value
    }

    pub(super) fn close_loops(&mut self) {
        for Carried { header, slot, value } in std::mem::take(&mut self.carried) {
            let inputs = self.incoming(header, slot);
            if self.object(value).is_none() {
                self.graph.set_args(value, &inputs);
            }
            if inputs.iter().any(|&input| input != value) {
                inputs.iter().for_each(|&input| self.escape(input));
            }
        }
    }

    /// Once every input is known. An object's identity passes to one phi at most.
    pub(super) fn check_phis(&mut self, block: Block) {
        for index in 0..self.graph[block].preds.len() {
            let pred = self.graph[block].preds[index];
            let mut merged = self.merged[pred];
            for position in 0..self.graph[block].phis.len() {
                let phi = self.graph[block].phis[position];
                let input = self.graph.args(phi)[index];
                match (self.object(phi), self.object(input)) {
                    (Some(object), Some(source)) if merged & 1 << source == 0 && self.link(object, source) => {
                        merged |= 1 << source;
                    }
                    (Some(object), None) if self.objects[object].may_have_stand_in => {}
                    _ => [phi, input].into_iter().for_each(|value| self.escape(value)),
                }
            }
            // The next trip may see an object from before the loop.
            if self.shape.order.is_retreating(pred, block) {
                self.escape_all(merged & !self.merged[block] & self.defined_before(block));
            }
        }
        for (phi, object) in self.object_phis(block) {
            self.adopt_inputs(phi, object);
        }
    }

    /// Ties the fates of a phi and its input, and tells whether the one can stand for the other.
    fn link(&mut self, phi: usize, input: usize) -> bool {
        self.holds[phi] |= 1 << input;
        self.holds[input] |= 1 << phi;
        let (both, [one, other]) = (1 << phi | 1 << input, [phi, input].map(|index| self.objects[index]));
        (one.class, one.elements) == (other.class, other.elements) && self.local & both == both
    }
}
