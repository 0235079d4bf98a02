//! Range-check elimination: an index that moves in even steps is checked at both ends, before its counted loop.
//!
//! If the ends are in bounds as whole numbers, then so is everything between, and none of it wraps. So predicates
//! work on `Long`s, where they cannot overflow.

use dewar_host::{Host, TrapReason};

use super::counted::{Counted, MAX_STEP};
use super::{Predicate, Region, linear};
use crate::fold::{self, Emit, Outcome, Test};
use crate::ir::{Block, Cond, Graph, Op, Type, Value};
use crate::passes::Unit;
use crate::passes::edit::Cursor;

/// A check that runs less often for each entry to the loop costs less than its predicates.
const MIN_RUNS: f32 = 4.0;
/// More than any two `int`s differ by, signed or not.
const FAR: i64 = 1 << 34;
/// A `Long` counter must stay this near to zero, so that trips times [`MAX_STEP`] cannot overflow.
const LONG_COUNTER_REACH: i64 = 1 << 40;

pub(in crate::passes) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let (graph, host) = (&mut *unit.graph, unit.host);
    let mut changed = false;
    for id in shape.loops.loops.keys() {
        let Some(region) = Region::new(graph, &shape, id) else { continue };
        let Some(counted) = Counted::find_fixed(graph, region) else { continue };
        for block in region.own_blocks() {
            if region.runs(graph, block) < MIN_RUNS {
                continue;
            }
            for position in 0..graph[block].body.len() {
                changed |= eliminate(graph, host, region, &counted, block, position).is_some();
                changed |= eliminate_alignment(graph, host, region, &counted, graph[block].body[position]).is_some();
            }
        }
    }
    changed
}

/// Replaces the instruction at `position` with predicates, if it is a [`Check`] that they can stand for.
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
    let is_all_int = [check.index, counted.counter].iter().all(|&value| graph[value].ty == Type::Int);
    let widened = linear::widened(graph, region, check.index);
    let has_small_step =
        |&value| linear::constant_step(graph, region, value).is_some_and(|step| (-MAX_STEP..=MAX_STEP).contains(&step));
    if !is_all_int && !widened.iter().chain([&check.index]).all(has_small_step) {
        return None;
    }
    let reason = if check.cond == Cond::Below { TrapReason::RangeCheck } else { TrapReason::Unreached };
    let predicate = region.predicate(graph, host, block, reason)?;
    let exit_block = graph[counted.exit].block.expand()?;
    let follows_exit = match exit_block == block {
        true => graph[block].body[..position].contains(&counted.exit),
        false => region.shape.dominators.dominates(exit_block, block),
    };
    let mut out = Predicates { cursor: Cursor::at_end(graph, region.preheader), host, region, predicate };
    let last_trip = out.last_trip(counted, follows_exit);
    for index in widened {
        let bound = out.cursor.graph.int(i32::MAX);
        out.bound(Check { index, cond: Cond::Le, bound }, last_trip);
    }
    match out.cursor.graph[check.index].ty {
        Type::Int => out.bound(check, last_trip),
        _ => out.bound_long(check, last_trip),
    }
    // The index is in bounds only on the trips that get here, so loads must stay below.
    graph.disarm(guard);
    Some(())
}

/// An address whose low bits are clear keeps them so if its step has none of them.
fn eliminate_alignment(
    graph: &mut Graph,
    host: &dyn Host,
    region: Region,
    counted: &Counted,
    guard: Value,
) -> Option<()> {
    let (Op::Guard(Cond::Eq, _), &[masked, zero]) = (graph[guard].op, graph.args(guard)) else { return None };
    let (Op::And, &[address, mask], Some(0)) = (graph[masked].op, graph.args(masked), graph.as_const(zero)) else {
        return None;
    };
    // A wrapping `Int` changes no bits below these.
    let low_bits = graph.as_const(mask).filter(|&bits| u32::try_from(bits).is_ok() && bits & (bits + 1) == 0)?;
    if guard == counted.exit || !linear::is_linear(graph, region, address) {
        return None;
    }
    linear::constant_step(graph, region, address).filter(|step| step & low_bits == 0)?;
    let predicate = region.predicate(graph, host, graph[guard].block.expand()?, TrapReason::Unreached)?;
    let mut out = Predicates { cursor: Cursor::at_end(graph, region.preheader), host, region, predicate };
    let [first, _] = linear::progression(&mut out.cursor, region, address);
    let masked = out.cursor.binary(Op::And, first, mask);
    out.require(Test::new(Cond::Eq, masked, zero));
    graph.disarm(guard);
    Some(())
}

/// A guard that keeps a moving integer within invariant bounds.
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
            && region.is_invariant(graph, check.bound)
            && !region.is_invariant(graph, check.index)
            && linear::is_linear(graph, region, check.index))
        .then_some(check)
    }
}

struct Predicates<'a> {
    cursor: Cursor<'a>,
    host: &'a dyn Host,
    region: Region<'a>,
    predicate: Predicate,
}

