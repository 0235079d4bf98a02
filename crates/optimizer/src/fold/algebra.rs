//! Identities and canonical forms of arithmetic.

use dewar_classfile::Kind;

use super::evaluate::{as_double, evaluate, float_bits};
use super::{Emit, Range, range};
use crate::ir::{Cond, Effects, Graph, Op, Type, Value};

/// Rewrites one operation of type `ty`.
pub(super) struct Rules<'a, E> {
    pub out: &'a mut E,
    pub ty: Type,
}

impl<E: Emit> Rules<'_, E> {
    pub(super) fn graph(&mut self) -> &mut Graph {
        self.out.graph()
    }

    pub(super) fn bits(&self) -> i64 {
        if self.ty.is_wide() { 64 } else { 32 }
    }

    pub(super) fn constant(&mut self, bits: i64) -> Value {
        self.out.graph().constant(self.ty, bits)
    }

    pub(super) fn make(&mut self, op: Op, args: &[Value]) -> Value {
        self.out.emit(op, self.ty, args)
    }

    /// An operation whose right argument is a constant.
    pub(super) fn with(&mut self, op: Op, a: Value, bits: i64) -> Value {
        let is_shift = matches!(op, Op::Shl | Op::Shr | Op::Ushr | Op::RotateLeft);
        let b = if is_shift { self.graph().int(bits as i32) } else { self.constant(bits) };
        self.make(op, &[a, b])
    }

    /// Takes `value` apart if it is `op` of two arguments.
    fn split(&mut self, value: Value, op: Op) -> Option<(Value, Value)> {
        let graph = self.graph();
        (graph[value].op == op).then(|| (graph.args(value)[0], graph.args(value)[1]))
    }

    fn split_constant(&mut self, value: Value, op: Op) -> Option<(Value, i64)> {
        let (a, b) = self.split(value, op)?;
        Some((a, self.graph().as_const(b)?))
    }

    fn operand_of(&mut self, value: Value, op: Op) -> Option<Value> {
        let graph = self.graph();
        (graph[value].op == op).then(|| graph.args(value)[0])
    }

    pub(super) fn is_natural(&mut self, value: Value) -> bool {
        range(self.graph(), value).min >= 0
    }

    pub(super) fn rewrite(mut self, op: Op, args: &[Value]) -> Option<Value> {
        match *args {
            [a] => self.unary(op, a),
            [a, b] if !matches!(op, Op::Compare(_)) => {
                let graph = self.graph();
                let constant = graph.as_const(b);
                if op.has(Effects::COMMUTATIVE) && constant.is_none() && graph.as_const(a).is_some() {
                    return Some(self.make(op, &[b, a]));
                }
                match constant {
                    Some(bits) if self.ty.is_float() => self.float_with_constant(op, a, as_double(self.ty, bits)),
                    Some(bits) => self.with_constant(op, a, bits).or_else(|| self.extremum(op, a, b)),
                    None if self.ty.is_float() => None,
                    None => self.binary(op, a, b).or_else(|| self.extremum(op, a, b)),
                }
            }
            [a, b, yes, no] => self.select(op, a, b, yes, no),
            _ => None,
        }
    }

    fn unary(&mut self, op: Op, a: Value) -> Option<Value> {
        let ty = self.ty;
        match op {
            Op::Neg | Op::Bitcast | Op::ReverseBytes => self.operand_of(a, op),
            Op::Abs if !ty.is_float() && self.is_natural(a) => Some(a),
            Op::Narrow(kind) if range(self.graph(), a).is_within(Range::of_kind(kind)) => Some(a),
            Op::Narrow(kind) => {
                let low_bits = (1 << (8 * kind.size())) - 1;
                let (inner, _) = self.split_constant(a, Op::And).filter(|(_, mask)| mask & low_bits == low_bits)?;
                Some(self.make(op, &[inner]))
            }
            Op::Convert if ty == Type::Int && self.graph()[a].ty == Type::Long => {
                let inner = self.operand_of(a, Op::Convert).or_else(|| self.operand_of(a, Op::ZeroExtend))?;
                (self.graph()[inner].ty == Type::Int).then_some(inner)
            }
            _ => None,
        }
    }

    fn float_with_constant(&mut self, op: Op, a: Value, constant: f64) -> Option<Value> {
        let is_power_of_two = constant.to_bits() << 12 == 0;
        let reciprocal = 1.0 / constant;
        match op {
            Op::Mul if constant == 2.0 => Some(self.make(Op::Add, &[a, a])),
            Op::Div if is_power_of_two && (reciprocal as f32).is_normal() => {
                Some(self.with(Op::Mul, a, float_bits(self.ty, reciprocal)))
            }
            _ => None,
        }
    }

    fn with_constant(&mut self, op: Op, a: Value, constant: i64) -> Option<Value> {
        let associates = matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Min | Op::Max);
        if associates && let Some((inner, first)) = self.split_constant(a, op) {
            return Some(self.with(op, inner, evaluate(op, self.ty, self.ty, &[first, constant])?));
        }
        Some(match (op, constant) {
            (Op::Add | Op::Or | Op::Xor, 0) | (Op::Mul, 1) | (Op::And, -1) => a,
            (Op::Mul | Op::And, 0) | (Op::Or, -1) => self.constant(constant),
            (Op::Sub, _) => self.with(Op::Add, a, constant.wrapping_neg()),
            (Op::Mul, -1) => self.make(Op::Neg, &[a]),
            (Op::Mul, 1..) if constant.count_ones() == 1 => self.with(Op::Shl, a, constant.trailing_zeros().into()),
            (Op::And, 1..) if constant & constant.wrapping_add(1) == 0 => return self.mask(a, constant),
            (Op::Shl | Op::Shr | Op::Ushr | Op::RotateLeft, _) => return self.shift(op, a, constant),
            (Op::Div | Op::Rem | Op::UnsignedDiv | Op::UnsignedRem, _) => return self.divide(op, a, constant),
            _ => return None,
        })
    }

    /// `a & mask`, where the mask is a run of low bits.
    fn mask(&mut self, a: Value, mask: i64) -> Option<Value> {
        if range(self.graph(), a).is_within(Range { min: 0, max: mask }) {
            return Some(a);
        }
        let inner = *self.graph().args(a).first()?;
        let op = self.graph()[a].op;
        match op {
            Op::Narrow(kind) if mask >> (8 * kind.size()) == 0 => Some(self.with(Op::And, inner, mask)),
            Op::Convert if mask == u32::MAX.into() && self.graph()[inner].ty == Type::Int => {
                Some(self.make(Op::ZeroExtend, &[inner]))
            }
            _ => None,
        }
    }

    fn shift(&mut self, op: Op, a: Value, written: i64) -> Option<Value> {
        let bits = self.bits();
        let count = written & (bits - 1);
        if count == 0 {
            return Some(a);
        }
        if count != written {
            return Some(self.with(op, a, count));
        }
        if let Some((inner, first)) = self.split_constant(a, op) {
            return Some(match (op, count + (first & (bits - 1))) {
                (_, total) if total < bits || op == Op::RotateLeft => self.with(op, inner, total),
                (Op::Shr, _) => self.with(op, inner, bits - 1),
                _ => self.constant(0),
            });
        }
        let (inner, _) = self.split_constant(a, Op::Shl).filter(|&(_, first)| first == count)?;
        Some(match (op, self.ty, count) {
            (Op::Ushr, ..) => self.with(Op::And, inner, i64::MAX >> (63 - (bits - count))),
            (Op::Shr, Type::Int, 24) => self.make(Op::Narrow(Kind::Byte), &[inner]),
            (Op::Shr, Type::Int, 16) => self.make(Op::Narrow(Kind::Short), &[inner]),
            _ => return None,
        })
    }

    /// Integers, where `b` is not a constant.
    fn binary(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let is_zero = self.graph().as_const(a) == Some(0);
        match op {
            Op::Sub | Op::Xor if a == b => Some(self.constant(0)),
            Op::And | Op::Or | Op::Min | Op::Max if a == b => Some(a),
            Op::Sub if is_zero => Some(self.make(Op::Neg, &[b])),
            Op::Add | Op::Sub => self.sum(op, a, b),
            Op::Or | Op::Xor => self.rotation(a, b).or_else(|| self.rotation(b, a)),
            Op::Shl | Op::Shr | Op::Ushr | Op::RotateLeft => {
                let used = self.bits() - 1;
                let (count, _) = self.split_constant(b, Op::And).filter(|(_, mask)| mask & used == used)?;
                Some(self.make(op, &[a, count]))
            }
            _ => None,
        }
    }

    /// Cancels terms. Constants stay where they are otherwise: `i + 1` is usually needed for its own sake.
    fn sum(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if let Some(negated) = self.operand_of(b, Op::Neg) {
            return Some(self.make(if op == Op::Add { Op::Sub } else { Op::Add }, &[a, negated]));
        }
        if op == Op::Add {
            let mut cancel = |one, other| self.split(one, Op::Sub).filter(|&(_, y)| y == other).map(|(x, _)| x);
            return cancel(a, b).or_else(|| cancel(b, a));
        }
        match (self.split(a, Op::Add), self.split(b, Op::Add)) {
            (Some((x, y)), _) if x == b || y == b => Some(if x == b { y } else { x }),
            (Some((x, y)), Some((z, w))) if x == z => Some(self.make(Op::Sub, &[y, w])),
            (_, Some((x, y))) if x == a => Some(self.make(Op::Neg, &[y])),
            _ => None,
        }
    }

    /// `x << n | x >>> (bits - n)`
    fn rotation(&mut self, left: Value, right: Value) -> Option<Value> {
        let ((x, up), (y, down)) = (self.split_constant(left, Op::Shl)?, self.split_constant(right, Op::Ushr)?);
        let bits = self.bits();
        (x == y && (1..bits).contains(&up) && up + down == bits).then(|| self.with(Op::RotateLeft, x, up))
    }

    fn extremum(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if !matches!(op, Op::Min | Op::Max) {
            return None;
        }
        let (x, y) = (range(self.graph(), a), range(self.graph(), b));
        if x.max <= y.min || y.max <= x.min {
            return Some(if (op == Op::Min) == (x.max <= y.min) { a } else { b });
        }
        // `Math.clamp` widens its `int`s.
        let ints = [self.int_within(a)?, self.int_within(b)?];
        let narrow = self.out.emit(op, Type::Int, &ints);
        Some(self.make(Op::Convert, &[narrow]))
    }

    /// The `Int` that a `Long` is, if it is a constant or has just been widened.
    fn int_within(&mut self, long: Value) -> Option<Value> {
        let (graph, ty) = (self.out.graph(), self.ty);
        match graph[long].op {
            Op::Const(bits) if ty == Type::Long => Some(graph.int(bits.try_into().ok()?)),
            Op::Convert if ty == Type::Long => Some(graph.args(long)[0]).filter(|&int| graph[int].ty == Type::Int),
            _ => None,
        }
    }

    fn select(&mut self, op: Op, a: Value, b: Value, yes: Value, no: Value) -> Option<Value> {
        let Op::Select(cond) = op else { return None };
        let picks_a = (yes, no) == (a, b);
        if yes == no {
            return Some(yes);
        }
        if self.ty.is_float() || !picks_a && (yes, no) != (b, a) {
            return None;
        }
        Some(match (cond, picks_a) {
            (Cond::Eq, _) => no,
            (Cond::Ne, _) => yes,
            (Cond::Lt | Cond::Le, true) | (Cond::Gt | Cond::Ge, false) => self.make(Op::Min, &[a, b]),
            (Cond::Lt | Cond::Le, false) | (Cond::Gt | Cond::Ge, true) => self.make(Op::Max, &[a, b]),
            _ => return None,
        })
    }
}
