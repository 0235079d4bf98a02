//! One walk down the dominator tree that folds and numbers values, reuses loads, and drops the tests whose outcome
//! follows from earlier ones. Each of these feeds the others. The name `loads` switches the reuse of loads off, and
//! `conditions` the use of earlier tests.

mod conditions;
mod facts;
mod memory;
mod prover;

use std::collections::hash_map::Entry;
use std::mem::take;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use dewar_host::{Host, Symbol, TrapReason};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(super) use self::conditions::follows;
use self::conditions::{Conditions, Reason};
use self::memory::Memory;
use super::edit::narrowing;
use super::{Shape, Unit};
use crate::fold::{self, Emit, Expression, Outcome};
use crate::ir::{Access, Alias, Block, Edge, Effects, Graph, Op, Order, Throws, Type, Value};

/// Each is compared with all before it.
const MAX_PHIS_COMPARED: usize = 24;

struct Walk<'a> {
    graph: &'a mut Graph,
    host: &'a dyn Host,
    shape: &'a Shape,
    /// The current block, whose body is listed afresh as the walk goes.
    block: Block,
    expressions: FxHashMap<Expression, Value>,
    conditions: Conditions,
    memory: Option<Memory>,
    is_dead: SecondaryMap<Block, bool>,
    /// For a block that has been walked, an anchor after all its guards.
    last_anchors: SecondaryMap<Block, PackedOption<Value>>,
    awaits_hoisting: bool,
    has_replaced: bool,
    has_cut_edges: bool,
}

pub(super) fn run(unit: &mut Unit) -> bool {
    let shape = unit.shape();
    let mut walk = Walk {
        block: unit.graph.entry,
        expressions: FxHashMap::with_capacity_and_hasher(unit.graph.nodes.len() / 4, Default::default()),
        conditions: Conditions::new(unit.graph, &shape, unit.options.is_enabled("conditions")),
        memory: unit.options.is_enabled("loads").then(|| Memory::new(unit.graph, &shape)),
        graph: unit.graph,
        host: unit.host,
        shape: &shape,
        is_dead: SecondaryMap::new(),
        last_anchors: SecondaryMap::new(),
        awaits_hoisting: unit.awaits_hoisting,
        has_replaced: false,
        has_cut_edges: false,
    };
    shape.dominators.preorder.iter().for_each(|&block| walk.visit_block(block));
    if let Some(memory) = &mut walk.memory {
        memory.finish(walk.graph, &shape);
    }
    shape.order.blocks.iter().for_each(|&block| walk.number_phis(block));
    let Walk { has_replaced, has_cut_edges, .. } = walk;
    if has_cut_edges {
        unit.graph.remove_unreachable_blocks();
        unit.edges_changed();
    }
    if has_replaced {
        unit.graph.apply_replacements();
    }
    has_cut_edges
}

impl Emit for Walk<'_> {
    fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        fold::simplify(self, op, ty, args).unwrap_or_else(|| {
            self.numbered(Expression::new(op, ty, args), |graph, block| graph.append(block, op, ty, args))
        })
    }
}

