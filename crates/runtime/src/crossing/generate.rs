//! The machine code that joins compiled methods to each other and to Rust. It is assembled once, at start-up.

use std::mem::offset_of;

use dewar_host::abi::{self, FLOAT_ARGUMENTS, Helper, INTEGER_ARGUMENTS, Leaf, Stub, THREAD};
use dewar_host::baseline::{LINKAGE, METADATA};
use dewar_host::floats;
use dewar_host::sequences::{load_interface_table, object_field};
use dewar_x64::Gpr::*;
use dewar_x64::Size::{Byte, Dword, Qword};
use dewar_x64::{AluOp, Assembler, Cond, FloatUnit, Label, Mem, Precision, Scale, ShiftOp, Xmm};

use super::generator::{
    ControlWord, Generator, anchor_cell, helper_registers, in_anchor, in_transfer, load_java_mxcsr,
};
use super::helpers::{self, Internal};
use super::{first_call, leaves, links, native, unwind};
use crate::code::anchor::{Anchor, Transfer};
use crate::code::calls::MachineCall;
use crate::code::perf_map;
use crate::code::shortcuts::Shortcuts;
use crate::code::stubs::{
    CALLEE_SAVED, ENTRY_FRAME_ANCHOR, ENTRY_FRAME_CALL, ENTRY_FRAME_MXCSR, ENTRY_POINT_COUNT, STUBS, Stubs,
};
use crate::memory::{code_space, low};
use crate::{Crossing, Method, Owner, Thread, vm};

/// Of the method whose dispatch cell is in `rax`.
fn selector() -> Mem {
    Mem::base(Rax, offset_of!(Method, selector) as i32 - abi::method::DISPATCH)
}

impl Generator {
    fn helper(&mut self, crossing: Crossing, words: usize) -> Label {
        let start = self.asm.here();
        self.open_frame();
        self.asm.push_imm(words as i32);
        self.asm.push_imm(self.crossings.len() as i32);
        self.asm.jmp(self.helper);
        self.crossings.push(crossing);
        start
    }

    /// Comes after every [`Generator::helper`].
    fn shared_helper(&mut self) {
        let integers = helper_registers();
        let (words, native) = (in_anchor(offset_of!(Anchor, words)), in_anchor(offset_of!(Anchor, native)));
        self.asm.bind(self.helper);
        self.drop_anchor(&integers, &Xmm::ALL);
        self.asm.mov(Qword, Rcx, native);
        self.asm.store_imm(Qword, native, 0);
        self.asm.mov(Qword, Rsi, words);
        self.asm.lea(Qword, Rdx, Mem::base(Rbp, 16));
        self.asm.alu_imm(AluOp::And, Qword, Rsp, -16);
        self.asm.mov_imm(Qword, Rax, std::mem::take(&mut self.crossings).leak().as_ptr() as i64);
        self.asm.call_indirect(Mem::indexed(Rax, Rcx, Scale::X8, 0));
        self.fail_unless_true();
        self.restore(&integers, &Xmm::ALL);
        self.asm.ret();
    }

    fn failure(&mut self) {
        self.asm.bind(self.failure);
        self.asm.mov(Qword, Rdi, THREAD);
        self.call_rust(unwind::unwind as _);
        let asm = &mut self.asm;
        self.control_word.enter_java(asm);
        asm.mov(Qword, Rsp, in_transfer(offset_of!(Transfer, stack)));
        asm.mov(Qword, Rdi, Rsp);
        asm.mov(Qword, Rsi, in_transfer(offset_of!(Transfer, image)));
        asm.mov(Qword, Rcx, in_transfer(offset_of!(Transfer, image_words)));
        asm.test(Dword, Rcx, Rcx);
        let empty = asm.skip_if(Cond::Equal);
        asm.rep_movs(Qword);
        asm.land(empty);
        asm.mov(Qword, Rbp, in_transfer(offset_of!(Transfer, frame)));
        asm.mov(Qword, LINKAGE, Mem::base(Rbp, METADATA));
        asm.mov(Qword, Rax, in_transfer(offset_of!(Transfer, integer)));
        asm.float_mov(Precision::Double, Xmm::Xmm0, in_transfer(offset_of!(Transfer, float)));
        asm.jmp_indirect(in_transfer(offset_of!(Transfer, pc)));
    }

