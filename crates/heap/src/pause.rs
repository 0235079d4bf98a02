//! The course of one collection: choosing the collectors, running them, and resizing the spaces.

use std::ops::Range;
use std::time::Instant;

use crate::nursery::{self, Eden};
use crate::policy::{FullReport, Policy, YoungReport};
use crate::references::{Cleared, SoftPolicy};
use crate::spaces::World;
use crate::{Collection, Outcome, Request, Statistics, compact, mark, memory, scavenge, verify};

/// How much of eden stays resident after a full collection that the program asked for.
const EDEN_KEPT_ON_REQUEST: usize = 16 << 20;

pub struct History {
    /// Only the counts and times are kept here. `total_allocated` leaves out what is in eden now.
    pub totals: Statistics,
    last_collection: Instant,
    last_full: Instant,
    allocated_at_last_full: u64,
}

impl History {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { totals: Statistics::default(), last_collection: now, last_full: now, allocated_at_last_full: 0 }
    }
}

pub struct Pause<'a> {
    world: World<'a>,
    eden: &'a Eden,
    policy: &'a mut Policy,
    history: &'a mut History,
    request: Request,
    verifying: bool,
    cleared: Cleared,
    give_up: bool,
}

impl<'a> Pause<'a> {
    pub fn new(
        world: World<'a>,
        eden: &'a Eden,
        policy: &'a mut Policy,
        history: &'a mut History,
        request: Request,
        verifying: bool,
    ) -> Self {
        Self { world, eden, policy, history, request, verifying, cleared: Cleared::default(), give_up: false }
    }

    /// Also returns whether collecting has become futile, so that the requester's allocation should fail.
    pub fn run(mut self) -> (Outcome, bool) {
        let started = Instant::now();
        let used_before = self.world.spaces.retained() + self.world.eden.len();
        self.history.totals.total_allocated += self.world.eden.len() as u64;
        self.check("before a collection");
        let collection = self.collect();
        self.resize_nursery();

        self.history.last_collection = Instant::now();
        self.history.totals.last_pause = self.history.last_collection - started;
        let outcome = Outcome {
            collection,
            newly_pending: self.cleared.newly_pending,
            cleared_weak_handles: self.cleared.weak_handles,
            used_before,
            used_after: self.world.spaces.retained(),
            pause: self.history.totals.last_pause,
        };
        (outcome, self.give_up)
    }

    fn collect(&mut self) -> Collection {
        let Request { collection, bytes_needed, .. } = self.request;
        if collection == Collection::Young
            && !self.policy.full_is_due(self.world.spaces.old.used(), self.eden.capacity(), bytes_needed)
        {
            self.collect_young();
            if !self.policy.is_starved(self.world.spaces.old.used(), self.world.spaces.retained(), bytes_needed) {
                return Collection::Young;
            }
        }
        self.collect_full();
        if collection == Collection::Young { Collection::Full } else { collection }
    }

    fn collect_young(&mut self) {
        let (started, old_before, before) = (Instant::now(), self.world.spaces.old.used(), self.world.movable());
        let (tenuring, soft_policy) = (self.policy.tenuring(self.eden.capacity()), self.soft_policy());
        let cleared = scavenge::collect(&mut self.world, tenuring, soft_policy);

        let (pause, old_used) = (started.elapsed(), self.world.spaces.old.used());
        self.policy.after_young(&YoungReport {
            promoted: old_used - old_before,
            survived: self.world.spaces.survivors.used(),
            old_used,
            pause,
            period: self.history.last_collection.elapsed(),
        });
        self.history.totals.young_collections += 1;
        self.history.totals.young_time += pause;
        self.finish(cleared, before, "after a young collection");
    }

    fn collect_full(&mut self) {
        let Request { collection, bytes_needed, .. } = self.request;
        let (started, before, soft_policy) = (Instant::now(), self.world.movable(), self.soft_policy());
        let is_routine = collection == Collection::Young;
        let (live, cleared) = mark::mark(&mut self.world, soft_policy);
        let waste = if is_routine { self.policy.tolerable_waste(live, bytes_needed) } else { 0 };
        compact::compact(&mut self.world, waste);

        let (history, pause) = (&mut *self.history, started.elapsed());
        let report = FullReport {
            live: self.world.spaces.old.used(),
            bytes_needed,
            allocated: history.totals.total_allocated - history.allocated_at_last_full,
            pause,
            period: history.last_full.elapsed(),
        };
        self.give_up = self.policy.after_full(&report, collection == Collection::FullClearingSoft);
        history.totals.full_collections += 1;
        history.totals.full_time += pause;
        history.last_full = Instant::now();
        history.allocated_at_last_full = history.totals.total_allocated;
        self.finish(cleared, before, "after a full collection");

        let spaces = &mut *self.world.spaces;
        let resident = if is_routine { self.policy.old_limit() } else { spaces.old.used() };
        // SAFETY: the old space's objects stay resident, and the stack is empty between young collections.
        unsafe {
            spaces.old.high_water.release_above(spaces.old.start + resident);
            memory::release(spaces.scavenge_stack.addresses());
        }
    }

    /// Notes that the nursery has been evacuated; `before` is where the movable objects were.
    fn finish(&mut self, cleared: Cleared, before: [Range<usize>; 3], when: &str) {
        self.cleared.newly_pending += cleared.newly_pending;
        self.cleared.weak_handles += cleared.weak_handles;
        self.world.eden.end = self.world.eden.start;
        if self.verifying {
            let [old, survivors, eden] = before;
            for freed in [self.world.spaces.old.top..old.end, survivors, eden] {
                // SAFETY: everything live has left these addresses, and they are below their high-water marks.
                unsafe { memory::fill(freed, verify::POISON) };
            }
        }
        self.check(when);
    }

    fn resize_nursery(&mut self) {
        let Request { collection, bytes_needed, .. } = self.request;
        let retained = self.world.spaces.retained();
        let capacity = self.policy.eden_capacity(retained, bytes_needed);
        let resident = match collection {
            Collection::Young => self.policy.resident_eden(retained, bytes_needed),
            Collection::Full | Collection::FullClearingSoft => capacity.min(EDEN_KEPT_ON_REQUEST),
        };
        // SAFETY: eden has been evacuated.
        unsafe { self.eden.reset(capacity, resident) };
        let spaces = &mut *self.world.spaces;
        spaces.survivors.trim(nursery::survivor_bytes(resident));
        if collection == Collection::Young {
            spaces.prepare_for(self.policy.forecast(capacity, spaces.survivors.used(), spaces.old.used()));
        }
    }

    fn soft_policy(&self) -> SoftPolicy {
        let longest = self.policy.longest_soft_idle_millis(self.world.spaces.retained());
        let keeps_some = self.request.collection != Collection::FullClearingSoft;
        SoftPolicy { clock: self.request.soft_clock, longest_idle_millis: keeps_some.then_some(longest) }
    }

    fn check(&mut self, when: &str) {
        if self.verifying
            && let Err(fault) = verify::verify(&mut self.world)
        {
            panic!("the heap is corrupt {when}: {fault}");
        }
    }
}
