//! The low-level IR: x86-64 instructions on virtual registers, in SSA form, in flat arenas.
//!
//! - Blocks are numbered in allocation order: hot ones first with each loop contiguous, then the cold ones.
//! - A block with several successors is the only predecessor of each. Phis are block parameters.
//! - An instruction that [reads the flags](Op::reads_flags) directly follows the one that sets them.
//! - Instructions have three addresses. The emitter adds a copy where the allocator did not alias two of them.
//! - A constant has no defining instruction. It is made again wherever a register needs it.

mod op;
mod register;

use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use dewar_host::{ObjectId, SafepointKind, Symbol};
use dewar_x64::{Precision, Scale, Size};
use smallvec::SmallVec;

use crate::ir::{StateId, Throws};
pub use op::*;
pub use register::{Class, Register, RegisterSet};

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// A virtual register.
    VReg "v",
    Block "b",
    Frame "f",
    Site "s",
}

#[derive(Default)]
pub struct Lir {
    pub blocks: PrimaryMap<Block, BlockData>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub vregs: PrimaryMap<VReg, VRegData>,
    pub frames: PrimaryMap<Frame, FrameData>,
    pub sites: PrimaryMap<Site, SiteData>,
    /// Block parameters, jump arguments and frame values.
    pub lists: Vec<VReg>,
    /// Words at the bottom of the frame for arguments passed on the stack.
    pub outgoing_words: u32,
    /// What the host keeps from the allocator.
    pub reserved: RegisterSet,
}

/// A run of entries in one of the arenas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Default)]
pub struct BlockData {
    pub insts: Span,
    pub parameters: Span,
    /// The values for the parameters of the only successor.
    pub arguments: Span,
    pub predecessors: SmallVec<[Block; 4]>,
    pub successors: SmallVec<[Block; 4]>,
    /// Runs for each run of the method.
    pub frequency: f32,
    pub is_cold: bool,
    /// For a hot loop's header, the number of the first block after the loop.
    pub loop_end: Option<u32>,
    /// The block's place in an order that keeps cold blocks beside their neighbours.
    pub rank: u32,
    /// Entered by the unwinder, with no register live.
    pub is_landing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int,
    Long,
    Float,
    Double,
    Reference,
    /// The 64-bit address of an object's start.
    Address,
}

impl Type {
    pub fn class(self) -> Class {
        if matches!(self, Type::Float | Type::Double) { Class::Float } else { Class::Integer }
    }

    pub fn size(self) -> Size {
        if matches!(self, Type::Long | Type::Double | Type::Address) { Size::Qword } else { Size::Dword }
    }

    pub fn precision(self) -> Precision {
        if self.size() == Size::Qword { Precision::Double } else { Precision::Single }
    }

    pub fn is_root(self) -> bool {
        matches!(self, Type::Reference | Type::Address)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A number's bits, sign-extended if there are 32, or null.
    Bits(i64),
    Symbol(Symbol),
    Object(ObjectId),
    /// The address of the thread record.
    Thread,
}

#[derive(Clone, Copy)]
pub struct VRegData {
    pub ty: Type,
    pub constant: Option<Constant>,
}

/// The values that deoptimization needs for one inlined method. Sites share their callers' frames.
#[derive(Clone, Copy)]
pub struct FrameData {
    pub caller: Option<Frame>,
    pub values: Span,
}

/// A safepoint of an instruction.
#[derive(Clone, Copy)]
pub struct SiteData {
    pub frame: Option<Frame>,
    /// Nothing is written before the safepoint, so a result may take the register of a value that dies in the frame.
    pub is_early: bool,
    /// Where an exception goes. The instruction is then the last before an [`Op::Fork`].
    pub handler: Option<Block>,
    pub kind: SafepointKind,
    /// The [`frame`](Self::frame) in full, with its positions, constants and virtual objects.
    pub state: StateId,
    pub throws: Throws,
}

impl SiteData {
    /// Control never comes back from a trap, so only the frame's values matter there.
    pub fn is_trap(&self) -> bool {
        matches!(self.kind, SafepointKind::Trap(_))
    }
}

#[derive(Clone, Copy)]
pub struct Inst {
    pub op: Op,
    pub operands: Span,
    pub site: Option<Site>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Value {
        vreg: VReg,
        role: Role,
        constraint: Constraint,
    },
    Immediate(i32),
    /// A symbol's value, as an immediate.
    Symbol(Symbol),
    /// A constant in the code's own data.
    Literal(i64),
    /// A word in the thread record, or in the frame at a distance from the saved `rbp`.
    Relative {
        base: dewar_x64::Gpr,
        displacement: i32,
    },
    /// The base and the index, if it has them, are the next operands.
    Memory {
        has_base: bool,
        has_index: bool,
        scale: Scale,
        displacement: i32,
        symbol: Option<Symbol>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before any result is written.
    Use,
    /// A use whose register the result should take, if the value dies here.
    TiedUse,
    /// Read at any time, so it shares a register with no result.
    LateUse,
    Def,
    /// Written at any time, so it shares a register with nothing.
    Temp,
}

impl Role {
    pub fn is_use(self) -> bool {
        matches!(self, Role::Use | Role::TiedUse | Role::LateUse)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    Register,
    /// A register or a spill slot. For uses only.
    Any,
    /// No other operand gets this register unless it asks for it too.
    Fixed(Register),
    /// A word of the outgoing arguments.
    Outgoing(u16),
}

impl Lir {
    pub fn allocatable(&self, class: Class) -> RegisterSet {
        class.registers() - self.reserved
    }

    pub fn new_vreg(&mut self, ty: Type) -> VReg {
        self.vregs.push(VRegData { ty, constant: None })
    }

    /// Appends an instruction, whose operands are those pushed since the one before.
    pub fn push_inst(&mut self, op: Op, site: Option<Site>) {
        let start = self.insts.last().map_or(0, |inst| inst.operands.end);
        self.insts.push(Inst { op, operands: Span::new(start as usize, self.operands.len()), site });
    }

    pub fn list(&self, span: Span) -> &[VReg] {
        &self.lists[span.range()]
    }

    pub fn ty(&self, vreg: VReg) -> Type {
        self.vregs[vreg].ty
    }

    pub fn class(&self, vreg: VReg) -> Class {
        self.ty(vreg).class()
    }

    pub fn is_constant(&self, vreg: VReg) -> bool {
        self.vregs[vreg].constant.is_some()
    }

    /// An instruction's virtual registers, each with its index in [`Lir::operands`].
    pub fn values(&self, inst: &Inst) -> impl Iterator<Item = (usize, VReg, Role, Constraint)> + '_ {
        inst.operands.range().zip(&self.operands[inst.operands.range()]).filter_map(|(index, operand)| match *operand {
            Operand::Value { vreg, role, constraint } => Some((index, vreg, role, constraint)),
            _ => None,
        })
    }

    /// A site's frames, innermost first.
    pub fn frames_of(&self, site: Site) -> impl Iterator<Item = Frame> + '_ {
        std::iter::successors(self.sites[site].frame, |&frame| self.frames[frame].caller)
    }

    pub fn frame_values(&self, site: Site) -> impl Iterator<Item = VReg> + '_ {
        self.frames_of(site).flat_map(|frame| self.list(self.frames[frame].values)).copied()
    }
}
