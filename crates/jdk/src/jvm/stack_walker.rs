//! `java.lang.StackWalker`. The stack is recorded when a walk starts, and handed over in batches.

use std::ops::ControlFlow;
use std::vec;

use dewar_runtime::{
    Class, Handle, JavaFrame, MethodHints, Result, Thread, Value, exceptions, java_classes, java_fields, java_methods,
};

use super::method_handles::{member_flags, resolved_method_name, target_of};
use super::{traces, yes};
use crate::natives::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/StackStreamFactory" { "checkStackWalkModes" => builtin(yes) }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk" => builtin(walk),
        "fetchStackFrames" => builtin(fetch),
    }
    "java/lang/StackFrameInfo" { "expandStackFrameInfo" => builtin(expand) }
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
    BCI: i32 = METHOD_FRAME, "bci";
}

java_methods! {
    CONSUME = WALKER, "doStackWalk", "(JIIII)Ljava/lang/Object;";
}

/// The frames that have not been handed over. Java holds its address as the walk's `anchor`.
type Remaining = vec::IntoIter<JavaFrame>;

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn walk(
    thread: &Thread,
    walker: Handle,
    mode: i32,
    skipped: i32,
    _scope: Option<Handle>,
    _continuation: Option<Handle>,
    buffer_size: i32,
    start: i32,
    buffer: Handle,
) -> Result<Value> {
    if mode & FILL_LIVE_STACK_FRAMES != 0 {
        return thread.throw(&exceptions::UNSUPPORTED_OPERATION, "Dewar does not support LiveStackFrame");
    }
    let is_walker = |class: &Class| class.is_subtype_of(WALKER.get()) || class.name() == b"java/lang/StackWalker";
    let mut frames = Vec::new();
    thread.walk_java_frames(|frame| {
        let is_shown = mode & SHOW_HIDDEN_FRAMES != 0 || !frame.method.hints().contains(MethodHints::HIDDEN);
        if is_shown && !(frames.is_empty() && is_walker(frame.method.holder())) {
            frames.push(frame);
        }
        ControlFlow::Continue(())
    });
    frames.drain(..frames.len().min(skipped as usize));
    let mut remaining: Remaining = frames.into_iter();
    let anchor = &raw mut remaining as i64;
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
    let remaining = unsafe { &mut *(anchor as *mut Remaining) };
    let before = remaining.len();
    for (index, frame) in (start as usize..buffer_size as usize).zip(remaining.by_ref()) {
        thread.scope(|| {
            let info = thread.non_null(buffer.element(thread, index))?;
            FLAGS.set(info, FLAGS.get(info) | member_flags(frame.method));
            if mode & CLASS_INFO_ONLY != 0 {
                CLASS_OR_METHOD.set(info, frame.method.holder().mirror());
            } else {
                CLASS_OR_METHOD.set(info, resolved_method_name(thread, frame.method)?);
                BCI.set(info, frame.bci.into());
            }
            Ok(())
        })?;
    }
    Ok((before - remaining.len()) as i32)
}

fn frame_of(thread: &Thread, info: Handle) -> Result<JavaFrame> {
    let method = target_of(thread.non_null(CLASS_OR_METHOD.get(thread, info))?);
    Ok(JavaFrame { method, bci: BCI.get(info) as u16 })
}

fn expand(thread: &Thread, info: Handle) -> Result<()> {
    let method = frame_of(thread, info)?.method;
    NAME.set(info, thread.intern_mutf8(method.name())?);
    if TYPE.get(thread, info).is_none() {
        TYPE.set(info, thread.new_mutf8_string(method.descriptor().0)?);
    }
    Ok(())
}

fn fill_element(thread: &Thread, element: Handle, info: Handle) -> Result<()> {
    traces::fill_element(thread, element, frame_of(thread, info)?)
}
