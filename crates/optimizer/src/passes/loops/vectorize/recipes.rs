//! Java's operations in SSE2 and AVX2 instructions. A recipe gives `None` for what the vector unit cannot do well.

use dewar_classfile::Kind;
use dewar_x64::Packed::{self, *};
use dewar_x64::{Predicate, VectorUnit};

use crate::ir::{Cond, Input, Kernel, Op, Rounding, Step, Vector};

/// Moves parts 0 and 2 of four to places 0 and 1.
const EVEN_PARTS: u8 = 0b10_00;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Lane {
    pub bytes: u8,
    pub is_float: bool,
}

impl Lane {
    /// The one for 4 bytes, or for 8.
    fn pick(self, narrow: Packed, wide: Packed) -> Packed {
        if self.bytes == 8 { wide } else { narrow }
    }

    fn sign_bit(self) -> i64 {
        1 << (self.bits() - 1)
    }

    pub fn bits(self) -> u8 {
        8 * self.bytes
    }
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Setup,
    Body,
    Finish,
}

/// Writes a kernel, with a new vector for each result.
pub(super) struct Writer {
    pub kernel: Kernel,
    phase: Phase,
    vector_count: u16,
    constants: Vec<(i64, Vector)>,
}

/// Vectors, steps and inputs.
impl Writer {
    pub fn new(unit: VectorUnit, lanes: u8) -> Writer {
        let (inputs, setup, body, finish, outputs) = Default::default();
        let kernel = Kernel { unit, lanes, registers: 0, inputs, setup, body, finish, outputs };
        Writer { kernel, phase: Phase::Body, vector_count: 0, constants: Vec::new() }
    }

    fn has_avx2(&self) -> bool {
        self.kernel.unit == VectorUnit::Avx2
    }

    pub fn fresh(&mut self) -> Vector {
        self.vector_count += 1;
        Vector(self.vector_count - 1)
    }

    pub fn in_phase<T>(&mut self, phase: Phase, write: impl FnOnce(&mut Writer) -> T) -> T {
        let outer = std::mem::replace(&mut self.phase, phase);
        let result = write(self);
        self.phase = outer;
        result
    }

    fn step(&mut self, op: Packed, a: Vector, b: Vector, immediate: u8) -> Vector {
        let dst = self.fresh();
        self.push(Step::Compute(op, [dst, a, b], immediate));
        dst
    }

    fn push(&mut self, step: Step) {
        let steps = match self.phase {
            Phase::Setup => &mut self.kernel.setup,
            Phase::Body => &mut self.kernel.body,
            Phase::Finish => &mut self.kernel.finish,
        };
        steps.push(step);
    }

    pub fn unary(&mut self, op: Packed, a: Vector) -> Vector {
        self.step(op, a, a, 0)
    }

    fn with(&mut self, op: Packed, a: Vector, immediate: u8) -> Vector {
        self.step(op, a, a, immediate)
    }

    fn pair(&mut self, op: Packed, a: Vector, b: Vector) -> Vector {
        self.step(op, a, b, 0)
    }

    /// Carries `next`, which has no later use, into the next run of the body as `carried`.
    pub fn assign(&mut self, carried: Vector, next: Vector) {
        match self.kernel.body.last_mut() {
            Some(Step::Compute(op, [dst, _, b], _)) if *dst == next && *b != carried && !op.reads_destination() => {
                *dst = carried
            }
            _ => self.kernel.body.push(Step::Compute(Movaps, [carried, next, next], 0)),
        }
    }

    pub fn input(&mut self, input: Input) -> Vector {
        let vector = self.fresh();
        self.kernel.inputs.push((vector, input));
        vector
    }

    /// Fills a vector with the low `bytes` of an input.
    pub fn broadcast(&mut self, input: Vector, bytes: u8) -> Vector {
        let last = if self.has_avx2() { Pbroadcastq } else { Punpcklqdq };
        let doublings = [Punpcklbw, Punpcklwd, Punpckldq, last].into_iter().skip(bytes.ilog2() as usize);
        self.in_phase(Phase::Setup, |out| doublings.fold(input, |vector, op| out.unary(op, vector)))
    }

