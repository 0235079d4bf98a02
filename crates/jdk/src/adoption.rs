//! Giving a `java.lang.Thread` to threads that Java code did not start: the main thread, the VM's own, and C's.

use std::ffi::CStr;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use dewar_runtime::fields::{THREAD_DAEMON, THREAD_HOLDER};
use dewar_runtime::{Global, Handle, Result, Thread, ThreadStatus, classes, java_classes, java_methods};

use crate::options::DEFAULT_STACK_SIZE;
use crate::process;

java_classes! {
    THREAD_GROUP = "java/lang/ThreadGroup";
}

java_methods! {
    NEW_SYSTEM_GROUP = THREAD_GROUP, "<init>", "()V";
    NEW_GROUP = THREAD_GROUP, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    NEW_NAMED_THREAD = classes::THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    NEW_UNNAMED_THREAD = classes::THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V";
}

static SYSTEM_GROUP: OnceLock<Global> = OnceLock::new();
static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

/// What a new `java.lang.Thread` is to be.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    /// `None` leaves it to the JDK.
    pub name: Option<&'a CStr>,
    pub group: Handle,
    pub is_daemon: bool,
}

impl<'a> Identity<'a> {
    /// One of the program's threads, which keeps the VM alive.
    pub fn in_program(name: &'a CStr) -> Self {
        Self { name: Some(name), group: main_group(), is_daemon: false }
    }

    /// One of the VM's own.
    pub fn in_system(name: &'a CStr) -> Self {
        Self { name: Some(name), group: SYSTEM_GROUP.get().expect("the VM has booted").handle(), is_daemon: true }
    }
}

/// Makes the groups `system` and `main`.
pub fn make_groups(thread: &Thread) -> Result<()> {
    let system = NEW_SYSTEM_GROUP.construct(thread, &[])?;
    let main = NEW_GROUP.construct(thread, &[system.into(), thread.new_string("main")?.into()])?;
    SYSTEM_GROUP.get_or_init(|| Global::new(system));
    MAIN_GROUP.get_or_init(|| Global::new(main));
    Ok(())
}

pub fn main_group() -> Handle {
    MAIN_GROUP.get().expect("the VM has booted").handle()
}

/// Gives a thread that has no `java.lang.Thread` a new one.
pub fn bind_new_thread(thread: &Thread, identity: Identity<'_>) -> Result<()> {
    let name = identity.name.map(|name| thread.new_mutf8_string(name.to_bytes())).transpose()?;
    let object = thread.new_instance(classes::THREAD.get())?;
    // The constructor recognizes an attaching thread by its being the current one.
    thread.bind(object);
    let constructor = if name.is_some() { &NEW_NAMED_THREAD } else { &NEW_UNNAMED_THREAD };
    constructor.call(thread, &[object.into(), identity.group.into(), name.into()])?;
    THREAD_DAEMON.set(THREAD_HOLDER.get(thread, object), identity.is_daemon);
    ThreadStatus::Runnable.publish(thread, object);
    Ok(())
}

/// Attaches the calling thread, and leaves it running. `None` if its `java.lang.Thread` cannot be made.
pub fn attach(identity: Identity<'_>) -> Option<&'static Thread> {
    let thread = Thread::attach(identity.is_daemon);
    let Ok(()) = thread.scope(|| bind_new_thread(thread, identity)) else {
        thread.take_exception();
        thread.detach();
        return None;
    };
    Some(thread)
}

/// For a thread in native code. Fails only if it is inside a call from Java.
pub fn detach() -> bool {
    let Some(thread) = Thread::current().filter(|_| process::vm_exists()) else { return true };
    thread.leave_native();
    if has_java_frames(thread) {
        thread.enter_native();
        return false;
    }
    thread.detach();
    true
}

/// Of a running thread.
pub fn has_java_frames(thread: &Thread) -> bool {
    let mut has_frames = false;
    thread.walk_java_frames(|_| {
        has_frames = true;
        ControlFlow::Break(())
    });
    has_frames
}

/// Starts a daemon of the VM's own that may run Java code.
pub fn start_system_thread(name: &'static CStr, body: impl FnOnce(&Thread) + Send + 'static) -> std::io::Result<()> {
    let run = move || {
        if let Some(thread) = attach(Identity::in_system(name)) {
            body(thread);
            thread.detach();
        }
    };
    std::thread::Builder::new().stack_size(Thread::system_stack_size(DEFAULT_STACK_SIZE)).spawn(run).map(drop)
}
