//! `jdk.internal.vm.ThreadSnapshot`, from which the JDK writes the dumps that include virtual threads.

use dewar_runtime::fields::{THREAD_HOLDER, THREAD_NAME, THREAD_PARK_BLOCKER, THREAD_STATUS};
use dewar_runtime::{
    Handle, MethodHints, Result, Thread, ThreadStatus, World, java_classes, java_fields, java_methods,
};

use super::snapshot::Stack;
use crate::jvm::threads::carrier_of;
use crate::jvm::traces;
use crate::table::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/vm/ThreadSnapshot" { "create" => builtin(create) }
};

java_classes! {
    SNAPSHOT = "jdk/internal/vm/ThreadSnapshot";
    LOCK = "jdk/internal/vm/ThreadSnapshot$ThreadLock";
    VIRTUAL_THREAD = "java/lang/VirtualThread";
}

java_fields! {
    NAME: Handle = SNAPSHOT, "name";
    STATUS: i32 = SNAPSHOT, "threadStatus";
    CARRIER: Handle = SNAPSHOT, "carrierThread";
    TRACE: Handle = SNAPSHOT, "stackTrace";
    LOCKS: Handle = SNAPSHOT, "locks";
    BLOCKER_KIND: i32 = SNAPSHOT, "blockerTypeOrdinal";
    BLOCKER: Handle = SNAPSHOT, "blockerObject";
    LOCK_DEPTH: i32 = LOCK, "depth";
    LOCKED_OBJECT: Handle = LOCK, "obj";
    VIRTUAL_STATE: i32 = VIRTUAL_THREAD, "state";
    CONTINUATION: Handle = VIRTUAL_THREAD, "cont";
}

java_methods! {
    FINISH_TRACE = traces::ELEMENT, "of", "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;";
}

/// The ordinals of `BlockerLockType`.
const PARKED: i32 = 0;
const ENTERING: i32 = 1;
const WAITING: i32 = 2;

/// The values of `VirtualThread.state` that matter while it is on no carrier.
mod state {
    pub const NEW: i32 = 0;
    pub const PARKED: i32 = 4;
    pub const TIMED_PARKED: i32 = 7;
    pub const BLOCKING: i32 = 12;
    pub const BLOCKED: i32 = 13;
    pub const WAITING: i32 = 15;
    pub const WAIT: i32 = 16;
    pub const TIMED_WAITING: i32 = 17;
    pub const TIMED_WAIT: i32 = 18;
    pub const TERMINATED: i32 = 99;
}

fn status_when_unmounted(state: i32) -> Option<ThreadStatus> {
    match state {
        state::NEW | state::TERMINATED => None,
        state::PARKED => Some(ThreadStatus::Parked),
        state::TIMED_PARKED => Some(ThreadStatus::TimedParked),
        state::BLOCKING | state::BLOCKED => Some(ThreadStatus::Blocked),
        state::WAITING | state::WAIT => Some(ThreadStatus::Waiting),
        state::TIMED_WAITING | state::TIMED_WAIT => Some(ThreadStatus::TimedWaiting),
        _ => Some(ThreadStatus::Runnable),
    }
}

/// Fills in all but the stack. `None` unless the thread is alive.
fn inspect(thread: &Thread, world: &World, object: Handle, snapshot: Handle) -> Option<Stack> {
    let (status, stack, awaited) = match Thread::of(object).or_else(|| carrier_of(world, object)) {
        Some(runner) => {
            let platform = runner.java_thread()?;
            let status = THREAD_STATUS.get(THREAD_HOLDER.get(thread, platform)?);
            match Stack::of(thread, runner, usize::MAX) {
                (own, None) => (status, own, runner.awaited_monitor()),
                (own, Some(_)) if platform.is_same(object) => (ThreadStatus::Waiting as i32, own, None),
                (_, Some(carried)) => {
                    CARRIER.set(snapshot, platform);
                    (status, carried, runner.awaited_monitor())
                }
            }
        }
        None => {
            let state = object.is_instance_of(VIRTUAL_THREAD.get()).then(|| VIRTUAL_STATE.get(object))?;
            let (stack, awaited) = Stack::of_unmounted(thread, CONTINUATION.get(thread, object)?);
            (status_when_unmounted(state)? as i32, stack, awaited)
        }
    };
    let kind = if status == ThreadStatus::Blocked as i32 { ENTERING } else { WAITING };
    BLOCKER_KIND.set(snapshot, awaited.map_or(PARKED, |_| kind));
    BLOCKER.set(snapshot, awaited.or_else(|| THREAD_PARK_BLOCKER.get(thread, object)));
    NAME.set(snapshot, THREAD_NAME.get(thread, object));
    STATUS.set(snapshot, status);
    Some(stack)
}

fn create(thread: &Thread, object: Handle) -> Result<Option<Handle>> {
    let snapshot = thread.new_instance(SNAPSHOT.get())?;
    // Loading a class takes locks that a stopped thread may hold.
    VIRTUAL_THREAD.get();
    let Some(stack) = thread.stop_world(|world| inspect(thread, world, object, snapshot)) else { return Ok(None) };
    let is_shown = |depth: &usize| !stack.frames[*depth].method.hints().contains(MethodHints::HIDDEN);
    let shown: Vec<_> = (0..stack.frames.len()).filter(is_shown).collect();
    let trace = traces::elements(thread, &shown.iter().map(|depth| stack.frames[*depth]).collect::<Vec<_>>())?;
    TRACE.set(snapshot, FINISH_TRACE.call(thread, &[trace.into()])?.object());
    let locks = thread.new_reference_array(LOCK.get(), &stack.monitors, |monitor| {
        let lock = thread.new_instance(LOCK.get())?;
        LOCK_DEPTH.set(lock, monitor.depth.map_or(-1, |depth| shown.partition_point(|other| *other < depth) as i32));
        LOCKED_OBJECT.set(lock, monitor.object);
        Ok(lock)
    })?;
    LOCKS.set(snapshot, locks);
    Ok(Some(snapshot))
}
