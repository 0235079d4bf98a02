//! Frame states: what baseline frames would hold at an instruction.

use std::ops::Range;

use cranelift_entity::entity_impl;
use dewar_classfile::Kind;
use dewar_host::{Home, MethodId};

use super::{Graph, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StateId(u32);
entity_impl!(StateId, "s");

/// One frame, linked to the frames that it was inlined into. Instructions share states, and states share callers, so
/// a pass that wants one instruction's state to differ makes a new one.
#[derive(Clone, Debug)]
pub struct FrameState {
    pub method: MethodId,
    pub bci: u16,
    /// At its invoke, with the arguments popped.
    pub caller: Option<StateId>,
    pub(super) entries: Range<u32>,
    pub(super) fields: Range<u32>,
}

/// A live local, stack value or monitor. Whatever a state does not list is dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateEntry {
    /// Never [`Home::Field`].
    pub home: Home,
    pub value: Value,
}

/// A field or element of an [`Op::Virtual`](super::Op::Virtual) object. Those not listed are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VirtualField {
    pub object: Value,
    pub offset: u32,
    pub kind: Kind,
    pub value: Value,
}

fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Range<u32> {
    let start = pool.len() as u32;
    pool.extend(items);
    start..pool.len() as u32
}

fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Graph {
    pub fn add_state(
        &mut self,
        method: MethodId,
        bci: u16,
        caller: Option<StateId>,
        entries: impl IntoIterator<Item = StateEntry>,
    ) -> StateId {
        let entries = append(&mut self.state_entries, entries);
        self.states.push(FrameState { method, bci, caller, entries, fields: 0..0 })
    }

    /// One frame's values.
    pub fn entries(&self, state: StateId) -> &[StateEntry] {
        &self.state_entries[span(&self.states[state].entries)]
    }

    pub fn entries_mut(&mut self, state: StateId) -> &mut [StateEntry] {
        &mut self.state_entries[span(&self.states[state].entries)]
    }

    /// The contents of the virtual objects in all the frames. Only an instruction's own, innermost state lists them.
    pub fn virtual_fields(&self, state: StateId) -> &[VirtualField] {
        &self.virtual_fields[span(&self.states[state].fields)]
    }

    pub fn set_virtual_fields(&mut self, state: StateId, fields: impl IntoIterator<Item = VirtualField>) {
        self.states[state].fields = append(&mut self.virtual_fields, fields);
    }

    /// The innermost frame first, then its callers.
    pub fn frames(&self, state: StateId) -> impl Iterator<Item = StateId> + '_ {
        std::iter::successors(Some(state), |&state| self.states[state].caller)
    }

    /// Every value that deoptimizing in `state` reads, with repeats.
    pub fn state_values(&self, state: StateId) -> impl Iterator<Item = Value> + '_ {
        let entries = self.frames(state).flat_map(|frame| self.entries(frame)).map(|entry| entry.value);
        entries.chain(self.virtual_fields(state).iter().map(|field| field.value))
    }
}
