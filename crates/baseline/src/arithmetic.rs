//! Arithmetic, conversions and three-way comparisons.

use dewar_classfile::{ArithmeticOp, Kind, NanResult};
use dewar_host::abi::Leaf;
use dewar_host::{floats, sequences};
use dewar_x64::{AluOp, BitwiseOp, Cond, FloatOp, Gpr, ShiftOp, Size, UnaryOp, Xmm};

use crate::Compiler;
use crate::registers::{FLOAT_SCRATCH, SCRATCH, precision};
use crate::slow::SlowPath;
use crate::stack::{Place, Value, size_of_kind};

impl Compiler {
    pub(crate) fn arithmetic(&mut self, op: ArithmeticOp, kind: Kind) {
        use ArithmeticOp::*;
        match (op, kind.is_float()) {
            (Add, false) => self.integer_binary(Some(AluOp::Add), kind),
            (Sub, false) => self.integer_binary(Some(AluOp::Sub), kind),
            (Mul, false) => self.integer_binary(None, kind),
            (Div, false) => self.divide(kind, Gpr::Rax),
            (Rem, false) => self.divide(kind, Gpr::Rdx),
            (Add, true) => self.float_binary(FloatOp::Add, kind),
            (Sub, true) => self.float_binary(FloatOp::Sub, kind),
            (Mul, true) => self.float_binary(FloatOp::Mul, kind),
            (Div, true) => self.float_binary(FloatOp::Div, kind),
            (Rem, true) => self.float_remainder(kind),
            (And, _) => self.integer_binary(Some(AluOp::And), kind),
            (Or, _) => self.integer_binary(Some(AluOp::Or), kind),
            (Xor, _) => self.integer_binary(Some(AluOp::Xor), kind),
            (Shl, _) => self.shift(ShiftOp::Shl, kind),
            (Shr, _) => self.shift(ShiftOp::Sar, kind),
            (Ushr, _) => self.shift(ShiftOp::Shr, kind),
        }
    }

    /// With no `op`, multiplies.
    fn integer_binary(&mut self, op: Option<AluOp>, kind: Kind) {
        let size = size_of_kind(kind);
        let mut right = self.pop(kind);
        let mut left = self.pop(kind);
        // The left operand is overwritten, so it had best be in a register already, and only the right can be immediate.
        let is_in_register = |value: Value| matches!(value.place, Place::Gpr(_));
        let commutes = op != Some(AluOp::Sub);
        if commutes && !is_in_register(left) && (left.immediate().is_some() || is_in_register(right)) {
            std::mem::swap(&mut left, &mut right);
        }
        let dst = self.in_gpr(left);
        match (op, right.immediate()) {
            (Some(op), Some(immediate)) => self.asm.alu_imm(op, size, dst, immediate),
            (None, Some(immediate)) => self.asm.imul_imm(size, dst, dst, immediate),
            (_, None) => {
                let src = self.operand(right);
                match op {
                    Some(op) => self.asm.alu(op, size, dst, src),
                    None => self.asm.imul(size, dst, src),
                }
            }
        }
        self.push(Value::in_gpr(kind, dst));
    }

    /// `result` is `rax` for the quotient or `rdx` for the remainder.
    fn divide(&mut self, kind: Kind, result: Gpr) {
        let size = size_of_kind(kind);
        self.claim(Gpr::Rax);
        self.claim(Gpr::Rdx);
        let divisor = self.pop(kind);
        let dividend = self.pop(kind);
        self.load(Gpr::Rax, dividend);
        let register = self.in_gpr(divisor);
        if matches!(divisor.place, Place::Constant(value) if value != 0 && value != -1) {
            self.asm.sign_extend_rax(size);
            self.asm.unary(UnaryOp::Idiv, size, register);
        } else {
            self.asm.test(size, register, register);
            self.slow_path_if(Cond::Equal, SlowPath::DivisionByZero);
            sequences::divide(&mut self.asm, size, register);
        }
        self.push(Value::in_gpr(kind, result));
    }

