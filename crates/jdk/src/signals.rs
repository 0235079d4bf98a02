//! Signals that Java code handles, through `jdk.internal.misc.Signal`.
//!
//! A handler only counts the signal and wakes the dispatcher, a thread that stays outside the VM until then.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;
use std::{mem, ptr};

use dewar_runtime::{Thread, fatal, java_classes, java_methods};
use libc::{SIG_ERR, SIG_IGN, sighandler_t};
use parking_lot::Mutex;

use crate::adoption::{self, Identity};
use crate::{attach, config, management};

java_classes! {
    SIGNAL = "jdk/internal/misc/Signal";
}

java_methods! {
    DISPATCH = SIGNAL, "dispatch", "(I)V";
}

/// What `Signal` passes in place of a function, to have the signal dispatched to Java.
const JAVA_HANDLER: sighandler_t = 2;
const SHUTDOWN_SIGNALS: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
const RESERVED_SIGNALS: [c_int; 4] = [libc::SIGFPE, libc::SIGILL, libc::SIGSEGV, libc::SIGQUIT];
const DISPATCHER_STACK: usize = 256 << 10;

macro_rules! named_signals {
    ($($signal:ident)*) => { [("SIGCLD", libc::SIGCHLD), $((stringify!($signal), libc::$signal)),*] };
}

const NAMES: [(&str, c_int); 34] = named_signals! {
    SIGABRT SIGALRM SIGBUS SIGCHLD SIGCONT SIGFPE SIGHUP SIGILL SIGINT SIGIO SIGIOT SIGKILL SIGPIPE SIGPOLL SIGPROF
    SIGPWR SIGQUIT SIGSEGV SIGSTKFLT SIGSTOP SIGSYS SIGTERM SIGTRAP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGUSR1 SIGUSR2
    SIGVTALRM SIGWINCH SIGXCPU SIGXFSZ
};

/// How often each signal has come and is still to be dispatched.
static PENDING: [AtomicU32; 65] = [const { AtomicU32::new(0) }; 65];
/// The actions that signals had before Java code took them.
static DISPLACED: Mutex<Vec<(c_int, libc::sigaction)>> = Mutex::new(Vec::new());
/// The futex on which the dispatcher sleeps.
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

/// Makes a write to a closed pipe or a full file fail with an error.
pub fn survive_failed_writes() {
    // Unlike `SIG_IGN`, a handler is not inherited by the programs that Java code starts.
    extern "C" fn ignore(_: c_int) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        // A program that embeds the VM may have a handler, which does as well.
        if [libc::SIG_DFL, SIG_IGN].contains(&exchange_handler(signal, None)) {
            exchange_handler(signal, Some(ignore as *const () as sighandler_t));
        }
    }
}

/// Starts the dispatcher, and makes `SIGQUIT` print the threads or let a tool in.
pub fn start() {
    let dispatcher = std::thread::Builder::new().stack_size(Thread::system_stack_size(DISPATCHER_STACK));
    dispatcher.spawn(run_dispatcher).unwrap_or_else(|error| fatal(format_args!("cannot start a thread: {error}")));
    if !config().flags.reduce_signal_usage {
        dispatch_to_java(libc::SIGQUIT);
    }
}

/// For when no Java code will run again.
pub fn give_signals_back() {
    for (signal, action) in DISPLACED.lock().drain(..).rev() {
        if exchange_handler(signal, None) == note_arrival as *const () as sighandler_t {
            // SAFETY: the process had this action before.
            unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
        }
    }
}

/// Gives the previous handler, or `SIG_ERR`.
fn exchange_handler(signal: c_int, handler: Option<sighandler_t>) -> sighandler_t {
    exchange_action(signal, handler).map_or(SIG_ERR, |previous| previous.sa_sigaction)
}

fn exchange_action(signal: c_int, handler: Option<sighandler_t>) -> Option<libc::sigaction> {
    // SAFETY: zero is a valid `sigaction`, and each handler is `SIG_DFL`, `SIG_IGN` or a function that takes a signal.
    unsafe {
        let mut previous: libc::sigaction = mem::zeroed();
        // Go requires every handler in its process to use the alternate stack.
        let sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
        let action = handler.map(|sa_sigaction| libc::sigaction { sa_sigaction, sa_flags, ..previous });
        let status = libc::sigaction(signal, action.as_ref().map_or(ptr::null(), ptr::from_ref), &mut previous);
        (status == 0).then_some(previous)
    }
}

