//! Choosing what a method's entry cell leads to, and calling the Rust code that stands in for some methods.

use std::sync::atomic::Ordering;

use dewar_classfile::Kind;
use dewar_heap::ObjectRef;
use dewar_x64::Gpr;
use smallvec::SmallVec;

use super::foreign;
use crate::code::continuation;
use crate::code::linkage::Linkage;
use crate::code::stubs::stubs;
use crate::{Builtin, Crossing, Handle, Method, MethodHints, Result, Shortcut, Thread, Thrown, Value, vm};

impl Thread {
    /// For a wrapper: runs the bytecode of the method that it stands in for.
    pub fn run_wrapped(&self, arguments: &[Value]) -> Result<Value> {
        let method = self.native_method();
        let wrapped = method.shortcuts().wrapped.get_or_init(|| {
            let linkage = Linkage::of(method);
            method.entering_at(linkage.cold().start(), linkage)
        });
        wrapped.call(self, arguments)
    }
}

/// The entry of a method that runs `function`.
fn bind(method: &'static Method, function: Crossing) -> usize {
    method.shortcuts().binding.get_or_init(|| function);
    stubs().native_call
}

/// A native method's own code.
fn native_entry(method: &'static Method) -> usize {
    // The JNI stub reads the record.
    method.shortcuts();
    (vm().embedder.builtin)(method).map_or_else(|| foreign::jni_stub(method), |function| bind(method, function))
}

/// `Object`'s constructor. An object becomes finalizable only as that completes (JLS 12.6.1).
fn construct_object(thread: &Thread, object: Handle) -> Result<()> {
    if thread.native_method().hints().contains(MethodHints::ALTERED) {
        thread.run_wrapped(&[object.into()])?;
    }
    thread.register_finalizer(object).map(drop)
}

/// What to put in a method's entry cell, given how to get its own code.
fn entry_with_shortcut(method: &'static Method, body: impl FnOnce() -> usize) -> usize {
    let is_altered = method.hints().contains(MethodHints::ALTERED);
    if method.registers_finalizers() {
        let general = bind(method, construct_object.crossing());
        return if is_altered { general } else { stubs().construct_object };
    } else if is_altered {
        return body();
    }
    let may_be_wrapped = !method.flags().is_native() && method.holder().loader().is_boot();
    if let Some(function) = may_be_wrapped.then(|| (vm().embedder.wrapper)(method)).flatten() {
        return bind(method, function);
    }
    let is_candidate = method.flags().is_native() || method.hints().contains(MethodHints::INTRINSIC_CANDIDATE);
    let shortcut =
        (is_candidate && method.holder().loader().is_boot()).then(|| (vm().embedder.shortcut)(method)).flatten();
    let Some(shortcut) = shortcut else { return body() };
    let record = method.shortcuts();
    match shortcut {
        Shortcut::Leaf(function) => {
            record.attempt.store(function as usize, Ordering::Relaxed);
            stubs().x87_leaf.unwrap_or(function as usize)
        }
        Shortcut::Attempt(function) => {
            record.attempt.store(function as usize, Ordering::Relaxed);
            record.fallback.store(body(), Ordering::Relaxed);
            stubs().attempt
        }
    }
}

/// Takes the arguments from the anchor, and leaves the result there.
pub(super) extern "C" fn call_native(thread: &Thread) -> bool {
    thread.scope(|| call(thread)).is_ok()
}

#[inline]
fn call(thread: &Thread) -> Result<()> {
    let (anchor, method) = (thread.top_anchor(), thread.native_method());
    let record = method.shortcuts();
    let mut args = SmallVec::<[Value; 12]>::new();
    for (kind, cell) in anchor.arguments(record.arguments.iter().copied()) {
        // SAFETY: the cell holds an argument of that kind, and nothing has collected since the call.
        args.push(unsafe {
            if kind == Kind::Reference {
                thread.handle(ObjectRef(*cell as u32)).into()
            } else {
                Value::from_bits(kind, *cell)
            }
        });
    }
    let argc = args.len();
    args.push(Value::NULL);

    let function = record.binding.get().expect("the method was bound");
    let receiver = || {
        if method.is_static() {
            Some(method.holder().mirror())
        } else {
            args[0].object().map(|this| thread.local(this))
        }
    };
    let monitor = method.flags().is_synchronized().then(receiver).flatten().inspect(|monitor| thread.lock(*monitor));
    // SAFETY: `args` has the method's arguments, and room for the result.
    let has_returned = unsafe { function(thread, argc, args.as_mut_ptr()) };
    monitor.map_or(Ok(()), |monitor| thread.unlock(monitor))?;
    if !has_returned {
        return Err(Thrown);
    }
    let result = if record.result == Kind::Reference { args[0].raw_object().0.into() } else { args[0].bits() };
    // SAFETY: the anchor is live.
    unsafe { (*anchor.integer(Gpr::Rax as u8), *anchor.float(0)) = (result, result) };
    Ok(())
}

/// Points the entry cell at the method's code, unless another thread has.
pub(super) fn open_entry(method: &'static Method) {
    let body = || {
        if method.flags().is_native() {
            continuation::entry_of(method).unwrap_or_else(|| native_entry(method))
        } else {
            Linkage::of(method).cold().start()
        }
    };
    let entry = entry_with_shortcut(method, body);
    let _ = method.entry.compare_exchange(stubs().first_call, entry, Ordering::Release, Ordering::Relaxed);
}
