//! Optimized code while it is being assembled, by the optimizer and its host's [`Target`](crate::Target) in turn.
//!
//! It is assembled twice: the first time with every forward jump long and all padding at its worst, to learn which jumps
//! can be short.

use dewar_x64::{Assembler, Cond, Gpr, GprOrMem, Label, Mem, Precision, Size, Xmm, XmmOrMem};
use smallvec::SmallVec;

use crate::abi::{Helper, Leaf};
use crate::code::{Relocation, Symbol};
use crate::ids::ObjectId;
use crate::layout::RoutineId;
use crate::sequences::Allocation;

/// Holds nothing from one instruction or group of moves to the next.
pub const SCRATCH: Xmm = Xmm::Xmm15;

/// An operand, in its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arg {
    Gpr(Gpr),
    Xmm(Xmm),
    Mem(Mem),
    Imm(i32),
    Sym(Symbol),
}

impl Arg {
    #[inline]
    pub fn gpr(self) -> Gpr {
        if let Arg::Gpr(register) = self { register } else { unreachable!("{self:?} is not an integer register") }
    }

    #[inline]
    pub fn xmm(self) -> Xmm {
        if let Arg::Xmm(register) = self { register } else { unreachable!("{self:?} is not an SSE register") }
    }

    #[inline]
    pub fn mem(self) -> Mem {
        if let Arg::Mem(mem) = self { mem } else { unreachable!("{self:?} is not in memory") }
    }

    #[inline]
    pub fn gpr_or_mem(self) -> GprOrMem {
        if let Arg::Gpr(register) = self { register.into() } else { self.mem().into() }
    }

    #[inline]
    pub fn xmm_or_mem(self) -> XmmOrMem {
        if let Arg::Xmm(register) = self { register.into() } else { self.mem().into() }
    }
}

/// Code that the optimizer asks its host for. Each may change the flags, its results and its temps.
#[derive(Clone, Debug)]
pub enum Sequence {
    /// Keeps the flags. Only if [`Abi::embeds_objects`](crate::Abi::embeds_objects).
    LoadObject {
        dst: Arg,
        object: ObjectId,
    },
    /// Sets the zero flag for a subtype. With a direct display, `wanted` is a register and is in no display.
    Subtype {
        class: Gpr,
        wanted: Arg,
        temps: [Gpr; 2],
    },
    /// The same for `r10` and `r11`, in less code. It changes `r10`. With no temp, `r11` is in no display.
    SharedSubtype {
        temp: Option<Gpr>,
    },
    /// After a store to a field of `object`, which may be `scratch`.
    MarkObject {
        object: Gpr,
        scratch: Gpr,
        temp: Option<Gpr>,
    },
    /// After a store to `cell`, which may use `scratch`. `value` is given if the collector logs references.
    MarkCell {
        cell: Mem,
        scratch: Gpr,
        temp: Option<Gpr>,
        value: Option<Gpr>,
    },
    /// Shows a concurrent marker the reference in a register, or in a cell that is about to be overwritten.
    Log(Arg),
    /// A safepoint if it takes the slow path, like the next two.
    Allocate {
        allocation: Allocation,
        class: Arg,
        dst: Gpr,
        temp: Gpr,
    },
    /// This and the next also change `rax`.
    Lock {
        object: Gpr,
        temps: [Gpr; 2],
    },
    Poll {
        temp: Option<Gpr>,
    },
    Unlock {
        object: Gpr,
        temps: [Gpr; 2],
    },
    /// The part of a poll that uninterruptible code keeps.
    CheckStack,
    /// A Java call, with its arguments in place.
    Call {
        method: Arg,
        dispatch: bool,
    },
    Helper {
        helper: Helper,
        words: SmallVec<[Arg; 2]>,
        result: Option<Gpr>,
    },
    /// This and the next: a C call, with its arguments in place.
    Leaf(Leaf),
    Routine(RoutineId),
    /// No code: a fault in the next instruction goes on at `trap`. Only if
    /// [`Abi::faults_reach_traps`](crate::Abi::faults_reach_traps).
    MayFault {
        trap: Label,
    },
    Deoptimize,
    /// This and the next pop the frame.
    Return,
    /// Throws the exception in `rax` at the caller.
    Unwind,
}

