//! Integer arithmetic and comparisons, each in the form that the aliasing of its operands allows.

use dewar_host::{Arg, sequences};
use dewar_x64::{AluOp, Cond, Gpr, Mem, Scale, ShiftOp, Size, UnaryOp};

use super::{Emitter, in_working_order};
use crate::backend::lir::{Extreme, Op};

impl Emitter<'_> {
    pub fn integer(&mut self, op: Op, args: &[Arg]) {
        match (op, args) {
            (Op::Add(size), &[dst, Arg::Gpr(a), Arg::Imm(b)]) if dst != args[1] => {
                self.out.asm.lea(size, dst.gpr(), Mem::base(a, b));
            }
            (Op::Add(size), &[dst, Arg::Gpr(a), Arg::Gpr(b)]) if !args[1..].contains(&dst) => {
                self.out.asm.lea(size, dst.gpr(), Mem::indexed(a, b, Scale::X1, 0));
            }
            (Op::Add(size), _) => self.integer(Op::Alu(AluOp::Add, size), args),
            (Op::Alu(alu, size), &[dst, a, b]) => {
                let other = self.start_from(op, size, dst, a, b);
                self.alu(alu, size, dst, other);
            }
            (Op::Update(alu, size), &[cell, src]) => self.alu(alu, size, cell, src),
            (Op::Mul(size), &[dst, a, Arg::Imm(b)]) => self.out.asm.imul_imm(size, dst.gpr(), a.gpr_or_mem(), b),
            (Op::Mul(size), &[dst, a, b]) => {
                let other = self.start_from(op, size, dst, a, b);
                self.out.asm.imul(size, dst.gpr(), other.gpr_or_mem());
            }
            (Op::Unary(unary, size), &[dst, a]) => {
                self.out.copy(size, dst, a);
                self.out.asm.unary(unary, size, dst.gpr());
            }
            (Op::Shift(ShiftOp::Shl, size), &[dst, Arg::Gpr(a), Arg::Imm(1)]) => {
                self.out.asm.lea(size, dst.gpr(), Mem::indexed(a, a, Scale::X1, 0));
            }
            (Op::Shift(shift, size), &[dst, a, count]) => {
                self.out.copy(size, dst, a);
                match count {
                    Arg::Imm(count) => self.out.asm.shift_imm(shift, size, dst.gpr(), count as u8),
                    _ => self.out.asm.shift_cl(shift, size, dst.gpr()),
                }
            }
            (Op::ShiftX(_, size), &[dst, a, Arg::Imm(count)]) => {
                self.out.asm.rorx(size, dst.gpr(), a.gpr_or_mem(), count as u8)
            }
            (Op::ShiftX(shift, size), &[dst, a, count]) => {
                self.out.asm.shiftx(shift, size, dst.gpr(), a.gpr_or_mem(), count.gpr())
            }
            (Op::AndNot(size), &[dst, inverted, b]) => {
                self.out.asm.andn(size, dst.gpr(), inverted.gpr(), b.gpr_or_mem())
            }
            (Op::Wide(unary, size), &[_, _, b]) => {
                match unary {
                    UnaryOp::Div => self.out.asm.zero(Gpr::Rdx),
                    UnaryOp::Idiv => self.out.asm.sign_extend_rax(size),
                    _ => {}
                }
                self.out.asm.unary(unary, size, b.gpr_or_mem());
            }
            (Op::Divide(size), &[_, _, divisor]) => sequences::divide(&mut self.out.asm, size, divisor.gpr()),
            (Op::Abs(size), &[dst, a]) => {
                self.out.copy(size, dst, a);
                self.out.asm.unary(UnaryOp::Neg, size, dst.gpr());
                self.out.asm.cmov(Cond::Sign, size, dst.gpr(), a.gpr_or_mem());
            }
            (Op::Extreme(extreme, size), &[dst, a, b]) => {
                let wins = if extreme == Extreme::Min { Cond::Less } else { Cond::Greater };
                let sources = [a.gpr_or_mem(), b.gpr_or_mem()];
                sequences::extreme(&mut self.out.asm, self.input.cpu.cmov, wins, size, dst.gpr(), sources);
            }
            (Op::BitCount(count, size), &[dst, a]) => self.out.asm.bit_count(count, size, dst.gpr(), a.gpr_or_mem()),
            (Op::ReverseBytes(size), &[dst, a]) => {
                self.out.copy(size, dst, a);
                self.out.asm.bswap(size, dst.gpr());
            }
            (Op::Compare(size), &[Arg::Gpr(a), Arg::Imm(0)]) => self.out.asm.test(size, a, a),
            (Op::Compare(size), &[a, b]) => self.alu(AluOp::Cmp, size, a, b),
            // A byte gives the same flags as long as the mask leaves out its sign. In memory it may not be forwarded.
            (Op::Test(_), &[Arg::Gpr(a), Arg::Imm(mask @ 0..=127)]) => self.out.asm.test_imm(Size::Byte, a, mask),
            (Op::Test(size), &[a, Arg::Imm(mask)]) => self.out.asm.test_imm(size, a.gpr_or_mem(), mask),
            (Op::Test(size), &[a, Arg::Gpr(b)] | &[Arg::Gpr(b), a]) => self.out.asm.test(size, a.gpr_or_mem(), b),
            (Op::Set(cond), &[dst]) => self.set(cond, dst.gpr()),
            (Op::SignedOrdering, &[dst, temp]) => sequences::signed_ordering(&mut self.out.asm, dst.gpr(), temp.gpr()),
            (Op::UnsignedOrdering, &[dst]) => {
                self.set(Cond::Above, dst.gpr());
                self.out.asm.alu_imm(AluOp::Sbb, Size::Dword, dst.gpr(), 0);
            }
            _ => unreachable!("{op:?} does not take {args:?}"),
        }
    }

    /// Gets one source of a two-address instruction into `dst`, and returns the other.
    pub fn start_from(&mut self, op: Op, size: Size, dst: Arg, a: Arg, b: Arg) -> Arg {
        let (first, other) = if op.is_commutative() { in_working_order(dst, a, b) } else { (a, b) };
        self.out.copy(size, dst, first);
        other
    }

    fn alu(&mut self, op: AluOp, size: Size, dst: Arg, src: Arg) {
        match (dst, src) {
            (_, Arg::Imm(value)) => self.out.asm.alu_imm(op, size, dst.gpr_or_mem(), value),
            (_, Arg::Sym(symbol)) => {
                let offset = self.out.asm.alu_imm32_patchable(op, size, dst.gpr_or_mem(), 0);
                self.out.relocate(offset, symbol);
            }
            (Arg::Gpr(dst), _) => self.out.asm.alu(op, size, dst, src.gpr_or_mem()),
            _ => self.out.asm.alu_mem(op, size, dst.mem(), src.gpr()),
        }
    }

    fn set(&mut self, cond: Cond, dst: Gpr) {
        self.out.asm.setcc(cond, dst);
        self.out.asm.movzx(Size::Byte, dst, dst);
    }
}
