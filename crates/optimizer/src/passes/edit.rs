//! Small queries and edits that several passes share.

use dewar_classfile::Kind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::BlockOrder;
use crate::fold::{self, Emit, Test};
use crate::ir::{Access, Block, BlockData, Graph, Op, StateEntry, StateId, Type, Value, VirtualField};

impl Graph {
    /// The test in a branch, guard or select.
    pub(super) fn test_of(&self, value: Value) -> Option<Test> {
        match (self[value].op, self.args(value)) {
            (Op::Branch(cond) | Op::Guard(cond, _) | Op::Select(cond), &[a, b, ..]) => Some(Test::new(cond, a, b)),
            _ => None,
        }
    }

    pub(super) fn set_test(&mut self, value: Value, test: Test) {
        if let Op::Branch(cond) | Op::Guard(cond, _) | Op::Select(cond) = &mut self[value].op {
            *cond = test.cond;
            self.args_mut(value)[..2].copy_from_slice(&[test.a, test.b]);
        }
    }

    /// What holds in a block that only a branch leads to.
    pub(super) fn test_entering(&self, block: Block) -> Option<Test> {
        let &[pred] = &self[block].preds[..] else { return None };
        let test = self.test_of(self.terminator(pred))?;
        Some(if self[pred].succs[0].to == block { test } else { test.negated() })
    }

    /// An integer as some value, or none, plus a constant.
    pub(super) fn split_offset(&self, value: Value) -> (Option<Value>, i64) {
        match (self[value].op, self.args(value)) {
            (Op::Const(bits), _) => (None, bits),
            (Op::Add, &[base, addend]) => self.as_const(addend).map_or((Some(value), 0), |bits| (Some(base), bits)),
            _ => (Some(value), 0),
        }
    }

    /// Empties the blocks that the entry does not reach, and drops their edges. A pass that cuts edges ends with this.
    pub(super) fn remove_unreachable_blocks(&mut self) {
        let order = BlockOrder::new(self);
        for block in self.blocks.keys() {
            if !order.is_reachable(block) {
                self[block] = BlockData::default();
                continue;
            }
            for index in (0..self[block].preds.len()).rev() {
                if !order.is_reachable(self[block].preds[index]) {
                    self.remove_pred(block, index);
                }
            }
        }
    }

    /// The state in which predicates at the end of a preheader deoptimize, if the loop may have some.
    pub(super) fn entry_state(&self, preheader: Block) -> Option<StateId> {
        let &[.., entry, _] = &self[preheader].body[..] else { return None };
        self[entry].state.expand().filter(|_| self[entry].op == Op::LoopEntry)
    }

    /// Turns a guard into an anchor, which goes on standing for it in pins.
    pub(super) fn disarm(&mut self, guard: Value) {
        (self[guard].op, self[guard].state) = (Op::Anchor, None.into());
        self.set_args(guard, &[]);
    }
}

/// What a load of this kind does to the `Int` that was stored.
pub(super) fn narrowing(kind: Kind) -> Option<Op> {
    matches!(kind, Kind::Byte | Kind::Char | Kind::Short).then_some(Op::Narrow(kind))
}

/// A state that holds the mapped `values` in place of the originals. `copies` lets copies share their callers.
pub(super) fn copy_state(
    graph: &mut Graph,
    state: StateId,
    values: &FxHashMap<Value, Value>,
    copies: &mut FxHashMap<StateId, StateId>,
) -> StateId {
    if let Some(&copy) = copies.get(&state) {
        return copy;
    }
    let caller = graph[state].caller.map(|caller| copy_state(graph, caller, values, copies));
    let mapped = |value| values.get(&value).copied().unwrap_or(value);
    let entries: SmallVec<[StateEntry; 16]> =
        graph.entries(state).iter().map(|entry| StateEntry { value: mapped(entry.value), ..*entry }).collect();
    let fields = graph.virtual_fields(state).iter();
    let fields: Vec<_> = fields.map(|field| VirtualField { value: mapped(field.value), ..*field }).collect();
    let copy = graph.add_state(graph[state].method, graph[state].bci, caller, entries);
    graph.set_virtual_fields(copy, fields);
    copies.insert(state, copy);
    copy
}

/// Emits folded instructions one after the other, in the middle of a block.
pub(super) struct Cursor<'a> {
    pub graph: &'a mut Graph,
    block: Block,
    position: usize,
}

impl<'a> Cursor<'a> {
    /// Before the block's terminator, and before its [`Op::LoopEntry`] if it has one.
    pub fn at_end(graph: &'a mut Graph, block: Block) -> Self {
        let ending = 1 + usize::from(graph.entry_state(block).is_some());
        Cursor { position: graph[block].body.len() - ending, graph, block }
    }

    /// Lists an instruction that no block lists.
    pub fn place(&mut self, value: Value) {
        self.graph.insert(self.block, self.position, value);
        self.position += 1;
    }

    /// A load with no index, which relies on everything before it.
    pub fn load_here(&mut self, access: Access, ty: Type, base: Value) -> Value {
        let (anchor, load) =
            (self.graph.add(Op::Anchor, Type::Void, &[]), self.graph.add(Op::Load(access), ty, &[base]));
        self.graph[load].pins.bounds = anchor.into();
        [anchor, load].into_iter().for_each(|value| self.place(value));
        load
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.emit(op, self.graph[a].ty, &[a, b])
    }

    pub fn with_constant(&mut self, op: Op, a: Value, bits: i64) -> Value {
        let b = self.graph.constant(self.graph[a].ty, bits);
        self.binary(op, a, b)
    }

    pub fn widen(&mut self, integer: Value) -> Value {
        if self.graph[integer].ty == Type::Long { integer } else { self.emit(Op::Convert, Type::Long, &[integer]) }
    }
}

impl Emit for Cursor<'_> {
    fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        fold::simplify(self, op, ty, args).unwrap_or_else(|| {
            let value = self.graph.add(op, ty, args);
            self.place(value);
            value
        })
    }
}
