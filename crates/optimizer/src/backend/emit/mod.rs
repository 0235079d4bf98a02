//! Allocated LIR to bytes.
//!
//! After the blocks come the slow paths, the trap stubs, the literals and the jump tables.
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

use dewar_host::{
    Arg, CompiledCode, OnException, Output, Safepoint, SafepointKind, Sequence, Symbol, Target, TrapReason,
};
use dewar_x64::{CpuFeatures, Gpr, Label, Mem, Xmm};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::details::SiteRecord;
use super::lir::{Block, Class, Inst, Lir, Op, Operand, Site};
use super::regalloc::{Allocation, Location, slot_offset};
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
    pub target: &'a dyn Target,
}

pub fn emit(input: &Input, trace: Option<&Trace>, code: &mut CompiledCode) {
    let layout = layout::plan(input.lir, input.allocation);
    let words = 1 + input.allocation.slot_count + input.lir.outgoing_words;
    code.frame_size = if needs_frame(input) { (8 * words).next_multiple_of(16) } else { 0 };

    let draft = Emitter::run(input, &layout, None, code, Output::first_pass(code.frame_size));
    let mut emitter = Emitter::run(input, &layout, trace, code, draft.out.second_pass());

    code.safepoints =
        emitter.out.safepoints.iter().map(|&(pc, site)| emitter.safepoint(pc, Site::from_u32(site))).collect();
    code.bytes = emitter.out.asm.finish().to_vec();
    code.relocations = emitter.out.relocations;
}

/// Code that the runtime can never see, and that keeps everything in registers, builds no frame.
fn needs_frame(Input { lir, allocation, .. }: &Input) -> bool {
    allocation.slot_count + lir.outgoing_words > 0
        || !lir.sites.is_empty()
        || lir.insts.iter().any(|inst| matches!(inst.op, Op::CallLeaf(_) | Op::CallRoutine(_) | Op::Unlock))
        || lir.operands.iter().any(|operand| matches!(operand, Operand::Relative { base: Gpr::Rbp, .. }))
}

/// The sources of a commutative operation, the one to start from first: that which is the destination already, else
/// that in memory, so that nothing is written before it is read.
fn in_working_order(dst: Arg, a: Arg, b: Arg) -> (Arg, Arg) {
    if a != dst && (b == dst || matches!(b, Arg::Mem(_))) { (b, a) } else { (a, b) }
}

struct Emitter<'a> {
    input: &'a Input<'a>,
    layout: &'a Layout,
    /// None in the first pass, whose offsets do not last.
    trace: Option<&'a Trace>,
    out: Output,
    /// Where `rbp` was pushed.
    frame: Mem,
    block_labels: Vec<Label>,
    /// The block that follows the current one.
    next_block: Option<Block>,
    /// The symbol in the current instruction's memory operand.
    address_symbol: Option<Symbol>,

    trap_labels: FxHashMap<(SiteRecord, TrapReason), Label>,
    traps: Vec<(Label, Site)>,
    literal_labels: FxHashMap<i64, Label>,
    literals: Vec<(Label, i64)>,
    jump_tables: Vec<(Label, Vec<Label>)>,
}

