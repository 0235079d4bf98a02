//! Walking a thread's stack.
//!
//! Java frames are linked by `rbp`. Each crossing out of Java leaves an [`Anchor`], and each entry into Java saves the
//! one before, so a walk steps over Rust and C frames without looking at them.

use std::ops::ControlFlow;
use std::ptr;

use dewar_heap::{ObjectRef, Root};

use super::anchor::Anchor;
use super::continuation;
use super::frame_monitors::FrameMonitors;
use super::frames::{AnchorRef, FrameKind, RawFrame};
use super::mount::Mount;
use super::stubs::ENTRY_FRAME_ANCHOR;
use crate::{Handle, JavaFrame, Method, Thread, walk_frozen_frames};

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

    pub(crate) fn for_each_compiled_frame(&self, mut visit: impl FnMut(RawFrame, FrameKind)) {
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
                    continuation::add_frozen_monitors(frame.mount().continuation(), true, &mut monitors);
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
}
