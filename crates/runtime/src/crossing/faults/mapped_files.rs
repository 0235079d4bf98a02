//! An access through `Unsafe` to a mapped file that has been truncated, or whose disk has failed.
//!
//! The access is abandoned, and the thread gets an `InternalError`: at once in baseline code, and otherwise at its next
//! poll, since optimized code cannot be left at just any instruction.

use libc::{REG_RAX, REG_RDX, REG_RIP, REG_RSP};

use super::Fault;
use super::way_back::{PRESERVED, Position, is_generated};
use crate::code::frames::FrameKind;
use crate::code::stubs::stubs;
use crate::crossing::unwind;
use crate::memory::code_space;
use crate::{Result, Thread, exceptions};

const LONGEST_INSTRUCTION: usize = 15;

/// Gives `None` if it was not Java code that made the access, or asked a leaf to.
pub(super) fn abandon_access(fault: &mut Fault<'_>) -> Option<()> {
    let (thread, pc) = (Thread::current().filter(|thread| thread.is_running())?, fault.get(REG_RIP));
    if is_generated(fault.address) {
        return None;
    }
    if code_space::OPTIMIZED.range.contains(&pc) {
        // SAFETY: the whole region is readable.
        let code = unsafe {
            std::slice::from_raw_parts(pc as *const u8, LONGEST_INSTRUCTION.min(code_space::OPTIMIZED.range.end() - pc))
        };
        fault.set(REG_RIP, pc + dewar_x64::first_length(code));
    } else {
        // A leaf holds no lock and owns nothing, so it can be made to return from anywhere.
        let caller = Position::newest().filter(|caller| !is_generated(pc) && caller.calls_leaf())?;
        PRESERVED.iter().zip(caller.preserved).for_each(|(&(_, register), value)| fault.set(register, value));
        fault.set(REG_RSP, caller.stack);
        if caller.is_in_baseline_method() {
            // SAFETY: the registers are now that method's.
            unsafe { fault.call(stubs().access_fault, caller.pc) };
            return Some(());
        }
        fault.set(REG_RIP, caller.pc);
        // An `Attempt` that is done, with zero as its result.
        fault.set(REG_RAX, 0);
        fault.set(REG_RDX, 1);
    }
    thread.note_delayed_fault();
    Some(())
}

#[cold]
pub(crate) fn throw_access_fault(thread: &Thread) -> Result<()> {
    thread.throw(&exceptions::INTERNAL, "a fault occurred in an unsafe memory access operation")
}

/// At a poll. Optimized code has no handlers there, so the baseline frames that it stands for do the throwing.
#[cold]
pub(crate) fn throw_delayed_fault(thread: &Thread) -> Result<()> {
    let result = throw_access_fault(thread);
    match thread.top_frame().kind() {
        FrameKind::Optimized(..) => unwind::leave_top_frame(thread, thread.take_exception()),
        _ => result,
    }
}
