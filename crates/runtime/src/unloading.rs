//! Unloading classes, and asking for the full collections that find them dead.
//!
//! It happens in the collection's pause. First every table lets go of the dead classes, whose records can still be
//! read. Then their memory is freed.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dewar_heap::Collection;
use parking_lot::Mutex;

use crate::console::print_line;
use crate::memory::{arena, code_space};
use crate::monitoring::Cause;
use crate::{Owner, Thread, World, class, code, gc, vm};

/// How much mortal metadata and retired code may be added before the first full collection, and between any two.
const LEAST_BUDGET: usize = 24 << 20;

/// Since the last full collection.
static GROWTH: AtomicUsize = AtomicUsize::new(0);
static BUDGET: AtomicUsize = AtomicUsize::new(LEAST_BUDGET);
static UNLOADED: AtomicUsize = AtomicUsize::new(0);
static HOOKS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

/// `forget` runs whenever classes are unloaded, with the world stopped, and drops from some table those for which
/// [`Class::is_unloaded`](crate::Class::is_unloaded) holds. No thread may stop while it has that table locked.
pub fn on_unloading(forget: fn()) {
    HOOKS.lock().push(forget);
}

/// How many classes have been unloaded.
pub fn unloaded_count() -> usize {
    UNLOADED.load(Relaxed)
}

/// Counts memory that only a full collection can free.
pub(crate) fn note_growth(bytes: usize) {
    GROWTH.fetch_add(bytes, Relaxed);
}

pub(crate) fn collect_if_due(thread: &Thread) {
    let budget = BUDGET.load(Relaxed);
    // Of threads that race, one collects.
    let takes_turn = || BUDGET.compare_exchange(budget, budget + LEAST_BUDGET, Relaxed, Relaxed).is_ok();
    if GROWTH.load(Relaxed) > budget && !thread.is_quiet.get() && takes_turn() {
        gc::collect(thread, Collection::Full, Cause::Metadata);
    }
}

/// Follows each full collection, in its pause.
pub(crate) fn unload(_: &World) {
    let (dead, live_bytes) = Owner::take_dead();
    let has_dead = !dead.is_empty();
    if has_dead {
        class::forget_unloaded();
        HOOKS.lock().iter().for_each(|forget| forget());
    }
    code::forget_unloaded(has_dead);
    for classes in dead.iter().map(|owner| owner.classes()) {
        UNLOADED.fetch_add(classes.len(), Relaxed);
        for class in classes.iter().filter(|_| vm().options.verbose_class) {
            print_line(format_args!("[class,unload] unloading class {class}"));
        }
    }
    // SAFETY: no object or frame leads to them, and the tables have let go.
    dead.into_iter().for_each(|owner| unsafe { owner.free() });

    // A full collection takes longer the more there is, so it must be the rarer.
    let budget = LEAST_BUDGET.max(live_bytes + vm().heap.statistics().used / 4);
    BUDGET.store(budget, Relaxed);
    let grown = GROWTH.swap(0, Relaxed);
    if has_dead {
        arena::trim(budget);
        code_space::trim(budget / 4);
    }
    if has_dead && grown > LEAST_BUDGET / 2 {
        // SAFETY: it only returns free pages. Each thread that defined a class has left some in its own arena.
        unsafe { libc::malloc_trim(0) };
    }
}
