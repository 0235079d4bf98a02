//! Making a method warm: giving it a profile, and the baseline code that fills it.

use std::sync::atomic::Ordering::*;

use dewar_host::baseline::Variant;
use parking_lot::Mutex;

use super::baseline::Baseline;
use super::linkage::{Linkage, Warm};
use super::saved_profile;
use crate::{Class, Method, Record};

/// Every warm method, in the order that they became so. Empty unless code is saved.
pub(crate) static WARM: Mutex<Vec<&'static Linkage>> = Mutex::new(Vec::new());
/// The methods that have a profile.
static PROFILED: Mutex<Vec<&'static Method>> = Mutex::new(Vec::new());

impl Linkage {
    pub fn warm(&self) -> &'static Warm {
        self.warm.get_or_init(|| {
            if saved_profile::is_enabled() {
                WARM.lock().push(Self::of(self.method()));
            }
            self.method().holder().owner().allocate(Warm::default())
        })
    }

    fn compile_with_profile(&self, variant: Variant) -> &'static Baseline {
        let code = Baseline::compile(self.method(), variant);
        if self.profile.load(Acquire) == 0 {
            let words = self.method().holder().owner().zeroed_words(code.profile_words as usize).get();
            saved_profile::restore(self.method(), self.warm(), code, words);
            PROFILED.lock().push(self.method());
            let _ = self.profile.compare_exchange(0, words.as_ptr() as u32, AcqRel, Acquire);
        }
        code
    }

    pub fn profiling(&self) -> &'static Baseline {
        self.warm().profiling.get_or_init(|| self.compile_with_profile(Variant::Profiling))
    }

    pub fn resumable(&self) -> &'static Baseline {
        self.warm().resumable.get_or_init(|| self.compile_with_profile(Variant::Resumable))
    }

    /// Sends new calls from the code at `from`, if that is where they go, to the profiling code.
    pub fn start_profiling(&self, from: usize) {
        let _ = self.method().entry.compare_exchange(from, self.profiling().start(), Release, Relaxed);
    }
}

/// An unloaded class counts as just another, so a site that classes keep passing through stops being speculated on.
fn clear_profile(linkage: &Linkage) {
    let words = linkage.profile_words();
    for (row, others) in linkage.profiled_code().into_iter().flat_map(Baseline::class_words) {
        let class = words[row].load(Relaxed);
        // SAFETY: such a word holds 0 or the address of a class, which is not freed before this has run.
        if class != 0 && unsafe { Class::from_address(class) }.is_unloaded() {
            words[row].store(0, Relaxed);
            let count = words[row + 1].swap(0, Relaxed);
            words[others].store(words[others].load(Relaxed).saturating_add(count), Relaxed);
        }
    }
}

pub(super) fn forget_unloaded() {
    WARM.lock().retain(|linkage| !linkage.method().holder().is_unloaded());
    let mut profiled = PROFILED.lock();
    profiled.retain(|method| !method.holder().is_unloaded());
    profiled.iter().for_each(|method| clear_profile(Linkage::of(method)));
}
