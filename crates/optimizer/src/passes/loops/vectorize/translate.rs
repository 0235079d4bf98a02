//! A trip's values as vectors, one lane for each of several trips.
//!
//! The widest type decides the number of lanes, and narrower values fill only the low part of their vector. Where only
//! the low byte or two of every `Int` are ever stored, its lanes are that narrow.

use dewar_classfile::Kind;
use dewar_x64::{Packed, Size, VectorUnit};
use rustc_hash::FxHashMap;

use super::plan::{Carried, Element, Plan, Role};
use super::recipes::{Lane, Phase, Writer};
use super::registers;
use crate::fold::{self, Range};
use crate::ir::{Effects, Graph, Input, Kernel, Op, Step, Stream, Type, Value, Vector};
use crate::passes::loops::linear::is_linear;

/// What the register allocator can give one instruction, beside a kernel's counters.
const MAX_INTEGER_OPERANDS: usize = 9;
const MAX_FLOAT_OPERANDS: usize = 14;
/// With fewer steps for each lane, an ordered sum waits for its additions just as the scalar loop does.
const MIN_STEPS_BEFORE_ORDERED_SUM: usize = 5;

/// An argument of the kernel, after the number of trips.
#[derive(Clone, Copy)]
pub(super) enum Argument {
    /// An invariant, or a phi as it is when the kernel starts.
    Scalar(Value),
    Address(Element),
}

pub(super) struct Translation {
    pub kernel: Kernel,
    pub arguments: Vec<Argument>,
}

impl Translation {
    pub fn new(graph: &Graph, plan: &Plan, unit: VectorUnit, max_lanes: f32) -> Option<Translation> {
        let widest_element = plan.elements.iter().map(Element::bytes).max()?;
        let values = plan.region.blocks().iter().flat_map(|&block| graph.instructions(block));
        // Counters and addresses are seldom needed as vectors.
        let (linear, others): (Vec<Value>, Vec<Value>) =
            values.filter(|&value| graph[value].ty.is_wide()).partition(|&value| is_linear(graph, plan.region, value));
        let is_wide = widest_element == 8 || !others.is_empty();
        let attempt = |int_bytes: u8, is_wide: bool| {
            let lanes = unit.bytes() / if is_wide { 8 } else { int_bytes };
            let (out, vectors) = (Writer::new(unit, lanes), FxHashMap::default());
            let translator = Translator { graph, plan, int_bytes, out, vectors, arguments: vec![], advances: vec![] };
            (f32::from(lanes) <= max_lanes).then(|| translator.translate())?
        };
        let may_be_narrow = !is_wide && plan.partial.is_empty();
        let narrow = (widest_element..=2).filter(|_| may_be_narrow).find_map(|int_bytes| attempt(int_bytes, false));
        narrow.or_else(|| attempt(4, is_wide)).or_else(|| (!is_wide && !linear.is_empty()).then(|| attempt(4, true))?)
    }
}

struct Translator<'a> {
    graph: &'a Graph,
    plan: &'a Plan<'a>,
    int_bytes: u8,
    out: Writer,
    vectors: FxHashMap<Value, Vector>,
    arguments: Vec<Argument>,
    /// The inductions that are used as vectors.
    advances: Vec<(Vector, Lane)>,
}

