//! Optimized code in the cache: installing it, and making it.

use std::mem::take;
use std::sync::atomic::Ordering::*;

use dewar_cache::Writer;
use dewar_host::CompiledCode;
use dewar_optimizer::Request;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::host::Compilation;
use super::optimize::run_optimizer;
use super::recipe::{Recipe, for_each_id};
use super::recorder::Recorder;
use crate::cache::{self, log};
use crate::code::linkage::{Linkage, Version};
use crate::code::optimized::{Optimized, SavedTables};
use crate::code::profile::WARM;
use crate::code::saved_profile::{self, Part, TICKS_TO_SAVE, is_enabled, key};
use crate::code::{assumptions, report};
use crate::{Global, Method, Thread, room};

/// Fewer methods than this without good code are not worth a write, unless one of them had to be compiled.
const METHODS_TO_WRITE: usize = 8;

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
    thread.running(|| room::has_room_for_method().then(|| linkage.profiling()))?;
    let recorder = Recorder::new(Compilation::new(thread, method), method, horizon);
    let mut code = run_optimizer(&recorder, &Request { method: Recorder::ROOT, osr_bci }, &Default::default()).ok()?;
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
            let profile = thread.running(|| saved_profile::encode(linkage, state));
            profiles.extend(is_shared.then(|| (key(method, Part::Profile, Version::Shared), profile.clone())));
            profiles.push((key(method, Part::Profile, Version::Own), profile));
        }
    }
    thread.running(|| drop(keepers));
    // A run that needs none of them then touches none of their pages.
    profiles.iter().for_each(|(key, profile)| writer.put(*key, profile));
}
