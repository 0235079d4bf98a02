//! Profiles and optimized code in the cache.
//!
//! A method has up to three versions of its code. The first ever made is for every program, so that one program's work
//! on the JDK or a library helps the next. A program that still has to compile the method adds its own, and then one
//! that takes in the whole of its run: that cannot trap where the others did, but may fit only late in a run.

use std::mem::take;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::*};

use dewar_host::CompiledCode;
use dewar_host::baseline::{ProfileKind, TYPE_ROWS};
use dewar_optimizer::Request;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::host::Compilation;
use super::recipe::{Recipe, for_each_id};
use super::recorder::Recorder;
use super::{Linkage, Warm, assumptions, queue, report};
use crate::cache::{self, Key, Writer, log};
use crate::code::baseline::Baseline;
use crate::code::optimized::{Optimized, SavedTables};
use crate::{Class, Global, Method, Record, Thread, vm};

/// A method is worth saving code for once it has had this many ticks, in all runs together.
pub(super) const TICKS_TO_SAVE: u32 = 3;
/// Fewer methods than this without good code are not worth a write, unless one of them had to be compiled.
const METHODS_TO_WRITE: usize = 8;

/// Every warm method, in the order that they became so.
static WARM: Mutex<Vec<&'static Linkage>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    Shared,
    Own,
    Final,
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

fn key(method: &Method, part: Part, version: Version) -> Key {
    static CPU: LazyLock<Key> = LazyLock::new(|| Key::of(format!("{:?}", vm().options.compiler.cpu).as_bytes()));
    let part = match part {
        Part::Profile => 0,
        Part::Code(None) => 1,
        Part::Code(Some(bci)) => 2 + u128::from(bci),
    };
    let program = if version == Version::Shared { 0 } else { cache::program_key().0 };
    let place =
        (version as u128) << 64 | part << 32 | u128::from(method.is_uninterruptible()) << 16 | method.index() as u128;
    Key::of(bytemuck::bytes_of(&[method.version().keys().entry.key().0, program, place, CPU.0]))
}

pub(super) fn note_warm(linkage: &'static Linkage) {
    if is_enabled() {
        WARM.lock().push(linkage);
    }
}

pub(super) fn forget_unloaded() {
    WARM.lock().retain(|linkage| !linkage.method().holder().is_unloaded());
}

/// Each word of a profile that holds a class, with the word that counts its site's other classes.
pub(super) fn class_words(code: &Baseline) -> impl Iterator<Item = (usize, usize)> {
    let sites = code.profile_sites.iter().filter(|site| site.kind == ProfileKind::Types).map(|site| site.word as usize);
    sites.flat_map(|first| (0..TYPE_ROWS).map(move |row| (first + 2 * row, first + 2 * TYPE_ROWS)))
}

/// Another program's profile counts only when its code has kept this one from making its own.
fn saved_profile(method: &Method) -> Option<SavedProfile> {
    let runs_saved_code = || method.linkage.get()?.warm.get().filter(|warm| !warm.saved.lock().installed.is_empty());
    let load = |version| cache::load(key(method, Part::Profile, version));
    is_enabled().then(|| load(Version::Own).or_else(|| runs_saved_code().and_then(|_| load(Version::Shared))))?
}

pub(super) fn has_profile(method: &Method) -> bool {
    saved_profile(method).is_some()
}

/// Whether earlier runs of this program found the method warm, but not hot.
pub(super) fn was_lukewarm(method: &Method) -> bool {
    saved_profile(method).is_some_and(|profile| profile.ticks < TICKS_TO_SAVE)
}

/// Starts a new profile from the saved one. A class that is not loaded yet counts as just another.
pub(super) fn restore_profile(linkage: &Linkage, code: &Baseline, words: &[AtomicU32]) {
    let Some(mut saved) = saved_profile(linkage.method()) else { return };
    for (index, others) in class_words(code) {
        let identity = saved.words[index].checked_sub(1).map(|index| u64::from_ne_bytes(saved.classes[index as usize]));
        match identity.and_then(cache::by_identity) {
            Some(class) => saved.words[index] = class.address(),
            None => {
                saved.words[others] = saved.words[others].saturating_add(saved.words[index + 1]);
                saved.words[index..index + 2].fill(0);
            }
        }
    }
    words.iter().zip(saved.words).for_each(|(word, count)| word.store(count, Relaxed));
    let warm = linkage.warm();
    warm.earlier_ticks.store(saved.ticks.max(1), Relaxed);
    let mut traps = warm.traps.lock();
    traps.extend(saved.traps);
    traps.sort_unstable();
    traps.dedup();
}

fn encode_profile(linkage: &Linkage, warm: &Warm) -> Vec<u8> {
    let mut words: Vec<u32> = linkage.profile_words().iter().map(|word| word.load(Relaxed)).collect();
    let mut classes = Vec::new();
    for (index, _) in linkage.profiled_code().into_iter().flat_map(class_words) {
        if words[index] != 0 {
            // SAFETY: such a word holds 0 or the address of a class.
            classes.push(unsafe { Class::from_address(words[index]) }.keys().identity.to_ne_bytes());
            words[index] = classes.len() as u32;
        }
    }
    cache::encode(&SavedProfile { ticks: warm.lifetime_ticks(), traps: warm.traps.lock().clone(), words, classes })
}