    /// Throws the exception in `eax` from optimized code to optimized code, or else leaves it to `general`.
    fn throw_directly(&mut self, general: Label) -> Label {
        let start = self.start();
        self.asm.mov(Dword, Rbx, Rax);
        self.asm.mov(Qword, R12, Rsp);
        self.asm.mov(Qword, Rdi, Mem::base(Rsp, 0));
        self.asm.mov(Qword, Rsi, Rbp);
        self.asm.alu_imm(AluOp::And, Qword, Rsp, -16);
        self.call_rust(unwind::find_landing as _);
        let asm = &mut self.asm;
        asm.mov(Qword, Rsp, R12);
        asm.mov(Qword, Rcx, Rax);
        asm.mov(Dword, Rax, Rbx);
        asm.test(Dword, Rcx, Rcx);
        asm.jcc(Cond::Equal, general);
        asm.mov(Dword, Rbx, Rcx);
        asm.shift_imm(ShiftOp::Shr, Qword, Rcx, 32);
        asm.mov(Qword, Rbp, Rdx);
        asm.alu(AluOp::Sub, Qword, Rdx, Rcx);
        asm.mov(Qword, Rsp, Rdx);
        asm.jmp_indirect(Rbx);
        start
    }

    /// Stands at a method's entry, and gives `function` the thread and what was in `rax`.
    fn intercept_call(&mut self, function: *const (), is_native: bool) -> Label {
        let start = self.start();
        self.open_frame();
        self.asm.push_imm(0);
        if is_native {
            self.asm.push(Rax)
        } else {
            self.asm.push_imm(0)
        }
        self.drop_anchor(&INTEGER_ARGUMENTS, &FLOAT_ARGUMENTS);
        self.asm.mov(Dword, Rsi, Rax);
        self.call_rust(function);
        start
    }

    /// `function` returns the entry cell with which to go on, or 0 if it threw.
    fn redirect(&mut self, function: extern "C" fn(&Thread, u32) -> u32) -> Label {
        let start = self.intercept_call(function as _, false);
        self.asm.mov(Dword, Rax, Rax);
        self.asm.test(Dword, Rax, Rax);
        self.asm.jcc(Cond::Equal, self.failure);
        self.restore(&INTEGER_ARGUMENTS, &FLOAT_ARGUMENTS);
        self.asm.jmp_indirect(Mem::base(Rax, 0));
        start
    }

    fn native_call(&mut self) -> Label {
        let start = self.intercept_call(native::call_native as _, true);
        self.fail_unless_true();
        self.restore(&[Rax], &[Xmm::Xmm0]);
        self.asm.ret();
        start
    }

    fn construct_object(&mut self, native_call: Label) -> Label {
        let start = self.start();
        self.asm.mov(Dword, Rbx, object_field(Rdi, abi::object::CLASS));
        self.asm.alu_imm(AluOp::Cmp, Byte, Mem::base(Rbx, abi::class::HAS_FINALIZER), 0);
        self.asm.jcc(Cond::NotEqual, native_call);
        self.asm.ret();
        start
    }

    fn attempt(&mut self) -> Label {
        let start = self.start();
        let asm = &mut self.asm;
        let shortcuts = Mem::base(Rax, offset_of!(Method, extra) as i32);
        asm.push(Rax);
        INTEGER_ARGUMENTS.iter().for_each(|&register| asm.push(register));
        asm.mov(Dword, Rbx, shortcuts);
        self.control_word.leave_java(asm);
        asm.call_indirect(Mem::base(Rbx, offset_of!(Shortcuts, attempt) as i32));
        self.control_word.enter_java(asm);
        asm.test(Dword, Rdx, Rdx);
        let declined = asm.skip_if(Cond::Equal);
        asm.alu_imm(AluOp::Add, Qword, Rsp, 8 * (INTEGER_ARGUMENTS.len() as i32 + 1));
        asm.ret();
        asm.land(declined);
        INTEGER_ARGUMENTS.iter().rev().for_each(|&register| asm.pop(register));
        asm.pop(Rax);
        asm.jmp_indirect(Mem::base(Rbx, offset_of!(Shortcuts, fallback) as i32));
        start
    }

