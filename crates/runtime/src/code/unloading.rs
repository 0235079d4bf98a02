//! Letting go of unloaded classes, and freeing the optimized code that nothing needs.

use std::sync::atomic::Ordering::Release;

use super::optimized::Optimized;
use super::publish::retire;
use super::{assumptions, profile};

/// After a full collection, with the world still stopped.
pub(crate) fn forget_unloaded(has_dead_classes: bool) {
    if has_dead_classes {
        profile::forget_unloaded();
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
