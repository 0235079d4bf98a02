//! Deciding which tier runs each method.
//!
//! A method starts in cold baseline code, which only counts. When its counter first runs out it becomes *warm*, and moves
//! to code that profiles. Each further time is a *tick*; after a few it is queued for the optimizer, which takes the
//! method with the most ticks first. A trap retires the optimized code and starts the profiling again.
//!
//! With a warm cache, a method goes from cold code straight to the optimized code of an earlier run. It runs cold first
//! because that loads and links what the saved code needs, and takes the paths that only a program's start takes.

mod assumptions;
mod host;
mod queue;
mod recipe;
mod recorder;
pub(super) mod report;
mod saved;
mod unloading;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};

use dewar_host::baseline::{CALL_WEIGHT, Variant};
use dewar_host::{TrapHistory, TrapReason};
use parking_lot::Mutex;

pub use assumptions::set_call_site_target;
pub(crate) use assumptions::{add_to_hierarchy, invalidate_users_of_replaced_methods};
pub(super) use report::BASELINE_TIMES;
pub use report::{before_exit, compilation_time};
pub(crate) use saved::{has_unsaved_hot_code, save_hot_code};
pub(crate) use unloading::forget_unloaded;

use self::saved::{Dealings, Outcome};
use super::baseline::Baseline;
use super::frames::FrameKind;
use super::optimized::Optimized;
use super::{Linkage, deoptimize};
use crate::low::{AtomicLow, LowSlice};
use crate::{Directive, Method, Thread, cache, vm};

/// Counter units: a call costs `CALL_WEIGHT`, and a loop iteration 1.
pub(super) const COLD_BUDGET: i32 = 400 * CALL_WEIGHT;
const TICK: i32 = 256 * CALL_WEIGHT;
/// For a method that will never be optimized, whose loops must still reach safepoints.
const IDLE_BUDGET: i32 = 1 << 16;
const TICKS_TO_OPTIMIZE: u32 = 4;
/// Ticks in loops, with none at a call between them, after which the running loop gets code of its own.
const TICKS_TO_REPLACE_LOOP: u32 = 8;
/// How many ticks a method spends in cold code, hoping that its saved code comes to fit.
const TICKS_TO_WAIT: u32 = 4;

/// A budget under `-XX:CompileThresholdScaling`. It stays small enough for loops to reach safepoints.
pub(super) fn scaled(budget: i32) -> i32 {
    ((budget as f32 * vm().options.compiler.threshold_scaling) as i32).min(16 * IDLE_BUDGET)
}

/// What a method has once it is warm.
#[derive(Default)]
pub(super) struct Warm {
    pub profiling: AtomicLow<Baseline>,
    pub resumable: AtomicLow<Baseline>,
    optimized: AtomicLow<Optimized>,
    /// Since it last started to profile.
    ticks: AtomicU32,
    loop_ticks: AtomicU32,
    trap_history: TrapHistory,
    /// It is in the queue or being compiled, or will never be.
    is_taken: AtomicBool,
    /// Sorted.
    traps: Mutex<Vec<(u16, u8)>>,
    /// Each loop header whose code has been asked for, and the code once it is there.
    loops: Mutex<Vec<(u16, Option<&'static Optimized>)>>,

    // The rest decides what goes into the cache.
    ticks_in_run: AtomicU32,
    earlier_ticks: AtomicU32,
    /// The cache's epoch when the method last ticked or trapped.
    horizon: AtomicU32,
    /// Ticks since it became warm, or last lost its optimized code.
    waits: AtomicU32,
    has_no_saved_code: AtomicBool,
    has_profile_news: AtomicBool,
    cannot_be_optimized: AtomicBool,
    saved: Mutex<Dealings>,
}

impl Warm {
    fn lifetime_ticks(&self) -> u32 {
        self.earlier_ticks.load(Relaxed).saturating_add(self.ticks_in_run.load(Relaxed))
    }
}

/// What the last command that names the method says, if one does.
#[inline]
fn directive_for(method: &Method, directive: Directive) -> Option<bool> {
    let mut commands = vm().options.compiler.commands.iter().filter(|command| command.directive == directive);
    let found = commands.rfind(|command| command.matches(method.holder().name(), method.name(), method.descriptor().0));
    found.map(|command| command.is_on)
}

fn has_directive(method: &Method, directive: Directive) -> bool {
    directive_for(method, directive) == Some(true)
}

/// Whether `compileonly` and `exclude` let the method through.
fn is_selected(method: &Method) -> bool {
    let is_restricted =
        vm().options.compiler.commands.iter().any(|command| command.directive == Directive::CompileOnly);
    !has_directive(method, Directive::Exclude) && (!is_restricted || has_directive(method, Directive::CompileOnly))
}

pub(super) fn may_optimize(method: &Method) -> bool {
    vm().options.compiler.use_optimizer && !method.is_wrapped() && is_selected(method)
}

impl Linkage {
    #[inline]
    pub(super) fn is_warm(&self) -> bool {
        self.warm.get().is_some()
    }

