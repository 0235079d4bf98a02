//! Range-check elimination: an index that moves in even steps is checked at both ends, before its counted loop.
//!
//! On trip `k` such an index is `first + k * step`, modulo 2^32. If the ends are in bounds as whole numbers, then so
//! is everything between, and none of it wraps. So predicates work on `Long`s, where they cannot overflow.

use dewar_host::{Host, TrapReason};

use super::counted::{self, Counted};
use super::{Predicate, Region};
use crate::fold::{self, Emit, Outcome, Test};
use crate::ir::{Block, Cond, Graph, Op, Type, Value};
use crate::passes::Unit;
use crate::passes::edit::Cursor;

/// A check that runs less often for each entry to the loop costs less than its predicates.
const MIN_RUNS: f32 = 4.0;
/// How many operations deep an index is analyzed.
const MAX_DEPTH: u32 = 5;

pub(in crate::passes) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let (graph, host) = (&mut *unit.graph, unit.host);
    let mut changed = false;
    for id in shape.loops.loops.keys() {
        let Some(region) = Region::new(graph, &shape, id) else { continue };
        let Some(counted) = Counted::find_fixed(graph, region) else { continue };
        for block in region.own_blocks() {
            for position in 0..if region.runs(graph, block) >= MIN_RUNS { graph[block].body.len() } else { 0 } {
                changed |= eliminate(graph, host, region, &counted, block, position).is_some();
            }
        }
    }
    changed
}

fn eliminate(
    graph: &mut Graph,
    host: &dyn Host,
    region: Region,
    counted: &Counted,
    block: Block,
    position: usize,
) -> Option<()> {
    let guard = graph[block].body[position];
    let check = Check::of(graph, region, guard).filter(|_| guard != counted.exit)?;
    let predicate = region.predicate(graph, host, block, TrapReason::RangeCheck)?;
    let exit_block = graph[counted.exit].block.expand()?;
    let follows_exit = match exit_block == block {
        true => graph[block].body[..position].contains(&counted.exit),
        false => region.shape.dominators.dominates(exit_block, block),
    };
    let mut out = Predicates { cursor: Cursor::at_end(graph, region.preheader), host, region, predicate };
    let last_trip = out.last_trip(counted, follows_exit);
    out.bound(check, last_trip);
    // The index is in bounds only on the trips that get here, so loads must stay below.
    graph.disarm(guard);
    Some(())
}

/// A guard that keeps a moving `Int` within invariant bounds.
#[derive(Clone, Copy)]
struct Check {
    index: Value,
    /// `Below`, `Lt`, `Le`, `Gt` or `Ge`.
    cond: Cond,
    bound: Value,
}

impl Check {
    fn of(graph: &Graph, region: Region, guard: Value) -> Option<Check> {
        let Op::Guard(cond, _) = graph[guard].op else { return None };
        let Test { a, b, .. } = graph.test_of(guard)?;
        let check = match region.is_invariant(graph, b) {
            true => Check { index: a, cond, bound: b },
            false => Check { index: b, cond: cond.swapped()?, bound: a },
        };
        (matches!(check.cond, Cond::Below | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge)
            && graph[a].ty == Type::Int
            && region.is_invariant(graph, check.bound)
            && !region.is_invariant(graph, check.index)
            && is_linear(graph, region, check.index, MAX_DEPTH))
        .then_some(check)
    }
}

/// Whether an `Int` changes by the same amount on each trip.
fn is_linear(graph: &Graph, region: Region, value: Value, depth: u32) -> bool {
    let is_fixed = |value| region.is_invariant(graph, value);
    let is_linear = |value| depth > 0 && is_linear(graph, region, value, depth - 1);
    is_fixed(value)
        || match (graph[value].op, graph.args(value)) {
            (Op::Phi, _) => counted::stride(graph, region, value).is_some(),
            (Op::Add | Op::Sub | Op::Neg, args) => args.iter().all(|&arg| is_linear(arg)),
            (Op::Mul, &[a, b]) if is_fixed(a) => is_linear(b),
            (Op::Mul | Op::Shl, &[a, b]) => is_fixed(b) && is_linear(a),
            _ => false,
        }
}

struct Predicates<'a> {
    cursor: Cursor<'a>,
    host: &'a dyn Host,
    region: Region<'a>,
    predicate: Predicate,
}

