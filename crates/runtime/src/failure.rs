//! Failures that no Java exception can report.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use crate::console;

/// Of a program that embeds the VM: called before a fatal error ends the process.
pub static ABORT_HOOK: OnceLock<extern "C" fn()> = OnceLock::new();

thread_local! {
    pub(crate) static CATCHES_PANICS: Cell<bool> = const { Cell::new(false) };
}

/// Ends the process with a message.
#[cold]
pub fn fatal(message: impl Display) -> ! {
    console::warn(format_args!("dewar: fatal error: {message}"));
    ABORT_HOOK.get().inspect(|hook| hook());
    // SAFETY: ends the process without running destructors that other threads could race with.
    unsafe { libc::_exit(1) }
}

/// For work that the VM can do without. A panic in it is printed, and gives `None`.
pub(crate) fn catch_panic<R>(work: impl FnOnce() -> R) -> Option<R> {
    let outer = CATCHES_PANICS.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHES_PANICS.set(outer);
    result.ok()
}
