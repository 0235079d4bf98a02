//! `java.lang.Thread`. Without continuations, the JDK runs each virtual thread on a system thread.

use std::ffi::CString;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use dewar_heap::ObjectRef;
use dewar_runtime::fields::{THREAD_HOLDER, THREAD_NAME};
use dewar_runtime::{Handle, JavaFrame, Result, Thread, classes, exceptions, java_fields, java_methods};

use super::{elements, nothing, traces};
use crate::jni::{Unused, export};
use crate::natives::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Thread" {
        "registerNatives" => builtin(nothing),
        "currentThread" => leaf(current_thread),
        "currentCarrierThread" => leaf(carrier_thread),
        "setCurrentThread" => builtin(set_current_thread),
        "scopedValueCache" => leaf(scoped_value_cache),
        "setScopedValueCache" => builtin(set_scoped_value_cache),
        "findScopedValueBindings" => builtin(scoped_value_bindings),
        "ensureMaterializedForStackWalk" => builtin(nothing),
        "getNextThreadIdOffset" => builtin(next_id_address),
        "start0" => builtin(start),
        "yield0" => builtin(give_way),
        "sleepNanos0" => builtin(sleep),
        "interrupt0" => builtin(interrupt),
        "holdsLock" => builtin(holds_lock),
        // Linux lets only a privileged process raise a priority again, so they are left alone, as HotSpot leaves them.
        "setPriority0" => builtin(nothing),
        "clearInterruptEvent" => builtin(nothing),
        "setNativeName" => builtin(set_native_name),
        "getThreads" => builtin(platform_threads),
        "getStackTrace0" => builtin(stack_trace),
        "dumpThreads" => builtin(stack_traces),
    }
};

java_fields! {
    STACK_SIZE: i64 = classes::THREAD_FIELD_HOLDER, "stackSize";
    SCOPED_VALUE_BINDINGS: Handle = classes::THREAD, "scopedValueBindings";
}

java_methods! {
    RUN = classes::THREAD, "run", "()V";
}

unsafe extern "C" fn current_thread() -> ObjectRef {
    // SAFETY: Java code is the caller.
    unsafe { Thread::in_leaf() }.raw_current_thread()
}

unsafe extern "C" fn carrier_thread() -> ObjectRef {
    // SAFETY: Java code is the caller.
    unsafe { Thread::in_leaf() }.raw_carrier_thread()
}

unsafe extern "C" fn scoped_value_cache() -> ObjectRef {
    // SAFETY: Java code is the caller.
    unsafe { Thread::in_leaf() }.raw_scoped_value_cache()
}

fn set_current_thread(thread: &Thread, _carrier: Handle, current: Handle) -> Result<()> {
    thread.set_current_thread(Some(current));
    Ok(())
}

fn set_scoped_value_cache(thread: &Thread, cache: Option<Handle>) -> Result<()> {
    thread.set_scoped_value_cache(cache);
    Ok(())
}

/// The JDK asks after a VM has cleared this field to throw a resource error. Dewar leaves it set.
fn scoped_value_bindings(thread: &Thread) -> Result<Option<Handle>> {
    Ok(SCOPED_VALUE_BINDINGS.get(thread, thread.java_thread()))
}

fn next_id_address(_: &Thread) -> Result<i64> {
    // The JDK gives the main thread 3, and counts on from here through `Unsafe`.
    static NEXT_ID: AtomicI64 = AtomicI64::new(4);
    Ok(NEXT_ID.as_ptr() as i64)
}

fn start(thread: &Thread, object: Handle) -> Result<()> {
    let stack_size = STACK_SIZE.get(thread.non_null(THREAD_HOLDER.get(thread, object))?);
    thread.start_with(object, stack_size.try_into().unwrap_or(0), |thread, object| {
        thread.scope(|| set_native_name(thread, object, thread.non_null(THREAD_NAME.get(thread, object))?))?;
        RUN.call(thread, &[object.into()]).map(drop)
    })
}

fn give_way(thread: &Thread) -> Result<()> {
    thread.blocking(std::thread::yield_now);
    Ok(())
}

fn sleep(thread: &Thread, nanoseconds: i64) -> Result<()> {
    match u64::try_from(nanoseconds) {
        Ok(0) => give_way(thread).and_then(|()| thread.sleep(Duration::ZERO)),
        Ok(nanoseconds) => thread.sleep(Duration::from_nanos(nanoseconds)),
        Err(_) => thread.throw(&exceptions::ILLEGAL_ARGUMENT, "nanosecond timeout value out of range"),
    }
}

fn interrupt(_: &Thread, object: Handle) -> Result<()> {
    Thread::of(object).inspect(|target| target.interrupt());
    Ok(())
}

fn holds_lock(thread: &Thread, object: Handle) -> Result<bool> {
    Ok(thread.holds_lock(object))
}

/// What `top` and debuggers show. The JDK calls this only on the thread itself.
fn set_native_name(_: &Thread, _object: Handle, name: Handle) -> Result<()> {
    if let Ok(name) = CString::new(name.to_mutf8()) {
        // SAFETY: the kernel copies the start of the string.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
    Ok(())
}

fn platform_threads(thread: &Thread) -> Result<Handle> {
    let is_platform = |object: &Handle| object.class().name() != b"java/lang/ThreadBuilders$BoundVirtualThread";
    // One that is attaching has no holder until its constructor has run.
    let is_built = |object: &Handle| THREAD_HOLDER.get(thread, *object).is_some();
    let objects: Vec<_> = thread.stop_world(|world| {
        world.threads().iter().filter_map(|other| other.java_thread()).filter(is_platform).filter(is_built).collect()
    });
    thread.new_reference_array(classes::THREAD.get(), objects, Ok)
}

export! {
    fn JVM_GetAllThreads(thread, _class: Unused) -> Handle {
        platform_threads(thread)
    }
}

/// The world is stopped. `None` unless the thread is alive.
fn frames_of(object: Handle) -> Option<Vec<JavaFrame>> {
    Thread::of(object).map(traces::visible_frames)
}

fn stack_trace(thread: &Thread, object: Handle) -> Result<Option<Handle>> {
    thread.stop_world(|_| frames_of(object)).map(|frames| traces::elements(thread, &frames)).transpose()
}

fn stack_traces(thread: &Thread, objects: Handle) -> Result<Handle> {
    let stacks: Vec<_> = thread.stop_world(|_| elements(thread, objects).map(|object| frames_of(object?)).collect());
    thread.new_reference_array(traces::ELEMENT.get().array_class(), stacks, |stack| {
        stack.map(|frames| traces::elements(thread, &frames)).transpose()
    })
}
