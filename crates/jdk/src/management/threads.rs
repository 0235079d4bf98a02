//! The thread bean.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use dewar_runtime::monitoring::{THREADS, TIMES_STALLS, total_allocated_bytes};
use dewar_runtime::{Handle, Result, Thread, ThreadStatus, Value, classes, exceptions, java_classes, java_methods};
use rustc_hash::FxHashMap;

use super::snapshot::{self, Monitor, Request, Snapshot};
use crate::jvm::traces;
use crate::table::{NativeClass, natives};

java_classes! {
    THREAD_INFO = "java/lang/management/ThreadInfo";
}

java_methods! {
    NEW_THREAD_INFO = THREAD_INFO, "<init>",
        "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
         [Ljava/lang/Object;[I[Ljava/lang/Object;)V";
}

pub const NATIVES: &[NativeClass] = natives! {
    "sun/management/VMManagementImpl" {
        "isThreadCpuTimeEnabled" => builtin(|_: &Thread| Ok(CPU_TIME_ENABLED.load(Relaxed))),
        "isThreadAllocatedMemoryEnabled" => builtin(|_: &Thread| Ok(ALLOCATION_ENABLED.load(Relaxed))),
        "isThreadContentionMonitoringEnabled" => builtin(|_: &Thread| Ok(TIMES_STALLS.load(Relaxed))),
    }
    "sun/management/ThreadImpl" {
        "getThreadInfo1" => builtin(fill_in_infos),
        "dumpThreads0" => builtin(dump),
        "findMonitorDeadlockedThreads0" => builtin(deadlocked::<false>),
        "findDeadlockedThreads0" => builtin(deadlocked::<true>),
        "getThreadTotalCpuTime0" => builtin(cpu_time::<TOTAL_TIME>),
        "getThreadUserCpuTime0" => builtin(cpu_time::<USER_TIME>),
        "getThreadTotalCpuTime1" =>
            builtin(|thread: &Thread, ids: Handle, times: Handle| fill_in(thread, ids, times, clock_of::<TOTAL_TIME>)),
        "getThreadUserCpuTime1" =>
            builtin(|thread: &Thread, ids: Handle, times: Handle| fill_in(thread, ids, times, clock_of::<USER_TIME>)),
        "setThreadCpuTimeEnabled0" => builtin(|_: &Thread, is_on: bool| switch(&CPU_TIME_ENABLED, is_on)),
        "getThreadAllocatedMemory0" => builtin(allocated_bytes),
        "getThreadAllocatedMemory1" =>
            builtin(|thread: &Thread, ids: Handle, sizes: Handle| fill_in(thread, ids, sizes, allocation)),
        "getTotalThreadAllocatedMemory" => builtin(|thread: &Thread| Ok(total_allocated_bytes(thread) as i64)),
        "setThreadAllocatedMemoryEnabled0" => builtin(|_: &Thread, is_on: bool| switch(&ALLOCATION_ENABLED, is_on)),
        "setThreadContentionMonitoringEnabled0" => builtin(|_: &Thread, is_on: bool| switch(&TIMES_STALLS, is_on)),
        "resetContentionTimes0" => builtin(reset_stall_times),
        "resetPeakThreadCount0" => builtin(reset_peak_count),
    }
};

/// Linux's numbers for a thread's clocks.
const USER_TIME: i32 = 1;
pub const TOTAL_TIME: i32 = 2;
const PER_THREAD: i32 = 4;
/// Added to a status.
const IN_NATIVE: i32 = 0x40_0000;
/// For a time that is not measured, and a thread that is not alive.
const UNAVAILABLE: i64 = -1;

static CPU_TIME_ENABLED: AtomicBool = AtomicBool::new(true);
static ALLOCATION_ENABLED: AtomicBool = AtomicBool::new(true);

fn switch(flag: &AtomicBool, is_on: bool) -> Result<()> {
    flag.store(is_on, Relaxed);
    Ok(())
}

fn reset_peak_count(_: &Thread) -> Result<()> {
    THREADS.peak.store(THREADS.live.load(Relaxed), Relaxed);
    Ok(())
}

fn with_ids<'a>(snapshots: &'a [Snapshot], ids: &[i64]) -> Vec<Option<&'a Snapshot>> {
    let places = snapshot::places_of(snapshots);
    ids.iter().map(|id| places.get(id).map(|place| &snapshots[*place])).collect()
}

/// `read` runs while the world is stopped.
fn figures(thread: &Thread, ids: &[i64], read: fn(&Thread) -> i64) -> Vec<i64> {
    let found: FxHashMap<i64, i64> = thread.stop_world(|world| {
        snapshot::select(world, Some(ids)).into_iter().map(|(id, subject)| (id, read(subject))).collect()
    });
    ids.iter().map(|id| found.get(id).copied().unwrap_or(UNAVAILABLE)).collect()
}

fn fill_in(thread: &Thread, ids: Handle, results: Handle, read: fn(&Thread) -> i64) -> Result<()> {
    let figures = figures(thread, &ids.to_vec(), read);
    results.with_elements(|cells: &[Cell<i64>]| cells.iter().zip(figures).for_each(|(cell, figure)| cell.set(figure)));
    Ok(())
}

