//! When to collect what, and how large the spaces are. Pure arithmetic: sizes are bytes.

use std::time::Duration;

use crate::HeapOptions;
use crate::layout::OLDEST_AGE;
use crate::nursery::{self, MAX_EDEN_BYTES, TLAB_BYTES};

const MB: usize = 1 << 20;

const FIRST_EDEN: usize = 4 * MB;
/// Eden grows beyond this only in proportion to the old space.
const ORDINARY_EDEN: usize = 64 * MB;
/// Eden doubles when young collections take more than this share of the time.
const GROWING_SHARE: f64 = 0.02;
/// Above this size, memory weighs more and eden no longer fits in a cache, so the share must be three times as high.
const CHEAP_EDEN: usize = 32 * MB;
/// Eden grows only once collections at its present size have taken this long for each megabyte of it, so a short run
/// does not pay more for fresh pages than they save.
const PAUSES_PER_MB: Duration = Duration::from_millis(2);
/// Eden halves when the share stays under this for `CALM_COLLECTIONS`.
const SHRINKING_SHARE: f64 = 0.003;
const CALM_COLLECTIONS: u32 = 8;
/// A smaller eden is kinder to the caches at once, but its spare pages are kept this long, in case it grows back.
const SPARE_EDEN_LIFE: Duration = Duration::from_secs(2);

/// The least growth of the old space between full collections.
const LEAST_HEADROOM: usize = 24 * MB;
/// The old space grows by a part of its live data: the first while full collections are cheap, rising to the second
/// as their share of the time nears `COSTLY_FULL_SHARE`.
const HEADROOM_PARTS: (f64, f64) = (0.4, 1.0);
const COSTLY_FULL_SHARE: f64 = 0.2;

/// So many futile full collections in a row mean that memory has run out.
const FUTILE_COLLECTIONS: u32 = 4;
/// A soft reference outlives its last use by this long for each free megabyte.
const SOFT_MILLIS_PER_FREE_MB: i64 = 1000;

pub struct YoungReport {
    pub promoted: usize,
    /// What is in the survivor space now.
    pub survived: usize,
    pub old_used: usize,
    pub pause: Duration,
    /// Since the previous collection ended; it includes the pause.
    pub period: Duration,
}

pub struct FullReport {
    pub live: usize,
    pub bytes_needed: usize,
    /// Since the previous full collection.
    pub allocated: u64,
    pub pause: Duration,
    /// Since the previous full collection ended; it includes the pause.
    pub period: Duration,
}

#[derive(Clone, Copy)]
pub struct Tenuring {
    /// Objects that have survived this many collections go to the old space.
    pub age: u32,
    /// So do all that follow once the survivor space holds this many bytes.
    pub survivor_bytes: usize,
}

/// How full the next young collection may leave the spaces that it copies to.
pub struct Forecast {
    pub survivors: usize,
    pub old_used: usize,
}

pub struct Policy {
    max: usize,
    initial: usize,
    eden_is_fixed: bool,
    /// What eden would be, given room.
    wanted_eden: usize,
    /// The largest that `wanted_eden` has been lately, and how long ago.
    recent_eden: (usize, Duration),
    young_share: f64,
    /// The young pauses since eden was last resized.
    paused: Duration,
    calm_collections: u32,
    tenuring_age: u32,
    last_promoted: usize,
    /// A full collection is due when the old space passes this.
    old_limit: usize,
    futile_collections: u32,
}

impl Policy {
    pub fn new(options: &HeapOptions) -> Self {
        let max = options.max_bytes;
        let mut policy = Self {
            max,
            initial: options.initial_bytes,
            eden_is_fixed: options.nursery_bytes.is_some(),
            wanted_eden: options.nursery_bytes.map_or(FIRST_EDEN.min(max / 4), |n| n.clamp(TLAB_BYTES, MAX_EDEN_BYTES)),
            recent_eden: (0, Duration::ZERO),
            young_share: 0.0,
            paused: Duration::ZERO,
            calm_collections: 0,
            tenuring_age: OLDEST_AGE,
            last_promoted: 0,
            old_limit: 0,
            futile_collections: 0,
        };
        policy.set_old_limit(0, 0);
        policy
    }

    pub fn max(&self) -> usize {
        self.max
    }

    pub fn old_limit(&self) -> usize {
        self.old_limit
    }

