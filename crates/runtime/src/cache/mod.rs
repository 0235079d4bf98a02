//! What the runtime keeps between runs, and when it writes it.
//!
//! Nothing here changes what a program does: every entry stands in for work whose result is checked or follows from
//! the entry's key. `classes` has verification and baseline code; profiles and optimized code are in `code::tiering`.

mod classes;
mod unwritten;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

pub use dewar_cache::{Cache, Key, Writer};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) use classes::{
    ClassEntry, ClassKeys, Origin, Question, by_identity, epoch, forget_unloaded, next_epoch, register,
};
pub use unwritten::Unwritten;

use crate::address_map::WINDOW;
use crate::{CacheOptions, Thread, code, vm};

/// Fewer newly compiled methods than this are not worth a write.
const NOVELTY_TO_WRITE: u32 = 24;
/// How many times in a row a program that has nothing new may have its optimized code improved.
const MAX_REFINEMENTS: u8 = 2;

pub type Contributor = fn(&Thread, &mut Writer);

static STORE: OnceLock<Cache> = OnceLock::new();
static CONTRIBUTORS: Mutex<Vec<Contributor>> = Mutex::new(Vec::new());
/// Work that this run did and a later one need not. It only ever shrinks from run to run.
static NOVELTY: AtomicU32 = AtomicU32::new(0);
/// A generated class was seen for the first time. It may be different in every run.
static HAS_FIRST_SIGHTINGS: AtomicBool = AtomicBool::new(false);

/// A program's own entry.
#[derive(Default, Serialize, Deserialize)]
struct History {
    refinements: u8,
}

pub(crate) fn open(options: &CacheOptions) {
    let opened = Cache::open(dewar_cache::Options {
        directory: None,
        identity: options.identity,
        foundation: vm().options.jdk_home.join("lib/modules"),
        window: WINDOW.get(),
        max_bytes: options.max_bytes,
        shared: options.shared,
        log: options.log,
    });
    if let Some(cache) = opened {
        STORE.get_or_init(|| cache);
    }
}

#[inline]
pub fn store() -> Option<&'static Cache> {
    STORE.get()
}

/// Asks for the cache to be written when the program ends.
pub fn want_write() {
    note_novelty(NOVELTY_TO_WRITE);
}

/// `contribute` runs at each write, often in a forked process. It must not run Java code or allocate in the heap.
pub fn add_contributor(contribute: Contributor) {
    CONTRIBUTORS.lock().push(contribute);
}

#[inline]
pub(crate) fn note_novelty(amount: u32) {
    NOVELTY.fetch_add(amount, Relaxed);
}

/// Formats nothing unless `-Xlog:cache` is on.
macro_rules! log {
    ($($format:tt)*) => {
        if let Some(cache) = $crate::cache::store().filter(|cache| cache.is_logging()) {
            cache.log(format_args!($($format)*));
        }
    };
}
pub(crate) use log;

pub(crate) fn load<'a, T: Deserialize<'a>>(key: Key) -> Option<T> {
    postcard::from_bytes(store()?.get(key)?).ok()
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("entries are plain data")
}

pub(crate) fn program_key() -> Key {
    vm().options.cache.as_ref().map_or(Key(0), |options| options.program_key)
}

/// The program's next history, if this run has learned enough to be worth a write.
fn due() -> Option<History> {
    if NOVELTY.load(Relaxed) >= NOVELTY_TO_WRITE || store()?.needs_write() {
        return Some(History::default());
    }
    let refinements = load::<History>(program_key()).unwrap_or_default().refinements + 1;
    let can_improve = || HAS_FIRST_SIGHTINGS.load(Relaxed) || code::has_unsaved_hot_code();
    (refinements <= MAX_REFINEMENTS && can_improve()).then_some(History { refinements })
}

fn contribute(thread: &Thread, writer: &mut Writer, history: &History) {
    NOVELTY.store(0, Relaxed);
    HAS_FIRST_SIGHTINGS.store(false, Relaxed);
    writer.put(program_key(), &encode(history));
    let contributors = CONTRIBUTORS.lock().clone();
    contributors.iter().for_each(|contribute| thread.running(|| contribute(thread, writer)));
    thread.running(|| classes::save(writer));
    code::save_hot_code(thread, writer);
}

fn writable() -> Option<(&'static Cache, &'static CacheOptions, History)> {
    let (cache, options, history) = (store()?, vm().options.cache.as_ref()?, due()?);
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
pub(crate) fn save_at_exit(thread: &Thread) {
    if vm().options.cache.as_ref().is_some_and(|options| options.wait) {
        thread.blocking(|| save_now(thread));
    } else if let Some((cache, options, history)) = writable() {
        if !options.may_fork {
            let fill = |writer: &mut Writer| contribute(thread, writer, &history);
            return thread.blocking(|| cache.write_briefly(&options.program, fill));
        }
        // A stopped thread holds no lock that the writer needs.
        let fill = |writer: &mut Writer| {
            code::move_away_from_parent();
            contribute(thread, writer, &history);
        };
        thread.stop_world(|_| {
            code::share_with_child();
            cache.write_after_exit(&options.program, fill)
        });
    }
}
