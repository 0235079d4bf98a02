//! The code of `invokeBasic` and `linkTo*`: each finds a method through its arguments and jumps to it.

use std::mem::offset_of;
use std::sync::LazyLock;

use dewar_host::abi::{INTEGER_ARGUMENTS, method};
use dewar_host::sequences::object_field;
use dewar_x64::Gpr::*;
use dewar_x64::Size::{Dword, Qword};
use dewar_x64::{AluOp, Assembler, Cond, Gpr, Mem, Scale};

use super::stubs::stubs;
use crate::Method;
use crate::fields::{DOWNCALL_STUB, LAMBDA_FORM_ENTRY, MEMBER_NAME_METHOD, METHOD_HANDLE_FORM, RESOLVED_METHOD_TARGET};
use crate::memory::code_space;

pub(crate) struct AdapterStubs {
    pub invoke_basic: usize,
    pub link_to_static: usize,
    pub link_to_special: usize,
    pub link_to_virtual: usize,
}

/// Made at first use, since they hold the offsets of fields of `java.lang.invoke`.
pub(crate) static ADAPTER_STUBS: LazyLock<AdapterStubs> = LazyLock::new(|| AdapterStubs {
    invoke_basic: install(false, method::ENTRY, |asm| {
        follow(asm, Rdi, METHOD_HANDLE_FORM.offset());
        follow(asm, Rax, LAMBDA_FORM_ENTRY.offset());
    }),
    link_to_static: install(false, method::ENTRY, load_last_argument),
    link_to_special: install(true, method::ENTRY, load_last_argument),
    link_to_virtual: install(true, method::DISPATCH, load_last_argument),
});

/// Jumps to the downcall stub of the `NativeEntryPoint`, whose class most programs never load.
pub(crate) static LINK_TO_NATIVE: LazyLock<usize> = LazyLock::new(|| {
    let asm = &mut Assembler::new();
    load_last_argument(asm);
    asm.jmp_indirect(object_field(Rax, DOWNCALL_STUB.offset() as i32));
    code_space::BASELINE.install(asm.finish())
});

fn follow(asm: &mut Assembler, object: Gpr, offset: usize) {
    asm.mov(Dword, Rax, object_field(object, offset as i32));
}

/// The method's selector counts the argument registers, then the stack's words.
fn load_last_argument(asm: &mut Assembler) {
    let registers = INTEGER_ARGUMENTS.len() as i32;
    asm.mov(Dword, Rax, Mem::base(Rax, offset_of!(Method, selector) as i32));
    // The registers go in the red zone, just below the return address, which a stack argument's index then skips.
    for (&register, index) in INTEGER_ARGUMENTS.iter().zip(0..) {
        asm.store(Qword, Mem::base(Rsp, 8 * (index - registers)), register);
    }
    asm.alu_imm(AluOp::Cmp, Dword, Rax, registers);
    asm.alu_imm(AluOp::Sbb, Dword, Rax, -1);
    asm.mov(Dword, Rax, Mem::indexed(Rsp, Rax, Scale::X8, -8 * registers));
}

/// `load_member_name` leaves the target's `MemberName` in `eax`.
fn install(checks_receiver: bool, cell: i32, load_member_name: impl FnOnce(&mut Assembler)) -> usize {
    let asm = &mut Assembler::new();
    if checks_receiver {
        asm.test(Dword, Rdi, Rdi);
        let present = asm.skip_if(Cond::NotEqual);
        asm.mov_imm(Dword, Rax, stubs().throw_null_at_caller as i64);
        asm.jmp_indirect(Rax);
        asm.land(present);
    }
    load_member_name(asm);
    follow(asm, Rax, MEMBER_NAME_METHOD.offset());
    follow(asm, Rax, RESOLVED_METHOD_TARGET.offset());
    asm.alu_imm(AluOp::Add, Dword, Rax, cell);
    asm.jmp_indirect(Mem::base(Rax, 0));
    code_space::BASELINE.install(asm.finish())
}
