//! Which loops may be vectorized, whatever the processor can do.

use rustc_hash::FxHashMap;

use crate::ir::{Access, Alias, Effects, Graph, Op, Order, Type, Value};
use crate::passes::loops::counted::{self, Counted};
use crate::passes::loops::{Region, linear};

const MAX_INSTRUCTIONS: usize = 80;

/// What a phi of the header does.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Moves by this invariant on each trip.
    Induction(Value),
    /// Gathers values with an operation whose order does not matter.
    Reduction(Op),
    /// Adds up this float. Each addition rounds, so the lanes must take turns.
    OrderedSum(Value),
}

#[derive(Clone, Copy)]
pub(super) struct Carried {
    pub phi: Value,
    pub next: Value,
    pub role: Role,
}

/// A load or store that moves by one element on each trip.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub instruction: Value,
    pub access: Access,
    /// An array and an index, or else no array and an address outside the heap.
    pub base: Option<Value>,
    pub index: Value,
    pub stored: Option<Value>,
    is_backward: bool,
}

impl Element {
    pub fn bytes(&self) -> u8 {
        self.access.kind.size() as u8
    }

    /// How far the index moves in so many trips.
    pub fn span(&self, trips: u8) -> i64 {
        i64::from(trips) * if self.base.is_some() { 1 } else { i64::from(self.bytes()) }
    }
}

pub(super) struct Plan<'a> {
    pub region: Region<'a>,
    pub counted: Counted,
    /// In the order of the header's phis.
    pub carried: Vec<Carried>,
    /// In the order of a trip.
    pub elements: Vec<Element>,
    pub poll: Option<Value>,
    /// For each value that holds part of a reduction, its phi.
    pub partial: FxHashMap<Value, Value>,
}

