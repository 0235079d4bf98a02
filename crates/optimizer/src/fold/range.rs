//! Bounds on an integer that follow from how it is computed.

use dewar_classfile::Kind;

use crate::ir::{Alias, Graph, Op, Type, Value};

/// How many operations deep to look, which keeps a query in constant time.
const DEPTH: u32 = 3;

/// Inclusive, signed bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    pub fn of_kind(kind: Kind) -> Range {
        let (min, max) = match kind {
            // What a byte that is loaded with zeros can hold.
            Kind::Boolean => (0, u8::MAX.into()),
            Kind::Byte => (i8::MIN.into(), i8::MAX.into()),
            Kind::Char => (0, u16::MAX.into()),
            Kind::Short => (i16::MIN.into(), i16::MAX.into()),
            Kind::Int => (i32::MIN.into(), i32::MAX.into()),
            _ => (i64::MIN, i64::MAX),
        };
        Range { min, max }
    }

    pub fn is_within(self, outer: Range) -> bool {
        outer.min <= self.min && self.max <= outer.max
    }

    /// The bounds of a sum, difference or product, unless it may overflow `ty`.
    pub fn combine(self, op: Op, other: Range, ty: Type) -> Option<Range> {
        let apply = |a: i64, b: i64| match op {
            Op::Add => a.checked_add(b),
            Op::Sub => a.checked_sub(b),
            _ => a.checked_mul(b),
        };
        let [a, b] = [apply(self.min, other.min)?, apply(self.min, other.max)?];
        let [c, d] = [apply(self.max, other.min)?, apply(self.max, other.max)?];
        let result = Range { min: a.min(b).min(c).min(d), max: a.max(b).max(c).max(d) };
        result.is_within(Range::of_kind(ty.kind())).then_some(result)
    }
}

/// For an `Int` or a `Long`.
pub fn range(graph: &Graph, value: Value) -> Range {
    bounded(graph, value, DEPTH)
}

fn bounded(graph: &Graph, value: Value, depth: u32) -> Range {
    let full = Range::of_kind(graph[value].ty.kind());
    let (min, max) = match graph[value].op {
        Op::Const(bits) => (bits, bits),
        _ if graph[value].is_natural => (0, full.max),
        Op::Load(access) if access.alias == Alias::Length => (0, full.max),
        Op::Load(access) => return Range::of_kind(access.kind),
        Op::Narrow(kind) => return Range::of_kind(kind),
        Op::Compare(_) => (-1, 1),
        Op::CompareAndSet(_) => (0, 1),
        Op::BitCount | Op::LeadingZeros | Op::TrailingZeros => (0, 64),
        Op::ZeroExtend => (0, u32::MAX.into()),
        _ if depth == 0 => return full,
        _ => return derived(graph, value, depth - 1).unwrap_or(full),
    };
    Range { min, max }
}

fn derived(graph: &Graph, value: Value, depth: u32) -> Option<Range> {
    let (op, ty, args) = (graph[value].op, graph[value].ty, graph.args(value));
    let of = |index: usize| bounded(graph, args[index], depth);
    let count = || graph.as_const(args[1]).map(|count| count & if ty.is_wide() { 63 } else { 31 });
    let (min, max) = match op {
        Op::Add | Op::Sub | Op::Mul => return of(0).combine(op, of(1), ty),
        Op::Shl => {
            let factor = 1 << count().filter(|&count| count < 63)?;
            return of(0).combine(Op::Mul, Range { min: factor, max: factor }, ty);
        }
        Op::Convert if !graph[args[0]].ty.is_float() => {
            return Some(of(0)).filter(|inner| inner.is_within(Range::of_kind(ty.kind())));
        }
        Op::And => (0, [of(0), of(1)].iter().filter(|side| side.min >= 0).map(|side| side.max).min()?),
        Op::Or | Op::Xor => {
            let (a, b) = (of(0), of(1));
            (a.min >= 0 && b.min >= 0).then(|| (0, i64::MAX >> ((a.max | b.max).leading_zeros() - 1)))?
        }
        Op::Shr | Op::Ushr => match (of(0), count()) {
            (a, Some(count)) if op == Op::Shr || a.min >= 0 => (a.min >> count, a.max >> count),
            (a, None) if op == Op::Shr || a.min >= 0 => (a.min.min(0), a.max.max(0)),
            (_, Some(count @ 1..)) => (0, Range::of_kind(ty.kind()).max >> (count - 1)),
            _ => return None,
        },
        Op::Min | Op::Max => {
            let (a, b, pick) = (of(0), of(1), if op == Op::Min { i64::min } else { i64::max });
            (pick(a.min, b.min), pick(a.max, b.max))
        }
        Op::Select(_) => {
            let (a, b) = (of(2), of(3));
            (a.min.min(b.min), a.max.max(b.max))
        }
        _ => return None,
    };
    Some(Range { min, max })
}
