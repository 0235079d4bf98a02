//! Loads and stores, with forwarding of what was last loaded or stored.

use cranelift_entity::packed_option::PackedOption;
use dewar_classfile::Kind;
use dewar_host::Word;
use smallvec::SmallVec;

use super::Builder;
use crate::fold::{Emit, Expression};
use crate::ir::{Access, Alias, Card, Effects, Facts, Graph, Op, Order, Pins, Type, Value};

/// A flow is copied at each branch, so it remembers only this many cells.
const MAX_CELLS: usize = 24;
const MAX_UNSHARED: usize = 4;

/// A memory operand.
#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    pub access: Access,
    /// Never an [`Op::Decode`].
    pub base: Value,
    pub index: PackedOption<Value>,
}

impl Cell {
    pub fn at(base: Value, kind: Kind, alias: Alias, offset: i32) -> Cell {
        Cell { access: Access::at(kind, alias, offset), base, index: None.into() }
    }

    pub fn word(base: Value, kind: Kind, alias: Alias, word: Word) -> Cell {
        Cell {
            access: Access { stored: word.stored, ..Access::at(kind, alias, word.offset) },
            base,
            index: None.into(),
        }
    }

    pub fn indexed(self, index: Value, stride: u32) -> Cell {
        let access = Access { indexed: true, scale: stride.ilog2() as u8, ..self.access };
        Cell { access, index: index.into(), ..self }
    }

    pub fn ordered(self, order: Order) -> Cell {
        Cell { access: Access { order, ..self.access }, ..self }
    }

    fn may_overlap(self, written: Cell, graph: &Graph) -> bool {
        let is_new = |base: Value| graph[base].op.is_allocation();
        let constant_index = |cell: Cell| graph.as_const(cell.index.expand()?);
        let are_other_objects = self.base != written.base && is_new(self.base) && is_new(written.base);
        let are_other_elements = self.access == written.access
            && matches!(self.access.alias, Alias::Element(_))
            && constant_index(self).zip(constant_index(written)).is_some_and(|(one, other)| one != other);
        self.access.alias.is_changed_by(written.access.alias) && !are_other_objects && !are_other_elements
    }
}

/// What one flow knows of mutable memory.
#[derive(Clone, Default)]
pub struct Memory {
    cells: Vec<(Cell, Value)>,
    /// An object allocated since the last safepoint. Stores into it need no card.
    pub newest: Option<Value>,
    /// New objects that no other thread can have seen yet.
    unshared: SmallVec<[Value; MAX_UNSHARED]>,
}

impl Memory {
    /// Forgets what `op` may change. A plain store is more exact about that itself.
    pub fn pass(&mut self, op: Op, args: &[Value]) {
        self.share(&args[usize::from(op.access().is_some())..]);
        if op.has(Effects::SAFEPOINT) {
            self.newest = None;
        }
        if let Some(written) = op.writes().filter(|_| !matches!(op, Op::Store(Access { order: Order::Plain, .. }))) {
            self.cells.retain(|(cell, _)| !cell.access.alias.is_changed_by(written));
        }
    }

    pub fn intersect(&mut self, other: &Memory) {
        self.cells.retain(|known| other.cells.iter().any(|also| also.1 == known.1 && also.0 == known.0));
        self.newest = self.newest.filter(|_| self.newest == other.newest);
        self.unshared.retain(|object| other.unshared.contains(object));
    }

    pub fn note_unshared(&mut self, object: Value) {
        if self.unshared.len() == MAX_UNSHARED {
            self.unshared.remove(0);
        }
        self.unshared.push(object);
    }

    /// These values go where they are not followed.
    pub fn share(&mut self, values: &[Value]) {
        self.unshared.retain(|object| !values.contains(object));
    }

    fn remember(&mut self, cell: Cell, value: Value) {
        if cell.access.order == Order::Plain {
            if self.cells.len() == MAX_CELLS {
                self.cells.remove(0);
            }
            self.cells.push((cell, value));
        }
    }
}

