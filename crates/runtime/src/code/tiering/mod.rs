//! Deciding which tier runs each method.
//!
//! A method starts in cold baseline code, which only counts. When its counter first runs out it becomes *warm*, and moves
//! to code that profiles. Each further time is a *tick*; after a few it is queued for the optimizer, which takes the
//! method with the most ticks first. A trap retires the optimized code and starts the profiling again.

mod assumptions;
mod host;
mod queue;
mod report;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};

use dewar_host::TrapReason;
use dewar_host::baseline::{CALL_WEIGHT, Variant};
use parking_lot::Mutex;

pub(crate) use assumptions::add_to_hierarchy;
pub use assumptions::set_call_site_target;
pub(super) use report::BASELINE_TIMES;
pub use report::{before_exit, compilation_time};

use super::baseline::Baseline;
use super::frames::FrameKind;
use super::optimized::Optimized;
use super::{Linkage, deoptimize};
use crate::low::{self, AtomicLow};
use crate::{Directive, Method, Thread, vm};

/// Counter units: a call costs `CALL_WEIGHT`, and a loop iteration 1.
pub(super) const COLD_BUDGET: i32 = 150 * CALL_WEIGHT;
const TICK: i32 = 256 * CALL_WEIGHT;
/// For a method that will never be optimized, whose loops must still reach safepoints.
const IDLE_BUDGET: i32 = 1 << 16;
const TICKS_TO_OPTIMIZE: u32 = 4;
/// Ticks in loops, with none at a call between them, after which the running loop gets code of its own.
const TICKS_TO_REPLACE_LOOP: u32 = 8;
/// After this many traps a method is compiled without speculation, and after twice as many its code is kept even so.
const TRAP_LIMIT: u32 = 30;

/// What a method has once it is warm.
pub(super) struct Warm {
    pub profiling: AtomicLow<Baseline>,
    pub resumable: AtomicLow<Baseline>,
    optimized: AtomicLow<Optimized>,
    ticks: AtomicU32,
    loop_ticks: AtomicU32,
    trap_count: AtomicU32,
    /// It is in the queue or being compiled, or will never be.
    is_taken: AtomicBool,
    /// Sorted.
    traps: Mutex<Vec<(u16, u8)>>,
    /// Each loop header whose code has been asked for, and the code once it is there.
    loops: Mutex<Vec<(u16, Option<&'static Optimized>)>>,
}

fn has_directive(method: &Method, directive: Directive) -> bool {
    let mut commands = vm().options.compiler.commands.iter();
    commands.any(|command| command.directive == directive && command.matches(method.holder().name(), method.name()))
}

fn may_optimize(method: &Method) -> bool {
    let options = &vm().options.compiler;
    let is_restricted = options.commands.iter().any(|command| command.directive == Directive::CompileOnly);
    options.use_optimizer
        && !has_directive(method, Directive::Exclude)
        && (!is_restricted || has_directive(method, Directive::CompileOnly))
}

impl Linkage {
    #[inline]
    pub(super) fn is_warm(&self) -> bool {
        self.warm.get().is_some()
    }

    fn warm(&self) -> &'static Warm {
        self.warm.get_or_init(|| {
            low::allocate(Warm {
                profiling: AtomicLow::none(),
                resumable: AtomicLow::none(),
                optimized: AtomicLow::none(),
                ticks: AtomicU32::new(0),
                loop_ticks: AtomicU32::new(0),
                trap_count: AtomicU32::new(0),
                is_taken: AtomicBool::new(false),
                traps: Mutex::default(),
                loops: Mutex::default(),
            })
        })
    }

    fn compile_with_profile(&self, variant: Variant) -> &'static Baseline {
        let code = Baseline::compile(self.method(), variant);
        if self.profile.load(Acquire) == 0 {
            let words = low::allocate_bytes(4 * code.profile_words as usize) as u32;
            let _ = self.profile.compare_exchange(0, words, AcqRel, Acquire);
        }
        code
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

    /// Does nothing while the method is cold.
    pub(super) fn note_in_profile(&self, bci: u16, reason: TrapReason) {
        if let Some(warm) = self.warm.get() {
            let mut traps = warm.traps.lock();
            if let Err(index) = traps.binary_search(&(bci, reason as u8)) {
                traps.insert(index, (bci, reason as u8));
            }
        }
    }

    /// Resets the counter, which has run out. `None` if the method stays in cold code.
    fn tick(&self, thread: &Thread) -> Option<&'static Warm> {
        if !self.is_warm() && !may_optimize(self.method()) {
            self.counter.store(IDLE_BUDGET, Relaxed);
            return None;
        }
        self.counter.store(TICK, Relaxed);
        self.start_profiling(self.cold().start());
        let warm = self.warm();
        if warm.ticks.fetch_add(1, Relaxed) >= TICKS_TO_OPTIMIZE && !warm.is_taken.swap(true, AcqRel) {
            queue::submit(thread, self.method(), None);
        }
        Some(warm)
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
    if linkage.counter.load(Relaxed) < 0
        && let Some(warm) = linkage.tick(thread)
    {
        warm.loop_ticks.store(0, Relaxed);
    }
}

/// Returns where the top frame, which is at the loop header `bci`, goes on.
pub(super) fn on_back_edge(thread: &Thread, linkage: &Linkage, bci: u16) -> usize {
    let Some(warm) = linkage.tick(thread) else {
        let FrameKind::Baseline(_, code) = thread.top_frame().kind() else { unreachable!("it has a linkage record") };
        return code.entry_at(bci);
    };
    let find = || warm.loops.lock().iter().find(|(header, _)| *header == bci).map(|(_, code)| *code);
    if find().is_none() && warm.loop_ticks.fetch_add(1, Relaxed) >= TICKS_TO_REPLACE_LOOP {
        warm.loop_ticks.store(0, Relaxed);
        warm.loops.lock().push((bci, None));
        queue::submit(thread, linkage.method(), Some(bci));
    }
    match find().flatten() {
        Some(code) => deoptimize::enter_at_loop(thread, linkage.cold().frame, code),
        None => linkage.profiling().entry_at(bci),
    }
}

/// Lets calls, or the loop, reach newly installed code.
fn publish(code: &'static Optimized) {
    let warm = Linkage::of(code.method).warm();
    match code.osr_bci {
        Some(bci) => warm.loops.lock().iter_mut().filter(|entry| entry.0 == bci).for_each(|entry| entry.1 = Some(code)),
        None => {
            warm.optimized.set(Some(code));
            code.method.entry.store(code.start, Release);
        }
    }
}

/// Sends new calls back to the baseline tier. Frames that are running the code are left alone.
fn retire(code: &'static Optimized, why: std::fmt::Arguments<'_>) {
    if code.is_retired.swap(true, AcqRel) {
        return;
    }
    report::retired(code, why);
    let linkage = Linkage::of(code.method);
    let warm = linkage.warm();
    match code.osr_bci {
        Some(bci) => warm.loops.lock().retain(|entry| entry.0 != bci),
        None => {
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
    linkage.warm();
    linkage.note_in_profile(bci, reason);
    if !code.is_retired() && Linkage::of(code.method).warm().trap_count.fetch_add(1, Relaxed) < 2 * TRAP_LIMIT {
        retire(code, format_args!("{reason:?} at {method} @ {bci}"));
    }
}