    fn forward(&mut self) -> Label {
        let start = self.start();
        self.asm.mov(Dword, Rax, Mem::base(Rax, offset_of!(Method, extra) as i32));
        self.asm.mov(Dword, Rax, Mem::base(Rax, offset_of!(Shortcuts, successor) as i32));
        self.asm.jmp_indirect(Mem::base(Rax, 0));
        start
    }

    fn x87_leaf(&mut self) -> Label {
        let start = self.start();
        let asm = &mut self.asm;
        // Java keeps nothing in `rbx` across a call, so the return address can make way for the stack arguments.
        asm.pop(Rbx);
        asm.mov(Dword, Rax, Mem::base(Rax, offset_of!(Method, extra) as i32));
        self.control_word.leave_java(asm);
        asm.call_indirect(Mem::base(Rax, offset_of!(Shortcuts, attempt) as i32));
        self.control_word.enter_java(asm);
        asm.push(Rbx);
        asm.ret();
        start
    }

    /// What the thread record lists for `leaf` when floating point is on the x87 unit.
    fn x87_runtime_leaf(&mut self, leaf: Leaf) -> Label {
        let start = self.start();
        match leaf {
            Leaf::FloatRemainder => floats::x87_remainder(&mut self.asm, Precision::Single, Xmm::Xmm0, Xmm::Xmm1),
            Leaf::DoubleRemainder => floats::x87_remainder(&mut self.asm, Precision::Double, Xmm::Xmm0, Xmm::Xmm1),
            _ => {
                self.open_frame();
                self.control_word.leave_java(&mut self.asm);
                self.call_rust(leaves::function(leaf));
                self.control_word.enter_java(&mut self.asm);
                self.asm.leave();
            }
        }
        self.asm.ret();
        start
    }

    /// Its start, its call's return address, and its exit for exceptions.
    fn enter(&mut self) -> [Label; 3] {
        let start = self.start();
        self.open_frame();
        let asm = &mut self.asm;
        let in_call = |offset: usize| Mem::base(Rbx, offset as i32);
        let (integers, floats) = (in_call(offset_of!(MachineCall, integers)), in_call(offset_of!(MachineCall, floats)));
        CALLEE_SAVED.iter().for_each(|&register| asm.push(register));
        asm.mov(Qword, THREAD, Rdi);
        asm.push(anchor_cell());
        asm.push(Rsi);
        asm.push(Rsi);
        asm.store_mxcsr(Mem::base(Rbp, ENTRY_FRAME_MXCSR));
        load_java_mxcsr(asm);
        asm.mov(Qword, Rbx, Rsi);

        asm.mov(Qword, Rcx, in_call(offset_of!(MachineCall, stack_words)));
        asm.mov(Qword, Rsi, in_call(offset_of!(MachineCall, stack)));
        asm.imul_imm(Qword, Rax, Rcx, -8);
        asm.alu(AluOp::Add, Qword, Rsp, Rax);
        asm.alu_imm(AluOp::And, Qword, Rsp, -16);
        let copy = asm.here();
        asm.alu_imm(AluOp::Sub, Qword, Rcx, 1);
        let copied = asm.skip_if(Cond::Sign);
        asm.mov(Qword, Rax, Mem::indexed(Rsi, Rcx, Scale::X8, 0));
        asm.store(Qword, Mem::indexed(Rsp, Rcx, Scale::X8, 0), Rax);
        asm.jmp(copy);
        asm.land(copied);
        INTEGER_ARGUMENTS
            .iter()
            .zip(0..)
            .for_each(|(&register, index)| asm.mov(Qword, register, integers.offset(8 * index)));
        for (&register, index) in FLOAT_ARGUMENTS.iter().zip(0..) {
            asm.float_mov(Precision::Double, register, floats.offset(8 * index));
        }
        self.control_word.enter_java(asm);
        asm.mov(Qword, Rax, in_call(offset_of!(MachineCall, method)));
        asm.call_indirect(Mem::base(Rax, abi::method::ENTRY));

        let returned = asm.here();
        asm.mov(Qword, Rbx, Mem::base(Rbp, ENTRY_FRAME_CALL));
        asm.store(Qword, integers, Rax);
        asm.float_store(Precision::Double, floats, Xmm::Xmm0);
        asm.mov_imm(Dword, Rax, 1);
        let succeeded = asm.skip();
        let failed = asm.here();
        asm.zero(Rax);
        asm.land(succeeded);
        asm.load_mxcsr(Mem::base(Rbp, ENTRY_FRAME_MXCSR));
        self.control_word.leave_java(asm);
        asm.lea(Qword, Rsp, Mem::base(Rbp, ENTRY_FRAME_ANCHOR));
        asm.pop(anchor_cell());
        CALLEE_SAVED.iter().rev().for_each(|&register| asm.pop(register));
        asm.pop(Rbp);
        asm.ret();
        [start, returned, failed]
    }

