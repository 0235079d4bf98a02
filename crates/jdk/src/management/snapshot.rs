//! What threads are doing at one moment.

use std::cell::LazyCell;
use std::ops::ControlFlow;

use dewar_runtime::fields::{THREAD_HOLDER, THREAD_PARK_BLOCKER, THREAD_STATUS};
use dewar_runtime::monitoring::ThreadReport;
use dewar_runtime::{
    Handle, JavaFrame, Thread, ThreadStatus, World, classes, for_each_live_object, frozen_monitors, java_classes,
    java_fields, walk_frozen_frames,
};
use rustc_hash::{FxHashMap, FxHashSet};

java_classes! {
    SYNCHRONIZER = "java/util/concurrent/locks/AbstractOwnableSynchronizer";
}

java_fields! {
    SYNCHRONIZER_OWNER: Handle = SYNCHRONIZER, "exclusiveOwnerThread";
    THREAD_ID: i64 = classes::THREAD, "tid";
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub max_depth: usize,
    /// Finding them takes a full collection.
    pub with_synchronizers: bool,
    /// The threads that are wanted, if not all.
    pub ids: Option<&'a [i64]>,
}

/// Its handles are local to the thread that took it.
pub struct Snapshot {
    pub object: Handle,
    pub id: i64,
    pub system_id: u32,
    /// The address of its record, and one in its stack.
    pub record: usize,
    pub stack_pointer: usize,
    pub is_daemon: bool,
    /// A [`ThreadStatus`].
    pub status: i32,
    pub stack: Stack,
    pub carried: Option<Carried>,
    pub synchronizers: Vec<Handle>,
    /// The monitor or synchronizer that it is waiting for.
    pub awaited: Option<Handle>,
    /// The `Thread` that holds `awaited`.
    pub awaited_owner: Option<Handle>,
    pub figures: ThreadReport,
}

/// A virtual thread, while it is mounted. Its carrier's `status` and `awaited` are really its own.
pub struct Carried {
    pub object: Handle,
    pub id: i64,
    pub stack: Stack,
}

#[derive(Default)]
pub struct Stack {
    pub frames: Vec<JavaFrame>,
    /// The latest first.
    pub monitors: Vec<Monitor>,
}

pub struct Monitor {
    pub object: Handle,
    /// Of the frame that locked it; `None` if that is native code.
    pub depth: Option<usize>,
    /// Not while the thread is in `wait` on it.
    pub is_held: bool,
}

impl Stack {
    pub fn is_in_wait(&self) -> bool {
        self.frames
            .first()
            .is_some_and(|top| top.method.holder() == classes::OBJECT.get() && top.method.name() == b"wait0")
    }

    /// The world is stopped. The second is the stack of the virtual thread that `subject` carries, if any.
    pub fn of(thread: &Thread, subject: &Thread, max_depth: usize) -> (Self, Option<Self>) {
        let (mut own, mut carried) = (Self::default(), subject.is_carrying().then(Self::default));
        if max_depth == 0 {
            return (own, carried);
        }
        if let Some(carried) = &mut carried {
            subject.walk_java_frames(|frame| carried.push(frame, usize::MAX));
        }
        subject.walk_carrier_frames(|frame| own.push(frame, max_depth));
        let is_in_wait = carried.as_ref().unwrap_or(&own).is_in_wait();
        let carried_depth = carried.as_ref().map_or(0, |carried| carried.frames.len());
        for monitor in monitors_of(thread, subject, is_in_wait) {
            match (&mut carried, monitor.depth) {
                (Some(carried), depth) if depth.is_none_or(|depth| depth < carried_depth) => {
                    carried.monitors.push(monitor)
                }
                (_, depth) => own.monitors.push(Monitor { depth: depth.map(|depth| depth - carried_depth), ..monitor }),
            }
        }
        (own, carried)
    }

    /// The world is stopped. Also gives the monitor that the virtual thread with this continuation is waiting for.
    pub fn of_unmounted(thread: &Thread, continuation: Handle) -> (Self, Option<Handle>) {
        let (mut stack, (placed, awaited)) = (Self::default(), frozen_monitors(continuation));
        let _ = walk_frozen_frames(continuation, |frame| stack.push(frame, usize::MAX));
        stack.frames.iter().for_each(|frame| thread.keep(frame.method.holder()));
        // SAFETY: the continuation keeps its monitors alive.
        let handle = |raw| unsafe { thread.handle(raw) };
        let is_in_wait = stack.is_in_wait();
        let locked = placed.found.into_iter().filter(|(_, raw)| is_in_wait || *raw != awaited);
        let monitor =
            |(depth, raw)| Some(Monitor { object: handle(raw)?, depth: Some(depth), is_held: raw != awaited });
        stack.monitors = locked.filter_map(monitor).collect();
        (stack, handle(awaited))
    }

    fn push(&mut self, frame: JavaFrame, max_depth: usize) -> ControlFlow<()> {
        if self.frames.len() == max_depth {
            return ControlFlow::Break(());
        }
        self.frames.push(frame);
        ControlFlow::Continue(())
    }
}

