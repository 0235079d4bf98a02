//! How compiled code begins: with arguments, or with a baseline frame's locals.

use dewar_classfile::{FieldType, Kind};
use dewar_host::baseline::PROLOGUE_BCI;
use dewar_host::{Home, OsrSlot};
use smallvec::SmallVec;

use super::depths::depths_at;
use super::flow::UNBALANCED;
use super::liveness::Liveness;
use super::memory::Cell;
use super::outline::Outline;
use super::{Builder, Step, Stop};
use crate::ir::{Alias, Facts, Op, Order, StateEntry, Type, Value};

/// With no more nodes than this, a frame is far smaller than what may be built without a stack check.
const MAX_UNCHECKED_NODES: usize = 400;

impl<'a> Builder<'a> {
    pub(super) fn build_root(&mut self) -> Step<()> {
        match self.graph.osr_bci {
            Some(bci) => self.enter_at_loop(bci)?,
            None => self.enter_at_start()?,
        }
        self.walk()
    }

    /// The slot and type of each argument. The receiver has no type.
    pub(super) fn parameters(&self) -> impl Iterator<Item = (usize, Option<FieldType<'a>>)> + use<'a> {
        let receiver = (!self.scope.info.flags.is_static()).then_some(None);
        receiver.into_iter().chain(self.scope.info.descriptor.parameters().map(Some)).scan(0, |next, declared| {
            let slots = declared.map_or(1, |declared| declared.kind().slots());
            Some((std::mem::replace(next, *next + slots), declared))
        })
    }

    fn declare_parameter(&mut self, value: Value, declared: Option<FieldType>) {
        let holder = self.scope.info.holder;
        match declared {
            Some(declared) => self.declare(value, holder, declared),
            None => self.graph[value].facts = Facts { non_null: true, ..self.declared_facts(value, Some(holder)) },
        }
    }

    fn enter_at_start(&mut self) -> Step<()> {
        let mut entries = SmallVec::<[StateEntry; 8]>::new();
        for (index, (slot, declared)) in self.parameters().enumerate() {
            let kind = declared.map_or(Kind::Reference, FieldType::kind);
            let value = self.append(Op::Parameter(index as u16), Type::of(kind), &[]);
            self.declare_parameter(value, declared);
            self.flow.set(slot, kind, value)?;
            entries.push(StateEntry { home: Home::Slot(slot as u32), value });
        }
        let state = self.graph.add_state(self.scope.method, PROLOGUE_BCI, None, entries);
        self.append_with_state(Op::Poll, Type::Void, &[], state);
        self.enter_method()
    }

    /// Once the arguments are in their slots.
    pub(super) fn enter_method(&mut self) -> Step<()> {
        let info = self.scope.info;
        self.scope.receiver = (!info.flags.is_static()).then(|| self.flow.local(0)).transpose()?;
        if info.flags.is_synchronized() {
            let object = self.scope.receiver.unwrap_or_else(|| self.object(self.host.mirror(info.holder)));
            self.lock(object, 0);
        }
        Ok(())
    }

    fn enter_at_loop(&mut self, bci: u16) -> Step<()> {
        let (code, outline, span) = (self.scope.code, self.scope.outline.clone(), self.scope.span);
        let buffer = self.append(Op::Parameter(0), Type::Long, &[]);
        let read = |this: &mut Self, kind: Kind, slot: OsrSlot| {
            let word = this.host.target().osr_word(slot, code.max_locals.into());
            let cell = Cell::word(buffer, kind, Alias::Any, word).ordered(Order::Opaque);
            this.operate(Op::Load(cell.access), Type::of(kind), cell, &[])
        };
        // A local's kind is the one with which it is next read.
        for kind in [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference] {
            let liveness = Liveness::new(&outline, &code, |read| read == kind)?;
            for slot in (0..self.scope.locals()).filter(|&slot| liveness.at(span, bci).contains(slot)) {
                self.flow.slots[slot] = read(self, kind, OsrSlot::Local(slot as u32, kind)).into();
            }
        }

        let whole = Outline::new(self.host, self.scope.method, &code, 0)?;
        let stored = whole.stored(&code, whole.blocks());
        for (slot, declared) in self.parameters().filter(|&(slot, _)| !stored.contains(slot)) {
            if let Some(value) = self.flow.slots[slot].expand() {
                self.declare_parameter(value, declared);
            }
        }
        let depths =
            depths_at(&whole, &self.scope.info, &code, bci).ok_or(Stop::Bail("on-stack entry into a subroutine"))?;
        if depths.stack != 0 {
            return Err(Stop::Bail("on-stack entry with operands on the stack"));
        }
        let held = usize::try_from(depths.monitors).map_err(|_| UNBALANCED)?;
        let held = held + usize::from(self.scope.info.flags.is_synchronized());
        for index in 0..held {
            let object = read(self, Kind::Reference, OsrSlot::Monitor { index: index as u32, held: held as u32 });
            self.graph[object].facts.non_null = true;
            self.flow.monitors.push(object);
        }
        if let Some(routine) = self.abi.calls.after_osr {
            self.append(Op::CallRoutine(routine), Type::Void, &[buffer]);
        }
        let state = self.state_entering(span);
        self.safepoint(Op::Poll, Type::Void, &[], state, span);
        Ok(())
    }

    /// A small method that calls no Java code neither recurses nor runs long, but for its loops, which poll.
    pub(super) fn drop_needless_entry_poll(&mut self) {
        let graph = &mut self.graph;
        if graph.nodes.len() <= MAX_UNCHECKED_NODES
            && graph.osr_bci.is_none()
            && !graph.nodes.values().any(|node| matches!(node.op, Op::Call { .. }))
            && let Some(position) = graph[graph.entry].body.iter().position(|&value| graph[value].op == Op::Poll)
        {
            graph.blocks[graph.entry].body.remove(position);
        }
    }
}
