//! Calls of native methods that C implements. Such a method's entry cell leads to the stub for its signature, whose
//! frame is an [`Anchor`](crate::code::Anchor).

use std::mem::offset_of;

use dewar_classfile::Kind;
use dewar_heap::layout::REFERENCE_SIZE;
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, THREAD};
use dewar_host::sequences::{self, thread_field};
use dewar_x64::Gpr::*;
use dewar_x64::Size::{Byte, Dword, Qword, Word};
use dewar_x64::{AluOp, Assembler, Cond, Gpr, GprOrMem, Mem, Precision};
use smallvec::SmallVec;

use super::transitions::{self, TARGET, call_keeping_result, call_rust, stack_argument};
use super::{Stub, shared_stub};
use crate::code::shortcuts::Shortcuts;
use crate::code::stubs::stubs;
use crate::crossing::generator::{saved_float, saved_integer};
use crate::{Handle, Method, Thread, fatal, vm};

/// C preserves these three. The call's handles start where the thread's ended, with a synchronized method's monitor.
const HANDLES: Gpr = Rbx;
const OUTER_FLOOR: Gpr = R12;
const SHORTCUTS: Gpr = R14;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    arguments: SmallVec<[Kind; 16]>,
    result: Kind,
    is_static: bool,
    is_synchronized: bool,
}

/// The code for a native method that has its [`Shortcuts`].
pub(in crate::crossing) fn jni_stub(method: &'static Method) -> usize {
    let signature = Signature {
        arguments: method.argument_kinds().collect(),
        result: method.descriptor().result().kind(),
        is_static: method.is_static(),
        is_synchronized: method.flags().is_synchronized(),
    };
    shared_stub(Stub::Jni(signature)).unwrap_or_else(|| fatal("out of space for compiled code"))
}

fn handle_cell(index: usize) -> Mem {
    Mem::base(HANDLES, (index * REFERENCE_SIZE) as i32)
}

fn in_shortcuts(offset: usize) -> Mem {
    Mem::base(SHORTCUTS, offset as i32)
}

pub(super) fn assemble(asm: &mut Assembler, signature: &Signature) {
    let (top, floor) = (thread_field(Thread::HANDLES_TOP_OFFSET), thread_field(Thread::HANDLES_FLOOR_OFFSET));
    let [unprepared, prepared, returned, failed] = [(); 4].map(|()| asm.new_label());
    // The `JNIEnv *` comes first, and then a static method's class.
    let mut in_c = ArgumentAssigner { integers: 1 + usize::from(signature.is_static), ..ArgumentAssigner::default() };
    let mut in_java = ArgumentAssigner::default();
    let moves: Vec<_> =
        signature.arguments.iter().map(|&kind| (kind, in_java.assign(kind), in_c.assign(kind))).collect();

    transitions::open_anchor(asm, Some(Rax), 8 * in_c.stack_words as i32);
    asm.mov(Dword, SHORTCUTS, Mem::base(Rax, offset_of!(Method, extra) as i32));
    asm.mov(Qword, HANDLES, top);
    asm.mov(Qword, OUTER_FLOOR, floor);
    let own_cells = usize::from(signature.is_synchronized);
    let cells = move_arguments(asm, &moves, own_cells);
    asm.lea(Qword, Rdi, thread_field(Thread::JNI_ENV_OFFSET));
    if signature.is_static {
        asm.mov(Dword, Rsi, in_shortcuts(offset_of!(Shortcuts, mirror_cell)));
    }
    if signature.is_synchronized {
        // It is kept below the floor, where C cannot delete it.
        asm.mov(Dword, Rax, Mem::base(Rsi, 0));
        asm.store(Dword, handle_cell(0), Rax);
    }
    asm.lea(Qword, Rax, handle_cell(own_cells));
    asm.store(Qword, floor, Rax);
    asm.lea(Qword, Rax, handle_cell(cells));
    asm.store(Qword, top, Rax);
    transitions::control_word().leave_java(asm);
    asm.alu(AluOp::Cmp, Qword, Rax, thread_field(Thread::HANDLES_LIMIT_OFFSET));
    asm.jcc(Cond::AboveEqual, unprepared);
    asm.mov(Qword, TARGET, in_shortcuts(offset_of!(Shortcuts, c_function)));
    asm.test(Qword, TARGET, TARGET);
    asm.jcc(Cond::Equal, unprepared);
    if signature.is_synchronized {
        asm.mov(Dword, R10, handle_cell(0));
        sequences::lock(asm, R10, [R13, R14], unprepared);
    }

    asm.bind(prepared);
    transitions::call_target(asm, true);
    transitions::resume(asm);
    if signature.is_synchronized {
        release_monitor(asm);
    }
    asm.bind(returned);
    asm.store(Qword, top, HANDLES);
    asm.store(Qword, floor, OUTER_FLOOR);
    asm.alu_imm(AluOp::Cmp, Dword, thread_field(Thread::EXCEPTION_OFFSET), 0);
    asm.jcc(Cond::NotEqual, failed);
    convert_result(asm, signature.result);
    transitions::return_to_java(asm);

    asm.bind(failed);
    asm.mov_imm(Dword, Rax, stubs().failure as i64);
    asm.jmp_indirect(Rax);

    asm.bind(unprepared);
    let (integers, floats) = (&INTEGER_ARGUMENTS[..in_c.integers], &FLOAT_ARGUMENTS[..in_c.floats]);
    integers.iter().for_each(|&register| asm.store(Qword, saved_integer(register), register));
    floats.iter().for_each(|&register| asm.float_store(Precision::Double, saved_float(register), register));
    call_rust(asm, &[THREAD, HANDLES], prepare as _);
    integers.iter().for_each(|&register| asm.mov(Qword, register, saved_integer(register)));
    floats.iter().for_each(|&register| asm.float_mov(Precision::Double, register, saved_float(register)));
    asm.mov(Qword, TARGET, Rax);
    asm.test(Qword, Rax, Rax);
    asm.jcc(Cond::NotEqual, prepared);
    asm.jmp(returned);
}

