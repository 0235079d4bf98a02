//! Unrolls, unswitches and flattens small counted loops.
//!
//! The copies go in front of the loop, which stays to run the trips that are left. A main loop makes several trips
//! for one test and one poll, as long as it is sure that all of them would pass the test. A loop of a few known trips
//! is copied once for each. Either way only the original leads on to the code after it, whose uses stay as they are.
//! So a copy that comes to another exit hands its trip over to the original, which starts that trip again.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::counted::Counted;
use super::{Region, polls};
use crate::fold::Range;
use crate::ir::{Block, Cond, Edge, Effects, Graph, Op, StateId, Type, Value};
use crate::passes::Unit;
use crate::passes::edit::{Cursor, copy_state};

/// The most instructions in all the copies of one loop, and of all loops.
const MAX_UNROLLED_SIZE: usize = 72;
const MAX_TOTAL_SIZE: usize = 600;
const MAX_FACTOR: usize = 4;
/// For a loop that holds one monitor in each trip, and will hold it across the copies.
const MAX_LOCKING_FACTOR: usize = 8;
/// Below this many trips of the main loop, its extra exit costs more than it saves.
const MIN_MAIN_TRIPS: f32 = 6.0;
const MIN_UNSWITCHED_TRIPS: f32 = 24.0;
/// A loop that runs less often for each run of the method is not worth the code.
const MIN_FREQUENCY: f32 = 2.0;

type Values = SmallVec<[Value; 8]>;
/// A block with no terminator yet, from which the original loop is to go on with these values of its phis.
type Handover = (Block, Values);

/// Gives main loops to the loops that make many trips.
pub(in crate::passes) fn run(unit: &mut Unit) -> bool {
    copy_loops(unit, |graph, candidate| candidate.unroll(graph))
}

/// Gives a loop with an invariant branch a main loop for each outcome. The clean-up then folds their branches.
pub(in crate::passes) fn unswitch(unit: &mut Unit) -> bool {
    copy_loops(unit, |graph, candidate| candidate.unswitch(graph))
}

/// Replaces the loops of a few known trips with straight code.
pub(in crate::passes) fn flatten(unit: &mut Unit) -> bool {
    copy_loops(unit, |graph, candidate| candidate.flatten(graph))
}

/// `copy` gives the number of copies that it has made, if it has changed the loop.
fn copy_loops(unit: &mut Unit, copy: fn(&mut Graph, &Candidate) -> Option<usize>) -> bool {
    let shape = unit.shape();
    let graph = &mut *unit.graph;
    let regions = shape.loops.loops.keys().filter_map(|id| Region::new(graph, &shape, id));
    let mut candidates: Vec<Candidate> = regions.filter_map(|region| Candidate::new(graph, region)).collect();
    let frequency = |candidate: &Candidate| graph[candidate.region.header].frequency;
    candidates.sort_by(|one, other| frequency(other).total_cmp(&frequency(one)));
    let mut total = 0;
    for candidate in &candidates {
        if total < MAX_TOTAL_SIZE {
            total += copy(graph, candidate).map_or(0, |copies| candidate.size * copies.max(1));
        }
    }
    if total > 0 {
        graph.remove_unreachable_blocks();
        unit.edges_changed();
    }
    total > 0
}

struct Candidate<'a> {
    region: Region<'a>,
    counted: Counted,
    /// Instructions that make code.
    size: usize,
    has_side_exits: bool,
    /// It calls, allocates or locks different objects, beside which a test and a poll cost nothing.
    is_heavy: bool,
    locks_same_object: bool,
}

