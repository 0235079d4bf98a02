//! The optimizer's thread and its queue.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use dewar_host::MethodId;
use dewar_optimizer::{Options, Request};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::host::Compilation;
use super::optimize::run_optimizer;
use super::{dumps, writing};
use crate::code::assumptions;
use crate::code::linkage::Linkage;
use crate::code::optimized::Optimized;
use crate::{Method, Record, Thread, on_unloading, unloading, vm};

const STACK_BYTES: usize = 16 << 20;
/// A long run writes the cache when the queue is empty: first after this long, then at twice the interval each time.
const FIRST_SAVE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
struct Task {
    method: &'static Method,
    osr_bci: Option<u16>,
}

impl Task {
    /// A method that keeps running while it waits moves up. A loop that is stuck in baseline code comes first.
    fn urgency(&self) -> u32 {
        let ticks = Linkage::of(self.method).warm().ticks.load(Relaxed);
        ticks.saturating_mul(if self.osr_bci.is_some() { 2 } else { 1 })
    }
}

/// The tasks that are waiting or being compiled.
static TASKS: Mutex<Vec<Task>> = Mutex::new(Vec::new());
static SUBMITTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

pub(super) fn submit(thread: &Thread, method: &'static Method, osr_bci: Option<u16>) {
    static IS_RUNNING: OnceLock<bool> = OnceLock::new();
    let start = || {
        on_unloading(forget_unloaded);
        Thread::start_internal("optimizer", STACK_BYTES, serve).is_ok()
    };
    if !IS_RUNNING.get_or_init(start) {
        return;
    }
    unloading::collect_if_due(thread);
    Linkage::of(method).warm().want_saved(osr_bci);
    let task = Task { method, osr_bci };
    TASKS.lock().push(task);
    SUBMITTED.notify_one();
    let options = &vm().options.compiler;
    if !options.background || options.optimize_at_first_call {
        thread.blocking(|| FINISHED.wait_while(&mut TASKS.lock(), |tasks| tasks.contains(&task)));
    }
}

fn forget_unloaded() {
    TASKS.lock().retain(|task| !task.method.holder().is_unloaded());
}

/// The thread counts as stopped except while it looks at the heap.
fn serve(thread: &'static Thread) {
    thread.is_compiler.set(true);
    thread.enter_native();
    let flags = &vm().options.compiler;
    let (start, mut next_save) = (Instant::now(), FIRST_SAVE);
    for id in 1.. {
        let mut tasks = TASKS.lock();
        while SUBMITTED.wait_while_until(&mut tasks, |tasks| tasks.is_empty(), start + next_save).timed_out() {
            MutexGuard::unlocked(&mut tasks, || writing::save_now(thread));
            next_save *= 2;
        }
        drop(tasks);
        let start = || {
            let task = *TASKS.lock().iter().rev().max_by_key(|task| task.urgency())?;
            Some((task, Compilation::new(thread, task.method)))
        };
        let Some((task, compilation)) = thread.running(start) else { continue };
        if flags.limit.is_none_or(|limit| id <= limit) && !compile(thread, &compilation, task, id) {
            Linkage::of(task.method).warm().cannot_be_optimized.fetch_or(task.osr_bci.is_none(), Relaxed);
        }
        let mut tasks = TASKS.lock();
        if let Some(index) = tasks.iter().position(|other| *other == task) {
            tasks.remove(index);
        }
        drop(tasks);
        FINISHED.notify_all();
    }
}

/// Tells whether it made code. A method that fails stays marked as taken, so it is not tried again.
fn compile(thread: &Thread, compilation: &Compilation, Task { method, osr_bci }: Task, id: u32) -> bool {
    let (flags, trace) = (&vm().options.compiler, dumps::trace_for(method));
    let options =
        Options { disabled: flags.disabled_passes.clone(), verify: flags.verify_ir, checks_maps: false, trace };
    let code = run_optimizer(compilation, &Request { method: MethodId(method.address()), osr_bci }, &options);
    let dump = options.trace.map(|trace| dumps::finish_trace(trace, compilation, method));
    let installed = code.and_then(|code| {
        let install = || Optimized::install(code, compilation.take_holdings(), None, method, osr_bci, id);
        thread.running(install).ok_or_else(|| "the code space is full".into())
    });
    dumps::compiled(id, method, osr_bci, installed.as_deref().map_err(String::as_str), dump);
    installed.inspect(|installed| thread.running(|| assumptions::publish_if_valid(thread, installed))).is_ok()
}
