//! `jsr` and `ret`, which only class files from before Java 7 have.
//!
//! A return address is the bci after its `jsr`, as an `int`. Every `ret` jumps to one search for that bci. The code
//! after a `jsr` becomes reachable, with the stack that the `ret` has, once its subroutine is seen to return.

use dewar_classfile::Kind;
use dewar_x64::{AluOp, Cond, Gpr, Label, Size};

use crate::Compiler;
use crate::blocks::Shape;
use crate::stack::Value;

/// A subroutine is named by the bci of its entry.
#[derive(Default)]
pub(crate) struct Subroutines {
    /// The last one entered.
    current: u16,
    /// Each local given a return address, with the subroutine that it leaves.
    stores: Vec<(u16, u16)>,
    /// The `jsr`s whose subroutine has not yet returned, with their return addresses.
    waiting: Vec<(u16, usize)>,
    /// The subroutines that have returned, with the stack that they leave.
    returning: Vec<(u16, Shape)>,
    return_points: Vec<(usize, Label)>,
    dispatch: Option<Label>,
}

impl Subroutines {
    pub fn enter(&mut self, subroutine: u16) {
        self.current = subroutine;
    }

    pub fn note_return_address(&mut self, local: u16) {
        self.stores.push((local, self.current));
    }
}

impl Compiler {
    pub(crate) fn call_subroutine(&mut self, target: usize, return_address: usize) {
        self.push(Value::int(return_address as i32));
        self.flush();
        let label = self.reach(target);
        self.asm.jmp(label);
        match self.subroutines.returning.iter().find(|(subroutine, _)| usize::from(*subroutine) == target) {
            Some((_, shape)) => self.reach_return_point(return_address, shape.clone()),
            None => self.subroutines.waiting.push((target as u16, return_address)),
        }
    }

    pub(crate) fn return_from_subroutine(&mut self, local: u16) {
        let Some(&(_, subroutine)) = self.subroutines.stores.iter().rfind(|store| store.0 == local) else {
            return self.fail("ret without a return address");
        };
        let slot = self.check_local(Kind::Int, local);
        self.flush();
        self.asm.mov(Size::Dword, Gpr::Rax, self.home(Kind::Int, slot));
        let dispatch = *self.subroutines.dispatch.get_or_insert_with(|| self.asm.new_label());
        self.asm.jmp(dispatch);

        let shape = self.current_shape();
        let callers: Vec<_> = self.subroutines.waiting.extract_if(.., |call| call.0 == subroutine).collect();
        for (_, return_address) in callers {
            self.reach_return_point(return_address, shape.clone());
        }
        self.subroutines.returning.push((subroutine, shape));
    }

    fn reach_return_point(&mut self, bci: usize, shape: Shape) {
        let label = self.reach_with(bci, shape);
        self.subroutines.return_points.push((bci, label));
    }

    pub(crate) fn emit_subroutine_dispatch(&mut self) {
        let Some(dispatch) = self.subroutines.dispatch else { return };
        self.asm.bind(dispatch);
        for &(bci, label) in &self.subroutines.return_points {
            self.asm.alu_imm(AluOp::Cmp, Size::Dword, Gpr::Rax, bci as i32);
            self.asm.jcc(Cond::Equal, label);
        }
        self.asm.ud2();
    }
}