    fn dispatch_directly(&mut self) -> Label {
        let start = self.start();
        self.asm.alu_imm(AluOp::Sub, Dword, Rax, abi::method::DISPATCH);
        self.asm.jmp_indirect(Mem::base(Rax, 0));
        start
    }

    fn dispatch_virtual(&mut self) -> Label {
        let start = self.start();
        self.asm.mov(Dword, Rbx, object_field(Rdi, abi::object::CLASS));
        self.asm.mov(Dword, Rax, selector());
        self.asm.mov(Dword, Rax, Mem::indexed(Rbx, Rax, Scale::X1, 0));
        self.asm.jmp_indirect(Mem::base(Rax, 0));
        start
    }

    /// Probes the receiver's `InterfaceTable`.
    fn dispatch_interface(&mut self) -> Label {
        let miss = self.redirect(links::select_interface_method);
        self.asm.align(64);
        let asm = &mut self.asm;
        let start = asm.here();
        load_interface_table(asm);
        let probe = asm.here();
        asm.alu(AluOp::And, Dword, R11, Mem::base(R10, 0));
        asm.mov(Qword, Rbx, Mem::indexed(R10, R11, Scale::X1, 8));
        asm.alu(AluOp::Cmp, Dword, Rbx, Rax);
        let other = asm.skip_if(Cond::NotEqual);
        asm.shift_imm(ShiftOp::Shr, Qword, Rbx, 32);
        asm.mov(Dword, Rax, Rbx);
        asm.jmp_indirect(Mem::base(Rbx, 0));
        asm.land(other);
        asm.alu_imm(AluOp::Add, Dword, R11, 8);
        asm.test(Dword, Rbx, Rbx);
        asm.jcc(Cond::NotEqual, probe);
        asm.jmp(miss);
        start
    }

    fn is_subtype(&mut self) -> Label {
        let start = self.start();
        let asm = &mut self.asm;
        asm.push(Rax);
        dewar_host::sequences::search_secondary_supertypes(asm, R10, R11, [Rax, R10]);
        asm.pop(Rax);
        asm.ret();
        start
    }

    fn replace_frame(&mut self) -> Label {
        let start = self.start();
        self.asm.leave();
        self.asm.mov(Qword, Rdi, in_transfer(offset_of!(Transfer, image)));
        self.asm.jmp_indirect(in_transfer(offset_of!(Transfer, pc)));
        start
    }

    /// Calls the `Deoptimize` helper with its own address as the return address.
    fn lazy_deoptimize(&mut self, deoptimize: Label) -> Label {
        let start = self.asm.here();
        self.asm.push(Rax);
        self.asm.lea(Qword, Rax, Mem::label(start));
        self.asm.xchg(Qword, Mem::base(Rsp, 0), Rax);
        self.asm.jmp(deoptimize);
        start
    }
}

pub(crate) fn generate_stubs() {
    STUBS.get_or_init(generate);
}

