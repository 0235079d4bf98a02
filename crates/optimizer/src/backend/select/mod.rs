//! Instruction selection: HIR to LIR, by a cost-labelled tree grammar.
//!
//! The [`Selector`] here appends instructions. Each module uses only those above it.
//!
//! ```text
//! usage, tile, terms, rule   how values are used, what subtrees are reduced to, and what rules are made of
//! encoding, barriers         what a host wants done around calls and reference stores
//! operands, arithmetic       the rules' conditions and actions
//! conditions, memory         the same, which build on those
//! kernel, calls              the same, for what is no tree
//! grammar                    the rules
//! burs                       the matcher
//! ```

mod arithmetic;
mod barriers;
mod burs;
mod calls;
mod conditions;
mod encoding;
mod grammar;
mod kernel;
mod memory;
mod operands;
mod rule;
mod terms;
mod tile;
mod usage;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use dewar_host::{Abi, Host, SafepointKind, TrapReason};
use dewar_x64::{Cond, CpuFeatures, Scale, Size};
use smallvec::SmallVec;

use super::lir::{
    self, Condition, Constant, Constraint, Frame, FrameData, Lir, Op, Operand, RegisterSet, Role, Site, SiteData, Span,
    Type, VReg, VRegData,
};
use super::schedule::Schedule;
use crate::Bailout;
use crate::inspect::Trace;
use crate::ir::{self, Block, Graph, StateId, Value};
use terms::Form;
use tile::{Address, Arg, Tile};

pub struct Selection {
    pub lir: Lir,
    pub vregs: SecondaryMap<Value, PackedOption<VReg>>,
}

struct Selector<'a> {
    graph: &'a Graph,
    host: &'a dyn Host,
    abi: &'a Abi,
    cpu: CpuFeatures,
    trace: Option<&'a Trace>,
    usage: SecondaryMap<Value, usage::Usage>,
    labels: SecondaryMap<Value, rule::Label>,
    is_root: SecondaryMap<Value, bool>,
    lir: Lir,
    vregs: SecondaryMap<Value, PackedOption<VReg>>,
    blocks: SecondaryMap<Block, lir::Block>,
    frames: SecondaryMap<StateId, PackedOption<Frame>>,
    /// A null guard and its reference, held back in case the next access can fault in its place.
    null_check: Option<(Value, VReg)>,
}

pub fn select(
    graph: &Graph,
    host: &dyn Host,
    schedule: &Schedule,
    trace: Option<&Trace>,
) -> Result<Selection, Bailout> {
    let (order, abi) = (&schedule.reverse_postorder, host.target().abi());
    let mut selector = Selector {
        graph,
        host,
        abi,
        cpu: host.cpu(),
        trace,
        usage: usage::analyze(graph, &order.blocks),
        labels: SecondaryMap::new(),
        is_root: SecondaryMap::new(),
        lir: Lir {
            reserved: RegisterSet::of(abi.calls.reserved),
            outgoing_words: abi.calls.scratch_words,
            ..Lir::default()
        },
        vregs: SecondaryMap::new(),
        blocks: SecondaryMap::new(),
        frames: SecondaryMap::new(),
        null_check: None,
    };
    selector.labels.resize(graph.nodes.len());
    selector.is_root.resize(graph.nodes.len());
    selector.vregs.resize(graph.nodes.len());
    let mut epoch = 0;
    for &block in &order.blocks {
        selector.label_block(block, &mut epoch);
    }
    for &block in order.blocks.iter().rev() {
        selector.find_roots(block).map_err(|op| Bailout::new(format!("no instruction does {op:?}")))?;
    }
    let mut pred_index = SecondaryMap::new();
    for (number, &block) in (0..).zip(&schedule.blocks) {
        selector.blocks[block] = lir::Block::from_u32(number);
        // Only a block with one successor has phis to feed, so what is written for the others does not matter.
        for (index, &pred) in graph[block].preds.iter().enumerate() {
            pred_index[pred] = index;
        }
    }
    for (number, &block) in schedule.blocks.iter().enumerate() {
        let data = lir::BlockData {
            is_cold: number >= schedule.hot_count,
            loop_end: schedule.loop_ends[block],
            rank: order.number(block) as u32,
            ..selector.block(block, pred_index[block])
        };
        selector.lir.blocks.push(data);
    }
    Ok(Selection { lir: selector.lir, vregs: selector.vregs })
}

