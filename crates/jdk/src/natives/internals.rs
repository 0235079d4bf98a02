//! The JDK's smaller internal services: counters, closing shared memory, its image, and vectors.

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::Instant;

use dewar_runtime::{Handle, MethodHints, Result, Thread, vm};

use super::{NativeClass, natives, nothing};
use crate::objects::new_direct_buffer;

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/perf/Perf" {
        "registerNatives" => builtin(nothing),
        "createLong" => builtin(create_long_counter),
        "createByteArray" => builtin(create_text_counter),
        "highResCounter" => builtin(high_resolution_counter),
        "highResFrequency" => builtin(|_: &Thread| Ok(1_000_000_000i64)),
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "registerNatives" => builtin(nothing),
        "closeScope0" => builtin(close_scope),
    }
    "jdk/internal/jimage/NativeImageBuffer" {
        "getNativeMap" => builtin(share_image),
    }
    // No compiler has vector intrinsics, so the Vector API runs its Java code. -1 lanes is how a VM says so.
    "jdk/internal/vm/vector/VectorSupport" {
        "registerNatives" => builtin(|_: &Thread| Ok(0i32)),
        "getMaxLaneCount" => builtin(|_: &Thread| Ok(-1i32)),
        "getCPUFeatures" => builtin(|thread: &Thread| thread.new_string("")),
    }
};

/// Lends the VM's mapping of the JDK's image, whose pages would otherwise be faulted in and resident twice.
fn share_image(thread: &Thread, path: Handle) -> Result<Option<Handle>> {
    let (own, path, bytes) = (vm().options.jdk_home.join("lib/modules"), path.to_string_lossy(), vm().image.bytes());
    // A made home links to the image.
    let is_own = own == path || std::fs::read_link(&path).is_ok_and(|target| target == own);
    is_own.then(|| new_direct_buffer(thread, bytes.as_ptr() as i64, bytes.len() as i64)).transpose()
}

/// How far from the top of a stack a `@Scoped` method can be while it is accessing memory.
const SCOPED_DEPTH: usize = 10;

/// Counters are private to the process, and last as long as it does.
fn new_counter(thread: &Thread, contents: Vec<u8>) -> Result<Handle> {
    let memory = contents.leak();
    new_direct_buffer(thread, memory.as_mut_ptr() as i64, memory.len() as i64)
}

fn create_long_counter(thread: &Thread, _: Handle, _name: Handle, _: i32, _: i32, value: i64) -> Result<Handle> {
    new_counter(thread, value.to_ne_bytes().into())
}

fn create_text_counter(
    thread: &Thread,
    _: Handle,
    _name: Handle,
    _: i32,
    _: i32,
    text: Handle,
    room: i32,
) -> Result<Handle> {
    let mut contents = text.to_vec();
    contents.resize(room.max(0) as usize + 1, 0);
    new_counter(thread, contents)
}

fn high_resolution_counter(_: &Thread) -> Result<i64> {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    Ok(START.elapsed().as_nanos() as i64)
}

/// The session is already marked as closed, so only an access that had passed its check may still touch the memory.
/// This returns once every other thread has been seen outside all accesses, and has forgotten its earlier checks.
fn close_scope(thread: &Thread) -> Result<()> {
    let mut suspects = dewar_runtime::all_threads();
    loop {
        thread.stop_world(|world| {
            let is_alive = |suspect: &Thread| world.threads().iter().any(|alive| std::ptr::eq(*alive, suspect));
            suspects.retain(|suspect| !std::ptr::eq(*suspect, thread) && is_alive(suspect));
            suspects.iter().for_each(|suspect| suspect.forget_scope_checks(world));
            suspects.retain(|suspect| is_accessing(suspect));
        });
        if suspects.is_empty() {
            return Ok(());
        }
        thread.blocking(std::thread::yield_now);
    }
}

fn is_accessing(thread: &Thread) -> bool {
    let (mut depth, mut is_scoped) = (0, false);
    thread.walk_java_frames(|frame| {
        depth += 1;
        is_scoped = frame.method.hints().contains(MethodHints::SCOPED);
        if is_scoped || depth == SCOPED_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    is_scoped
}
