//! Walking a thread's stack.
//!
//! Java frames are linked by `rbp`. Each crossing out of Java leaves an [`Anchor`], and each entry into Java saves the
//! one before, so a walk steps over Rust and C frames without looking at them.

use std::mem::offset_of;
use std::ops::ControlFlow;
use std::ptr;

use dewar_classfile::Kind;
use dewar_heap::{ObjectRef, Root, Slot};
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, INTEGER_ARGUMENTS};
use dewar_host::baseline::{METADATA, PROLOGUE_BCI};
use dewar_host::{Place, RESERVED_SLOT, Safepoint};

use super::baseline::Baseline;
use super::optimized::Optimized;
use super::stubs::ENTRY_FRAME_ANCHOR;
use super::{FrameMonitors, Linkage, Mount, space, stubs, walk_frozen_frames};
use crate::{Handle, Method, Thread, low};

/// The frame of a stub that has left Java code. A helper's arguments, or a call's stack arguments, follow it.
#[repr(C)]
pub(crate) struct Anchor {
    /// By register number. A helper saves them all, and a call only its arguments.
    pub floats: [u64; 16],
    pub integers: [u64; 16],
    /// The native method that is running.
    pub native: Option<&'static Method>,
    /// How many words a helper was given.
    pub words: usize,
    pub caller_frame: usize,
    pub return_address: usize,
}

