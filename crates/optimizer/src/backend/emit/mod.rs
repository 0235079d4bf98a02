//! Allocated LIR to bytes.
//!
//! The code is assembled twice: the first time with every forward jump long and all padding at its worst, to learn
//! which jumps can be short. After the blocks come the slow paths, the trap stubs, the literals and the jump tables.
//!
//! ```text
//! rbp + 16 ..   the caller's outgoing arguments
//! rbp - 8       reserved for the runtime
//! rbp - 16 ..   spill slots, downward
//! rsp ..        outgoing arguments, upward
//! ```

mod control;
mod float;
mod integer;
mod kernel;
mod layout;
mod moves;
mod runtime;
mod switch;

use cranelift_entity::{EntityRef, PrimaryMap};
use dewar_host::abi::Helper;
use dewar_host::sequences;
use dewar_host::{CompiledCode, OnException, RESERVED_SLOT, Relocation, Safepoint, SafepointKind, Symbol, TrapReason};
use dewar_x64::{AluOp, Assembler, CpuFeatures, Gpr, GprOrMem, Label, Mem, Size, Xmm, XmmOrMem};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::details::SiteRecord;
use super::lir::{Block, Class, Inst, Lir, Op, Operand, Site};
use super::regalloc::{Allocation, Location};
use crate::inspect::{CodeMark, Trace};
use crate::ir::{Graph, Throws};
use layout::Layout;

pub struct Input<'a> {
    pub graph: &'a Graph,
    pub lir: &'a Lir,
    pub allocation: &'a Allocation,
    /// The instructions to leave out.
    pub needless: &'a [bool],
    pub sites: &'a PrimaryMap<Site, SiteRecord>,
    pub cpu: CpuFeatures,
    pub trace: Option<&'a Trace>,
}

pub fn slot_offset(slot: u32) -> i32 {
    RESERVED_SLOT - 8 - 8 * slot as i32
}

pub fn emit(input: &Input, code: &mut CompiledCode) {
    let layout = layout::plan(input.lir, input.allocation);
    let words = 1 + input.allocation.slot_count + input.lir.outgoing_words;
    code.frame_size = if needs_frame(input) { (8 * words).next_multiple_of(16) } else { 0 };

    let draft = Emitter::run(input, &layout, code.frame_size, None);
    let reaches =
        |&(start, target): &(u32, Label)| draft.asm.label_offset(target).is_some_and(|to| to - start < 128 + 5);
    let short_jumps = draft.forward_jumps.iter().map(reaches).collect();
    let mut emitter = Emitter::run(input, &layout, code.frame_size, Some(short_jumps));

    code.safepoints = emitter.safepoints.iter().map(|&(pc, site)| emitter.safepoint(pc, site)).collect();
    code.bytes = emitter.asm.finish().to_vec();
    code.relocations = emitter.relocations;
}

/// Code that the runtime can never see, and that keeps everything in registers, builds no frame.
fn needs_frame(Input { lir, allocation, .. }: &Input) -> bool {
    allocation.slot_count > 0
        || !lir.sites.is_empty()
        || lir.insts.iter().any(|inst| matches!(inst.op, Op::CallLeaf(_) | Op::Unlock))
        || lir.operands.iter().any(|operand| matches!(operand, Operand::Relative { base: Gpr::Rbp, .. }))
}

/// An operand, in its place.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Arg {
    Gpr(Gpr),
    Xmm(Xmm),
    Mem(Mem),
    Imm(i32),
    Sym(Symbol),
}

impl Arg {
    fn of(location: Location) -> Arg {
        match location {
            Location::Register(register) if register.class() == Class::Integer => Arg::Gpr(Gpr::ALL[register.index()]),
            Location::Register(register) => Arg::Xmm(Xmm::ALL[usize::from(register.number())]),
            Location::Slot(slot) => Arg::Mem(Mem::base(Gpr::Rbp, slot_offset(slot))),
            Location::Outgoing(word) => Arg::Mem(Mem::base(Gpr::Rsp, 8 * i32::from(word))),
            Location::Constant(vreg) => unreachable!("{vreg} has no place"),
        }
    }

    fn gpr(self) -> Gpr {
        if let Arg::Gpr(register) = self { register } else { unreachable!("{self:?} is not an integer register") }
    }

    fn xmm(self) -> Xmm {
        if let Arg::Xmm(register) = self { register } else { unreachable!("{self:?} is not an SSE register") }
    }

    fn mem(self) -> Mem {
        if let Arg::Mem(mem) = self { mem } else { unreachable!("{self:?} is not in memory") }
    }

    fn gpr_or_mem(self) -> GprOrMem {
        if let Arg::Gpr(register) = self { register.into() } else { self.mem().into() }
    }

    fn xmm_or_mem(self) -> XmmOrMem {
        if let Arg::Xmm(register) = self { register.into() } else { self.mem().into() }
    }
}

