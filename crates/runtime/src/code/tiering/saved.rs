//! Profiles and optimized code in the cache.
//!
//! Each is saved for the program that made it. The first code ever made for a method is saved for every program instead,
//! so that one program's work on the JDK or a library helps the next.

use std::mem::take;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::*};

use dewar_host::CompiledCode;
use dewar_host::baseline::{ProfileKind, TYPE_ROWS};
use dewar_optimizer::Request;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::host::Compilation;
use super::recipe::{Recipe, for_each_id};
use super::recorder::Recorder;
use super::{Linkage, Warm, assumptions, may_optimize, queue, report};
use crate::cache::{self, Key, Writer, log};
use crate::code::baseline::Baseline;
use crate::code::optimized::{Optimized, SavedTables};
use crate::{Class, Method, Thread, vm};

/// A method is worth saving code for once it has had this many ticks, in all runs together.
pub(super) const TICKS_TO_SAVE: u32 = 3;
/// Fewer methods than this without good code are not worth a write, unless one of them is really hot.
const METHODS_TO_WRITE: usize = 8;
const TICKS_TO_WRITE: u32 = 5;

/// Every warm method, in the order that they became so.
static WARM: Mutex<Vec<&'static Linkage>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    ThisProgram,
    Everyone,
}

#[derive(Clone, Copy)]
enum Part {
    Profile,
    /// For calls, or for the loop with this header.
    Code(Option<u16>),
}

#[derive(Serialize, Deserialize)]
struct SavedProfile {
    ticks: u32,
    traps: Vec<(u16, u8)>,
    /// A class is one more than its index in `classes`.
    words: Vec<u32>,
    /// Identities.
    classes: Vec<[u8; 8]>,
}

/// In an entry it is followed by what installing the code needs, then by the code's tables.
#[derive(Serialize, Deserialize)]
struct Preamble {
    is_provisional: bool,
    recipe: Recipe,
}

/// What became of a method's saved code in this run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Installed,
    /// There is some, which may fit later in the run.
    Waiting,
    Absent,
}

/// Code is saved only as the optimizer makes it by default.
pub(super) fn is_enabled() -> bool {
    let options = &vm().options.compiler;
    cache::store().is_some() && options.use_optimizer && !options.is_customized()
}

fn key(method: &Method, part: Part, audience: Audience) -> Key {
    let part = match part {
        Part::Profile => 0,
        Part::Code(None) => 1,
        Part::Code(Some(bci)) => 2 + u128::from(bci),
    };
    let program = if audience == Audience::ThisProgram { cache::program_key().0 } else { 0 };
    static CPU: LazyLock<Key> = LazyLock::new(|| Key::of(format!("{:?}", vm().options.compiler.cpu).as_bytes()));
    let place = part << 32 | method.index() as u128;
    Key::of(bytemuck::bytes_of(&[method.holder().keys().entry.key().0, program, place, CPU.0]))
}

pub(super) fn note_warm(linkage: &'static Linkage) {
    if is_enabled() {
        WARM.lock().push(linkage);
    }
}

/// The words of a profile that hold classes.
fn class_words(code: &Baseline) -> impl Iterator<Item = usize> {
    code.profile_sites
        .iter()
        .filter(|site| site.kind == ProfileKind::Types)
        .flat_map(|site| (0..TYPE_ROWS).map(|row| site.word as usize + 2 * row))
}

/// Another program's profile counts only when its code has kept this one from making its own.
fn saved_profile(method: &Method) -> Option<SavedProfile> {
    let runs_saved_code = || method.linkage.get()?.warm.get().filter(|warm| warm.has_had_saved_code.load(Relaxed));
    let load = |audience| cache::load(key(method, Part::Profile, audience));
    is_enabled()
        .then(|| load(Audience::ThisProgram).or_else(|| runs_saved_code().and_then(|_| load(Audience::Everyone))))?
}

