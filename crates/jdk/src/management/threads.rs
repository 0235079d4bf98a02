//! The thread bean.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dewar_runtime::monitoring::THREADS;
use dewar_runtime::{Handle, Result, Thread, Value, classes, find_objects, java_classes, java_methods};

use super::snapshot::{self, SYNCHRONIZER, SYNCHRONIZER_OWNER, Snapshot};
use crate::jvm::traces;
use crate::natives::{NativeClass, natives};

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
        "isThreadAllocatedMemoryEnabled" => builtin(|_: &Thread| Ok(false)),
        "isThreadContentionMonitoringEnabled" => builtin(|_: &Thread| Ok(false)),
    }
    "sun/management/ThreadImpl" {
        "getThreadInfo1" => builtin(fill_in_infos),
        "dumpThreads0" => builtin(dump),
        "findMonitorDeadlockedThreads0" => builtin(deadlocked::<false>),
        "findDeadlockedThreads0" => builtin(deadlocked::<true>),
        "getThreadTotalCpuTime0" => builtin(cpu_time::<TOTAL_TIME>),
        "getThreadUserCpuTime0" => builtin(cpu_time::<USER_TIME>),
        "getThreadTotalCpuTime1" => builtin(fill_in_cpu_times::<TOTAL_TIME>),
        "getThreadUserCpuTime1" => builtin(fill_in_cpu_times::<USER_TIME>),
        "setThreadCpuTimeEnabled0" => builtin(enable_cpu_time),
        "resetPeakThreadCount0" => builtin(reset_peak_count),
    }
};

/// Linux's numbers for a thread's clocks.
const USER_TIME: i32 = 1;
const TOTAL_TIME: i32 = 2;
const PER_THREAD: i32 = 4;
/// For a time that is not measured, a thread that is not alive, and the frame that took a lock.
const UNAVAILABLE: i64 = -1;

static CPU_TIME_ENABLED: AtomicBool = AtomicBool::new(true);

fn enable_cpu_time(_: &Thread, is_enabled: bool) -> Result<()> {
    CPU_TIME_ENABLED.store(is_enabled, Relaxed);
    Ok(())
}

fn reset_peak_count(_: &Thread) -> Result<()> {
    THREADS.peak.store(THREADS.live.load(Relaxed), Relaxed);
    Ok(())
}

fn with_id(snapshots: &[Snapshot], id: i64) -> Option<&Snapshot> {
    snapshots.iter().find(|snapshot| snapshot.id == id)
}

fn read_clock(clock: i32, system_id: u32) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: there is room for the time.
    match unsafe { libc::clock_gettime(!(system_id as i32) << 3 | PER_THREAD | clock, &mut time) } {
        0 => time.tv_sec * 1_000_000_000 + time.tv_nsec,
        _ => UNAVAILABLE,
    }
}

fn clock_of(snapshots: &[Snapshot], clock: i32, id: i64) -> i64 {
    // A thread that has yet to run has no system id, and 0 would name the caller.
    with_id(snapshots, id)
        .map_or(UNAVAILABLE, |found| if found.system_id == 0 { 0 } else { read_clock(clock, found.system_id) })
}

/// An `id` of 0 stands for the current thread.
fn cpu_time<const CLOCK: i32>(thread: &Thread, id: i64) -> Result<i64> {
    Ok(if id == 0 { read_clock(CLOCK, thread.system_id()) } else { clock_of(&snapshot::take(thread, 0), CLOCK, id) })
}

fn fill_in_cpu_times<const CLOCK: i32>(thread: &Thread, ids: Handle, results: Handle) -> Result<()> {
    let snapshots = snapshot::take(thread, 0);
    let times: Vec<_> = ids.to_vec().into_iter().map(|id| clock_of(&snapshots, CLOCK, id)).collect();
    results.with_elements(|cells: &[Cell<i64>]| cells.iter().zip(times).for_each(|(cell, time)| cell.set(time)));
    Ok(())
}

/// `synchronizers` are those of all threads.
fn new_info(thread: &Thread, snapshot: &Snapshot, monitors: &[Handle], synchronizers: &[Handle]) -> Result<Handle> {
    let is_own =
        |each: &Handle| SYNCHRONIZER_OWNER.get(thread, *each).is_some_and(|owner| owner.is_same(snapshot.object));
    let synchronizers: Vec<_> = synchronizers.iter().copied().filter(is_own).collect();
    let array_of =
        |objects: &[Handle]| thread.new_reference_array(classes::OBJECT.get(), objects, |object| Ok(*object));
    let arguments: [Value; _] = [
        snapshot.object.into(),
        snapshot.status.into(),
        snapshot.awaited.into(),
        snapshot.awaited_owner.into(),
        snapshot.times_blocked.into(),
        UNAVAILABLE.into(),
        snapshot.times_waited.into(),
        UNAVAILABLE.into(),
        traces::elements(thread, &snapshot.frames)?.into(),
        array_of(monitors)?.into(),
        thread.new_primitive_array(&vec![UNAVAILABLE as i32; monitors.len()])?.into(),
        array_of(&synchronizers)?.into(),
    ];
    NEW_THREAD_INFO.construct(thread, &arguments)
}

/// A negative `max_depth` asks for whole stacks.
fn fill_in_infos(thread: &Thread, ids: Handle, max_depth: i32, results: Handle) -> Result<()> {
    let infos = dump(thread, Some(ids), false, false, max_depth)?;
    (0..infos.length()).for_each(|index| results.set_element(index, infos.element(thread, index)));
    Ok(())
}

fn dump(thread: &Thread, ids: Option<Handle>, monitors: bool, synchronizers: bool, max_depth: i32) -> Result<Handle> {
    let class = SYNCHRONIZER.get();
    let mut synchronizers =
        if synchronizers { find_objects(thread, |each| each.is_subtype_of(class)) } else { Vec::new() };
    synchronizers.retain(|each| SYNCHRONIZER_OWNER.get(thread, *each).is_some());
    let snapshots = snapshot::take(thread, usize::try_from(max_depth).unwrap_or(usize::MAX));
    let wanted: Vec<_> = match ids {
        Some(ids) => ids.to_vec().into_iter().map(|id| with_id(&snapshots, id)).collect(),
        None => snapshots.iter().map(Some).collect(),
    };
    thread.new_reference_array(THREAD_INFO.get(), wanted, |found| {
        let describe =
            |each: &Snapshot| new_info(thread, each, if monitors { &each.held_monitors } else { &[] }, &synchronizers);
        found.map(describe).transpose()
    })
}

/// The threads that wait for each other in cycles, or null if there are none.
fn deadlocked<const SYNCHRONIZERS: bool>(thread: &Thread) -> Result<Option<Handle>> {
    let snapshots = snapshot::take(thread, 0);
    let obstacle = |waiter: &Snapshot| {
        let owner = waiter.awaited_owner.filter(|_| waiter.is_blocked() || SYNCHRONIZERS && waiter.is_parked())?;
        snapshots.iter().position(|each| each.object.is_same(owner))
    };
    let obstacles: Vec<_> = snapshots.iter().map(obstacle).collect();
    let is_in_cycle = |start: &usize| {
        std::iter::successors(obstacles[*start], |next| obstacles[*next])
            .take(obstacles.len())
            .any(|each| each == *start)
    };
    let stuck: Vec<_> = (0..snapshots.len()).filter(is_in_cycle).map(|index| snapshots[index].object).collect();
    (!stuck.is_empty()).then(|| thread.new_reference_array(classes::THREAD.get(), stuck, Ok)).transpose()
}