impl<'a> Candidate<'a> {
    fn new(graph: &Graph, region: Region<'a>) -> Option<Self> {
        if !region.is_innermost() || region.latches().len() > 1 || graph[region.header].frequency < MIN_FREQUENCY {
            return None;
        }
        let counted = Counted::find_fixed(graph, region)?;
        let mut this =
            Candidate { region, counted, size: 0, has_side_exits: false, is_heavy: false, locks_same_object: false };
        // Blocks are in reverse postorder, so this covers all that may run before in the same trip.
        let mut has_had_effect = false;
        for &block in region.blocks() {
            for &value in &graph[block].body {
                let op = graph[value].op;
                match op {
                    Op::Anchor | Op::Jump | Op::Poll => continue,
                    Op::Switch(_) | Op::Catch => return None,
                    Op::Guard(..) | Op::Branch(_) => {}
                    _ => has_had_effect |= op.has(Effects::REQUIRED),
                }
                if op == Op::Lock && region.is_invariant(graph, graph.args(value)[0]) {
                    this.locks_same_object = true;
                } else {
                    this.is_heavy |= op.has(Effects::SAFEPOINT) || matches!(op, Op::CallLeaf(_) | Op::CallRoutine(_));
                }
                this.size += 1;
            }
            if graph.successors(block).any(|to| !region.contains(to)) && graph.terminator(block) != counted.exit {
                // The original could not start such a trip again.
                if has_had_effect {
                    return None;
                }
                this.has_side_exits = true;
            }
        }
        Some(this)
    }

    fn flatten(&self, graph: &mut Graph) -> Option<usize> {
        let Candidate { region, counted, size, .. } = *self;
        let is_known = [counted.first, counted.limit].iter().all(|&end| graph.as_const(end).is_some());
        let (exit, leaving) = counted.exit_edge(graph, region).filter(|_| is_known && !self.has_side_exits)?;
        let trips = counted.max_trips(graph).filter(|&trips| trips <= (MAX_UNROLLED_SIZE / size) as i64)?;
        let (mut values, mut block) = (region.first_values(graph), region.divert(graph));
        for _ in 0..trips {
            (block, values) = Copier::new(graph, self, false, &mut Vec::new()).copy_trip(block, &values);
        }
        region.enter_from(graph, block, &values);
        graph[counted.exit].op = Op::Jump;
        graph.set_args(counted.exit, &[]);
        graph[exit].succs.remove(1 - leaving);
        graph[exit].succs[0].probability = 1.0;
        Some(trips as usize)
    }

    fn unroll(&self, graph: &mut Graph) -> Option<usize> {
        let trips = self.region.runs(graph, self.region.header);
        let max_factor = if self.locks_same_object { MAX_LOCKING_FACTOR } else { MAX_FACTOR };
        let most = (MAX_UNROLLED_SIZE / self.size).min(max_factor).min((trips / MIN_MAIN_TRIPS) as usize);
        if most < 2 || self.is_heavy {
            return None;
        }
        let factor = 1 << most.ilog2();
        let (limit, mut handovers) = (self.main_limit(graph, factor), Vec::new());
        let header = self.region.divert(graph);
        self.add_main_loop(graph, header, limit, factor, &mut handovers);
        self.hand_over(graph, &handovers, factor);
        Some(factor)
    }

    fn unswitch(&self, graph: &mut Graph) -> Option<usize> {
        let region = self.region;
        if self.is_heavy
            || self.locks_same_object
            || 2 * self.size > MAX_UNROLLED_SIZE
            || region.runs(graph, region.header) < MIN_UNSWITCHED_TRIPS
        {
            return None;
        }
        let (block, test) = region.blocks().iter().find_map(|&block| {
            let test = graph.test_of(graph.terminator(block)).filter(|_| region.is_on_every_trip(block))?;
            (region.is_invariant(graph, test.a) && region.is_invariant(graph, test.b)).then_some((block, test))
        })?;
        let (limit, mut handovers) = (self.main_limit(graph, 1), Vec::new());
        let fork = region.divert(graph);
        graph.append(fork, Op::Branch(test.cond), Type::Void, &[test.a, test.b]);
        for edge in graph[block].succs.clone() {
            let (preheader, header) = (graph.add_block(0.0), graph.add_block(0.0));
            graph.add_edge(fork, preheader, edge.probability);
            graph.append(preheader, Op::Jump, Type::Void, &[]);
            graph.add_edge(preheader, header, 1.0);
            self.add_main_loop(graph, header, limit, 1, &mut handovers);
        }
        self.hand_over(graph, &handovers, 1);
        Some(2)
    }

