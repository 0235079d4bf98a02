//! The prologue, local variables and returns.

use dewar_classfile::{ClassFile, Code, Kind, Member, MethodDescriptor};
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, FLOAT_ARGUMENTS, Helper, INTEGER_ARGUMENTS, method, thread};
use dewar_host::baseline::{CALL_WEIGHT, LINKAGE, PROLOGUE_BCI, linkage};
use dewar_host::sequences::{call_helper_with, check_large_frame, load_extended, thread_field};
use dewar_x64::{AluOp, Cond, Gpr, Mem, Size, UnaryOp, Xmm};

use crate::Compiler;
use crate::routines::{OBJECT, Routine};
use crate::stack::{Place, Value, size_of_kind};

/// What is known of the method and of its locals.
#[derive(Default)]
pub(crate) struct MethodFacts {
    result: Option<Kind>,
    is_synchronized: bool,
    /// For each local, whether its rooted home is ever used.
    holds_reference: Vec<bool>,
    /// Of the first 64 locals, those that are not null here, and those that never are.
    non_null: u64,
    never_null: u64,
}

fn local_bit(local: u32) -> u64 {
    1u64.checked_shl(local).unwrap_or(0)
}

impl MethodFacts {
    pub fn reset(&mut self, method: &Member, code: &Code<'_>) {
        self.is_synchronized = method.flags.is_synchronized();
        self.holds_reference.clear();
        self.holds_reference.resize(code.max_locals.into(), false);
        self.never_null = (!method.flags.is_static()).into();
    }

    #[inline]
    pub fn note_store(&mut self, kind: Kind, local: u16) {
        if kind == Kind::Reference {
            self.never_null &= !local_bit(local.into());
            self.note_reference(local.into());
        }
    }

    #[inline]
    fn note_reference(&mut self, local: u32) {
        if let Some(holds_reference) = self.holds_reference.get_mut(local as usize) {
            *holds_reference = true;
        }
    }

    pub fn start_block(&mut self) {
        self.non_null = self.never_null;
    }
}

impl Compiler {
    pub(crate) fn prologue(&mut self, class: &ClassFile<'_>, method: &Member) {
        self.build_frame();
        self.store_arguments(MethodDescriptor(class.utf8(method.descriptor)), !method.flags.is_static());
        self.method.start_block();

        self.bci = PROLOGUE_BCI;
        self.record_site();
        let quiet = if self.mode.is_uninterruptible {
            self.asm.alu(AluOp::Cmp, Size::Qword, Gpr::Rsp, thread_field(thread::STACK_LIMIT));
            self.asm.skip_if(Cond::AboveEqual)
        } else {
            self.asm.alu(AluOp::Cmp, Size::Qword, Gpr::Rsp, thread_field(thread::POLL));
            let polled = self.asm.skip_if(Cond::Below);
            self.asm.alu_imm(AluOp::Sub, Size::Dword, Mem::base(LINKAGE, linkage::COUNTER), CALL_WEIGHT);
            let quiet = self.asm.skip_if(Cond::NoSign);
            self.asm.land(polled);
            quiet
        };
        call_helper_with(&mut self.asm, Helper::Enter, &[], Some(Gpr::Rax));
        self.asm.land(quiet);
        if self.resumable {
            self.record_entry();
        }

        self.bci = 0;
        if self.method.is_synchronized {
            let mirror = Mem::base(LINKAGE, linkage::MIRROR);
            self.asm.mov(
                Size::Dword,
                OBJECT,
                if method.flags.is_static() { mirror } else { self.home(Kind::Reference, 0) },
            );
            self.tables.start_instruction();
            self.call_routine(Routine::LockMethod);
        }
        self.tables.end_prologue();
    }

    fn build_frame(&mut self) {
        const MOST_PUSHES: u32 = 32;
        let asm = &mut self.asm;
        check_large_frame(asm, self.frame.size());
        asm.push(Gpr::Rbp);
        asm.mov(Size::Qword, Gpr::Rbp, Gpr::Rsp);
        asm.mov(Size::Dword, LINKAGE, Mem::base(Gpr::Rax, method::LINKAGE));
        asm.push(LINKAGE);

        // A one-byte push zeroes two rooted homes.
        let words = self.frame.size() / 8 - 1;
        let rooted_words = self.frame.rooted_count().div_ceil(2);
        let pushes = if words - rooted_words < 3 { words } else { rooted_words };
        if rooted_words > 0 {
            asm.zero(Gpr::Rax);
        }
        if pushes <= MOST_PUSHES {
            (0..pushes).for_each(|_| asm.push(Gpr::Rax));
        } else {
            asm.mov_imm(Size::Dword, Gpr::R10, pushes.into());
            let again = asm.here();
            asm.push(Gpr::Rax);
            asm.unary(UnaryOp::Dec, Size::Dword, Gpr::R10);
            asm.jcc(Cond::NotEqual, again);
        }
        if words > pushes {
            asm.alu_imm(AluOp::Sub, Size::Qword, Gpr::Rsp, 8 * (words - pushes) as i32);
        }
    }

