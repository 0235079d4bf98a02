//! Sending a method's calls to its optimized code, and back.

use std::sync::atomic::Ordering::*;

use dewar_host::TrapReason;

use super::linkage::Linkage;
use super::optimized::Optimized;
use super::report;
use crate::{Method, class, unloading};

/// Lets calls, or the loop, reach newly installed code.
pub(super) fn publish(code: &'static Optimized) {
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
pub(super) fn retire(code: &'static Optimized, why: std::fmt::Arguments<'_>) {
    if code.is_retired.swap(true, AcqRel) {
        return;
    }
    report::retired(code, why);
    unloading::note_growth(2 * code.length);
    let linkage = Linkage::of(code.method);
    let warm = linkage.warm();
    warm.horizon.store(class::epoch(), Relaxed);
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
pub(crate) fn on_trap(code: &'static Optimized, method: &'static Method, bci: u16, reason: TrapReason) {
    let linkage = Linkage::of(method);
    linkage.warm().has_profile_news.store(true, Relaxed);
    let is_news = linkage.note_in_profile(bci, reason);
    if !code.is_retired() && Linkage::of(code.method).warm().trap_history.record(reason, is_news) {
        retire(code, format_args!("{reason:?} at {method} @ {bci}"));
    }
}