/// The world is stopped. Depths count the frames of a virtual thread that `subject` carries, and then its own.
fn monitors_of(thread: &Thread, subject: &Thread, is_in_wait: bool) -> Vec<Monitor> {
    let awaited = subject.awaited_monitor().map(Handle::raw);
    let mut in_frames = subject.frame_monitors().found;
    // A frame that is blocked already lists the monitor that it wants.
    in_frames.retain(|&(_, raw)| is_in_wait || awaited != Some(raw));
    let placed: FxHashSet<_> = in_frames.iter().map(|&(_, raw)| raw).collect();
    let in_native_code = subject.held_monitors().into_iter().rev().filter(|raw| !placed.contains(raw));
    let monitor = |(depth, raw)| {
        // SAFETY: a thread's monitors are live.
        Some(Monitor { object: unsafe { thread.handle(raw) }?, depth, is_held: awaited != Some(raw) })
    };
    let in_frames = in_frames.into_iter().map(|(depth, raw)| (Some(depth), raw));
    in_frames.chain(in_native_code.map(|raw| (None, raw))).filter_map(monitor).collect()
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
        let (stack, carried) = Stack::of(thread, subject, max_depth);
        // SAFETY: it is one of the thread's roots.
        let current = unsafe { thread.handle(subject.raw_current_thread()) }?;
        let mut snapshot = Self {
            object,
            id: THREAD_ID.get(object),
            system_id: subject.system_id(),
            record: std::ptr::from_ref(subject) as usize,
            stack_pointer: subject.last_stack_pointer(),
            is_daemon: subject.is_daemon(),
            status: THREAD_STATUS.get(THREAD_HOLDER.get(thread, object)?),
            stack,
            carried: carried.map(|stack| Carried { object: current, id: THREAD_ID.get(current), stack }),
            synchronizers: Vec::new(),
            awaited: subject.awaited_monitor(),
            awaited_owner: None,
            figures: subject.report(),
        };
        if snapshot.is_parked() {
            snapshot.awaited = THREAD_PARK_BLOCKER.get(thread, current);
            let synchronizer = snapshot.awaited.filter(|blocker| blocker.is_instance_of(SYNCHRONIZER.get()));
            snapshot.awaited_owner = synchronizer.and_then(|synchronizer| SYNCHRONIZER_OWNER.get(thread, synchronizer));
        }
        Some(snapshot)
    }
}

/// The live platform threads that have one of `ids`, or else all, each with its id.
pub fn select(world: &World, ids: Option<&[i64]>) -> Vec<(i64, &'static Thread)> {
    let wanted = ids.map(FxHashSet::<&i64>::from_iter);
    let all = world.threads().iter().filter_map(|&each| Some((THREAD_ID.get(each.java_thread()?), each)));
    all.filter(|(id, _)| wanted.as_ref().is_none_or(|wanted| wanted.contains(id))).collect()
}

/// One snapshot for each live platform thread that is wanted.
pub fn take(thread: &Thread, request: Request<'_>) -> Vec<Snapshot> {
    // Loading a class takes locks that a stopped thread may hold.
    let (class, mut synchronizers) = (SYNCHRONIZER.get(), Vec::new());
    if request.with_synchronizers {
        for_each_live_object(thread, |object| {
            synchronizers.extend(object.is_instance_of(class).then(|| thread.local(object)))
        });
    }
    thread.stop_world(|world| {
        let snapshot = |(_, subject)| Snapshot::of(thread, subject, request.max_depth);
        let mut all: Vec<_> = select(world, request.ids).into_iter().filter_map(snapshot).collect();
        let owners = LazyCell::new(|| {
            let holds = |&owner: &&'static Thread| owner.held_monitors().into_iter().map(move |held| (held, owner));
            world.threads().iter().flat_map(holds).collect::<FxHashMap<_, _>>()
        });
        for waiter in all.iter_mut().filter(|each| !each.is_parked()) {
            waiter.awaited_owner = waiter.awaited.and_then(|monitor| owners.get(&monitor.raw())?.java_thread());
        }
        let places = places_of(&all);
        for synchronizer in synchronizers {
            if let Some(place) =
                SYNCHRONIZER_OWNER.get(thread, synchronizer).and_then(|owner| places.get(&THREAD_ID.get(owner)))
            {
                all[*place].synchronizers.push(synchronizer);
            }
        }
        all
    })
}

/// By thread id.
pub fn places_of(threads: &[Snapshot]) -> FxHashMap<i64, usize> {
    threads.iter().enumerate().map(|(place, thread)| (thread.id, place)).collect()
}

/// The cycles in which each thread waits for the next.
pub fn deadlocks(threads: &[Snapshot], with_synchronizers: bool) -> Vec<Vec<&Snapshot>> {
    let places = places_of(threads);
    let obstacle = |waiter: &Snapshot| {
        let owner = waiter.awaited_owner.filter(|_| waiter.is_blocked() || with_synchronizers && waiter.is_parked())?;
        places.get(&THREAD_ID.get(owner)).copied()
    };
    let mut is_visited = vec![false; threads.len()];
    let cycle_from = |start: usize| {
        let chain = std::iter::successors(Some(start), |place| obstacle(&threads[*place]));
        let path: Vec<_> = chain.take_while(|place| !std::mem::replace(&mut is_visited[*place], true)).collect();
        let end = obstacle(&threads[*path.last()?])?;
        let cycle = &path[path.iter().position(|place| *place == end)?..];
        Some(cycle.iter().map(|place| &threads[*place]).collect())
    };
    (0..threads.len()).filter_map(cycle_from).collect()
}