    fn warm(&self) -> &'static Warm {
        self.warm.get_or_init(|| {
            saved::note_warm(Self::of(self.method()));
            self.method().holder().owner().allocate(Warm::default())
        })
    }

    fn compile_with_profile(&self, variant: Variant) -> &'static Baseline {
        let code = Baseline::compile(self.method(), variant);
        if self.profile.load(Acquire) == 0 {
            let words = LowSlice::zeroed(self.method().holder().owner(), code.profile_words as usize).get();
            saved::restore_profile(self, code, words);
            unloading::note_profile(self.method());
            let _ = self.profile.compare_exchange(0, words.as_ptr() as u32, AcqRel, Acquire);
        }
        code
    }

    /// Code whose profile sites describe [`Linkage::profile_words`].
    fn profiled_code(&self) -> Option<&'static Baseline> {
        self.warm.get().and_then(|warm| warm.profiling.get().or(warm.resumable.get()))
    }

    fn profile_words(&self) -> &'static [AtomicU32] {
        let words =
            |code: &Baseline| (self.profile.load(Acquire) as usize as *const AtomicU32, code.profile_words as usize);
        // SAFETY: a method with code that profiles has a profile of this many words.
        self.profiled_code()
            .map(words)
            .map_or(&[], |(start, length)| unsafe { std::slice::from_raw_parts(start, length) })
    }

    fn profiling(&self) -> &'static Baseline {
        self.warm().profiling.get_or_init(|| self.compile_with_profile(Variant::Profiling))
    }

    pub(super) fn resumable(&self) -> &'static Baseline {
        self.warm().resumable.get_or_init(|| self.compile_with_profile(Variant::Resumable))
    }

    /// Sends new calls from the code at `from`, if that is where they go, to the profiling code.
    fn start_profiling(&self, from: usize) {
        let _ = self.method().entry.compare_exchange(from, self.profiling().start(), Release, Relaxed);
    }

    /// Says whether that is news. Does nothing while the method is cold.
    pub(super) fn note_in_profile(&self, bci: u16, reason: TrapReason) -> bool {
        self.warm.get().is_some_and(|warm| {
            let (mut traps, trap) = (warm.traps.lock(), (bci, reason as u8));
            traps.binary_search(&trap).map_err(|index| traps.insert(index, trap)).is_err()
        })
    }

    /// Resets the counter, which has run out. Says whether the method is now profiling.
    fn tick(&self, thread: &Thread) -> bool {
        if !self.is_warm() && !may_optimize(self.method()) {
            self.counter.store(IDLE_BUDGET, Relaxed);
            return false;
        }
        self.counter.store(scaled(TICK), Relaxed);
        let warm = self.warm();
        warm.horizon.store(cache::epoch(), Relaxed);
        let earlier = warm.ticks_in_run.fetch_add(1, Relaxed);
        if self.stays_with_saved_code(thread, earlier) {
            return false;
        }
        self.start_profiling(self.cold().start());
        warm.has_profile_news.store(true, Relaxed);
        // A profile from earlier runs only has to catch up.
        let has_head_start = warm.earlier_ticks.load(Relaxed) >= saved::TICKS_TO_SAVE;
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
            let outcome = saved::install(thread, self.method(), None);
            if outcome != Outcome::Installed {
                warm.is_taken.store(false, Release);
            }
            warm.has_no_saved_code.store(outcome == Outcome::Absent, Relaxed);
            if outcome == Outcome::Absent && earlier_ticks == 0 && saved::was_lukewarm(self.method()) {
                self.counter.store(scaled(TICK * saved::TICKS_TO_SAVE as i32), Relaxed);
                return true;
            } else if outcome == Outcome::Waiting {
                return waits < TICKS_TO_WAIT;
            }
        }
        warm.optimized.get().is_some_and(Optimized::is_from_cache) && warm.loop_ticks.load(Relaxed) < TICKS_TO_WAIT
    }
}