    pub fn constant(&mut self, lane: Lane, bits: i64) -> Vector {
        let pattern = i64::from_le_bytes(std::array::from_fn(|at| bits.to_le_bytes()[at % usize::from(lane.bytes)]));
        if let Some(&(_, vector)) = self.constants.iter().find(|&&(other, _)| other == pattern) {
            return vector;
        }
        let input = self.input(Input::Bits(pattern));
        let vector = self.broadcast(input, 8);
        self.constants.push((pattern, vector));
        vector
    }

    pub fn zero(&mut self) -> Vector {
        self.constant(Lane { bytes: 8, is_float: false }, 0)
    }
}

/// Changes of width.
impl Writer {
    /// Does nothing unless `to` is wider.
    pub fn extend(&mut self, vector: Vector, from: u8, to: u8, is_signed: bool) -> Vector {
        if from >= to {
            return vector;
        }
        let (ops, reached) = match (from, to) {
            (1, 2) => ([Pmovzxbw, Pmovsxbw], 2),
            (1, _) => ([Pmovzxbd, Pmovsxbd], 4),
            (2, _) => ([Pmovzxwd, Pmovsxwd], 4),
            _ => ([Pmovzxdq, Pmovsxdq], 8),
        };
        if self.has_avx2() {
            let wider = self.unary(ops[usize::from(is_signed)], vector);
            return self.extend(wider, reached, to, is_signed);
        }
        let (zero, size) = (self.zero(), from.ilog2() as usize);
        let upper = if is_signed { self.pair([Pcmpgtb, Pcmpgtw, Pcmpgtd][size], zero, vector) } else { zero };
        let wider = self.pair([Punpcklbw, Punpcklwd, Punpckldq][size], vector, upper);
        self.extend(wider, 2 * from, to, is_signed)
    }

    /// Does nothing unless `to` is narrower.
    pub fn truncate(&mut self, vector: Vector, from: u8, to: u8) -> Vector {
        // Packing saturates, so it gets only values that fit.
        let halved = match from {
            _ if from <= to => return vector,
            8 => self.with(Pshufd, vector, EVEN_PARTS),
            4 => {
                let short = self.sign_extend_in_place(Lane { bytes: 4, is_float: false }, vector, 16);
                self.unary(Packssdw, short)
            }
            _ => {
                let low_byte = self.constant(Lane { bytes: 2, is_float: false }, 0xff);
                let byte = self.pair(Pand, vector, low_byte);
                self.unary(Packuswb, byte)
            }
        };
        let joined = if self.has_avx2() { self.with(Permq, halved, EVEN_PARTS) } else { halved };
        self.truncate(joined, from / 2, to)
    }

    fn sign_extend_in_place(&mut self, lane: Lane, vector: Vector, kept_bits: u8) -> Vector {
        let raised = self.shift(Op::Shl, lane, vector, lane.bits() - kept_bits);
        self.shift(Op::Shr, lane, raised, lane.bits() - kept_bits)
    }
}