/// The sources of a commutative operation, the one to start from first: that which is the destination already, else
/// that in memory, so that nothing is written before it is read.
fn in_working_order(dst: Arg, a: Arg, b: Arg) -> (Arg, Arg) {
    if a != dst && (b == dst || matches!(b, Arg::Mem(_))) { (b, a) } else { (a, b) }
}

struct Emitter<'a> {
    input: &'a Input<'a>,
    layout: &'a Layout,
    asm: Assembler,
    has_frame: bool,
    block_labels: Vec<Label>,
    /// The block that follows the current one.
    next_block: Option<Block>,
    /// Where each forward jump starts, and its target.
    forward_jumps: Vec<(u32, Label)>,
    /// Which of those can be short; `None` in the first pass.
    short_jumps: Option<Vec<bool>>,
    /// The symbol in the current instruction's memory operand.
    address_symbol: Option<Symbol>,
    relocations: Vec<Relocation>,
    safepoints: Vec<(u32, Site)>,
    slow_paths: Vec<runtime::SlowPath>,
    trap_labels: FxHashMap<(SiteRecord, TrapReason), Label>,
    traps: Vec<(Label, Site)>,
    literal_labels: FxHashMap<i64, Label>,
    literals: Vec<(Label, i64)>,
    jump_tables: Vec<(Label, Vec<Label>)>,
}

