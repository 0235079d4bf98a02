//! Invokes: finding the target from types, the class hierarchy, profiles and constant method handles.

use dewar_classfile::{AccessFlags, FieldType, InvokeKind, Kind};
use dewar_host::{Assumption, ClassId, MethodHints, MethodId, MethodInfo, Symbol, TrapReason, TypeProfile};
use smallvec::SmallVec;

use super::checks::total_objects;
use super::depths::call_descriptor;
use super::flow::{BAD_FRAME, Path};
use super::memory::Cell;
use super::{Builder, Step, Stop, profile, survives};
use crate::fold::Test;
use crate::ir::{Alias, Cond, Op, Type, Value};

/// A receiver class is tested for if it has this share of the calls that the tests before it leave over.
const DOMINANT_SHARE: f32 = 0.45;
/// That a receiver outside the profile still inherits the method that all those in it do.
const SAME_METHOD_PROBABILITY: f32 = 0.9;

/// A class that a call's profile has seen.
#[derive(Clone, Copy)]
struct Receiver {
    class: ClassId,
    count: f32,
    target: MethodId,
}

/// An invoke, with its arguments popped and its receiver checked for null.
pub struct Call<'c> {
    pub args: &'c [Value],
    pub result: FieldType<'c>,
    /// Where each way of making the call leaves its flow. The functions that take a call leave no flow current.
    pub paths: &'c mut Vec<Path>,
    /// The method that the bytecode names and its arguments, if a method handle has been seen through since.
    linker: Option<(MethodId, &'c [Value])>,
}

