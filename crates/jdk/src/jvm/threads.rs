//! `java.lang.Thread`.

use std::ffi::CString;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use dewar_heap::ObjectRef;
use dewar_runtime::fields::{THREAD_HOLDER, THREAD_NAME};
use dewar_runtime::{
    Handle, JavaFrame, MethodHints, Result, Thread, World, classes, exceptions, java_fields, java_methods, vm,
};

use super::traces;
use crate::c_entry::{Unused, export};
use crate::objects::elements;
use crate::table::{NativeClass, ignore, natives, nothing};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Thread" {
        "registerNatives" => builtin(nothing),
        "currentThread" => leaf(current_thread),
        "currentCarrierThread" => leaf(carrier_thread),
        "setCurrentThread" => leaf(set_current_thread),
        "scopedValueCache" => leaf(scoped_value_cache),
        "setScopedValueCache" => leaf(set_scoped_value_cache),
        "findScopedValueBindings" => builtin(scoped_value_bindings),
        "ensureMaterializedForStackWalk" => leaf(ignore),
        "getNextThreadIdOffset" => builtin(next_id_address),
        "start0" => builtin(start),
        "yield0" => builtin(give_way),
        "sleepNanos0" => builtin(sleep),
        "interrupt0" => builtin(interrupt),
        "holdsLock" => builtin(holds_lock),
        // Linux lets only a privileged process raise a priority again, so they are left alone, as HotSpot leaves them.
        "setPriority0" => builtin(nothing),
        "clearInterruptEvent" => leaf(ignore),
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

unsafe extern "C" fn set_current_thread(_carrier: ObjectRef, current: ObjectRef) {
    // SAFETY: Java code is the caller, and nothing collects while the argument serves as a handle's cell.
    unsafe { Thread::in_leaf().set_current_thread(Handle::from_cell(&raw const current as usize)) }
}

unsafe extern "C" fn set_scoped_value_cache(cache: ObjectRef) {
    // SAFETY: as above.
    unsafe { Thread::in_leaf().set_scoped_value_cache(Handle::from_cell(&raw const cache as usize)) }
}

/// The JDK asks after a VM has cleared this field to throw a resource error. Dewar leaves it set.
fn scoped_value_bindings(thread: &Thread) -> Result<Option<Handle>> {
    Ok(SCOPED_VALUE_BINDINGS.get(thread, thread.current_java_thread()))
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
    // One that is attaching has no holder until its constructor has run.
    let is_built = |object: &Handle| THREAD_HOLDER.get(thread, *object).is_some();
    let objects: Vec<_> = thread
        .stop_world(|world| world.threads().iter().filter_map(|other| other.java_thread()).filter(is_built).collect());
    thread.new_reference_array(classes::THREAD.get(), objects, Ok)
}

export! {
    fn JVM_GetAllThreads(thread, _class: Unused) -> Handle {
        platform_threads(thread)
    }
}

/// `None` unless `object` is a virtual thread that is mounted.
pub fn carrier_of(world: &World, object: Handle) -> Option<&'static Thread> {
    world.threads().iter().copied().find(|each| each.is_carrying() && each.raw_current_thread() == object.raw())
}

/// `None` unless the thread is alive and, if it is virtual, mounted.
fn visible_frames(world: &World, object: Handle, max_depth: usize) -> Option<Vec<JavaFrame>> {
    let mut frames = Vec::new();
    let visit = |frame: JavaFrame| {
        if !frame.method.hints().contains(MethodHints::HIDDEN) {
            frames.push(frame);
        }
        if frames.len() < max_depth { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    match Thread::of(object) {
        Some(platform) => platform.walk_carrier_frames(visit),
        None => carrier_of(world, object)?.walk_java_frames(visit),
    }
    Some(frames)
}

fn stack_trace(thread: &Thread, object: Handle) -> Result<Option<Handle>> {
    let frames = thread.stop_world(|world| visible_frames(world, object, vm().options.max_stack_trace_depth));
    frames.map(|frames| traces::elements(thread, &frames)).transpose()
}

/// These are whole, however deep.
fn stack_traces(thread: &Thread, objects: Handle) -> Result<Handle> {
    let stacks: Vec<_> = thread.stop_world(|world| {
        elements(thread, objects).map(|object| visible_frames(world, object?, usize::MAX)).collect()
    });
    thread.new_reference_array(traces::ELEMENT.get().array_class(), stacks, |stack| {
        stack.map(|frames| traces::elements(thread, &frames)).transpose()
    })
}
