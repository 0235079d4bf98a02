//! Code as HotSpot wants it: entries, frames, calls, polls and traps.
//!
//! ```text
//! return address
//! caller's rbp
//! the real return address, while HotSpot has the frame marked for deoptimization
//! spill slots
//! outgoing arguments; the lowest two words also carry the arguments and results of stubs
//! ```

mod objects;

use dewar_classfile::Kind;
use dewar_host::abi::{Helper, Leaf};
use dewar_host::sequences::thread_field;
use dewar_host::{
    Abi, Arg, ClassId, CompiledCode, Host, MethodHints, MethodId, OsrSlot, Output, Routine, Sequence, Stored, Symbol,
    Target, Word,
};
use dewar_x64::Gpr::{self, *};
use dewar_x64::Size::{Byte, Dword, Qword};
use dewar_x64::{AluOp, Assembler, Cond, Mem, ShiftOp, ShortJump};

use crate::host::Compilation;
use crate::notes::Note;
use crate::sequences::{call_address, class_field};

/// The bytes that the interpreter's frame takes besides its locals and its stack.
const INTERPRETER_FRAME_BYTES: u32 = 128;

fn scratch_word(index: i32) -> Mem {
    Mem::base(Rsp, 8 * index)
}

fn pass_to_stub(out: &mut Output, arguments: &[Arg]) {
    (0..).zip(arguments).for_each(|(index, &word)| out.copy(Dword, Arg::Mem(scratch_word(index)), word));
}