impl Selector<'_> {
    fn block(&mut self, block: Block, pred_index: usize) -> lir::BlockData {
        /// Keeps ratios of frequencies finite.
        const LEAST_FREQUENCY: f32 = 1e-6;
        let (graph, first_inst) = (self.graph, self.lir.insts.len());
        let data = &graph[block];
        if block == graph.entry {
            calls::receive_parameters(self);
        }
        let parameters = if data.preds.len() > 1 { self.phi_list(block, None) } else { self.copy_phis(block) };
        let mut tiles = SmallVec::new();
        for &value in &data.body {
            if self.is_root[value] {
                self.reduce(value, Form::Reg, &mut tiles);
                tiles.clear();
            }
        }
        let arguments = match data.succs[..] {
            [edge] if graph[edge.to].preds.len() > 1 => self.phi_list(edge.to, Some(pred_index)),
            _ => Span::default(),
        };
        lir::BlockData {
            insts: Span::new(first_inst, self.lir.insts.len()),
            parameters,
            arguments,
            predecessors: data.preds.iter().map(|&pred| self.blocks[pred]).collect(),
            successors: graph.successors(block).map(|next| self.blocks[next]).collect(),
            frequency: data.frequency.max(LEAST_FREQUENCY),
            is_landing: graph[data.body[0]].op == ir::Op::Exception,
            ..lir::BlockData::default()
        }
    }

    /// The live phis of `block`, or their inputs from one predecessor.
    fn phi_list(&mut self, block: Block, input: Option<usize>) -> Span {
        let start = self.lir.lists.len();
        for &phi in &self.graph[block].phis {
            if self.usage[phi].is_live {
                let vreg = self.vreg(input.map_or(phi, |index| self.graph.args(phi)[index]));
                self.lir.lists.push(vreg);
            }
        }
        Span::new(start, self.lir.lists.len())
    }

    /// With one predecessor left, a phi is a copy.
    fn copy_phis(&mut self, block: Block) -> Span {
        for &phi in &self.graph[block].phis {
            if self.usage[phi].is_live {
                let input = self.tile(self.graph.args(phi)[0]);
                self.compute(phi, Op::Load(self.graph[phi].ty.kind()), &[input.any().tied()]);
            }
        }
        Span::default()
    }

    fn vreg(&mut self, value: Value) -> VReg {
        if let Some(vreg) = self.vregs[value].expand() {
            return vreg;
        }
        let constant = match self.graph[value].op {
            ir::Op::Const(bits) => Some(Constant::Bits(bits)),
            ir::Op::Object(object) => Some(Constant::Object(object)),
            ir::Op::Symbol(symbol) => Some(Constant::Symbol(symbol)),
            ir::Op::Thread => Some(Constant::Thread),
            _ => None,
        };
        let vreg = self.lir.vregs.push(VRegData { ty: self.ty(value), constant });
        self.vregs[value] = vreg.into();
        vreg
    }

    fn tile(&mut self, value: Value) -> Tile {
        Tile::Reg(self.vreg(value))
    }

    fn ty(&self, value: Value) -> Type {
        match self.graph[value].ty {
            ir::Type::Void | ir::Type::Int | ir::Type::Record => Type::Int,
            ir::Type::Long => Type::Long,
            ir::Type::Float => Type::Float,
            ir::Type::Double => Type::Double,
            ir::Type::Ref => Type::Reference,
            ir::Type::Address => Type::Address,
        }
    }

    fn size(&self, value: Value) -> Size {
        self.ty(value).size()
    }

    fn result(&mut self, value: Value) -> Arg {
        self.tile(value).with(Role::Def, Constraint::Register)
    }

    /// A result that is no value of the HIR.
    fn extra_result(&mut self, ty: Type) -> Arg {
        Tile::Reg(self.lir.new_vreg(ty)).with(Role::Def, Constraint::Register)
    }

    fn temp(&mut self) -> Arg {
        self.temp_of(Type::Long)
    }

    fn temp_of(&mut self, ty: Type) -> Arg {
        Tile::Reg(self.lir.new_vreg(ty)).with(Role::Temp, Constraint::Register)
    }

    /// Emits an instruction whose first operand is `value`.
    fn compute(&mut self, value: Value, op: Op, inputs: &[Arg]) -> Tile {
        let mut args = SmallVec::<[Arg; 4]>::from_slice(&[self.result(value)]);
        args.extend_from_slice(inputs);
        self.emit(op, &args)
    }

    fn emit(&mut self, op: Op, args: &[Arg]) -> Tile {
        let site = self.fold_null_check(op, args);
        self.push(op, args, site)
    }

    /// Emits an instruction with the frame state of `value`.
    fn emit_at(&mut self, value: Value, kind: SafepointKind, op: Op, args: &[Arg]) -> Tile {
        self.flush_null_check();
        let site = self.site(value, kind, false);
        self.push(op, args, Some(site))
    }

    fn push(&mut self, op: Op, args: &[Arg], site: Option<Site>) -> Tile {
        let operands = &mut self.lir.operands;
        for &Arg { tile, role, constraint } in args {
            match tile {
                Tile::Reg(vreg) => operands.push(Operand::Value { vreg, role, constraint }),
                Tile::Imm(value) => operands.push(Operand::Immediate(value)),
                Tile::Sym(symbol) => operands.push(Operand::Symbol(symbol)),
                Tile::Literal(bits) => operands.push(Operand::Literal(bits)),
                Tile::Relative(base, displacement) => operands.push(Operand::Relative { base, displacement }),
                Tile::Mem(Address { base, index, displacement, symbol }) => {
                    let (has_base, has_index) = (base.is_some(), index.is_some());
                    let scale = index.map_or(Scale::X1, |(_, scale)| scale);
                    operands.push(Operand::Memory { has_base, has_index, scale, displacement, symbol });
                    let registers = base.into_iter().chain(index.map(|(vreg, _)| vreg));
                    operands.extend(registers.map(|vreg| Operand::Value {
                        vreg,
                        role,
                        constraint: Constraint::Register,
                    }));
                }
                Tile::Done | Tile::Flags(_) => unreachable!("{tile:?} is not an operand"),
            }
        }
        self.lir.push_inst(op, site);
        Tile::Done
    }

    /// Lets the instruction fault in place of the pending null check, or pass it, or else emits the check first.
    fn fold_null_check(&mut self, op: Op, args: &[Arg]) -> Option<Site> {
        let (guard, reference) = self.null_check?;
        let accessed = args.iter().find_map(|arg| match arg.tile {
            Tile::Mem(address) if !matches!(op, Op::Lea(_)) && address.symbol.is_none() => Some(address),
            _ => None,
        });
        match accessed {
            Some(Address { base: None, index: Some((index, Scale::X8)), displacement, .. })
                if index == reference
                    && (displacement as u32) < self.abi.null_guard_bytes - 8
                    && op.accesses_first(self.cpu.avx) =>
            {
                self.null_check = None;
                return Some(self.site(guard, SafepointKind::Trap(TrapReason::NullCheck), true));
            }
            None if op.is_pure() => {}
            _ => self.flush_null_check(),
        }
        None
    }

    fn flush_null_check(&mut self) {
        if let Some((guard, reference)) = self.null_check.take() {
            self.push(Op::Compare(Size::Dword), &[Tile::Reg(reference).any(), Tile::Imm(0).any()], None);
            let not_null = Op::Guard(Condition::Flags(Cond::NotEqual));
            self.emit_at(guard, SafepointKind::Trap(TrapReason::NullCheck), not_null, &[]);
        }
    }

    fn site(&mut self, value: Value, kind: SafepointKind, is_early: bool) -> Site {
        let (graph, node) = (self.graph, &self.graph[value]);
        let state = node.state.expect("a safepoint has a frame state");
        let mut frame = self.frame(state);
        if let fields @ [_, ..] = graph.virtual_fields(state) {
            frame = self.new_frame(Some(frame), fields.iter().map(|field| field.value));
        }
        let block = node.block.expand().filter(|_| node.throws == ir::Throws::Land);
        let handler = block.map(|block| self.blocks[graph[block].succs[1].to]);
        self.lir.sites.push(SiteData { frame: Some(frame), is_early, handler, kind, state, throws: node.throws })
    }

    fn frame(&mut self, state: StateId) -> Frame {
        if let Some(frame) = self.frames[state].expand() {
            return frame;
        }
        let caller = self.graph[state].caller.map(|caller| self.frame(caller));
        let frame = self.new_frame(caller, self.graph.entries(state).iter().map(|entry| entry.value));
        self.frames[state] = frame.into();
        frame
    }

    fn new_frame(&mut self, caller: Option<Frame>, values: impl Iterator<Item = Value>) -> Frame {
        let (graph, start) = (self.graph, self.lir.lists.len());
        for value in values.filter(|&value| graph[value].block.is_some()) {
            let vreg = self.vreg(value);
            self.lir.lists.push(vreg);
        }
        self.lir.frames.push(FrameData { caller, values: Span::new(start, self.lir.lists.len()) })
    }
}
