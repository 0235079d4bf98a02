//! The allocator on random programs against the checker, and on small ones whose best allocation is known.

use cranelift_entity::EntityRef;
use dewar_host::abi::{INTEGER_ARGUMENTS, Leaf};
use dewar_host::{SafepointKind, TrapReason};
use dewar_x64::{Cond, Gpr, Size, Xmm};
use fastrand::Rng;

use super::{Allocation, Location, allocate, check};
use crate::backend::lir::{
    Block, BlockData, Class, Condition, Constant, Constraint, Frame, FrameData, Lir, Op, Operand, Register, Role, Site,
    SiteData, Span, Type, VReg, VRegData,
};
use crate::backend::print::print;
use crate::ir::{StateId, Throws};

const TYPES: [Type; 6] = [Type::Int, Type::Long, Type::Reference, Type::Reference, Type::Address, Type::Double];
const BRANCH: Op = Op::Branch(Condition::Flags(Cond::Less));

impl Lir {
    fn new_list(&mut self, values: impl IntoIterator<Item = VReg>) -> Span {
        let start = self.lists.len();
        self.lists.extend(values);
        Span::new(start, self.lists.len())
    }
}

/// Writes blocks in order. Their edges are given first.
struct Builder {
    lir: Lir,
    current: Block,
}

impl Builder {
    fn new(successors: &[&[usize]], frequencies: &[f32]) -> Builder {
        let mut lir = Lir { reserved: crate::backend::lir::RegisterSet::of(&[Gpr::Rbp]), ..Lir::default() };
        for (rank, (next, &frequency)) in (0..).zip(successors.iter().zip(frequencies)) {
            let successors = next.iter().map(|&next| Block::new(next)).collect();
            lir.blocks.push(BlockData { successors, frequency, rank, ..BlockData::default() });
        }
        for (block, next) in successors.iter().enumerate() {
            next.iter().for_each(|&next| lir.blocks[Block::new(next)].predecessors.push(Block::new(block)));
        }
        Builder { lir, current: Block::new(0) }
    }

    fn block(&mut self, number: usize) -> &mut BlockData {
        &mut self.lir.blocks[Block::new(number)]
    }

    fn operand(&mut self, vreg: VReg, role: Role, constraint: Constraint) {
        self.lir.operands.push(Operand::Value { vreg, role, constraint });
    }

    fn result(&mut self, ty: Type, constraint: Constraint) -> VReg {
        let vreg = self.lir.new_vreg(ty);
        self.operand(vreg, Role::Def, constraint);
        vreg
    }

    fn compute(&mut self, ty: Type, inputs: &[VReg]) -> VReg {
        inputs.iter().for_each(|&input| self.operand(input, Role::TiedUse, Constraint::Register));
        let result = self.result(ty, Constraint::Register);
        self.lir.push_inst(Op::Add(Size::Dword), None);
        result
    }

    fn site(&mut self, kind: SafepointKind, caller: Option<Frame>, values: &[VReg]) -> Site {
        let values = self.lir.new_list(values.iter().copied());
        let frame = Some(self.lir.frames.push(FrameData { caller, values }));
        let state = StateId::new(0);
        self.lir.sites.push(SiteData { frame, is_early: false, handler: None, kind, state, throws: Throws::Unwind })
    }

    fn call(&mut self, state: &[VReg]) {
        let site = self.site(SafepointKind::Call, None, state);
        self.lir.push_inst(Op::Call { dispatch: false }, Some(site));
    }

    fn set_parameters(&mut self, block: usize, phis: &[VReg]) {
        self.block(block).parameters = self.lir.new_list(phis.iter().copied());
    }

    fn end(&mut self, op: Op, arguments: &[VReg]) {
        self.lir.push_inst(op, None);
        let number = self.current.index();
        let start = number.checked_sub(1).map_or(0, |previous| self.block(previous).insts.end);
        self.block(number).insts = Span::new(start as usize, self.lir.insts.len());
        self.block(number).arguments = self.lir.new_list(arguments.iter().copied());
        self.current = Block::new(number + 1);
    }

