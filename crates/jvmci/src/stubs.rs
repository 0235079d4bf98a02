//! The stubs between compiled code and HotSpot's runtime, installed once.
//!
//! A stub finds its arguments in its caller's lowest frame words, leaves its result in the first of them, and keeps every
//! register. HotSpot is told where they are saved, so that it can move the objects that they refer to.

use std::ffi::CStr;

use dewar_host::abi::{Helper, REFERENCE_SHIFT, THREAD};
use dewar_host::sequences::{object_field, thread_field};
use dewar_host::{Abi, SCRATCH};
use dewar_x64::Gpr::{self, *};
use dewar_x64::Size::{Byte, Dword, Qword};
use dewar_x64::{AluOp, Assembler, Cond, Label, Mem, Precision, Scale, ShiftOp, Xmm};

use crate::config::Config;
use crate::java::Argument::{Bytes, Text, Words};
use crate::java::Java;
use crate::sequences::{call_address, class_address};
use crate::traps::{self, TRAP_KEY};

/// The return address and the saved `rbp`.
pub const LINK_BYTES: u32 = 16;

/// Word `n` of a frame holds register `n`, the SSE registers being 16 to 31. `rbp` is above them.
const FRAME_BYTES: i32 = 32 * 8;
/// A virtual thread may come back on another carrier, so the thread register is not among them.
const SAVED: [Gpr; 12] = [Rax, Rcx, Rdx, Rbx, Rsi, Rdi, R8, R9, R10, R11, R13, R14];

const THROWERS: [(Helper, &CStr); 6] = [
    (Helper::Throw, c""),
    (Helper::ThrowNullPointer, c"java/lang/NullPointerException"),
    (Helper::ThrowDivisionByZero, c"java/lang/ArithmeticException"),
    (Helper::ThrowIndexOutOfBounds, c"java/lang/ArrayIndexOutOfBoundsException"),
    (Helper::ThrowClassCast, c"java/lang/ClassCastException"),
    (Helper::ThrowArrayStore, c"java/lang/ArrayStoreException"),
];

/// Addresses.
pub struct Stubs {
    /// This and the next two give null if they fail.
    pub new_instance: i64,
    pub new_array: i64,
    pub new_multi_array: i64,
    pub lock: i64,
    pub unlock: i64,
    /// Sets the zero flag if the second class is among the first one's secondary supertypes.
    pub is_subtype: i64,
    pub log_reference: i64,
    /// Takes the 64-bit address of the card.
    pub enqueue_card: i64,
    pub trap: i64,
    /// Jumped to with the frame popped and the exception in `rax`.
    pub unwind: i64,
    /// Jumped to with the exception in `rax`, and the throwing call's return address both in `rdx` and pushed.
    pub find_handler: i64,
    throwers: [i64; THROWERS.len()],
}

impl Stubs {
    pub fn install(java: &Java, config: &Config, abi: &Abi) -> Stubs {
        let install = |name: &str, write: &dyn Fn(&mut Writer)| {
            let mut writer = Writer { asm: Assembler::new(), java, config, abi, safepoint: None };
            write(&mut writer);
            let description = describe(writer.safepoint);
            let name = format!("dewar_{name}");
            java.number("installStub", &[Text(name.as_bytes()), Bytes(writer.asm.finish()), Words(&description)])
        };
        Stubs {
            new_instance: install("new_instance", &|it| it.new_instance()),
            new_array: install("new_array", &|it| it.new_array()),
            new_multi_array: install("new_multi_array", &|it| it.new_multi_array()),
            lock: install("lock", &|it| it.lock()),
            unlock: install("unlock", &|it| it.unlock()),
            is_subtype: install("is_subtype", &|it| it.is_subtype()),
            log_reference: install("log_reference", &|it| it.log_reference()),
            enqueue_card: install("enqueue_card", &|it| it.enqueue_card()),
            trap: install("trap", &|it| it.trap()),
            unwind: install("unwind", &|it| it.unwind()),
            find_handler: install("find_handler", &|it| it.find_handler()),
            throwers: THROWERS.map(|(helper, class)| install(&format!("{helper:?}"), &|it| it.throw(helper, class))),
        }
    }

    /// Those that do not keep registers are the ones that throw.
    pub fn keeps_registers(&self, stub: i64) -> bool {
        !self.throwers.contains(&stub)
    }