    /// Builds it from `header`, an empty block that has been entered.
    fn add_main_loop(
        &self,
        graph: &mut Graph,
        header: Block,
        limit: Value,
        factor: usize,
        handovers: &mut Vec<Handover>,
    ) {
        let Candidate { region, counted, .. } = *self;
        let (firsts, trips) = (region.first_values(graph), region.runs(graph, region.header));
        let mut phis = Values::new();
        let mut counter = counted.counter;
        for (position, &first) in firsts.iter().enumerate() {
            let original = graph[region.header].phis[position];
            let phi = graph.append(header, Op::Phi, graph[original].ty, &[first]);
            (graph[phi].facts, graph[phi].is_natural) = (graph[original].facts, graph[original].is_natural);
            counter = if original == counted.counter { phi } else { counter };
            phis.push(phi);
        }
        let offset = graph.constant(graph[counter].ty, counted.offset);
        let tested = graph.append(header, Op::Add, graph[counter].ty, &[counter, offset]);
        graph.append(
            header,
            Op::Branch(if counted.stride > 0 { Cond::Lt } else { Cond::Gt }),
            Type::Void,
            &[tested, limit],
        );
        let (mut block, rest, leaves) = (graph.add_block(0.0), graph.add_block(0.0), factor as f32 / trips);
        graph.add_edge(header, block, 1.0 - leaves);
        graph.add_edge(header, rest, leaves);

        handovers.push((rest, phis.clone()));
        let mut values = phis.clone();
        for copy in 1..=factor {
            (block, values) = Copier::new(graph, self, copy == factor, handovers).copy_trip(block, &values);
        }
        graph.append(block, Op::Jump, Type::Void, &[]);
        graph.add_edge(block, header, 1.0);
        phis.iter().zip(values).for_each(|(&phi, value)| graph.push_arg(phi, value));
    }

    /// Joins the ways out of the main loop, and goes on to the original.
    fn hand_over(&self, graph: &mut Graph, handovers: &[Handover], factor: usize) {
        let merge = graph.add_block(0.0);
        for &(block, _) in handovers {
            graph.append(block, Op::Jump, Type::Void, &[]);
            graph.add_edge(block, merge, 1.0);
        }
        let mut firsts = Values::new();
        for position in 0..graph[self.region.header].phis.len() {
            let inputs: Values = handovers.iter().map(|(_, values)| values[position]).collect();
            firsts.push(graph.append(merge, Op::Phi, graph[inputs[0]].ty, &inputs));
        }
        self.region.enter_from(graph, merge, &firsts);
        if self.counted.reaches_limit(graph) && !self.has_side_exits {
            polls::remove(graph, self.region);
        }
        self.counted.expect_trips(graph, self.region, factor as f32 / 2.0);
    }

    /// What the tested value must be strictly short of, for `factor` trips in a row to pass. It never wraps.
    fn main_limit(&self, graph: &mut Graph, factor: usize) -> Value {
        let Counted { stride, limit, is_inclusive, .. } = self.counted;
        let margin = stride * (factor as i64 - 1) - stride.signum() * i64::from(is_inclusive && factor > 1);
        let all = Range::of_kind(graph[limit].ty.kind());
        let (clamp, end) = if stride > 0 { (Op::Max, all.min) } else { (Op::Min, all.max) };
        let mut out = Cursor::at_end(graph, self.region.preheader);
        let clamped = out.with_constant(clamp, limit, end + margin);
        out.with_constant(Op::Sub, clamped, margin)
    }
}