/// Arithmetic, lane by lane.
impl Writer {
    pub fn of_one(&mut self, op: Op, from: Lane, to: Lane, a: Vector) -> Option<Vector> {
        Some(match (op, from.is_float, to.is_float) {
            (Op::Bitcast, ..) => a,
            (Op::Narrow(Kind::Boolean), ..) => return None,
            (Op::Narrow(kind), ..) if kind.size() as u8 >= to.bytes => a,
            (Op::Narrow(Kind::Char), ..) => self.with_constant(Pand, to, a, 0xffff),
            (Op::Narrow(kind), ..) => self.sign_extend_in_place(to, a, 8 * kind.size() as u8),
            (Op::Neg, true, _) => self.with_constant(Pxor, to, a, to.sign_bit()),
            (Op::Abs, true, _) => self.with_constant(Pand, to, a, !to.sign_bit()),
            (Op::Neg | Op::Abs, ..) => {
                let zero = self.zero();
                let negated = self.binary(Op::Sub, to, zero, a)?;
                if op == Op::Neg { negated } else { self.binary(Op::Max, to, negated, a)? }
            }
            (Op::Sqrt, ..) => self.unary(to.pick(Sqrtps, Sqrtpd), a),
            (Op::Round(rounding), ..) if self.has_avx2() => {
                const QUIET: u8 = 8;
                let mode = match rounding {
                    Rounding::NearestEven => 0,
                    Rounding::Floor => 1,
                    Rounding::Ceiling => 2,
                };
                self.with(to.pick(Roundps, Roundpd), a, QUIET | mode)
            }
            (Op::Convert | Op::ZeroExtend, false, false) => {
                let narrowed = self.truncate(a, from.bytes, to.bytes);
                self.extend(narrowed, from.bytes, to.bytes, op == Op::Convert)
            }
            (Op::Convert, false, true) if from.bytes == 4 => self.unary(to.pick(Cvtdq2ps, Cvtdq2pd), a),
            (Op::Convert, true, true) => self.unary(to.pick(Cvtpd2ps, Cvtps2pd), a),
            (Op::Convert, true, false) if to.bytes == 4 => self.float_to_int(from, a),
            _ => return None,
        })
    }

    /// The hardware gives the least `int` for NaN and for what is too large, where Java has 0 and the greatest.
    fn float_to_int(&mut self, from: Lane, a: Vector) -> Vector {
        let is_number = self.step(from.pick(Cmpps, Cmppd), a, a, Predicate::Equal as u8);
        let number = self.pair(Pand, is_number, a);
        if from.bytes == 8 {
            let capped = self.with_constant(Minpd, from, number, f64::from(i32::MAX).to_bits() as i64);
            return self.unary(Cvttpd2dq, capped);
        }
        let limit = self.constant(from, (-(i32::MIN as f32)).to_bits().into());
        let is_too_large = self.step(Cmpps, number, limit, Predicate::NotLess as u8);
        let converted = self.unary(Cvttps2dq, number);
        self.pair(Pxor, converted, is_too_large)
    }

    fn with_constant(&mut self, op: Packed, lane: Lane, a: Vector, bits: i64) -> Vector {
        let b = self.constant(lane, bits);
        self.pair(op, a, b)
    }

    pub fn binary(&mut self, op: Op, lane: Lane, a: Vector, b: Vector) -> Option<Vector> {
        let size = lane.bytes.ilog2() as usize;
        let instruction = match (op, lane.is_float, lane.bytes) {
            (Op::Add, true, _) => lane.pick(Addps, Addpd),
            (Op::Sub, true, _) => lane.pick(Subps, Subpd),
            (Op::Mul, true, _) => lane.pick(Mulps, Mulpd),
            (Op::Div, true, _) => lane.pick(Divps, Divpd),
            (Op::Min | Op::Max, true, _) => return Some(self.float_extreme(op, lane, a, b)),
            (Op::Add, ..) => [Paddb, Paddw, Paddd, Paddq][size],
            (Op::Sub, ..) => [Psubb, Psubw, Psubd, Psubq][size],
            (Op::And, ..) => Pand,
            (Op::Or, ..) => Por,
            (Op::Xor, ..) => Pxor,
            (Op::Mul, _, 2) => Pmullw,
            (Op::Mul, _, 4) if self.has_avx2() => Pmulld,
            (Op::Mul, _, 4) => return Some(self.multiply_ints_in_pairs(a, b)),
            (Op::Mul, _, 8) if self.has_avx2() => return Some(self.multiply_longs(a, b)),
            (Op::Min, _, 4) if self.has_avx2() => Pminsd,
            (Op::Max, _, 4) if self.has_avx2() => Pmaxsd,
            (Op::Min | Op::Max, _, 4 | 8) => {
                let (is_b_better, _) = self.compare(if op == Op::Min { Cond::Gt } else { Cond::Lt }, lane, a, b)?;
                return Some(self.blend(is_b_better, b, a));
            }
            _ => return None,
        };
        Some(self.pair(instruction, a, b))
    }

