//! Array elements and lengths.

use dewar_classfile::Kind;
use dewar_host::abi::{REFERENCE_SHIFT, class, object};
use dewar_host::sequences::{memory_size, object_field};
use dewar_x64::{AluOp, Cond, Gpr, Mem, ShiftOp, Size};

use crate::Compiler;
use crate::registers::SCRATCH;
use crate::routines::{OBJECT, OPERAND, Routine};
use crate::slow::SlowPath;
use crate::stack::{Place, Value};

/// A constant index below this becomes part of a displacement, which it cannot overflow.
const NEAR_INDICES: i32 = 1 << 24;

impl Compiler {
    pub(crate) fn array_length(&mut self) {
        let array = self.pop_dereferenced();
        self.asm.mov(Size::Dword, array, object_field(array, object::ARRAY_LENGTH));
        self.push(Value::in_gpr(Kind::Int, array));
    }

    pub(crate) fn array_load(&mut self, kind: Kind) {
        let (array, element) = self.pop_element(kind);
        let value = self.load_from(kind, element, array);
        self.push(value);
    }

    pub(crate) fn array_store(&mut self, kind: Kind) {
        if kind == Kind::Reference {
            self.claim(Gpr::Rax);
            for (register, kind) in [(OPERAND, Kind::Reference), (Gpr::Rax, Kind::Int), (OBJECT, Kind::Reference)] {
                let value = self.pop(kind);
                self.load(register, value);
            }
            return self.call_routine(Routine::StoreReference);
        }
        let mut value = self.pop(kind.on_stack());
        let needs_mask = kind == Kind::Byte && !matches!(value.place, Place::Constant(0 | 1));
        let is_byte_array = self.stack.values.iter().nth_back(1).is_some_and(|array| array.known_length > 0);
        let (array, element) = self.pop_element(kind);
        if needs_mask && !is_byte_array {
            value = self.mask_if_boolean(array, value);
        }
        self.store(element, memory_size(kind), value);
    }

    fn mask_if_boolean(&mut self, array: Gpr, value: Value) -> Value {
        let register = self.in_gpr(value);
        self.asm.mov(Size::Dword, SCRATCH, Mem::base(array, object::CLASS));
        self.asm.alu_imm(AluOp::Cmp, Size::Byte, Mem::base(SCRATCH, class::ELEMENT_KIND), Kind::Boolean as i32);
        let bytes = self.asm.skip_if(Cond::NotEqual);
        self.asm.alu_imm(AluOp::And, Size::Dword, register, 1);
        self.asm.land(bytes);
        Value::in_gpr(Kind::Int, register)
    }

    /// Pops an index and an array, and checks them. Returns the register through which the element is addressed, and
    /// the element.
    fn pop_element(&mut self, kind: Kind) -> (Gpr, Mem) {
        let index = self.pop(Kind::Int);
        let base = object::array_base(kind);
        let near_index = index.immediate().filter(|constant| (0..NEAR_INDICES).contains(constant));
        if let Some(constant) = near_index.filter(|&constant| (constant as u32) < self.stack.top().known_length) {
            let array = self.pop(Kind::Reference);
            let array = self.in_gpr(array);
            return (array, object_field(array, base + constant * kind.size() as i32));
        }
        let array = self.pop_dereferenced();
        self.asm.shift_imm(ShiftOp::Shl, Size::Qword, array, REFERENCE_SHIFT);
        let length = Mem::base(array, object::ARRAY_LENGTH);
        let (index, element) = match near_index {
            Some(constant) => {
                self.asm.alu_imm(AluOp::Cmp, Size::Dword, length, constant);
                (index, Mem::base(array, base + constant * kind.size() as i32))
            }
            None => {
                let register = self.in_index_register(index);
                self.asm.alu_mem(AluOp::Cmp, Size::Dword, length, register);
                (Value::in_gpr(Kind::Int, register), Mem::indexed(array, register, memory_size(kind).scale(), base))
            }
        };
        self.slow_path_if(Cond::BelowEqual, SlowPath::IndexOutOfBounds { array, index });
        (array, element)
    }
}
