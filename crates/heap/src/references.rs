//! The rules of `java.lang.ref`, for both collectors. Everything here runs in a stopped [`World`].
//!
//! [`World`]: crate::spaces::World

use std::mem;
use std::ops::Range;

use crate::cells::slots_in;
use crate::{ObjectRef, ReferenceFields, Slot, Strength};

/// Which soft references have gone unused for long enough to be cleared.
#[derive(Clone, Copy)]
pub struct SoftPolicy {
    pub clock: i64,
    /// `None` clears all.
    pub longest_idle_millis: Option<i64>,
}

/// What reference processing did.
#[derive(Clone, Copy, Default)]
pub struct Cleared {
    pub newly_pending: usize,
    pub weak_handles: usize,
}

/// The `Reference` objects whose referents a trace has left alone.
pub struct Discovery {
    soft_policy: SoftPolicy,
    open: bool,
    /// Soft references that may be cleared count as weak.
    weak: Vec<(ObjectRef, ReferenceFields)>,
    finalizing: Vec<(ObjectRef, ReferenceFields)>,
    phantom: Vec<(ObjectRef, ReferenceFields)>,
}

impl Discovery {
    pub fn new(soft_policy: SoftPolicy) -> Self {
        Self { soft_policy, open: true, weak: Vec::new(), finalizing: Vec::new(), phantom: Vec::new() }
    }

    /// Takes charge of a reference whose referent might die. If it returns false, the referent is an ordinary field.
    ///
    /// # Safety
    /// `reference` is live, has these fields, stays put until [`process`] has run, and is offered once.
    pub unsafe fn discover(&mut self, reference: ObjectRef, strength: Strength, fields: ReferenceFields) -> bool {
        // SAFETY: the caller's promise.
        let list = unsafe {
            match strength {
                _ if !self.open => return false,
                Strength::Soft if self.was_used_lately(reference.field::<i64>(fields.timestamp as usize).read()) => {
                    return false;
                }
                // It is already waiting for its finalizer to run.
                Strength::Final if !reference.slot(fields.next as usize).load().is_null() => return false,
                Strength::Soft | Strength::Weak => &mut self.weak,
                Strength::Final => &mut self.finalizing,
                Strength::Phantom => &mut self.phantom,
            }
        };
        list.push((reference, fields));
        true
    }

    fn was_used_lately(&self, timestamp: i64) -> bool {
        let SoftPolicy { clock, longest_idle_millis } = self.soft_policy;
        longest_idle_millis.is_some_and(|longest| clock.saturating_sub(timestamp) <= longest)
    }
}

/// A collection that has traced everything strongly reachable.
pub trait Tracer {
    fn discovery(&mut self) -> &mut Discovery;

    /// Where the object is now, unless the trace has not reached it. Null survives.
    ///
    /// # Safety
    /// `object` is null, or was live when the collection began.
    unsafe fn survivor(&self, object: ObjectRef) -> Option<ObjectRef>;

    /// Traces from a cell that has not been traced yet.
    ///
    /// # Safety
    /// The cell lies in a surviving object.
    unsafe fn keep_alive(&mut self, slot: Slot);
}

/// Settles the discovered references, strongest first, and prepends to the list at `pending` those whose referents
/// died. Returns how many those are.
///
/// # Safety
/// `pending` has been traced as a root.
pub unsafe fn process(tracer: &mut impl Tracer, pending: Slot) -> usize {
    let discovery = tracer.discovery();
    // References that only finalizable objects reach keep their referents for this collection.
    discovery.open = false;
    let [mut weak, mut finalizing, mut phantom] =
        [&mut discovery.weak, &mut discovery.finalizing, &mut discovery.phantom].map(mem::take);

    // SAFETY: discovered references are live, and have the fields that were recorded with them.
    unsafe {
        retain_dead(tracer, &mut weak);
        // All are judged before any is resurrected, so objects that reach each other are finalized together.
        retain_dead(tracer, &mut finalizing);
        for &(reference, fields) in &finalizing {
            tracer.keep_alive(reference.slot(fields.referent as usize));
            reference.slot(fields.next as usize).store(reference);
        }
        retain_dead(tracer, &mut phantom);

        for &(reference, fields) in weak.iter().chain(&phantom) {
            reference.slot(fields.referent as usize).store_unbarriered(ObjectRef::NULL);
        }
        for &(reference, fields) in phantom.iter().chain(&finalizing).chain(&weak) {
            reference.slot(fields.discovered as usize).store(pending.load());
            pending.store_unbarriered(reference);
        }
    }
    weak.len() + finalizing.len() + phantom.len()
}

/// Updates the references whose referents survived, and drops them from the list.
unsafe fn retain_dead(tracer: &impl Tracer, references: &mut Vec<(ObjectRef, ReferenceFields)>) {
    // SAFETY: discovered references are live, and their referents have not been updated.
    references.retain(|&(reference, fields)| unsafe { !follow(tracer, reference.slot(fields.referent as usize)) });
}

/// Updates or clears weak handles, after [`process`]. Returns how many were cleared.
///
/// # Safety
/// The addresses are those of weak handles that have not been swept in this collection.
pub unsafe fn sweep_weak_handles(tracer: &impl Tracer, handles: Range<usize>) -> usize {
    let mut cleared = 0;
    for handle in slots_in(handles) {
        // SAFETY: the caller's promise.
        unsafe {
            if !follow(tracer, handle) {
                handle.store_unbarriered(ObjectRef::NULL);
                cleared += 1;
            }
        }
    }
    cleared
}

/// Points an untraced cell at its object's new place, if the object survived.
unsafe fn follow(tracer: &impl Tracer, slot: Slot) -> bool {
    // SAFETY: the callers pass handles and fields of live objects.
    unsafe { tracer.survivor(slot.load()).inspect(|&survivor| slot.store(survivor)).is_some() }
}
