//! Figures that only `java.lang.management` and thread dumps read.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use dewar_heap::{Collection, Outcome, Tlab};
use parking_lot::Mutex;

use crate::{Thread, World, vm};

/// Of threads that have a `java.lang.Thread`.
pub struct ThreadCounts {
    pub started: AtomicU64,
    pub live: AtomicU64,
    pub peak: AtomicU64,
}

pub static THREADS: ThreadCounts =
    ThreadCounts { started: AtomicU64::new(0), live: AtomicU64::new(0), peak: AtomicU64::new(0) };

impl ThreadCounts {
    pub(crate) fn note_start(&self) {
        self.started.fetch_add(1, Relaxed);
        self.peak.fetch_max(self.live.fetch_add(1, Relaxed) + 1, Relaxed);
    }

    pub(crate) fn note_end(&self) {
        self.live.fetch_sub(1, Relaxed);
    }
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub used: usize,
    pub committed: usize,
}

impl Usage {
    const NONE: Self = Self { used: 0, committed: 0 };

    /// The nursery's, the old space's, that of classes' records, and that of code.
    pub fn of_pools() -> [Self; 4] {
        let (heap, (metadata, code)) = (vm().heap.statistics(), vm().metadata_and_code_bytes());
        let young = Self { used: heap.young_used, committed: heap.young_committed };
        let old = Self { used: heap.used - young.used, committed: heap.committed.saturating_sub(young.committed) };
        let exactly = |used| Self { used, committed: used };
        [young, old, exactly(metadata + heap.pinned_used), exactly(code)]
    }

    pub fn raise_to(&mut self, other: Self) {
        *self = Self { used: self.used.max(other.used), committed: self.committed.max(other.committed) };
    }
}

pub struct GenerationHistory {
    /// The most that a collection has found.
    pub peak: Usage,
    /// After the last collection that took in this generation.
    pub collected: Usage,
    pub collected_at: Option<Instant>,
}

/// The nursery's, then the old space's.
pub static GENERATIONS: Mutex<[GenerationHistory; 2]> =
    Mutex::new([const { GenerationHistory { peak: Usage::NONE, collected: Usage::NONE, collected_at: None } }; 2]);

/// Why the heap is collected.
#[derive(Clone, Copy)]
pub enum Cause {
    Allocation,
    Metadata,
    Program,
    Command,
    Inspection,
}

#[derive(Clone, Copy)]
pub struct CollectionRecord {
    /// Among those of its kind, from 1.
    pub number: u64,
    pub is_full: bool,
    pub cause: Cause,
    pub start: Instant,
    pub end: Instant,
    pub before: [Usage; 4],
    pub after: [Usage; 4],
}

/// The last young one, then the last full one.
pub static LAST_COLLECTIONS: Mutex<[Option<CollectionRecord>; 2]> = Mutex::new([None; 2]);
static WATCHER: Mutex<Option<SyncSender<CollectionRecord>>> = Mutex::new(None);

/// A watcher that falls this far behind misses collections.
const MAX_UNSEEN_COLLECTIONS: usize = 1024;

/// Takes the place of any earlier watcher.
pub fn watch_collections() -> Receiver<CollectionRecord> {
    let (sender, receiver) = sync_channel(MAX_UNSEEN_COLLECTIONS);
    *WATCHER.lock() = Some(sender);
    receiver
}

/// The world is stopped.
pub(crate) fn record_collection(cause: Cause, collect: impl FnOnce() -> Outcome) -> Outcome {
    let (start, before, outcome) = (Instant::now(), Usage::of_pools(), collect());
    let (end, after, heap) = (Instant::now(), Usage::of_pools(), vm().heap.statistics());
    let is_full = outcome.collection != Collection::Young;
    for (index, history) in GENERATIONS.lock().iter_mut().enumerate() {
        history.peak.raise_to(before[index]);
        if index == 0 || is_full {
            (history.collected, history.collected_at) = (after[index], Some(end));
        }
    }
    let number = if is_full { heap.full_collections } else { heap.young_collections };
    let record = CollectionRecord { number, is_full, cause, start, end, before, after };
    LAST_COLLECTIONS.lock()[usize::from(is_full)] = Some(record);
    if let Some(watcher) = &*WATCHER.lock() {
        let _ = watcher.try_send(record);
    }
    outcome
}

