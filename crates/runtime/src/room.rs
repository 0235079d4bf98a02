//! Refusing work while the spaces for records and code still have room to report that.
//!
//! Nothing that fills those spaces can fail, so each keeps a reserve. Classes are refused first. Then methods are, at
//! their first call, and none is optimized any more. What is left is for the JDK's own classes and for deoptimization.

use dewar_heap::Collection;
use dewar_heap::layout::{MORTAL_START, PINNED_START, STRONG_HANDLES_START};

use crate::memory::{Need, arena, code_space};
use crate::monitoring::Cause;
use crate::{Result, Thread, exceptions, gc, unloading, vm};

/// More than the code of the largest method, or the tables of the largest class.
const LARGEST_PIECE: usize = 4 << 20;
const FOR_CLASS: Need = Need { piece: LARGEST_PIECE, reserve_share: 16 };
const FOR_METHOD: Need = Need { piece: LARGEST_PIECE, reserve_share: 32 };

/// HotSpot's names for the spaces.
const METASPACE: &str = "Metaspace";
const CODE_CACHE: &str = "CodeCache";

#[inline]
fn full_space(records: Need, code: Need) -> Option<&'static str> {
    if !arena::has_room(records) {
        Some(METASPACE)
    } else {
        (!code_space::BASELINE.has_room(code)).then_some(CODE_CACHE)
    }
}

fn has_room_for_statics(is_mortal: bool) -> bool {
    let heap = vm().heap.statistics();
    let (used, size) = match is_mortal {
        true => (heap.mortal_used, STRONG_HANDLES_START - MORTAL_START),
        false => (heap.pinned_used - heap.mortal_used, MORTAL_START - PINNED_START),
    };
    used <= size - size / FOR_CLASS.reserve_share
}

/// Unloads classes if a space is full, and throws `OutOfMemoryError` if one still is.
fn make_room(thread: &Thread, full_space: impl Fn() -> Option<&'static str>) -> Result<()> {
    if full_space().is_some() && !thread.is_quiet.get() {
        gc::collect(thread, Collection::FullClearingSoft, Cause::Metadata);
        if let Some(space) = full_space() {
            thread.raise_out_of_memory_alarm(space);
            return thread.throw(&exceptions::OUT_OF_MEMORY, space);
        }
    }
    Ok(())
}

/// For a class file of `length` bytes. Also collects if it is time to unload classes.
pub(crate) fn make_room_for_class(thread: &Thread, is_mortal: bool, length: usize) -> Result<()> {
    if is_mortal {
        unloading::collect_if_due(thread);
    }
    let records = Need { piece: FOR_CLASS.piece + length, ..FOR_CLASS };
    make_room(thread, || if has_room_for_statics(is_mortal) { full_space(records, FOR_CLASS) } else { Some(METASPACE) })
}

/// Takes no lock unless a space is nearly full.
#[inline]
pub(crate) fn has_room_for_method() -> bool {
    full_space(FOR_METHOD, FOR_METHOD).is_none()
}

#[cold]
pub(crate) fn make_room_for_method(thread: &Thread) -> Result<()> {
    make_room(thread, || full_space(FOR_METHOD, FOR_METHOD))
}
