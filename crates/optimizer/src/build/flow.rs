//! Positions in the graph under construction, and how they fork and join.

use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use dewar_classfile::{Code, Kind};
use smallvec::{SmallVec, smallvec};

use super::knowledge::{Decision, Reason};
use super::memory::Memory;
use super::{Builder, Step, Stop, survives};
use crate::fold::Test;
use crate::ir::{Block, Facts, Op, Type, Value};

/// A block that has no terminator yet, and the innermost Java frame at its end.
#[derive(Clone)]
pub struct Flow {
    pub block: Block,
    /// Locals, then the operand stack. The second slot of a `long` or `double` is empty.
    pub slots: SmallVec<[PackedOption<Value>; 16]>,
    /// The first free slot.
    pub top: usize,
    pub monitors: SmallVec<[Value; 2]>,
    pub memory: Memory,
}

/// One way in which an instruction may finish.
pub struct Path {
    pub flow: Flow,
    pub result: Option<Value>,
}

pub const BAD_FRAME: Stop = Stop::Bail("inconsistent frame");
pub const UNBALANCED: Stop = Stop::Bail("unbalanced locking");

impl Flow {
    pub fn new(block: Block, code: &Code) -> Flow {
        let slots = smallvec![None.into(); usize::from(code.max_locals) + usize::from(code.max_stack)];
        Flow { block, slots, top: code.max_locals.into(), monitors: SmallVec::new(), memory: Memory::default() }
    }

    pub fn local(&self, slot: usize) -> Step<Value> {
        self.slots.get(slot).and_then(|value| value.expand()).ok_or(BAD_FRAME)
    }

    pub fn pop(&mut self, kind: Kind) -> Step<Value> {
        self.top = self.top.checked_sub(kind.slots()).ok_or(BAD_FRAME)?;
        self.local(self.top)
    }

    pub fn push(&mut self, kind: Kind, value: Value) -> Step<()> {
        self.top += kind.slots();
        self.set(self.top - kind.slots(), kind, value)
    }

    pub fn set(&mut self, slot: usize, kind: Kind, value: Value) -> Step<()> {
        let (first, rest) =
            self.slots.get_mut(slot..slot + kind.slots()).and_then(<[_]>::split_first_mut).ok_or(BAD_FRAME)?;
        *first = value.into();
        rest.fill(None.into());
        Ok(())
    }
}

