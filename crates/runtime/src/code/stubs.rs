//! Where the stubs are: the machine code that joins compiled methods to each other and to Rust. `crossing` makes them.

use std::ops::Range;
use std::sync::OnceLock;

use dewar_host::abi;
use dewar_x64::Gpr;
use dewar_x64::Gpr::*;

use crate::memory::address_map::{CODE, WINDOW};

pub(crate) const ENTRY_POINT_COUNT: usize = (abi::thread::CARRIER_THREAD - abi::thread::HELPERS) as usize / 8;

/// What the entry stub pushes after `rbp`, before the thread's previous anchor and the call.
pub(crate) const CALLEE_SAVED: [Gpr; 5] = [Rbx, R12, R13, R14, R15];
pub(crate) const ENTRY_FRAME_ANCHOR: i32 = -8 * (CALLEE_SAVED.len() as i32 + 1);
pub(crate) const ENTRY_FRAME_CALL: i32 = ENTRY_FRAME_ANCHOR - 8;
pub(crate) const ENTRY_FRAME_MXCSR: i32 = ENTRY_FRAME_CALL - 8;
pub(crate) const ENTRY_FRAME_BYTES: u32 = ENTRY_FRAME_MXCSR.unsigned_abs();

pub(crate) static STUBS: OnceLock<Stubs> = OnceLock::new();

pub(crate) struct Stubs {
    /// `extern "C" fn(&Thread, &mut MachineCall) -> bool`
    pub enter: usize,
    /// The return address of the entry stub's call, and where an exception leaves it.
    pub entry_return: usize,
    pub entry_failure: usize,
    pub first_call: usize,
    pub native_call: usize,
    /// Jumped to with an anchor set and an exception pending.
    pub failure: usize,
    pub attempt: usize,
    /// `Object`'s constructor: returns at once, unless the receiver has a finalizer.
    pub construct_object: usize,
    /// The entry of a method that has been redefined.
    pub forward: usize,
    /// With floating point on the x87 unit, calls a leaf shortcut, whose address is kept as an attempt's is.
    pub x87_leaf: Option<usize>,
    pub dispatch_directly: usize,
    pub dispatch_virtual: usize,
    pub dispatch_interface: usize,
    /// The address of an entry cell that leads to the resolver of call sites.
    pub resolver_cell: u32,
    /// Takes the place of a return address in code that has become invalid.
    pub lazy_deoptimize: usize,
    pub null_fault: usize,
    /// Throws the `InternalError` for an access to a mapped file.
    pub access_fault: usize,
    pub throw_at_caller: usize,
    pub throw_null_at_caller: usize,
    /// Pops the frame, and enters the code at the transfer's `pc` with its `image` as the argument.
    pub replace_frame: usize,
    pub continuation: ContinuationStubs,
    pub routines: Range<usize>,
    /// The stubs that call leaves.
    pub leaf_callers: Range<usize>,
    /// A thread record's table.
    pub entry_points: [usize; ENTRY_POINT_COUNT],
}

pub(crate) struct ContinuationStubs<Address = usize> {
    /// `enterSpecial`
    pub enter: Address,
    /// The return address of the oldest frame above a mount, and where an exception leaves that frame.
    pub returned: Address,
    pub thrown: Address,
    /// Returns from the mount's frame.
    pub leave: Address,
    /// The return address of a thread that left in a crossing, whose anchor is just above it.
    pub restart: Address,
}

#[inline]
pub(crate) fn stubs() -> &'static Stubs {
    STUBS.get().expect("the VM has been created")
}

/// Whether `pc` is in a compiled Java method.
pub(crate) fn is_in_method(pc: usize) -> bool {
    WINDOW.contains(&pc) || (stubs().routines.end..CODE.end()).contains(&pc)
}
