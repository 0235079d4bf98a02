//! Asking the heap to collect: stopping the world, giving it the roots, and waking the reference handler.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use dewar_heap::{Collection, ObjectRef, Request, Root, Roots};
use parking_lot::{Condvar, Mutex};

use crate::console::print_line;
use crate::monitoring::{Cause, record_collection};
use crate::{Handle, Thread, World, classes, java_fields, unloading, vm};

java_fields! {
    SOFT_CLOCK: i64 = classes::SOFT_REFERENCE, "clock";
}

/// Under `-XX:+StressGC`, one in this many of the runtime's allocations collects first.
const STRESS_INTERVAL: u64 = 64;

static COLLECTIONS: AtomicU64 = AtomicU64::new(0);
static REFERENCES_PENDING: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());

struct ThreadRoots<'a>(&'a World);

impl Roots for ThreadRoots<'_> {
    fn visit(&mut self, visitor: &mut dyn FnMut(Root)) {
        self.0.threads().iter().for_each(|thread| thread.visit_roots(visitor));
    }

    fn visit_kept(&mut self, visitor: &mut dyn FnMut(ObjectRef)) {
        self.0.threads().iter().for_each(|thread| thread.visit_kept_by_frames(visitor));
    }
}

fn collect_stopped(world: &World, collection: Collection, bytes_needed: usize, cause: Cause) {
    static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
    world.threads().iter().for_each(|thread| thread.give_up_tlab());
    let request = Request { collection, bytes_needed, soft_clock: SOFT_CLOCK.get(None) };
    let outcome = record_collection(cause, || {
        // SAFETY: the world is stopped, and every allocation buffer has been given up.
        let outcome = unsafe { vm().heap.collect(request, &mut ThreadRoots(world)) };
        if outcome.collection != Collection::Young {
            unloading::unload(world);
        }
        outcome
    });
    SOFT_CLOCK.set(None, FIRST.elapsed().as_millis() as i64);
    let number = COLLECTIONS.fetch_add(1, Ordering::Relaxed);
    if outcome.newly_pending > 0 {
        wake_reference_handler();
    }
    if vm().options.verbose_gc {
        print_line(format_args!(
            "[gc] GC({number}) Pause {} {}M->{}M({}M) {:.3}ms",
            if outcome.collection == Collection::Young { "Young" } else { "Full" },
            outcome.used_before >> 20,
            outcome.used_after >> 20,
            vm().heap.statistics().committed >> 20,
            outcome.pause.as_secs_f64() * 1e3
        ));
    }
}

pub fn collect(thread: &Thread, collection: Collection, cause: Cause) {
    thread.stop_world_to_move(|world| collect_stopped(world, collection, 0, cause));
}

/// Shows `visit` each object that is reachable and can move, while the world is stopped. It takes a full collection to
/// tell. A handle lasts only for its visit.
pub fn for_each_live_object(thread: &Thread, mut visit: impl FnMut(Handle)) {
    thread.stop_world_to_move(|world| {
        collect_stopped(world, Collection::Full, 0, Cause::Inspection);
        // SAFETY: the world is stopped, and a full collection leaves only live objects, all in the old space.
        unsafe {
            vm().heap.for_each_old_object(|object| {
                Handle::from_cell(&raw const object as usize).into_iter().for_each(&mut visit)
            });
        }
    });
}

/// Collects ever harder until `allocate` succeeds.
pub(crate) fn collect_for<T>(thread: &Thread, bytes: usize, allocate: impl Fn() -> Option<T>) -> Option<T> {
    let seen = COLLECTIONS.load(Ordering::Relaxed);
    thread.stop_world_to_move(|world| {
        let after = |collection| {
            collect_stopped(world, collection, bytes, Cause::Allocation);
            allocate()
        };
        // Another thread may have collected while this one waited for its turn.
        let meanwhile = (COLLECTIONS.load(Ordering::Relaxed) != seen).then(&allocate).flatten();
        meanwhile.or_else(|| after(Collection::Young)).or_else(|| after(Collection::FullClearingSoft))
    })?
}

#[inline]
pub(crate) fn stress(thread: &Thread) {
    static CHANCES: AtomicU64 = AtomicU64::new(0);
    static SPENT: [AtomicU64; 2] = [const { AtomicU64::new(0) }; _];
    if vm().options.stress_gc {
        match CHANCES.fetch_add(1, Ordering::Relaxed) {
            chance if chance.is_multiple_of(STRESS_INTERVAL * 32) => {
                collect_in_budget(thread, Collection::Full, &SPENT[0])
            }
            chance if chance.is_multiple_of(STRESS_INTERVAL) => collect_in_budget(thread, Collection::Young, &SPENT[1]),
            _ => {}
        }
    }
}

/// A small program gets every collection. Past a second, each kind keeps to a quarter of the time, so a large one ends.
#[cold]
fn collect_in_budget(thread: &Thread, collection: Collection, spent_nanos: &AtomicU64) {
    static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
    let started = FIRST.elapsed();
    if Duration::from_nanos(spent_nanos.load(Ordering::Relaxed)) < Duration::from_secs(1) + started / 4 {
        collect(thread, collection, Cause::Allocation);
        spent_nanos.fetch_add((FIRST.elapsed() - started).as_nanos() as u64, Ordering::Relaxed);
    }
}

fn wake_reference_handler() {
    *REFERENCES_PENDING.0.lock() = true;
    REFERENCES_PENDING.1.notify_all();
}

/// Returns once the heap has pending references.
pub fn wait_for_pending_references(thread: &Thread) {
    while !vm().heap.has_pending_references() {
        thread.blocking(|| {
            REFERENCES_PENDING.1.wait_while(&mut REFERENCES_PENDING.0.lock(), |woken| !std::mem::take(woken))
        });
    }
}
