//! The ways in which a VM ends: its program finishes or halts, or its host destroys it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use dewar_runtime::{ClassState, Result, Thread, java_classes, java_methods, vm, wait_for_non_daemon_threads};

use crate::adoption::{self, Identity};
use crate::table::{NativeClass, natives, nothing};
use crate::{attach, libraries, look_ahead, process, signals};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Shutdown" {
        "beforeHalt" => builtin(nothing),
        "halt0" => builtin(halt_from_java),
    }
};

java_classes! {
    SHUTDOWN = "java/lang/Shutdown";
}

java_methods! {
    RUN_HOOKS = SHUTDOWN, "shutdown", "()V";
}

/// Ends the thread's part in the program, waits for the others to end theirs, and runs the shutdown hooks.
pub fn shut_down(thread: &Thread) {
    thread.unbind();
    wait_for_non_daemon_threads(thread);
    // Every hook is registered through this class, so most programs can leave without making a thread for them.
    let registry = vm().boot_loader.loaded_class(SHUTDOWN.name().as_bytes());
    if registry.is_some_and(|class| class.state() > ClassState::Linked) {
        let _ = adoption::bind_new_thread(thread, Identity::in_program(c"DestroyJavaVM"))
            .and_then(|()| RUN_HOOKS.call(thread, &[]));
    }
}

/// Ends the process, whatever its other threads are doing.
pub fn halt(status: i32) -> ! {
    finish_work();
    if let Some(thread) = Thread::current() {
        // Native libraries' exit handlers may wait for threads that need to collect, or call the VM themselves.
        thread.enter_native();
    }
    process::hooks().exit.inspect(|hook| hook(status));
    std::process::exit(status)
}

fn halt_from_java(_: &Thread, status: i32) -> Result<()> {
    halt(status)
}

/// `DestroyJavaVM`. Fails if the VM belongs to the `dewar` executable, or if the caller is inside a call from Java.
pub fn destroy() -> bool {
    static IS_BEING_DESTROYED: AtomicBool = AtomicBool::new(false);
    if process::host_id().is_none() || !process::vm_exists() {
        return false;
    }
    let attached = Thread::current().inspect(|thread| thread.leave_native());
    let thread = attached.unwrap_or_else(|| Thread::attach(false));
    if adoption::has_java_frames(thread) || IS_BEING_DESTROYED.swap(true, SeqCst) {
        if attached.is_some() {
            thread.enter_native()
        } else {
            thread.detach()
        }
        return false;
    }
    shut_down(thread);
    finish_work();
    close();
    true
}

/// Daemon threads stay stopped until the process ends.
pub fn close() {
    process::note_vm_gone();
    signals::give_signals_back();
    Thread::current().inspect(|thread| thread.stop_world_for_good());
}

/// Saves the cache and prints the final reports, once.
pub fn finish_work() {
    static IS_FINISHED: AtomicBool = AtomicBool::new(false);
    if !IS_FINISHED.swap(true, SeqCst) {
        look_ahead::before_exit();
        attach::before_exit();
        libraries::with_java_float_mode(dewar_runtime::before_exit);
    }
}
