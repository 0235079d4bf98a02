//! One frame of compiled code: which code it runs, and where its values are.

use std::mem::offset_of;
use std::ops::ControlFlow;

use dewar_classfile::Kind;
use dewar_heap::{ObjectRef, Root, Slot};
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, INTEGER_ARGUMENTS};
use dewar_host::baseline::{METADATA, PROLOGUE_BCI};
use dewar_host::{Place, RESERVED_SLOT, Safepoint};

use super::anchor::Anchor;
use super::baseline::Baseline;
use super::linkage::Linkage;
use super::mount::Mount;
use super::optimized::Optimized;
use super::stubs::stubs;
use crate::memory::{code_space, low};
use crate::{Method, Thread};

/// A pointer to a live anchor.
#[derive(Clone, Copy)]
pub(crate) struct AnchorRef(pub(super) *mut Anchor);

impl AnchorRef {
    fn word(self, offset: usize) -> *mut u64 {
        self.0.wrapping_byte_add(offset).cast()
    }

    pub fn integer(self, register: u8) -> *mut u64 {
        self.word(offset_of!(Anchor, integers) + 8 * usize::from(register))
    }

    pub fn float(self, register: u8) -> *mut u64 {
        self.word(offset_of!(Anchor, floats) + 8 * usize::from(register))
    }

    fn stack_word(self, index: usize) -> *mut u64 {
        self.word(size_of::<Anchor>() + 8 * index)
    }

    /// The caller's `rsp` at the call.
    pub fn stack_pointer(self) -> usize {
        self.stack_word(0) as usize
    }

    /// Where the arguments of an intercepted call are.
    #[inline]
    pub fn arguments(self, kinds: impl Iterator<Item = Kind>) -> impl Iterator<Item = (Kind, *mut u64)> {
        let mut assigner = ArgumentAssigner::default();
        kinds.map(move |kind| match assigner.assign(kind) {
            ArgumentLocation::Integer(index) => (kind, self.integer(INTEGER_ARGUMENTS[index] as u8)),
            ArgumentLocation::Float(index) => (kind, self.float(index as u8)),
            ArgumentLocation::Stack(index) => (kind, self.stack_word(index)),
        })
    }

    pub fn native(self) -> Option<&'static Method> {
        // SAFETY: the anchor is live.
        unsafe { (*self.0).native }
    }

    /// The frame that made the crossing.
    #[inline]
    pub(super) fn caller(self) -> RawFrame {
        // SAFETY: the anchor is live.
        unsafe {
            // A shared routine has no frame: its own return address is just above the helper's words.
            let through_routine = stubs().routines.contains(&(*self.0).return_address);
            let pc_cell = if through_routine {
                self.stack_word((*self.0).words).cast()
            } else {
                &raw mut (*self.0).return_address
            };
            RawFrame { pc_cell, base: (*self.0).caller_frame, registers: Some(self) }
        }
    }
}

/// A live frame of compiled code or of a stub that calls it, stopped at a call.
#[derive(Clone, Copy)]
pub(crate) struct RawFrame {
    pub pc_cell: *mut usize,
    /// Its `rbp`.
    pub base: usize,
    registers: Option<AnchorRef>,
}

pub(crate) enum FrameKind {
    Entry,
    /// Holds the `Mount` of the continuation whose frames are above it.
    Continuation,
    Baseline(&'static Linkage, &'static Baseline),
    Optimized(&'static Optimized, &'static Safepoint),
}

impl FrameKind {
    /// The activations that a frame which will go on at `pc` stands for, innermost first.
    #[inline(always)]
    pub fn java_frames(&self, pc: usize, mut visit: impl FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
        match *self {
            Self::Baseline(linkage, code) => visit(JavaFrame::new(linkage.method(), code.site_at(pc).bci)),
            Self::Optimized(code, safepoint) => {
                code.positions(safepoint).try_for_each(|(method, bci)| visit(JavaFrame::new(method, bci)))
            }
            Self::Entry | Self::Continuation => ControlFlow::Continue(()),
        }
    }

    /// The cells of the objects that keep a frame's code and classes alive. Classes that never go need none.
    #[inline]
    pub fn for_each_keeper(&self, mut visit: impl FnMut(Slot)) {
        let keeper = match *self {
            Self::Baseline(linkage, _) => linkage.method().holder().owner().keeper(),
            Self::Optimized(code, _) => Some(code.keeper()),
            Self::Entry | Self::Continuation => None,
        };
        keeper.into_iter().for_each(|keeper| visit(keeper.cell()));
    }
}

impl RawFrame {
    /// A frame with no live registers.
    #[inline]
    pub fn new(pc_cell: *mut usize, base: usize) -> Self {
        Self { pc_cell, base, registers: None }
    }

    /// A copy of a frame that called a helper, with a copy of its anchor.
    pub fn with_anchor(self, anchor: *mut Anchor) -> Self {
        Self { registers: Some(AnchorRef(anchor)), ..self }
    }