    /// An overdraft can take the heap past its maximum.
    fn free(&self, used: usize) -> usize {
        self.max.saturating_sub(used)
    }

    /// Eden's size when `retained` bytes are held outside it. It leaves room for survivors and a failed allocation.
    pub fn eden_capacity(&self, retained: usize, bytes_needed: usize) -> usize {
        self.fit_eden(self.wanted_eden, retained, bytes_needed)
    }

    /// How much of eden to keep in memory.
    pub fn resident_eden(&self, retained: usize, bytes_needed: usize) -> usize {
        self.fit_eden(self.wanted_eden.max(self.recent_eden.0), retained, bytes_needed)
    }

    fn fit_eden(&self, wanted: usize, retained: usize, bytes_needed: usize) -> usize {
        let free = self.free(retained);
        wanted.min(free.checked_sub(bytes_needed).unwrap_or(free) / 3 * 2) / TLAB_BYTES * TLAB_BYTES
    }

    /// Whether an object goes straight to the old space.
    pub fn is_large(size: usize, eden_capacity: usize) -> bool {
        size > eden_capacity / 2
    }

    pub fn tenuring(&self, eden_capacity: usize) -> Tenuring {
        Tenuring { age: self.tenuring_age, survivor_bytes: nursery::survivor_bytes(eden_capacity) }
    }

    pub fn forecast(&self, eden_capacity: usize, survivors: usize, old_used: usize) -> Forecast {
        let margin = eden_capacity / 16;
        Forecast {
            survivors: (2 * survivors + margin).min(nursery::survivor_bytes(eden_capacity)),
            old_used: (old_used + self.last_promoted.max(survivors) / 2 + margin).min(self.old_limit),
        }
    }

    pub fn longest_soft_idle_millis(&self, retained: usize) -> i64 {
        (self.free(retained) / MB) as i64 * SOFT_MILLIS_PER_FREE_MB
    }

    /// Whether to make a full collection in place of a young one.
    pub fn full_is_due(&self, old_used: usize, eden_capacity: usize, bytes_needed: usize) -> bool {
        let incoming = if Self::is_large(bytes_needed, eden_capacity) { bytes_needed } else { self.last_promoted };
        old_used.saturating_add(incoming) > self.old_limit
    }

    /// Whether a young collection has left too little room to go on.
    pub fn is_starved(&self, old_used: usize, retained: usize, bytes_needed: usize) -> bool {
        let free = self.free(retained);
        let is_large = Self::is_large(bytes_needed, self.eden_capacity(retained, bytes_needed));
        free < bytes_needed.max(self.free(self.old_limit) / 4) || is_large && old_used + bytes_needed > self.old_limit
    }

    /// The bytes of holes that a routine full collection may leave to save moving objects.
    pub fn tolerable_waste(&self, live: usize, bytes_needed: usize) -> usize {
        self.free(live).saturating_sub(bytes_needed) / 8
    }

    pub fn after_young(&mut self, report: &YoungReport) {
        self.last_promoted = report.promoted;
        // When much survives, copying it back and forth only delays its promotion.
        let is_crowded = report.survived > nursery::survivor_bytes(self.wanted_eden) / 2;
        self.tenuring_age = if is_crowded { 1 } else { OLDEST_AGE.min(self.tenuring_age + 1) };

        let (recent, age) = (self.recent_eden.0, self.recent_eden.1 + report.period);
        let is_spare = self.wanted_eden < recent && age < SPARE_EDEN_LIFE;
        self.recent_eden = if is_spare { (recent, age) } else { (self.wanted_eden, Duration::ZERO) };

        let share = share(report.pause, report.period);
        self.young_share = (self.young_share + share) / 2.0;
        self.calm_collections = if self.young_share < SHRINKING_SHARE { self.calm_collections + 1 } else { 0 };
        let growing_share = if self.wanted_eden < CHEAP_EDEN { GROWING_SHARE } else { 3.0 * GROWING_SHARE };
        self.paused += report.pause;
        if share.min(self.young_share) > growing_share && self.paused >= PAUSES_PER_MB * (self.wanted_eden / MB) as u32
        {
            self.resize_eden(self.wanted_eden * 2, report.old_used);
        } else if self.calm_collections >= CALM_COLLECTIONS {
            self.resize_eden(self.wanted_eden / 2, report.old_used);
        }
    }

