//! Profiles in the cache, and the keys that they share with optimized code.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::*;

use dewar_cache::Key;
use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::linkage::{Linkage, Version, Warm};
use crate::{Class, Method, Record, cache, class, vm};

/// A method is worth saving code for once it has had this many ticks, in all runs together.
pub(crate) const TICKS_TO_SAVE: u32 = 3;

#[derive(Clone, Copy)]
pub(crate) enum Part {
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

/// Code is saved only as the optimizer makes it by default.
pub(crate) fn is_enabled() -> bool {
    let options = &vm().options.compiler;
    cache::store().is_some() && options.use_optimizer && !options.is_customized()
}

pub(crate) fn key(method: &Method, part: Part, version: Version) -> Key {
    static CPU: LazyLock<Key> = LazyLock::new(|| Key::of(format!("{:?}", vm().options.compiler.cpu).as_bytes()));
    let part = match part {
        Part::Profile => 0,
        Part::Code(None) => 1,
        Part::Code(Some(bci)) => 2 + u128::from(bci),
    };
    let program = if version == Version::Shared { 0 } else { vm().program_key().0 };
    let place =
        (version as u128) << 64 | part << 32 | u128::from(method.is_uninterruptible()) << 16 | method.index() as u128;
    Key::of(bytemuck::bytes_of(&[method.version().keys().entry.key().0, program, place, CPU.0]))
}

/// Another program's profile counts only when its code has kept this one from making its own.
fn find(method: &Method) -> Option<SavedProfile> {
    let runs_saved_code = || method.linkage.get()?.warm.get().filter(|warm| !warm.saved.lock().installed.is_empty());
    let load = |version| cache::load(key(method, Part::Profile, version));
    is_enabled().then(|| load(Version::Own).or_else(|| runs_saved_code().and_then(|_| load(Version::Shared))))?
}

pub(crate) fn has_profile(method: &Method) -> bool {
    find(method).is_some()
}

/// Whether earlier runs of this program found the method warm, but not hot.
pub(crate) fn was_lukewarm(method: &Method) -> bool {
    find(method).is_some_and(|profile| profile.ticks < TICKS_TO_SAVE)
}

/// Starts a new profile from the saved one. A class that is not loaded yet counts as just another.
pub(crate) fn restore(method: &Method, warm: &Warm, code: &Baseline, words: &[AtomicU32]) {
    let Some(mut saved) = find(method) else { return };
    for (index, others) in code.class_words() {
        let identity = saved.words[index].checked_sub(1).map(|index| u64::from_ne_bytes(saved.classes[index as usize]));
        match identity.and_then(class::by_identity) {
            Some(class) => saved.words[index] = class.address(),
            None => {
                saved.words[others] = saved.words[others].saturating_add(saved.words[index + 1]);
                saved.words[index..index + 2].fill(0);
            }
        }
    }
    words.iter().zip(saved.words).for_each(|(word, count)| word.store(count, Relaxed));
    warm.earlier_ticks.store(saved.ticks.max(1), Relaxed);
    let mut traps = warm.traps.lock();
    traps.extend(saved.traps);
    traps.sort_unstable();
    traps.dedup();
}

pub(crate) fn encode(linkage: &Linkage, warm: &Warm) -> Vec<u8> {
    let mut words: Vec<u32> = linkage.profile_words().iter().map(|word| word.load(Relaxed)).collect();
    let mut classes = Vec::new();
    for (index, _) in linkage.profiled_code().into_iter().flat_map(Baseline::class_words) {
        if words[index] != 0 {
            // SAFETY: such a word holds 0 or the address of a class.
            classes.push(unsafe { Class::from_address(words[index]) }.keys().identity.to_ne_bytes());
            words[index] = classes.len() as u32;
        }
    }
    cache::encode(&SavedProfile { ticks: warm.lifetime_ticks(), traps: warm.traps.lock().clone(), words, classes })
}
