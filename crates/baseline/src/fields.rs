//! Fields and constants.

use dewar_classfile::{ClassFile, Constant, FieldType, Kind};
use dewar_host::baseline::LinkKind;
use dewar_host::sequences::{load_extended, mark_cell_card, mark_object_card, memory_size};
use dewar_x64::{AluOp, Cond, Gpr, Mem, Scale, Size};

use crate::Compiler;
use crate::links::{LinkUse, Target};
use crate::registers::precision;
use crate::stack::{Place, Value};

impl Compiler {
    pub(crate) fn load_constant(&mut self, class: &ClassFile<'_>, index: u16) {
        let (kind, non_null) = match class.constant(index) {
            Constant::Integer(value) => return self.push(Value::int(value)),
            Constant::Long(value) => return self.push(Value::constant(Kind::Long, value)),
            Constant::Float(value) => return self.push(Value::float(value)),
            Constant::Double(value) => return self.push(Value::double(value)),
            Constant::Dynamic { .. } => (FieldType(class.dynamic_ref(index).descriptor).kind(), false),
            Constant::String(_) | Constant::Class(_) | Constant::MethodType(_) | Constant::MethodHandle { .. } => {
                (Kind::Reference, true)
            }
            _ => return self.fail("a constant that cannot be loaded"),
        };
        let link = self.links.shared(LinkKind::Constant, index, || Target::new(LinkKind::Constant, kind));
        self.push_from_cell(link, non_null);
    }

    pub(crate) fn get_static(&mut self, class: &ClassFile<'_>, index: u16) {
        let link = self.field_link(class, LinkKind::GetStatic, index);
        self.push_from_cell(link, false);
    }

    fn push_from_cell(&mut self, link: LinkUse, non_null: bool) {
        let cell = self.new_gpr();
        self.resolve(link, cell);
        let value = self.load_from(link.target.kind, Mem::base(cell, 0), cell);
        self.push(Value { non_null, ..value });
    }

    pub(crate) fn put_static(&mut self, class: &ClassFile<'_>, index: u16) {
        let link = self.field_link(class, LinkKind::PutStatic, index);
        let cell = self.temporary();
        self.resolve(link, cell);
        let value = self.pop(link.target.kind.on_stack());
        self.store_to(link.target.kind, Mem::base(cell, 0), value);
        if needs_card_mark(value) {
            mark_cell_card(&mut self.asm, Mem::base(cell, 0), cell);
        }
        self.fence_if_volatile(link);
    }

    pub(crate) fn get_field(&mut self, class: &ClassFile<'_>, index: u16) {
        let link = self.field_link(class, LinkKind::GetField, index);
        let offset = self.temporary();
        self.resolve(link, offset);
        let object = self.pop_dereferenced();
        let value = self.load_from(link.target.kind, Mem::indexed(offset, object, Scale::X8, 0), object);
        self.push(value);
    }

    pub(crate) fn put_field(&mut self, class: &ClassFile<'_>, index: u16) {
        let link = self.field_link(class, LinkKind::PutField, index);
        let offset = self.temporary();
        self.resolve(link, offset);
        let value = self.pop(link.target.kind.on_stack());
        let object = self.pop_dereferenced();
        self.store_to(link.target.kind, Mem::indexed(offset, object, Scale::X8, 0), value);
        if needs_card_mark(value) {
            mark_object_card(&mut self.asm, object, object);
        }
        self.fence_if_volatile(link);
    }

    #[inline]
    fn field_link(&mut self, class: &ClassFile<'_>, kind: LinkKind, index: u16) -> LinkUse {
        self.links.shared(kind, index, || {
            let field = class.member_ref(index);
            let is_store = matches!(kind, LinkKind::PutField | LinkKind::PutStatic);
            let own = (is_store && field.class == class.this_class())
                .then(|| class.find_field(field.name, field.descriptor))
                .flatten();
            let is_volatile = own.map(|position| class.fields()[position].flags.is_volatile());
            Target { is_volatile, ..Target::new(kind, FieldType(field.descriptor).kind()) }
        })
    }

    fn fence_if_volatile(&mut self, link: LinkUse) {
        match link.target.is_volatile {
            Some(false) => {}
            Some(true) => self.asm.store_load_fence(),
            None => {
                let is_volatile = self.link_word(link, 1);
                self.asm.alu_imm(AluOp::Cmp, Size::Dword, is_volatile, 0);
                let plain = self.asm.skip_if(Cond::Equal);
                self.asm.store_load_fence();
                self.asm.land(plain);
            }
        }
    }

    /// Pops a reference into a register, for an access that faults if it is null.
    #[inline]
    pub(crate) fn pop_dereferenced(&mut self) -> Gpr {
        let object = self.pop(Kind::Reference);
        self.record_site();
        self.note_non_null(object);
        self.in_gpr(object)
    }

    /// Loads a field or element into `register`, or into a new one if it is a float.
    #[inline]
    pub(crate) fn load_from(&mut self, kind: Kind, src: Mem, register: Gpr) -> Value {
        if kind.is_float() {
            let register = self.new_xmm();
            self.asm.float_mov(precision(kind), register, src);
            return Value::in_xmm(kind, register);
        }
        load_extended(&mut self.asm, kind, register, src);
        Value::in_gpr(kind.on_stack(), register)
    }

    fn store_to(&mut self, kind: Kind, dst: Mem, mut value: Value) {
        if kind == Kind::Boolean {
            value = match value.immediate() {
                Some(immediate) => Value::int(immediate & 1),
                None => {
                    let register = self.in_gpr(value);
                    self.asm.alu_imm(AluOp::And, Size::Dword, register, 1);
                    Value::in_gpr(Kind::Int, register)
                }
            };
        }
        self.store(dst, memory_size(kind), value);
    }
}

fn needs_card_mark(stored: Value) -> bool {
    stored.kind == Kind::Reference && stored.place != Place::Constant(0)
}
