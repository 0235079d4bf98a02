//! Finding the handler for an exception.

use dewar_heap::ObjectRef;
use dewar_host::{OnException, TrapReason};

use super::uninterruptible;
use crate::code::anchor::Transfer;
use crate::code::baseline::Baseline;
use crate::code::frames::{FrameKind, RawFrame};
use crate::code::linkage::Linkage;
use crate::code::optimized::Optimized;
use crate::code::stubs::{ENTRY_FRAME_BYTES, stubs};
use crate::memory::code_space;
use crate::tiering::deoptimize;
use crate::{Handle, Result, Thread, Thrown, exceptions};

/// Follows every crossing that returns `false`. With no exception pending, the transfer is already prepared.
pub(super) extern "C" fn unwind(thread: &Thread) {
    thread.scope(|| {
        thread
            .take_exception()
            .map(|exception| thread.set_transfer(find_handler(thread, thread.top_frame(), exception)))
    });
}

/// Sends the newest frame, which is optimized, back to the baseline tier, where it throws `exception` if there is one.
/// It "fails" with none pending, which sends the stub to the transfer.
pub(super) fn leave_top_frame(thread: &Thread, exception: Option<Handle>) -> Result<()> {
    let frame = thread.top_frame();
    let FrameKind::Optimized(code, safepoint) = frame.kind() else { unreachable!("only optimized code deoptimizes") };
    let transfer = deoptimize::to_baseline(thread, frame, code, safepoint, exception);
    thread.set_transfer(transfer.unwrap_or_else(|error| find_handler(thread, frame.caller(), error)));
    Err(Thrown)
}

/// A landing place in optimized code, laid out to be returned in `rax` and `rdx`.
#[derive(Default)]
#[repr(C)]
pub(super) struct Landing {
    pc: u32,
    frame_size: u32,
    frame: usize,
}

/// The usual case of a throw, which needs no crossing: only valid optimized frames lie between it and a landing place.
/// In any other case the result's `pc` is 0.
///
/// # Safety
/// `frame` is this thread's newest frame, and is stopped at a call that returns to `pc`.
pub(super) unsafe extern "C" fn find_landing(mut pc: usize, mut frame: usize) -> Landing {
    // A frame that is marked for deoptimization returns to a stub.
    while code_space::OPTIMIZED.range.contains(&pc) {
        let code = Optimized::containing(pc);
        match code.safepoint_at(pc).on_exception {
            // SAFETY: a frame starts with its caller's `rbp` and the return address.
            OnException::Unwind => [frame, pc] = unsafe { *(frame as *const [usize; 2]) },
            OnException::Land(handler) => {
                return Landing { pc: code.start as u32 + handler, frame_size: code.tables().frame_size, frame };
            }
            OnException::Deoptimize => break,
        }
    }
    Landing::default()
}

fn find_handler(thread: &Thread, mut frame: RawFrame, mut exception: Handle) -> Transfer {
    loop {
        let land = |pc, frame_size: u32, exception: Handle| Transfer {
            pc,
            frame: frame.base,
            stack: frame.base - frame_size as usize,
            integer: exception.raw().0.into(),
            ..Transfer::default()
        };
        match frame.kind() {
            FrameKind::Entry => {
                thread.set_exception(exception.raw());
                return land(stubs().entry_failure, ENTRY_FRAME_BYTES, exception);
            }
            FrameKind::Continuation => {
                return frame.mount().transfer(stubs().continuation.thrown, exception.raw().0.into());
            }
            FrameKind::Baseline(linkage, _) if linkage.method().is_uninterruptible() => {
                uninterruptible::die(thread, exception)
            }
            FrameKind::Optimized(code, _) if code.method.is_uninterruptible() => {
                uninterruptible::die(thread, exception)
            }
            FrameKind::Baseline(linkage, code) => {
                if linkage.is_warm() {
                    linkage.note_in_profile(code.site_at(frame.pc()).bci, TrapReason::Exception);
                }
                if let Some(handler) = baseline_handler(thread, frame, linkage, code, &mut exception) {
                    clear_operand_stack(frame, code);
                    return land(handler, code.frame.size(), exception);
                }
                release_monitors(thread, frame, linkage, code, &mut exception);
            }
            FrameKind::Optimized(code, safepoint) => match safepoint.on_exception {
                OnException::Unwind => {}
                OnException::Land(handler) if !frame.is_marked_for_deoptimization() => {
                    return land(code.start + handler as usize, code.tables().frame_size, exception);
                }
                _ => match deoptimize::to_baseline(thread, frame, code, safepoint, Some(exception)) {
                    Ok(transfer) => return transfer,
                    Err(out_of_memory) => exception = out_of_memory,
                },
            },
        }
        frame = frame.caller();
    }
}

/// A catch type that fails to resolve replaces the exception, which is then thrown at that handler.
fn baseline_handler(
    thread: &Thread,
    frame: RawFrame,
    linkage: &Linkage,
    code: &Baseline,
    exception: &mut Handle,
) -> Option<usize> {
    let mut pc = (frame.pc() - code.start()) as u32;
    let mut candidates = code.handlers.iter();
    // Bounded, since a handler may cover itself.
    let mut restarts = code.handlers.len();
    while let Some(entry) = candidates.find(|entry| entry.start < pc && pc <= entry.end) {
        let catch_type =
            (entry.catch_type != 0).then(|| linkage.method().version().resolve_class(thread, entry.catch_type));
        match catch_type {
            Some(Ok(class)) if !exception.is_instance_of(class) => {}
            None | Some(Ok(_)) => return Some(code.start() + entry.handler as usize),
            Some(Err(_)) => {
                *exception = thread.take_exception().unwrap_or(*exception);
                restarts = restarts.checked_sub(1)?;
                (pc, candidates) = (entry.handler + 1, code.handlers.iter());
            }
        }
    }
    None
}

fn clear_operand_stack(frame: RawFrame, code: &Baseline) {
    for slot in u32::from(code.frame.locals)..code.frame.slots() {
        // SAFETY: the frame is live and has this home.
        unsafe { frame.reference_cell(code.frame.rooted(slot)).store_unbarriered(ObjectRef::NULL) };
    }
}

/// The default handler. A monitor other than a synchronized method's own should have been released by now, and one that
/// was not turns the exception into an `IllegalMonitorStateException`.
fn release_monitors(thread: &Thread, frame: RawFrame, linkage: &Linkage, code: &Baseline, exception: &mut Handle) {
    for index in (0..u32::from(code.frame.monitors)).rev() {
        let cell = frame.reference_cell(code.frame.monitor(index));
        // SAFETY: the frame is live, and the collector keeps its homes current.
        let Some(monitor) = (unsafe { thread.handle(cell.load()) }) else { continue };
        // SAFETY: as above.
        unsafe { cell.store_unbarriered(ObjectRef::NULL) };
        let is_expected = index == 0 && linkage.method().flags().is_synchronized();
        if thread.unlock(monitor).is_ok() && !is_expected {
            let _ = thread.throw_without_message::<()>(&exceptions::ILLEGAL_MONITOR_STATE);
        }
        *exception = thread.take_exception().unwrap_or(*exception);
        thread.delete_local(monitor);
    }
}
