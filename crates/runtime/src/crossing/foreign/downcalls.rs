//! Calls from Java to C. `linkToNative` jumps to a stub, whose frame is an [`Anchor`](crate::code::Anchor).

use dewar_classfile::Kind;
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS};
use dewar_host::sequences::object_field;
use dewar_x64::Gpr::*;
use dewar_x64::Size::{Dword, Qword};
use dewar_x64::{AluOp, Assembler, Gpr, Mem, Precision};

use super::transitions::{self, TARGET, call_keeping_result, stack_argument};
use super::{Stub, shared_stub};
use crate::crossing::generator::{saved_float, saved_integer};
use crate::{CPlace, CSignature};

/// C preserves these two, and Java expects nothing of them.
const RETURN_BUFFER: Gpr = Rbx;
const CAPTURED_STATE: Gpr = R12;

/// The code for a `NativeEntryPoint`, or `None` if there is no room. During a critical call the thread counts as
/// running, so no object moves; only such a call may be given references.
pub fn downcall_stub(signature: CSignature, is_critical: bool) -> Option<usize> {
    shared_stub(Stub::Down { signature, is_critical })
}

pub(super) fn assemble(asm: &mut Assembler, signature: &CSignature, is_critical: bool) {
    let stack_ends = signature.arguments.iter().map(|argument| match argument.1 {
        CPlace::Stack(offset) => offset + 8,
        _ => 0,
    });

    transitions::open_anchor(asm, None, stack_ends.max().unwrap_or(0));
    move_arguments(asm, signature);
    transitions::control_word().leave_java(asm);
    transitions::call_target(asm, !is_critical);

    signature.buffered_results(Mem::base(RETURN_BUFFER, 0)).for_each(|(register, cell)| register.store(asm, cell));
    if signature.has(CPlace::CapturedState) {
        call_keeping_result(asm, &[CAPTURED_STATE], capture_errno as _);
    }
    if !is_critical {
        transitions::resume(asm);
    }
    transitions::return_to_java(asm);
}

/// Goes through the anchor, so that no move overwrites the source of another.
fn move_arguments(asm: &mut Assembler, signature: &CSignature) {
    let mut assigner = ArgumentAssigner::default();
    let mut spill = |kind| match assigner.assign(kind) {
        ArgumentLocation::Integer(index) => {
            asm.store(Qword, saved_integer(INTEGER_ARGUMENTS[index]), INTEGER_ARGUMENTS[index]);
            saved_integer(INTEGER_ARGUMENTS[index])
        }
        ArgumentLocation::Float(index) => {
            asm.float_store(Precision::Double, saved_float(FLOAT_ARGUMENTS[index]), FLOAT_ARGUMENTS[index]);
            saved_float(FLOAT_ARGUMENTS[index])
        }
        ArgumentLocation::Stack(index) => stack_argument(index),
    };
    let with_offset = |&(kind, _): &(Kind, _)| (spill(kind), (kind == Kind::Reference).then(|| spill(Kind::Long)));
    let sources: Vec<_> = signature.arguments.iter().map(with_offset).collect();

    for (&(kind, place), (source, offset)) in signature.arguments.iter().zip(sources) {
        let register = match place {
            CPlace::Float(_) => {
                place.load(asm, source);
                continue;
            }
            CPlace::Integer(number) => Gpr::ALL[usize::from(number)],
            CPlace::Stack(_) => R10,
            CPlace::Target => TARGET,
            CPlace::ReturnBuffer => RETURN_BUFFER,
            CPlace::CapturedState => CAPTURED_STATE,
        };
        match offset {
            Some(offset) => {
                asm.mov(Dword, register, source);
                asm.lea(Qword, register, object_field(register, 0));
                asm.alu(AluOp::Add, Qword, register, offset);
            }
            None => asm.movsx(Qword, if kind == Kind::Int { Dword } else { Qword }, register, source),
        }
        if let CPlace::Stack(offset) = place {
            asm.store(Qword, Mem::base(Rsp, offset), register);
        }
    }
}

unsafe extern "C" fn capture_errno(state: *mut i32) {
    // SAFETY: the JDK checked that the segment has room for an `int`.
    unsafe { state.write_unaligned(*libc::__errno_location()) }
}
