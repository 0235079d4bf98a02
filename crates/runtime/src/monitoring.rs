//! Figures that only `java.lang.management` reads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use dewar_heap::Statistics;
use parking_lot::Mutex;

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

    /// The nursery's, then the old space's.
    pub fn of_generations(heap: &Statistics) -> [Self; 2] {
        let young = Self { used: heap.young_used, committed: heap.young_committed };
        [young, Self { used: heap.used - young.used, committed: heap.committed.saturating_sub(young.committed) }]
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

pub(crate) fn note_collection(before: &Statistics, after: &Statistics) {
    let was_collected = [true, after.full_collections > before.full_collections];
    for (index, history) in GENERATIONS.lock().iter_mut().enumerate() {
        history.peak.raise_to(Usage::of_generations(before)[index]);
        if was_collected[index] {
            history.collected = Usage::of_generations(after)[index];
            history.collected_at = Some(Instant::now());
        }
    }
}
