//! Finding who called a method.

use std::ops::ControlFlow;

use dewar_runtime::{Class, Handle, Method, MethodHints, Result, Thread, exceptions};

use crate::table::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/reflect/Reflection" { "getCallerClass" => builtin(caller_class) }
    "jdk/internal/misc/VM" { "latestUserDefinedLoader0" => builtin(latest_user_loader) }
};

/// Whether a method only passes a call on, for reflection or a method handle.
fn is_go_between(method: &Method) -> bool {
    let holder = method.holder();
    let is_reflective = || {
        (holder.name() == b"java/lang/reflect/Method" && method.name() == b"invoke")
            || holder.ancestry().any(|class| class.name() == b"jdk/internal/reflect/MethodAccessorImpl")
    };
    method.hints().contains(MethodHints::LAMBDA_FORM) || (holder.loader().is_boot() && is_reflective())
}

/// The nearest method on the stack that `is_wanted` accepts.
fn find_method(thread: &Thread, mut is_wanted: impl FnMut(&Method) -> bool) -> Option<&'static Method> {
    let mut found = None;
    thread.walk_java_frames(|frame| {
        found = is_wanted(frame.method).then_some(frame.method);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

fn caller_class(thread: &Thread) -> Result<Option<&'static Class>> {
    // On top are this native method and the one that asks.
    let (mut depth, mut may_ask) = (0, true);
    let caller = find_method(thread, |method| {
        depth += 1;
        may_ask &= depth != 2 || method.hints().contains(MethodHints::CALLER_SENSITIVE);
        depth > 2 && !is_go_between(method)
    });
    if !may_ask {
        return thread.throw(&exceptions::INTERNAL, "CallerSensitive annotation expected at frame 1");
    }
    Ok(caller.map(Method::holder))
}

fn latest_user_loader(thread: &Thread) -> Result<Option<Handle>> {
    let method = find_method(thread, |method| !method.holder().loader().is_privileged() && !is_go_between(method));
    Ok(method.and_then(|method| method.holder().loader().object()))
}
