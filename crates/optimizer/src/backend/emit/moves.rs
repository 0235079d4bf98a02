//! Moving data: the allocator's edits, constants, loads, stores and atomic updates.

use dewar_classfile::Kind;

use dewar_host::abi::{REFERENCE_SHIFT, THREAD};
use dewar_host::sequences::{load_extended, memory_size, object_field};
use dewar_host::{Arg, Sequence, Symbol};
use dewar_x64::{Mem, ShiftOp, Size};

use super::Emitter;
use crate::backend::lir::{Constant, Op};
use crate::backend::regalloc::{Edit, EditKind, Location};

impl Emitter<'_> {
    pub fn edit(&mut self, edit: &Edit, keep_flags: bool) {
        let (size, to) = (edit.ty.size(), self.place(edit.to));
        if let Location::Constant(vreg) = edit.from {
            let constant = self.input.lir.vregs[vreg].constant.expect("it is a constant");
            return self.materialize(size, to, constant, keep_flags);
        }
        let from = self.place(edit.from);
        match edit.kind {
            EditKind::Move => self.out.copy(size, to, from),
            EditKind::Swap => self.out.asm.xchg(Size::Qword, to.gpr(), from.gpr()),
            EditKind::MoveThroughStack => {
                self.out.asm.push(from.mem());
                self.out.asm.pop(to.mem());
            }
        }
    }

    fn materialize(&mut self, size: Size, to: Arg, constant: Constant, keep_flags: bool) {
        match (constant, to) {
            (Constant::Bits(0), Arg::Gpr(register)) if !keep_flags => self.out.asm.zero(register),
            (Constant::Bits(0), Arg::Xmm(register)) => self.out.asm.zero_xmm(register),
            (Constant::Bits(bits), Arg::Gpr(register)) => self.out.asm.mov_imm(size, register, bits),
            (Constant::Bits(bits), Arg::Mem(mem)) if size == Size::Dword || i32::try_from(bits).is_ok() => {
                self.out.asm.store_imm(size, mem, bits as i32);
            }
            (Constant::Bits(bits), _) => {
                let literal = self.literal(bits);
                self.out.copy(size, to, Arg::Mem(literal));
            }
            (Constant::Symbol(symbol), _) => self.out.copy(size, to, Arg::Sym(symbol)),
            (Constant::Object(object), _) if self.input.target.abi().embeds_objects => {
                self.sequence(Sequence::LoadObject { dst: to, object })
            }
            (Constant::Object(object), _) => {
                self.out.copy(size, to, Arg::Mem(Mem::absolute(0).patchable()));
                self.out.relocate(self.out.asm.patchable_displacement(), Symbol::ObjectCell(object));
            }
            (Constant::Thread, _) => self.out.copy(size, to, Arg::Gpr(THREAD)),
        }
    }

    pub fn transfer(&mut self, op: Op, args: &[Arg]) {
        match (op, args) {
            (
                Op::Load(kind @ (Kind::Long | Kind::Float | Kind::Double | Kind::Reference)) | Op::Store(kind),
                &[to, from],
            ) => {
                self.out.copy(memory_size(kind), to, from);
            }
            (Op::Load(kind), &[dst, src]) => load_extended(&mut self.out.asm, kind, dst.gpr(), src.gpr_or_mem()),
            (Op::SignExtend, &[dst, src]) => self.out.asm.movsx(Size::Qword, Size::Dword, dst.gpr(), src.gpr_or_mem()),
            // A reference is decoded in place more briefly by a shift.
            (Op::Lea(size), &[Arg::Gpr(dst), Arg::Mem(address)]) if address == object_field(dst, 0) => {
                self.out.asm.shift_imm(ShiftOp::Shl, size, dst, REFERENCE_SHIFT);
            }
            (Op::Lea(size), &[dst, address]) => self.out.asm.lea(size, dst.gpr(), address.mem()),
            (Op::Bitcast(size), &[dst, src]) => self.out.copy(size, dst, src),
            (Op::CompareExchange(size), &[_, cell, _, new]) => self.out.asm.lock_cmpxchg(size, cell.mem(), new.gpr()),
            (Op::Exchange(size), &[dst, cell, src]) => {
                self.out.copy(size, dst, src);
                self.out.asm.xchg(size, cell.mem(), dst.gpr());
            }
            (Op::FetchAdd(size), &[dst, cell, src]) => {
                self.out.copy(size, dst, src);
                self.out.asm.lock_xadd(size, cell.mem(), dst.gpr());
            }
            _ => unreachable!("{op:?} does not take {args:?}"),
        }
    }
}
