//! A method's state in this run: its links, its counter and, once it is warm, its profile and its other code.

use std::mem::offset_of;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};

use dewar_host::baseline::{CALL_WEIGHT, Link, linkage};
use dewar_host::{TrapHistory, TrapReason};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::baseline::Baseline;
use super::optimized::Optimized;
use crate::class::dynamic::LinkedCall;
use crate::memory::low::{self, AtomicLow, Low};
use crate::{Method, vm};

/// Counter units: a call costs `CALL_WEIGHT`, and a loop iteration 1.
pub(super) const COLD_BUDGET: i32 = 400 * CALL_WEIGHT;
/// For a method that will never be optimized, whose loops must still reach safepoints.
pub(crate) const IDLE_BUDGET: i32 = 1 << 16;

/// A budget under `-XX:CompileThresholdScaling`. It stays small enough for loops to reach safepoints.
pub(crate) fn scaled(budget: i32) -> i32 {
    ((budget as f32 * vm().options.compiler.threshold_scaling) as i32).min(16 * IDLE_BUDGET)
}

/// A method's per-run state. The words of its links follow it.
#[repr(C)]
pub(crate) struct Linkage {
    pub(crate) counter: AtomicI32,
    pub(super) profile: AtomicU32,
    pub(super) mirror: u32,
    pub(super) method: Low<Method>,
    pub(super) cold: Low<Baseline>,
    pub(crate) warm: AtomicLow<Warm>,
    pub(super) unused: [u32; 2],
}

const _: () = {
    assert!(offset_of!(Linkage, counter) == linkage::COUNTER as usize);
    assert!(offset_of!(Linkage, profile) == linkage::PROFILE as usize);
    assert!(offset_of!(Linkage, mirror) == linkage::MIRROR as usize);
    assert!(size_of::<Linkage>() == linkage::LINKS as usize);
};

impl Linkage {
    #[inline]
    pub fn method(&self) -> &'static Method {
        self.method.get()
    }

    #[inline]
    pub fn cold(&self) -> &'static Baseline {
        self.cold.get()
    }

    /// `link` is one of this method's.
    #[inline]
    pub fn words(&self, link: Link) -> &'static [AtomicU32] {
        let first = low::address_of(self) as usize + size_of::<Self>() + 4 * link.word as usize;
        // SAFETY: the record was allocated with room for its links' words.
        unsafe { std::slice::from_raw_parts(first as *const _, link.kind.words() as usize) }
    }

    #[inline]
    pub fn code_containing(&self, return_address: usize) -> &'static Baseline {
        let has_it = |code: &&Baseline| code.contains(return_address);
        let in_warm = |warm: &Warm| warm.profiling.get().filter(has_it).or_else(|| warm.resumable.get().filter(has_it));
        let found = Some(self.cold()).filter(has_it).or_else(|| in_warm(self.warm.get()?));
        found.expect("a baseline frame runs its method's code")
    }

    #[inline]
    pub fn is_warm(&self) -> bool {
        self.warm.get().is_some()
    }

    /// Code whose profile sites describe [`Linkage::profile_words`].
    pub fn profiled_code(&self) -> Option<&'static Baseline> {
        self.warm.get().and_then(|warm| warm.profiling.get().or(warm.resumable.get()))
    }

    pub fn profile_words(&self) -> &'static [AtomicU32] {
        let words =
            |code: &Baseline| (self.profile.load(Acquire) as usize as *const AtomicU32, code.profile_words as usize);
        // SAFETY: a method with code that profiles has a profile of this many words.
        self.profiled_code()
            .map(words)
            .map_or(&[], |(start, length)| unsafe { std::slice::from_raw_parts(start, length) })
    }

    /// Says whether that is news. Does nothing while the method is cold.
    pub fn note_in_profile(&self, bci: u16, reason: TrapReason) -> bool {
        self.warm.get().is_some_and(|warm| {
            let (mut traps, trap) = (warm.traps.lock(), (bci, reason as u8));
            traps.binary_search(&trap).map_err(|index| traps.insert(index, trap)).is_err()
        })
    }

    /// What the `invokedynamic` or signature-polymorphic call at `bci` has been linked to.
    pub fn linked_call(&self, bci: u16) -> Option<LinkedCall> {
        let code = self.cold();
        let link = code
            .sites
            .iter()
            .filter(|site| site.bci == bci)
            .find_map(|site| code.links.get().get(usize::from(site.link)))?;
        let [method, appendix] = self.words(*link) else { return None };
        let method = Some(method.load(Acquire)).filter(|address| *address != 0)?;
        // SAFETY: the first word of such a link is a method's address.
        Some(LinkedCall { method: unsafe { Low::from_address(method) }, appendix: appendix.load(Relaxed) })
    }
}

/// What a method has once it is warm.
#[derive(Default)]
pub(crate) struct Warm {
    pub profiling: AtomicLow<Baseline>,
    pub resumable: AtomicLow<Baseline>,
    pub optimized: AtomicLow<Optimized>,
    /// Since it last started to profile.
    pub ticks: AtomicU32,
    pub loop_ticks: AtomicU32,
    pub trap_history: TrapHistory,
    /// It is in the queue or being compiled, or will never be.
    pub is_taken: AtomicBool,
    /// Sorted.
    pub traps: Mutex<Vec<(u16, u8)>>,
    /// Each loop header whose code has been asked for, and the code once it is there.
    pub loops: Mutex<Vec<(u16, Option<&'static Optimized>)>>,

    // The rest decides what goes into the cache.
    pub ticks_in_run: AtomicU32,
    pub earlier_ticks: AtomicU32,
    /// The cache's epoch when the method last ticked or trapped.
    pub horizon: AtomicU32,
    /// Ticks since it became warm, or last lost its optimized code.
    pub waits: AtomicU32,
    pub has_no_saved_code: AtomicBool,
    pub has_profile_news: AtomicBool,
    pub cannot_be_optimized: AtomicBool,
    pub saved: Mutex<Dealings>,
}

impl Warm {
    pub fn lifetime_ticks(&self) -> u32 {
        self.earlier_ticks.load(Relaxed).saturating_add(self.ticks_in_run.load(Relaxed))
    }

    pub fn want_saved(&self, osr_bci: Option<u16>) {
        let wanted = &mut self.saved.lock().wanted;
        if !wanted.contains(&osr_bci) {
            wanted.push(osr_bci);
        }
    }
}

/// A method has up to three versions of its code in the cache. The first ever made is for every program, so that one
/// program's work on the JDK or a library helps the next. A program that still has to compile the method adds its own,
/// and then one that takes in the whole of its run: that cannot trap where the others did, but may fit only late in a
/// run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    Shared,
    Own,
    Final,
}

/// A method's dealings with the cache in this run. Code is for calls, or for the loop with a given header.
#[derive(Default)]
pub(crate) struct Dealings {
    pub installed: SmallVec<[(Option<u16>, Version); 2]>,
    /// What had to be compiled, so that the cache should have better.
    pub wanted: SmallVec<[Option<u16>; 2]>,
    pub has_been_written: bool,
}
