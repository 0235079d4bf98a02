//! What a method's entry cell leads to, if not to its own compiled code: C, Rust, or the method that has replaced it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use dewar_classfile::Kind;
use smallvec::SmallVec;

use super::stubs::stubs;
use crate::memory::low::{self, AtomicLow, LowSlice};
use crate::{Crossing, Method};

/// What a method's `extra` word points at, if it is native or has a shortcut.
pub(crate) struct Shortcuts {
    pub attempt: AtomicUsize,
    /// The entry to take when the attempt declines.
    pub fallback: AtomicUsize,
    /// Where calls go once the method has been redefined.
    pub successor: AtomicLow<Method>,
    /// A native method's C function, or 0 while it has none, and the handle to its class that C is given.
    pub c_function: AtomicUsize,
    pub mirror_cell: u32,
    /// A builtin or a wrapper.
    pub binding: OnceLock<Crossing>,
    /// If `binding` is a wrapper: a copy of the method's record that leads to its bytecode.
    pub wrapped: AtomicLow<Method>,
    pub arguments: LowSlice<Kind>,
    pub result: Kind,
}

impl Method {
    #[inline]
    pub(crate) fn shortcuts(&self) -> &'static Shortcuts {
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
                arguments: owner.copy_of(&self.argument_kinds().collect::<SmallVec<[_; 16]>>()),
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

    pub(crate) fn c_function(&self) -> Option<usize> {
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

    pub(crate) fn is_wrapped(&self) -> bool {
        self.has_shortcut() && self.shortcuts().binding.get().is_some()
    }

    /// Whether calls try Rust code first, which is then worth more than its bytecode, however short.
    pub(crate) fn has_attempt(&self) -> bool {
        self.entry.load(Ordering::Relaxed) == stubs().attempt
    }

    /// Whether Rust code stands in for its bytecode.
    pub(crate) fn has_shortcut(&self) -> bool {
        !self.flags().is_native() && self.extra.load(Ordering::Relaxed) != 0
    }
}
