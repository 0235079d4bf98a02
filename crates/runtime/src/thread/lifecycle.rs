//! Starting, attaching and ending threads.

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::*;
use std::{io, ptr};

use parking_lot::{Condvar, Mutex};

use super::handles::HandleStack;
use super::record::CURRENT;
use crate::console::warn;
use crate::fields::{THREAD_DAEMON, THREAD_EETOP, THREAD_HOLDER, THREAD_NAME};
use crate::monitoring::THREADS;
use crate::{Handle, Result, Thread, ThreadStatus, classes, exceptions, fatal, java_methods, vm};

/// Kept below the stack limit for Rust, native code and deoptimization.
const STACK_RESERVE: usize = 256 << 10;
/// The least that Java frames get.
const MIN_STACK: usize = 64 << 10;
/// The most that they get on a process's first thread, unless `-Xss` asks for more.
const FIRST_THREAD_STACK: usize = 8 << 20;

java_methods! {
    RUN = classes::THREAD, "run", "()V";
    EXIT = classes::THREAD, "exit", "()V";
    DISPATCH_UNCAUGHT = classes::THREAD, "dispatchUncaughtException", "(Ljava/lang/Throwable;)V";
}

#[derive(Clone, Copy)]
struct Shared(&'static Thread);

// SAFETY: other threads use only a record's atomic fields, or its others while its owner is stopped or gone.
unsafe impl Send for Shared {}

struct Registry {
    live: Vec<Shared>,
    spare: Vec<Shared>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { live: Vec::new(), spare: Vec::new() });
static THREAD_ENDED: Condvar = Condvar::new();

/// The attached threads, the VM's own included.
pub fn all_threads() -> Vec<&'static Thread> {
    REGISTRY.lock().live.iter().map(|shared| shared.0).collect()
}

/// Returns once no thread but the caller keeps the VM alive.
pub fn wait_for_non_daemon_threads(thread: &Thread) {
    let keeps_alive = |other: &Shared| !ptr::eq(other.0, thread) && !other.0.is_daemon.load(Relaxed);
    thread.blocking(|| THREAD_ENDED.wait_while(&mut REGISTRY.lock(), |registry| registry.live.iter().any(keeps_alive)));
}

/// The lowest address of the calling thread's stack, and its size.
fn own_stack() -> (usize, usize) {
    let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the attributes are initialized by the first call and destroyed by the last.
    unsafe {
        libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    // Where the stack's size has no limit, the first thread's seems to reach down to the nearest mapping.
    // SAFETY: these calls cannot fail.
    let is_first = || unsafe { libc::gettid() == libc::getpid() };
    let most = Thread::system_stack_size(vm().options.stack_size.max(FIRST_THREAD_STACK));
    if size > most && is_first() { (start as usize + size - most, most) } else { (start as usize, size) }
}

/// A program may start its threads with every signal blocked, and a null check that faulted would then end it.
fn unblock_faults() {
    let mut signals = MaybeUninit::uninit();
    // SAFETY: the first call initializes the set.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGSEGV);
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, signals.as_ptr(), ptr::null_mut());
    }
}

impl Thread {
    /// The size of a system stack that leaves `java_bytes` for Java frames.
    pub fn system_stack_size(java_bytes: usize) -> usize {
        java_bytes.clamp(MIN_STACK, 1 << 40) + STACK_RESERVE
    }