    fn allocate(&self) -> Allocation {
        let allocation = allocate(&self.lir).unwrap();
        if let Err(fault) = check(&self.lir, &allocation) {
            panic!("{fault}\n{}", print(&self.lir, Some(&allocation)));
        }
        allocation
    }

    fn edits_in(&self, allocation: &Allocation, block: usize) -> usize {
        let insts = self.lir.blocks[Block::new(block)].insts;
        (insts.start..insts.end).map(|inst| allocation.edits_before(inst).len()).sum()
    }
}

/// A graph with no critical edges, in which every block but the first is entered from an earlier one.
fn random_edges(rng: &mut Rng) -> Vec<Vec<usize>> {
    let count = rng.usize(1..12);
    let mut edges = vec![Vec::new(); count];
    for block in 1..count {
        edges[rng.usize(block.saturating_sub(3)..block)].push(block);
    }
    for _ in 0..rng.usize(..count) {
        let (from, to) = (rng.usize(..count), rng.usize(1..count));
        if !edges[from].contains(&to) {
            edges[from].push(to);
        }
    }
    // Each block is followed by a new one for each of its edges.
    let number = |block: usize| edges[..block].iter().map(|next| 1 + next.len()).sum::<usize>();
    let split = edges.iter().enumerate().flat_map(|(block, next)| {
        let own = (1..=next.len()).map(|offset| number(block) + offset).collect();
        std::iter::once(own).chain(next.iter().map(|&to| vec![number(to)]))
    });
    split.collect()
}

/// For each block, the blocks that dominate it, as a mask.
fn dominators(lir: &Lir) -> Vec<u64> {
    let mut masks = vec![u64::MAX; lir.blocks.len()];
    for _ in 0..lir.blocks.len() {
        for (block, data) in lir.blocks.iter() {
            let common = data.predecessors.iter().map(|predecessor| masks[predecessor.index()]).reduce(|a, b| a & b);
            masks[block.index()] = common.unwrap_or(0) | 1 << block.index();
        }
    }
    masks
}

struct Generator {
    builder: Builder,
    rng: Rng,
    /// The values that the next instruction may use.
    scope: Vec<VReg>,
    last_frame: Option<Frame>,
}

impl Generator {
    fn pick(&mut self, accepts: impl Fn(Type) -> bool) -> VReg {
        loop {
            let vreg = self.scope[self.rng.usize(..self.scope.len())];
            if accepts(self.builder.lir.ty(vreg)) {
                return vreg;
            }
        }
    }

    fn random_type(&mut self) -> Type {
        TYPES[self.rng.usize(..TYPES.len())]
    }

    fn fixed_use(&mut self, register: impl Into<Register>) {
        let register = register.into();
        let vreg = self.pick(|ty| ty.class() == register.class());
        self.builder.operand(vreg, Role::Use, Constraint::Fixed(register));
    }

    fn free_operands(&mut self, with_temps: bool) {
        for _ in 0..self.rng.usize(..4) {
            let (vreg, role) = (self.pick(|_| true), [Role::Use, Role::TiedUse, Role::LateUse][self.rng.usize(..3)]);
            self.builder.operand(vreg, role, if self.rng.bool() { Constraint::Any } else { Constraint::Register });
        }
        for _ in 0..self.rng.usize(..3) * usize::from(with_temps) {
            let temp = self.builder.lir.new_vreg(Type::Long);
            self.builder.operand(temp, Role::Temp, Constraint::Register);
        }
    }

    fn site(&mut self, kind: SafepointKind) -> Site {
        let values: Vec<_> = (0..self.rng.usize(..5)).map(|_| self.pick(|_| true)).collect();
        let site = self.builder.site(kind, self.last_frame.filter(|_| self.rng.bool()), &values);
        self.last_frame = self.builder.lir.sites[site].frame;
        site
    }