impl Builder<'_> {
    /// Takes the current flow away, to be resumed or joined later.
    pub(super) fn suspend(&mut self) -> Flow {
        let (slots, monitors) = Default::default();
        let nowhere = Flow { block: Block::reserved_value(), slots, top: 0, monitors, memory: Memory::default() };
        std::mem::replace(&mut self.flow, nowhere)
    }

    pub(super) fn finish_path(&mut self, paths: &mut Vec<Path>, result: Option<Value>) -> Step<()> {
        paths.push(Path { flow: self.suspend(), result });
        Err(Stop::Dead)
    }

    pub(super) fn resume(&mut self, flow: Flow) {
        self.known.enter(flow.block);
        self.flow = flow;
    }

    pub(super) fn frequency(&self) -> f32 {
        self.graph[self.flow.block].frequency
    }

    pub(super) fn new_block(&mut self, dominator: Block, frequency: f32) -> Block {
        let block = self.graph.add_block(frequency);
        self.known.add_block(block, dominator);
        block
    }

    /// A new successor for the current block, whose terminator is in place.
    pub(super) fn successor(&mut self, probability: f32) -> Block {
        let block = self.new_block(self.flow.block, self.frequency() * probability);
        self.graph.add_edge(self.flow.block, block, probability);
        block
    }

    pub(super) fn jump(&mut self, from: Block, to: Block) {
        self.graph.append(from, Op::Jump, Type::Void, &[]);
        self.graph.add_edge(from, to, 1.0);
    }

    /// Ends the flow with a terminator that has no successor.
    pub(super) fn terminate<T>(&mut self, op: Op, args: &[Value]) -> Step<T> {
        self.append(op, Type::Void, args);
        Err(Stop::Dead)
    }

    /// Runs `leave`, which must end its flow, where `test` holds, and goes on where it does not.
    pub(super) fn leave_if(
        &mut self,
        test: Test,
        probability: f32,
        leave: impl FnOnce(&mut Self) -> Step<()>,
    ) -> Step<()> {
        let test = match self.decide(test) {
            Decision::Known(true, _) => return leave(self),
            Decision::Known(false, _) => return Ok(()),
            Decision::Open(test) => test,
        };
        self.append(Op::Branch(test.cond), Type::Void, &[test.a, test.b]);
        let (yes, no) = (self.successor(probability), self.successor(1.0 - probability));
        let rest = Flow { block: no, ..self.flow.clone() };
        self.flow.block = yes;
        self.known.enter(yes);
        self.learn_test(test, Reason::of_block(yes));
        survives(leave(self))?;
        self.resume(rest);
        self.learn_test(test.negated(), Reason::of_block(no));
        Ok(())
    }

    /// An `if` expression.
    pub(super) fn choose(
        &mut self,
        test: Test,
        probability: f32,
        yes: impl FnOnce(&mut Self) -> Step<Option<Value>>,
        no: impl FnOnce(&mut Self) -> Step<Option<Value>>,
    ) -> Step<Option<Value>> {
        let mut paths = Vec::new();
        let rest =
            self.leave_if(test, probability, |this| yes(this).and_then(|value| this.finish_path(&mut paths, value)));
        survives(rest.and_then(|()| no(self)).and_then(|value| self.finish_path(&mut paths, value)))?;
        self.join(paths)
    }

    /// Joins paths that differ in their results only.
    pub(super) fn join(&mut self, paths: Vec<Path>) -> Step<Option<Value>> {
        let results: Option<SmallVec<[Value; 4]>> = paths.iter().map(|path| path.result).collect();
        let flows: Vec<Flow> = paths.into_iter().map(|path| path.flow).collect();
        match results {
            Some(results) if flows.len() == 1 => self.meet(flows).map(|()| Some(results[0])),
            Some(results) if !flows.is_empty() => {
                let mut facts = [None];
                for (flow, &result) in flows.iter().zip(&results) {
                    self.gather_facts(flow.block, [result].into_iter(), &mut facts);
                }
                self.meet(flows)?;
                self.merged_value(&results, facts[0]).map(Some)
            }
            _ => self.meet(flows).map(|()| None),
        }
    }

    /// Joins the flows that arrive at a block of the outline.
    pub(super) fn merge(&mut self, span: Block, flows: Vec<Flow>) -> Step<()> {
        if flows.len() == 1 {
            return self.meet(flows);
        }
        if flows.iter().any(|flow| flow.top != flows[0].top) {
            return Err(BAD_FRAME);
        }
        let is_defined = |slot: usize| flows.iter().all(|flow| flow.slots[slot].is_some());
        let is_live = |slot: usize| self.scope.is_live(span, self.scope.outline.spans[span].start, slot);
        let live: SmallVec<[usize; 16]> = (0..flows[0].top).filter(|&slot| is_live(slot) && is_defined(slot)).collect();
        let mut facts: SmallVec<[_; 16]> = smallvec![None; live.len()];
        for flow in &flows {
            self.gather_facts(flow.block, live.iter().filter_map(|&slot| flow.slots[slot].expand()), &mut facts);
        }
        let inputs: SmallVec<[Value; 64]> =
            live.iter().flat_map(|&slot| flows.iter().filter_map(move |flow| flow.slots[slot].expand())).collect();
        let count = flows.len();
        self.meet(flows)?;
        self.flow.slots.fill(None.into());
        for ((&slot, inputs), facts) in live.iter().zip(inputs.chunks(count)).zip(facts) {
            self.flow.slots[slot] = self.merged_value(inputs, facts)?.into();
        }
        Ok(())
    }

    /// Goes on in a block that all of `flows` jump to, with the first one's slots.
    pub(super) fn meet(&mut self, flows: Vec<Flow>) -> Step<()> {
        let mut flows = flows.into_iter();
        let mut merged = flows.next().ok_or(Stop::Dead)?;
        if flows.len() > 0 {
            let blocks = || [merged.block].into_iter().chain(flows.as_slice().iter().map(|flow| flow.block));
            let dominator = self.known.common_dominator(blocks());
            let block = self.new_block(dominator, blocks().map(|block| self.graph[block].frequency).sum());
            blocks().for_each(|from| self.jump(from, block));
            merged.block = block;
        }
        for flow in flows {
            if flow.monitors != merged.monitors {
                return Err(UNBALANCED);
            }
            merged.memory.intersect(&flow.memory);
        }
        self.resume(merged);
        Ok(())
    }

    /// Widens each of `common` to cover what is known of its value at the end of `block`.
    fn gather_facts(&mut self, block: Block, values: impl Iterator<Item = Value>, common: &mut [Option<Widened>]) {
        self.known.enter(block);
        for (value, common) in values.zip(common).filter(|&(value, _)| self.graph[value].ty == Type::Ref) {
            let next = Widened { facts: self.facts(value), is_null: self.graph.as_const(value).is_some() };
            *common = Some(common.map_or(next, |so_far| self.widen(so_far, next)));
        }
    }

    fn widen(&self, one: Widened, other: Widened) -> Widened {
        let (a, b) = (one.facts, other.facts);
        let facts = match (one.is_null, other.is_null) {
            (true, _) => b,
            (_, true) => a,
            _ if a.class == b.class => Facts { exact: a.exact && b.exact, ..a },
            _ => Facts { class: a.class.zip(b.class).and_then(|(a, b)| self.common_class(a, b)), ..Facts::default() },
        };
        Widened { facts: Facts { non_null: a.non_null && b.non_null, ..facts }, is_null: one.is_null && other.is_null }
    }

    /// What the predecessors' `inputs` become in the current block.
    fn merged_value(&mut self, inputs: &[Value], common: Option<Widened>) -> Step<Value> {
        let (first, block) = (inputs[0], self.flow.block);
        let facts = common.map(|common| common.facts).unwrap_or_default();
        if inputs.iter().all(|&input| input == first) {
            if common.is_some() && facts != self.facts(first) {
                self.known.learn(first, facts, Reason::of_block(block));
            }
            return Ok(first);
        }
        let ty = self.graph[first].ty;
        if inputs.iter().any(|&input| self.graph[input].ty != ty) {
            return Err(BAD_FRAME);
        }
        self.flow.memory.share(inputs);
        let phi = self.graph.append(block, Op::Phi, ty, inputs);
        self.graph[phi].facts = facts;
        Ok(phi)
    }
}

/// Facts about several references at once. Null belongs to every class.
#[derive(Clone, Copy)]
struct Widened {
    facts: Facts,
    is_null: bool,
}