impl Builder<'_> {
    pub(super) fn element(&self, array: Value, kind: Kind, index: Value) -> Cell {
        let kind = if kind == Kind::Boolean { Kind::Byte } else { kind };
        Cell::at(array, kind, Alias::Element(kind), self.abi.objects.array_base(kind)).indexed(index, kind.size())
    }

    /// Adds a memory operation as it is.
    pub(super) fn operate(&mut self, op: Op, ty: Type, cell: Cell, operands: &[Value]) -> Value {
        let is_scaled = cell.access.scale > 0 && self.graph[cell.base].ty == Type::Ref;
        let base = if is_scaled { self.emit(Op::Decode, Type::Address, &[cell.base]) } else { cell.base };
        let args: SmallVec<[Value; 4]> =
            [base].into_iter().chain(cell.index.expand()).chain(operands.iter().copied()).collect();
        self.append(op, ty, &args)
    }

    /// For the leaf call that follows.
    pub(super) fn address_of(&mut self, cell: Cell) -> Value {
        self.operate(Op::AddressOf(cell.access), Type::Long, cell, &[])
    }

    /// A load of type `ty`, unless its value is at hand. `pins` runs before a new load, and `describe` after it.
    pub(super) fn load_with(
        &mut self,
        ty: Type,
        cell: Cell,
        pins: impl FnOnce(&mut Self) -> Pins,
        describe: impl FnOnce(&mut Self, Value),
    ) -> Value {
        let make = |this: &mut Self| {
            let pins = pins(this);
            let load = this.operate(Op::Load(cell.access), ty, cell, &[]);
            this.graph[load].pins = pins;
            describe(this, load);
            load
        };
        if cell.access.alias.is_immutable() {
            return self.numbered(Expression::new(Op::Load(cell.access), ty, &[cell.base]), make);
        }
        if let Some(&(_, value)) =
            self.flow.memory.cells.iter().find(|(known, _)| known.base == cell.base && *known == cell)
        {
            // The array may have been cast since its element was first read.
            if cell.access.alias == Alias::Element(Kind::Reference) {
                self.known.tested.insert(value);
            }
            return value;
        }
        let load = make(self);
        self.flow.memory.remember(cell, load);
        load
    }

    /// A load that relies on everything before it.
    pub(super) fn load_here(&mut self, ty: Type, cell: Cell) -> Value {
        self.load_with(ty, cell, |this| Pins { bounds: this.pin_here(), ..Pins::default() }, |_, _| ())
    }

    /// The access with the card that storing `value` must dirty.
    pub(super) fn with_card(&self, cell: Cell, value: Value) -> Access {
        let logs = self.abi.barriers.logs_references;
        let needs_card = cell.access.kind.is_reference()
            && (logs || self.graph.as_const(value).is_none())
            && self.flow.memory.newest != Some(cell.base);
        let is_instance_field = matches!(cell.access.alias, Alias::Field(_)) && self.graph[cell.base].ty == Type::Ref;
        let card = if is_instance_field && !logs { Card::Object } else { Card::Cell };
        Access { card: if needs_card { card } else { Card::None }, ..cell.access }
    }

    pub(super) fn store(&mut self, cell: Cell, value: Value) {
        // Nobody can tell when it happened until a later store shares the object, and stores keep their order.
        let is_private = cell.base != value && self.flow.memory.unshared.contains(&cell.base);
        let cell = if is_private && cell.access.order == Order::Volatile { cell.ordered(Order::Plain) } else { cell };
        let kind = cell.access.kind;
        // A narrow store truncates by itself.
        let stored = match self.graph[value].op {
            _ if kind == Kind::Boolean => self.narrow(kind, value),
            Op::Narrow(narrowed) if narrowed.size() >= kind.size() => self.graph.args(value)[0],
            _ => value,
        };
        self.operate(Op::Store(self.with_card(cell, value)), Type::Void, cell, &[stored]);
        self.flow.memory.cells.retain(|(known, _)| !known.may_overlap(cell, &self.graph));
        if kind.on_stack() == kind || self.fits(kind, value) {
            self.flow.memory.remember(cell, value);
        }
    }

    /// The pins for a load from an object that has been checked for null, and whose class the verifier vouches for.
    pub(super) fn object_pins(&mut self, object: Value, proves_class: impl Fn(&Self, Facts) -> bool) -> Pins {
        let non_null = match self.prove(object, |facts| facts.non_null) {
            Some(reason) => self.pin(reason),
            None => self.pin_here(),
        };
        let class = match self.prove(object, |facts| proves_class(self, facts)) {
            Some(reason) => self.pin(reason),
            None => self.pin_verified_class(object),
        };
        Pins { non_null, class, bounds: None.into() }
    }

    /// The class record of an object that is not null.
    pub(super) fn class_of(&mut self, object: Value) -> Value {
        if let Facts { class: Some(class), exact: true, .. } = self.facts(object) {
            return self.record(class);
        }
        let cell = Cell::at(object, Kind::Int, Alias::Class, self.abi.objects.class);
        self.load_with(Type::Record, cell, |this| this.object_pins(object, |_, _| true), |_, _| ())
    }

    /// Something that every class record has.
    pub(super) fn record_field(&mut self, ty: Type, record: Value, word: Word) -> Value {
        let cell = Cell::word(record, ty.kind(), Alias::Immutable, word);
        self.load_with(ty, cell, |_| Pins::default(), |_, _| ())
    }
}