    /// Only a processor that has the instruction is asked for it.
    pub fn multiply_add(&mut self, lane: Lane, a: Vector, b: Vector, addend: Vector) -> Option<Vector> {
        self.has_avx2().then(|| {
            let sum = self.unary(Movaps, addend);
            self.push(Step::Compute(lane.pick(Fmadd231ps, Fmadd231pd), [sum, a, b], 0));
            sum
        })
    }

    fn multiply_ints_in_pairs(&mut self, a: Vector, b: Vector) -> Vector {
        let [odd_a, odd_b] = [a, b].map(|vector| self.with(Psrlq, vector, 32));
        let [even, odd] = [(a, b), (odd_a, odd_b)].map(|(a, b)| {
            let products = self.pair(Pmuludq, a, b);
            self.with(Pshufd, products, EVEN_PARTS)
        });
        self.pair(Punpckldq, even, odd)
    }

    fn multiply_longs(&mut self, a: Vector, b: Vector) -> Vector {
        let [one, other] = [(a, b), (b, a)].map(|(high, low)| {
            let high = self.with(Psrlq, high, 32);
            self.pair(Pmuludq, high, low)
        });
        let cross = self.pair(Paddq, one, other);
        let (upper, lower) = (self.with(Psllq, cross, 32), self.pair(Pmuludq, a, b));
        self.pair(Paddq, upper, lower)
    }

    /// The hardware's, which gives `b` for two zeros and if either is NaN.
    pub fn bare_float_extreme(&mut self, op: Op, lane: Lane, a: Vector, b: Vector) -> Vector {
        self.pair(if op == Op::Min { lane.pick(Minps, Minpd) } else { lane.pick(Maxps, Maxpd) }, a, b)
    }

    fn float_extreme(&mut self, op: Op, lane: Lane, a: Vector, b: Vector) -> Vector {
        let (bare, compare) = (self.bare_float_extreme(op, lane, a, b), lane.pick(Cmpps, Cmppd));
        // Equal values differ at most in the sign of a zero.
        let (test, mask, merge) =
            if op == Op::Min { (Predicate::Equal, Pand, Por) } else { (Predicate::NotEqual, Por, Pand) };
        let tested = self.step(compare, a, b, test as u8);
        let tie = self.pair(mask, tested, a);
        let (signed, is_nan) = (self.pair(merge, bare, tie), self.step(compare, a, a, Predicate::Unordered as u8));
        self.blend(is_nan, a, signed)
    }

    /// Shifts or rotates within the lane, by fewer bits than it has.
    pub fn shift(&mut self, op: Op, lane: Lane, a: Vector, count: u8) -> Vector {
        let size = lane.bytes.ilog2() as usize;
        match (op, lane.bytes) {
            (Op::Shl | Op::Ushr, 1) => {
                let pairs = self.shift(op, Lane { bytes: 2, ..lane }, a, count);
                self.with_constant(Pand, lane, pairs, if op == Op::Shl { 0xff << count } else { 0xff >> count })
            }
            (Op::Shl, _) => self.with([Psllw, Pslld, Psllq][size - 1], a, count),
            (Op::Ushr, _) => self.with([Psrlw, Psrld, Psrlq][size - 1], a, count),
            (Op::Shr, 2 | 4) => self.with([Psraw, Psrad][size - 1], a, count),
            (Op::Shr, _) => {
                let (unsigned, sign) = (self.shift(Op::Ushr, lane, a, count), 1 << (lane.bits() - 1 - count));
                let flipped = self.with_constant(Pxor, lane, unsigned, sign);
                self.with_constant(lane.pick(Psubb, Psubq), lane, flipped, sign)
            }
            _ => {
                // By the whole lane, the hardware shifts everything out.
                let low = self.shift(Op::Ushr, lane, a, lane.bits() - count);
                let high = self.shift(Op::Shl, lane, a, count);
                self.pair(Por, high, low)
            }
        }
    }