/// Copies one trip that is known to pass the loop's test.
struct Copier<'a> {
    graph: &'a mut Graph,
    region: Region<'a>,
    exit: Value,
    keeps_polls: bool,
    handovers: &'a mut Vec<Handover>,
    values: FxHashMap<Value, Value>,
    states: FxHashMap<StateId, StateId>,
}

impl<'a> Copier<'a> {
    fn new(
        graph: &'a mut Graph,
        candidate: &Candidate<'a>,
        keeps_polls: bool,
        handovers: &'a mut Vec<Handover>,
    ) -> Self {
        let (region, exit) = (candidate.region, candidate.counted.exit);
        Copier {
            graph,
            region,
            exit,
            keeps_polls,
            handovers,
            values: FxHashMap::default(),
            states: FxHashMap::default(),
        }
    }

    /// Goes on in `start` with these values of the header's phis. Gives the block in which the trip ends, which has no
    /// terminator yet, and the values for the next trip.
    fn copy_trip(mut self, start: Block, incoming: &[Value]) -> (Block, Values) {
        let (region, header, latch) = (self.region, self.region.header, self.region.latches()[0]);
        self.values.extend(self.graph[header].phis.iter().copied().zip(incoming.iter().copied()));
        let copies: Vec<Block> = region
            .blocks()
            .iter()
            .map(|&block| if block == header { start } else { self.graph.add_block(0.0) })
            .collect();
        let copy_of =
            |block: Block| region.blocks().iter().position(|&other| other == block).map(|index| copies[index]);
        for (&block, &copy) in region.blocks().iter().zip(&copies) {
            let data = self.graph[block].clone();
            if block != header {
                self.graph[copy].preds = data.preds.iter().filter_map(|&pred| copy_of(pred)).collect();
                data.phis.iter().for_each(|&phi| self.copy_instruction(phi, copy));
            }
            let body = if block == latch { &data.body[..data.body.len() - 1] } else { &data.body };
            body.iter().for_each(|&value| self.copy_instruction(value, copy));
            for edge in data.succs.iter().filter(|_| block != latch) {
                match copy_of(edge.to) {
                    Some(to) => self.graph[copy].succs.push(Edge { to, ..*edge }),
                    None if data.body.last() == Some(&self.exit) => {}
                    None => {
                        let outside = self.graph.add_block(0.0);
                        self.graph.add_edge(copy, outside, edge.probability);
                        self.handovers.push((outside, incoming.into()));
                    }
                }
            }
            if let [only] = &mut self.graph[copy].succs[..] {
                only.probability = 1.0;
            }
        }
        let index = self.graph.pred_index(latch, header);
        let next = self.graph[header].phis.iter().map(|&phi| self.mapped(self.graph.args(phi)[index])).collect();
        (copy_of(latch).expect("the latch is in the loop"), next)
    }

    fn mapped(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    fn copy_instruction(&mut self, value: Value, block: Block) {
        let node = self.graph[value];
        let copy = match node.op {
            Op::Poll if !self.keeps_polls => return,
            Op::Branch(_) if value == self.exit => self.graph.append(block, Op::Jump, Type::Void, &[]),
            Op::Guard(..) if value == self.exit => self.graph.append(block, Op::Anchor, Type::Void, &[]),
            op => {
                let args: Values = self.graph.args(value).iter().map(|&arg| self.mapped(arg)).collect();
                let pins = node.pins.map(|pin| self.mapped(pin));
                let state =
                    node.state.map(|state| copy_state(self.graph, state, &self.values, &mut self.states)).into();
                let copy = self.graph.append(block, op, node.ty, &args);
                let new = &mut self.graph[copy];
                (new.throws, new.facts, new.pins, new.state) = (node.throws, node.facts, pins, state);
                copy
            }
        };
        self.values.insert(value, copy);
        self.graph.copies.iter_mut().for_each(|copies| copies.push((copy, value)));
    }
}
