//! `System`, `Runtime`, and what the JDK asks about the VM that it runs on.

use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use dewar_heap::Collection;
use dewar_runtime::monitoring::Cause;
use dewar_runtime::{Handle, Result, Thread, collect, java_fields, vm};

use crate::c_entry::export;
use crate::objects::{SYSTEM, platform_strings};
use crate::table::{NativeClass, natives, nothing};
use crate::{config, limits};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/System" {
        "registerNatives" => builtin(nothing),
        "currentTimeMillis" => leaf(current_time_millis),
        "nanoTime" => leaf(JVM_NanoTime),
        "setIn0" => builtin(set_in),
        "setOut0" => builtin(set_out),
        "setErr0" => builtin(set_err),
    }
    "java/lang/Runtime" {
        "availableProcessors" => leaf(JVM_ActiveProcessorCount),
        "freeMemory" => builtin(free_memory),
        "totalMemory" => builtin(total_memory),
        "maxMemory" => builtin(max_memory),
        "gc" => builtin(collect_garbage),
    }
    "java/lang/String" { "intern" => builtin(intern) }
    "jdk/internal/util/SystemProps$Raw" { "vmProperties" => builtin(properties) }
    "jdk/internal/misc/VM" {
        "initialize" => builtin(nothing),
        "getNanoTimeAdjustment" => leaf(nanoseconds_since),
        "getRuntimeArguments" => builtin(vm_arguments),
    }
    "jdk/internal/misc/PreviewFeatures" { "isPreviewEnabled" => builtin(is_preview_enabled) }
    "jdk/internal/platform/CgroupMetrics" {
        "isUseContainerSupport" => builtin(|_: &Thread| Ok(config().flags.use_container_support)),
        "isContainerized0" => builtin(is_containerized),
    }
};

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

java_fields! {
    IN: Handle = SYSTEM, "in";
    OUT: Handle = SYSTEM, "out";
    ERR: Handle = SYSTEM, "err";
}

/// Keys and values by turns.
fn properties(thread: &Thread) -> Result<Handle> {
    let texts: Vec<&[u8]> = config().properties.iter().flat_map(|(key, value)| [&key[..], value]).collect();
    platform_strings(thread, texts.into_iter())
}

fn vm_arguments(thread: &Thread) -> Result<Handle> {
    platform_strings(thread, config().vm_arguments.iter().map(|argument| argument.as_bytes()))
}

export! {
    fn JVM_GetVmArguments(thread) -> Handle {
        vm_arguments(thread)
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    limits::processors() as i32
}

/// Ignores the `JNIEnv *` and class that C passes.
#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec
}

extern "C" fn current_time_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

/// -1 if `epoch_second` is too far from now.
extern "C" fn nanoseconds_since(epoch_second: i64) -> i64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    match (now.as_secs() as i64).checked_sub(epoch_second) {
        Some(seconds) if seconds.unsigned_abs() < 1 << 32 => {
            seconds * NANOSECONDS_PER_SECOND + i64::from(now.subsec_nanos())
        }
        _ => -1,
    }
}

fn set_in(_: &Thread, stream: Option<Handle>) -> Result<()> {
    IN.set(None, stream);
    Ok(())
}

fn set_out(_: &Thread, stream: Option<Handle>) -> Result<()> {
    OUT.set(None, stream);
    Ok(())
}

fn set_err(_: &Thread, stream: Option<Handle>) -> Result<()> {
    ERR.set(None, stream);
    Ok(())
}

fn free_memory(_: &Thread) -> Result<i64> {
    let statistics = vm().heap.statistics();
    Ok(statistics.committed.saturating_sub(statistics.used) as i64)
}

fn total_memory(_: &Thread) -> Result<i64> {
    Ok(vm().heap.statistics().committed as i64)
}

fn max_memory(_: &Thread) -> Result<i64> {
    Ok(vm().heap.statistics().max as i64)
}

fn collect_garbage(thread: &Thread) -> Result<()> {
    if !config().flags.disable_explicit_gc {
        collect(thread, Collection::Full, Cause::Program);
    }
    Ok(())
}

fn intern(thread: &Thread, string: Handle) -> Result<Handle> {
    Ok(thread.intern(string))
}

fn is_preview_enabled(_: &Thread) -> Result<bool> {
    Ok(config().enable_preview)
}

fn is_containerized(_: &Thread) -> Result<bool> {
    Ok(limits::is_contained())
}