impl Translator<'_> {
    fn translate(mut self) -> Option<Translation> {
        let (graph, plan) = (self.graph, self.plan);
        let reductions = || plan.carried.iter().filter(|carried| !matches!(carried.role, Role::Induction(_)));
        for carried in reductions() {
            let start = self.start_reduction(carried)?;
            self.vectors.insert(carried.phi, start);
        }
        plan.elements.iter().try_for_each(|&element| self.access(element))?;
        for carried in reductions() {
            let output = self.reduce(carried)?;
            self.out
                .kernel
                .outputs
                .push((output, if graph[carried.phi].ty.is_wide() { Size::Qword } else { Size::Dword }));
        }
        for (vector, lane) in std::mem::take(&mut self.advances) {
            let stride = self.out.constant(lane, self.out.kernel.lanes.into());
            let next = self.out.binary(Op::Add, lane, vector, stride)?;
            self.out.assign(vector, next);
        }
        let (mut kernel, arguments) = (self.out.kernel, self.arguments);
        registers::assign(&mut kernel);
        let scalars = arguments.iter().map(|argument| match *argument {
            Argument::Scalar(value) => graph[value].ty,
            Argument::Address(_) => Type::Long,
        });
        let types = scalars.chain(reductions().map(|carried| graph[carried.phi].ty));
        let (floats, integers): (Vec<Type>, Vec<Type>) = types.partition(|ty| ty.is_float());
        let fits = integers.len() <= MAX_INTEGER_OPERANDS
            && floats.len() + usize::from(kernel.registers) <= MAX_FLOAT_OPERANDS;
        fits.then_some(Translation { kernel, arguments })
    }

    fn lane(&self, value: Value) -> Option<Lane> {
        let ty = self.graph[value].ty;
        let bytes = match ty {
            Type::Int => self.int_bytes,
            Type::Float if self.int_bytes == 4 => 4,
            Type::Long | Type::Double => 8,
            _ => return None,
        };
        (bytes <= self.out.kernel.unit.bytes() / self.out.kernel.lanes)
            .then_some(Lane { bytes, is_float: ty.is_float() })
    }

    fn argument(&mut self, argument: Argument) -> u8 {
        let is_same = |other: &Argument| match (argument, *other) {
            (Argument::Address(a), Argument::Address(b)) => (a.base, a.index) == (b.base, b.index),
            _ => false,
        };
        let index = self.arguments.iter().position(is_same).unwrap_or_else(|| {
            self.arguments.push(argument);
            self.arguments.len() - 1
        });
        1 + index as u8
    }

    fn scalar(&mut self, value: Value) -> Vector {
        let argument = self.argument(Argument::Scalar(value));
        self.out.input(Input::Argument(argument))
    }

    fn broadcast(&mut self, value: Value) -> Option<Vector> {
        let lane = self.lane(value)?;
        if let Some(bits) = self.graph.as_const(value) {
            return Some(self.out.constant(lane, bits));
        }
        let scalar = self.scalar(value);
        Some(self.out.broadcast(scalar, lane.bytes))
    }

    fn access(&mut self, element: Element) -> Option<()> {
        let (kind, element_bytes) = (element.access.kind, element.bytes());
        if element_bytes * self.out.kernel.lanes < 4 {
            return None;
        }
        let stream = Stream { argument: self.argument(Argument::Address(element)), element_bytes };
        if let Some(stored) = element.stored {
            // The store drops the same bits.
            let is_needless =
                matches!(self.graph[stored].op, Op::Narrow(to) if to != Kind::Boolean && to.size() >= kind.size());
            let stored = if is_needless { self.graph.args(stored)[0] } else { stored };
            let vector = self.vector(stored)?;
            let vector = self.out.truncate(vector, self.lane(stored)?.bytes, element_bytes);
            self.out.kernel.body.push(Step::Store(stream, vector));
        } else {
            let (loaded, lane) = (self.out.fresh(), self.lane(element.instruction)?);
            self.out.kernel.body.push(Step::Load(loaded, stream));
            let vector = self.out.extend(loaded, element_bytes, lane.bytes, matches!(kind, Kind::Byte | Kind::Short));
            self.vectors.insert(element.instruction, vector);
        }
        Some(())
    }

    fn start_reduction(&mut self, carried: &Carried) -> Option<Vector> {
        let start = match carried.role {
            Role::Reduction(Op::Add | Op::Xor) => self.out.zero(),
            Role::Reduction(Op::Mul) => self.out.constant(self.lane(carried.phi)?, 1),
            Role::Reduction(_) => self.broadcast(carried.phi)?,
            _ => self.scalar(carried.phi),
        };
        self.out.in_phase(Phase::Setup, |out| Some(out.unary(Packed::Movaps, start)))
    }

    /// Gives the vector whose lowest lane holds the result in the end.
    fn reduce(&mut self, carried: &Carried) -> Option<Vector> {
        let (total, lane) = (self.vectors[&carried.phi], self.lane(carried.phi)?);
        match carried.role {
            Role::OrderedSum(_) if self.plan.is_backward() => None,
            Role::OrderedSum(term) => {
                let terms = self.vector(term)?;
                let is_worthwhile = self.out.kernel.body.len() >= MIN_STEPS_BEFORE_ORDERED_SUM;
                self.out.add_in_order(lane, total, terms);
                is_worthwhile.then_some(total)
            }
            Role::Reduction(op) => {
                let next = self.vector(carried.next)?;
                self.out.assign(total, next);
                self.out.in_phase(Phase::Finish, |out| out.across_lanes(op, lane, total))
            }
            Role::Induction(_) => None,
        }
    }

    fn vector(&mut self, value: Value) -> Option<Vector> {
        if let Some(&vector) = self.vectors.get(&value) {
            return Some(vector);
        }
        let vector = match self.plan.carried.iter().find(|carried| carried.phi == value) {
            _ if self.plan.region.is_invariant(self.graph, value) => self.broadcast(value)?,
            Some(&Carried { role: Role::Induction(stride), .. })
                if self.graph.as_const(stride) == Some(1) && !self.plan.is_backward() =>
            {
                let (first, lane) = (self.broadcast(value)?, self.lane(value)?);
                let vector = self.out.in_phase(Phase::Setup, |out| out.count_from(lane, first))?;
                self.advances.push((vector, lane));
                vector
            }
            _ => self.compute(value)?,
        };
        self.vectors.insert(value, vector);
        Some(vector)
    }

    fn compute(&mut self, value: Value) -> Option<Vector> {
        let (graph, op, lane) = (self.graph, self.graph[value].op, self.lane(value)?);
        match (op, graph.args(value)) {
            (Op::Phi, _) => None,
            (_, &[a]) => {
                let (vector, from) = (self.vector(a)?, self.lane(a)?);
                self.out.of_one(op, from, lane, vector)
            }
            (Op::Shl | Op::Shr | Op::Ushr | Op::RotateLeft, &[a, count]) => {
                let vector = self.vector(a)?;
                let Some(count) = graph.as_const(count) else {
                    let counts = self.vector(count)?;
                    return self.out.shift_each(op, lane, vector, counts);
                };
                let count = count as u8 & if lane.bytes == 8 { 63 } else { 31 };
                let op = if lane.bytes < 4 { self.narrow_shift(op, lane, a, count)? } else { op };
                Some(self.out.shift(op, lane, vector, count))
            }
            (Op::Select(cond), &[a, b, yes, no]) => {
                let compared = self.lane(a).filter(|compared| compared.bytes >= 4)?;
                let [a, b, yes, no] = [self.vector(a)?, self.vector(b)?, self.vector(yes)?, self.vector(no)?];
                let (mask, holds) = self.out.compare(cond, compared, a, b)?;
                let mask = self.out.truncate(mask, compared.bytes, lane.bytes);
                let mask = self.out.extend(mask, compared.bytes, lane.bytes, true);
                Some(if holds { self.out.blend(mask, yes, no) } else { self.out.blend(mask, no, yes) })
            }
            (Op::Fma, &[a, b, addend]) => {
                let [a, b, addend] = [self.vector(a)?, self.vector(b)?, self.vector(addend)?];
                self.out.multiply_add(lane, a, b, addend)
            }
            (_, &[a, b]) => {
                let is_swapped = op.has(Effects::COMMUTATIVE) && self.plan.partial.contains_key(&b);
                let (a, b) = if is_swapped { (b, a) } else { (a, b) };
                let (first, second) = (self.vector(a)?, self.vector(b)?);
                match op {
                    Op::Min | Op::Max if lane.is_float && self.is_ordinary_float(b) => {
                        Some(self.out.bare_float_extreme(op, lane, second, first))
                    }
                    _ => self.out.binary(op, lane, first, second),
                }
            }
            _ => None,
        }
    }

    /// The shift within a lane that gives the low bits of this shift of a whole `Int`. One to the right needs to know
    /// the bits that the lane lacks.
    fn narrow_shift(&self, op: Op, lane: Lane, shifted: Value, count: u8) -> Option<Op> {
        let (range, half) = (fold::range(self.graph, shifted), 1 << (lane.bits() - 1));
        match op {
            _ if count >= lane.bits() => None,
            Op::Shl => Some(op),
            Op::Shr | Op::Ushr if range.is_within(Range { min: 0, max: 2 * half - 1 }) => Some(Op::Ushr),
            Op::Shr | Op::Ushr if range.is_within(Range { min: -half, max: half - 1 }) => Some(Op::Shr),
            _ => None,
        }
    }

    /// Whether it is a constant other than NaN and the zeros.
    fn is_ordinary_float(&self, value: Value) -> bool {
        self.graph.as_const(value).is_some_and(|bits| match self.graph[value].ty {
            Type::Float => f32::from_bits(bits as u32).is_normal(),
            _ => f64::from_bits(bits as u64).is_normal(),
        })
    }
}