impl Predicates<'_> {
    /// A linear value on the first trip, and what each trip adds to it.
    fn progression(&mut self, value: Value) -> [Value; 2] {
        let (graph, region) = (&mut *self.cursor.graph, self.region);
        if region.is_invariant(graph, value) {
            return [value, graph.int(0)];
        }
        match (graph[value].op, graph.args(value)) {
            (Op::Phi, _) => {
                [region.first_value(graph, value), counted::stride(graph, region, value).expect("the phi is linear")]
            }
            (op @ (Op::Add | Op::Sub), &[a, b]) => {
                let (a, b) = (self.progression(a), self.progression(b));
                [0, 1].map(|part| self.cursor.binary(op, a[part], b[part]))
            }
            (op, &[a, b]) => {
                let (moving, factor) = if region.is_invariant(graph, b) { (a, b) } else { (b, a) };
                self.progression(moving).map(|part| self.cursor.binary(op, part, factor))
            }
            (op, args) => {
                let inner = args[0];
                self.progression(inner).map(|part| self.cursor.emit(op, Type::Int, &[part]))
            }
        }
    }

    /// The number, from 0, of the last trip that may reach a check. It is negative if none does.
    fn last_trip(&mut self, counted: &Counted, follows_exit: bool) -> Value {
        let rises = counted.stride > 0;
        if !counted.reaches_limit(self.cursor.graph) {
            let (cond, end) = if rises { (Cond::Le, i32::MAX) } else { (Cond::Ge, i32::MIN) };
            let furthest = self.cursor.graph.int(end - counted.overshoot() as i32);
            self.require(Test::new(cond, counted.limit, furthest));
        }
        let out = &mut self.cursor;
        let first = out.with_constant(Op::Add, counted.first, counted.offset);
        let (first, limit) = (out.widen(first), out.widen(counted.limit));
        let distance = if rises { out.binary(Op::Sub, limit, first) } else { out.binary(Op::Sub, first, limit) };
        // Rounding toward zero leaves this at or below 0 when the test fails at once.
        let span = out.with_constant(Op::Add, distance, counted.overshoot().abs());
        let passes = match counted.stride.unsigned_abs() {
            stride if stride.is_power_of_two() => {
                let count = out.graph.int(stride.ilog2() as i32);
                out.binary(Op::Shr, span, count)
            }
            stride => out.with_constant(Op::Div, span, stride as i64),
        };
        let passes = out.with_constant(Op::Max, passes, 0);
        out.with_constant(Op::Add, passes, -i64::from(follows_exit))
    }

    fn bound(&mut self, Check { index, cond, bound }: Check, last_trip: Value) {
        let [first, step] = self.progression(index).map(|part| self.cursor.widen(part));
        let out = &mut self.cursor;
        let (bound, travel) = (out.widen(bound), out.binary(Op::Mul, last_trip, step));
        let last = out.binary(Op::Add, first, travel);
        let constants = (out.graph.as_const(first), out.graph.as_const(step));
        let (low, high) = match constants.1 {
            Some(step) if step >= 0 => (first, last),
            Some(_) => (last, first),
            None => (out.binary(Op::Min, first, last), out.binary(Op::Max, first, last)),
        };
        let [zero, min, max] = [0, i32::MIN, i32::MAX].map(|end| out.graph.long(end.into()));
        let tests = match cond {
            Cond::Below => [Test::new(Cond::Ge, low, zero), Test::new(Cond::Lt, high, bound)],
            Cond::Lt | Cond::Le => [Test::new(Cond::Ge, low, min), Test::new(cond, high, bound)],
            _ => [Test::new(cond, low, bound), Test::new(Cond::Le, high, max)],
        };
        // With no trips, an index that starts within its first step ends below zero, which is below any length.
        let passes_anyway = matches!(constants, (Some(first), Some(step)) if (0..step).contains(&first))
            && cond == Cond::Below
            && fold::range(out.graph, bound).min >= 0;
        let may_be_empty = fold::range(out.graph, last_trip).min < 0 && !passes_anyway;
        for test in tests {
            if may_be_empty { self.require_unless_empty(test, last_trip) } else { self.require(test) }
        }
    }

    fn require_unless_empty(&mut self, test: Test, last_trip: Value) {
        let out = &mut self.cursor;
        if fold::condition(out.graph, self.host, test) != Outcome::Known(true) {
            let passing = if matches!(test.cond, Cond::Lt | Cond::Le) { i64::MIN } else { i64::MAX };
            let [zero, passing] = [0, passing].map(|bits| out.graph.long(bits));
            let a = out.emit(Op::Select(Cond::Ge), Type::Long, &[last_trip, zero, test.a, passing]);
            self.require(Test { a, ..test });
        }
    }

    fn require(&mut self, test: Test) {
        match fold::condition(self.cursor.graph, self.host, test) {
            Outcome::Known(true) => {}
            Outcome::Known(false) => drop(self.predicate.require(&mut self.cursor, test)),
            Outcome::Open(test) => drop(self.predicate.require(&mut self.cursor, test)),
        }
    }
}
