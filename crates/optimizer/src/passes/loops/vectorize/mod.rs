//! Auto-vectorization of counted loops that have one path and no checks left.
//!
//! A [kernel](crate::ir::Kernel) in front of the loop makes as many whole vectors of trips as are sure to pass the
//! loop's test, in strips with a poll after each. The loop stays for the rest, and makes all the trips if arrays turn
//! out to overlap so that vectors would change the order of a store and another access.
//!
//! ```text
//! plan        which loops qualify: their inductions, reductions and accesses
//! translate   a trip's values as vectors
//! recipes     Java's operations in SSE2 and AVX2 instructions
//! registers   the kernel's own register allocation
//! ```

mod plan;
mod recipes;
mod registers;
mod translate;

use dewar_x64::{FloatUnit, VectorUnit};
use rustc_hash::FxHashMap;

use super::{Region, linear};
use crate::fold::Emit;
use crate::ir::{Block, Cond, Graph, Op, Type, Value};
use crate::passes::Unit;
use crate::passes::edit::{Cursor, copy_state};
use plan::{Plan, Role};
use translate::{Argument, Translation};

/// The most trips between two polls. A multiple of every number of lanes.
const STRIP_TRIPS: i64 = 1 << 14;
/// A loop that is expected to fill fewer vectors is faster as it is.
const MIN_VECTORS: f32 = 2.0;
const MIN_TRIPS: f32 = 8.0;

type Values = FxHashMap<Value, Value>;

pub(in crate::passes) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let (graph, cpu) = (&mut *unit.graph, unit.host.cpu());
    let vector_unit = if cpu.avx && cpu.avx2 { VectorUnit::Avx2 } else { VectorUnit::Sse2 };
    let mut changed = false;
    for id in shape.loops.loops.keys() {
        let Some(region) = Region::new(graph, &shape, id) else { continue };
        let trips = region.runs(graph, region.header);
        if trips < MIN_TRIPS || cpu.float_unit != FloatUnit::Sse2 && has_floats(graph, region) {
            continue;
        }
        let Some(plan) = Plan::new(graph, region) else { continue };
        let translation = Translation::new(graph, &plan, vector_unit, trips / MIN_VECTORS);
        if let Some(translation) = translation.filter(|found| !plan.always_overlaps(graph, found.kernel.lanes)) {
            add_strip_loop(graph, &plan, translation, trips);
            changed = true;
        }
    }
    if changed {
        unit.edges_changed();
    }
    changed
}

fn has_floats(graph: &Graph, region: Region) -> bool {
    let values = region.blocks().iter().flat_map(|&block| graph.instructions(block));
    values.flat_map(|value| graph.args(value)).any(|&arg| graph[arg].ty.is_float())
}

fn add_strip_loop(graph: &mut Graph, plan: &Plan, translation: Translation, trips: f32) {
    let (region, lanes) = (plan.region, translation.kernel.lanes);
    let originals = graph[region.header].phis.clone();
    let firsts = region.first_values(graph);
    let at_first = originals.iter().copied().zip(firsts.iter().copied()).collect();
    let total = vector_trips(&mut Cursor::at_end(graph, region.preheader), plan, &at_first, lanes);

    let header = region.divert(graph);
    let mut current = Values::default();
    for (&original, &first) in originals.iter().zip(&firsts) {
        let phi = graph.append(header, Op::Phi, graph[original].ty, &[first]);
        graph[phi].is_natural = graph[original].is_natural;
        current.insert(original, phi);
    }
    let (remaining, none) = (graph.append(header, Op::Phi, Type::Long, &[total]), graph.long(0));
    graph.append(header, Op::Branch(Cond::Gt), Type::Void, &[remaining, none]);
    let (strip, rest, strips) = (graph.add_block(0.0), graph.add_block(0.0), 1.0 + trips / STRIP_TRIPS as f32);
    graph.add_edge(header, strip, strips / (strips + 1.0));
    graph.add_edge(header, rest, 1.0 / (strips + 1.0));
    graph.append(strip, Op::Jump, Type::Void, &[]);
    graph.add_edge(strip, header, 1.0);
    fill_strip(graph, plan, translation, strip, &current, remaining);

    let phis: Vec<Value> = originals.iter().map(|original| current[original]).collect();
    region.enter_from(graph, rest, &phis);
    plan.counted.expect_trips(graph, region, f32::from(lanes) / 2.0);
}