impl Predicates<'_> {
    /// The number, from 0, of the last trip that may reach a check. It is negative if none does.
    fn last_trip(&mut self, counted: &Counted, follows_exit: bool) -> Value {
        let rises = counted.stride > 0;
        if self.cursor.graph[counted.counter].ty == Type::Long {
            let [low, high] = [-LONG_COUNTER_REACH, LONG_COUNTER_REACH].map(|end| self.cursor.graph.long(end));
            for end in [counted.first, counted.limit] {
                self.require(Test::new(Cond::Ge, end, low));
                self.require(Test::new(Cond::Le, end, high));
            }
        } else if !counted.reaches_limit(self.cursor.graph) {
            let (cond, end) = if rises { (Cond::Le, i32::MAX) } else { (Cond::Ge, i32::MIN) };
            let furthest = self.cursor.graph.int(end - counted.overshoot() as i32);
            self.require(Test::new(cond, counted.limit, furthest));
        }
        if !follows_exit {
            return counted.passes(&mut self.cursor);
        }
        let strides = counted.strides_to_limit(&mut self.cursor);
        self.cursor.with_constant(Op::Add, strides, -1)
    }

    /// Requires an `Int` index to pass its check on every trip up to `last_trip`, and so not to wrap.
    fn bound(&mut self, Check { index, cond, bound }: Check, last_trip: Value) {
        let out = &mut self.cursor;
        let [first, step] = linear::progression(out, self.region, index);
        // Read as unsigned, a negative index is above any bound.
        let first = out.emit(if cond == Cond::Below { Op::ZeroExtend } else { Op::Convert }, Type::Long, &[first]);
        let (step, bound, zero) = (out.widen(step), out.widen(bound), out.graph.long(0));
        let travel = out.binary(Op::Mul, last_trip, step);
        let (first_bits, step_bits) = (out.graph.as_const(first), out.graph.as_const(step));
        // How far the index gets below and above its first value.
        let (down, up) = match step_bits {
            Some(0..) => (zero, travel),
            Some(_) => (travel, zero),
            None => (out.binary(Op::Min, travel, zero), out.binary(Op::Max, travel, zero)),
        };
        let [min, max] = [i32::MIN, i32::MAX].map(|end| out.graph.long(end.into()));
        let ends = match cond {
            Cond::Below => [(down, Cond::Ge, zero), (up, Cond::Lt, bound)],
            Cond::Lt | Cond::Le => [(down, Cond::Ge, min), (up, cond, bound)],
            _ => [(down, cond, bound), (up, Cond::Le, max)],
        };
        // With no trips, an index that starts within its first step ends below zero, which is below any length.
        let passes_anyway = first_bits.zip(step_bits).is_some_and(|(first, step)| (0..step).contains(&first))
            && cond == Cond::Below
            && fold::range(out.graph, bound).min >= 0;
        let may_be_empty = fold::range(out.graph, last_trip).min < 0 && !passes_anyway;
        for (mut reach, cond, bound) in ends {
            let out = &mut self.cursor;
            let end = out.binary(Op::Add, first, reach);
            if fold::condition(out.graph, self.host, Test::new(cond, end, bound)) == Outcome::Known(true) {
                continue;
            }
            if may_be_empty {
                let passing = out.graph.long(if matches!(cond, Cond::Lt | Cond::Le) { -FAR } else { FAR });
                reach = out.emit(Op::Select(Cond::Ge), Type::Long, &[last_trip, zero, reach, passing]);
            }
            let end = out.binary(Op::Add, first, reach);
            self.require(Test::new(cond, end, bound));
        }
    }

    /// There is no wider type to compute in, so the travel must not make the index wrap.
    fn bound_long(&mut self, Check { index, cond, bound }: Check, last_trip: Value) {
        let out = &mut self.cursor;
        let [first, step] = linear::progression(out, self.region, index);
        let trips = out.with_constant(Op::Max, last_trip, 0);
        let travel = out.binary(Op::Mul, trips, step);
        let (last, zero) = (out.binary(Op::Add, first, travel), out.graph.long(0));
        self.require(Test::new(Cond::AddFits, first, travel));
        if cond == Cond::Below {
            self.require(Test::new(Cond::Ge, bound, zero));
        }
        let out = &mut self.cursor;
        let [holds, fails] = [0, 1].map(|bits| out.graph.int(bits));
        let at_last = out.emit(Op::Select(cond), Type::Int, &[last, bound, holds, fails]);
        let at_both = out.emit(Op::Select(cond), Type::Int, &[first, bound, at_last, fails]);
        let if_run = out.emit(Op::Select(Cond::Ge), Type::Int, &[last_trip, zero, at_both, holds]);
        self.require(Test::new(Cond::Eq, if_run, holds));
    }

    fn require(&mut self, test: Test) {
        match fold::condition(self.cursor.graph, self.host, test) {
            Outcome::Known(true) => {}
            Outcome::Known(false) => drop(self.predicate.require(&mut self.cursor, test)),
            Outcome::Open(test) => drop(self.predicate.require(&mut self.cursor, test)),
        }
    }
}