impl Builder<'_> {
    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) -> Step<()> {
        let callee = self.resolved(self.host.resolved_callee(self.scope.method, self.scope.bci))?;
        let file = self.scope.info.class_file;
        let mut parameters = call_descriptor(file, kind, index).parameters();
        let slots = usize::from(kind.has_receiver()) + parameters.by_ref().map(|p| p.kind().slots()).sum::<usize>();
        let (result, top) = (parameters.result(), self.flow.top);
        self.flow.top = top.checked_sub(slots).ok_or(BAD_FRAME)?;
        let mut args: SmallVec<[Value; 8]> =
            self.flow.slots[self.flow.top..top].iter().filter_map(|slot| slot.expand()).collect();
        args.extend(callee.appendix.map(|appendix| self.object(appendix)));
        if kind.has_receiver() {
            self.null_check(args[0])?;
        }
        let is_private = || self.host.method(callee.method).flags.is_private();
        if kind == InvokeKind::Interface
            && !callee.is_virtual
            && !self.host.class(self.scope.info.holder).is_boot
            && is_private()
        {
            self.require_interface(args[0], file.member_ref(index).class)?;
        }

        let mut paths = Vec::new();
        let mut call = Call { args: &args, result, paths: &mut paths, linker: None };
        survives(if callee.is_virtual {
            let named = self.host.resolved_class(self.scope.method, file.member_ref(index).class);
            self.call_virtual(callee.method, named, self.type_profile(args[0]), &mut call)
        } else {
            self.call_exact(callee.method, &mut call)
        })?;
        if let Some(field) = self.boxed_field(callee.method) {
            let boxed = self.join(paths)?.ok_or(BAD_FRAME)?;
            self.note_box(boxed, field, args[0]);
            return self.flow.push(Kind::Reference, boxed);
        }
        self.finish_paths(paths, result.kind())
    }

    /// The verifier does not check interfaces, and a call of a private method has no dispatch that would.
    fn require_interface(&mut self, receiver: Value, index: u16) -> Step<()> {
        let named = self.resolved(self.host.resolved_class(self.scope.method, index))?;
        if self.is_instance(receiver, named) != Some(true) {
            let test = self.has_class(receiver, Cond::Subtype, named);
            self.guard(test, TrapReason::ClassCast)?;
        }
        Ok(())
    }

    /// `named` is the class in the call's constant, which may be below the method's own.
    fn call_virtual(
        &mut self,
        declared: MethodId,
        named: Option<ClassId>,
        profile: Option<TypeProfile>,
        call: &mut Call,
    ) -> Step<()> {
        let (receiver, info) = (call.args[0], self.host.method(declared));
        let named = named.unwrap_or(info.holder);
        self.trust_class(receiver, Some(named));
        let facts = self.facts(receiver);
        let class = facts.class.filter(|&class| self.host.is_subtype(class, named)).unwrap_or(named);
        let class_info = self.host.class(class);
        // All arrays have the same methods.
        if facts.exact && facts.class == Some(class) || class_info.element.is_some() {
            return match self.host.select(class, declared) {
                Some(target) => self.call_exact(target, call),
                None => self.call_dispatched(declared, &info, call),
            };
        }

        let is_interface = class_info.flags.is_interface();
        let profile = profile.filter(|profile| !profile.classes.is_empty());
        let is_monomorphic = profile.as_ref().is_some_and(|profile| profile.classes.len() == 1 && profile.others == 0);
        // Behind an interface the class must be checked anyway, and an exact one says more.
        if !(is_interface && (is_monomorphic || !self.may_trap(TrapReason::TypeGuess)))
            && let Some(target) = self.host.unique_target(class, declared)
            && let holder = self.host.method(target).holder
            && (!is_interface || self.host.is_subtype(holder, class) && !self.host.class(holder).flags.is_interface())
        {
            self.assume(Assumption::UniqueTarget { receiver: class, declared, target });
            if is_interface {
                let test = self.has_class(receiver, Cond::Subtype, holder);
                self.guard(test, TrapReason::TypeGuess)?;
            }
            return self.call_exact(target, call);
        }
        if let Some(profile) = profile.filter(|_| !facts.exact) {
            self.call_profiled(declared, &info, &profile, call)?;
        }
        self.call_dispatched(declared, &info, call)
    }

    /// Peels off the usual receivers. The flow goes on if others may come.
    fn call_profiled(
        &mut self,
        declared: MethodId,
        info: &MethodInfo,
        profile: &TypeProfile,
        call: &mut Call,
    ) -> Step<()> {
        let receiver = call.args[0];
        let select = |&(class, count): &(ClassId, u32)| {
            Some(Receiver { class, count: count as f32, target: self.host.select(class, declared)? })
        };
        let Some(rows) = profile.classes.iter().map(select).collect::<Option<SmallVec<[_; 4]>>>() else {
            return Ok(());
        };
        let total = total_objects(profile);
        // A method that is hot for its loops has been called only a few times, and there one receiver must do. A call
        // left beside the inlined one would make an iterator that either gives escape.
        let is_before_loop = rows.len() == 1 && self.callers.is_empty() && self.scope.outline.has_loop;
        let may_guess = (total >= profile::MATURE_COUNT || is_before_loop) && self.may_trap(TrapReason::TypeGuess);
        let is_complete = may_guess && profile.others == 0;

        // One test of the vtable covers all the classes that inherit the same method.
        let common = rows[0].target;
        if let Some(offset) =
            info.vtable_offset.filter(|_| rows.len() > 1 && rows.iter().all(|row| row.target == common))
            && self.would_inline(common, call.args)
        {
            let test =
                Test::new(Cond::Eq, self.vtable_entry(receiver, offset), self.graph.symbol(Symbol::Method(common)));
            self.known.tested.insert(receiver);
            if is_complete {
                self.guard(test, TrapReason::TypeGuess)?;
                return self.call_exact(common, call);
            }
            return self.leave_if(test, SAME_METHOD_PROBABILITY, |this| this.call_exact(common, call));
        }

        // A third test pays only if it leaves no call at all.
        let is_complete =
            is_complete && (rows.len() <= 2 || rows.iter().all(|row| self.would_inline(row.target, call.args)));
        let mut rest = total as f32;
        for (index, &Receiver { class, count, target }) in rows.iter().enumerate() {
            // A direct call gains little on a vtable call, but much on the search for an interface method.
            let is_worthwhile = info.vtable_offset.is_none() || self.would_inline(target, call.args);
            if !is_complete && (count < DOMINANT_SHARE * rest || !is_worthwhile) {
                break;
            }
            let test = self.has_class(receiver, Cond::Eq, class);
            if is_complete && index + 1 == rows.len() {
                self.guard(test, TrapReason::TypeGuess)?;
                return self.call_exact(target, call);
            }
            self.leave_if(test, count / (rest + 1.0), |this| this.call_exact(target, call))?;
            rest -= count;
        }
        Ok(())
    }

    fn vtable_entry(&mut self, receiver: Value, offset: i32) -> Value {
        let record = self.class_of(receiver);
        self.load_here(Type::Record, Cell::at(record, Kind::Int, Alias::Immutable, offset))
    }

    fn call_dispatched(&mut self, declared: MethodId, info: &MethodInfo, call: &mut Call) -> Step<()> {
        self.trace_call(declared, Err("no known or usual receiver"));
        let record = match info.vtable_offset {
            Some(offset) => self.vtable_entry(call.args[0], offset),
            None => self.graph.symbol(Symbol::Method(declared)),
        };
        self.emit_call(record, info.vtable_offset.is_none(), call)
    }

    fn call_exact(&mut self, method: MethodId, call: &mut Call) -> Step<()> {
        let info = self.host.method(method);
        if info.flags.is_static() {
            self.initialize(info.holder)?;
        }
        let holder = self.host.class(info.holder);
        if holder.is_boot && !info.hints.contains(MethodHints::ALTERED) {
            if info.flags.is_native() && holder.name == b"java/lang/invoke/MethodHandle" {
                self.call_through_handle(method, info.name, call)?;
            }
            self.try_intrinsic(holder.name, &info, call).inspect_err(|_| self.trace_call(method, Ok("intrinsic")))?;
        }
        self.try_inline(method, &info, call)?;
        let record = self.graph.symbol(Symbol::Method(method));
        self.emit_call(record, false, call)
    }

    /// Sees through `invokeBasic` and `linkTo*` on constants. The flow goes on if it cannot.
    fn call_through_handle(&mut self, method: MethodId, name: &[u8], call: &mut Call) -> Step<()> {
        let linker = call.linker.or(Some((method, call.args)));
        if name == b"invokeBasic" {
            let target = self.as_object(call.args[0]).and_then(|handle| self.host.method_handle_target(handle));
            let mut call = Call { args: call.args, result: call.result, paths: call.paths, linker };
            return target.map_or(Ok(()), |target| self.call_exact(target, &mut call));
        }
        let dispatches = match name {
            b"linkToStatic" | b"linkToSpecial" => false,
            b"linkToVirtual" | b"linkToInterface" => true,
            _ => return Ok(()),
        };
        let (&member, args) = call.args.split_last().ok_or(Stop::Bail("a link with no member name"))?;
        let Some(target) = self.as_object(member).and_then(|member| self.host.member_target(member)) else {
            return Ok(());
        };
        let flags = self.host.method(target).flags;
        if !flags.is_static() {
            self.null_check(args[0])?;
        }
        let mut call = Call { args, result: call.result, paths: call.paths, linker };
        if dispatches && !flags.intersects(AccessFlags::FINAL | AccessFlags::PRIVATE) {
            self.call_virtual(target, None, None, &mut call)
        } else {
            self.call_exact(target, &mut call)
        }
    }

    /// Whether a method record is that of `Object.clone`, whose result is new and of its receiver's class.
    fn is_clone(&self, record: Value) -> bool {
        let Op::Symbol(Symbol::Method(method)) = self.graph[record].op else { return false };
        let info = self.host.method(method);
        info.name == b"clone" && self.host.class(info.holder).name == b"java/lang/Object"
    }

    fn emit_call(&mut self, record: Value, dispatch: bool, call: &mut Call) -> Step<()> {
        let (record, dispatch, args) = match call.linker.filter(|_| self.abi.calls.links_by_bytecode) {
            Some((linker, args)) => (self.graph.symbol(Symbol::Method(linker)), false, args),
            None => (record, dispatch, call.args),
        };
        let args: SmallVec<[Value; 8]> = [record].into_iter().chain(args.iter().copied()).collect();
        let (state, ty) = (self.state_now(self.scope.bci), Type::of(call.result.kind()));
        let value = self.throwing_call(Op::Call { dispatch }, ty, &args, state)?;
        self.declare(value, self.scope.info.holder, call.result);
        if !dispatch && self.is_clone(record) {
            self.graph[value].facts = self.facts(call.args[0]);
            self.flow.memory.note_unshared(value);
        }
        self.finish_path(call.paths, (ty != Type::Void).then_some(value))
    }
}
