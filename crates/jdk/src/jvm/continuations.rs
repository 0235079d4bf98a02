//! `jdk.internal.vm.Continuation` and `java.lang.VirtualThread`. The runtime itself supplies `enterSpecial`.

use dewar_runtime::{Attempt, Result, Thread, exceptions};

use crate::table::{NativeClass, ignore, natives, nothing, yes};

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/vm/ContinuationSupport" { "isSupported0" => builtin(yes) }
    "jdk/internal/vm/Continuation" {
        "registerNatives" => builtin(nothing),
        "doYield" => builtin(|thread: &Thread| thread.yield_continuation().map(|reason| reason as i32)),
        "isPinned0" => builtin(|thread: &Thread| Ok(thread.pinned().map_or(0, |reason| reason as i32))),
        "pin" => attempt(change_pins::<1>),
        "pin" => builtin(|thread: &Thread| refuse(thread, "pin overflow")),
        "unpin" => attempt(change_pins::<-1>),
        "unpin" => builtin(|thread: &Thread| refuse(thread, "not pinned")),
    }
    "java/lang/VirtualThread" {
        "registerNatives" => builtin(nothing),
        "takeVirtualThreadListToUnblock" => builtin(|thread: &Thread| Ok(thread.take_threads_to_unblock())),
        // These serve JVM TI and Flight Recorder.
        "notifyJvmtiStart" => leaf(ignore),
        "notifyJvmtiEnd" => leaf(ignore),
        "notifyJvmtiMount" => leaf(ignore),
        "notifyJvmtiUnmount" => leaf(ignore),
        "notifyJvmtiDisableSuspend" => leaf(ignore),
        "postPinnedEvent" => leaf(ignore),
    }
};

unsafe extern "C" fn change_pins<const CHANGE: i32>() -> Attempt {
    // SAFETY: Java code is the caller.
    if unsafe { Thread::in_leaf() }.change_pins(CHANGE) { Attempt::done(0) } else { Attempt::DECLINED }
}

fn refuse(thread: &Thread, message: &str) -> Result<()> {
    thread.throw(&exceptions::ILLEGAL_STATE, message)
}
