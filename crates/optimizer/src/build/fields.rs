//! Fields, class initialization and `new`.

use dewar_classfile::{FieldType, Kind};
use dewar_host::abi::Helper;
use dewar_host::{Assumption, ClassId, FieldId, FieldInfo, MethodHints, MethodId, RecordByte, Symbol, TrapReason};

use super::knowledge::Reason;
use super::memory::Cell;
use super::scope::Scope;
use super::{Builder, Step, profile};
use crate::fold::Test;
use crate::ir::{Alias, Cond, Facts, Op, Order, Pins, Type, Value};

impl Builder<'_> {
    pub(super) fn get_field(&mut self, is_static: bool) -> Step<()> {
        let id = self.resolved(self.host.resolved_field(self.scope.method, self.scope.bci))?;
        let field = self.host.field(id);
        let base = self.field_base(id, &field, is_static)?;
        let value = self.load_field(base, id);
        self.flow.push(field.kind, value)
    }

    pub(super) fn put_field(&mut self, is_static: bool) -> Step<()> {
        let id = self.resolved(self.host.resolved_field(self.scope.method, self.scope.bci))?;
        let field = self.host.field(id);
        let value = self.flow.pop(field.kind)?;
        let base = self.field_base(id, &field, is_static)?;
        let order = if field.flags.is_volatile() { Order::Volatile } else { Order::Plain };
        self.store(self.field_cell(base, id, &field).ordered(order), value);
        if matches!(self.graph[base].op, Op::New(_)) && field.is_truly_final {
            let value = self.narrow(field.kind, value);
            self.finals.insert((base, id), (value, self.flow.block));
        }
        Ok(())
    }

    /// The field that `method` fills, if it is one that boxes a primitive.
    pub(super) fn boxed_field(&self, method: MethodId) -> Option<FieldId> {
        let info = Some(self.host.method(method))
            .filter(|info| info.name == b"valueOf" && !info.hints.contains(MethodHints::ALTERED))?;
        let holder = self.host.class(info.holder);
        let field = self.host.field_named(info.holder, b"value")?;
        let (kind, mut parameters) = (self.host.field(field).kind, info.descriptor.parameters().map(FieldType::kind));
        let takes_value = !kind.is_reference() && parameters.next() == Some(kind) && parameters.next().is_none();
        (holder.is_boot && holder.name.starts_with(b"java/lang/") && takes_value).then_some(field)
    }

    /// A box holds its value whether it is new or comes from a cache.
    pub(super) fn note_box(&mut self, boxed: Value, field: FieldId, value: Value) {
        let facts = Facts::exactly(self.host.field(field).holder);
        self.known.learn(boxed, facts, Reason::of_block(self.flow.block));
        self.finals.insert((boxed, field), (value, self.flow.block));
    }

    fn field_base(&mut self, id: FieldId, field: &FieldInfo, is_static: bool) -> Step<Value> {
        if is_static {
            self.initialize(field.holder)?;
            return Ok(match self.abi.objects.has_statics_in_mirror {
                true => self.object(self.host.mirror(field.holder)),
                false => self.graph.symbol(Symbol::Static(id)),
            });
        }
        let object = self.flow.pop(Kind::Reference)?;
        self.null_check(object)?;
        Ok(object)
    }

    pub(super) fn field_cell(&self, base: Value, id: FieldId, field: &FieldInfo) -> Cell {
        Cell::at(base, field.kind, Alias::Field(id), field.offset)
    }

    /// `base` is an object that is not null, or what a static field is reached from.
    pub(super) fn load_field(&mut self, base: Value, id: FieldId) -> Value {
        let field = self.host.field(id);
        if let Some(value) = self.unchanging_field(base, id, &field) {
            return value;
        }
        let order = match (field.flags.is_volatile(), field.is_weak) {
            (true, _) => Order::Ordered,
            (false, true) => Order::Opaque,
            (false, false) => Order::Plain,
        };
        let has_field = |this: &Self, facts: Facts| facts.class.is_some_and(|c| this.host.is_subtype(c, field.holder));
        self.load_with(
            Type::of(field.kind),
            self.field_cell(base, id, &field).ordered(order),
            |this| {
                if field.flags.is_static() { this.static_pins(field.holder) } else { this.object_pins(base, has_field) }
            },
            |this, load| this.declare(load, field.holder, FieldType(field.descriptor)),
        )
    }

    fn static_pins(&mut self, holder: ClassId) -> Pins {
        let bounds = if self.host.is_initialized(holder) { None.into() } else { self.pin_here() };
        Pins { bounds, ..Pins::default() }
    }

    /// The value of a final or stable field, if it is known here.
    fn unchanging_field(&mut self, base: Value, id: FieldId, field: &FieldInfo) -> Option<Value> {
        if !field.flags.is_final() && !field.is_stable {
            return None;
        }
        let object = self.as_object(base).filter(|_| !field.flags.is_static());
        if object.is_none() && !field.flags.is_static() {
            let &(value, block) = self.finals.get(&(base, id))?;
            return self.known.is_in_force(block).then_some(value);
        }
        let holder = self.host.class(field.holder);
        if holder.is_boot && holder.name == b"java/lang/invoke/CallSite" && field.name == b"target" {
            let (call_site, target) = (object?, self.host.call_site_target(object?)?);
            self.assume(Assumption::CallSiteTarget { call_site, target });
            return Some(self.object(target));
        }
        let value = self.constant(self.host.constant_field(object, id)?);
        if field.is_stable && field.descriptor.starts_with(b"[") {
            self.stable_arrays.insert(value, FieldType(field.descriptor).dimensions());
        }
        Some(value)
    }

    /// Goes on once `class` is initialized, or is being initialized by this thread.
    pub(super) fn initialize(&mut self, class: ClassId) -> Step<()> {
        let is_running = |scope: &Scope| scope.info.holder == class && scope.info.flags.is_static();
        if self.host.is_initialized(class)
            || self.scopes().any(is_running)
            || self.known.initialized.iter().any(|&(known, block)| known == class && self.known.is_in_force(block))
        {
            return Ok(());
        }
        let record = self.record(class);
        let RecordByte { offset, bits: initialized } = self.abi.records.state;
        let cell = Cell::at(record, Kind::Boolean, Alias::Any, offset).ordered(Order::Ordered);
        let state = self.load_here(Type::Int, cell);
        let is_pending = Test::new(Cond::Ne, state, self.graph.int(initialized.into()));
        let wait = |this: &mut Self| this.call_helper(Helper::Initialize, Type::Void, &[record]).map(|_| None);
        self.choose(is_pending, profile::RARE, wait, |_| Ok(None))?;
        self.known.initialized.push((class, self.flow.block));
        Ok(())
    }

    pub(super) fn new_object(&mut self, class: ClassId) -> Step<()> {
        let object = self.new_instance(class)?;
        self.flow.push(Kind::Reference, object)
    }

    pub(super) fn new_instance(&mut self, class: ClassId) -> Step<Value> {
        let info = self.host.class(class);
        if info.flags.is_abstract() || info.flags.is_interface() || info.element.is_some() {
            return self.deoptimize(TrapReason::Unresolved);
        }
        self.initialize(class)?;
        let object = if info.instance_size.is_some() && !self.must_land() {
            self.allocate(Op::New(class), &[])
        } else {
            let record = self.record(class);
            self.call_helper(Helper::NewInstance, Type::Ref, &[record])?
        };
        self.graph[object].facts = Facts::exactly(class);
        Ok(object)
    }

    pub(super) fn allocate(&mut self, op: Op, args: &[Value]) -> Value {
        let state = self.state_before();
        let object = self.safepoint(op, Type::Ref, args, state, self.scope.span);
        self.flow.memory.newest = Some(object);
        self.flow.memory.note_unshared(object);
        object
    }
}
