//! Counted loops: an integer moves by a constant on each trip, until a test that every trip makes finds it past a limit.

use super::Region;
use crate::analysis::LoopId;
use crate::fold::{self, Emit, Range, Test};
use crate::ir::{Block, Cond, Graph, Op, Type, Value};
use crate::passes::Shape;
use crate::passes::edit::Cursor;

/// Keeps the arithmetic on strides and offsets far from overflowing.
pub(super) const MAX_STEP: i64 = 1 << 20;

/// The loop goes on while `counter + offset` has not passed `limit`.
#[derive(Clone, Copy)]
pub struct Counted {
    /// A phi of the header.
    pub counter: Value,
    pub first: Value,
    pub stride: i64,
    pub offset: i64,
    /// It may change from trip to trip.
    pub limit: Value,
    /// Whether the loop goes on at the limit itself.
    pub is_inclusive: bool,
    /// A branch out of the loop, or a guard.
    pub exit: Value,
}

impl Counted {
    pub(in crate::passes) fn find(graph: &Graph, shape: &Shape, id: LoopId) -> Option<Counted> {
        Counted::all(graph, Region::new(graph, shape, id)?).next()
    }

    /// With a limit that does not change. A branch is likelier to end the loop than a guard.
    pub(super) fn find_fixed(graph: &Graph, region: Region) -> Option<Counted> {
        let fixed = Counted::all(graph, region).filter(|counted| region.is_invariant(graph, counted.limit));
        fixed.min_by_key(|counted| matches!(graph[counted.exit].op, Op::Guard(..)))
    }

    fn all<'a>(graph: &'a Graph, region: Region<'a>) -> impl Iterator<Item = Counted> + 'a {
        let spine = region.own_blocks().filter(move |&block| region.is_on_every_trip(block));
        let tests = spine.flat_map(move |block| {
            graph[block].body.iter().filter_map(move |&exit| Some((exit, test_to_go_on(graph, region, block, exit)?)))
        });
        tests.filter_map(move |(exit, test)| {
            let swapped = || Counted::from_test(graph, region, exit, Test::new(test.cond.swapped()?, test.b, test.a));
            Counted::from_test(graph, region, exit, test).or_else(swapped)
        })
    }

    fn from_test(graph: &Graph, region: Region, exit: Value, Test { cond, a, b }: Test) -> Option<Counted> {
        let (rises, is_inclusive) = match cond {
            Cond::Lt | Cond::Le => (true, cond == Cond::Le),
            Cond::Gt | Cond::Ge => (false, cond == Cond::Ge),
            _ => return None,
        };
        let (Some(counter), offset) = graph.split_offset(a) else { return None };
        let stride = constant_stride(graph, region, counter).filter(|&stride| stride != 0 && (stride > 0) == rises)?;
        let first = region.first_value(graph, counter);
        [stride, offset].iter().all(|step| (-MAX_STEP..=MAX_STEP).contains(step)).then_some(Counted {
            counter,
            first,
            stride,
            offset,
            limit: b,
            is_inclusive,
            exit,
        })
    }

    /// How far beyond the limit the first tested value that fails may lie, in the direction of the stride.
    pub fn overshoot(&self) -> i64 {
        self.stride.signum() * (self.stride.abs() - i64::from(!self.is_inclusive))
    }

    /// Whether the tested values pass the limit without overflowing, whatever the limit is.
    pub fn reaches_limit(&self, graph: &Graph) -> bool {
        fits(graph, self.limit, self.overshoot())
    }

    /// Whether the counter itself is sure to move one way only.
    pub fn never_wraps(&self, graph: &Graph) -> bool {
        let is_tested_ahead = self.offset * self.stride >= 0;
        self.reaches_limit(graph) && is_tested_ahead && fits(graph, self.first, self.offset)
    }

    /// Computes, as a `Long`, how many tested values there are before the limit is passed. It may count too few if there are
    /// more than a `Long` holds.
    pub(super) fn passes(&self, out: &mut Cursor) -> Value {
        let strides = self.strides_to_limit(out);
        out.with_constant(Op::Max, strides, 0)
    }