impl<'a> Emitter<'a> {
    fn run(input: &'a Input, layout: &'a Layout, frame_size: u32, short_jumps: Option<Vec<bool>>) -> Emitter<'a> {
        let mut asm = Assembler::new();
        let mut emitter = Emitter {
            input,
            layout,
            block_labels: input.lir.blocks.keys().map(|_| asm.new_label()).collect(),
            asm,
            has_frame: frame_size > 0,
            next_block: None,
            forward_jumps: Vec::new(),
            short_jumps,
            address_symbol: None,
            relocations: Vec::new(),
            safepoints: Vec::new(),
            slow_paths: Vec::new(),
            trap_labels: FxHashMap::default(),
            traps: Vec::new(),
            literal_labels: FxHashMap::default(),
            literals: Vec::new(),
            jump_tables: Vec::new(),
        };
        if emitter.has_frame {
            emitter.prologue(frame_size);
        }
        for (position, &block) in layout.blocks.iter().enumerate() {
            emitter.next_block = layout.blocks.get(position + 1).copied();
            emitter.block(block);
        }
        emitter.tail();
        emitter
    }

    fn mark(&self, mark: CodeMark) {
        self.input.trace.inspect(|trace| trace.mark(self.asm.offset(), mark));
    }

    fn prologue(&mut self, frame_size: u32) {
        self.mark(CodeMark::Prologue);
        sequences::check_large_frame(&mut self.asm, frame_size);
        self.asm.push(Gpr::Rbp);
        self.asm.mov(Size::Qword, Gpr::Rbp, Gpr::Rsp);
        self.asm.alu_imm(AluOp::Sub, Size::Qword, Gpr::Rsp, frame_size as i32);
    }

    fn align(&mut self, alignment: u32) {
        match (alignment, &self.short_jumps) {
            (0, _) => {}
            (alignment, None) => self.asm.nops(alignment - 1),
            (alignment, Some(_)) => self.asm.align(alignment),
        }
    }

    fn block(&mut self, block: Block) {
        self.align(self.layout.alignments[block]);
        self.asm.bind(self.block_labels[block.index()]);
        self.mark(CodeMark::Block(block.index()));
        let (lir, insts) = (self.input.lir, self.input.lir.blocks[block].insts);
        for index in insts.start..insts.end {
            let inst = &lir.insts[index as usize];
            self.mark(CodeMark::Moves);
            for edit in self.input.allocation.edits_before(index) {
                self.edit(edit, inst.op.reads_flags());
            }
            if !self.input.needless[index as usize] {
                self.mark(CodeMark::Instruction(index as usize));
                self.instruction(block, inst);
            }
        }
    }

    fn instruction(&mut self, block: Block, inst: &Inst) {
        use Op::*;
        let args = self.arguments(inst);
        if let Some(site) = inst.site.filter(|&site| self.input.lir.sites[site].is_early) {
            self.safepoints.push((self.asm.offset() + 1, site));
        }
        match inst.op {
            Receive | KeepAlive => {}
            Kernel(id) => self.kernel(&self.input.graph.kernels[id], &args),
            Load(_) | Store(_) | SignExtend | Lea(_) | Bitcast(_) | CompareExchange(_) | Exchange(_) | FetchAdd(_) => {
                self.transfer(inst.op, &args);
            }
            Add(_) | Alu(..) | Update(..) | Mul(_) | Unary(..) | Shift(..) | ShiftX(..) | AndNot(_) | Wide(..)
            | Divide(_) | Abs(_) | Extreme(..) | BitCount(..) | ReverseBytes(_) | Compare(_) | Test(_) | Set(_)
            | SignedOrdering | UnsignedOrdering => self.integer(inst.op, &args),
            Float(..) | FloatUnary(..) | Bitwise(_) | FloatExtreme(..) | Fma(_) | Round(..) | IntegerToFloat(..)
            | FloatToInteger(..) | FloatOrdering(..) | FloatSelect(..) | FloatCompare(_) => self.float(inst.op, &args),
            Subtype
            | SearchSupertypes
            | Fence
            | Pause
            | MarkObjectCard
            | MarkCellCard
            | New { .. }
            | NewArray(_)
            | Lock
            | Unlock
            | Poll
            | CheckStack
            | Call { .. }
            | CallHelper(_)
            | CallLeaf(_) => self.runtime(inst, &args),
            Select(..) | Guard(_) | Jump | Branch(_) | Switch(_) | Fork | Return | Unwind | Deoptimize
            | Unreachable => {
                self.control(block, inst, &args);
            }
        }
        if let Some(symbol) = self.address_symbol.take() {
            self.relocate(self.asm.patchable_displacement(), symbol);
        }
    }

    fn arguments(&mut self, inst: &Inst) -> SmallVec<[Arg; 8]> {
        let Input { lir, allocation, .. } = self.input;
        let (mut args, mut indices) = (SmallVec::new(), inst.operands.range());
        let place = |index| Arg::of(allocation.operand(lir, index));
        while let Some(index) = indices.next() {
            args.push(match lir.operands[index] {
                Operand::Value { .. } => place(index),
                Operand::Immediate(value) => Arg::Imm(value),
                Operand::Symbol(symbol) => Arg::Sym(symbol),
                Operand::Literal(bits) => Arg::Mem(self.literal(bits)),
                Operand::Relative { base, displacement } => Arg::Mem(Mem::base(base, displacement)),
                Operand::Memory { has_base, has_index, scale, displacement, symbol } => {
                    let mut register =
                        |is_there: bool| is_there.then(|| indices.next()).flatten().map(|at| place(at).gpr());
                    let mem = Mem::new(register(has_base), register(has_index), scale, displacement);
                    self.address_symbol = symbol;
                    Arg::Mem(if symbol.is_some() { mem.patchable() } else { mem })
                }
            });
        }
        args
    }

    fn relocate(&mut self, offset: u32, symbol: Symbol) {
        self.relocations.push(Relocation { offset, symbol });
    }

    fn literal(&mut self, bits: i64) -> Mem {
        Mem::label(*self.literal_labels.entry(bits).or_insert_with(|| {
            let label = self.asm.new_label();
            self.literals.push((label, bits));
            label
        }))
    }

    /// The stub that deoptimizes at a guard.
    fn trap(&mut self, site: Site) -> Label {
        let SafepointKind::Trap(reason) = self.input.lir.sites[site].kind else { unreachable!("a guard traps") };
        *self.trap_labels.entry((self.input.sites[site], reason)).or_insert_with(|| {
            let label = self.asm.new_label();
            self.traps.push((label, site));
            label
        })
    }

    fn deoptimize(&mut self, site: Site) {
        sequences::call_helper(&mut self.asm, Helper::Deoptimize);
        self.safepoints.push((self.asm.offset(), site));
    }

    fn tail(&mut self) {
        for path in std::mem::take(&mut self.slow_paths) {
            self.mark(CodeMark::SlowPath);
            self.slow_path(path);
        }
        for (label, site) in std::mem::take(&mut self.traps) {
            self.mark(CodeMark::Trap);
            self.asm.bind(label);
            self.deoptimize(site);
        }
        // Keeps the last return address inside the code.
        self.asm.int3();
        if !self.literals.is_empty() || !self.jump_tables.is_empty() {
            self.asm.align(8);
        }
        self.mark(CodeMark::Data);
        for &(label, bits) in &self.literals {
            self.asm.bind(label);
            self.asm.data(&bits.to_le_bytes());
        }
        for (table, targets) in &self.jump_tables {
            self.asm.bind(*table);
            targets.iter().for_each(|&target| self.asm.table_entry(*table, target));
        }
    }

    fn label(&self, block: Block) -> Label {
        self.block_labels[self.layout.targets[block].index()]
    }

    fn safepoint(&self, pc: u32, site: Site) -> Safepoint {
        let (data, SiteRecord { position, details }) = (&self.input.lir.sites[site], self.input.sites[site]);
        let landing = data.handler.and_then(|handler| self.asm.label_offset(self.label(handler)));
        let otherwise = if data.throws == Throws::Unwind { OnException::Unwind } else { OnException::Deoptimize };
        Safepoint { pc, position, details, kind: data.kind, on_exception: landing.map_or(otherwise, OnException::Land) }
    }
}