    #[inline]
    pub fn at<T>(self, offset: i32) -> *mut T {
        self.base.wrapping_add_signed(offset as isize) as *mut T
    }

    #[inline]
    pub fn reference_cell(self, offset: i32) -> Slot {
        Slot::from_ptr(self.at(offset))
    }

    #[inline]
    pub fn is_marked_for_deoptimization(self) -> bool {
        // SAFETY: the frame is live.
        unsafe { *self.pc_cell == stubs().lazy_deoptimize }
    }

    /// Makes an optimized frame deoptimize when its call returns.
    pub fn mark_for_deoptimization(self) {
        // SAFETY: the frame is live and stopped, and the reserved slot is the runtime's.
        unsafe {
            *self.at(RESERVED_SLOT) = self.pc();
            *self.pc_cell = stubs().lazy_deoptimize;
        }
    }

    #[inline]
    pub fn pc(self) -> usize {
        // SAFETY: the frame is live.
        unsafe { if self.is_marked_for_deoptimization() { *self.at(RESERVED_SLOT) } else { *self.pc_cell } }
    }

    #[inline(always)]
    pub fn kind(self) -> FrameKind {
        let pc = self.pc();
        if code_space::OPTIMIZED.range.contains(&pc) {
            let code = Optimized::containing(pc);
            FrameKind::Optimized(code, code.safepoint_at(pc))
        } else if pc == stubs().entry_return {
            FrameKind::Entry
        } else if pc == stubs().continuation.returned {
            FrameKind::Continuation
        } else {
            // SAFETY: a baseline frame holds the address of its linkage record.
            let linkage: &Linkage = unsafe { low::at(*self.at(METADATA)) };
            FrameKind::Baseline(linkage, linkage.code_containing(pc))
        }
    }

    /// Of a compiled frame.
    #[inline]
    pub fn caller(self) -> Self {
        // SAFETY: the frame is live.
        Self::new(self.at(8), unsafe { *self.at(0) })
    }

    /// Where an optimized frame keeps a value; `None` for a constant.
    #[inline(always)]
    pub fn cell(self, place: Place) -> Option<*mut u64> {
        let registers = || self.registers.expect("a frame with live registers is in a helper");
        match place {
            Place::Gpr(register) => Some(registers().integer(register)),
            Place::Xmm(register) => Some(registers().float(register)),
            Place::Stack(offset) => Some(self.at(offset)),
            _ => None,
        }
    }

    /// The frame's own cells that hold references.
    #[inline(always)]
    pub fn for_each_root(self, kind: &FrameKind, mut visit: impl FnMut(Root)) {
        match *kind {
            FrameKind::Baseline(_, code) => {
                for index in 0..code.frame.rooted_count() {
                    let cell = self.at::<ObjectRef>(code.frame.monitor(index));
                    // SAFETY: the frame is live.
                    if unsafe { *cell } != ObjectRef::NULL {
                        visit(Root::Narrow(Slot::from_ptr(cell)));
                    }
                }
            }
            FrameKind::Optimized(code, safepoint) => code.tables().for_each_root(safepoint, |root| {
                let cell = self.cell(root.place).expect("a root is in a register or the frame");
                visit(if root.is_address { Root::Wide(cell) } else { Root::Narrow(Slot(cell as usize)) });
            }),
            FrameKind::Continuation => visit(Root::Narrow(self.mount().continuation_cell())),
            FrameKind::Entry => {}
        }
    }
}

/// A Java method's activation, which may be inlined or native.
#[derive(Clone, Copy)]
pub struct JavaFrame {
    pub method: &'static Method,
    pub bci: u16,
}

impl JavaFrame {
    #[inline]
    pub(super) fn new(method: &'static Method, bci: u16) -> Self {
        Self { method, bci: if bci == PROLOGUE_BCI { 0 } else { bci } }
    }

    /// As in `StackTraceElement`: -2 in a native method, and -1 if unknown.
    pub fn line_number(&self) -> i32 {
        let line = |code: dewar_classfile::Code<'_>| code.line_number(self.method.file(), self.bci.into());
        self.method.code().map_or(-2, |code| line(code).map_or(-1, i32::from))
    }
}

impl RawFrame {
    /// Of a frame of the kind `Continuation`.
    #[inline]
    pub(crate) fn mount<'a>(self) -> &'a Mount {
        // SAFETY: the frame is live.
        unsafe { Mount::at(self.base) }
    }
}

impl Thread {
    pub(crate) fn top_anchor(&self) -> AnchorRef {
        debug_assert!(!self.anchor.get().is_null());
        AnchorRef(self.anchor.get())
    }

    /// The frame that called the runtime.
    #[inline]
    pub(crate) fn top_frame(&self) -> RawFrame {
        self.top_anchor().caller()
    }

    /// The native method that called into Rust.
    pub fn native_method(&self) -> &'static Method {
        self.top_anchor().native().expect("a native method is running")
    }
}
