//! Moving data: the allocator's edits, constants, loads, stores and atomic updates.

use dewar_classfile::Kind;
use dewar_host::Symbol;
use dewar_host::abi::{REFERENCE_SHIFT, THREAD};
use dewar_host::sequences::{load_extended, memory_size, object_field};
use dewar_x64::{Mem, Precision, ShiftOp, Size};

use super::{Arg, Emitter};
use crate::backend::lir::{Constant, Op, Register};
use crate::backend::regalloc::{Edit, EditKind, Location};

fn precision(size: Size) -> Precision {
    if size == Size::Qword { Precision::Double } else { Precision::Single }
}

impl Emitter<'_> {
    pub fn edit(&mut self, edit: &Edit, keep_flags: bool) {
        let (size, to) = (edit.ty.size(), Arg::of(edit.to));
        if let Location::Constant(vreg) = edit.from {
            let constant = self.input.lir.vregs[vreg].constant.expect("it is a constant");
            return self.materialize(size, to, constant, keep_flags);
        }
        let from = Arg::of(edit.from);
        match edit.kind {
            EditKind::Move => self.copy(size, to, from),
            EditKind::Swap => self.asm.xchg(Size::Qword, to.gpr(), from.gpr()),
            EditKind::MoveThroughStack => {
                self.asm.push(from.mem());
                self.asm.pop(to.mem());
            }
        }
    }

    fn materialize(&mut self, size: Size, to: Arg, constant: Constant, keep_flags: bool) {
        match (constant, to) {
            (Constant::Bits(0), Arg::Gpr(register)) if !keep_flags => self.asm.zero(register),
            (Constant::Bits(0), Arg::Xmm(register)) => self.asm.zero_xmm(register),
            (Constant::Bits(bits), Arg::Gpr(register)) => self.asm.mov_imm(size, register, bits),
            (Constant::Bits(bits), Arg::Mem(mem)) if size == Size::Dword || i32::try_from(bits).is_ok() => {
                self.asm.store_imm(size, mem, bits as i32);
            }
            (Constant::Bits(bits), _) => {
                let literal = self.literal(bits);
                self.copy(size, to, Arg::Mem(literal));
            }
            (Constant::Symbol(symbol), _) => self.copy(size, to, Arg::Sym(symbol)),
            (Constant::Object(object), _) => {
                self.copy(size, to, Arg::Mem(Mem::absolute(0).patchable()));
                self.relocate(self.asm.patchable_displacement(), Symbol::ObjectCell(object));
            }
            (Constant::Thread, _) => self.copy(size, to, Arg::Gpr(THREAD)),
        }
    }

    /// Copies between any two places, and keeps the flags. From memory to memory it uses the scratch register.
    pub fn copy(&mut self, size: Size, to: Arg, from: Arg) {
        match (to, from) {
            _ if to == from => {}
            (Arg::Gpr(to), Arg::Imm(value)) => self.asm.mov_imm(size, to, value.into()),
            (Arg::Mem(to), Arg::Imm(value)) => self.asm.store_imm(size, to, value),
            (_, Arg::Sym(symbol)) => {
                self.copy(Size::Dword, to, Arg::Imm(0));
                self.relocate(self.asm.offset() - 4, symbol);
            }
            (Arg::Gpr(to), Arg::Xmm(from)) => self.asm.mov_from_xmm(size, to, from),
            (Arg::Gpr(to), _) => self.asm.mov(size, to, from.gpr_or_mem()),
            (Arg::Xmm(to), Arg::Gpr(from)) => self.asm.mov_to_xmm(size, to, from),
            (Arg::Xmm(to), _) => self.asm.float_mov(precision(size), to, from.xmm_or_mem()),
            (_, Arg::Gpr(from)) => self.asm.store(size, to.mem(), from),
            (_, Arg::Xmm(from)) => self.asm.float_store(precision(size), to.mem(), from),
            _ => {
                let scratch = Arg::of(Location::Register(Register::SCRATCH));
                self.copy(size, scratch, from);
                self.copy(size, to, scratch);
            }
        }
    }

    pub fn transfer(&mut self, op: Op, args: &[Arg]) {
        match (op, args) {
            (
                Op::Load(kind @ (Kind::Long | Kind::Float | Kind::Double | Kind::Reference)) | Op::Store(kind),
                &[to, from],
            ) => {
                self.copy(memory_size(kind), to, from);
            }
            (Op::Load(kind), &[dst, src]) => load_extended(&mut self.asm, kind, dst.gpr(), src.gpr_or_mem()),
            (Op::SignExtend, &[dst, src]) => self.asm.movsx(Size::Qword, Size::Dword, dst.gpr(), src.gpr_or_mem()),
            // A reference is decoded in place more briefly by a shift.
            (Op::Lea(size), &[Arg::Gpr(dst), Arg::Mem(address)]) if address == object_field(dst, 0) => {
                self.asm.shift_imm(ShiftOp::Shl, size, dst, REFERENCE_SHIFT);
            }
            (Op::Lea(size), &[dst, address]) => self.asm.lea(size, dst.gpr(), address.mem()),
            (Op::Bitcast(size), &[dst, src]) => self.copy(size, dst, src),
            (Op::CompareExchange(size), &[_, cell, _, new]) => self.asm.lock_cmpxchg(size, cell.mem(), new.gpr()),
            (Op::Exchange(size), &[dst, cell, src]) => {
                self.copy(size, dst, src);
                self.asm.xchg(size, cell.mem(), dst.gpr());
            }
            (Op::FetchAdd(size), &[dst, cell, src]) => {
                self.copy(size, dst, src);
                self.asm.lock_xadd(size, cell.mem(), dst.gpr());
            }
            _ => unreachable!("{op:?} does not take {args:?}"),
        }
    }
}
