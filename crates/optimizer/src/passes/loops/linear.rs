//! `Int`s that change by the same amount on each trip of a loop. On trip `k`, one is `first + k * step`, modulo 2^32.

use super::{Region, counted};
use crate::fold::Emit;
use crate::ir::{Graph, Op, Type, Value};
use crate::passes::edit::Cursor;

/// How many operations deep a value is analyzed.
const MAX_DEPTH: u32 = 5;

pub(super) fn is_linear(graph: &Graph, region: Region, value: Value) -> bool {
    graph[value].ty == Type::Int && is_linear_within(graph, region, value, MAX_DEPTH)
}

fn is_linear_within(graph: &Graph, region: Region, value: Value, depth: u32) -> bool {
    let is_fixed = |value| region.is_invariant(graph, value);
    let is_linear = |value| depth > 0 && is_linear_within(graph, region, value, depth - 1);
    is_fixed(value)
        || match (graph[value].op, graph.args(value)) {
            (Op::Phi, _) => counted::stride(graph, region, value).is_some(),
            (Op::Add | Op::Sub | Op::Neg, args) => args.iter().all(|&arg| is_linear(arg)),
            (Op::Mul, &[a, b]) if is_fixed(a) => is_linear(b),
            (Op::Mul | Op::Shl, &[a, b]) => is_fixed(b) && is_linear(a),
            _ => false,
        }
}

/// Computes a linear value's first value and its step, before the loop.
pub(super) fn progression(out: &mut Cursor, region: Region, value: Value) -> [Value; 2] {
    let graph = &mut *out.graph;
    if region.is_invariant(graph, value) {
        return [value, graph.int(0)];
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
            progression(out, region, inner).map(|part| out.emit(op, Type::Int, &[part]))
        }
    }
}