    fn store_arguments(&mut self, descriptor: MethodDescriptor<'_>, has_receiver: bool) {
        let mut assigner = ArgumentAssigner::default();
        let mut parameters = descriptor.parameters();
        let receiver = has_receiver.then_some(Kind::Reference);
        let mut local = 0;
        for kind in receiver.into_iter().chain(parameters.by_ref().map(|parameter| parameter.kind().on_stack())) {
            let place = match assigner.assign(kind) {
                ArgumentLocation::Integer(index) => Place::Gpr(INTEGER_ARGUMENTS[index]),
                ArgumentLocation::Float(index) => Place::Xmm(FLOAT_ARGUMENTS[index]),
                ArgumentLocation::Stack(index) => {
                    self.asm.mov(size_of_kind(kind), Gpr::Rax, Mem::base(Gpr::Rbp, 16 + 8 * index as i32));
                    Place::Gpr(Gpr::Rax)
                }
            };
            self.store(self.home(kind, local), size_of_kind(kind), Value::new(kind, place));
            if kind == Kind::Reference {
                self.method.note_reference(local);
            }
            local += kind.slots() as u32;
        }
        if local > self.frame.locals.into() {
            self.fail("the arguments do not fit the locals");
        }
        self.method.result = Some(parameters.result().kind());
    }

    #[inline]
    pub(crate) fn check_local(&mut self, kind: Kind, local: u16) -> u32 {
        if usize::from(local) + kind.slots() > self.frame.locals.into() {
            self.fail("no such local");
        }
        local.into()
    }

    #[inline]
    pub(crate) fn load_local(&mut self, kind: Kind, local: u16) {
        let slot = self.check_local(kind, local);
        let non_null = kind == Kind::Reference && self.method.non_null & local_bit(slot) != 0;
        self.push(Value { non_null, ..Value::new(kind, Place::Slot(slot)) });
    }

    pub(crate) fn store_local(&mut self, mut kind: Kind, local: u16) {
        if kind == Kind::Reference && self.stack.top().kind == Kind::Int {
            self.subroutines.note_return_address(local);
            kind = Kind::Int;
        }
        let slot = self.check_local(kind, local);
        let value = self.pop(kind);
        self.spill_aliases(kind, slot);
        self.store(self.home(kind, slot), value.size(), value);
        if kind == Kind::Reference {
            self.method.non_null &= !local_bit(slot);
            self.method.non_null |= if value.non_null { local_bit(slot) } else { 0 };
            return;
        }
        for overwritten in slot..slot + kind.slots() as u32 {
            if self.method.holds_reference.get(overwritten as usize) == Some(&true) {
                self.zero_rooted_home(overwritten);
            }
        }
    }

    pub(crate) fn increment_local(&mut self, local: u16, delta: i16) {
        let slot = self.check_local(Kind::Int, local);
        self.spill_aliases(Kind::Int, slot);
        self.asm.alu_imm(AluOp::Add, Size::Dword, self.home(Kind::Int, slot), delta.into());
    }

    /// Saves the stack's values that name a local about to change.
    #[inline]
    fn spill_aliases(&mut self, kind: Kind, changed: u32) {
        self.spill_where(|value| match value.place {
            Place::Slot(slot) => slot < changed + kind.slots() as u32 && changed < slot + value.kind.slots() as u32,
            _ => false,
        });
    }

    /// Notes that the code so far has faulted if `value` was null.
    #[inline]
    pub(crate) fn note_non_null(&mut self, value: Value) {
        match value.place {
            Place::Slot(slot) if slot < self.frame.locals.into() => self.method.non_null |= local_bit(slot),
            _ => {}
        }
    }

    pub(crate) fn method_return(&mut self, kind: Kind) {
        if self.method.is_synchronized {
            self.claim(Gpr::Rax);
            self.call_routine(Routine::UnlockMethod);
        }
        if self.frame.monitors > self.method.is_synchronized.into() {
            self.claim(Gpr::Rax);
            self.asm.mov_imm(Size::Dword, Gpr::Rax, self.frame.monitors.into());
            self.call_routine(Routine::CheckReleased);
        }
        if kind.is_float() {
            let result = self.pop(kind);
            self.load_float(Xmm::Xmm0, result);
        } else if kind != Kind::Void {
            let result = self.pop(kind);
            self.load(Gpr::Rax, result);
            match self.method.result {
                _ if matches!(result.place, Place::Constant(0 | 1)) => {}
                Some(Kind::Boolean) => self.asm.alu_imm(AluOp::And, Size::Dword, Gpr::Rax, 1),
                Some(narrow) if narrow.on_stack() != narrow => load_extended(&mut self.asm, narrow, Gpr::Rax, Gpr::Rax),
                _ => {}
            }
        }
        self.asm.leave();
        self.asm.ret();
    }
}
