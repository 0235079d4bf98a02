//! Allocation, type checks, monitors and `athrow`.

use dewar_classfile::Kind;
use dewar_host::abi::Helper;
use dewar_host::baseline::{LinkKind, ProfileKind, TYPE_ROWS, linkage};
use dewar_host::sequences::call_helper;
use dewar_x64::{AluOp, Cond, Gpr, Size};

use crate::Compiler;
use crate::routines::{OBJECT, OPERAND, Routine};
use crate::stack::{Place, Value};

const NEW_OBJECT: Value = Value { non_null: true, ..Value::in_gpr(Kind::Reference, Gpr::Rax) };

impl Compiler {
    pub(crate) fn new_instance(&mut self, index: u16) {
        let link = self.links.class(LinkKind::New, index);
        self.prepare_to_collect();
        self.resolve(link, Gpr::Rax);
        let size = self.link_word(link, 1);
        self.asm.mov(Size::Dword, OPERAND, size);
        self.call_routine(Routine::NewInstance);
        self.push(NEW_OBJECT);
    }

    /// `index` is the component class's, or else the `newarray` type code.
    pub(crate) fn new_array(&mut self, element: Kind, index: u16) {
        let kind = if element == Kind::Reference { LinkKind::ReferenceArray } else { LinkKind::PrimitiveArray };
        let link = self.links.class(kind, index);
        self.prepare_to_collect();
        self.resolve(link, Gpr::Rax);
        let length = self.pop(Kind::Int);
        self.load(OPERAND, length);
        self.call_routine(Routine::new_array(element));
        let known_length = length.immediate().filter(|_| element != Kind::Boolean).map_or(0, |n| n.max(0) as u32);
        self.push(Value { known_length, ..NEW_OBJECT });
    }

    pub(crate) fn new_multi_array(&mut self, index: u16, dimensions: u8) {
        let link = self.links.class(LinkKind::Class, index);
        self.prepare_to_collect();
        self.resolve(link, Gpr::Rax);
        for _ in 0..dimensions {
            let length = self.pop(Kind::Int);
            self.push_word(length);
        }
        self.asm.push_imm(dimensions.into());
        self.asm.push(Gpr::Rax);
        self.record_site();
        call_helper(&mut self.asm, Helper::NewMultiArray);
        self.asm.pop(Gpr::Rax);
        self.asm.alu_imm(AluOp::Add, Size::Qword, Gpr::Rsp, 8 * (1 + i32::from(dimensions)));
        self.push(NEW_OBJECT);
    }

    /// Leaves exactly the live references in rooted homes, and frees `rax` for a routine.
    fn prepare_to_collect(&mut self) {
        self.spill_references();
        self.zero_stale_homes();
        self.claim(Gpr::Rax);
    }

    pub(crate) fn check_cast(&mut self, index: u16) {
        self.check_type(index, Routine::CheckCast);
    }

    pub(crate) fn instance_of(&mut self, index: u16) {
        self.check_type(index, Routine::InstanceOf);
        self.pop(Kind::Reference);
        self.push(Value::in_gpr(Kind::Int, Gpr::Rax));
    }

    /// Calls `routine` on the top of the stack unless that is null, which does not even resolve the class.
    fn check_type(&mut self, index: u16, routine: Routine) {
        let link = self.links.class(LinkKind::Class, index);
        self.claim(Gpr::Rax);
        self.load_linkage();
        let object = self.stack.top();
        if object.kind != Kind::Reference {
            return self.fail("a type check of something that is not a reference");
        }
        self.profile_type(object);
        if object.place == Place::Constant(0) {
            return self.asm.zero(Gpr::Rax);
        }
        if routine == Routine::InstanceOf {
            self.asm.zero(Gpr::Rax);
        }
        self.compare_integers(object, Value::constant(Kind::Reference, 0));
        let null = self.asm.skip_if(Cond::Equal);
        self.resolve(link, Gpr::Rax);
        self.load(OBJECT, object);
        self.call_routine(routine);
        self.asm.land(null);
    }

    #[inline]
    pub(crate) fn profile_type(&mut self, object: Value) {
        if self.profiling {
            let offset = self.record_profile_site(ProfileKind::Types, 2 * TYPE_ROWS as u32 + 2);
            let profile = self.linkage_field(linkage::PROFILE);
            self.asm.mov(Size::Dword, OPERAND, profile);
            self.asm.alu_imm(AluOp::Add, Size::Dword, OPERAND, offset);
            self.load(OBJECT, object);
            self.call_routine(Routine::ProfileType);
        }
    }

    pub(crate) fn monitor_enter(&mut self) {
        self.monitor(Routine::MonitorEnter);
    }

    pub(crate) fn monitor_exit(&mut self) {
        self.monitor(Routine::MonitorExit);
    }

    fn monitor(&mut self, routine: Routine) {
        let object = self.pop(Kind::Reference);
        self.load(OBJECT, object);
        self.prepare_to_collect();
        self.asm.mov_imm(Size::Dword, Gpr::Rax, self.frame.monitors.into());
        self.call_routine(routine);
    }

    pub(crate) fn throw(&mut self) {
        let exception = self.pop(Kind::Reference);
        self.push_word(exception);
        self.record_site();
        call_helper(&mut self.asm, Helper::Throw);
    }
}
