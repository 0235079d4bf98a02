//! The way from Rust or C back to the compiled code that called it. A leaf leaves no anchor, so this follows the
//! unwinding tables, which also lead through a signal handler.

use std::ffi::{c_int, c_void};

use dewar_host::baseline::METADATA;
use libc::{REG_R12, REG_R13, REG_R14, REG_R15, REG_RBP, REG_RBX};

use crate::code::stubs::{self, stubs};
use crate::memory::address_map::{CODE, WINDOW};
use crate::memory::code_space;

/// The registers that C preserves: each one's number in the tables, and in a signal's context.
pub const PRESERVED: [(c_int, c_int); 6] =
    [(6, REG_RBP), (3, REG_RBX), (12, REG_R12), (13, REG_R13), (14, REG_R14), (15, REG_R15)];

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
    fn _Unwind_GetGR(frame: *mut c_void, register: c_int) -> usize;
}

pub fn is_generated(pc: usize) -> bool {
    CODE.contains(&pc) || WINDOW.contains(&pc)
}

/// A place in generated code, with the registers that it has or will get back.
#[derive(Clone, Copy)]
pub struct Position {
    pub pc: usize,
    pub stack: usize,
    /// In the order of [`PRESERVED`].
    pub preserved: [usize; PRESERVED.len()],
}

impl Position {
    /// The calling thread's newest place in generated code.
    pub fn newest() -> Option<Position> {
        const CONTINUE: c_int = 0;
        const STOP: c_int = 4;
        unsafe extern "C" fn visit(frame: *mut c_void, found: *mut c_void) -> c_int {
            // SAFETY: the unwinder passes a frame, whose preserved registers it knows, and `found` from below.
            unsafe {
                let pc = _Unwind_GetIP(frame);
                if !is_generated(pc) {
                    return CONTINUE;
                }
                let preserved = PRESERVED.map(|(number, _)| _Unwind_GetGR(frame, number));
                found.cast::<Option<Position>>().write(Some(Position { pc, stack: _Unwind_GetCFA(frame), preserved }));
            }
            STOP
        }
        let mut found: Option<Position> = None;
        // SAFETY: `visit` is given the type that it expects.
        unsafe { _Unwind_Backtrace(visit, (&raw mut found).cast()) };
        found
    }

    /// Its `rbp`.
    pub fn frame(&self) -> usize {
        self.preserved[0]
    }

    /// Of a place that is stopped at a call.
    pub fn is_in_baseline_method(&self) -> bool {
        /// Where a baseline frame has its linkage record, the stub of a foreign function has a small count.
        const LOWEST_RECORD: usize = 1 << 16;
        // SAFETY: code that has made a call has built its frame.
        let record = || unsafe { *(self.frame().wrapping_add_signed(METADATA as isize) as *const usize) };
        stubs::is_in_method(self.pc) && !code_space::OPTIMIZED.range.contains(&self.pc) && record() >= LOWEST_RECORD
    }

    /// Whether the call that it is stopped at left no anchor.
    pub fn calls_leaf(&self) -> bool {
        let places = [&code_space::OPTIMIZED.range.get(), &stubs().routines, &stubs().leaf_callers];
        places.iter().any(|place| place.contains(&self.pc)) || self.is_in_baseline_method()
    }
}
