//! What every thread is doing at one moment.

use std::fmt::Write;
use std::ops::ControlFlow;

use dewar_classfile::mutf8;
use dewar_runtime::fields::{THREAD_HOLDER, THREAD_NAME, THREAD_STATUS};
use dewar_runtime::{Handle, JavaFrame, Thread, ThreadStatus, classes, java_classes, java_fields};

java_classes! {
    pub SYNCHRONIZER = "java/util/concurrent/locks/AbstractOwnableSynchronizer";
}

java_fields! {
    pub SYNCHRONIZER_OWNER: Handle = SYNCHRONIZER, "exclusiveOwnerThread";
    THREAD_ID: i64 = classes::THREAD, "tid";
    PARK_BLOCKER: Handle = classes::THREAD, "parkBlocker";
}

/// Its handles are local to the thread that took it.
pub struct Snapshot {
    pub object: Handle,
    pub id: i64,
    pub system_id: u32,
    pub is_daemon: bool,
    /// A [`ThreadStatus`].
    pub status: i32,
    pub frames: Vec<JavaFrame>,
    /// Each once, the latest first.
    pub held_monitors: Vec<Handle>,
    /// The monitor or synchronizer that it is waiting for.
    pub awaited: Option<Handle>,
    /// The `Thread` that holds `awaited`.
    pub awaited_owner: Option<Handle>,
    pub times_blocked: i64,
    pub times_waited: i64,
}

impl Snapshot {
    pub fn is_blocked(&self) -> bool {
        self.status == ThreadStatus::Blocked as i32
    }

    pub fn is_parked(&self) -> bool {
        [ThreadStatus::Parked as i32, ThreadStatus::TimedParked as i32].contains(&self.status)
    }

    /// The world is stopped.
    fn of(thread: &Thread, subject: &Thread, max_depth: usize) -> Option<Self> {
        let object = subject.java_thread()?;
        let mut frames = Vec::new();
        subject.walk_carrier_frames(|frame| {
            if frames.len() == max_depth {
                return ControlFlow::Break(());
            }
            frames.push(frame);
            ControlFlow::Continue(())
        });
        let mut held = subject.held_monitors();
        held.dedup();
        let mut snapshot = Self {
            object,
            id: THREAD_ID.get(object),
            system_id: subject.system_id(),
            is_daemon: subject.is_daemon(),
            status: THREAD_STATUS.get(THREAD_HOLDER.get(thread, object)?),
            frames,
            // SAFETY: held monitors are live.
            held_monitors: held.into_iter().rev().filter_map(|monitor| unsafe { thread.handle(monitor) }).collect(),
            awaited: subject.awaited_monitor(),
            awaited_owner: None,
            times_blocked: subject.times_blocked.get() as i64,
            times_waited: subject.times_waited.get() as i64,
        };
        if snapshot.is_parked() {
            snapshot.awaited = PARK_BLOCKER.get(thread, object);
            let synchronizer = snapshot.awaited.filter(|blocker| blocker.is_instance_of(SYNCHRONIZER.get()));
            snapshot.awaited_owner = synchronizer.and_then(|synchronizer| SYNCHRONIZER_OWNER.get(thread, synchronizer));
        }
        Some(snapshot)
    }
}

/// One snapshot for each live platform thread.
pub fn take(thread: &Thread, max_depth: usize) -> Vec<Snapshot> {
    // Loading a class takes locks that a stopped thread may hold.
    SYNCHRONIZER.get();
    let mut all: Vec<_> = thread.stop_world(|world| {
        world.threads().iter().filter_map(|subject| Snapshot::of(thread, subject, max_depth)).collect()
    });
    let owners: rustc_hash::FxHashMap<_, _> =
        all.iter().flat_map(|each| each.held_monitors.iter().map(|monitor| (monitor.raw(), each.object))).collect();
    for waiter in all.iter_mut().filter(|each| !each.is_parked()) {
        waiter.awaited_owner = waiter.awaited.and_then(|monitor| owners.get(&monitor.raw()).copied());
    }
    all
}

/// The thread dump that `SIGQUIT` asks for.
pub fn print_threads(thread: &Thread) {
    let mut text = String::from("Full thread dump Dewar:\n");
    for snapshot in take(thread, usize::MAX) {
        let _ = describe(thread, &snapshot, &mut text);
    }
    let _ = thread.blocking(|| std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes()));
}

fn describe(thread: &Thread, snapshot: &Snapshot, text: &mut String) -> std::fmt::Result {
    let name_of = |object: Handle| THREAD_NAME.get(thread, object).map(Handle::to_string_lossy).unwrap_or_default();
    let lock_name = |lock: Handle| format!("<{:#010x}> (a {})", lock.identity_hash(), lock.class());
    let daemon = if snapshot.is_daemon { " daemon" } else { "" };
    writeln!(text, "\n\"{}\" #{} [{}]{daemon}", name_of(snapshot.object), snapshot.id, snapshot.system_id)?;
    writeln!(text, "   java.lang.Thread.State: {}", state_name(snapshot))?;
    for frame in &snapshot.frames {
        let file = frame.method.file().source_file().map_or_else(|| "Unknown Source".into(), mutf8::to_string_lossy);
        let place = match frame.line_number() {
            _ if frame.method.flags().is_native() => "Native Method".into(),
            ..0 => file,
            line => format!("{file}:{line}"),
        };
        writeln!(text, "\tat {}.{}({place})", frame.method.holder(), mutf8::to_string_lossy(frame.method.name()))?;
    }
    if let Some(awaited) = snapshot.awaited {
        let owner = snapshot.awaited_owner.map(|owner| format!(" held by \"{}\"", name_of(owner))).unwrap_or_default();
        writeln!(text, "\t- waiting for {}{owner}", lock_name(awaited))?;
    }
    snapshot.held_monitors.iter().try_for_each(|monitor| writeln!(text, "\t- locked {}", lock_name(*monitor)))
}

fn state_name(snapshot: &Snapshot) -> &'static str {
    const WAITING_INDEFINITELY: i32 = 0x10;
    const WAITING_WITH_TIMEOUT: i32 = 0x20;
    match snapshot.status {
        _ if snapshot.is_blocked() => "BLOCKED",
        status if status & WAITING_INDEFINITELY != 0 => "WAITING",
        status if status & WAITING_WITH_TIMEOUT != 0 => "TIMED_WAITING",
        _ => "RUNNABLE",
    }
}