    /// Shifts each lane by its own count, which is an `Int`.
    pub fn shift_each(&mut self, op: Op, lane: Lane, a: Vector, counts: Vector) -> Option<Vector> {
        let instruction = match (op, lane.bytes) {
            (Op::Shl, 4 | 8) => lane.pick(Psllvd, Psllvq),
            (Op::Ushr, 4 | 8) => lane.pick(Psrlvd, Psrlvq),
            (Op::Shr, 4) => Psravd,
            _ => return None,
        };
        self.has_avx2().then(|| {
            let counts = self.extend(counts, 4, lane.bytes, false);
            let counts = self.with_constant(Pand, lane, counts, i64::from(lane.bits()) - 1);
            self.pair(instruction, a, counts)
        })
    }

    /// A mask, and whether its ones are where the condition holds or where it does not.
    pub fn compare(&mut self, cond: Cond, lane: Lane, a: Vector, b: Vector) -> Option<(Vector, bool)> {
        let (float, greater) = (lane.pick(Cmpps, Cmppd), lane.pick(Pcmpgtd, Pcmpgtq));
        let (op, a, b, immediate) = match cond {
            Cond::Ne | Cond::Ge | Cond::Le | Cond::NotFloatLt | Cond::NotFloatLe => {
                return Some((self.compare(cond.negated(), lane, a, b)?.0, false));
            }
            Cond::Eq if lane.is_float => (float, a, b, Predicate::Equal as u8),
            Cond::FloatLt => (float, a, b, Predicate::Less as u8),
            Cond::FloatLe => (float, a, b, Predicate::LessOrEqual as u8),
            Cond::Eq => (lane.pick(Pcmpeqd, Pcmpeqq), a, b, 0),
            Cond::Gt => (greater, a, b, 0),
            Cond::Lt => (greater, b, a, 0),
            _ => return None,
        };
        op.is_in(self.kernel.unit).then(|| (self.step(op, a, b, immediate), true))
    }

    pub fn blend(&mut self, mask: Vector, yes: Vector, no: Vector) -> Vector {
        let difference = self.pair(Pxor, yes, no);
        let change = self.pair(Pand, difference, mask);
        self.pair(Pxor, no, change)
    }
}

/// Work across the lanes.
impl Writer {
    /// Adds its number to each lane.
    pub fn count_from(&mut self, lane: Lane, first: Vector) -> Option<Vector> {
        let bytes = (self.kernel.lanes <= 8).then(|| self.input(Input::Bits(0x0706_0504_0302_0100)))?;
        let numbers = self.extend(bytes, 1, lane.bytes, false);
        self.binary(Op::Add, lane, numbers, first)
    }

    /// Moves the bytes from `offset` on to the bottom. Only the lanes up to the next multiple of 16 bytes are good.
    fn lower(&mut self, vector: Vector, offset: u8) -> Vector {
        match offset {
            0 => vector,
            16 => self.with(Extracti128, vector, 1),
            _ => self.with(Pshufd, vector, 0b11_10_01_00 >> (offset / 2)),
        }
    }

    pub fn across_lanes(&mut self, op: Op, lane: Lane, vector: Vector) -> Option<Vector> {
        let filled = lane.bytes * self.kernel.lanes;
        [16, 8, 4].into_iter().filter(|half| (lane.bytes..filled).contains(half)).try_fold(vector, |vector, half| {
            let upper = self.lower(vector, half);
            self.binary(op, lane, vector, upper)
        })
    }

    pub fn add_in_order(&mut self, lane: Lane, total: Vector, terms: Vector) {
        let mut half = terms;
        for offset in (0..self.kernel.lanes).map(|number| number * lane.bytes) {
            if offset == 16 {
                half = self.lower(terms, 16);
            }
            let term = self.lower(half, offset % 16);
            let sum = self.pair(lane.pick(Addss, Addsd), total, term);
            self.assign(total, sum);
        }
    }
}
