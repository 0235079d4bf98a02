//! Counting calls and loops, and moving a method up a tier.
//!
//! A method starts in cold baseline code, which only counts. When its counter first runs out it becomes *warm*, and
//! moves to code that profiles. Each further time is a *tick*; after a few it is queued for the optimizer, which takes
//! the method with the most ticks first. A trap retires the optimized code and starts the profiling again.
//!
//! With a warm cache, a method goes from cold code straight to the optimized code of an earlier run. It runs cold first
//! because that loads and links what the saved code needs, and takes the paths that only a program's start takes.

use std::sync::atomic::Ordering::*;

use dewar_host::baseline::CALL_WEIGHT;

use super::saved_code::{self, Outcome};
use super::{deoptimize, queue};
use crate::code::directives::is_selected;
use crate::code::frames::FrameKind;
use crate::code::linkage::{IDLE_BUDGET, Linkage, Warm, scaled};
use crate::code::optimized::Optimized;
use crate::code::saved_profile;
use crate::{Method, Thread, class, room, vm};

const TICK: i32 = 256 * CALL_WEIGHT;
const TICKS_TO_OPTIMIZE: u32 = 4;
/// Ticks in loops, with none at a call between them, after which the running loop gets code of its own.
const TICKS_TO_REPLACE_LOOP: u32 = 8;
/// How many ticks a method spends in cold code, hoping that its saved code comes to fit.
const TICKS_TO_WAIT: u32 = 4;

pub(crate) fn may_optimize(method: &Method) -> bool {
    vm().options.compiler.use_optimizer && !method.is_wrapped() && is_selected(method)
}

impl Linkage {
    /// Resets the counter, which has run out. Says whether the method is now profiling.
    fn tick(&self, thread: &Thread) -> bool {
        if (!self.is_warm() && !may_optimize(self.method())) || !room::has_room_for_method() {
            self.counter.store(IDLE_BUDGET, Relaxed);
            return false;
        }
        self.counter.store(scaled(TICK), Relaxed);
        let warm = self.warm();
        warm.horizon.store(class::epoch(), Relaxed);
        let earlier = warm.ticks_in_run.fetch_add(1, Relaxed);
        if self.stays_with_saved_code(thread, earlier) {
            return false;
        }
        self.start_profiling(self.cold().start());
        warm.has_profile_news.store(true, Relaxed);
        // A profile from earlier runs only has to catch up.
        let has_head_start = warm.earlier_ticks.load(Relaxed) >= saved_profile::TICKS_TO_SAVE;
        let ticks_needed = if has_head_start { 1 } else { TICKS_TO_OPTIMIZE } + warm.trap_history.extra_ticks();
        let is_hot = warm.ticks.fetch_add(1, Relaxed) >= ticks_needed && !vm().options.compiler.stress_osr;
        if is_hot && !warm.is_taken.swap(true, AcqRel) {
            queue::submit(thread, self.method(), None);
        }
        true
    }

    /// Whether what earlier runs found out makes profiling needless, for now.
    fn stays_with_saved_code(&self, thread: &Thread, earlier_ticks: u32) -> bool {
        let warm = self.warm();
        let waits = warm.waits.fetch_add(1, Relaxed);
        let is_due = (waits <= TICKS_TO_WAIT + TICKS_TO_OPTIMIZE || waits.is_power_of_two())
            && !warm.has_no_saved_code.load(Relaxed);
        if is_due && !warm.is_taken.swap(true, AcqRel) {
            let outcome = saved_code::install(thread, self.method(), None);
            if outcome != Outcome::Installed {
                warm.is_taken.store(false, Release);
            }
            warm.has_no_saved_code.store(outcome == Outcome::Absent, Relaxed);
            if outcome == Outcome::Absent && earlier_ticks == 0 && saved_profile::was_lukewarm(self.method()) {
                self.counter.store(scaled(TICK * saved_profile::TICKS_TO_SAVE as i32), Relaxed);
                return true;
            } else if outcome == Outcome::Waiting {
                return waits < TICKS_TO_WAIT;
            }
        }
        warm.optimized.get().is_some_and(Optimized::is_from_cache) && warm.loop_ticks.load(Relaxed) < TICKS_TO_WAIT
    }
}

pub(crate) fn optimizes_at_first_call(method: &Method) -> bool {
    let is_wanted = vm().options.compiler.optimize_at_first_call && method.linkage.get().is_some();
    is_wanted && !method.has_shortcut() && may_optimize(method)
}

pub(crate) fn optimize_now(thread: &Thread, method: &'static Method) {
    if !Linkage::of(method).warm().is_taken.swap(true, AcqRel) {
        queue::submit(thread, method, None);
    }
}

pub(crate) fn on_call(thread: &Thread, linkage: &Linkage) {
    if linkage.counter.load(Relaxed) < 0 {
        linkage.tick(thread);
        if let Some(warm) = linkage.warm.get().filter(|_| !vm().options.compiler.stress_osr) {
            warm.loop_ticks.store(0, Relaxed);
        }
    }
}

/// Returns where the top frame, which is at the loop header `bci`, goes on.
pub(crate) fn on_back_edge(thread: &Thread, linkage: &Linkage, bci: u16) -> usize {
    let is_profiling = linkage.tick(thread);
    if let Some(code) = linkage.warm.get().and_then(|warm| code_for_loop(thread, linkage.method(), warm, bci)) {
        return deoptimize::enter_at_loop(thread, linkage.cold().frame, code);
    }
    let FrameKind::Baseline(_, running) = thread.top_frame().kind() else { unreachable!("it has a linkage record") };
    if is_profiling { linkage.profiling() } else { running }.entry_at(bci)
}

/// Looks for saved code at a loop's first ticks, and asks the optimizer once it has had enough.
fn code_for_loop(thread: &Thread, method: &'static Method, warm: &Warm, bci: u16) -> Option<&'static Optimized> {
    let find = || warm.loops.lock().iter().find(|(header, _)| *header == bci).map(|(_, code)| *code);
    if let Some(known) = find() {
        return known;
    }
    if !room::has_room_for_method() {
        return None;
    }
    let ticks = warm.loop_ticks.fetch_add(1, Relaxed);
    if saved_code::install(thread, method, Some(bci)) == Outcome::Installed {
        warm.loop_ticks.store(0, Relaxed);
    } else if ticks >= TICKS_TO_REPLACE_LOOP + warm.trap_history.extra_ticks() {
        warm.loop_ticks.store(0, Relaxed);
        warm.loops.lock().push((bci, None));
        queue::submit(thread, method, Some(bci));
    }
    find().flatten()
}
