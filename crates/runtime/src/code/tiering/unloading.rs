//! Letting go of unloaded classes, and freeing the optimized code that nothing needs.

use std::sync::atomic::Ordering::{Relaxed, Release};

use parking_lot::Mutex;

use super::{Linkage, assumptions, host, queue, retire, saved};
use crate::Method;
use crate::code::optimized::Optimized;
use dewar_host::ClassId;

/// The methods that have a profile.
static PROFILED: Mutex<Vec<&'static Method>> = Mutex::new(Vec::new());

pub(super) fn note_profile(method: &'static Method) {
    PROFILED.lock().push(method);
}

/// An unloaded class counts as just another, so a site that classes keep passing through stops being speculated on.
fn clear_profile(linkage: &Linkage) {
    let words = linkage.profile_words();
    for (row, others) in linkage.profiled_code().into_iter().flat_map(saved::class_words) {
        let class = words[row].load(Relaxed);
        if class != 0 && host::class(ClassId(class)).is_unloaded() {
            words[row].store(0, Relaxed);
            let count = words[row + 1].swap(0, Relaxed);
            words[others].store(words[others].load(Relaxed).saturating_add(count), Relaxed);
        }
    }
}

/// After a full collection, with the world still stopped.
pub(crate) fn forget_unloaded(has_dead_classes: bool) {
    if has_dead_classes {
        let mut profiled = PROFILED.lock();
        profiled.retain(|method| !method.holder().is_unloaded());
        profiled.iter().for_each(|method| clear_profile(Linkage::of(method)));
        queue::forget_unloaded();
        saved::forget_unloaded();
    }
    let unused = Optimized::take_unused();
    for code in &unused {
        code.is_invalid.store(true, Release);
        if !code.method.holder().is_unloaded() {
            retire(code, format_args!("a class or object that it names has died"));
        }
    }
    if has_dead_classes || !unused.is_empty() {
        assumptions::forget_unloaded();
    }
    // SAFETY: each has been retired or its method is unloaded, and no assumption leads to it.
    unused.into_iter().for_each(|code| unsafe { Optimized::free(code) });
}