/// A pointer to a live anchor.
#[derive(Clone, Copy)]
pub(super) struct AnchorRef(*mut Anchor);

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
    fn caller(self) -> RawFrame {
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
pub(super) struct RawFrame {
    pub pc_cell: *mut usize,
    /// Its `rbp`.
    pub base: usize,
    registers: Option<AnchorRef>,
}

pub(super) enum FrameKind {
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
        if space::OPTIMIZED.range.contains(&pc) {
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
    fn new(method: &'static Method, bci: u16) -> Self {
        Self { method, bci: if bci == PROLOGUE_BCI { 0 } else { bci } }
    }

    /// As in `StackTraceElement`: -2 in a native method, and -1 if unknown.
    pub fn line_number(&self) -> i32 {
        let line = |code: dewar_classfile::Code<'_>| code.line_number(self.method.file(), self.bci.into());
        self.method.code().map_or(-2, |code| line(code).map_or(-1, i32::from))
    }
}

enum Activation {
    Native(&'static Method),
    Compiled(RawFrame, FrameKind),
}

impl Activation {
    #[inline]
    fn mount(&self) -> Option<&Mount> {
        if let Self::Compiled(frame, FrameKind::Continuation) = self { Some(frame.mount()) } else { None }
    }

    /// A mount stands for those of its continuation's frames that are still in the heap.
    #[inline(always)]
    fn java_frames(&self, visit: &mut impl FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
        match self {
            // A wrapper is no frame of its own.
            Self::Native(method) if !method.flags().is_native() => ControlFlow::Continue(()),
            Self::Native(method) => visit(JavaFrame::new(method, 0)),
            Self::Compiled(frame, FrameKind::Continuation) => walk_frozen_frames(frame.mount().continuation(), visit),
            Self::Compiled(frame, kind) => kind.java_frames(frame.pc(), visit),
        }
    }
}

/// Part of a thread's stack, which stays the same until the native method that asked for it returns.
#[derive(Clone, Copy)]
pub struct StackSpan {
    top: *mut Anchor,
    /// The continuation with whose frames it ends, if not with a virtual thread's or with the stack.
    last: Option<Handle>,
}

/// Of another thread, use these only while the world is stopped.
impl Thread {
    pub(super) fn top_anchor(&self) -> AnchorRef {
        debug_assert!(!self.anchor.get().is_null());
        AnchorRef(self.anchor.get())
    }

    /// The frame that called the runtime.
    #[inline]
    pub(super) fn top_frame(&self) -> RawFrame {
        self.top_anchor().caller()
    }

    #[inline]
    fn walk<B>(mut anchor: *mut Anchor, mut visit: impl FnMut(Activation) -> ControlFlow<B>) -> ControlFlow<B> {
        while !anchor.is_null() {
            if let Some(method) = AnchorRef(anchor).native() {
                visit(Activation::Native(method))?;
            }
            let mut frame = AnchorRef(anchor).caller();
            loop {
                match frame.kind() {
                    FrameKind::Entry => break,
                    kind => visit(Activation::Compiled(frame, kind))?,
                }
                frame = frame.caller();
            }
            // SAFETY: an entry frame holds the anchor that was current when it was made.
            anchor = unsafe { *frame.at(ENTRY_FRAME_ANCHOR) };
        }
        ControlFlow::Continue(())
    }

    pub(super) fn for_each_compiled_frame(&self, mut visit: impl FnMut(RawFrame, FrameKind)) {
        let _ = Self::walk::<()>(self.anchor.get(), |activation| {
            if let Activation::Compiled(frame, kind) = activation {
                visit(frame, kind);
            }
            ControlFlow::Continue(())
        });
    }

    /// The frames of the current Java thread, as far as those of the continuation `last`.
    pub fn stack_span(&self, last: Option<Handle>) -> StackSpan {
        StackSpan { top: self.anchor.get(), last }
    }

    /// Has the classes of another thread's frames stay loaded until the caller's scope ends.
    #[inline]
    fn keeping<R>(&self, mut visit: impl FnMut(JavaFrame) -> R) -> impl FnMut(JavaFrame) -> R {
        let onlooker = Self::current().filter(|current| !ptr::eq(*current, self));
        move |frame| {
            onlooker.inspect(|onlooker| onlooker.keep(frame.method.holder()));
            visit(frame)
        }
    }

    /// The frames of the current Java thread, virtual or not, newest first. `visit` may run Java code.
    #[inline]
    pub fn walk_java_frames(&self, visit: impl FnMut(JavaFrame) -> ControlFlow<()>) {
        self.walk_span(self.stack_span(None), self.keeping(visit));
    }

    #[inline]
    pub fn walk_span(&self, span: StackSpan, mut visit: impl FnMut(JavaFrame) -> ControlFlow<()>) {
        let _ = Self::walk(span.top, |activation| {
            activation.java_frames(&mut visit)?;
            let is_last = |mount: &Mount| {
                mount.is_virtual_thread || span.last.is_some_and(|last| last.is_same(mount.continuation()))
            };
            if activation.mount().is_some_and(is_last) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }

    /// The frames of its platform thread, without those of a virtual thread that it carries.
    pub fn walk_carrier_frames(&self, visit: impl FnMut(JavaFrame) -> ControlFlow<()>) {
        let (mut is_carried, mut visit) = (self.is_carrying(), self.keeping(visit));
        let _ = Self::walk(self.anchor.get(), |activation| {
            if !is_carried {
                return activation.java_frames(&mut visit);
            }
            is_carried = !activation.mount().is_some_and(|mount| mount.is_virtual_thread);
            ControlFlow::Continue(())
        });
    }

    /// Depths count the frames of a virtual thread that it carries, and then its own.
    pub fn frame_monitors(&self) -> FrameMonitors {
        let mut monitors = FrameMonitors::default();
        let _ = Self::walk::<()>(self.anchor.get(), |activation| {
            match activation {
                Activation::Native(method) => monitors.depth += usize::from(method.flags().is_native()),
                Activation::Compiled(frame, FrameKind::Continuation) => {
                    super::continuation::add_frozen_monitors(frame.mount().continuation(), true, &mut monitors);
                }
                // SAFETY: the frame is live.
                Activation::Compiled(frame, kind) => monitors.add(frame, &kind, |cell| unsafe { cell.load() }),
            }
            ControlFlow::Continue(())
        });
        monitors
    }

    /// Where it last left Java code; 0 if it has no Java frames.
    pub fn last_stack_pointer(&self) -> usize {
        self.anchor.get() as usize
    }

    pub(crate) fn visit_frame_roots(&self, visitor: &mut dyn FnMut(Root)) {
        self.for_each_compiled_frame(|frame, kind| frame.for_each_root(&kind, &mut *visitor));
    }

    /// Gives what keeps the frames' classes and code alive, in a full collection.
    pub(crate) fn visit_kept_by_frames(&self, visitor: &mut dyn FnMut(ObjectRef)) {
        let _ = Self::walk::<()>(self.anchor.get(), |activation| {
            let method = match activation {
                Activation::Native(method) => Some(method),
                Activation::Compiled(_, FrameKind::Baseline(linkage, _)) => Some(linkage.method()),
                Activation::Compiled(_, FrameKind::Optimized(code, _)) => {
                    code.note_frame(visitor);
                    None
                }
                Activation::Compiled(..) => None,
            };
            method.and_then(|method| method.holder().owner().keeper()).inspect(|keeper| visitor(keeper.raw()));
            ControlFlow::Continue(())
        });
    }

    /// The native method that called into Rust.
    pub fn native_method(&self) -> &'static Method {
        self.top_anchor().native().expect("a native method is running")
    }
}
