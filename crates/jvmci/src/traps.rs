//! Which speculations have failed. HotSpot keeps too few reasons for each bytecode, so every trap reports here first.

use std::sync::OnceLock;

use dewar_host::{TrapHistory, TrapReason};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::console::print;
use crate::java::Java;

/// Methods go by the shim's serial numbers. Should those ever wrap, two methods only share their caution.
const SERIAL_BITS: u32 = 22;
const BCI_BITS: u32 = 16;
const REASON_BITS: u32 = 4;
const SERIAL_MASK: u32 = (1 << SERIAL_BITS) - 1;
const PLACE_BITS: u32 = SERIAL_BITS + BCI_BITS + REASON_BITS;

/// Where a trap's key is, from its return address: in the `mov` that follows, which never runs.
pub const TRAP_KEY: i32 = 2;

/// What follows the call at a trap: `root method | method | bci | reason`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Key(pub u64);

impl Key {
    /// The interpreter is to run one bytecode that the code cannot, and nothing is wrong with the code.
    pub const BLAMELESS: Key = Key(0);

    pub fn new(root: u32, method: u32, bci: u16, reason: TrapReason) -> Key {
        let serial = |number: u32| u64::from(number & SERIAL_MASK);
        Key(((serial(root) << SERIAL_BITS | serial(method)) << BCI_BITS | u64::from(bci)) << REASON_BITS
            | reason as u64)
    }

    fn root(self) -> u32 {
        (self.0 >> PLACE_BITS) as u32
    }

    /// Whatever it was inlined into.
    fn place(self) -> u64 {
        self.0 & ((1 << PLACE_BITS) - 1)
    }

    fn method(self) -> u32 {
        (self.place() >> (BCI_BITS + REASON_BITS)) as u32
    }

    fn bci(self) -> u16 {
        (self.0 >> REASON_BITS) as u16
    }

    fn reason(self) -> TrapReason {
        TrapReason::ALL[self.0 as usize & ((1 << REASON_BITS) - 1)]
    }
}

struct Failures {
    places: FxHashSet<u64>,
    by_root: FxHashMap<u32, TrapHistory>,
    /// Of the methods whose traps are to be printed.
    names: FxHashMap<u32, String>,
}

/// A trapping thread cannot reach a safepoint while it waits for this, so no holder may call into HotSpot.
static FAILURES: Mutex<Failures> = Mutex::new(Failures {
    places: FxHashSet::with_hasher(FxBuildHasher),
    by_root: FxHashMap::with_hasher(FxBuildHasher),
    names: FxHashMap::with_hasher(FxBuildHasher),
});

/// HotSpot's requests to keep the code, and to profile and compile again.
static REQUESTS: OnceLock<[i32; 2]> = OnceLock::new();

/// The function for the trap stub, which turns a key into HotSpot's request.
pub fn recorder(java: &Java) -> extern "C" fn(Key) -> i32 {
    let setting = |name| java.setting(&format!("Deoptimization::{name}")) as i32;
    let reason = setting("Reason_constraint") << setting("_reason_shift");
    REQUESTS.get_or_init(|| {
        ["Action_none", "Action_reinterpret"].map(|it| !(reason | setting(it) << setting("_action_shift")))
    });
    record
}

extern "C" fn record(key: Key) -> i32 {
    let recompiles = key != Key::BLAMELESS && {
        let failures = &mut *FAILURES.lock();
        if let Some(name) = failures.names.get(&key.root()) {
            let (reason, bci) = (key.reason(), key.bci());
            print(&format!("{name} deoptimized at bytecode {bci}: {} ({reason:?})\n", reason.explanation()));
        }
        let is_news = failures.places.insert(key.place());
        failures.by_root.entry(key.root()).or_default().record(key.reason(), is_news)
    };
    REQUESTS.get().map_or(0, |requests| requests[usize::from(recompiles)])
}

pub fn has_failed(key: Key) -> bool {
    let failures = FAILURES.lock();
    failures.places.contains(&key.place())
        || failures.by_root.get(&key.root()).is_some_and(|it| it.forbids(key.reason()))
}

/// Drops what is known of methods that have been unloaded.
pub fn forget(serials: impl Iterator<Item = u32>) {
    let gone: FxHashSet<u32> = serials.map(|serial| serial & SERIAL_MASK).collect();
    let failures = &mut *FAILURES.lock();
    failures.places.retain(|&place| !gone.contains(&Key(place).method()));
    failures.by_root.retain(|root, _| !gone.contains(root));
    failures.names.retain(|root, _| !gone.contains(root));
}

/// Has the method's traps printed.
pub fn name_method(serial: u32, name: String) {
    FAILURES.lock().names.insert(serial & SERIAL_MASK, name);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_counts_wherever_its_method_is_inlined_and_only_there() {
        record(Key::new(1, 2, 65_535, TrapReason::Intrinsic));
        assert!(has_failed(Key::new(3, 2, 65_535, TrapReason::Intrinsic)));
        assert!(!has_failed(Key::new(1, 2, 65_535, TrapReason::NullCheck)));
        assert!(!has_failed(Key::new(1, 2, 65_534, TrapReason::Intrinsic)));
        assert!(!has_failed(Key::new(2, 1, 65_535, TrapReason::Intrinsic)));
    }

    #[test]
    fn only_the_unloaded_are_forgotten() {
        let keys =
            [(10, 10), (10, 11), (11, 11)].map(|(root, method)| Key::new(root, method, 7, TrapReason::NullCheck));
        for key in keys {
            record(key);
        }
        forget([10].into_iter());
        assert_eq!(keys.map(has_failed), [false, true, true]);
        assert_eq!([10, 11].map(|root| FAILURES.lock().by_root.contains_key(&root)), [false, true]);
    }
}
