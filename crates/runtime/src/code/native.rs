//! Calling native methods, and the shortcuts that stand in for some methods.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use dewar_classfile::Kind;
use dewar_heap::ObjectRef;
use dewar_x64::Gpr;
use smallvec::SmallVec;

use super::{Linkage, foreign, stubs};
use crate::low::{self, AtomicLow, LowSlice};
use crate::{Crossing, Method, MethodHints, Result, Shortcut, Thread, Thrown, Value, vm};

/// What a method's `extra` word points at, if it is native or has a shortcut.
pub(super) struct Shortcuts {
    pub attempt: AtomicUsize,
    /// The entry to take when the attempt declines.
    pub fallback: AtomicUsize,
    /// Where calls go once the method has been redefined.
    pub successor: AtomicLow<Method>,
    /// A native method's C function, or 0 while it has none, and the handle to its class that C is given.
    pub c_function: AtomicUsize,
    pub mirror_cell: u32,
    /// A builtin or a wrapper.
    binding: OnceLock<Crossing>,
    /// If `binding` is a wrapper: a copy of the method's record that leads to its bytecode.
    wrapped: AtomicLow<Method>,
    arguments: LowSlice<Kind>,
    result: Kind,
}

impl Method {
    #[inline]
    fn shortcuts(&self) -> &'static Shortcuts {
        if self.extra.load(Ordering::Acquire) == 0 {
            let owner = self.holder().owner();
            let record = owner.allocate(Shortcuts {
                attempt: AtomicUsize::new(0),
                fallback: AtomicUsize::new(0),
                successor: AtomicLow::none(),
                c_function: AtomicUsize::new(0),
                mirror_cell: self.holder().mirror().cell().address() as u32,
                binding: OnceLock::new(),
                wrapped: AtomicLow::none(),
                arguments: LowSlice::copy_of(owner, &self.argument_kinds().collect::<SmallVec<[_; 16]>>()),
                result: self.descriptor().result().kind(),
            });
            let _ = self.extra.compare_exchange(0, low::address_of(record), Ordering::AcqRel, Ordering::Acquire);
        }
        // SAFETY: adapters, whose `extra` is something else, are never bound or called as natives.
        unsafe { low::at(self.extra.load(Ordering::Acquire)) }
    }

    /// `RegisterNatives`. With 0, the next call looks for the function again.
    pub fn set_c_function(&self, function: usize) {
        self.shortcuts().c_function.store(function, Ordering::Release);
    }

    pub(super) fn c_function(&self) -> Option<usize> {
        Some(self.shortcuts().c_function.load(Ordering::Acquire)).filter(|&function| function != 0)
    }

    /// Sends all later calls to `successor`. The world is stopped.
    pub(crate) fn forward_to(&self, successor: &'static Self) {
        self.shortcuts().successor.set(Some(successor));
        self.entry.store(stubs().forward, Ordering::Release);
    }

    #[inline]
    pub(crate) fn is_replaced(&self) -> bool {
        self.entry.load(Ordering::Acquire) == stubs().forward
    }

    /// The record whose bytecode a call of this one runs.
    #[inline]
    pub fn latest(&'static self) -> &'static Self {
        let successor = |method: &&Self| method.is_replaced().then(|| method.shortcuts().successor.get())?;
        std::iter::successors(Some(self), successor).last().unwrap_or(self)
    }

    pub(super) fn is_wrapped(&self) -> bool {
        self.has_shortcut() && self.shortcuts().binding.get().is_some()
    }

    /// Whether calls try Rust code first, which is then worth more than its bytecode, however short.
    pub(super) fn has_attempt(&self) -> bool {
        self.entry.load(Ordering::Relaxed) == stubs().attempt
    }

    /// Whether Rust code stands in for its bytecode.
    pub(super) fn has_shortcut(&self) -> bool {
        !self.flags().is_native() && self.extra.load(Ordering::Relaxed) != 0
    }
}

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
pub(super) fn native_entry(method: &'static Method) -> usize {
    // The JNI stub reads the record.
    method.shortcuts();
    (vm().embedder.builtin)(method).map_or_else(|| foreign::jni_stub(method), |function| bind(method, function))
}

/// What to put in a method's entry cell, given how to get its own code.
pub(super) fn entry_with_shortcut(method: &'static Method, body: impl FnOnce() -> usize) -> usize {
    if method.hints().contains(MethodHints::ALTERED) {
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