impl Compilation<'_> {
    fn note(&self, out: &Output, note: Note) {
        self.notes.borrow_mut().push((out.asm.offset(), note));
    }

    fn jump_to(&self, out: &mut Output, address: i64) {
        self.note(out, Note::Transfer(address));
        out.asm.jmp_patchable();
    }

    /// Calls a stub that cannot reach a safepoint, with 32-bit arguments.
    fn call_quietly(&self, out: &mut Output, stub: i64, arguments: &[Arg]) {
        pass_to_stub(out, arguments);
        self.note(out, Note::Transfer(stub));
        out.asm.call_patchable();
    }

    fn call_stub(&self, out: &mut Output, stub: i64, arguments: &[Arg]) {
        pass_to_stub(out, arguments);
        self.note(out, Note::StubCall(stub));
        out.asm.call_patchable();
        out.safepoint();
    }

    fn trap(&self, out: &mut Output) {
        self.note(out, Note::Trap);
        out.asm.call_patchable();
        out.safepoint();
        out.asm.mov_imm64_patchable(Rax, 0);
    }

    /// If the stub failed, the interpreter tries again, and throws.
    fn allocate_in_stub(&self, out: &mut Output, stub: i64, arguments: &[Arg], dst: Gpr) {
        self.call_stub(out, stub, arguments);
        out.asm.alu_imm(AluOp::Cmp, Dword, scratch_word(0), 0);
        let succeeded = out.asm.skip_if(Cond::NotEqual);
        self.trap(out);
        out.asm.land(succeeded);
        out.asm.mov(Dword, dst, scratch_word(0));
    }

    /// Where an inline cache enters, with its data in `rax`.
    fn check_receiver(&self, out: &mut Output) {
        let config = &self.vm.config;
        self.note(out, Note::Mark(config.mark_checked_entry));
        out.asm.mov(Dword, R10, Mem::base(Rsi, self.vm.abi.objects.class));
        out.asm.alu(AluOp::Cmp, Dword, R10, Mem::base(Rax, config.cached_class));
        let hit = out.asm.skip_if(Cond::Equal);
        self.jump_to(out, config.cache_miss);
        out.align(16, 0);
        out.asm.land(hit);
    }

    /// HotSpot's other tiers call a static method while its class is being initialized, and leave it to the method to
    /// send other threads back to wait.
    fn await_initialization(&self, out: &mut Output, class: ClassId) {
        let (abi, state) = (&self.vm.abi, self.vm.abi.records.state);
        out.copy(Dword, Arg::Gpr(R10), Arg::Sym(Symbol::Class(class)));
        let field = class_field(&mut out.asm, abi, R10, state.offset, Rax);
        out.asm.alu_imm(AluOp::Cmp, Byte, field, state.bits.into());
        let is_done = out.asm.skip_if(Cond::Equal);
        let is_this_thread = self.skip_if_initializing(out, R10);
        self.jump_to(out, self.vm.config.wrong_method);
        out.asm.land(is_done);
        out.asm.land(is_this_thread);
    }

    fn skip_if_initializing(&self, out: &mut Output, class: Gpr) -> ShortJump {
        let initializer = class_field(&mut out.asm, &self.vm.abi, class, self.vm.config.initializer, Rax);
        out.asm.alu(AluOp::Cmp, Qword, R15, initializer);
        out.asm.skip_if(Cond::Equal)
    }

    /// The most stack that the interpreter's frames can take in place of this one.
    fn deoptimized_bytes(&self, code: &CompiledCode) -> u32 {
        let mut depths: Vec<u32> = Vec::with_capacity(code.positions.len());
        for position in &code.positions {
            let slots =
                self.method(position.method).code.map_or(0, |it| u32::from(it.max_locals) + u32::from(it.max_stack));
            depths.push(
                position.caller.map_or(0, |caller| depths[caller as usize]) + 8 * slots + INTERPRETER_FRAME_BYTES,
            );
        }
        depths.into_iter().max().unwrap_or_default()
    }

    fn pop_frame(&self, out: &mut Output) {
        out.asm.alu_imm(AluOp::Add, Qword, Rsp, out.frame_size as i32);
        out.asm.pop(Rbp);
    }

    fn leave(&self, out: &mut Output) {
        let config = &self.vm.config;
        self.pop_frame(out);
        if matches!(self.notes.borrow().first(), Some((_, Note::ChecksReservedStack))) {
            out.asm.alu(AluOp::Cmp, Qword, Rsp, thread_field(config.reserved_activation));
            let unused = out.asm.skip_if(Cond::Below);
            out.asm.push(Rax);
            out.asm.mov(Qword, Rdi, R15);
            call_address(&mut out.asm, config.guard_reserved_stack);
            out.asm.pop(Rax);
            self.jump_to(out, config.throw_delayed_overflow);
            out.asm.land(unused);
        }
        self.note(out, Note::Mark(config.mark_return_poll));
        let poll = out.asm.here();
        out.asm.alu(AluOp::Cmp, Qword, Rsp, thread_field(config.poll_word));
        let is_wanted = out.asm.skip_if(Cond::Above);
        out.asm.ret();
        out.asm.land(is_wanted);
        out.asm.lea(Qword, R10, Mem::label(poll));
        out.asm.store(Qword, thread_field(config.saved_exception_pc), R10);
        self.jump_to(out, config.return_poll);
    }

    fn call(&self, out: &mut Output, method: MethodId, dispatch: bool) {
        /// `nop [rax + rax + 0]`, in which HotSpot keeps where the call's code and stack map are.
        const POST_CALL_NOP: [u8; 8] = [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
        const MOV_IMM64_BYTES: u32 = 10;
        let config = &self.vm.config;
        // HotSpot rewrites the displacement while the code runs. It follows the opcode, and an inline cache's `mov`.
        out.align(4, 1 + if dispatch { MOV_IMM64_BYTES } else { 0 });
        if dispatch {
            self.note(out, Note::Mark(config.mark_cached_call));
            out.asm.mov_imm64_patchable(Rax, u64::MAX);
        } else {
            let is_static = self.method(method).flags.is_static();
            self.note(out, Note::Mark(if is_static { config.mark_static_call } else { config.mark_direct_call }));
        }
        self.note(out, Note::JavaCall { method, is_direct: !dispatch });
        out.asm.call_patchable();
        out.safepoint();
        out.asm.data(&POST_CALL_NOP);
    }

    /// The words are in place, and no register holds anything.
    fn call_helper(&self, out: &mut Output, helper: Helper) {
        let stubs = &self.vm.stubs;
        match helper {
            Helper::NewInstance => self.allocate_in_stub(out, stubs.new_instance, &[], Rax),
            Helper::NewArray => self.allocate_in_stub(out, stubs.new_array, &[], Rax),
            Helper::NewMultiArray => self.allocate_in_stub(out, stubs.new_multi_array, &[], Rax),
            // JVMCI has no call for this. The interpreter starts the initializer, or waits for another thread's.
            Helper::Initialize => {
                out.asm.mov(Dword, Rcx, scratch_word(0));
                let is_this_thread = self.skip_if_initializing(out, Rcx);
                self.trap(out);
                out.asm.land(is_this_thread);
            }
            _ => self.call_stub(out, stubs.thrower(helper), &[]),
        }
    }

    fn call_leaf(&self, asm: &mut Assembler, leaf: Leaf) {
        if leaf == Leaf::CopyReferences {
            // HotSpot's stub takes the source first, and counts elements.
            asm.xchg(Qword, Rdi, Rsi);
            asm.shift_imm(ShiftOp::Shr, Qword, Rdx, Kind::Reference.size().ilog2() as u8);
            return call_address(asm, self.vm.config.copy_references);
        }
        call_address(asm, dewar_leaves::function(leaf).expect("only the listed leaves are called") as i64);
    }
}

