//! `java.lang.StackWalker`. Frames are recorded in runs that grow, and handed over in batches.

use std::ops::ControlFlow;

use dewar_runtime::{
    Class, Global, Handle, JavaFrame, Method, MethodHints, Record, Result, StackSpan, Thread, Value, exceptions,
    java_classes, java_fields, java_methods, walk_frozen_frames,
};

use super::method_handles::{member_flags, resolved_method_name, target_of};
use super::recent::Recent;
use super::traces::{self, copy_fields};
use crate::objects::CONTINUATION;
use crate::table::{NativeClass, natives, yes};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/StackStreamFactory" { "checkStackWalkModes" => builtin(yes) }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk" => builtin(walk),
        "fetchStackFrames" => builtin(fetch),
        "setContinuation" => builtin(set_continuation),
    }
    "java/lang/StackTraceElement" { "initStackTraceElement" => builtin(fill_element) }
};

const CLASS_INFO_ONLY: i32 = 0x2;
const SHOW_HIDDEN_FRAMES: i32 = 0x20;
const FILL_LIVE_STACK_FRAMES: i32 = 0x100;

java_classes! {
    WALKER = "java/lang/StackStreamFactory$AbstractStackWalker";
    CLASS_FRAME = "java/lang/ClassFrameInfo";
    METHOD_FRAME = "java/lang/StackFrameInfo";
}

java_fields! {
    CLASS_OR_METHOD: Handle = CLASS_FRAME, "classOrMemberName";
    FLAGS: i32 = CLASS_FRAME, "flags";
    NAME: Handle = METHOD_FRAME, "name";
    TYPE: Handle = METHOD_FRAME, "type";
    SCOPE: Handle = CONTINUATION, "scope";
    BCI: i32 = METHOD_FRAME, "bci";
}

java_methods! {
    CONSUME = WALKER, "doStackWalk", "(JIIII)Ljava/lang/Object;";
}

enum Source {
    Stack(StackSpan),
    /// A continuation that is not mounted.
    Frozen(Global),
}

/// Java holds its address as the walk's `anchor`.
struct Walk {
    source: Source,
    shows_hidden: bool,
    recorded: Vec<JavaFrame>,
    /// Whether those are all.
    is_complete: bool,
    next: usize,
}

impl Walk {
    fn new(source: Source, shows_hidden: bool, skipped: usize) -> Self {
        Self { source, shows_hidden, recorded: Vec::new(), is_complete: false, next: skipped }
    }