/// The rare part of a sequence, which is emitted after the last block.
pub struct SlowPath {
    pub entry: Label,
    pub resume: Label,
    pub sequence: Sequence,
    pub site: Option<u32>,
}

#[derive(Default)]
pub struct Output {
    pub asm: Assembler,
    /// 0 if there is no frame.
    pub frame_size: u32,
    pub relocations: Vec<Relocation>,
    /// The optimizer's number for the state of the current instruction, if it has one.
    pub site: Option<u32>,
    /// Offsets, each with its site.
    pub safepoints: Vec<(u32, u32)>,
    pub slow_paths: Vec<SlowPath>,
    /// Where each forward jump starts, and its target.
    forward_jumps: Vec<(u32, Label)>,
    /// Which of those can be short; `None` in the first pass.
    short_jumps: Option<Vec<bool>>,
}

impl Output {
    pub fn first_pass(frame_size: u32) -> Output {
        Output { frame_size, ..Output::default() }
    }

    pub fn second_pass(&self) -> Output {
        // A short jump reaches 127 bytes past its end, and was at least 5 bytes long in this pass.
        let reaches =
            |&(start, target): &(u32, Label)| self.asm.label_offset(target).is_some_and(|to| to - start <= 5 + 127);
        let short_jumps = Some(self.forward_jumps.iter().map(reaches).collect());
        Output { short_jumps, ..Output::first_pass(self.frame_size) }
    }

    pub fn relocate(&mut self, offset: u32, symbol: Symbol) {
        self.relocations.push(Relocation { offset, symbol });
    }

    /// The runtime may see the frame here, in the current instruction's state.
    pub fn safepoint(&mut self) {
        self.safepoints.extend(self.site.map(|site| (self.asm.offset(), site)));
    }

    /// Pads until the offset `ahead` bytes further on is a multiple of `alignment`, a power of two.
    pub fn align(&mut self, alignment: u32, ahead: u32) {
        let needed = (self.asm.offset() + ahead).wrapping_neg() & (alignment - 1);
        self.asm.nops(if self.short_jumps.is_some() { needed } else { alignment - 1 });
    }

    /// Jumps, always or on a condition, with the shortest encoding that is known to reach.
    pub fn jump(&mut self, cond: Option<Cond>, target: Label) {
        let mut is_short = false;
        if self.asm.label_offset(target).is_none() {
            is_short = self.short_jumps.as_ref().is_some_and(|short| short[self.forward_jumps.len()]);
            self.forward_jumps.push((self.asm.offset(), target));
        }
        match (cond, is_short) {
            (Some(cond), true) => self.asm.jcc_short(cond, target),
            (Some(cond), false) => self.asm.jcc(cond, target),
            (None, true) => self.asm.jmp_short(target),
            (None, false) => self.asm.jmp(target),
        }
    }

    /// Emits `fast`, which may jump to the label that it is given to have the sequence's slow path run in its place.
    pub fn with_slow_path(&mut self, sequence: Sequence, fast: impl FnOnce(&mut Self, Label)) {
        let entry = self.asm.new_label();
        fast(self, entry);
        self.slow_paths.push(SlowPath { entry, resume: self.asm.here(), sequence, site: self.site });
    }

    /// Copies between any two places, and keeps the flags. From memory to memory it uses [`SCRATCH`].
    pub fn copy(&mut self, size: Size, to: Arg, from: Arg) {
        let precision = if size == Size::Qword { Precision::Double } else { Precision::Single };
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
            (Arg::Xmm(to), _) => self.asm.float_mov(precision, to, from.xmm_or_mem()),
            (_, Arg::Gpr(from)) => self.asm.store(size, to.mem(), from),
            (_, Arg::Xmm(from)) => self.asm.float_store(precision, to.mem(), from),
            _ => {
                self.copy(size, Arg::Xmm(SCRATCH), from);
                self.copy(size, to, Arg::Xmm(SCRATCH));
            }
        }
    }
}
