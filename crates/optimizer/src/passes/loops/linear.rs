//! Integers that change by the same amount on each trip of a loop. On trip `k`, one is `first + k * step`, wrapped to
//! its type, provided that none of the `Int`s that it [widens](widened) has wrapped.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Region, counted};
use crate::fold::Emit;
use crate::ir::{Graph, Op, Type, Value};
use crate::passes::edit::Cursor;

/// How many operations deep a value is analyzed.
const MAX_DEPTH: u32 = 6;

pub(super) fn is_linear(graph: &Graph, region: Region, value: Value) -> bool {
    is_linear_within(graph, region, value, MAX_DEPTH)
}

fn is_linear_within(graph: &Graph, region: Region, value: Value, depth: u32) -> bool {
    let is_fixed = |value| region.is_invariant(graph, value);
    let is_linear = |value| depth > 0 && is_linear_within(graph, region, value, depth - 1);
    matches!(graph[value].ty, Type::Int | Type::Long)
        && (is_fixed(value)
            || match (graph[value].op, graph.args(value)) {
                (Op::Phi, _) => counted::stride(graph, region, value).is_some(),
                (Op::Add | Op::Sub | Op::Neg | Op::Convert, args) => args.iter().all(|&arg| is_linear(arg)),
                (Op::Mul, &[a, b]) if is_fixed(a) => is_linear(b),
                (Op::Mul | Op::Shl, &[a, b]) => is_fixed(b) && is_linear(a),
                _ => false,
            })
}

/// The moving `Int`s that a linear value is computed from by sign extension.
pub(super) fn widened(graph: &Graph, region: Region, value: Value) -> SmallVec<[Value; 2]> {
    match (graph[value].op, graph.args(value)) {
        // The low half is right whatever has wrapped.
        _ if graph[value].ty == Type::Int || region.is_invariant(graph, value) => SmallVec::new(),
        (Op::Phi, _) => SmallVec::new(),
        (Op::Convert, &[int]) => smallvec![int],
        (_, args) => args.iter().flat_map(|&arg| widened(graph, region, arg)).collect(),
    }
}

/// A linear value's step, if that is a constant.
pub(super) fn constant_step(graph: &Graph, region: Region, value: Value) -> Option<i64> {
    let (of, is_long) = (|term| constant_step(graph, region, term), graph[value].ty == Type::Long);
    let step = match (graph[value].op, graph.args(value)) {
        _ if region.is_invariant(graph, value) => 0,
        (Op::Phi, _) => graph.as_const(counted::stride(graph, region, value)?)?,
        (Op::Add, &[a, b]) => of(a)?.wrapping_add(of(b)?),
        (Op::Sub, &[a, b]) => of(a)?.wrapping_sub(of(b)?),
        (Op::Mul, &[a, b]) => of(a)?.wrapping_mul(graph.as_const(b)?),
        (Op::Shl, &[a, b]) => of(a)? << (graph.as_const(b)? & if is_long { 63 } else { 31 }),
        (Op::Neg, &[a]) => of(a)?.wrapping_neg(),
        (_, args) => of(args[0])?,
    };
    Some(if is_long { step } else { (step as i32).into() })
}

/// Computes what a linear value is when the header's phis have these values.
pub(super) fn value_at(out: &mut Cursor, region: Region, value: Value, phis: &FxHashMap<Value, Value>) -> Value {
    match out.graph[value].op {
        _ if region.is_invariant(out.graph, value) => value,
        Op::Phi => phis[&value],
        op => {
            let mut args = SmallVec::<[Value; 2]>::from_slice(out.graph.args(value));
            args.iter_mut().for_each(|arg| *arg = value_at(out, region, *arg, phis));
            out.emit(op, out.graph[value].ty, &args)
        }
    }
}

/// Computes a linear value's first value and its step, before the loop.
pub(super) fn progression(out: &mut Cursor, region: Region, value: Value) -> [Value; 2] {
    let (ty, graph) = (out.graph[value].ty, &mut *out.graph);
    if region.is_invariant(graph, value) {
        return [value, graph.constant(ty, 0)];
    }
    match (graph[value].op, graph.args(value)) {
        (Op::Phi, _) => {
            [region.first_value(graph, value), counted::stride(graph, region, value).expect("the phi is linear")]
        }
        (op @ (Op::Add | Op::Sub), &[a, b]) => {
            let (a, b) = (progression(out, region, a), progression(out, region, b));
            [0, 1].map(|part| out.binary(op, a[part], b[part]))
        }
        (op, &[a, b]) => {
            let (moving, factor) = if region.is_invariant(graph, b) { (a, b) } else { (b, a) };
            progression(out, region, moving).map(|part| out.binary(op, part, factor))
        }
        (op, args) => {
            let inner = args[0];
            progression(out, region, inner).map(|part| out.emit(op, ty, &[part]))
        }
    }
}