/// Installs the latest saved code that fits and has not been tried. The thread is running.
pub(super) fn install(thread: &Thread, method: &'static Method, osr_bci: Option<u16>) -> Outcome {
    let Some(store) = cache::store().filter(|_| is_enabled()) else { return Outcome::Absent };
    let warm = Linkage::of(method).warm();
    let mut outcome = Outcome::Absent;
    for version in [Version::Final, Version::Own, Version::Shared] {
        let is_spent = warm.saved.lock().installed.contains(&(osr_bci, version));
        let entry = store.get(key(method, Part::Code(osr_bci), version)).filter(|_| !is_spent);
        let Some((preamble, code)) = entry.and_then(|entry| postcard::take_from_bytes::<Preamble>(entry).ok()) else {
            continue;
        };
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
                outcome = Outcome::Waiting;
                continue;
            }
        };
        let Ok((mut code, packed)) = postcard::take_from_bytes::<CompiledCode>(code) else { continue };
        for_each_id(&mut code, |number| *number = ids[*number as usize]);
        let tables = Some(SavedTables { packed, ids });
        let Some(installed) = Optimized::install(code, host.take_holdings(), tables, method, osr_bci, 0) else { break };
        log!("hit: optimized {method}");
        report::restored(installed);
        warm.saved.lock().installed.push((osr_bci, version));
        if preamble.is_provisional {
            warm.want_saved(osr_bci);
        }
        assumptions::publish_if_valid(thread, installed);
        return Outcome::Installed;
    }
    outcome
}

/// A method's dealings with the cache in this run. Code is for calls, or for the loop with a given header.
#[derive(Default)]
pub(super) struct Dealings {
    installed: SmallVec<[(Option<u16>, Version); 2]>,
    /// What had to be compiled, so that the cache should have better.
    wanted: SmallVec<[Option<u16>; 2]>,
    has_been_written: bool,
}

impl Warm {
    pub(super) fn want_saved(&self, osr_bci: Option<u16>) {
        let wanted = &mut self.saved.lock().wanted;
        if !wanted.contains(&osr_bci) {
            wanted.push(osr_bci);
        }
    }
}

/// The code that the method should have in the cache, and has not.
fn wanted_code(linkage: &Linkage) -> SmallVec<[Option<u16>; 2]> {
    let warm = linkage.warm();
    if !linkage.method().version().keys().entry.may_save() || warm.cannot_be_optimized.load(Relaxed) {
        return SmallVec::new();
    }
    let dealings = warm.saved.lock();
    let has_added_up = warm.has_no_saved_code.load(Relaxed) && warm.lifetime_ticks() >= TICKS_TO_SAVE;
    let is_missing =
        has_added_up && dealings.installed.is_empty() && !dealings.has_been_written && !dealings.wanted.contains(&None);
    dealings.wanted.iter().copied().chain(is_missing.then_some(None)).collect()
}

pub(crate) fn has_unsaved_hot_code() -> bool {
    let warm = WARM.lock();
    let mut wanting = warm.iter().filter(|linkage| !wanted_code(linkage).is_empty()).enumerate();
    wanting.any(|(count, linkage)| count + 1 >= METHODS_TO_WRITE || !linkage.warm().saved.lock().wanted.is_empty())
}

fn compile_portable(thread: &Thread, linkage: &Linkage, osr_bci: Option<u16>, horizon: u32) -> Option<Vec<u8>> {
    let method = linkage.method();
    thread.running(|| linkage.profiling());
    let recorder = Recorder::new(Compilation::new(thread, method), method, horizon);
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
    let (warm, keepers) = thread.running(|| {
        let mut warm = WARM.lock().clone();
        warm.retain(|linkage| linkage.method().version().keys().entry.may_save());
        let keepers: Vec<_> = warm.iter().filter_map(|linkage| linkage.method().holder().owner().keeper()).collect();
        (warm, keepers.into_iter().map(Global::new).collect::<Vec<_>>())
    });
    let mut profiles = Vec::new();
    for linkage in warm {
        let (method, state) = (linkage.method(), linkage.warm());
        let wanted = if writer.is_out_of_time() { SmallVec::new() } else { thread.running(|| wanted_code(linkage)) };
        let mut is_shared = false;
        for osr_bci in wanted {
            let key = |version| key(method, Part::Code(osr_bci), version);
            let free = [Version::Shared, Version::Own].into_iter().find(|version| store.get(key(*version)).is_none());
            let horizon = if free.is_some() { state.horizon.load(Relaxed) } else { u32::MAX };
            if let Some(entry) = compile_portable(thread, linkage, osr_bci, horizon) {
                writer.put(key(free.unwrap_or(Version::Final)), &entry);
                is_shared |= free == Some(Version::Shared);
            }
            thread.running(|| {
                let mut dealings = state.saved.lock();
                dealings.wanted.retain(|other| *other != osr_bci);
                dealings.has_been_written = true;
            });
        }
        if state.has_profile_news.swap(false, Relaxed) && linkage.profiled_code().is_some() {
            let profile = thread.running(|| encode_profile(linkage, state));
            profiles.extend(is_shared.then(|| (key(method, Part::Profile, Version::Shared), profile.clone())));
            profiles.push((key(method, Part::Profile, Version::Own), profile));
        }
    }
    thread.running(|| drop(keepers));
    // A run that needs none of them then touches none of their pages.
    profiles.iter().for_each(|(key, profile)| writer.put(*key, profile));
}
