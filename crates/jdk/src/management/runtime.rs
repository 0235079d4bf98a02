//! The runtime, class loading and compilation beans, and the counts of threads.

use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use dewar_runtime::monitoring::THREADS;
use dewar_runtime::{
    Handle, Loader, Result, Thread, Value, all_threads, compilation_time, exceptions, java_classes, java_fields, vm,
};

use crate::objects::VERSION;
use crate::process::START;
use crate::table::{NativeClass, natives};

java_classes! {
    VM_MANAGEMENT = "sun/management/VMManagementImpl";
}

java_fields! {
    JAVA_VERSION: Handle = VERSION, "VERSION_NUMBER";
}

pub const NATIVES: &[NativeClass] = natives! {
    "sun/management/VMManagementImpl" {
        "initOptionalSupportFields" => builtin(declare_support),
        "getProcessId" => builtin(|_: &Thread| Ok(std::process::id() as i32)),
        "getStartupTime" => builtin(start_time),
        "getUptime0" => builtin(|_: &Thread| Ok(START.instant.elapsed().as_millis() as i64)),
        "getTotalClassCount" => builtin(|_: &Thread| Ok(Loader::defined_count() as i64)),
        "getUnloadedClassCount" => builtin(|_: &Thread| Ok(dewar_runtime::unloaded_count() as i64)),
        "getVerboseClass" => builtin(|_: &Thread| Ok(vm().options.verbose_class)),
        "getVerboseGC" => builtin(|_: &Thread| Ok(vm().options.verbose_gc)),
        "getTotalCompileTime" => builtin(|_: &Thread| Ok(compilation_time().as_millis() as i64)),
        "getTotalThreadCount" => builtin(|_: &Thread| Ok(THREADS.started.load(Relaxed) as i64)),
        "getLiveThreadCount" => builtin(|_: &Thread| Ok(THREADS.live.load(Relaxed) as i32)),
        "getPeakThreadCount" => builtin(|_: &Thread| Ok(THREADS.peak.load(Relaxed) as i32)),
        "getDaemonThreadCount" => builtin(daemon_count),
    }
    "sun/management/ClassLoadingImpl" {
        "setVerboseClass" => builtin(|thread: &Thread, is_on: bool| keep(thread, vm().options.verbose_class, is_on)),
    }
    "sun/management/MemoryImpl" {
        "setVerboseGC" =>
            builtin(|thread: &Thread, _: Handle, is_on: bool| keep(thread, vm().options.verbose_gc, is_on)),
    }
};

/// The bean's optional features.
const SUPPORTED: [&str; 9] = [
    "compTimeMonitoringSupport",
    "currentThreadCpuTimeSupport",
    "otherThreadCpuTimeSupport",
    "objectMonitorUsageSupport",
    "synchronizerUsageSupport",
    "threadContentionMonitoringSupport",
    "threadAllocatedMemorySupport",
    "gcNotificationSupport",
    "remoteDiagnosticCommandsSupport",
];

pub fn jdk_version(thread: &Thread) -> String {
    JAVA_VERSION.get(thread, None).map(Handle::to_string_lossy).unwrap_or_default()
}

pub fn refuse_native_method<T>(thread: &Thread) -> Result<T> {
    thread.throw(&exceptions::UNSUPPORTED_OPERATION, format_args!("Dewar does not support {}", thread.native_method()))
}

/// For a setting that cannot change while the VM runs.
fn keep(thread: &Thread, current: bool, wanted: bool) -> Result<()> {
    if wanted == current { Ok(()) } else { refuse_native_method(thread) }
}

fn declare_support(_: &Thread) -> Result<()> {
    let flags = SUPPORTED.iter().filter_map(|name| VM_MANAGEMENT.get().field_named(name.as_bytes()));
    flags.for_each(|flag| flag.set(None, Value::from(true)));
    Ok(())
}

fn start_time(_: &Thread) -> Result<i64> {
    Ok(START.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
}

fn daemon_count(_: &Thread) -> Result<i32> {
    let others = all_threads().iter().filter(|thread| !thread.is_daemon()).count();
    Ok(THREADS.live.load(Relaxed).saturating_sub(others as u64) as i32)
}