/// A thread that has yet to run has no system id, and 0 would name the caller.
pub fn read_clock(clock: i32, system_id: u32) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: there is room for the time.
    match unsafe { libc::clock_gettime(!(system_id as i32) << 3 | PER_THREAD | clock, &mut time) } {
        _ if system_id == 0 => 0,
        0 => time.tv_sec * 1_000_000_000 + time.tv_nsec,
        _ => UNAVAILABLE,
    }
}

fn clock_of<const CLOCK: i32>(subject: &Thread) -> i64 {
    read_clock(CLOCK, subject.system_id())
}

/// An `id` of 0 stands for the current thread, here and for allocation.
fn cpu_time<const CLOCK: i32>(thread: &Thread, id: i64) -> Result<i64> {
    Ok(if id == 0 { clock_of::<CLOCK>(thread) } else { figures(thread, &[id], clock_of::<CLOCK>)[0] })
}

fn allocated_bytes(thread: &Thread, id: i64) -> Result<i64> {
    Ok(if id == 0 { allocation(thread) } else { figures(thread, &[id], allocation)[0] })
}

fn allocation(subject: &Thread) -> i64 {
    subject.allocated_bytes() as i64
}

fn new_info(thread: &Thread, snapshot: &Snapshot, with_monitors: bool) -> Result<Handle> {
    let (stack, figures) = (&snapshot.stack, &snapshot.figures);
    let is_listed =
        |monitor: &&Monitor| monitor.is_held && monitor.depth.is_none_or(|depth| depth < stack.frames.len());
    let monitors: Vec<_> = stack.monitors.iter().filter(|_| with_monitors).filter(is_listed).collect();
    let depths: Vec<_> = monitors.iter().map(|monitor| monitor.depth.map_or(-1, |depth| depth as i32)).collect();
    let millis = |time: Duration| if TIMES_STALLS.load(Relaxed) { time.as_millis() as i64 } else { UNAVAILABLE };
    // A carrier counts as waiting for its virtual thread.
    let (status, awaited, owner) = match &snapshot.carried {
        Some(carried) => (ThreadStatus::Waiting as i32, Some(carried.object), Some(carried.object)),
        None => (snapshot.status, snapshot.awaited, snapshot.awaited_owner),
    };
    let is_in_native = status == ThreadStatus::Runnable as i32
        && stack.frames.first().is_some_and(|top| top.method.flags().is_native())
        && snapshot.record != std::ptr::from_ref(thread) as usize;
    let arguments: [Value; _] = [
        snapshot.object.into(),
        (status | if is_in_native { IN_NATIVE } else { 0 }).into(),
        awaited.into(),
        owner.into(),
        (figures.blocked.0 as i64).into(),
        millis(figures.blocked.1).into(),
        (figures.waited.0 as i64).into(),
        millis(figures.waited.1).into(),
        traces::elements(thread, &stack.frames)?.into(),
        thread.new_reference_array(classes::OBJECT.get(), monitors, |monitor| Ok(monitor.object))?.into(),
        thread.new_primitive_array(&depths)?.into(),
        thread.new_reference_array(classes::OBJECT.get(), &snapshot.synchronizers, |object| Ok(*object))?.into(),
    ];
    NEW_THREAD_INFO.construct(thread, &arguments)
}

/// A negative `max_depth` asks for whole stacks.
fn fill_in_infos(thread: &Thread, ids: Handle, max_depth: i32, results: Handle) -> Result<()> {
    let infos = dump(thread, Some(ids), false, false, max_depth)?;
    (0..infos.length()).for_each(|index| results.set_element(index, infos.element(thread, index)));
    Ok(())
}

fn dump(
    thread: &Thread,
    ids: Option<Handle>,
    with_monitors: bool,
    with_synchronizers: bool,
    max_depth: i32,
) -> Result<Handle> {
    let (ids, max_depth) = (ids.map(Handle::to_vec), usize::try_from(max_depth).unwrap_or(usize::MAX));
    if ids.iter().flatten().any(|&id| id <= 0) {
        return thread.throw(&exceptions::ILLEGAL_ARGUMENT, "Invalid thread ID entry");
    }
    let snapshots = snapshot::take(thread, Request { max_depth, with_synchronizers, ids: ids.as_deref() });
    let wanted = ids.map_or_else(|| snapshots.iter().map(Some).collect(), |ids| with_ids(&snapshots, &ids));
    thread.new_reference_array(THREAD_INFO.get(), wanted, |found| {
        found.map(|snapshot| new_info(thread, snapshot, with_monitors)).transpose()
    })
}

/// The threads that wait for each other in cycles, or null if there are none.
fn deadlocked<const SYNCHRONIZERS: bool>(thread: &Thread) -> Result<Option<Handle>> {
    let snapshots = snapshot::take(thread, Request::default());
    let stuck = snapshot::deadlocks(&snapshots, SYNCHRONIZERS).concat();
    let new_array = || thread.new_reference_array(classes::THREAD.get(), &stuck, |snapshot| Ok(snapshot.object));
    (!stuck.is_empty()).then(new_array).transpose()
}

/// An `id` of 0 stands for all threads.
fn reset_stall_times(thread: &Thread, id: i64) -> Result<()> {
    let ids = (id != 0).then_some(std::slice::from_ref(&id));
    thread.stop_world(|world| snapshot::select(world, ids).iter().for_each(|(_, subject)| subject.reset_stall_times()));
    Ok(())
}
