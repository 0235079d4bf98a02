//! Why optimized code gives up, what one method's code has been wrong about, and what follows from that.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// Why optimized code gives up. The host records it against the innermost frame's method and bci.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum TrapReason {
    /// A branch or case that the profile never saw taken.
    Unreached,
    /// A constant that was not resolved at compile time. It is always allowed.
    Unresolved,
    NullCheck,
    RangeCheck,
    DivisionByZero,
    /// A cast or array store that really fails.
    ClassCast,
    /// A class other than the profile's, or null where it saw none.
    TypeGuess,
    /// An exception reached this bytecode, from a callee or from the bytecode itself.
    Exception,
    /// A check that was moved out of the loop whose header is this bytecode.
    LoopPredicate,
    /// Arguments outside an intrinsic's fast path.
    Intrinsic,
}

impl TrapReason {
    /// In the order of their numbers.
    pub const ALL: [TrapReason; 10] = {
        use TrapReason::*;
        [
            Unreached,
            Unresolved,
            NullCheck,
            RangeCheck,
            DivisionByZero,
            ClassCast,
            TypeGuess,
            Exception,
            LoopPredicate,
            Intrinsic,
        ]
    };

    /// For logs.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Unreached => "took a path that the profile never saw",
            Self::Unresolved => "reached a class, field or method that was not linked yet",
            Self::NullCheck => "met a null reference",
            Self::RangeCheck => "an index or length was out of range",
            Self::DivisionByZero => "divided by zero",
            Self::ClassCast => "a cast or an array store failed",
            Self::TypeGuess => "met a class that the profile never saw",
            Self::Exception => "an exception arrived where none had before",
            Self::LoopPredicate => "a check that was moved out of a loop failed",
            Self::Intrinsic => "the arguments were outside an intrinsic's fast path",
        }
    }
}

/// After this many traps of one kind, a method is compiled without that kind of speculation.
const LIMIT_PER_REASON: u16 = 16;
/// After this many traps that taught nothing, its code is kept whatever happens, since new code would be the same.
const FUTILE_LIMIT: u16 = 60;

#[derive(Default)]
pub struct TrapHistory {
    counts: [AtomicU16; TrapReason::ALL.len()],
    futile: AtomicU16,
}

/// The count before.
fn increment(count: &AtomicU16) -> u16 {
    count.fetch_update(Relaxed, Relaxed, |count| count.checked_add(1)).unwrap_or(u16::MAX)
}

impl TrapHistory {
    /// Counts a trap, and says whether to compile the method again. `is_news` if no profile had it yet.
    pub fn record(&self, reason: TrapReason, is_news: bool) -> bool {
        increment(&self.counts[reason as usize]);
        is_news || increment(&self.futile) < FUTILE_LIMIT
    }

    pub fn forbids(&self, reason: TrapReason) -> bool {
        self.counts[reason as usize].load(Relaxed) >= LIMIT_PER_REASON
    }

    /// How much longer to profile. A method that keeps finding new paths is then compiled once for several of them.
    pub fn extra_ticks(&self) -> u32 {
        let traps: u32 = self.counts.iter().map(|count| u32::from(count.load(Relaxed))).sum();
        traps.saturating_sub(1).saturating_pow(2).min(1024)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_kind_of_trap_does_not_forbid_the_others() {
        let history = TrapHistory::default();
        assert_eq!(history.extra_ticks(), 0);
        (0..LIMIT_PER_REASON).for_each(|_| assert!(history.record(TrapReason::Unreached, true)));
        assert!(history.forbids(TrapReason::Unreached));
        assert!(!history.forbids(TrapReason::NullCheck));
        assert_eq!(history.extra_ticks(), 225);
    }

    #[test]
    fn only_news_retires_code_for_ever() {
        let history = TrapHistory::default();
        (0..FUTILE_LIMIT).for_each(|_| assert!(history.record(TrapReason::Unresolved, false)));
        assert!(!history.record(TrapReason::Unresolved, false));
        assert!(history.record(TrapReason::Unresolved, true));
    }
}
