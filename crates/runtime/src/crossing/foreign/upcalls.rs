//! Calls from C to Java.
//!
//! C is given a thunk, which loads its [`Upcall`] and jumps to the stub for its signature. That lays the arguments out
//! as a [`MachineCall`]. Freed thunks are used again, so making them in a loop takes no more room as it goes.

use std::collections::{BTreeMap, VecDeque};
use std::mem::offset_of;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use dewar_host::abi::{ArgumentAssigner, ArgumentLocation};
use dewar_x64::Gpr::*;
use dewar_x64::Size::Qword;
use dewar_x64::{AluOp, Assembler, Gpr, Mem, Precision, Xmm};
use parking_lot::Mutex;

use super::{Stub, shared_stub};
use crate::code::adapters::ADAPTER_STUBS;
use crate::code::calls::MachineCall;
use crate::memory::code_space;
use crate::{CPlace, CSignature, Global, Handle, Thread, Thrown, fatal};

/// Holds the address of the [`Upcall`] on the way from a thunk to its stub.
const UPCALL: Gpr = R10;
const RETURN_BUFFER_BYTES: i32 = 32;

struct Upcall {
    stub: AtomicUsize,
    /// The cell of a global reference to the method handle; 0 once freed.
    target: AtomicUsize,
    attach: fn() -> &'static Thread,
}

/// Each by its address.
struct Thunks {
    used: BTreeMap<usize, (&'static Upcall, Global)>,
    free: VecDeque<(usize, &'static Upcall)>,
}

static THUNKS: Mutex<Thunks> = Mutex::new(Thunks { used: BTreeMap::new(), free: VecDeque::new() });

/// A C function that calls the method handle `target`, or `None` if there is no room. On a thread that is not attached
/// it first calls `attach`, which is the same for every stub and leaves the thread in native code.
pub fn upcall_stub(signature: CSignature, target: Handle, attach: fn() -> &'static Thread) -> Option<usize> {
    let (stub, target) = (shared_stub(Stub::Up(signature))?, Global::new(target));
    let mut thunks = THUNKS.lock();
    let (thunk, upcall) = thunks.free.pop_front().or_else(|| new_thunk(attach))?;
    upcall.stub.store(stub, Relaxed);
    upcall.target.store(target.handle().cell().address(), Release);
    thunks.used.insert(thunk, (upcall, target));
    Some(thunk)
}

/// Whether `thunk` was an [`upcall_stub`] in use.
pub fn free_upcall_stub(thunk: usize) -> bool {
    let mut thunks = THUNKS.lock();
    let Some((upcall, _target)) = thunks.used.remove(&thunk) else { return false };
    upcall.target.store(0, Release);
    thunks.free.push_back((thunk, upcall));
    true
}

fn new_thunk(attach: fn() -> &'static Thread) -> Option<(usize, &'static Upcall)> {
    let upcall = &*Box::leak(Box::new(Upcall { stub: AtomicUsize::new(0), target: AtomicUsize::new(0), attach }));
    let asm = &mut Assembler::new();
    asm.mov_imm(Qword, UPCALL, std::ptr::from_ref(upcall) as i64);
    asm.jmp_indirect(Mem::base(UPCALL, offset_of!(Upcall, stub) as i32));
    Some((code_space::BASELINE.try_install(asm.finish())?, upcall))
}

/// From `rsp` up, the frame holds the call, Java's stack arguments and the return buffer.
pub(super) fn assemble(asm: &mut Assembler, signature: &CSignature) {
    let in_call = |offset: usize| Mem::base(Rsp, offset as i32);
    let (integers, floats) = (offset_of!(MachineCall, integers), offset_of!(MachineCall, floats));
    let (stack, buffer) = (size_of::<MachineCall>(), Mem::base(Rbp, -RETURN_BUFFER_BYTES));
    asm.push(Rbp);
    asm.mov(Qword, Rbp, Rsp);
    asm.lea(Qword, Rsp, buffer.offset(-((stack + 8 * signature.arguments.len()) as i32)));
    asm.alu_imm(AluOp::And, Qword, Rsp, -16);

    // The method handle comes first.
    let mut assigner = ArgumentAssigner { integers: 1, ..ArgumentAssigner::default() };
    for &(kind, place) in &signature.arguments {
        let cell = in_call(match assigner.assign(kind) {
            ArgumentLocation::Integer(index) => integers + 8 * index,
            ArgumentLocation::Float(index) => floats + 8 * index,
            ArgumentLocation::Stack(index) => stack + 8 * index,
        });
        match place {
            CPlace::Stack(offset) => asm.mov(Qword, Rax, Mem::base(Rbp, 16 + offset)),
            CPlace::ReturnBuffer => asm.lea(Qword, Rax, buffer),
            register => {
                register.store(asm, cell);
                continue;
            }
        }
        asm.store(Qword, cell, Rax);
    }
    asm.lea(Qword, Rax, in_call(stack));
    asm.store(Qword, in_call(offset_of!(MachineCall, stack)), Rax);
    asm.store_imm(Qword, in_call(offset_of!(MachineCall, stack_words)), assigner.stack_words as i32);

    asm.mov(Qword, Rdi, UPCALL);
    asm.mov(Qword, Rsi, Rsp);
    asm.mov_imm(Qword, Rax, run as *const () as i64);
    asm.call_indirect(Rax);
    asm.mov(Qword, Rax, in_call(integers));
    asm.float_mov(Precision::Double, Xmm::Xmm0, in_call(floats));
    signature.buffered_results(buffer).for_each(|(register, cell)| register.load(asm, cell));
    asm.leave();
    asm.ret();
}

extern "C" fn run(upcall: &Upcall, call: &mut MachineCall) {
    let thread = Thread::current().unwrap_or_else(upcall.attach);
    if thread.is_running() {
        fatal("a function that was linked with Linker.Option.critical called back into Java");
    }
    thread.leave_native();
    // SAFETY: the cell is a global's until the stub is freed.
    let target = unsafe { Handle::from_cell(upcall.target.load(Acquire)) };
    let target = target.unwrap_or_else(|| fatal("native code called an upcall stub whose arena is closed"));
    call.integers[0] = target.raw().0.into();
    // The code of `invokeBasic` needs nothing of a method's record but the entry cell.
    call.method = &raw const ADAPTER_STUBS.invoke_basic as usize;
    // SAFETY: the stub laid out the arguments by the method handle's type.
    let run = || unsafe { call.run(thread) }.then_some(()).ok_or(Thrown);
    if thread.scope(|| thread.with_exception_aside(run)).is_err() {
        // The JDK's wrapper catches everything, so its own handler failed.
        let exception = thread.take_exception().expect("the call threw");
        fatal(format_args!("an upcall threw {}, which cannot pass through native code", exception.class()));
    }
    thread.enter_native();
}
