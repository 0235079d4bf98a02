//! Adding instructions at the current position.

use dewar_classfile::{FieldType, Kind};
use dewar_host::{ClassId, ObjectId, Symbol, TrapReason};

use super::knowledge::{Decision, Reason};
use super::{Builder, Step, Stop};
use crate::fold::{self, Emit, Expression, Range, Test};
use crate::ir::{Cond, Graph, Op, StateId, Type, Value};

impl Emit for Builder<'_> {
    fn graph(&mut self) -> &mut Graph {
        &mut self.graph
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let Some(simpler) = fold::simplify(self, op, ty, args) {
            return simpler;
        }
        self.numbered(Expression::new(op, ty, args), |this| this.append(op, ty, args))
    }
}

impl Builder<'_> {
    /// A dominating twin of `expression`, or else what `make` makes.
    pub(super) fn numbered(&mut self, expression: Expression, make: impl FnOnce(&mut Self) -> Value) -> Value {
        let is_available = |twin: &&Value| self.graph[**twin].block.expand().is_some_and(|b| self.known.is_in_force(b));
        if let Some(&twin) = self.known.expressions.get(&expression).filter(is_available) {
            return twin;
        }
        let value = make(self);
        self.known.expressions.insert(expression, value);
        value
    }

    /// Adds an instruction as it is.
    pub(super) fn append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.flow.memory.pass(op, args);
        self.graph.append(self.flow.block, op, ty, args)
    }

    pub(super) fn append_with_state(&mut self, op: Op, ty: Type, args: &[Value], state: StateId) -> Value {
        let value = self.append(op, ty, args);
        self.graph[value].state = state.into();
        value
    }

    /// A pure operation whose type is that of its first argument.
    pub(super) fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.emit(op, self.graph[a].ty, &[a, b])
    }

    pub(super) fn with_int(&mut self, op: Op, a: Value, constant: i32) -> Value {
        let b = self.graph.int(constant);
        self.binary(op, a, b)
    }

    pub(super) fn select(&mut self, test: Test, yes: Value, no: Value) -> Value {
        match self.decide(test) {
            Decision::Known(true, _) => yes,
            Decision::Known(false, _) => no,
            Decision::Open(test) => self.emit(Op::Select(test.cond), self.graph[yes].ty, &[test.a, test.b, yes, no]),
        }
    }

    /// 1 if the test holds, and else 0.
    pub(super) fn truth(&mut self, test: Test) -> Value {
        let (one, zero) = (self.graph.int(1), self.graph.int(0));
        self.select(test, one, zero)
    }

    /// Compares with 0 or null.
    pub(super) fn zero_test(&mut self, cond: Cond, value: Value) -> Test {
        Test::new(cond, value, self.graph.constant(self.graph[value].ty, 0))
    }

    pub(super) fn object(&mut self, object: ObjectId) -> Value {
        self.constant(dewar_host::Value::Object(object))
    }

    pub(super) fn as_object(&self, value: Value) -> Option<ObjectId> {
        if let Op::Object(object) = self.graph[value].op { Some(object) } else { None }
    }

    pub(super) fn record(&mut self, class: ClassId) -> Value {
        self.graph.symbol(Symbol::Class(class))
    }

    pub(super) fn constant(&mut self, value: dewar_host::Value) -> Value {
        fold::constant(&mut self.graph, self.host, value)
    }

    /// Notes what a descriptor in class `context` says about a value that has just been defined.
    pub(super) fn declare(&mut self, value: Value, context: ClassId, declared: FieldType) {
        match declared.kind() {
            Kind::Reference => {
                self.graph[value].facts =
                    self.declared_facts(value, self.host.class_of_descriptor(context, declared.0));
            }
            kind if kind.on_stack() != kind => drop(self.known.narrow.insert(value, kind)),
            _ => {}
        }
    }

    /// What is left of a value once it has been stored or returned as `kind`.
    pub(super) fn narrow(&mut self, kind: Kind, value: Value) -> Value {
        match kind {
            _ if kind.on_stack() == kind || self.fits(kind, value) => value,
            Kind::Boolean => self.with_int(Op::And, value, 1),
            _ => self.emit(Op::Narrow(kind), Type::Int, &[value]),
        }
    }

    pub(super) fn fits(&self, kind: Kind, value: Value) -> bool {
        let bounds = if kind == Kind::Boolean { Range { min: 0, max: 1 } } else { Range::of_kind(kind) };
        let fits =
            |value| self.known.narrow.get(&value) == Some(&kind) || fold::range(&self.graph, value).is_within(bounds);
        let is_merge = self.graph[value].op == Op::Phi && !self.known.loop_phis.contains(value);
        fits(value) || is_merge && self.graph.args(value).iter().all(|&arg| fits(arg))
    }

    /// Deoptimizes in the state that `state` gives, unless `test` holds. Gives the reason why it holds afterwards.
    pub(super) fn guard_in(
        &mut self,
        test: Test,
        reason: TrapReason,
        state: impl FnOnce(&mut Self) -> StateId,
    ) -> Step<Option<Reason>> {
        match self.decide(test) {
            Decision::Known(true, reason) => Ok(reason),
            Decision::Known(false, _) => {
                let state = state(self);
                self.deoptimize_in(reason, state)
            }
            Decision::Open(test) => {
                let state = state(self);
                let guard = self.append_with_state(Op::Guard(test.cond, reason), Type::Void, &[test.a, test.b], state);
                let reason = Reason { block: self.flow.block, pin: guard.into() };
                self.learn_test(test, reason);
                Ok(Some(reason))
            }
        }
    }

    pub(super) fn guard(&mut self, test: Test, reason: TrapReason) -> Step<Option<Reason>> {
        self.guard_in(test, reason, Self::state_before)
    }

    pub(super) fn deoptimize_in<T>(&mut self, reason: TrapReason, state: StateId) -> Step<T> {
        self.append_with_state(Op::Deoptimize(reason), Type::Void, &[], state);
        Err(Stop::Dead)
    }

    /// Leaves the current instruction to the baseline tier.
    pub(super) fn deoptimize<T>(&mut self, reason: TrapReason) -> Step<T> {
        let state = self.state_before();
        self.deoptimize_in(reason, state)
    }

    pub(super) fn resolved<T>(&mut self, constant: Option<T>) -> Step<T> {
        constant.map_or_else(|| self.deoptimize(TrapReason::Unresolved), Ok)
    }
}