extern "C" fn note_arrival(signal: c_int) {
    PENDING[signal as usize].fetch_add(1, SeqCst);
    ARRIVALS.fetch_add(1, SeqCst);
    // SAFETY: the word is static. The call is safe in a handler, and succeeds, so it leaves `errno` alone.
    unsafe { libc::syscall(libc::SYS_futex, ARRIVALS.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
}

/// `None` once the deadline has passed.
fn next_signal(deadline: Option<Instant>) -> Option<c_int> {
    loop {
        let arrivals = ARRIVALS.load(SeqCst);
        let take = |count: &AtomicU32| count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok();
        if let Some(signal) = PENDING.iter().position(take) {
            return Some(signal as c_int);
        }
        let remaining = match deadline {
            Some(deadline) => Some(deadline.checked_duration_since(Instant::now())?),
            None => None,
        };
        let timeout =
            remaining.map(|time| libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() });
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word is static, and the timeout outlives the call.
        unsafe { libc::syscall(libc::SYS_futex, ARRIVALS.as_ptr(), operation, arrivals, timeout) };
    }
}

/// Having nothing else to do, it also makes the process known to tools.
fn run_dispatcher() {
    attach::remove_stale_socket();
    let mut listing_time = Some(Instant::now() + attach::LISTING_DELAY);
    loop {
        let Some(signal) = next_signal(listing_time) else {
            listing_time = None;
            attach::list_process();
            continue;
        };
        if signal == libc::SIGQUIT && attach::answer_knock() {
            continue;
        }
        let Some(thread) = adoption::attach(Identity::in_system(c"Signal Dispatcher")) else {
            die_of(signal);
            continue;
        };
        if signal == libc::SIGQUIT {
            management::print_threads(thread);
        } else if DISPATCH.call(thread, &[signal.into()]).is_err() {
            die_of(signal);
        }
        thread.detach();
    }
}

/// When there is no memory or thread with which to run the hooks, a request to end the process must still end it.
fn die_of(signal: c_int) {
    if SHUTDOWN_SIGNALS.contains(&signal) {
        exchange_handler(signal, Some(libc::SIG_DFL));
        JVM_RaiseSignal(signal);
    }
}

fn dispatch_to_java(signal: c_int) -> sighandler_t {
    let Some(previous) = exchange_action(signal, Some(note_arrival as *const () as sighandler_t)) else {
        return SIG_ERR;
    };
    let mut displaced = DISPLACED.lock();
    if displaced.iter().all(|entry| entry.0 != signal) {
        displaced.push((signal, previous));
    }
    previous.sa_sigaction
}

/// A program started with a shutdown signal ignored, as by `nohup`, keeps ignoring it.
fn stays_ignored(signal: c_int) -> bool {
    SHUTDOWN_SIGNALS.contains(&signal) && exchange_handler(signal, None) == SIG_IGN
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RegisterSignal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    let previous = match handler {
        _ if RESERVED_SIGNALS.contains(&signal) => SIG_ERR,
        _ if SHUTDOWN_SIGNALS.contains(&signal) && config().flags.reduce_signal_usage => SIG_ERR,
        _ if stays_ignored(signal) => SIG_IGN,
        JAVA_HANDLER => dispatch_to_java(signal),
        _ => exchange_handler(signal, Some(handler)),
    };
    if previous == note_arrival as *const () as sighandler_t { JAVA_HANDLER } else { previous }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RaiseSignal(signal: c_int) -> bool {
    // SAFETY: raising a signal runs only its handler.
    !stays_ignored(signal) && unsafe { libc::raise(signal) } == 0
}

/// `name` may lack its `SIG`.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindSignal(name: *const c_char) -> c_int {
    // SAFETY: C passes a string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let name = name.strip_prefix(b"SIG").unwrap_or(name);
    NAMES.iter().find(|(known, _)| &known.as_bytes()[3..] == name).map_or(-1, |(_, signal)| *signal)
}