    fn instruction(&mut self, choice: u32) -> Option<Site> {
        let (mut ty, mut constraint) = (self.random_type(), Constraint::Register);
        let (op, site) = match choice {
            0 | 1 => {
                for &register in &INTEGER_ARGUMENTS[..self.rng.usize(..=6)] {
                    self.fixed_use(register);
                }
                for &register in &Xmm::ALL[..self.rng.usize(..4)] {
                    self.fixed_use(register);
                }
                for word in 0..self.rng.u16(..3) {
                    let vreg = self.pick(|_| true);
                    self.builder.operand(vreg, Role::Use, Constraint::Outgoing(word));
                }
                constraint =
                    Constraint::Fixed(if ty.class() == Class::Float { Xmm::Xmm0.into() } else { Gpr::Rax.into() });
                match choice {
                    0 => (Op::Call { dispatch: false }, Some(self.site(SafepointKind::Call))),
                    _ => (Op::CallLeaf(Leaf::CopyBytes), None),
                }
            }
            2 | 3 => {
                self.free_operands(true);
                (if choice == 2 { Op::Poll } else { Op::Lock }, Some(self.site(SafepointKind::Helper)))
            }
            4 => {
                self.fixed_use(Gpr::Rax);
                self.free_operands(false);
                (ty, constraint) = (Type::Int, Constraint::Fixed([Gpr::Rax, Gpr::Rdx][self.rng.usize(..2)].into()));
                (Op::Divide(Size::Dword), None)
            }
            5 => {
                self.fixed_use(Gpr::Rcx);
                self.free_operands(true);
                (Op::Mul(Size::Dword), None)
            }
            6 | 7 => {
                self.free_operands(false);
                let site = self.site(SafepointKind::Trap(TrapReason::NullCheck));
                self.builder.lir.sites[site].is_early = choice == 6;
                (Op::SignExtend, Some(site))
            }
            _ => {
                self.free_operands(choice == 8);
                (Op::Add(Size::Dword), None)
            }
        };
        self.scope.push(self.builder.result(ty, constraint));
        self.builder.lir.push_inst(op, site);
        site
    }
}

fn random_program(seed: u64) -> Builder {
    let mut rng = Rng::with_seed(seed);
    let edges = random_edges(&mut rng);
    let frequencies: Vec<f32> = edges.iter().map(|_| [0.001, 0.3, 1.0, 1.0, 20.0][rng.usize(..5)]).collect();
    let mut builder = Builder::new(&edges.iter().map(Vec::as_slice).collect::<Vec<_>>(), &frequencies);
    builder.lir.outgoing_words = 2;
    let constants = TYPES.map(|ty| builder.lir.vregs.push(VRegData { ty, constant: Some(Constant::Bits(0)) }));
    for block in 0..edges.len() {
        let last_predecessor = builder.block(block).predecessors.iter().max().map_or(0, |last| last.index());
        if builder.block(block).predecessors.len() > 1 {
            let count = if rng.u32(..4) == 0 { 20 } else { 4 };
            let phis: Vec<_> = (0..rng.usize(..count)).map(|_| builder.lir.new_vreg(TYPES[rng.usize(..6)])).collect();
            builder.set_parameters(block, &phis);
            builder.block(block).loop_end =
                (last_predecessor > block && rng.bool()).then_some(last_predecessor as u32 + 1);
        }
    }

    let (dominators, (most, kinds)) = (dominators(&builder.lir), (rng.usize(2..25), rng.u32(9..60)));
    let mut defined: Vec<Vec<VReg>> = Vec::new();
    let mut generator = Generator { builder, rng, scope: Vec::new(), last_frame: None };
    for (block, next) in edges.iter().enumerate() {
        let above = (0..block).filter(|above| dominators[block] >> above & 1 != 0);
        generator.scope = above.flat_map(|above| defined[above].clone()).chain(constants).collect();
        generator.last_frame = None;
        let inherited = generator.scope.len();
        let phis = generator.builder.block(block).parameters;
        generator.scope.extend(generator.builder.lir.list(phis));
        for _ in 0..generator.rng.usize(..most) {
            let choice = generator.rng.u32(..kinds);
            generator.instruction(choice);
        }
        let mut arguments = Vec::new();
        let terminator = match next[..] {
            [] => Op::Return,
            [only] => {
                let phis = generator.builder.block(only).parameters;
                for index in phis.range() {
                    let wanted = generator.builder.lir.ty(generator.builder.lir.lists[index]);
                    arguments.push(generator.pick(|ty| ty == wanted));
                }
                Op::Jump
            }
            [_, handler] if generator.rng.u32(..3) == 0 => {
                let choice = 2 * generator.rng.u32(..2);
                let site = generator.instruction(choice).unwrap();
                generator.scope.pop();
                generator.builder.lir.sites[site].handler = Some(Block::new(handler));
                generator.builder.block(handler).is_landing = true;
                Op::Fork
            }
            _ => BRANCH,
        };
        generator.builder.end(terminator, &arguments);
        defined.push(generator.scope.split_off(inherited));
    }
    generator.builder
}

