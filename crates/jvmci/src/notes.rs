//! What emitting code records for installing it.

use dewar_host::{ClassId, MethodId, ObjectId};
use dewar_x64::Label;

/// What HotSpot must know about the instruction at an offset.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    Mark(i64),
    Object(ObjectId),
    /// The code that follows holds this class's address.
    Class(ClassId),
    /// A call or jump to this address, at which the frame is not looked at.
    Transfer(i64),
    /// This and the next two have a safepoint at their end.
    StubCall(i64),
    Trap,
    JavaCall {
        method: MethodId,
        is_direct: bool,
    },
    /// Its safepoint is at its start.
    Poll,
    /// Goes on at the label's offset if it faults.
    Access(Label),
    Fault {
        trap: u32,
    },
    /// Passes the exception in `rax` to the caller.
    Unwind,
    /// The method may have run in the stack's reserved zone.
    ChecksReservedStack,
}