    /// Starts from the top again, and goes at least four times as far as before.
    fn record(&mut self, thread: &Thread, count: usize) {
        let is_walker = |class: &Class| class.is_subtype_of(WALKER.get()) || class.name() == b"java/lang/StackWalker";
        let wanted = (self.next + count).max(4 * self.next);
        let mut frames = Vec::with_capacity(wanted);
        let visit = |frame: JavaFrame| {
            let is_shown = self.shows_hidden || !frame.method.hints().contains(MethodHints::HIDDEN);
            if is_shown && !(frames.is_empty() && is_walker(frame.method.holder())) {
                frames.push(frame);
            }
            if frames.len() < wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        match &self.source {
            Source::Stack(span) => thread.walk_span(*span, visit),
            Source::Frozen(continuation) => drop(walk_frozen_frames(continuation.handle(), visit)),
        }
        (self.is_complete, self.recorded) = (frames.len() < wanted, frames);
    }

    /// The next frames, `count` of them unless the stack ends.
    fn take(&mut self, thread: &Thread, count: usize) -> &[JavaFrame] {
        if self.next + count > self.recorded.len() && !self.is_complete {
            self.record(thread, count);
        }
        let [first, end] = [self.next, self.next + count].map(|index| index.min(self.recorded.len()));
        self.next = end;
        &self.recorded[first..end]
    }
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn walk(
    thread: &Thread,
    walker: Handle,
    mode: i32,
    skipped: i32,
    scope: Option<Handle>,
    continuation: Option<Handle>,
    buffer_size: i32,
    start: i32,
    buffer: Handle,
) -> Result<Value> {
    if mode & FILL_LIVE_STACK_FRAMES != 0 {
        return thread.throw(&exceptions::UNSUPPORTED_OPERATION, "Dewar does not support LiveStackFrame");
    }
    let has_scope = |mounted: &Handle| SCOPE.get(thread, *mounted).zip(scope).is_some_and(|(a, b)| a.is_same(b));
    let source = match continuation {
        Some(given) if !thread.continuations().any(|mounted| mounted.is_same(given)) => {
            Source::Frozen(Global::new(given))
        }
        _ => Source::Stack(thread.stack_span(thread.continuations().find(has_scope))),
    };
    let mut walk = Walk::new(source, mode & SHOW_HIDDEN_FRAMES != 0, skipped as usize);
    let anchor = &raw mut walk as i64;
    let count = fetch(thread, walker, mode, anchor, 0, buffer_size, start, buffer)?;
    CONSUME.call(
        thread,
        &[walker.into(), anchor.into(), skipped.into(), count.into(), start.into(), (start + count).into()],
    )
}

/// Fills `buffer` from `start` on, and says with how many frames.
#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn fetch(
    thread: &Thread,
    _walker: Handle,
    mode: i32,
    anchor: i64,
    _last_count: i32,
    buffer_size: i32,
    start: i32,
    buffer: Handle,
) -> Result<i32> {
    // SAFETY: the JDK uses an anchor only on the walking thread, and only until `walk` returns.
    let walk = unsafe { &mut *(anchor as *mut Walk) };
    let frames = walk.take(thread, (buffer_size - start) as usize);
    for (index, frame) in (start as usize..).zip(frames) {
        thread.scope(|| {
            let info = thread.non_null(buffer.element(thread, index))?;
            let flags = FLAGS.get(info) | member_flags(frame.method);
            if mode & CLASS_INFO_ONLY != 0 {
                CLASS_OR_METHOD.set(info, frame.method.holder().mirror());
            } else {
                copy_fields(method_info(thread, frame.method)?, info);
                BCI.set(info, frame.bci.into());
            }
            FLAGS.set(info, flags);
            Ok(())
        })?;
    }
    Ok(frames.len() as i32)
}

/// The walk has reached the end of a continuation, and goes on in its parent.
fn set_continuation(_: &Thread, _walker: Handle, anchor: i64, _buffer: Handle, parent: Handle) -> Result<()> {
    // SAFETY: as in `fetch`.
    let walk = unsafe { &mut *(anchor as *mut Walk) };
    if matches!(walk.source, Source::Frozen(_)) {
        *walk = Walk::new(Source::Frozen(Global::new(parent)), walk.shows_hidden, 0);
    }
    Ok(())
}

/// A `StackFrameInfo` to copy from. With its name and type set, Java never asks the VM to expand it.
fn method_info(thread: &Thread, method: &Method) -> Result<Handle> {
    static INFOS: Recent = Recent::new();
    INFOS.get(thread, method.address().into(), || {
        let info = thread.new_instance(METHOD_FRAME.get())?;
        CLASS_OR_METHOD.set(info, resolved_method_name(thread, method)?);
        NAME.set(info, thread.intern_mutf8(method.name())?);
        TYPE.set(info, thread.new_mutf8_string(method.descriptor().0)?);
        Ok(info)
    })
}

fn frame_of(thread: &Thread, info: Handle) -> Result<JavaFrame> {
    let method = target_of(thread.non_null(CLASS_OR_METHOD.get(thread, info))?);
    Ok(JavaFrame { method, bci: BCI.get(info) as u16 })
}

fn fill_element(thread: &Thread, element: Handle, info: Handle) -> Result<()> {
    traces::fill_element(thread, element, frame_of(thread, info)?)
}