/// How many trips the kernel is to make in all. As a `Long`, so that no counter can make it overflow.
fn vector_trips(out: &mut Cursor, plan: &Plan, at_first: &Values, lanes: u8) -> Value {
    let passing = plan.counted.passes(out);
    let mut total = out.with_constant(Op::And, passing, -i64::from(lanes));
    let none = out.graph.long(0);
    for (earlier, later) in plan.conflicts() {
        let [from, to] = [earlier, later].map(|access| linear::value_at(out, plan.region, access.index, at_first));
        let lead = out.binary(Op::Sub, to, from);
        // As unsigned numbers, the gaps below `widest` are harmful. The window of -1 holds every lead but 0.
        let gap = out.with_constant(Op::Add, lead, -1);
        let widest = if plan.is_backward() { -1 } else { earlier.span(lanes) - 1 };
        if out.graph.as_const(gap).is_none_or(|gap| (gap as u64) < widest as u64) {
            let window = out.graph.constant(out.graph[gap].ty, widest);
            let if_same = out.emit(Op::Select(Cond::Below), Type::Long, &[gap, window, none, total]);
            total = match [earlier, later].map(|access| access.base.map(|base| out.graph.object_of(base))) {
                [Some(one), Some(other)] => out.emit(Op::Select(Cond::Eq), Type::Long, &[one, other, if_same, total]),
                _ => if_same,
            };
        }
    }
    total
}

fn fill_strip(graph: &mut Graph, plan: &Plan, found: Translation, block: Block, current: &Values, remaining: Value) {
    let out = &mut Cursor::at_end(graph, block);
    let count = out.with_constant(Op::Min, remaining, STRIP_TRIPS);
    let mut args = vec![count];
    for argument in found.arguments {
        args.push(match argument {
            Argument::Scalar(value) => current.get(&value).copied().unwrap_or(value),
            Argument::Address(element) => {
                let mut index = linear::value_at(out, plan.region, element.index, current);
                if plan.is_backward() {
                    let trips = out.emit(Op::Convert, Type::Int, &[count]);
                    let after_strip = out.binary(Op::Sub, index, trips);
                    index = out.with_constant(Op::Add, after_strip, 1);
                }
                element.base.map_or(index, |base| place(out, Op::AddressOf(element.access), Type::Long, &[base, index]))
            }
        });
    }
    let kernel = out.graph.kernels.push(found.kernel);
    place(out, Op::Kernel(kernel), Type::Void, &args);
    let reductions = plan.carried.iter().filter(|carried| !matches!(carried.role, Role::Induction(_)));
    let results: Vec<Value> =
        reductions.map(|carried| place(out, Op::KernelResult, out.graph[carried.phi].ty, &[])).collect();

    let (mut results, mut after) = (results.into_iter(), Values::default());
    for carried in &plan.carried {
        let (phi, mut result) = (current[&carried.phi], || results.next().expect("each reduction has a result"));
        let next = match carried.role {
            Role::Induction(stride) => {
                let is_long = out.graph[phi].ty == Type::Long;
                let trips = if is_long { count } else { out.emit(Op::Convert, Type::Int, &[count]) };
                let travel = out.binary(Op::Mul, trips, stride);
                out.binary(Op::Add, phi, travel)
            }
            Role::Reduction(op) => out.binary(op, phi, result()),
            Role::OrderedSum(_) => result(),
        };
        out.graph.push_arg(phi, next);
        after.insert(carried.next, next);
    }
    let left = out.binary(Op::Sub, remaining, count);
    out.graph.push_arg(remaining, left);
    if let Some(original) = plan.poll {
        let state = out.graph[original].state.map(|state| copy_state(out.graph, state, &after, &mut <_>::default()));
        let poll = place(out, Op::Poll, Type::Void, &[]);
        (out.graph[poll].state, out.graph[poll].throws) = (state.into(), out.graph[original].throws);
    }
}

fn place(out: &mut Cursor, op: Op, ty: Type, args: &[Value]) -> Value {
    let value = out.graph.add(op, ty, args);
    out.place(value);
    value
}
