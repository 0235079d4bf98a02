//! How one thread waits for another: by spinning where that pays, and else asleep.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::*};
use std::time::{Duration, Instant};

/// Waking a sleeping thread can take about this long, so one that expects an answer within it does better to spin.
const SPIN_TIME: Duration = Duration::from_micros(40);
/// After each spin in vain, a thread sleeps at once for twice as many waits as before, up to two to this power.
const MOST_BACKOFF: u32 = 10;

/// Whether a wait is long enough for spinning not to overrun it noticeably.
fn is_long(timeout: Option<Duration>) -> bool {
    timeout.is_none_or(|time| time > 10 * SPIN_TIME)
}

/// A permit for which one thread may wait.
pub(super) struct Signal {
    state: AtomicU32,
    /// Only the waiting thread uses these two.
    backoff: AtomicU32,
    waits_until_spin: AtomicU32,
}

impl Signal {
    const EMPTY: u32 = 0;
    const GIVEN: u32 = 1;
    const AWAITED: u32 = 2;

    pub const fn new() -> Self {
        Self { state: AtomicU32::new(Self::EMPTY), backoff: AtomicU32::new(3), waits_until_spin: AtomicU32::new(8) }
    }

    pub fn give(&self) {
        if self.state.swap(Self::GIVEN, SeqCst) == Self::AWAITED {
            // SAFETY: the word outlives the call.
            unsafe {
                libc::syscall(libc::SYS_futex, self.state.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1)
            };
        }
    }

    /// Takes the permit if it is there.
    pub fn clear(&self) -> bool {
        self.state.swap(Self::EMPTY, SeqCst) == Self::GIVEN
    }

    /// Spins until the permit is there, if that has lately paid off.
    fn spin(&self) -> bool {
        if self.waits_until_spin.fetch_update(Relaxed, Relaxed, |waits| waits.checked_sub(1)).is_ok() {
            return false;
        }
        let start = Instant::now();
        let is_given = || {
            std::hint::spin_loop();
            self.state.load(Relaxed) == Self::GIVEN
        };
        let has_paid = loop {
            if (0..32).any(|_| is_given()) {
                break true;
            } else if start.elapsed() > SPIN_TIME {
                break false;
            }
        };
        let backoff = self.backoff.load(Relaxed);
        self.backoff.store(if has_paid { backoff.saturating_sub(1) } else { MOST_BACKOFF.min(backoff + 1) }, Relaxed);
        self.waits_until_spin.store(if has_paid { 0 } else { (1 << backoff) - 1 }, Relaxed);
        has_paid
    }

    /// Takes the permit. May return early without it.
    pub fn take(&self, timeout: Option<Duration>) {
        let is_given = self.state.load(Relaxed) == Self::GIVEN;
        if !is_given && is_long(timeout) && self.spin() {
            self.clear();
            return;
        }
        if self.state.compare_exchange(Self::EMPTY, Self::AWAITED, SeqCst, SeqCst).is_ok() {
            let timeout = timeout.map(|time| libc::timespec {
                tv_sec: time.as_secs().min(i32::MAX as u64) as i64,
                tv_nsec: time.subsec_nanos().into(),
            });
            let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
            let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
            // SAFETY: the word and the timeout outlive the call.
            unsafe { libc::syscall(libc::SYS_futex, self.state.as_ptr(), operation, Self::AWAITED, timeout) };
        }
        self.clear();
    }
}

/// Slows a thread that is woken over and over, and each time parks again at once without having woken another.
///
/// It is losing a lock to a thread that keeps taking it back, or draining a queue an item at a time. Answering at once
/// would only pull their cache lines away from the busy thread. Threads that take turns are not slowed.
#[derive(Default)]
pub(super) struct Pace {
    /// When the last park began, unless the thread has unparked another since.
    parked_at: Cell<Option<Instant>>,
    delay: Cell<Duration>,
}

impl Pace {
    /// The delay doubles with each idle wake up to this, which is about what sleeping would cost.
    const MOST_DELAY: Duration = Duration::from_micros(32);

    pub fn note_progress(&self) {
        self.parked_at.set(None);
    }

    pub fn before_park(&self, timeout: Option<Duration>) {
        if !is_long(timeout) {
            return;
        }
        let start = Instant::now();
        let was_idle = self.parked_at.get().is_some_and(|parked_at| start - parked_at < SPIN_TIME);
        let doubled = (2 * self.delay.get()).clamp(Duration::from_micros(1), Self::MOST_DELAY);
        self.delay.set(if was_idle { doubled } else { Duration::ZERO });
        let end = start + self.delay.get();
        while was_idle && Instant::now() < end {
            std::hint::spin_loop();
        }
        self.parked_at.set(Some(end));
    }
}
