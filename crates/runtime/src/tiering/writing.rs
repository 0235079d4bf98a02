//! When the cache is written, and by which process.

use std::sync::atomic::Ordering::Relaxed;

use dewar_cache::{Cache, Writer};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::saved_code;
use crate::cache::{self, HAS_FIRST_SIGHTINGS, log};
use crate::code::report;
use crate::memory::code_space;
use crate::{CacheOptions, Thread, class, vm};

/// How many times in a row a program that has nothing new may have its optimized code improved.
const MAX_REFINEMENTS: u8 = 2;

type Contributor = fn(&Thread, &mut Writer);

static CONTRIBUTORS: Mutex<Vec<Contributor>> = Mutex::new(Vec::new());

/// A program's own entry.
#[derive(Default, Serialize, Deserialize)]
struct History {
    refinements: u8,
}

/// `contribute` runs at each write, often in a forked process. It must not run Java code or allocate in the heap.
pub fn add_cache_contributor(contribute: Contributor) {
    CONTRIBUTORS.lock().push(contribute);
}

/// The program's next history, if this run has learned enough to be worth a write.
fn due() -> Option<History> {
    if cache::has_enough_novelty() || cache::store()?.needs_write() {
        return Some(History::default());
    }
    let refinements = cache::load::<History>(vm().program_key()).unwrap_or_default().refinements + 1;
    let can_improve = || HAS_FIRST_SIGHTINGS.load(Relaxed) || saved_code::has_unsaved_hot_code();
    (refinements <= MAX_REFINEMENTS && can_improve()).then_some(History { refinements })
}

fn contribute(thread: &Thread, writer: &mut Writer, history: &History) {
    cache::forget_novelty();
    writer.put(vm().program_key(), &cache::encode(history));
    let contributors = CONTRIBUTORS.lock().clone();
    contributors.iter().for_each(|contribute| thread.running(|| contribute(thread, writer)));
    thread.running(|| class::save(writer));
    saved_code::save_hot_code(thread, writer);
}

fn writable() -> Option<(&'static Cache, &'static CacheOptions, History)> {
    let (cache, options, history) = (cache::store()?, vm().options.cache.as_ref()?, due()?);
    cache.can_write().then_some((cache, options, history))
}

/// Writes in this process, so that a service that is killed has still warmed the cache.
pub(crate) fn save_now(thread: &Thread) {
    if let Some((cache, options, history)) = writable()
        && let Err(error) = cache.write(&options.program, |writer| contribute(thread, writer, &history))
    {
        log!("not written: {error}");
    }
}

/// The calling thread is running, and is about to end the process.
fn save_at_exit(thread: &Thread) {
    if vm().options.cache.as_ref().is_some_and(|options| options.wait) {
        thread.blocking(|| save_now(thread));
    } else if let Some((cache, options, history)) = writable() {
        if !options.may_fork {
            let fill = |writer: &mut Writer| contribute(thread, writer, &history);
            return thread.blocking(|| cache.write_briefly(&options.program, fill));
        }
        // A stopped thread holds no lock that the writer needs.
        let fill = |writer: &mut Writer| {
            code_space::move_away_from_parent();
            contribute(thread, writer, &history);
        };
        thread.stop_world(|_| {
            code_space::share_with_child();
            cache.write_after_exit(&options.program, fill)
        });
    }
}

/// Writes the cache, and prints the reports that were asked for.
pub fn before_exit() {
    Thread::current().inspect(|thread| thread.running(|| save_at_exit(thread)));
    if vm().options.compiler.print_times {
        report::print_times();
    }
}