fn generate() -> Stubs {
    let mut asm = Assembler::new();
    let float_unit = vm().options.compiler.cpu.float_unit;
    let mut generator = Generator {
        control_word: ControlWord(float_unit),
        failure: asm.new_label(),
        helper: asm.new_label(),
        asm,
        crossings: Vec::new(),
    };
    let g = &mut generator;
    let helpers: Vec<_> =
        Helper::ALL.iter().map(|&helper| g.helper(helpers::crossing(helper), helper.words())).collect();
    let [null_fault, throw_at_caller, throw_null_at_caller, throw_stack_overflow] =
        [Internal::NullFault, Internal::ThrowAtCaller, Internal::ThrowNullAtCaller, Internal::ThrowStackOverflow]
            .map(|internal| g.helper(internal.crossing(), 0));
    let access_fault = g.helper(Internal::AccessFault.crossing(), 0);
    g.shared_helper();
    g.failure();
    let [enter, entry_return, entry_failure] = g.enter();
    let (first_call, resolver) = (g.redirect(first_call::prepare_entry), g.redirect(links::resolve_call));
    let (native_call, replace_frame) = (g.native_call(), g.replace_frame());
    let (directly, virtually, by_interface) = (g.dispatch_directly(), g.dispatch_virtual(), g.dispatch_interface());
    let (is_subtype, throw_directly) = (g.is_subtype(), g.throw_directly(throw_at_caller));
    let (forward, construct_object) = (g.forward(), g.construct_object(native_call));
    let lazy_deoptimize = g.lazy_deoptimize(helpers[Helper::Deoptimize as usize]);
    let continuation = g.continuation();
    let attempt = g.attempt();
    let x87_leaf = (float_unit == FloatUnit::X87).then(|| g.x87_leaf());
    let leaf_stubs: Vec<_> = Leaf::ALL.iter().map(|&leaf| x87_leaf.map(|_| g.x87_runtime_leaf(leaf))).collect();
    let after_leaf_callers = g.asm.here();

    let start = code_space::BASELINE.install(g.asm.finish());
    let address = |label| start + generator.asm.label_offset(label).expect("every label is bound") as usize;
    let routines = dewar_baseline::routines();
    let routines_start = code_space::BASELINE.install(&routines.bytes);
    perf_map::announce(start, routines_start + routines.bytes.len() - start, format_args!("[stubs and routines]"));

    let mut entry_points = [0; ENTRY_POINT_COUNT];
    let mut set = |offset: i32, address| entry_points[(offset - abi::thread::HELPERS) as usize / 8] = address;
    Helper::ALL.iter().zip(helpers).for_each(|(helper, label)| set(helper.offset(), address(label)));
    for (&leaf, stub) in Leaf::ALL.iter().zip(leaf_stubs) {
        set(leaf.offset(), stub.map_or(leaves::function(leaf) as usize, address));
    }
    for (offset, index) in routines.offsets.iter().zip(0..) {
        set(abi::thread::ROUTINES + 8 * index, routines_start + *offset as usize);
    }
    set(Stub::IsSubtype.offset(), address(is_subtype));
    set(Stub::ThrowAtCaller.offset(), address(throw_directly));
    set(Stub::ThrowStackOverflow.offset(), address(throw_stack_overflow));

    Stubs {
        enter: address(enter),
        entry_return: address(entry_return),
        entry_failure: address(entry_failure),
        first_call: address(first_call),
        native_call: address(native_call),
        failure: address(generator.failure),
        attempt: address(attempt),
        construct_object: address(construct_object),
        forward: address(forward),
        x87_leaf: x87_leaf.map(address),
        dispatch_directly: address(directly),
        dispatch_virtual: address(virtually),
        dispatch_interface: address(by_interface),
        resolver_cell: low::address_of(Owner::PERMANENT.allocate(address(resolver))),
        lazy_deoptimize: address(lazy_deoptimize),
        null_fault: address(null_fault),
        access_fault: address(access_fault),
        leaf_callers: address(attempt)..address(after_leaf_callers),
        throw_at_caller: address(throw_at_caller),
        throw_null_at_caller: address(throw_null_at_caller),
        replace_frame: address(replace_frame),
        continuation: continuation.bind(address),
        routines: routines_start..routines_start + routines.bytes.len() + 1,
        entry_points,
    }
}
