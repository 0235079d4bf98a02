//! The VM's place in its process: when it began, whether it is still there, and the program that embeds it, if any.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};
use std::time::{Instant, SystemTime};

use crate::CONFIG;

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

pub struct Moment {
    pub instant: Instant,
    pub time: SystemTime,
}

/// When the VM began to boot.
pub static START: LazyLock<Moment> = LazyLock::new(|| Moment { instant: Instant::now(), time: SystemTime::now() });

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

pub fn note_host(hooks: Hooks) {
    HOST.get_or_init(|| Host { hooks, process: std::process::id() });
}

/// The id of the process that created the VM as its guest. A child that it forks has another.
pub fn host_id() -> Option<u32> {
    HOST.get().map(|host| host.process)
}

pub fn hooks() -> Hooks {
    HOST.get().map(|host| host.hooks).unwrap_or_default()
}

pub fn vm_exists() -> bool {
    CONFIG.get().is_some() && !IS_GONE.load(SeqCst)
}

pub fn note_vm_gone() {
    IS_GONE.store(true, SeqCst);
}

pub fn report_failed_start(problem: impl Display) {
    hooks().report(&format!("Error occurred during initialization of VM\n{problem}"));
}

pub fn fail_to_start(problem: impl Display) -> ! {
    report_failed_start(problem);
    std::process::exit(1)
}