impl<'a> Plan<'a> {
    pub fn new(graph: &Graph, region: Region<'a>) -> Option<Plan<'a>> {
        let blocks = region.blocks();
        let size: usize = blocks.iter().map(|&block| graph[block].body.len()).sum();
        let is_straight =
            blocks[1..].iter().all(|&block| graph[block].preds.len() == 1 && graph[block].phis.is_empty());
        if size > MAX_INSTRUCTIONS || !is_straight || region.latches().len() > 1 || graph[region.header].preds.len() > 2
        {
            return None;
        }
        let counted = Counted::find_fixed(graph, region)?;
        let mut plan =
            Plan { region, counted, carried: vec![], elements: vec![], poll: None, partial: FxHashMap::default() };
        let is_reduction = |&&phi: &&Value| counted::stride(graph, region, phi).is_none() || graph[phi].ty.is_float();
        plan.partial.extend(graph[region.header].phis.iter().filter(is_reduction).map(|&phi| (phi, phi)));
        let mut gathers = FxHashMap::default();
        for &value in blocks.iter().flat_map(|&block| &graph[block].body) {
            match graph[value].op {
                Op::Anchor | Op::Jump => {}
                // The scalar loop, which follows, keeps it alive.
                Op::KeepAlive if region.is_invariant(graph, graph.args(value)[0]) => {}
                _ if value == counted.exit => {}
                Op::Poll => plan.poll = Some(value),
                Op::Load(access) | Op::Store(access) => plan.elements.push(plan.element(graph, value, access)?),
                Op::Guard(..) => return None,
                op if op.has(Effects::NUMBERED) => plan.follow_reduction(graph, value, &mut gathers)?,
                _ => return None,
            }
        }
        for &phi in &graph[region.header].phis {
            let next = graph.args(phi)[graph.pred_index(region.latches()[0], region.header)];
            let role = match (plan.partial.get(&next), gathers.get(&phi), graph.args(next)) {
                _ if !plan.partial.contains_key(&phi) => Role::Induction(counted::stride(graph, region, phi)?),
                (owner, ..) if owner != Some(&phi) => return None,
                (_, Some(Op::Add), args) if graph[phi].ty.is_float() => match (graph[next].op, args) {
                    (Op::Add, &[sum, term] | &[term, sum]) if sum == phi => Role::OrderedSum(term),
                    _ => return None,
                },
                (_, op, _) => Role::Reduction(*op?),
            };
            plan.carried.push(Carried { phi, next, role });
        }
        // A strip's poll knows only what the next trip starts with.
        let is_known = |value| region.is_invariant(graph, value) || plan.carried.iter().any(|one| one.next == value);
        let state = plan.poll.and_then(|poll| graph[poll].state.expand());
        let can_poll = state.is_none_or(|state| graph.state_values(state).all(is_known));
        (can_poll && !plan.elements.is_empty()).then_some(plan)
    }

    fn element(&self, graph: &Graph, instruction: Value, access: Access) -> Option<Element> {
        let (address, stored) = graph.args(instruction).split_at(access.address_args());
        let (base, index) = match (access.alias, address) {
            (Alias::Element(_), &[base, index]) if access.kind.size() == 1 << access.scale => (Some(base), index),
            (Alias::Raw(None), &[address]) if access.offset == 0 => (None, address),
            _ => return None,
        };
        let region = self.region;
        let step = linear::is_linear(graph, region, index).then(|| linear::constant_step(graph, region, index))??;
        let is_backward = step < 0 && base.is_some();
        let element = Element { instruction, access, base, index, stored: stored.first().copied(), is_backward };
        // The counter stays short of its limit on the trips that vectors make.
        let never_wraps = |int: Value| int == self.counted.counter && self.counted.offset == 0;
        (access.order == Order::Plain
            && !access.kind.is_reference()
            && base.is_none_or(|base| region.is_invariant(graph, base) && graph[index].ty == Type::Int)
            && step == if is_backward { -1 } else { element.span(1) }
            && linear::widened(graph, region, index).into_iter().all(never_wraps)
            && element.stored.is_none_or(|stored| !self.partial.contains_key(&stored))
            && self.elements.iter().all(|other| {
                let is_alike = (other.bytes(), other.access.offset) == (element.bytes(), access.offset);
                other.is_backward == is_backward && (is_alike || other.access.alias != access.alias)
            }))
        .then_some(element)
    }

    /// Fails unless `value` leaves reductions alone, or just gathers something else into one. Then each lane can have a
    /// share of its own.
    fn follow_reduction(&mut self, graph: &Graph, value: Value, gathers: &mut FxHashMap<Value, Op>) -> Option<()> {
        let args = graph.args(value);
        let owner = |index: usize| args.get(index).and_then(|arg| self.partial.get(arg)).copied();
        let (phi, op) = match (graph[value].op, [0, 1, 2, 3].map(owner)) {
            (_, [None, None, None, None]) => return Some(()),
            (Op::Select(_), [None, None, Some(yes), Some(no)]) if yes == no => (yes, None),
            (Op::Mul, _) if graph[value].ty.is_float() => return None,
            (Op::Sub, [Some(phi), None, ..]) => (phi, Some(Op::Add)),
            (
                op @ (Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Min | Op::Max),
                [Some(phi), None, ..] | [None, Some(phi), ..],
            ) => (phi, Some(op)),
            _ => return None,
        };
        self.partial.insert(value, phi);
        op.is_none_or(|op| *gathers.entry(phi).or_insert(op) == op).then_some(())
    }

    /// Whether the loop goes down its arrays. A kernel always goes up, so it then makes a strip's trips in reverse.
    pub fn is_backward(&self) -> bool {
        self.elements[0].is_backward
    }

    /// The pairs of accesses whose order matters if they meet. A forward loop's vectors keep it unless the later one
    /// in a trip is ahead of the earlier by less than a vector; a backward loop's, only if they meet in one trip.
    pub fn conflicts(&self) -> impl Iterator<Item = (Element, Element)> + '_ {
        let pairs = (0..self.elements.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        pairs.map(|(earlier, later)| (self.elements[earlier], self.elements[later])).filter(|(one, other)| {
            one.access.alias == other.access.alias && one.index != other.index && one.stored.or(other.stored).is_some()
        })
    }

    pub fn always_overlaps(&self, graph: &Graph, lanes: u8) -> bool {
        self.conflicts().any(|(earlier, later)| {
            let [(one, from), (other, to)] = [earlier, later].map(|element| graph.split_offset(element.index));
            let lead = to.wrapping_sub(from);
            let is_harmful = if self.is_backward() { lead != 0 } else { (1..earlier.span(lanes)).contains(&lead) };
            earlier.base == later.base && one == other && is_harmful
        })
    }
}