impl Walk<'_> {
    fn visit_block(&mut self, block: Block) {
        let dominators = &self.shape.dominators;
        self.block = block;
        let is_cut_off = |parent: Block| {
            self.is_dead[parent] || self.graph[block].preds.iter().all(|&pred| dominators.dominates(block, pred))
        };
        if dominators.parent(block).is_some_and(is_cut_off) {
            self.is_dead[block] = true;
            return self.cut_edges(None);
        }
        for index in 0..self.graph[block].phis.len() {
            self.visit_phi(self.graph[block].phis[index]);
        }
        self.conditions.enter(self.graph, self.shape, block);
        if let Some(memory) = &mut self.memory {
            memory.enter(self.graph, self.shape, block);
        }
        for value in take(&mut self.graph[block].body) {
            self.graph.resolve_args(value);
            match self.visit(value) {
                Some(other) => self.replace(value, other),
                None => self.graph[block].body.push(value),
            }
            if matches!(self.graph[value].op, Op::Deoptimize(_)) {
                break;
            }
        }
        if let Some(memory) = &mut self.memory {
            memory.leave(block);
        }
    }

    fn replace(&mut self, old: Value, new: Value) {
        self.graph.replace(old, new);
        self.has_replaced = true;
    }

    fn visit_phi(&mut self, phi: Value) {
        self.graph.resolve_args(phi);
        let graph = &*self.graph;
        let mut inputs = graph.args(phi).iter().copied().filter(|&arg| arg != phi);
        // In a cycle that has been cut off from the entry, a phi's only input may be computed from the phi.
        let is_above = |home: Block| self.shape.order.number(home) < self.shape.order.number(self.block);
        let sole = inputs.next().filter(|&first| inputs.all(|arg| arg == first));
        if let Some(sole) = sole.filter(|&sole| graph[sole].block.expand().is_none_or(is_above)) {
            self.replace(phi, sole);
        }
    }

    /// Once the walk has seen every argument, and has added its own phis.
    fn number_phis(&mut self, block: Block) {
        for position in 1..self.graph[block].phis.len().min(MAX_PHIS_COMPARED) {
            let (graph, phis) = (&*self.graph, &self.graph[block].phis);
            let inputs = |phi: Value| graph.args(phi).iter().map(|&arg| graph.resolve(arg));
            let (phi, stays) = (phis[position], |phi: Value| graph.resolve(phi) == phi && !self.is_dead[block]);
            let twin = phis[..position].iter().find(|&&other| stays(other) && inputs(other).eq(inputs(phi)));
            if let Some(&twin) = twin.filter(|_| stays(phi)) {
                self.replace(phi, twin);
            }
        }
    }

    /// What replaces the instruction, unless it stays.
    fn visit(&mut self, value: Value) -> Option<Value> {
        match self.graph[value].op {
            Op::Guard(_, reason) => self.visit_guard(value, reason),
            Op::Branch(_) => {
                if let Some((holds, _)) = self.decide(value) {
                    self.jump_to(value, usize::from(!holds));
                }
                None
            }
            Op::Switch(table) => {
                let key = self.graph.as_const(self.graph.args(value)[0])?;
                let case = self.graph.switches[table].cases.iter().find(|case| i64::from(case.0) == key);
                self.jump_to(value, case.map_or(0, |case| case.1 as usize));
                None
            }
            Op::Select(_) => match self.decide(value) {
                Some((holds, _)) => Some(self.graph.args(value)[if holds { 2 } else { 3 }]),
                None => self.visit_pure(value),
            },
            Op::Load(access) if access.order == Order::Plain => self.visit_load(value, access),
            op if op.has(Effects::NUMBERED) => self.visit_pure(value),
            _ => {
                self.memory.as_mut()?.pass(self.graph, value);
                None
            }
        }
    }

    fn visit_pure(&mut self, value: Value) -> Option<Value> {
        let (op, ty) = (self.graph[value].op, self.graph[value].ty);
        let args = SmallVec::<[Value; 4]>::from_slice(self.graph.args(value));
        fold::simplify(self, op, ty, &args).or_else(|| self.by_quotient(op, ty, &args)).or_else(|| self.twin(value))
    }

    /// A remainder takes no second division where its quotient is known.
    fn by_quotient(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let division = match op {
            Op::Rem => Op::Div,
            Op::UnsignedRem => Op::UnsignedDiv,
            _ => return None,
        };
        let quotient = *self.expressions.get(&Expression::new(division, ty, args))?;
        self.graph[quotient].block.expand().filter(|&home| self.shape.dominators.dominates(home, self.block))?;
        let whole = self.emit(Op::Mul, ty, &[quotient, args[1]]);
        Some(self.emit(Op::Sub, ty, &[args[0], whole]))
    }

    fn twin(&mut self, value: Value) -> Option<Value> {
        let expression = Expression::new(self.graph[value].op, self.graph[value].ty, self.graph.args(value));
        Some(self.numbered(expression, |_, _| value)).filter(|&twin| twin != value)
    }

    /// A dominating twin of `expression`, or else what `make` gives for the current block.
    fn numbered(&mut self, expression: Expression, make: impl FnOnce(&mut Graph, Block) -> Value) -> Value {
        let is_above = |home: Block| self.shape.dominators.dominates(home, self.block);
        match self.expressions.entry(expression) {
            Entry::Occupied(twin) if self.graph[*twin.get()].block.expand().is_some_and(is_above) => *twin.get(),
            entry => *entry.insert_entry(make(self.graph, self.block)).get(),
        }
    }

    fn visit_load(&mut self, load: Value, access: Access) -> Option<Value> {
        if let Some(known) = self.unchanging(self.graph.args(load)[0], access, self.graph[load].ty) {
            return Some(known);
        }
        // An exact class says all that a test could, and the load may then move wherever its base keeps that fact.
        if self.graph[self.graph.object_of(self.graph.args(load)[0])].facts.exact {
            self.graph[load].pins.class = None.into();
        }
        if access.alias.is_immutable() {
            return self.twin(load);
        }
        let known = self.memory.as_mut()?.load(self.graph, load, access)?;
        Some(if self.graph[known].op == Op::Load(access) { known } else { self.narrowed(known, access) })
    }

    /// What a load gives after `stored` was stored. A `boolean` is masked before it is stored.
    fn narrowed(&mut self, stored: Value, access: Access) -> Value {
        match narrowing(access.kind) {
            Some(op) => self.emit(op, Type::Int, &[stored]),
            None => stored,
        }
    }

    /// The result of a load that follows from its base alone.
    fn unchanging(&mut self, base: Value, access: Access, ty: Type) -> Option<Value> {
        let (graph, host) = (&mut *self.graph, self.host);
        match (access.alias, graph[base].op) {
            (Alias::Class, _) if graph[base].facts.exact => Some(graph.symbol(Symbol::Class(graph[base].facts.class?))),
            (Alias::Class, Op::NewArray(_)) => Some(graph.args(base)[0]),
            (Alias::Length, Op::NewArray(_)) => Some(graph.args(base)[1]),
            (Alias::Length, Op::Object(array)) => Some(graph.int(host.array_length(array)?)),
            (Alias::Field(field), Op::Object(object)) => {
                // On a path that is never taken, the object may lack the field.
                let has_field = host.is_subtype(host.class_of(object), host.field(field).holder);
                let value = has_field.then(|| host.constant_field(Some(object), field))??;
                Some(fold::constant(graph, host, value)).filter(|&value| graph[value].ty == ty)
            }
            _ => None,
        }
    }

    /// The outcome of the test in a branch, guard or select. If there is none, puts the test in canonical form.
    fn decide(&mut self, value: Value) -> Option<(bool, Reason)> {
        let written = self.graph.test_of(value).expect("the instruction holds a test");
        let (holds, reason) = match fold::condition(self.graph, self.host, written) {
            // A constant record no longer names the object whose facts gave it, and those may rest on any test above.
            Outcome::Known(holds) if self.graph[written.a].ty == Type::Record => (holds, Reason::Above(self.block)),
            Outcome::Known(holds) => (holds, Reason::Above(self.graph.entry)),
            Outcome::Open(test) => {
                self.graph.set_test(value, test);
                self.conditions.decide(self.graph, self.host, test)?
            }
        };
        // What is known of an argument may be lost when it is replaced, so it counts only from its definition on.
        let Reason::Above(block) = reason else { return Some((holds, reason)) };
        let homes = [written.a, written.b].into_iter().filter_map(|arg| self.graph[arg].block.expand());
        let deepest = homes.chain([block]).max_by_key(|&block| self.shape.order.number(block));
        Some((holds, Reason::Above(deepest?)))
    }

    fn visit_guard(&mut self, guard: Value, trap: TrapReason) -> Option<Value> {
        match self.decide(guard) {
            Some((true, Reason::Guard(earlier))) => return Some(earlier),
            Some((true, Reason::Above(block))) if !self.may_leave_loop(guard, block) => {
                return Some(self.anchor_after(block));
            }
            Some((false, _)) => {
                self.graph[guard].op = Op::Deoptimize(trap);
                self.graph.set_args(guard, &[]);
                self.cut_edges(None);
            }
            _ => {
                let test = self.graph.test_of(guard)?;
                self.conditions.learn(self.graph, test, self.block, Some(guard));
            }
        }
        None
    }

    /// Whether a range check could take its load out of the current loop, in which an anchor in `block` would hold it.
    fn may_leave_loop(&self, guard: Value, block: Block) -> bool {
        let loops = &self.shape.loops;
        let is_check = matches!(self.graph[guard].op, Op::Guard(_, TrapReason::RangeCheck));
        let index_home = self.graph[self.graph.args(guard)[0]].block.expand();
        let traps_it = |id| loops.contains(id, block) && index_home.is_none_or(|home| !loops.contains(id, home));
        self.awaits_hoisting && is_check && loops.innermost(self.block).is_some_and(traps_it)
    }

    /// An anchor that dominates the current position, and follows every guard of `block` that does.
    fn anchor_after(&mut self, block: Block) -> Value {
        let graph = &mut *self.graph;
        if block == self.block {
            return graph.append(block, Op::Anchor, Type::Void, &[]);
        }
        self.last_anchors[block].expand().unwrap_or_else(|| {
            let ends_block = |&&value: &&Value| {
                let node = &graph[value];
                node.op.has(Effects::TERMINATOR) || node.op == Op::LoopEntry || node.throws == Throws::Land
            };
            let ending = graph[block].body.iter().rev().take(2).take_while(ends_block).count();
            let anchor = graph.add(Op::Anchor, Type::Void, &[]);
            graph.insert(block, graph[block].body.len() - ending, anchor);
            self.last_anchors[block] = anchor.into();
            anchor
        })
    }

    fn jump_to(&mut self, terminator: Value, successor: usize) {
        self.graph[terminator].op = Op::Jump;
        self.graph.set_args(terminator, &[]);
        self.cut_edges(Some(self.graph[self.block].succs[successor].to));
    }

    /// Removes the current block's edges, but for the one to `kept`.
    fn cut_edges(&mut self, kept: Option<Block>) {
        self.has_cut_edges = true;
        for Edge { to, .. } in take(&mut self.graph[self.block].succs) {
            if Some(to) == kept {
                self.graph[self.block].succs = smallvec![Edge { to, probability: 1.0 }];
            } else {
                self.graph.remove_pred(to, self.graph.pred_index(self.block, to));
            }
        }
    }
}