#[test]
fn random_programs_pass_the_checker() {
    let count = std::env::var("ALLOCATOR_SEEDS").map_or(300, |count| count.parse().unwrap());
    for seed in 0..count {
        println!("seed {seed}");
        random_program(seed).allocate();
    }
}

#[test]
fn checker_notices_a_lost_move_or_root() {
    let mut builder = Builder::new(&[&[]], &[1.0]);
    let object = builder.compute(Type::Reference, &[]);
    builder.call(&[]);
    builder.compute(Type::Int, &[object]);
    builder.end(Op::Return, &[]);

    let mut allocation = builder.allocate();
    allocation.spilled_roots.clear();
    assert!(check(&builder.lir, &allocation).unwrap_err().contains("holds [], not v0"));
    let mut allocation = builder.allocate();
    allocation.edits[0].to = allocation.edits[0].from;
    assert!(check(&builder.lir, &allocation).unwrap_err().contains("the root Slot(0) holds no Reference"));
}

/// A loop of blocks 1, 2 and 3, with its exit in block 5, and a side path through block 6 that calls.
fn counting_loop(invariant_count: usize, unused_count: usize) -> Builder {
    let edges: [&[usize]; 7] = [&[1], &[2, 5], &[3, 6], &[4], &[1], &[], &[4]];
    let mut builder = Builder::new(&edges, &[1.0, 100.0, 99.0, 98.9, 99.0, 1.0, 0.1]);
    builder.block(1).loop_end = Some(5);
    builder.block(6).is_cold = true;
    let values: Vec<_> = (0..=invariant_count + unused_count).map(|_| builder.compute(Type::Int, &[])).collect();
    builder.end(Op::Jump, &values[..1]);
    let counter = builder.lir.new_vreg(Type::Int);
    builder.set_parameters(1, &[counter]);
    builder.end(BRANCH, &[]);
    let next = values[1..=invariant_count].iter().fold(counter, |sum, &step| builder.compute(Type::Int, &[sum, step]));
    builder.end(BRANCH, &[]);
    builder.end(Op::Jump, &[]);
    builder.end(Op::Jump, &[next]);
    values[1..].iter().for_each(|&value| _ = builder.compute(Type::Int, &[value]));
    builder.end(Op::Return, &[]);
    builder.call(&values[1..]);
    builder.end(Op::Jump, &[]);
    builder
}

#[test]
fn cold_call_leaves_the_loop_free_of_moves() {
    let builder = counting_loop(8, 0);
    let allocation = builder.allocate();
    assert_eq!([0, 1, 2, 3, 4, 5].map(|block| builder.edits_in(&allocation, block)), [0; 6]);
    assert_eq!(builder.edits_in(&allocation, 6), 18);
}

#[test]
fn values_that_only_pass_a_loop_are_spilled_outside_it() {
    let builder = counting_loop(8, 20);
    let allocation = builder.allocate();
    assert_eq!([1, 2, 3, 4].map(|block| builder.edits_in(&allocation, block)), [0; 4]);
}

#[test]
fn value_is_stored_once_and_its_slot_is_reused() {
    let mut builder = Builder::new(&[&[]], &[1.0]);
    for _ in 0..3 {
        let value = builder.compute(Type::Int, &[]);
        for _ in 0..3 {
            builder.call(&[value]);
            builder.compute(Type::Int, &[value]);
        }
    }
    builder.end(Op::Return, &[]);
    let allocation = builder.allocate();
    assert_eq!(allocation.edits.iter().filter(|edit| matches!(edit.to, Location::Slot(_))).count(), 3);
    assert_eq!(allocation.slot_count, 1);
}
