//! Safepoints that may throw, the search for a handler, and monitors.

use dewar_classfile::Kind;
use dewar_host::abi::Helper;
use dewar_host::{ClassId, KnownClass, TrapReason};

use super::flow::{Flow, Path, UNBALANCED};
use super::{Builder, Step, Stop, survives};
use crate::fold::Test;
use crate::ir::{Block, Cond, Facts, Op, StateId, Throws, Type, Value};

/// For a call that has thrown before.
const THROW_PROBABILITY: f32 = 0.05;
const CATCH_PROBABILITY: f32 = 0.8;
/// More exceptions than this from one inlined call share a search for their handler.
const MAX_SEPARATE_THROWS: usize = 3;

fn thrown_by(helper: Helper) -> Option<KnownClass> {
    Some(match helper {
        Helper::ThrowNullPointer => KnownClass::NullPointerException,
        Helper::ThrowDivisionByZero => KnownClass::ArithmeticException,
        Helper::ThrowIndexOutOfBounds => KnownClass::ArrayIndexOutOfBoundsException,
        Helper::ThrowClassCast => KnownClass::ClassCastException,
        Helper::ThrowArrayStore => KnownClass::ArrayStoreException,
        _ => return None,
    })
}

impl Builder<'_> {
    /// An instruction in `span` whose exceptions, if this frame must see them, deoptimize.
    pub(super) fn safepoint(&mut self, op: Op, ty: Type, args: &[Value], state: StateId, span: Block) -> Value {
        let value = self.append_with_state(op, ty, args, state);
        self.graph[value].throws = if self.is_protected(span) { Throws::Deoptimize } else { Throws::Unwind };
        value
    }

    /// Whether an exception from the current instruction needs a landing block.
    pub(super) fn must_land(&self) -> bool {
        self.is_protected(self.scope.span) && !self.may_trap(TrapReason::Exception)
    }

    /// A Java call or a helper call.
    pub(super) fn throwing_call(&mut self, op: Op, ty: Type, args: &[Value], state: StateId) -> Step<Value> {
        let call = self.safepoint(op, ty, args, state, self.scope.span);
        if self.must_land() {
            self.land(call, THROW_PROBABILITY)?;
        }
        Ok(call)
    }

    pub(super) fn call_helper(&mut self, helper: Helper, ty: Type, args: &[Value]) -> Step<Value> {
        let state = self.state_before();
        self.throwing_call(Op::CallHelper(helper), ty, args, state)
    }

    /// Calls a helper that always throws.
    pub(super) fn throw_by(&mut self, helper: Helper, args: &[Value]) -> Step<()> {
        // Nobody will see the message or the stack trace, so a blank object will do, which then proves dead.
        if let Some(class) = thrown_by(helper).filter(|_| self.is_protected(self.scope.span))
            && let class = self.host.known_class(class)
            && self.is_caught_and_dropped(class)
        {
            self.initialize(class)?;
            let blank = self.allocate(Op::New(class), &[]);
            self.graph[blank].facts = Facts::exactly(class);
            return self.throw(blank);
        }
        let state = self.state_before();
        let call = self.append_with_state(Op::CallHelper(helper), Type::Void, args, state);
        if self.is_protected(self.scope.span) {
            self.land(call, 1.0)?;
        }
        self.terminate(Op::Unreachable, &[])
    }

    /// Whether an exception of just this class, thrown here, goes to a compiled handler that never looks at it.
    fn is_caught_and_dropped(&self, class: ClassId) -> bool {
        for scope in self.scopes() {
            for handler in scope.code.handlers().filter(|handler| (handler.start..handler.end).contains(&scope.bci)) {
                let matches =
                    || Some(self.host.is_subtype(class, self.host.resolved_class(scope.method, handler.catch_type)?));
                match if handler.catch_type == 0 { Some(true) } else { matches() } {
                    Some(true) => return scope.drops_exception_at(handler.handler),
                    Some(false) => {}
                    None => return false,
                }
            }
        }
        false
    }

    fn land(&mut self, call: Value, probability: f32) -> Step<()> {
        self.graph[call].throws = Throws::Land;
        self.append(Op::Catch, Type::Void, &[]);
        let (normal, landing) = (self.successor(1.0 - probability), self.successor(probability));
        let rest = Flow { block: normal, ..self.flow.clone() };
        self.flow.block = landing;
        self.known.enter(landing);
        let exception = self.append(Op::Exception, Type::Ref, &[]);
        let class = Some(self.host.known_class(KnownClass::Throwable));
        self.graph[exception].facts = Facts { class, exact: false, non_null: true };
        survives(self.throw(exception))?;
        self.resume(rest);
        Ok(())
    }

    /// Sends an exception, which is not null, from the current instruction to its handler.
    pub(super) fn throw(&mut self, exception: Value) -> Step<()> {
        self.flow.top = self.scope.locals();
        let bci = self.scope.bci;
        for handler in self.scope.code.handlers().filter(|handler| (handler.start..handler.end).contains(&bci)) {
            let catch = |this: &mut Self| {
                this.flow.push(Kind::Reference, exception)?;
                this.go_to(handler.handler)
            };
            if handler.catch_type == 0 {
                return catch(self);
            }
            let Some(class) = self.host.resolved_class(self.scope.method, handler.catch_type) else {
                // The baseline tier throws it again here, and resolves the class.
                let state = self.state_now(bci);
                self.safepoint(Op::CallHelper(Helper::Throw), Type::Void, &[exception], state, self.scope.span);
                return self.terminate(Op::Unreachable, &[]);
            };
            let test = self.has_class(exception, Cond::Subtype, class);
            self.leave_if(test, CATCH_PROBABILITY, catch)?;
        }
        while let Some(object) = self.flow.monitors.pop() {
            self.append(Op::Unlock, Type::Void, &[object]);
        }
        if !self.scope.caller_is_protected {
            return self.terminate(Op::Unwind, &[exception]);
        }
        let path = Path { flow: self.suspend(), result: Some(exception) };
        self.scope.throws.push(path);
        Err(Stop::Dead)
    }

    /// Sends on the exceptions that have left a call inlined at the current instruction.
    pub(super) fn rethrow(&mut self, mut paths: Vec<Path>) -> Step<()> {
        while !paths.is_empty() {
            let group = paths.split_off(if paths.len() > MAX_SEPARATE_THROWS { 0 } else { paths.len() - 1 });
            if let Some(exception) = self.join(group)? {
                survives(self.throw(exception))?;
            }
        }
        Ok(())
    }

    /// If the frame is deoptimized while it waits, it goes on at `resume_bci`, holding the lock.
    pub(super) fn lock(&mut self, object: Value, resume_bci: u16) {
        self.flow.monitors.push(object);
        let state = self.state_now(resume_bci);
        self.safepoint(Op::Lock, Type::Void, &[object], state, self.scope.span);
    }

    pub(super) fn monitor_exit(&mut self, object: Value) -> Step<()> {
        let own = self.flow.monitors.get(usize::from(self.scope.info.flags.is_synchronized())..);
        let held = *own.and_then(<[Value]>::last).ok_or(UNBALANCED)?;
        // An on-stack entry reads the local and the monitor apart.
        if held != object {
            if self.host.has_trapped(self.scope.method, self.scope.bci, TrapReason::Intrinsic) {
                return Err(UNBALANCED);
            }
            self.guard(Test::new(Cond::Eq, object, held), TrapReason::Intrinsic)?;
        }
        self.flow.monitors.pop();
        self.append(Op::Unlock, Type::Void, &[held]);
        Ok(())
    }
}