    /// The hardware masks the count just as Java does.
    fn shift(&mut self, op: ShiftOp, kind: Kind) {
        let size = size_of_kind(kind);
        let fixed_count = self.stack.top().immediate();
        if fixed_count.is_none() {
            self.claim(Gpr::Rcx);
        }
        let count = self.pop(Kind::Int);
        let value = self.pop(kind);
        let dst = self.in_gpr(value);
        match fixed_count {
            Some(count) => self.asm.shift_imm(op, size, dst, count as u8 & (8 * size.bytes() as u8 - 1)),
            None => {
                self.load(Gpr::Rcx, count);
                self.asm.shift_cl(op, size, dst);
            }
        }
        self.push(Value::in_gpr(kind, dst));
    }

    fn float_binary(&mut self, op: FloatOp, kind: Kind) {
        let right = self.pop(kind);
        let left = self.pop(kind);
        let (dst, src) = (self.in_xmm(left), self.float_operand(right));
        floats::operate(&mut self.asm, self.mode.float_unit, op, precision(kind), dst, src);
        self.push(Value::in_xmm(kind, dst));
    }

    fn float_remainder(&mut self, kind: Kind) {
        let right = self.pop(kind);
        let left = self.pop(kind);
        self.spill_registers();
        self.load_float(FLOAT_SCRATCH, right);
        self.load_float(Xmm::Xmm0, left);
        self.asm.float_mov(precision(kind), Xmm::Xmm1, FLOAT_SCRATCH);
        let leaf = if kind == Kind::Float { Leaf::FloatRemainder } else { Leaf::DoubleRemainder };
        sequences::call_leaf(&mut self.asm, leaf);
        self.push(Value::in_xmm(kind, Xmm::Xmm0));
    }

    pub(crate) fn negate(&mut self, kind: Kind) {
        let value = self.pop(kind);
        if kind.is_float() {
            let dst = self.in_xmm(value);
            self.load_float(FLOAT_SCRATCH, if kind == Kind::Float { Value::float(-0.0) } else { Value::double(-0.0) });
            self.asm.bitwise(BitwiseOp::Xor, dst, FLOAT_SCRATCH);
            self.push(Value::in_xmm(kind, dst));
        } else {
            let dst = self.in_gpr(value);
            self.asm.unary(UnaryOp::Neg, value.size(), dst);
            self.push(Value::in_gpr(kind, dst));
        }
    }

    pub(crate) fn convert(&mut self, from: Kind, to: Kind) {
        let (value, unit) = (self.pop(from), self.mode.float_unit);
        let place = match (from.is_float(), to.is_float()) {
            (false, false) => {
                let src = self.operand(value);
                let dst = if let Place::Gpr(register) = value.place { register } else { self.new_gpr() };
                match to {
                    Kind::Long => self.asm.movsx(Size::Qword, Size::Dword, dst, src),
                    _ => sequences::load_extended(&mut self.asm, to, dst, src),
                }
                Place::Gpr(dst)
            }
            (false, true) => {
                let (src, dst) = (self.operand(value), self.new_xmm());
                floats::from_integer(&mut self.asm, unit, precision(to), value.size(), dst, src);
                Place::Xmm(dst)
            }
            (true, false) => {
                let (src, dst) = (self.in_xmm(value), self.new_gpr());
                floats::to_integer(&mut self.asm, unit, size_of_kind(to), precision(from), dst, src);
                Place::Gpr(dst)
            }
            (true, true) => {
                let register = self.in_xmm(value);
                floats::operate(&mut self.asm, unit, FloatOp::Convert, precision(from), register, register.into());
                Place::Xmm(register)
            }
        };
        self.push(Value::new(to.on_stack(), place));
    }

    pub(crate) fn compare(&mut self, kind: Kind, nan: NanResult) {
        let right = self.pop(kind);
        let left = self.pop(kind);
        let dst = self.new_gpr();
        if kind == Kind::Long {
            self.compare_integers(left, right);
            sequences::signed_ordering(&mut self.asm, dst, SCRATCH);
        } else {
            let operands = [self.in_xmm(left), self.in_xmm(right)];
            floats::ordering(&mut self.asm, self.mode.float_unit, precision(kind), nan, dst, operands);
        }
        self.push(Value::in_gpr(Kind::Int, dst));
    }
}