impl<'a> Emitter<'a> {
    fn run(
        input: &'a Input,
        layout: &'a Layout,
        trace: Option<&'a Trace>,
        code: &CompiledCode,
        mut out: Output,
    ) -> Emitter<'a> {
        let has_frame_pointer = input.target.abi().calls.has_frame_pointer;
        let mut emitter = Emitter {
            input,
            layout,
            trace,
            block_labels: input.lir.blocks.keys().map(|_| out.asm.new_label()).collect(),
            out,
            frame: if has_frame_pointer { Mem::base(Gpr::Rbp, 0) } else { Mem::base(Gpr::Rsp, code.frame_size as i32) },
            next_block: None,

            address_symbol: None,

            trap_labels: FxHashMap::default(),
            traps: Vec::new(),
            literal_labels: FxHashMap::default(),
            literals: Vec::new(),
            jump_tables: Vec::new(),
        };
        if code.frame_size > 0 {
            emitter.mark(CodeMark::Prologue);
        }
        input.target.prologue(&mut emitter.out, code);
        for (position, &block) in layout.blocks.iter().enumerate() {
            emitter.next_block = layout.blocks.get(position + 1).copied();
            emitter.block(block);
        }
        emitter.tail();
        emitter
    }

    fn mark(&self, mark: CodeMark) {
        self.trace.inspect(|trace| trace.mark(self.out.asm.offset(), mark));
    }

    fn place(&self, location: Location) -> Arg {
        match location {
            Location::Register(register) if register.class() == Class::Integer => Arg::Gpr(Gpr::ALL[register.index()]),
            Location::Register(register) => Arg::Xmm(Xmm::ALL[usize::from(register.number())]),
            Location::Slot(slot) => Arg::Mem(self.frame.offset(slot_offset(slot))),
            Location::Outgoing(word) => Arg::Mem(Mem::base(Gpr::Rsp, 8 * i32::from(word))),
            Location::Constant(vreg) => unreachable!("{vreg} has no place"),
        }
    }

    fn block(&mut self, block: Block) {
        self.out.align(self.layout.alignments[block].max(1), 0);
        self.out.asm.bind(self.block_labels[block.index()]);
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
        self.out.site = inst.site.map(Site::as_u32);
        if let Some(site) = inst.site.filter(|&site| self.input.lir.sites[site].is_early) {
            self.may_fault(site);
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
            Fence => self.out.asm.store_load_fence(),
            Pause => self.out.asm.pause(),
            Subtype
            | SharedSubtype
            | Log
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
            | CallRuntime(_)
            | CallLeaf(_)
            | CallRoutine(_) => self.runtime(inst.op, &args),
            Select(..) | Guard(_) | Jump | Branch(_) | Switch(_) | Fork | Return | Unwind | Deoptimize
            | Unreachable => {
                self.control(block, inst, &args);
            }
        }
        if let Some(symbol) = self.address_symbol.take() {
            self.out.relocate(self.out.asm.patchable_displacement(), symbol);
        }
    }

    fn arguments(&mut self, inst: &Inst) -> SmallVec<[Arg; 8]> {
        let Input { lir, allocation, .. } = self.input;
        let (mut args, mut indices) = (SmallVec::new(), inst.operands.range());

        while let Some(index) = indices.next() {
            args.push(match lir.operands[index] {
                Operand::Value { .. } => self.place(allocation.operand(lir, index)),
                Operand::Immediate(value) => Arg::Imm(value),
                Operand::Symbol(symbol) => Arg::Sym(symbol),
                Operand::Literal(bits) => Arg::Mem(self.literal(bits)),
                Operand::Relative { base: Gpr::Rbp, displacement } => Arg::Mem(self.frame.offset(displacement)),
                Operand::Relative { base, displacement } => Arg::Mem(Mem::base(base, displacement)),
                Operand::Memory { has_base, has_index, scale, displacement, symbol } => {
                    let place = |at| self.place(allocation.operand(lir, at)).gpr();
                    let mut register = |is_there: bool| is_there.then(|| indices.next()).flatten().map(place);
                    let mem = Mem::new(register(has_base), register(has_index), scale, displacement);
                    self.address_symbol = symbol;
                    Arg::Mem(if symbol.is_some() { mem.patchable() } else { mem })
                }
            });
        }
        args
    }

    /// The next instruction is also a null check.
    fn may_fault(&mut self, site: Site) {
        if self.input.target.abi().faults_reach_traps {
            let trap = self.trap(site);
            self.sequence(Sequence::MayFault { trap });
        } else {
            self.out.safepoints.push((self.out.asm.offset() + 1, site.as_u32()));
        }
    }

    fn literal(&mut self, bits: i64) -> Mem {
        Mem::label(*self.literal_labels.entry(bits).or_insert_with(|| {
            let label = self.out.asm.new_label();
            self.literals.push((label, bits));
            label
        }))
    }

    /// The stub that deoptimizes at a guard.
    fn trap(&mut self, site: Site) -> Label {
        let SafepointKind::Trap(reason) = self.input.lir.sites[site].kind else { unreachable!("a guard traps") };
        *self.trap_labels.entry((self.input.sites[site], reason)).or_insert_with(|| {
            let label = self.out.asm.new_label();
            self.traps.push((label, site));
            label
        })
    }

    fn tail(&mut self) {
        for path in std::mem::take(&mut self.out.slow_paths) {
            self.mark(CodeMark::SlowPath);
            self.out.asm.bind(path.entry);
            self.out.site = path.site;
            self.input.target.slow_path(&mut self.out, path.sequence);
            self.out.jump(None, path.resume);
        }
        for (label, site) in std::mem::take(&mut self.traps) {
            self.mark(CodeMark::Trap);
            self.out.asm.bind(label);
            self.out.site = Some(site.as_u32());
            self.sequence(Sequence::Deoptimize);
        }
        self.input.target.finish(&mut self.out);
        // Keeps the last return address inside the code.
        self.out.asm.int3();
        if !self.literals.is_empty() || !self.jump_tables.is_empty() {
            self.out.asm.align(8);
        }
        self.mark(CodeMark::Data);
        for &(label, bits) in &self.literals {
            self.out.asm.bind(label);
            self.out.asm.data(&bits.to_le_bytes());
        }
        for (table, targets) in &self.jump_tables {
            self.out.asm.bind(*table);
            targets.iter().for_each(|&target| self.out.asm.table_entry(*table, target));
        }
    }

    fn label(&self, block: Block) -> Label {
        self.block_labels[self.layout.targets[block].index()]
    }

    fn safepoint(&self, pc: u32, site: Site) -> Safepoint {
        let (data, SiteRecord { position, details }) = (&self.input.lir.sites[site], self.input.sites[site]);
        let landing = data.handler.and_then(|handler| self.out.asm.label_offset(self.label(handler)));
        let otherwise = if data.throws == Throws::Unwind { OnException::Unwind } else { OnException::Deoptimize };
        Safepoint { pc, position, details, kind: data.kind, on_exception: landing.map_or(otherwise, OnException::Land) }
    }
}