    /// Returns whether to refuse the allocation although it may fit, because collecting has become futile.
    pub fn after_full(&mut self, report: &FullReport, cleared_soft: bool) -> bool {
        let FullReport { live, bytes_needed, .. } = *report;
        let cost = (share(report.pause, report.period) / COSTLY_FULL_SHARE).min(1.0);
        // Large objects that die young fill the old space; a larger eden takes them in.
        let grow = cost == 1.0 && bytes_needed < ORDINARY_EDEN / 2 && Self::is_large(bytes_needed, self.wanted_eden);
        self.resize_eden(if grow { self.wanted_eden * 2 } else { self.wanted_eden }, live);

        let (least, most) = HEADROOM_PARTS;
        let kept = if bytes_needed <= self.free(live) { live + bytes_needed } else { live };
        self.set_old_limit(kept, (kept as f64 * (least + (most - least) * cost)) as usize);
        self.last_promoted = 0;

        let is_futile = self.free(live) < self.max / 50 && report.allocated < self.max as u64 / 8;
        self.futile_collections = if is_futile { self.futile_collections + u32::from(bytes_needed > 0) } else { 0 };
        let give_up = bytes_needed > 0 && self.futile_collections >= FUTILE_COLLECTIONS;
        if give_up && cleared_soft {
            // The program needs some memory to handle the error.
            self.futile_collections = 0;
        }
        give_up
    }

    fn resize_eden(&mut self, wanted: usize, old_used: usize) {
        if !self.eden_is_fixed {
            let most = (old_used / 2).max(self.initial / 4).clamp(ORDINARY_EDEN, MAX_EDEN_BYTES).min(self.max / 4);
            self.wanted_eden = wanted.max(FIRST_EDEN).min(most);
            self.calm_collections = 0;
            self.paused = Duration::ZERO;
        }
    }

    fn set_old_limit(&mut self, kept: usize, headroom: usize) {
        let headroom = headroom.max(LEAST_HEADROOM).max(self.wanted_eden).max(self.initial.saturating_sub(kept));
        // Near the maximum, leave eden a part of what is free.
        let free = self.free(kept);
        let for_nursery = (free / 3).min(2 * self.wanted_eden.max(ORDINARY_EDEN));
        self.old_limit = kept + headroom.min(free - for_nursery);
    }
}

fn share(pause: Duration, period: Duration) -> f64 {
    if period.is_zero() { 0.0 } else { pause.div_duration_f64(period) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(nursery_bytes: Option<usize>) -> Policy {
        Policy::new(&HeapOptions { max_bytes: 8192 * MB, nursery_bytes, ..HeapOptions::default() })
    }

    /// Reports young collections that are 10 ms apart, and returns eden's size and resident size in megabytes.
    fn after(policy: &mut Policy, collections: usize, pause_micros: u64, old_used: usize) -> (usize, usize) {
        let (pause, period) = (Duration::from_micros(pause_micros), Duration::from_millis(10));
        for _ in 0..collections {
            policy.after_young(&YoungReport { promoted: 0, survived: 0, old_used, pause, period });
        }
        (policy.eden_capacity(old_used, 0) / MB, policy.resident_eden(old_used, 0) / MB)
    }

    #[test]
    fn eden_grows_with_the_cost_of_collecting_and_with_the_old_space() {
        let mut policy = policy(None);
        assert_eq!(after(&mut policy, 20, 100, 0), (4, 4));
        assert_eq!(after(&mut policy, 10, 400, 0), (4, 4));
        assert_eq!(after(&mut policy, 200, 400, 0), (32, 32));
        assert_eq!(after(&mut policy, 20, 5000, 0), (64, 64));
        assert_eq!(after(&mut policy, 100, 5000, 400 * MB), (200, 200));
    }

    #[test]
    fn a_calm_eden_shrinks_first_and_gives_its_pages_back_later() {
        let mut policy = policy(None);
        after(&mut policy, 40, 5000, 0);
        assert_eq!(after(&mut policy, 60, 1, 0), (4, 64));
        assert_eq!(after(&mut policy, 200, 1, 0), (4, 4));
    }

    #[test]
    fn a_fixed_eden_keeps_its_size() {
        let mut policy = policy(Some(10 * MB));
        assert_eq!(after(&mut policy, 20, 5000, 0), (10, 10));
        assert_eq!(after(&mut policy, 300, 1, 0), (10, 10));
    }
}