pub(super) fn optimizes_at_first_call(method: &Method) -> bool {
    let is_wanted = vm().options.compiler.optimize_at_first_call && method.linkage.get().is_some();
    is_wanted && !method.has_shortcut() && may_optimize(method)
}

pub(super) fn optimize_now(thread: &Thread, method: &'static Method) {
    if !Linkage::of(method).warm().is_taken.swap(true, AcqRel) {
        queue::submit(thread, method, None);
    }
}

pub(super) fn on_call(thread: &Thread, linkage: &Linkage) {
    if linkage.counter.load(Relaxed) < 0 {
        linkage.tick(thread);
        if let Some(warm) = linkage.warm.get().filter(|_| !vm().options.compiler.stress_osr) {
            warm.loop_ticks.store(0, Relaxed);
        }
    }
}

/// Returns where the top frame, which is at the loop header `bci`, goes on.
pub(super) fn on_back_edge(thread: &Thread, linkage: &Linkage, bci: u16) -> usize {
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
    let ticks = warm.loop_ticks.fetch_add(1, Relaxed);
    if saved::install(thread, method, Some(bci)) == Outcome::Installed {
        warm.loop_ticks.store(0, Relaxed);
    } else if ticks >= TICKS_TO_REPLACE_LOOP + warm.trap_history.extra_ticks() {
        warm.loop_ticks.store(0, Relaxed);
        warm.loops.lock().push((bci, None));
        queue::submit(thread, method, Some(bci));
    }
    find().flatten()
}

/// Lets calls, or the loop, reach newly installed code.
fn publish(code: &'static Optimized) {
    let warm = Linkage::of(code.method).warm();
    match code.osr_bci {
        Some(bci) => {
            let mut loops = warm.loops.lock();
            loops.retain(|entry| entry.0 != bci);
            loops.push((bci, Some(code)));
        }
        None => {
            warm.optimized.set(Some(code));
            if !code.method.is_replaced() {
                code.method.entry.store(code.start, Release);
            }
        }
    }
}

/// Sends new calls back to the baseline tier. Frames that are running the code are left alone.
fn retire(code: &'static Optimized, why: std::fmt::Arguments<'_>) {
    if code.is_retired.swap(true, AcqRel) {
        return;
    }
    report::retired(code, why);
    crate::unloading::note_growth(2 * code.length);
    let linkage = Linkage::of(code.method);
    let warm = linkage.warm();
    warm.horizon.store(cache::epoch(), Relaxed);
    match code.osr_bci {
        Some(bci) => warm.loops.lock().retain(|entry| entry.0 != bci),
        None => {
            warm.waits.store(0, Relaxed);
            linkage.start_profiling(code.start);
            warm.optimized.set(None);
            warm.ticks.store(1, Relaxed);
            warm.is_taken.store(false, Release);
        }
    }
}

/// A speculation at `bci` of `method`, which `code` compiled or inlined, has failed.
pub(super) fn on_trap(code: &'static Optimized, method: &'static Method, bci: u16, reason: TrapReason) {
    let linkage = Linkage::of(method);
    linkage.warm().has_profile_news.store(true, Relaxed);
    let is_news = linkage.note_in_profile(bci, reason);
    if !code.is_retired() && Linkage::of(code.method).warm().trap_history.record(reason, is_news) {
        retire(code, format_args!("{reason:?} at {method} @ {bci}"));
    }
}
