//! Methods marked `@dewar.Uninterruptible`, which run from entry to return with no safepoint.
//!
//! The compilers leave out their polls. All else that could stop them is refused here, or done before they first run.

use std::fmt::Write;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use dewar_classfile::{Instruction, InvokeKind, decode};

use super::native;
use crate::code::linkage::Linkage;
use crate::code::stubs::stubs;
use crate::fields::THROWABLE_MESSAGE;
use crate::tiering::counters;
use crate::{Handle, JavaFrame, Method, Result, Thread, exceptions, fatal};

const REPORTED_FRAMES: usize = 32;

/// At a first call: checks, links and compiles the method, and all that it may call.
pub(super) fn prepare(thread: &Thread, method: &'static Method) -> Result<()> {
    let mut reached = vec![method];
    let mut checked = 0;
    while let Some(&method) = reached.get(checked) {
        method.holder().link(thread)?;
        for callee in callees(thread, method)? {
            if callee.entry.load(Ordering::Acquire) == stubs().first_call && !reached.contains(&callee) {
                reached.push(callee);
            }
        }
        checked += 1;
    }
    for linkage in reached.iter().map(|method| Linkage::of(method)) {
        linkage.cold().links.iter().try_for_each(|link| linkage.resolve(thread, *link).map(drop))?;
    }
    reached.iter().rev().for_each(|method| native::open_entry(method));
    // With no counter to say when they are hot, they are optimized now or never.
    for method in reached.into_iter().rev().filter(|method| counters::may_optimize(method)) {
        counters::optimize_now(thread, method);
    }
    Ok(())
}

/// Throws a `VerifyError` if the method could be interrupted.
fn callees(thread: &Thread, method: &'static Method) -> Result<Vec<&'static Method>> {
    let refuse = |reason: &str, bci: Option<usize>| {
        let line = bci.map(|bci| JavaFrame { method, bci: bci as u16 }.line_number()).filter(|line| *line > 0);
        let place = line.map(|line| format!(" (line {line})")).unwrap_or_default();
        thread.throw(&exceptions::VERIFY, format_args!("@Uninterruptible method '{method}' {reason}{place}"))
    };
    let Some(code) = method.code() else { return refuse("is native", None) };
    if method.flags().is_synchronized() {
        return refuse("locks", None);
    }
    let (mut callees, mut bci) = (Vec::new(), 0);
    while let Ok((instruction, next)) = decode(code.bytecode, bci) {
        use Instruction::*;
        match instruction {
            New(_) | NewArray(_) | NewReferenceArray(_) | NewMultiArray { .. } => {
                return refuse("allocates", Some(bci));
            }
            Throw => return refuse("throws", Some(bci)),
            MonitorEnter | MonitorExit => return refuse("locks", Some(bci)),
            Invoke { kind: InvokeKind::Dynamic, .. } => return refuse("uses invokedynamic", Some(bci)),
            Invoke { kind, index } => {
                let callee = method.version().resolve_invoke(thread, index, kind)?;
                if !callee.is_uninterruptible() {
                    return refuse(&format!("calls '{callee}', which is interruptible"), Some(bci));
                } else if kind != InvokeKind::Special && callee.can_be_overridden() {
                    return refuse(&format!("calls '{callee}', which can be overridden"), Some(bci));
                }
                callees.push(callee);
            }
            _ => {}
        }
        bci = next;
    }
    match code.handlers().next() {
        Some(entry) => refuse("catches exceptions", Some(entry.handler.into())),
        None => Ok(callees),
    }
}

/// Ends the VM over an exception in an uninterruptible method, which may have left its work half done.
#[cold]
pub(super) fn die(thread: &Thread, exception: Handle) -> ! {
    let mut report = format!("an @Uninterruptible method threw {}", exception.class());
    if let Some(message) = THROWABLE_MESSAGE.get(thread, exception) {
        let _ = write!(report, ": {}", message.to_string_lossy());
    }
    let mut remaining = REPORTED_FRAMES;
    thread.walk_java_frames(|frame| {
        let _ = write!(report, "\n\tat {} (line {})", frame.method, frame.line_number());
        remaining -= 1;
        if remaining > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    fatal(report)
}