    /// A stub that takes the helper's words, and throws at its caller.
    pub fn thrower(&self, helper: Helper) -> i64 {
        let index = THROWERS.iter().position(|row| row.0 == helper);
        self.throwers[index.unwrap_or_else(|| panic!("HotSpot has no helper {helper:?}"))]
    }
}

/// A stub in the format of [`install`](crate::install), given the offset and the target of its one safepoint.
fn describe(safepoint: Option<(u32, i64)>) -> Vec<i64> {
    let mut words = vec![i64::from(FRAME_BYTES) + i64::from(LINK_BYTES)];
    if let Some((pc, function)) = safepoint {
        let saved: Vec<i64> =
            SAVED.into_iter().map(|register| register as i64).chain(16..16 + SCRATCH as i64).collect();
        let (roots, objects, frames) = (0, 0, 0);
        words.extend([b'S'.into(), pc.into(), function, roots, saved.len() as i64]);
        words.extend(saved.into_iter().flat_map(|register| [register, register]));
        words.extend([objects, frames]);
    }
    words
}

struct Writer<'a> {
    asm: Assembler,
    java: &'a Java,
    config: &'a Config,
    abi: &'a Abi,
    /// The offset and the target of the call at which HotSpot may look at the frame.
    safepoint: Option<(u32, i64)>,
}

/// The caller's word, with the frame built.
fn argument(index: i32) -> Mem {
    Mem::base(Rsp, FRAME_BYTES + LINK_BYTES as i32 + 8 * index)
}