impl Target for Compilation<'_> {
    fn abi(&self) -> &Abi {
        &self.vm.abi
    }

    fn prologue(&self, out: &mut Output, code: &CompiledCode) {
        let config = &self.vm.config;
        self.notes.borrow_mut().clear();
        if code.positions.iter().any(|at| self.method(at.method).hints.contains(MethodHints::RESERVED_STACK)) {
            self.note(out, Note::ChecksReservedStack);
        }
        let (method, is_loop) = (self.method(self.request.method), self.request.osr_bci.is_some());
        if is_loop {
            self.note(out, Note::Mark(config.mark_osr_entry));
        } else if !method.flags.is_static() {
            self.check_receiver(out);
        }
        self.note(out, Note::Mark(config.mark_entry));
        // The first store is also long enough for the jump with which HotSpot retires the code.
        for page in 0..=code.frame_size.max(self.deoptimized_bytes(code)) / config.page_bytes {
            out.asm.store(Dword, Mem::base(Rsp, -(((config.shadow_pages + page) * config.page_bytes) as i32)), Rax);
        }
        if !is_loop && method.flags.is_static() && !self.is_initialized(method.holder) {
            self.await_initialization(out, method.holder);
        }
        out.asm.push(Rbp);
        if config.keeps_frame_pointer != 0 {
            out.asm.mov(Qword, Rbp, Rsp);
        }
        out.asm.alu_imm(AluOp::Sub, Qword, Rsp, code.frame_size as i32);
        self.note(out, Note::Mark(config.mark_frame_complete));

        out.align(4, 0);
        self.note(out, Note::Mark(config.mark_entry_barrier));
        out.with_slow_path(Sequence::CheckStack, |out, slow| {
            out.asm.alu_imm32_patchable(AluOp::Cmp, Dword, thread_field(config.entry_guard), 0);
            out.jump(Some(Cond::NotEqual), slow);
        });
    }

    fn emit(&self, out: &mut Output, sequence: Sequence) {
        match sequence {
            Sequence::LoadObject { dst, object } => {
                self.note(out, Note::Object(object));
                out.copy(Dword, dst, Arg::Sym(Symbol::ObjectCell(object)));
            }
            Sequence::Poll { temp: Some(page) } => {
                out.asm.mov(Qword, page, thread_field(self.vm.config.poll_page));
                self.note(out, Note::Mark(self.vm.config.mark_poll));
                self.note(out, Note::Poll);
                out.safepoint();
                out.asm.test(Dword, Mem::base(page, 0), Rax);
            }
            Sequence::Call { method: Arg::Sym(Symbol::Method(method)), dispatch } => self.call(out, method, dispatch),
            Sequence::Helper { helper, .. } => self.call_helper(out, helper),
            Sequence::Leaf(leaf) => self.call_leaf(&mut out.asm, leaf),
            Sequence::Routine(routine) => call_address(&mut out.asm, self.vm.routines.address(routine)),
            Sequence::MayFault { trap } => self.note(out, Note::Access(trap)),
            Sequence::Deoptimize => self.trap(out),
            Sequence::Return => self.leave(out),
            Sequence::Unwind => {
                self.pop_frame(out);
                self.jump_to(out, self.vm.stubs.unwind);
            }
            _ => self.object_sequence(out, sequence),
        }
    }

    fn slow_path(&self, out: &mut Output, sequence: Sequence) {
        match sequence {
            Sequence::CheckStack => self.call_quietly(out, self.vm.config.entry_barrier, &[]),
            _ => self.object_slow_path(out, sequence),
        }
    }

    fn finish(&self, out: &mut Output) {
        let config = &self.vm.config;
        self.note(out, Note::Unwind);
        self.emit(out, Sequence::Unwind);

        // The stub is to look as if the throwing call had called it.
        self.note(out, Note::Mark(config.mark_exception_entry));
        out.asm.push(Rdx);
        self.jump_to(out, self.vm.stubs.find_handler);

        // HotSpot wants this entry's own address pushed, with every register as it was.
        self.note(out, Note::Mark(config.mark_deopt_entry));
        self.note(out, Note::Mark(config.mark_handle_deopt_entry));
        let (start, next) = (out.asm.offset(), out.asm.new_label());
        out.asm.call(next);
        out.asm.bind(next);
        out.asm.alu_imm(AluOp::Sub, Qword, Mem::base(Rsp, 0), (out.asm.offset() - start) as i32);
        self.jump_to(out, config.unpack);

        for (_, note) in self.notes.borrow_mut().iter_mut() {
            if let Note::Access(trap) = *note {
                *note = Note::Fault { trap: out.asm.label_offset(trap).expect("the traps are in place") };
            }
        }
    }

    /// The locals come last first, and then a lock word and an object for each monitor, innermost first.
    fn osr_word(&self, slot: OsrSlot, locals: u32) -> Word {
        let (index, kind) = match slot {
            OsrSlot::Local(local, kind) => (locals - local - kind.slots() as u32, kind),
            OsrSlot::Monitor { index, held } => (locals + 2 * (held - index) - 1, Kind::Reference),
        };
        Word { offset: 8 * index as i32, stored: if kind.is_reference() { Stored::Address } else { Stored::Direct } }
    }

    fn routine(&self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<Routine> {
        self.vm.routines.find(class, name, descriptor)
    }

    fn thread_field_names(&self) -> Vec<(i32, String)> {
        let config = &self.vm.config;
        let words = [
            (config.poll_word, "poll"),
            (config.poll_page, "poll page"),
            (config.entry_guard, "entry barrier"),
            (config.tlab_top, "allocation top"),
            (config.tlab_end, "allocation end"),
            (config.lock_top, "lock stack top"),
            (config.is_marking, "is marking"),
            (self.vm.abi.current_thread.offset, "current thread"),
        ];
        words.map(|(offset, name)| (offset, name.into())).into()
    }
}
