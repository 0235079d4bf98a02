//! Optimized code as a value: it holds no address until a VM installs it.
//!
//! # Frame
//! After `push rbp; mov rbp, rsp` the word at [`RESERVED_SLOT`] belongs to the runtime, which may redirect the return
//! address of any safepoint to deoptimize the frame. Below it the layout is the compiler's.
//!
//! # On-stack replacement
//! Code for a loop header is entered like a method, in place of the baseline frame, with the address of a buffer as
//! its only argument. See [`osr_primitive`] and [`osr_reference`]; it must be read before the first safepoint. The
//! operand stack is empty, and the monitors are already held.

use serde::{Deserialize, Serialize};

use crate::ids::{ClassId, FieldId, MethodId, ObjectId};
use crate::state::{self, DeoptState, Root};
use crate::traps::TrapReason;

/// An offset from `rbp`.
pub const RESERVED_SLOT: i32 = -8;

/// The buffer offset of a local's value as a primitive of this kind.
pub fn osr_primitive(local: u32, kind: dewar_classfile::Kind) -> i32 {
    16 * local as i32 + if kind.size() == 8 { 0 } else { 12 }
}

/// The buffer offset of a local's value as a reference. Monitors follow the locals, outermost first.
pub fn osr_reference(local: u32) -> i32 {
    16 * local as i32 + 8
}

/// Its entry is offset 0, which the installer aligns to 64 bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompiledCode {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// `rbp - rsp` in the method's body.
    pub frame_size: u32,
    pub relocations: Vec<Relocation>,
    pub assumptions: Vec<Assumption>,
    pub positions: Vec<Position>,
    /// Sorted by `pc`.
    pub safepoints: Vec<Safepoint>,
    /// Stack maps and deoptimization states, packed.
    #[serde(with = "serde_bytes")]
    pub details: Vec<u8>,
    /// Bytecode bytes compiled, inlined methods included.
    pub bytecode_bytes: u32,
}

impl CompiledCode {
    /// Packs a safepoint's stack map and state, for [`Safepoint::details`]. Several safepoints may share the result.
    pub fn add_details(&mut self, roots: &[Root], state: &DeoptState) -> u32 {
        let start = self.details.len() as u32;
        state::encode(&mut self.details, roots, state);
        start
    }

    pub fn safepoint_index(&self, pc: u32) -> Option<usize> {
        self.safepoints.binary_search_by_key(&pc, |safepoint| safepoint.pc).ok()
    }

    #[inline]
    pub fn for_each_root(&self, safepoint: &Safepoint, visit: impl FnMut(Root)) {
        state::Decoder::new(&self.details[safepoint.details as usize..]).roots(visit);
    }

    pub fn state(&self, safepoint: &Safepoint) -> DeoptState {
        state::Decoder::new(&self.details[safepoint.details as usize..]).state()
    }

    /// The innermost position first, then its callers.
    #[inline]
    pub fn inlined_positions(&self, safepoint: &Safepoint) -> impl Iterator<Item = &Position> {
        let at = |index: u32| &self.positions[index as usize];
        std::iter::successors(Some(at(safepoint.position)), move |position| position.caller.map(at))
    }
}

/// Adds a symbol's 32-bit value, which is below 2^31, to the four bytes at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u32,
    pub symbol: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Symbol {
    /// The address of a class record.
    Class(ClassId),
    /// The address of a method record.
    Method(MethodId),
    /// The address of a static field.
    Static(FieldId),
    /// The address of a cell that holds the object's reference.
    ObjectCell(ObjectId),
}

/// Something that held at compile time. Code is refused, or thrown away, when one does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Assumption {
    UniqueTarget { receiver: ClassId, declared: MethodId, target: MethodId },
    CallSiteTarget { call_site: ObjectId, target: ObjectId },
}

/// A bytecode in a possibly inlined method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    pub method: MethodId,
    /// [`PROLOGUE_BCI`](crate::baseline::PROLOGUE_BCI) before the method has taken its lock. A stack overflow is
    /// reported there, and thrown at the caller.
    pub bci: u16,
    /// The index of the invoke that this method was inlined into.
    pub caller: Option<u32>,
}

/// A place where the runtime may see the frame: after a Java call or a helper call, or at an access that may fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Safepoint {
    /// The return address, or one past the first byte of the access.
    pub pc: u32,
    pub position: u32,
    pub details: u32,
    pub kind: SafepointKind,
    pub on_exception: OnException,
}

/// How the innermost frame goes on after deoptimization. Each caller's frame waits for its invoke to return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SafepointKind {
    /// `Helper::Deoptimize` or a null fault: always deoptimizes, and runs the position's bytecode afresh.
    Trap(TrapReason),
    /// A helper call. If the code is invalid by its end, its result is dropped and the position's bytecode runs afresh.
    Helper,
    /// A Java call. The state has the arguments popped, and the invoke completes with the call's result.
    Call,
}

/// The handler table's entry for a safepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnException {
    /// No inlined frame has a handler here or holds a monitor: the default handler passes the exception to the caller.
    Unwind,
    /// Deoptimize, recording [`TrapReason::Exception`] at the position, and throw there.
    Deoptimize,
    /// Continue at this offset, with the exception in `eax`, `rsp` restored and no other register live.
    Land(u32),
}