/// Whether threads measure how long they are blocked and waiting.
pub static TIMES_STALLS: AtomicBool = AtomicBool::new(false);
static ALLOCATED_BY_ENDED: AtomicU64 = AtomicU64::new(0);

/// What a thread counts about itself.
#[derive(Default)]
pub(crate) struct ThreadFigures {
    start: Cell<Option<Instant>>,
    /// The bytes that it has allocated, less the address of its buffer's top.
    allocation_offset: Cell<u64>,
    pub blocked: Stalls,
    pub waited: Stalls,
}

#[derive(Default)]
pub(crate) struct Stalls {
    count: Cell<u64>,
    time: Cell<Duration>,
    since: Cell<Option<Instant>>,
}

impl Stalls {
    pub fn count_one(&self) {
        self.count.update(|count| count + 1);
    }

    #[inline]
    pub fn during(&self, body: impl FnOnce()) {
        self.count_one();
        self.since.set(TIMES_STALLS.load(Relaxed).then(Instant::now));
        body();
        self.time.set(self.read().1);
        self.since.take();
    }

    fn read(&self) -> (u64, Duration) {
        (self.count.get(), self.time.get() + self.since.get().map_or(Duration::ZERO, |since| since.elapsed()))
    }
}

pub struct ThreadReport {
    pub age: Duration,
    pub allocated: u64,
    /// How often, and for how long while that was measured.
    pub blocked: (u64, Duration),
    pub waited: (u64, Duration),
}

/// Of another thread, use these only while the world is stopped.
impl Thread {
    pub fn report(&self) -> ThreadReport {
        let ThreadFigures { start, blocked, waited, .. } = &self.figures;
        let age = start.get().map(|start| start.elapsed()).unwrap_or_default();
        ThreadReport { age, allocated: self.allocated_bytes(), blocked: blocked.read(), waited: waited.read() }
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.figures.allocation_offset.get().wrapping_add(self.with_tlab(|tlab| tlab.top as u64))
    }

    /// Runs `body`, which may move the allocation buffer and allocates this many bytes if it gives anything.
    #[inline]
    pub(crate) fn counting_allocation<T>(&self, bytes: usize, body: impl FnOnce(&mut Tlab) -> Option<T>) -> Option<T> {
        self.with_tlab(|tlab| {
            let (top, result) = (tlab.top, body(tlab));
            let expected = top + if result.is_some() { bytes } else { 0 };
            self.figures.allocation_offset.update(|offset| offset.wrapping_add(expected.wrapping_sub(tlab.top) as u64));
            result
        })
    }

    pub(crate) fn give_up_tlab(&self) {
        self.counting_allocation(0, |tlab| {
            tlab.reset();
            Some(())
        });
    }

    pub fn reset_stall_times(&self) {
        for stalls in [&self.figures.blocked, &self.figures.waited] {
            stalls.time.take();
            stalls.since.set(Some(Instant::now()).filter(|_| stalls.since.get().is_some()));
        }
    }

    pub(crate) fn start_figures(&self) {
        self.figures.start.set(Some(Instant::now()));
    }

    /// As the record is given up, to be used again.
    pub(crate) fn end_figures(&self) {
        self.give_up_tlab();
        ALLOCATED_BY_ENDED.fetch_add(self.figures.allocation_offset.take(), Relaxed);
        self.reset_stall_times();
        [&self.figures.blocked, &self.figures.waited].iter().for_each(|stalls| stalls.count.set(0));
    }
}

/// By all threads, alive or not.
pub fn total_allocated_bytes(thread: &Thread) -> u64 {
    let total = |world: &World| world.threads().iter().map(|other| other.allocated_bytes()).sum::<u64>();
    thread.stop_world(|world| total(world) + ALLOCATED_BY_ENDED.load(Relaxed))
}
