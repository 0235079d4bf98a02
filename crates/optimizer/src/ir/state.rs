//! Frame states: what baseline frames would hold at an instruction.

use std::ops::Range;

use dewar_classfile::Kind;
use dewar_host::{Home, MethodId};

use super::{StateId, Value};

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