pub(super) fn has_profile(method: &Method) -> bool {
    saved_profile(method).is_some()
}

/// Whether earlier runs of this program found the method warm, but not hot.
pub(super) fn was_lukewarm(method: &Method) -> bool {
    saved_profile(method).is_some_and(|profile| profile.ticks < TICKS_TO_SAVE)
}

/// Starts a new profile from the saved one. A class that is not loaded loses its row.
pub(super) fn restore_profile(linkage: &Linkage, code: &Baseline, words: &[AtomicU32]) {
    let Some(mut saved) = saved_profile(linkage.method()) else { return };
    for index in class_words(code) {
        let identity = saved.words[index].checked_sub(1).map(|index| u64::from_ne_bytes(saved.classes[index as usize]));
        match identity.and_then(cache::by_identity) {
            Some(class) => saved.words[index] = class.address(),
            None => saved.words[index..index + 2].fill(0),
        }
    }
    words.iter().zip(saved.words).for_each(|(word, count)| word.store(count, Relaxed));
    let warm = linkage.warm();
    warm.earlier_ticks.store(saved.ticks, Relaxed);
    let mut traps = warm.traps.lock();
    traps.extend(saved.traps);
    traps.sort_unstable();
    traps.dedup();
}

fn encode_profile(linkage: &Linkage, warm: &Warm) -> Vec<u8> {
    let mut words: Vec<u32> = linkage.profile_words().iter().map(|word| word.load(Relaxed)).collect();
    let mut classes = Vec::new();
    for index in linkage.profiled_code().into_iter().flat_map(class_words) {
        if words[index] != 0 {
            // SAFETY: such a word holds 0 or the address of a class.
            classes.push(unsafe { Class::from_address(words[index]) }.keys().identity.to_ne_bytes());
            words[index] = classes.len() as u32;
        }
    }
    cache::encode(&SavedProfile { ticks: warm.lifetime_ticks(), traps: warm.traps.lock().clone(), words, classes })
}

/// Installs saved code if there is some that fits. The thread is running, and may collect.
pub(super) fn install(thread: &Thread, method: &'static Method, osr_bci: Option<u16>) -> Outcome {
    let Some(store) = cache::store().filter(|_| is_enabled()) else { return Outcome::Absent };
    let mut outcome = Outcome::Absent;
    let entries = [Audience::ThisProgram, Audience::Everyone]
        .into_iter()
        .filter_map(|audience| store.get(key(method, Part::Code(osr_bci), audience)));
    for (preamble, code) in entries.filter_map(|entry| postcard::take_from_bytes::<Preamble>(entry).ok()) {
        outcome = Outcome::Waiting;
        let host = Compilation::new(thread, method);
        let ids = match preamble.recipe.follow(&host, method) {
            Ok(ids) => ids,
            Err(mismatch) => {
                let problem = if mismatch.is_early { "has no answer yet" } else { "has changed" };
                log!(
                    "miss: optimized {method}: {:?} in {} {problem}",
                    mismatch.question,
                    mismatch.subject.class(&host)
                );
                continue;
            }
        };
        let Ok((mut code, packed)) = postcard::take_from_bytes::<CompiledCode>(code) else { continue };
        for_each_id(&mut code, |number| *number = ids[*number as usize]);
        let Some(installed) =
            Optimized::install(code, host.into_objects(), Some(SavedTables { packed, ids }), method, osr_bci, 0)
        else {
            break;
        };
        log!("hit: optimized {method}");
        report::restored(installed);
        let warm = Linkage::of(method).warm();
        warm.has_had_saved_code.fetch_or(osr_bci.is_none(), Relaxed);
        warm.needs_saving.fetch_or(preamble.is_provisional, Relaxed);
        assumptions::publish_if_valid(thread, installed);
        return Outcome::Installed;
    }
    outcome
}

