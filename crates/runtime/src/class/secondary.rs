//! The list of a class's supertypes that are in no display: interfaces, arrays of them, and classes too deep for one.
//!
//! Interfaces come first. A class that adds nothing to its superclass's list shares it. A deep class adds itself, so
//! its list is followed by spare words, all 0, and then [`END`]; its first subclass takes the next of those. So a chain
//! of classes needs no more memory than its length.

use std::slice;
use std::sync::atomic::{AtomicU32, Ordering};

use dewar_host::abi::class::DISPLAY_DEPTH;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::memory::low::{Low, LowSlice};
use crate::{Class, Owner};

const END: u32 = u32::MAX;

type List = SmallVec<[Low<Class>; 16]>;

/// Whether a class is in its own list, and why. Its record has not been written yet.
#[derive(Clone, Copy)]
pub(super) enum Own {
    InDisplay,
    Interface(Low<Class>),
    /// Of interfaces.
    Array(Low<Class>),
    Deep(Low<Class>),
}

/// `direct` are the class's direct supertypes, with its superclass first.
pub(super) fn list(owner: Owner, own: Own, direct: &[&Class]) -> LowSlice<Low<Class>> {
    let covers_all = |first: &&Class| direct[1..].iter().all(|other| first.is_subtype_of(other));
    let parent = direct.first().copied().filter(covers_all);
    match own {
        Own::InDisplay => parent.map_or_else(|| owner.copy_of(&union(direct)), |parent| parent.secondary),
        Own::Interface(own) => owner.copy_of(&[own].into_iter().chain(union(direct)).collect::<List>()),
        Own::Array(own) => owner.copy_of(&union(direct).into_iter().chain([own]).collect::<List>()),
        Own::Deep(own) => {
            let extended = parent.and_then(|parent| extend_in_place(parent, own));
            extended.unwrap_or_else(|| copy_with_spare_words(owner, &union(direct), own))
        }
    }
}

fn union(direct: &[&Class]) -> List {
    let (mut list, mut filter) = (List::new(), 0);
    // Each list has no repeats, so only one whose filter meets those before it needs looking up.
    let (mut known, mut indexed) = (FxHashSet::default(), 0);
    for supertype in direct {
        let may_repeat = filter & supertype.secondary_filter != 0;
        if may_repeat {
            known.extend(list[indexed..].iter().map(|class| class.address()));
            indexed = list.len();
        }
        list.extend(
            supertype.secondary.iter().copied().filter(|class| !(may_repeat && known.contains(&class.address()))),
        );
        filter |= supertype.secondary_filter;
    }
    list.sort_by_key(|class| !class.get().is_interface());
    list
}

/// `None` unless `parent` is deep, and the word after its list is still spare.
fn extend_in_place(parent: &Class, own: Low<Class>) -> Option<LowSlice<Low<Class>>> {
    let list = (parent.depth as usize >= DISPLAY_DEPTH && !parent.is_interface()).then_some(parent.secondary)?;
    // SAFETY: a word follows a deep class's list, and only this exchange uses it until it is in a list itself. The
    // memory is a supertype's, which lives at least as long.
    unsafe {
        let start = list.address() as *mut u32;
        AtomicU32::from_ptr(start.add(list.len()))
            .compare_exchange(0, own.address(), Ordering::AcqRel, Ordering::Relaxed)
            .ok()?;
        Some(LowSlice::borrow(slice::from_raw_parts(start.cast(), list.len() + 1)))
    }
}

fn copy_with_spare_words(owner: Owner, inherited: &[Low<Class>], own: Low<Class>) -> LowSlice<Low<Class>> {
    let length = inherited.len() + 1;
    let words = owner.zeroed_words(length + length / 4 + 1);
    for (word, class) in words.iter().zip(inherited.iter().chain([&own])) {
        word.store(class.address(), Ordering::Relaxed);
    }
    words[words.len() - 1].store(END, Ordering::Relaxed);
    // SAFETY: that many words hold the addresses of classes, and do not change again.
    LowSlice::borrow(unsafe { slice::from_raw_parts(words.address() as *const _, length) })
}
