//! The optimizer's thread and its queue.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use dewar_host::MethodId;
use dewar_optimizer::{Options, Request};
use parking_lot::{Condvar, Mutex};

use super::host::Compilation;
use super::{Linkage, assumptions, report};
use crate::code::optimized::Optimized;
use crate::{Method, Thread, vm};

const STACK_BYTES: usize = 16 << 20;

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
    if !IS_RUNNING.get_or_init(|| Thread::start_internal("optimizer", STACK_BYTES, serve).is_ok()) {
        return;
    }
    let task = Task { method, osr_bci };
    TASKS.lock().push(task);
    SUBMITTED.notify_one();
    let options = &vm().options.compiler;
    if !options.background || options.optimize_at_first_call {
        thread.blocking(|| FINISHED.wait_while(&mut TASKS.lock(), |tasks| tasks.contains(&task)));
    }
}

/// The thread counts as stopped except while it looks at the heap.
fn serve(thread: &'static Thread) {
    thread.is_compiler.set(true);
    thread.enter_native();
    let flags = &vm().options.compiler;
    let options = Options {
        disabled: flags.disabled_passes.clone(),
        verify: flags.verify_ir,
        print_ir: flags.print_ir,
        ..Options::default()
    };
    for id in 1.. {
        let mut tasks = TASKS.lock();
        SUBMITTED.wait_while(&mut tasks, |tasks| tasks.is_empty());
        let task = *tasks.iter().rev().max_by_key(|task| task.urgency()).expect("there is a task");
        drop(tasks);
        if flags.limit.is_none_or(|limit| id <= limit)
            && let Err(reason) = compile(thread, task, id, &options)
        {
            report::bailed_out(id, task.method, task.osr_bci, &reason);
        }
        let mut tasks = TASKS.lock();
        if let Some(index) = tasks.iter().position(|other| *other == task) {
            tasks.remove(index);
        }
        FINISHED.notify_all();
    }
}

/// A method that fails stays marked as taken, so it is not tried again.
fn compile(thread: &Thread, task: Task, id: u32, options: &Options) -> Result<(), String> {
    let compilation = Compilation::new(thread, task.method);
    let request = Request { method: MethodId(task.method.address()), osr_bci: task.osr_bci };
    let code = report::OPTIMIZER_TIMES.measure(|| {
        let outcome =
            panic::catch_unwind(AssertUnwindSafe(|| dewar_optimizer::compile(&compilation, &request, options)));
        let code = outcome
            .map_err(|_| "the optimizer panicked".to_string())
            .and_then(|result| result.map_err(|bailout| bailout.reason));
        let (input, output) = code.as_ref().map_or((0, 0), |code| (code.bytecode_bytes as usize, code.bytes.len()));
        (code, input, output)
    })?;
    let installed = Optimized::install(code, compilation.into_objects(), task.method, task.osr_bci, id);
    let installed = installed.ok_or("the code space is full")?;
    report::installed(installed);
    thread.leave_native();
    thread.scope(|| assumptions::publish_if_valid(thread, installed));
    thread.enter_native();
    Ok(())
}