/// The code that the method should have in the cache, and has not.
fn wanted_code(linkage: &Linkage) -> Vec<Option<u16>> {
    let (method, warm) = (linkage.method(), linkage.warm());
    if !method.holder().keys().entry.may_save() || !may_optimize(method) || warm.cannot_be_optimized.load(Relaxed) {
        return Vec::new();
    }
    let is_flawed = warm.needs_saving.load(Relaxed);
    let is_missing = !warm.has_had_saved_code.load(Relaxed)
        && warm.ticks_in_run.load(Relaxed) > 0
        && warm.lifetime_ticks() >= TICKS_TO_SAVE;
    let (compiled, saved) = (warm.compiled_loops.lock(), warm.saved_loops.lock());
    let loops = compiled.iter().filter(|bci| !saved.contains(bci)).copied().map(Some);
    (is_flawed || is_missing).then_some(None).into_iter().chain(loops).collect()
}

pub(crate) fn has_unsaved_hot_code() -> bool {
    let warm = WARM.lock();
    let mut wanting = warm.iter().filter(|linkage| !wanted_code(linkage).is_empty()).enumerate();
    wanting.any(|(count, linkage)| {
        count + 1 >= METHODS_TO_WRITE || linkage.warm().ticks_in_run.load(Relaxed) >= TICKS_TO_WRITE
    })
}

fn compile_portable(thread: &Thread, linkage: &Linkage, osr_bci: Option<u16>) -> Option<Vec<u8>> {
    let method = linkage.method();
    thread.running(|| linkage.profiling());
    let recorder = Recorder::new(Compilation::new(thread, method), method, linkage.warm().horizon.load(Relaxed));
    let mut code =
        queue::run_optimizer(&recorder, &Request { method: Recorder::ROOT, osr_bci }, &Default::default()).ok()?;
    let preamble = Preamble { is_provisional: recorder.is_provisional(), recipe: recorder.into_recipe(&mut code) };
    let (bytes, relocations, assumptions) =
        (take(&mut code.bytes), take(&mut code.relocations), take(&mut code.assumptions));
    let installable = CompiledCode { bytes, relocations, assumptions, ..CompiledCode::default() };
    Some([cache::encode(&preamble), cache::encode(&installable), cache::encode(&code)].concat())
}

/// The thread may be running or not.
pub(crate) fn save_hot_code(thread: &Thread, writer: &mut Writer) {
    let Some(store) = cache::store() else { return };
    let mut warm = thread.running(|| WARM.lock().clone());
    warm.retain(|linkage| linkage.method().holder().keys().entry.may_save());
    let mut profiles = Vec::new();
    for linkage in warm {
        let (method, state) = (linkage.method(), linkage.warm());
        let mut audiences = vec![Audience::ThisProgram];
        for osr_bci in thread
            .running(|| wanted_code(linkage))
            .into_iter()
            .take_while(|_| !writer.is_out_of_time())
            .collect::<Vec<_>>()
        {
            let is_first = store.get(key(method, Part::Code(osr_bci), Audience::Everyone)).is_none();
            let audience = if is_first { Audience::Everyone } else { Audience::ThisProgram };
            if let Some(entry) = compile_portable(thread, linkage, osr_bci) {
                writer.put(key(method, Part::Code(osr_bci), audience), &entry);
                audiences.extend(Some(audience).filter(|audience| !audiences.contains(audience)));
                state.has_had_saved_code.store(true, Relaxed);
                state.needs_saving.store(false, Relaxed);
                thread.running(|| state.saved_loops.lock().extend(osr_bci));
            }
        }
        if state.has_profile_news.swap(false, Relaxed) && linkage.profiled_code().is_some() {
            let profile = thread.running(|| encode_profile(linkage, state));
            profiles
                .extend(audiences.into_iter().map(|audience| (key(method, Part::Profile, audience), profile.clone())));
        }
    }
    // A run that needs none of them then touches none of their pages.
    profiles.iter().for_each(|(key, profile)| writer.put(*key, profile));
}