impl Writer<'_> {
    fn push_frame(&mut self) {
        self.asm.push(Rbp);
        if self.config.keeps_frame_pointer != 0 {
            self.asm.mov(Qword, Rbp, Rsp);
        }
        self.asm.alu_imm(AluOp::Sub, Qword, Rsp, FRAME_BYTES);
    }

    fn pop_frame(&mut self) {
        self.asm.alu_imm(AluOp::Add, Qword, Rsp, FRAME_BYTES);
        self.asm.pop(Rbp);
    }

    fn with_registers_saved(&mut self, body: impl FnOnce(&mut Self)) {
        let word = |number: u8| Mem::base(Rsp, 8 * i32::from(number));
        let floats = &Xmm::ALL[..SCRATCH as usize];
        self.push_frame();
        SAVED.into_iter().for_each(|register| self.asm.store(Qword, word(register as u8), register));
        floats
            .iter()
            .for_each(|&register| self.asm.float_store(Precision::Double, word(16 + register as u8), register));
        body(self);
        SAVED.into_iter().for_each(|register| self.asm.mov(Qword, register, word(register as u8)));
        floats.iter().for_each(|&register| self.asm.float_mov(Precision::Double, register, word(16 + register as u8)));
        self.pop_frame();
    }

    /// Returns unless `quick` jumps to the label that it is given. It has `rax`, `rcx` and `rdx`, and the first word.
    fn try_quickly(&mut self, quick: impl FnOnce(&mut Self, Mem, Label)) {
        let (borrowed, slow) = ([Rax, Rcx, Rdx], self.asm.new_label());
        borrowed.into_iter().for_each(|register| self.asm.push(register));
        quick(self, Mem::base(Rsp, 32), slow);
        borrowed.into_iter().rev().for_each(|register| self.asm.pop(register));
        self.asm.ret();
        self.asm.bind(slow);
        borrowed.into_iter().rev().for_each(|register| self.asm.pop(register));
    }

    /// Calls a function whose first argument is the thread, and which cannot reach a safepoint.
    fn call_leaf(&mut self, function: &str) {
        self.asm.mov(Qword, Rdi, THREAD);
        call_address(&mut self.asm, self.java.setting(function));
    }

    fn call_runtime(&mut self, function: &str) {
        self.asm.mov(Qword, Rdi, THREAD);
        self.asm.store(Qword, thread_field(self.config.last_java_sp), Rsp);
        self.safepoint = Some((self.asm.offset(), self.java.setting(function)));
        self.asm.mov_imm64_patchable(Rax, 0);
        self.asm.call_indirect(Rax);
        self.clear(self.config.last_java_sp);
        self.clear(self.config.last_java_pc);
    }

    fn jump_to(&mut self, address: i64) {
        let target = self.asm.new_label();
        self.asm.jmp_indirect(Mem::label(target));
        self.asm.bind(target);
        self.asm.data(&address.to_le_bytes());
    }

    fn clear(&mut self, field: i32) {
        self.asm.store_imm(Qword, thread_field(field), 0);
    }

    fn take(&mut self, dst: Gpr, field: i32) {
        self.asm.mov(Qword, dst, thread_field(field));
        self.clear(field);
    }

    fn load_object(&mut self, dst: Gpr, word: Mem) {
        self.asm.mov(Dword, dst, word);
        self.asm.shift_imm(ShiftOp::Shl, Qword, dst, REFERENCE_SHIFT);
    }

    /// Changes `rax`.
    fn load_class(&mut self, dst: Gpr, word: Mem) {
        self.asm.mov(Dword, Rax, word);
        class_address(&mut self.asm, self.abi, dst, Rax);
    }

    /// From a class and a length. `r8` is negative if any length is, which is left to the interpreter.
    fn call_allocator(&mut self, function: &str) {
        let (done, return_address) = (self.asm.new_label(), Mem::base(Rsp, 8 * Rsp as i32));
        self.load_class(Rsi, argument(0));
        self.asm.mov(Dword, Rdx, argument(1));
        self.asm.store_imm(Qword, argument(0), 0);
        self.asm.test(Dword, R8, R8);
        self.asm.jcc(Cond::Sign, done);
        self.asm.mov(Qword, Rax, argument(-1));
        self.asm.store(Qword, return_address, Rax);
        self.call_runtime(function);
        // To deliver an asynchronous exception, HotSpot leaves it pending and deoptimizes the caller. Any other
        // failure is one that the interpreter will meet again.
        self.asm.mov(Qword, Rax, argument(-1));
        self.asm.alu(AluOp::Cmp, Qword, Rax, return_address);
        let is_deoptimized = self.asm.skip_if(Cond::NotEqual);
        self.clear(self.config.pending_exception);
        self.asm.land(is_deoptimized);
        self.take(Rax, self.config.result);
        self.asm.shift_imm(ShiftOp::Shr, Qword, Rax, REFERENCE_SHIFT);
        self.asm.store(Qword, argument(0), Rax);
        self.asm.bind(done);
    }

    fn new_instance(&mut self) {
        self.with_registers_saved(|this| {
            this.asm.zero(R8);
            this.call_allocator("JVMCIRuntime::new_instance_or_null");
        });
        self.asm.ret();
    }

    fn new_array(&mut self) {
        self.with_registers_saved(|this| {
            this.asm.mov(Dword, R8, argument(1));
            this.call_allocator("JVMCIRuntime::new_array_or_null");
        });
        self.asm.ret();
    }

    fn new_multi_array(&mut self) {
        self.with_registers_saved(|this| {
            // HotSpot wants the lengths as an array of `int`.
            this.asm.lea(Qword, Rcx, argument(2));
            this.asm.zero(Rdx);
            this.asm.zero(R8);
            let next = this.asm.here();
            this.asm.mov(Dword, Rax, Mem::indexed(Rcx, Rdx, Scale::X8, 0));
            this.asm.store(Dword, Mem::indexed(Rcx, Rdx, Scale::X4, 0), Rax);
            this.asm.alu(AluOp::Or, Dword, R8, Rax);
            this.asm.alu_imm(AluOp::Add, Dword, Rdx, 1);
            this.asm.alu(AluOp::Cmp, Dword, Rdx, argument(1));
            this.asm.jcc(Cond::Less, next);
            this.call_allocator("JVMCIRuntime::new_multi_array_or_null");
        });
        self.asm.ret();
    }

    /// Leaves the object's monitor in `rcx` and this thread's id as an owner in `rdx`, if the lock is inflated.
    fn find_monitor(&mut self, object: Mem, otherwise: Label) {
        self.asm.mov(Dword, Rcx, object);
        self.asm.mov(Qword, Rcx, object_field(Rcx, 0));
        self.asm.test_imm(Byte, Rcx, self.config.inflated);
        self.asm.jcc(Cond::Equal, otherwise);
        self.asm.alu_imm(AluOp::Sub, Qword, Rcx, self.config.inflated);
        self.asm.mov(Qword, Rdx, thread_field(self.config.owner_id));
    }

    fn monitor_arguments(&mut self) {
        self.load_object(Rsi, argument(0));
        self.asm.lea(Qword, Rdx, argument(1));
    }

    fn lock(&mut self) {
        self.try_quickly(|this, object, slow| {
            this.find_monitor(object, slow);
            let (asm, config) = (&mut this.asm, this.config);
            asm.zero(Rax);
            asm.lock_cmpxchg(Qword, Mem::base(Rcx, config.monitor_owner), Rdx);
            let was_free = asm.skip_if(Cond::Equal);
            asm.alu(AluOp::Cmp, Qword, Rax, Rdx);
            asm.jcc(Cond::NotEqual, slow);
            asm.alu_imm(AluOp::Add, Qword, Mem::base(Rcx, config.monitor_recursions), 1);
            asm.land(was_free);
        });
        self.with_registers_saved(|this| {
            this.monitor_arguments();
            this.call_runtime("JVMCIRuntime::monitorenter");
        });
        self.asm.ret();
    }

    fn unlock(&mut self) {
        self.try_quickly(|this, object, slow| {
            this.find_monitor(object, slow);
            let (asm, config, field) = (&mut this.asm, this.config, |offset| Mem::base(Rcx, offset));
            let (release, done) = (asm.new_label(), asm.new_label());
            asm.alu(AluOp::Cmp, Qword, Rdx, field(config.monitor_owner));
            asm.jcc(Cond::NotEqual, slow);
            asm.alu_imm(AluOp::Cmp, Qword, field(config.monitor_recursions), 0);
            asm.jcc(Cond::Equal, release);
            asm.alu_imm(AluOp::Sub, Qword, field(config.monitor_recursions), 1);
            asm.jmp(done);
            asm.bind(release);
            asm.store_imm(Qword, field(config.monitor_owner), 0);
            asm.store_load_fence();
            // If threads wait and none is awake, HotSpot takes the monitor back to wake one.
            asm.alu_imm(AluOp::Cmp, Qword, field(config.monitor_entries), 0);
            asm.jcc(Cond::Equal, done);
            asm.alu_imm(AluOp::Cmp, Qword, field(config.monitor_successor), 0);
            asm.jcc(Cond::NotEqual, done);
            asm.store(Qword, thread_field(config.unlocked_monitor), Rcx);
            asm.jmp(slow);
            asm.bind(done);
        });
        self.with_registers_saved(|this| {
            this.monitor_arguments();
            this.call_leaf("JVMCIRuntime::monitorexit");
        });
        self.asm.ret();
    }

    fn is_subtype(&mut self) {
        self.try_quickly(|this, class, _| {
            this.load_class(Rcx, class);
            this.load_class(Rdx, class.offset(8));
            let (asm, config) = (&mut this.asm, this.config);
            asm.mov(Qword, Rcx, Mem::base(Rcx, config.secondaries));
            asm.mov(Dword, Rax, Mem::base(Rcx, config.list_length));
            let next = asm.here();
            asm.alu_imm(AluOp::Sub, Dword, Rax, 1);
            let exhausted = asm.skip_if(Cond::Sign);
            asm.alu(AluOp::Cmp, Qword, Rdx, Mem::indexed(Rcx, Rax, Scale::X8, config.list_data));
            asm.jcc(Cond::NotEqual, next);
            asm.land(exhausted);
        });
    }

    /// Adds `rax` to one of the thread's queues, which fill downward.
    fn enqueue(&mut self, [index, buffer]: [i32; 2], is_full: Label) {
        self.asm.mov(Qword, Rcx, thread_field(index));
        self.asm.alu_imm(AluOp::Sub, Qword, Rcx, 8);
        self.asm.jcc(Cond::Below, is_full);
        self.asm.store(Qword, thread_field(index), Rcx);
        self.asm.alu(AluOp::Add, Qword, Rcx, thread_field(buffer));
        self.asm.store(Qword, Mem::base(Rcx, 0), Rax);
    }

    fn log_reference(&mut self) {
        self.try_quickly(|this, reference, slow| {
            this.load_object(Rax, reference);
            let is_null = this.asm.skip_if(Cond::Equal);
            this.enqueue([this.config.log_index, this.config.log_buffer], slow);
            this.asm.land(is_null);
        });
        self.with_registers_saved(|this| {
            this.load_object(Rsi, argument(0));
            this.call_leaf("JVMCIRuntime::write_barrier_pre");
        });
        self.asm.ret();
    }

    fn enqueue_card(&mut self) {
        self.try_quickly(|this, card, slow| {
            this.asm.mov(Qword, Rax, card);
            // A refining thread that has cleaned the card must see the store.
            this.asm.store_load_fence();
            this.asm.alu_imm(AluOp::Cmp, Byte, Mem::base(Rax, 0), this.config.dirty_card);
            let is_dirty = this.asm.skip_if(Cond::Equal);
            this.asm.store_imm(Byte, Mem::base(Rax, 0), this.config.dirty_card);
            this.enqueue([this.config.cards_index, this.config.cards_buffer], slow);
            this.asm.land(is_dirty);
        });
        self.with_registers_saved(|this| {
            this.asm.mov(Qword, Rsi, argument(0));
            this.call_leaf("JVMCIRuntime::write_barrier_post");
        });
        self.asm.ret();
    }

    fn trap(&mut self) {
        self.with_registers_saved(|this| {
            this.asm.mov(Qword, Rax, argument(-1));
            this.asm.mov(Qword, Rdi, Mem::base(Rax, TRAP_KEY));
            call_address(&mut this.asm, traps::recorder(this.java) as *const () as i64);
            this.asm.store(Dword, thread_field(this.config.pending_deoptimization), Rax);
        });
        self.jump_to(self.config.uncommon_trap);
    }

    /// The caller's handler takes the exception in `rax`, and the return address in `rdx`.
    fn unwind(&mut self) {
        self.asm.mov(Qword, Rsi, Mem::base(Rsp, 0));
        self.asm.push(Rax);
        self.call_leaf("SharedRuntime::exception_handler_for_return_address");
        self.asm.mov(Qword, Rcx, Rax);
        self.asm.pop(Rax);
        self.asm.pop(Rdx);
        self.asm.jmp_indirect(Rcx);
    }

    /// No register is live at a call that can throw, so none is saved.
    fn find_handler(&mut self) {
        self.push_frame();
        self.asm.store(Qword, thread_field(self.config.exception), Rax);
        self.asm.store(Qword, thread_field(self.config.exception_pc), Rdx);
        self.call_runtime("JVMCIRuntime::exception_handler_for_pc");
        self.pop_frame();
        self.asm.pop(Rdx);
        self.asm.mov(Qword, Rcx, Rax);
        // Deoptimization takes the exception from the thread.
        self.asm.mov_imm(Qword, Rax, self.config.unpack_with_exception);
        self.asm.alu(AluOp::Cmp, Qword, Rcx, Rax);
        let deoptimizes = self.asm.skip_if(Cond::Equal);
        self.take(Rax, self.config.exception);
        self.clear(self.config.exception_pc);
        self.asm.land(deoptimizes);
        self.asm.jmp_indirect(Rcx);
    }

    fn throw(&mut self, helper: Helper, class: &CStr) {
        self.push_frame();
        if helper == Helper::Throw {
            self.load_object(Rax, argument(0));
        } else {
            let function = self.describe_exception(helper);
            self.asm.mov_imm(Qword, Rsi, class.as_ptr() as i64);
            self.call_runtime(function);
            self.take(Rax, self.config.pending_exception);
        }
        self.pop_frame();
        self.unwind();
    }

    /// Loads what the message is made from, and names the function that takes it.
    fn describe_exception(&mut self, helper: Helper) -> &'static str {
        if matches!(helper, Helper::ThrowClassCast | Helper::ThrowArrayStore) {
            self.asm.mov(Dword, Rdx, argument(0));
            self.load_class(Rdx, object_field(Rdx, self.abi.objects.class));
        }
        match helper {
            Helper::ThrowArrayStore => return "JVMCIRuntime::throw_klass_external_name_exception",
            Helper::ThrowClassCast => {
                self.load_class(Rcx, argument(1));
                return "JVMCIRuntime::throw_class_cast_exception";
            }
            Helper::ThrowDivisionByZero => self.asm.mov_imm(Qword, Rdx, c"/ by zero".as_ptr() as i64),
            Helper::ThrowIndexOutOfBounds => {
                self.asm.mov(Qword, Rdi, Rsp);
                self.asm.mov(Dword, Rsi, argument(0));
                self.asm.mov(Dword, Rdx, argument(1));
                call_address(&mut self.asm, describe_index as *const () as i64);
                self.asm.mov(Qword, Rdx, Rsp);
            }
            _ => self.asm.zero(Rdx),
        }
        "JVMCIRuntime::throw_and_post_jvmti_exception"
    }
}

/// `text` is the stub's frame, in which it saves nothing.
extern "C" fn describe_index(text: &mut [u8; FRAME_BYTES as usize], index: i32, length: i32) {
    use std::io::Write;
    let _ = write!(&mut text[..], "Index {index} out of bounds for length {length}\0");
}
