//! The walk over a method's blocks: branches, switches, loops and returns.

use dewar_classfile::{Condition, Instruction, Kind, Operands, Switch};
use dewar_host::TrapReason;
use smallvec::SmallVec;

use super::flow::{BAD_FRAME, Flow, Path, UNBALANCED};
use super::knowledge::Decision;
use super::memory::Memory;
use super::outline::{Header, instruction_at};
use super::profile::{self, Odds};
use super::scope::OpenLoop;
use super::{Builder, MAX_NODES, Step, Stop, survives};
use crate::fold::Test;
use crate::ir::{Block, Cond, Op, SwitchTable, Type, Value};

impl Builder<'_> {
    /// Walks the current scope from the current flow, until no flow is left.
    pub(super) fn walk(&mut self) -> Step<()> {
        survives(self.arrive(self.scope.span))?;
        while let Some(waiting) = self.scope.pending.get_mut(self.scope.next_pending) {
            let (flows, span) = (std::mem::take(waiting), self.scope.outline.order.blocks[self.scope.next_pending]);
            self.scope.next_pending += 1;
            if !flows.is_empty() {
                survives(self.walk_block(span, flows))?;
            }
        }
        Ok(())
    }

    fn walk_block(&mut self, span: Block, flows: Vec<Flow>) -> Step<()> {
        if self.graph.nodes.len() > MAX_NODES {
            return Err(Stop::Bail("too many nodes"));
        }
        let outline = self.scope.outline.clone();
        self.trace_bytecode(outline.spans[span].start);
        self.merge(span, flows)?;
        (self.scope.span, self.scope.next_bci) = (span, outline.spans[span].start);
        if let Some(header) = &outline.spans[span].header {
            self.open_loop(span, header);
        }
        while self.scope.next_bci <= outline.spans[span].last {
            let (instruction, next) = instruction_at(&self.scope.code, self.scope.next_bci)?;
            self.scope.bci = std::mem::replace(&mut self.scope.next_bci, next);
            (self.scope.top_before, self.scope.state) = (self.flow.top, None);
            self.trace_bytecode(self.scope.bci);
            self.execute(instruction)?;
            self.trace_result(&instruction);
        }
        self.go_to(self.scope.next_bci)
    }

    fn open_loop(&mut self, span: Block, header: &Header) {
        let bci = self.scope.outline.spans[span].start;
        if header.stored.is_some() && self.may_trap_at(bci, TrapReason::LoopPredicate) {
            let state = self.state_entering(span);
            self.append_with_state(Op::LoopEntry, Type::Void, &[], state);
        }
        // A cycle with several entries may be reached from anywhere in the method.
        let dominator = if header.stored.is_some() { self.flow.block } else { self.scope.start };
        let block = self.new_block(dominator, (self.frequency() * header.trips).min(f32::MAX.sqrt()));
        self.jump(self.flow.block, block);
        (self.flow.block, self.flow.memory) = (block, Memory::default());
        self.known.enter(block);
        self.peak_frequency = self.peak_frequency.max(self.frequency());

        let mut slots = SmallVec::new();
        for slot in 0..self.flow.top {
            let may_change = slot >= self.scope.locals() || header.stored.as_ref().is_none_or(|set| set.contains(slot));
            let value = self.flow.slots[slot].expand().filter(|_| self.scope.is_live(span, bci, slot));
            self.flow.slots[slot] = value.into();
            if let Some(value) = value.filter(|_| may_change) {
                let phi = self.graph.append(block, Op::Phi, self.graph[value].ty, &[value]);
                self.known.loop_phis.insert(phi);
                self.flow.slots[slot] = phi.into();
                slots.push(slot);
            }
        }
        self.scope.loops.insert(span, OpenLoop { block, slots, monitors: self.flow.monitors.clone() });
    }

    fn close_loop(&mut self, span: Block) -> Step<()> {
        let state = self.state_entering(span);
        self.safepoint(Op::Poll, Type::Void, &[], state, span);
        let OpenLoop { block, ref slots, ref monitors } = self.scope.loops[&span];
        if *monitors != self.flow.monitors {
            return Err(UNBALANCED);
        }
        for (index, &slot) in slots.iter().enumerate() {
            let (phi, value) = (self.graph[block].phis[index], self.flow.local(slot)?);
            if self.graph[phi].ty != self.graph[value].ty {
                return Err(BAD_FRAME);
            }
            self.graph.push_arg(phi, value);
        }
        self.jump(self.flow.block, block);
        Err(Stop::Dead)
    }

    /// Hands the flow to the successor that starts at `bci`.
    pub(super) fn go_to(&mut self, bci: u16) -> Step<()> {
        // Returning without a merge keeps the paths apart for the caller's branch on the result.
        if !self.callers.is_empty()
            && let (Instruction::Return(kind), _) = instruction_at(&self.scope.code, bci)?
        {
            return self.leave_method(kind);
        }
        self.arrive(self.scope.outline.target(self.scope.span, bci))
    }

    fn arrive(&mut self, span: Block) -> Step<()> {
        if self.scope.loops.contains_key(&span) {
            return self.close_loop(span);
        }
        // Only a cycle whose first entry was never reached leads to an earlier block, and then some are walked twice.
        let (number, flow) = (self.scope.outline.order.number(span), self.suspend());
        self.scope.pending[number].push(flow);
        self.scope.next_pending = self.scope.next_pending.min(number);
        Err(Stop::Dead)
    }

    /// The block at `target`, if the edge to it is to be a trap. Trapping there, and not at the branch, spares the
    /// state the branch's operands and the locals that only the other way needs.
    fn pruned(&self, target: u16, odds: Odds) -> Option<Block> {
        (odds.is_never_taken && self.may_trap_at(target, TrapReason::Unreached))
            .then(|| self.scope.outline.target(self.scope.span, target))
    }

    fn pop_test(&mut self, condition: Condition, operands: Operands) -> Step<Test> {
        let cond = [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Ge, Cond::Gt, Cond::Le][condition as usize];
        let last = self.flow.pop(Kind::Int)?;
        Ok(match operands {
            Operands::IntAndZero | Operands::ReferenceAndNull => self.zero_test(cond, last),
            Operands::Ints | Operands::References => Test::new(cond, self.flow.pop(Kind::Int)?, last),
        })
    }

    pub(super) fn branch(&mut self, condition: Condition, operands: Operands, target: u16) -> Step<()> {
        let (test, next) = (self.pop_test(condition, operands)?, self.scope.next_bci);
        if let Decision::Known(holds, _) = self.decide(test) {
            return self.go_to(if holds { target } else { next });
        }
        let [taken, not_taken] = profile::branch(self.host, self.scope.method, self.scope.bci);
        for (holds, likely, unlikely, odds) in [(test.negated(), next, target, taken), (test, target, next, not_taken)]
        {
            if let Some(span) = self.pruned(unlikely, odds) {
                self.guard_in(holds, TrapReason::Unreached, |this| this.state_entering(span))?;
                return self.go_to(likely);
            }
        }
        self.leave_if(test.negated(), not_taken.probability, |this| this.go_to(next))?;
        self.go_to(target)
    }

    /// Finishes an instruction that has several paths, and pushes its result. Where the next instruction settles a
    /// path's way, that path takes it at once: it then keeps what it knows, and its result needs no phi.
    pub(super) fn finish_paths(&mut self, mut paths: Vec<Path>, kind: Kind) -> Step<()> {
        let bci = self.scope.next_bci;
        if paths.len() > 1 && bci <= self.scope.outline.spans[self.scope.span].last {
            let (next, after) = instruction_at(&self.scope.code, bci)?;
            let is_settled = |this: &Self, path: &Path| match next {
                Instruction::Return(_) => !this.callers.is_empty(),
                Instruction::If { operands: Operands::IntAndZero | Operands::ReferenceAndNull, .. } => {
                    kind != Kind::Void && path.result.is_some_and(|result| this.graph.as_const(result).is_some())
                }
                _ => false,
            };
            for Path { flow, result } in paths.extract_if(.., |path| is_settled(self, path)).collect::<Vec<_>>() {
                self.resume(flow);
                self.push_result(kind, result)?;
                survives(match next {
                    Instruction::If { condition, operands, target } => self
                        .pop_test(condition, operands)
                        .and_then(|test| self.thread(test, bci, [target as u16, after])),
                    _ => self.execute(next),
                })?;
            }
        }
        let result = self.join(paths)?;
        self.push_result(kind, result)
    }

    fn push_result(&mut self, kind: Kind, result: Option<Value>) -> Step<()> {
        if kind == Kind::Void { Ok(()) } else { self.flow.push(kind, result.ok_or(BAD_FRAME)?) }
    }

    /// Takes the branch at `bci`, whose test is on constants. `targets` are for taken and not taken.
    fn thread(&mut self, test: Test, bci: u16, targets: [u16; 2]) -> Step<()> {
        let way = usize::from(!matches!(self.decide(test), Decision::Known(true, _)));
        if let Some(span) = self.pruned(targets[way], profile::branch(self.host, self.scope.method, bci)[way]) {
            let state = self.state_entering(span);
            return self.deoptimize_in(TrapReason::Unreached, state);
        }
        self.go_to(targets[way])
    }

    pub(super) fn switch(&mut self, switch: &Switch) -> Step<()> {
        let key = self.flow.pop(Kind::Int)?;
        if let Some(key) = self.graph.as_const(key) {
            let case = switch.cases().find(|&(case, _)| i64::from(case) == key);
            return self.go_to(case.map_or(switch.default(), |(_, target)| target) as u16);
        }
        let edges = profile::switch(self.host, self.scope.method, self.scope.bci, switch);
        let may_trap = self.may_trap(TrapReason::Unreached);
        // Each successor's target, which is none for the trap that the unreached cases share.
        let mut successors: Vec<(Option<u16>, f32)> = Vec::new();
        let (mut numbers, mut trap) = (vec![None; edges.len()], None);
        let mut successor_for = |target: usize| {
            let edge = edges.partition_point(|&(bci, _)| usize::from(bci) < target);
            let is_pruned = may_trap && edges[edge].1.is_never_taken;
            *if is_pruned { &mut trap } else { &mut numbers[edge] }.get_or_insert_with(|| {
                successors.push(((!is_pruned).then_some(target as u16), edges[edge].1.probability));
                successors.len() as u32 - 1
            })
        };
        successor_for(switch.default());
        let cases =
            switch.cases().map(|(key, target)| (key, successor_for(target))).filter(|case| case.1 != 0).collect();

        let table = self.graph.switches.push(SwitchTable { cases });
        let blocks: Vec<Block> = if successors.len() == 1 {
            vec![self.flow.block]
        } else {
            self.append(Op::Switch(table), Type::Void, &[key]);
            let total: f32 = successors.iter().map(|&(_, probability)| probability).sum();
            successors.iter().map(|&(_, probability)| self.successor(probability / total)).collect()
        };
        let flow = self.suspend();
        for ((target, _), block) in successors.into_iter().zip(blocks) {
            self.resume(Flow { block, ..flow.clone() });
            survives(match target {
                Some(target) => self.go_to(target),
                None => self.deoptimize(TrapReason::Unreached),
            })?;
        }
        Err(Stop::Dead)
    }

    pub(super) fn return_from_subroutine(&mut self, local: u16) -> Step<()> {
        let address = self.graph.as_const(self.flow.local(local.into())?);
        let expected = self.scope.outline.spans[self.scope.span].return_address;
        self.go_to(expected.filter(|&bci| Some(bci.into()) == address).ok_or(Stop::Bail("unstructured subroutine"))?)
    }

    pub(super) fn leave_method(&mut self, kind: Kind) -> Step<()> {
        let mut result = (kind != Kind::Void).then(|| self.flow.pop(kind)).transpose()?;
        if kind == Kind::Int {
            result = result.map(|value| self.narrow(self.scope.info.descriptor.result().kind(), value));
        }
        if self.flow.monitors.len() != usize::from(self.scope.info.flags.is_synchronized()) {
            return Err(UNBALANCED);
        }
        if let Some(object) = self.flow.monitors.pop() {
            self.append(Op::Unlock, Type::Void, &[object]);
        }
        if self.callers.is_empty() {
            return self.terminate(Op::Return, result.as_slice());
        }
        let path = Path { flow: self.suspend(), result };
        self.scope.returns.push(path);
        Err(Stop::Dead)
    }
}