    /// A record that the collector scans, for a thread that is not running yet.
    fn register(is_daemon: bool) -> io::Result<&'static Self> {
        let spare = REGISTRY.lock().spare.pop();
        let thread = match spare {
            Some(shared) => shared.0,
            None => Box::leak(Box::new(Self::new(HandleStack::new()?))),
        };
        thread.is_daemon.store(is_daemon, Relaxed);
        REGISTRY.lock().live.push(Shared(thread));
        Ok(thread)
    }

    fn unregister(&'static self) {
        self.carrier_thread.take();
        self.set_current_thread(None);
        self.set_scoped_value_cache(None);
        self.set_exception(Default::default());
        self.handles.clear();
        self.critical_depth.store(0, Release);
        self.end_figures();
        self.permit.clear();
        self.enter_native();
        let mut registry = REGISTRY.lock();
        registry.live.retain(|other| !ptr::eq(other.0, self));
        registry.spare.push(Shared(self));
        THREAD_ENDED.notify_all();
    }

    fn adopt(&'static self) {
        let (start, size) = own_stack();
        CURRENT.set(Some(self));
        self.signal_stack.lend();
        // SAFETY: `gettid` cannot fail.
        self.system_id.store(unsafe { libc::gettid() } as u32, Relaxed);
        self.leave_native();
        self.stack_limit.set(start + STACK_RESERVE.min(size / 2));
        self.poll.store(self.stack_limit.get(), SeqCst);
        // That store may have overwritten a request to stop.
        self.safepoint();
    }

    /// Attaches the calling thread, and leaves it running.
    pub fn attach(is_daemon: bool) -> &'static Self {
        unblock_faults();
        let thread =
            Self::register(is_daemon).unwrap_or_else(|error| fatal(format_args!("no memory for a thread: {error}")));
        thread.adopt();
        thread
    }

    /// Makes a `java.lang.Thread`, whose constructor need not have run, this thread's and alive.
    pub fn bind(&self, object: Handle) {
        // The VM's own threads, which come and go with the cache's state, are not counted.
        static BOUND: AtomicU32 = AtomicU32::new(1);
        self.hash_state.set(BOUND.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9) | 1);
        self.carrier_thread.set(object.raw());
        THREADS.note_start();
        self.start_figures();
        self.set_current_thread(Some(object));
        THREAD_EETOP.set(object, ptr::from_ref(self) as i64);
    }

    /// The record of a `java.lang.Thread` that is alive.
    pub fn of(object: Handle) -> Option<&'static Self> {
        // SAFETY: `eetop` is 0 or the address of a record, and records are never freed.
        unsafe { (THREAD_EETOP.get(object) as *const Self).as_ref() }
    }

    /// The kernel's id for the thread; 0 until it runs.
    pub fn system_id(&self) -> u32 {
        self.system_id.load(Relaxed)
    }

    pub fn is_daemon(&self) -> bool {
        self.is_daemon.load(Relaxed)
    }

    /// `Thread.start0`. A `stack_size` of 0 asks for the default.
    pub fn start(&self, object: Handle, stack_size: usize) -> Result<()> {
        self.start_with(object, stack_size, |thread, object| RUN.call(thread, &[object.into()]).map(drop))
    }

    /// Starts a thread that runs `body` in place of its `run` method.
    pub fn start_with(&self, object: Handle, stack_size: usize, body: fn(&Thread, Handle) -> Result<()>) -> Result<()> {
        let holder = self.non_null(THREAD_HOLDER.get(self, object))?;
        let Ok(child) = Self::register(THREAD_DAEMON.get(holder)) else { return self.throw_no_thread() };
        child.bind(object);
        ThreadStatus::Runnable.publish(self, object);
        let shared = Shared(child);
        let run = move || {
            let thread = { shared }.0;
            thread.adopt();
            let _ = body(thread, thread.java_thread().expect("it was bound"));
            thread.detach();
        };
        let java_bytes = if stack_size == 0 { vm().options.stack_size } else { stack_size };
        builder(java_bytes).spawn(run).map(drop).or_else(|_| {
            THREAD_EETOP.set(object, 0);
            ThreadStatus::New.publish(self, object);
            THREADS.note_end();
            child.unregister();
            self.throw_no_thread()
        })
    }

    fn throw_no_thread(&self) -> Result<()> {
        let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
        self.throw(&exceptions::OUT_OF_MEMORY, message)
    }

    /// Starts a daemon with no `java.lang.Thread`.
    pub fn start_internal(name: &str, stack_size: usize, body: fn(&'static Thread)) -> io::Result<()> {
        builder(stack_size).name(name.into()).spawn(move || body(Self::attach(true))).map(drop)
    }

    /// Ends the `java.lang.Thread`: reports a pending exception as uncaught, and wakes the threads that joined it.
    /// The thread stays attached.
    pub fn unbind(&self) {
        let Some(object) = self.java_thread() else { return };
        if let Some(exception) = self.take_exception() {
            let _ = DISPATCH_UNCAUGHT.call(self, &[object.into(), exception.into()]);
            if let Some(second) = self.take_exception() {
                let name = THREAD_NAME.get(self, object).map(Handle::to_string_lossy).unwrap_or_default();
                warn(format_args!(
                    "\nException: {} thrown from the UncaughtExceptionHandler in thread \"{name}\"",
                    second.class()
                ));
            }
        }
        let _ = EXIT.call(self, &[object.into()]);
        self.take_exception();
        self.lock(object);
        THREADS.note_end();
        ThreadStatus::Terminated.publish(self, object);
        THREAD_EETOP.set(object, 0);
        let _ = self.notify(object, true);
        self.release_all_locks();
        self.carrier_thread.take();
    }

    /// Unbinds and detaches the calling thread, which has no Java frames. It must not use this record again.
    pub fn detach(&'static self) {
        self.unbind();
        self.signal_stack.take_back();
        CURRENT.set(None);
        self.unregister();
    }
}

fn builder(java_bytes: usize) -> std::thread::Builder {
    std::thread::Builder::new().stack_size(Thread::system_stack_size(java_bytes))
}