fn release_monitor(asm: &mut Assembler) {
    let slow = asm.new_label();
    asm.mov(Qword, R13, Rax);
    asm.mov(Dword, R10, handle_cell(0));
    sequences::unlock(asm, R10, [Rcx, Rdx], slow);
    asm.mov(Qword, Rax, R13);
    let released = asm.skip();
    asm.bind(slow);
    asm.mov(Qword, Rax, R13);
    call_keeping_result(asm, &[THREAD, HANDLES], unlock as _);
    asm.land(released);
}

/// Each argument moves to a later place, so the last goes first. Returns how many handle cells are then in use.
fn move_arguments(
    asm: &mut Assembler,
    moves: &[(Kind, ArgumentLocation, ArgumentLocation)],
    mut cells: usize,
) -> usize {
    for &(kind, from, to) in moves.iter().rev() {
        let source = match from {
            ArgumentLocation::Integer(index) => GprOrMem::from(INTEGER_ARGUMENTS[index]),
            ArgumentLocation::Stack(index) => stack_argument(index).into(),
            ArgumentLocation::Float(_) => continue,
        };
        let register = if let ArgumentLocation::Integer(index) = to { INTEGER_ARGUMENTS[index] } else { R10 };
        if kind == Kind::Reference {
            asm.mov(Dword, Rax, source);
            asm.store(Dword, handle_cell(cells), Rax);
            asm.lea(Qword, register, handle_cell(cells));
            asm.test(Dword, Rax, Rax);
            asm.cmov(Cond::Equal, Qword, register, Rax);
            cells += 1;
        } else {
            asm.mov(Qword, register, source);
        }
        if let ArgumentLocation::Stack(index) = to {
            asm.store(Qword, Mem::base(Rsp, 8 * index as i32), register);
        }
    }
    cells
}

/// C leaves the upper bits of a narrow result undefined.
fn convert_result(asm: &mut Assembler, kind: Kind) {
    match kind {
        Kind::Boolean => {
            asm.test(Byte, Rax, Rax);
            asm.setcc(Cond::NotEqual, Rax);
            asm.movzx(Byte, Rax, Rax);
        }
        Kind::Byte => asm.movsx(Dword, Byte, Rax, Rax),
        Kind::Char => asm.movzx(Word, Rax, Rax),
        Kind::Short => asm.movsx(Dword, Word, Rax, Rax),
        Kind::Reference => {
            asm.test(Qword, Rax, Rax);
            let is_null = asm.skip_if(Cond::Equal);
            asm.mov(Dword, Rax, Mem::base(Rax, 0));
            asm.land(is_null);
        }
        _ => {}
    }
}

/// Finds the C function, and locks `monitor` if the method is synchronized. Returns the function, or 0 if it threw.
extern "C" fn prepare(thread: &Thread, monitor: Handle) -> usize {
    thread.check_room_for_handles();
    let method = thread.native_method();
    let found = method.c_function().map_or_else(|| thread.scope(|| (vm().embedder.find_native)(thread, method)), Ok);
    let Ok(function) = found else { return 0 };
    if method.flags().is_synchronized() {
        thread.lock(monitor);
    }
    function
}

extern "C" fn unlock(thread: &Thread, monitor: Handle) {
    // The stub looks for an exception next.
    let _ = thread.unlock(monitor);
}