    /// Like [`Self::passes`], but it may be negative in place of 0.
    pub(super) fn strides_to_limit(&self, out: &mut Cursor) -> Value {
        let first = out.with_constant(Op::Add, self.first, self.offset);
        let (first, limit) = (out.widen(first), out.widen(self.limit));
        let (high, low) = if self.stride > 0 { (limit, first) } else { (first, limit) };
        let mut distance = out.binary(Op::Sub, high, low);
        if out.graph[self.counter].ty == Type::Long {
            // A negative difference may have wrapped.
            let none = out.graph.long(-self.stride.abs());
            distance = out.emit(Op::Select(Cond::Ge), Type::Long, &[high, low, distance, none]);
        }
        let span = out.with_constant(Op::Add, distance, self.overshoot().abs());
        match self.stride.unsigned_abs() {
            stride if stride.is_power_of_two() => {
                let count = out.graph.int(stride.ilog2() as i32);
                out.binary(Op::Shr, span, count)
            }
            stride => out.with_constant(Op::Div, span, stride as i64),
        }
    }

    /// If the exit is a branch: its block, and the index of the successor that leaves the loop.
    pub(super) fn exit_edge(&self, graph: &Graph, region: Region) -> Option<(Block, usize)> {
        let block = graph[self.exit].block.expand().filter(|&block| graph.terminator(block) == self.exit)?;
        Some((block, graph.successors(block).position(|to| !region.contains(to))?))
    }

    /// Sets the odds of the exit, for a loop that is left with what other code has not done.
    pub(super) fn expect_trips(&self, graph: &mut Graph, region: Region, trips: f32) {
        if let Some((block, leaving)) = self.exit_edge(graph, region) {
            graph[block].succs[leaving].probability = 1.0 / (trips + 1.0);
            graph[block].succs[1 - leaving].probability = trips / (trips + 1.0);
        }
    }

    /// A bound on how often the test is passed.
    pub fn max_trips(&self, graph: &Graph) -> Option<i64> {
        let (first, limit) = (fold::range(graph, self.first), fold::range(graph, self.limit));
        let (high, low) = if self.stride > 0 { (limit.max, first.min) } else { (first.max, limit.min) };
        let span = high.checked_sub(low)?.checked_add(self.overshoot().abs() - self.offset * self.stride.signum())?;
        (self.reaches_limit(graph) && fits(graph, self.first, self.offset)).then(|| span.max(0) / self.stride.abs())
    }
}

fn fits(graph: &Graph, value: Value, addend: i64) -> bool {
    fold::range(graph, value).combine(Op::Add, Range { min: addend, max: addend }, graph[value].ty).is_some()
}

/// What must hold at `instruction` for the trip to go on.
fn test_to_go_on(graph: &Graph, region: Region, block: Block, instruction: Value) -> Option<Test> {
    let test = graph.test_of(instruction)?;
    match graph[instruction].op {
        Op::Guard(..) => Some(test),
        Op::Branch(_) => match [0, 1].map(|way| region.contains(graph[block].succs[way].to)) {
            [true, false] => Some(test),
            [false, true] => Some(test.negated()),
            _ => None,
        },
        _ => None,
    }
}

/// What each trip adds to a phi of the header, if that is the same value along every back edge.
pub(super) fn stride(graph: &Graph, region: Region, phi: Value) -> Option<Value> {
    if graph[phi].op != Op::Phi || graph[phi].block != region.header.into() {
        return None;
    }
    let mut strides = region.latches().iter().map(|&latch| {
        let next = graph.args(phi)[graph.pred_index(latch, region.header)];
        match (graph[next].op, graph.args(next)) {
            (Op::Add, &[a, b]) if a == phi || b == phi => Some(if a == phi { b } else { a }),
            _ => None,
        }
    });
    let stride = strides.next()??;
    (strides.all(|other| other == Some(stride)) && region.is_invariant(graph, stride)).then_some(stride)
}

fn constant_stride(graph: &Graph, region: Region, phi: Value) -> Option<i64> {
    graph.as_const(stride(graph, region, phi)?)
}
