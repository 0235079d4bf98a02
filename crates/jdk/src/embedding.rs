//! The VM as a guest in another program's process, which creates it through `libjvm.so`.

use dewar_runtime::{ABORT_HOOK, Thread};

pub use crate::c_entry::Env;
use crate::config::Config;
pub use crate::jni::{Machine, is_supported_version};
pub use crate::process::{Hooks, vm_exists};
use crate::{CONFIG, boot, jni, libraries, look_ahead, options, process, shutdown};

/// Room for the optimizer.
const FINISHING_STACK: usize = 16 << 20;

/// The size of a stack on which Java code has its usual room.
pub fn default_stack_size() -> usize {
    Thread::system_stack_size(options::DEFAULT_STACK_SIZE)
}

/// Makes the calling thread the `main` thread of a new VM, and leaves it in native code. A process has one attempt.
pub fn create(config: Config, hooks: Hooks) -> Option<(Machine, Env)> {
    CONFIG.set(config).ok()?;
    process::note_host(hooks);
    hooks.abort.inspect(|hook| _ = ABORT_HOOK.set(*hook));
    if has_one_thread() {
        Thread::ask_for_remote_fences();
    }
    // The VM's own threads inherit the mode.
    let booted = libraries::with_java_float_mode(|| {
        // Without this thread, the main thread does its work.
        let _ = std::thread::Builder::new().spawn(look_ahead::assist_main_thread);
        boot::boot()
    });
    match booted {
        Ok(thread) => {
            thread.enter_native();
            // SAFETY: the library is never unloaded.
            unsafe {
                libc::atexit(finish_work_at_exit);
                libc::pthread_atfork(None, None, Some(dewar_runtime::unshare_code));
            }
            Some((jni::java_vm(), Env::of(thread)))
        }
        Err(problem) => {
            process::report_failed_start(problem);
            shutdown::close();
            None
        }
    }
}

/// False where the C library does not say.
fn has_one_thread() -> bool {
    // SAFETY: the symbol is a byte, in the versions of glibc that have it.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr()).cast::<u8>().as_ref() == Some(&1) }
}

/// Most hosts exit without destroying the VM. A process that one has forked lacks the VM's threads, and an exit from
/// a signal handler may have interrupted the VM.
extern "C" fn finish_work_at_exit() {
    let is_creator = process::host_id() == Some(std::process::id());
    if !is_creator || !vm_exists() || Thread::current().is_some_and(Thread::is_running) {
        return;
    }
    // This thread's stack may be small, and its thread-local values have been dropped.
    let finish = || {
        let thread = Thread::attach(true);
        shutdown::finish_work();
        thread.detach();
    };
    let _ = std::thread::Builder::new().stack_size(FINISHING_STACK).spawn(finish).map(|thread| thread.join());
}
