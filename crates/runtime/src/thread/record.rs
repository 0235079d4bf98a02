//! The thread record: the `globals` of every crossing, and what `r15` points at.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use dewar_heap::{ObjectRef, Root, Slot, Tlab};
use dewar_host::abi::thread as layout;

use super::handles::HandleStack;
use super::signal::{Pace, Signal};
use super::signal_stack::SignalStack;
use crate::code::anchor::{Anchor, Transfer};
use crate::code::continuation::Survey;
use crate::code::mount::Mount;
use crate::code::stubs::{ENTRY_POINT_COUNT, stubs};
use crate::monitoring::ThreadFigures;
use crate::{Handle, Loader, Result, vm};

/// Rounds to nearest, keeps subnormal numbers and masks all exceptions. The flag for an inexact result is already set,
/// as a load that changes the register is slow.
pub const JAVA_MXCSR: u32 = 0x1fa0;

thread_local! {
    pub(super) static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

/// Records are reused and never freed, so one that is reached through a dying `java.lang.Thread` is still a record.
#[repr(C)]
pub struct Thread {
    pub(super) poll: AtomicUsize,
    tlab: UnsafeCell<Tlab>,
    pub(super) stack_limit: Cell<usize>,
    pub(super) lock_top: Cell<u32>,
    current_thread: Cell<ObjectRef>,
    entry_points: [usize; ENTRY_POINT_COUNT],
    pub(super) carrier_thread: Cell<ObjectRef>,
    scoped_value_cache: Cell<ObjectRef>,
    lock_stack_floor: [u32; 2],
    pub(super) lock_stack: [Cell<ObjectRef>; layout::LOCK_STACK_ENTRIES],

    /// The newest crossing out of Java code; stale while Java code runs.
    pub(crate) anchor: Cell<*mut Anchor>,
    pub(crate) transfer: UnsafeCell<Transfer>,
    /// With `-XX:FloatUnit=x87`, the control word that C and Rust code had when Java code was last entered.
    pub(crate) native_control_word: Cell<u16>,
    /// Never changes.
    pub(crate) java_mxcsr: u32,
    jni_functions: usize,
    exception: Cell<ObjectRef>,
    pub(super) handles: HandleStack,
    /// Holds of locks that are not on the lock stack, one entry for each.
    pub(super) other_locks: RefCell<Vec<ObjectRef>>,
    /// Its own holds, while it carries a virtual thread.
    pub(super) carrier_locks: RefCell<Vec<ObjectRef>>,
    /// The innermost continuation that it runs, or null, and how often that has been pinned.
    pub(crate) mount: Cell<*const Mount>,
    pub(crate) pins: Cell<u32>,
    pub(crate) survey: RefCell<Survey>,
    /// The monitor that it is waiting for or on.
    pub(super) awaited_monitor: Cell<ObjectRef>,
    pub(super) is_running: AtomicBool,
    /// An access to a mapped file has failed, and its error waits for the next poll.
    pub(super) has_delayed_fault: AtomicBool,
    pub(super) signal_stack: SignalStack,
    pub(super) is_daemon: AtomicBool,
    pub(crate) is_compiler: Cell<bool>,
    /// See [`Thread::quietly`].
    pub(crate) is_quiet: Cell<bool>,
    pub(super) critical_depth: AtomicU32,
    pub(super) system_id: AtomicU32,
    /// `LockSupport`'s permit.
    pub(super) permit: Signal,
    pub(super) pace: Pace,
    /// Ends a sleep or a wait.
    pub(super) wake: Signal,
    /// A monitor's release has taken it off the queue.
    pub(super) is_successor: AtomicBool,
    pub(super) hash_state: Cell<u32>,
    pub(crate) figures: ThreadFigures,
    /// The classes whose supertypes it is loading: each one's loader and name.
    pub(crate) defining: RefCell<Vec<(&'static Loader, &'static [u8])>>,
}

const _: () = {
    assert!(offset_of!(Thread, poll) == layout::POLL as usize);
    assert!(offset_of!(Thread, tlab) == layout::TLAB_TOP as usize);
    assert!(offset_of!(Thread, stack_limit) == layout::STACK_LIMIT as usize);
    assert!(offset_of!(Thread, lock_top) == layout::LOCK_TOP as usize);
    assert!(offset_of!(Thread, current_thread) == layout::CURRENT_THREAD as usize);
    assert!(offset_of!(Thread, entry_points) == layout::HELPERS as usize);
    assert!(offset_of!(Thread, carrier_thread) == layout::CARRIER_THREAD as usize);
    assert!(offset_of!(Thread, scoped_value_cache) == layout::SCOPED_VALUE_CACHE as usize);
    assert!(offset_of!(Thread, lock_stack) == layout::LOCK_STACK as usize);
};

impl Thread {
    pub(crate) const JNI_ENV_OFFSET: i32 = offset_of!(Self, jni_functions) as i32;
    pub(crate) const EXCEPTION_OFFSET: i32 = offset_of!(Self, exception) as i32;

    pub(super) fn new(handles: HandleStack) -> Self {
        Self {
            poll: AtomicUsize::new(0),
            tlab: UnsafeCell::default(),
            stack_limit: Cell::new(0),
            lock_top: Cell::new(layout::LOCK_STACK as u32),
            current_thread: Cell::default(),
            entry_points: stubs().entry_points,
            carrier_thread: Cell::default(),
            scoped_value_cache: Cell::default(),
            lock_stack_floor: [0; 2],
            lock_stack: Default::default(),
            anchor: Cell::new(ptr::null_mut()),
            transfer: UnsafeCell::default(),
            native_control_word: Cell::new(0),
            java_mxcsr: JAVA_MXCSR,
            jni_functions: vm().embedder.jni_functions,
            exception: Cell::default(),
            handles,
            other_locks: RefCell::default(),
            carrier_locks: RefCell::default(),
            mount: Cell::new(ptr::null()),
            pins: Cell::new(0),
            survey: RefCell::default(),
            awaited_monitor: Cell::default(),
            is_running: AtomicBool::new(false),
            has_delayed_fault: AtomicBool::new(false),
            signal_stack: Default::default(),
            is_daemon: AtomicBool::new(true),
            is_compiler: Cell::new(false),
            is_quiet: Cell::new(false),
            critical_depth: AtomicU32::new(0),
            system_id: AtomicU32::new(0),
            permit: Signal::new(),
            pace: Pace::default(),
            wake: Signal::new(),
            is_successor: AtomicBool::new(false),
            hash_state: Cell::new(1),
            figures: Default::default(),
            defining: RefCell::default(),
        }
    }

    /// The calling thread's record, if it is attached.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        CURRENT.get()
    }

    /// The calling thread, for a [`Shortcut`](crate::Shortcut).
    ///
    /// # Safety
    /// The caller was called by Java code, and uses only what cannot collect: `try_allocate`, `try_clone`, and the
    /// `raw_*` accessors.
    #[inline]
    pub unsafe fn in_leaf() -> &'static Self {
        // SAFETY: Java code runs only on attached threads.
        unsafe { Self::current().unwrap_unchecked() }
    }

    /// The thread's `JNIEnv *`.
    pub fn jni_env(&self) -> usize {
        ptr::from_ref(self) as usize + offset_of!(Self, jni_functions)
    }

    /// # Safety
    /// `env` came from [`Thread::jni_env`].
    #[inline]
    pub unsafe fn from_jni_env(env: usize) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*((env - offset_of!(Self, jni_functions)) as *const Self) }
    }

    pub(crate) fn with_tlab<R>(&self, body: impl FnOnce(&mut Tlab) -> R) -> R {
        // SAFETY: only its running owner, or the thread that stopped the world, gets here, and `body` is the heap's.
        body(unsafe { &mut *self.tlab.get() })
    }

    pub(crate) fn stack_limit(&self) -> usize {
        self.stack_limit.get()
    }

    pub(crate) fn is_compiler(&self) -> bool {
        self.is_compiler.get()
    }

    /// Runs `body`, in which loading and resolution fail, with no exception, where they would run Java code or collect.
    pub(crate) fn quietly<R>(&self, body: impl FnOnce() -> R) -> R {
        let was_quiet = self.is_quiet.replace(true);
        let result = body();
        self.is_quiet.set(was_quiet);
        result
    }

    /// Starts a fixed sequence of identity hashes, so that those to come do not depend on how many were drawn.
    pub fn restart_hashes(&self) {
        self.hash_state.set(0x2545_f491);
    }

    /// A nonzero 28-bit number.
    pub(crate) fn next_hash(&self) -> u32 {
        let mut state = self.hash_state.get();
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        self.hash_state.set(state);
        (state >> 4).max(1)
    }

    #[inline]
    pub fn has_exception(&self) -> bool {
        !self.exception.get().is_null()
    }

    pub fn pending_exception(&self) -> Option<Handle> {
        self.root_handle(&self.exception)
    }

    pub fn take_exception(&self) -> Option<Handle> {
        let exception = self.pending_exception();
        self.exception.take();
        exception
    }

    /// For running Java code on behalf of C, which may have left an exception pending. That one is pending again
    /// afterwards, unless `body` throws.
    #[inline]
    pub fn with_exception_aside<R>(&self, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let pending = self.has_exception().then(|| self.take_exception()).flatten();
        body().inspect(|_| _ = pending.inspect(|exception| self.set_exception(exception.raw())))
    }

    pub(crate) fn set_exception(&self, exception: ObjectRef) {
        self.exception.set(exception);
    }

    fn root_handle(&self, root: &Cell<ObjectRef>) -> Option<Handle> {
        // SAFETY: the collector updates the record's roots.
        unsafe { Self::current()?.handle(root.get()) }
    }

    pub(crate) fn is_bound(&self) -> bool {
        !self.carrier_thread.get().is_null()
    }

    /// Its platform `java.lang.Thread`. Of another thread, ask only while the world is stopped.
    pub fn java_thread(&self) -> Option<Handle> {
        self.root_handle(&self.carrier_thread)
    }

    /// The monitor that it is blocked on or waiting on. Of another thread, ask only while the world is stopped.
    pub fn awaited_monitor(&self) -> Option<Handle> {
        self.root_handle(&self.awaited_monitor)
    }

    /// The virtual thread that it carries, or else its platform thread. Of another thread, ask only while the world is
    /// stopped.
    pub fn current_java_thread(&self) -> Handle {
        self.root_handle(&self.current_thread).expect("the thread is bound")
    }

    /// What `Thread.currentThread` returns.
    pub fn raw_current_thread(&self) -> ObjectRef {
        self.current_thread.get()
    }

    pub fn raw_carrier_thread(&self) -> ObjectRef {
        self.carrier_thread.get()
    }

    pub fn raw_scoped_value_cache(&self) -> ObjectRef {
        self.scoped_value_cache.get()
    }

    #[inline]
    pub fn set_current_thread(&self, object: Option<Handle>) {
        self.current_thread.set(object.map_or(ObjectRef::NULL, Handle::raw));
    }

    #[inline]
    pub fn set_scoped_value_cache(&self, cache: Option<Handle>) {
        self.scoped_value_cache.set(cache.map_or(ObjectRef::NULL, Handle::raw));
    }

    /// The world is stopped.
    pub(crate) fn visit_roots(&self, visitor: &mut dyn FnMut(Root)) {
        let mut visit = |cell: *mut ObjectRef| visitor(Root::Narrow(Slot::from_ptr(cell)));
        let fields = [
            &self.current_thread,
            &self.carrier_thread,
            &self.scoped_value_cache,
            &self.exception,
            &self.awaited_monitor,
        ];
        fields
            .into_iter()
            .chain(self.held_lock_stack())
            .chain(self.handles.cells())
            .for_each(|cell| visit(cell.as_ptr()));
        for holds in [&self.other_locks, &self.carrier_locks] {
            holds.borrow_mut().iter_mut().for_each(|cell| visit(cell));
        }
        self.survey.borrow().expire();
        self.visit_frame_roots(visitor);
    }
}
