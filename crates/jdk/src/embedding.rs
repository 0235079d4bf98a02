//! The VM as a guest in another program's process, which creates and destroys it through `libjvm.so`.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use dewar_runtime::{ABORT_HOOK, Thread};

use crate::config::Config;
pub use crate::jni::{Env, Machine, is_supported_version};
use crate::{CONFIG, boot, jni, libraries, look_ahead};

type Printer = unsafe extern "C" fn(*mut libc::FILE, *const c_char, *mut c_void) -> c_int;

/// The functions that the host passed as options.
#[derive(Clone, Copy, Default)]
pub struct Hooks {
    pub vfprintf: Option<Printer>,
    pub exit: Option<extern "C" fn(c_int)>,
    pub abort: Option<extern "C" fn()>,
}

struct Host {
    hooks: Hooks,
    process: u32,
}

/// Room for the optimizer.
const FINISHING_STACK: usize = 16 << 20;

/// Unset in the `dewar` executable.
static HOST: OnceLock<Host> = OnceLock::new();
/// The VM was destroyed, or did not boot.
static IS_GONE: AtomicBool = AtomicBool::new(false);

impl Hooks {
    /// Prints a line on standard error.
    pub fn report(&self, line: &str) {
        unsafe extern "C" {
            static stderr: *mut libc::FILE;
        }
        let (Some(vfprintf), Ok(format)) = (self.vfprintf, CString::new(line.replace('%', "%%") + "\n")) else {
            return drop(writeln!(std::io::stderr(), "{line}"));
        };
        let mut no_arguments = [0u64; 3];
        // SAFETY: the format takes nothing from the `va_list`.
        unsafe { vfprintf(stderr, format.as_ptr(), no_arguments.as_mut_ptr().cast()) };
    }
}

pub(crate) fn hooks() -> Hooks {
    HOST.get().map(|host| host.hooks).unwrap_or_default()
}

pub fn vm_exists() -> bool {
    CONFIG.get().is_some() && !IS_GONE.load(SeqCst)
}

/// The size of a stack on which Java code has its usual room.
pub fn default_stack_size() -> usize {
    Thread::system_stack_size(boot::stack_size(&Config::default()))
}

/// Makes the calling thread the `main` thread of a new VM, and leaves it in native code. A process has one attempt.
pub fn create(config: Config, hooks: Hooks) -> Option<(Machine, Env)> {
    CONFIG.set(config).ok()?;
    HOST.get_or_init(|| Host { hooks, process: std::process::id() });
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
            boot::report_failure(problem);
            close();
            None
        }
    }
}

/// False where the C library does not say.
fn has_one_thread() -> bool {
    // SAFETY: the symbol is a byte, in the versions of glibc that have it.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr()).cast::<u8>().as_ref() == Some(&1) }
}

/// `DestroyJavaVM`. Fails if the VM belongs to the `dewar` executable, or if the caller is inside a call from Java.
pub(crate) fn destroy() -> bool {
    static IS_BEING_DESTROYED: AtomicBool = AtomicBool::new(false);
    if HOST.get().is_none() || !vm_exists() {
        return false;
    }
    let attached = Thread::current().inspect(|thread| thread.leave_native());
    let thread = attached.unwrap_or_else(|| Thread::attach(false));
    if jni::has_java_frames(thread) || IS_BEING_DESTROYED.swap(true, SeqCst) {
        if attached.is_some() {
            thread.enter_native()
        } else {
            thread.detach()
        }
        return false;
    }
    boot::shut_down(thread);
    finish_work();
    close();
    true
}

/// Daemon threads stay stopped until the process ends.
fn close() {
    IS_GONE.store(true, SeqCst);
    libraries::give_signals_back();
    Thread::current().inspect(|thread| thread.stop_world_for_good());
}

/// Saves the cache and prints the final reports, once.
pub(crate) fn finish_work() {
    static IS_FINISHED: AtomicBool = AtomicBool::new(false);
    if !IS_FINISHED.swap(true, SeqCst) {
        look_ahead::before_exit();
        crate::attach::before_exit();
        libraries::with_java_float_mode(dewar_runtime::before_exit);
    }
}

/// Most hosts exit without destroying the VM. A process that one has forked lacks the VM's threads, and an exit from
/// a signal handler may have interrupted the VM.
extern "C" fn finish_work_at_exit() {
    let is_creator = HOST.get().is_some_and(|host| host.process == std::process::id());
    if !is_creator || !vm_exists() || Thread::current().is_some_and(Thread::is_running) {
        return;
    }
    // This thread's stack may be small, and its thread-local values have been dropped.
    let finish = || {
        let thread = Thread::attach(true);
        finish_work();
        thread.detach();
    };
    let _ = std::thread::Builder::new().stack_size(FINISHING_STACK).spawn(finish).map(|thread| thread.join());
}
