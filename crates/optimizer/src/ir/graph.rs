//! The arenas, and the edits that keep them consistent.

use std::ops::{Index, IndexMut, Range};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityList, ListPool, PrimaryMap};
use dewar_host::{ClassId, MethodId, Symbol};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    Block, Facts, FrameState, Kernel, KernelId, Op, Pins, StateEntry, StateId, SwitchId, Throws, Type, Value,
    VirtualField,
};

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub throws: Throws,
    /// The block that lists it; none for a floating value.
    pub block: PackedOption<Block>,
    pub state: PackedOption<StateId>,
    pub pins: Pins,
    pub facts: Facts,
    /// An integer that is never negative, although its operation does not show it.
    pub is_natural: bool,
    args: EntityList<Value>,
    replacement: PackedOption<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub to: Block,
    /// A block's edges add up to 1.
    pub probability: f32,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub phis: SmallVec<[Value; 4]>,
    /// Ends with the terminator.
    pub body: SmallVec<[Value; 8]>,
    pub preds: SmallVec<[Block; 4]>,
    pub succs: SmallVec<[Edge; 2]>,
    /// Expected runs for each run of the entry block.
    pub frequency: f32,
}

#[derive(Clone, Debug, Default)]
pub struct SwitchTable {
    /// Ascending keys, each with an index into the block's successors.
    pub cases: Vec<(i32, u32)>,
}

/// One compilation's IR. Index it with a [`Value`], a [`Block`] or a [`StateId`].
#[derive(Clone)]
pub struct Graph {
    pub method: MethodId,
    pub osr_bci: Option<u16>,
    pub entry: Block,
    pub nodes: PrimaryMap<Value, Node>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub states: PrimaryMap<StateId, FrameState>,
    pub switches: PrimaryMap<SwitchId, SwitchTable>,
    pub kernels: PrimaryMap<KernelId, Kernel>,
    /// The driver copies this and the next into the compiled code.
    pub assumptions: Vec<dewar_host::Assumption>,
    pub bytecode_bytes: u32,
    /// Each copy that a pass has made, and its original. Kept only for a trace.
    pub copies: Option<Vec<(Value, Value)>>,
    state_entries: Vec<StateEntry>,
    virtual_fields: Vec<VirtualField>,
    lists: ListPool<Value>,
    constants: FxHashMap<(Op, Type), Value>,
}

macro_rules! index_by {
    ($($id:ty => $arena:ident: $item:ty,)*) => {$(
        impl Index<$id> for Graph {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$arena[id]
            }
        }

        impl IndexMut<$id> for Graph {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$arena[id]
            }
        }
    )*};
}

index_by! {
    Value => nodes: Node,
    Block => blocks: BlockData,
    StateId => states: FrameState,
}

/// Instructions.
impl Graph {
    /// A graph with an empty entry block.
    pub fn new(method: MethodId, osr_bci: Option<u16>) -> Graph {
        let mut blocks = PrimaryMap::new();
        let entry = blocks.push(BlockData { frequency: 1.0, ..BlockData::default() });
        Graph {
            method,
            osr_bci,
            entry,
            nodes: PrimaryMap::new(),
            blocks,
            states: PrimaryMap::new(),
            switches: PrimaryMap::new(),
            kernels: PrimaryMap::new(),
            assumptions: Vec::new(),
            bytecode_bytes: 0,
            copies: None,
            state_entries: Vec::new(),
            virtual_fields: Vec::new(),
            lists: ListPool::new(),
            constants: FxHashMap::default(),
        }
    }

    /// An instruction that no block lists yet.
    pub fn add(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.nodes.push(Node {
            op,
            ty,
            throws: Throws::Unwind,
            block: None.into(),
            state: None.into(),
            pins: Pins::default(),
            facts: Facts::default(),
            is_natural: false,
            args: EntityList::from_slice(args, &mut self.lists),
            replacement: None.into(),
        })
    }

    /// Adds a phi, or an instruction at the very end of the body.
    pub fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.add(op, ty, args);
        self[value].block = block.into();
        match op {
            Op::Phi => self[block].phis.push(value),
            _ => self[block].body.push(value),
        }
        value
    }

    /// Lists `value` in the body of `block` at `position`.
    pub fn insert(&mut self, block: Block, position: usize, value: Value) {
        self[value].block = block.into();
        self[block].body.insert(position, value);
    }

    /// The one value for a floating operation other than [`Op::Virtual`].
    pub fn floating(&mut self, op: Op, ty: Type) -> Value {
        if let Some(&value) = self.constants.get(&(op, ty)) {
            return value;
        }
        let value = self.add(op, ty, &[]);
        self[value].facts.non_null = matches!(op, Op::Object(_));
        self.constants.insert((op, ty), value);
        value
    }

    /// A number or null. Only the low 32 bits count for a 32-bit type.
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let bits = match ty {
            Type::Int => i64::from(bits as i32),
            Type::Float => i64::from(bits as u32),
            _ => bits,
        };
        self.floating(Op::Const(bits), ty)
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Type::Int, value.into())
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.constant(Type::Long, value)
    }

    pub fn null(&mut self) -> Value {
        self.constant(Type::Ref, 0)
    }

    pub fn symbol(&mut self, symbol: Symbol) -> Value {
        self.floating(Op::Symbol(symbol), Type::Record)
    }

    /// The payload of an [`Op::Const`].
    #[inline]
    pub fn as_const(&self, value: Value) -> Option<i64> {
        if let Op::Const(bits) = self[value].op { Some(bits) } else { None }
    }

    /// The class whose record a constant is.
    pub fn as_class(&self, value: Value) -> Option<ClassId> {
        if let Op::Symbol(Symbol::Class(class)) = self[value].op { Some(class) } else { None }
    }

    /// The reference behind an access's base, or else the base itself.
    pub fn object_of(&self, base: Value) -> Value {
        if self[base].op == Op::Decode { self.args(base)[0] } else { base }
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        self.nodes[value].args.as_slice(&self.lists)
    }

    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        self.nodes[value].args.as_mut_slice(&mut self.lists)
    }

    pub fn set_args(&mut self, value: Value, args: &[Value]) {
        self.nodes[value].args = EntityList::from_slice(args, &mut self.lists);
    }

    pub fn push_arg(&mut self, value: Value, arg: Value) {
        self.nodes[value].args.push(arg, &mut self.lists);
    }

    /// Records that every use of `old` is to become `new`, and that `old` is to leave its block.
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert_ne!(self.resolve(new), old);
        self[old].replacement = new.into();
    }

    /// What `value` has been replaced with, or else itself.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self[value].replacement.expand() {
            value = next;
        }
        value
    }

    /// Brings one instruction's arguments and pins up to date with the replacements so far.
    pub fn resolve_args(&mut self, value: Value) {
        for index in 0..self.args(value).len() {
            self.args_mut(value)[index] = self.resolve(self.args(value)[index]);
        }
        self[value].pins = self[value].pins.map(|pin| self.resolve(pin));
    }

    /// Carries out all recorded replacements, in time linear in the graph.
    pub fn apply_replacements(&mut self) {
        for block in self.blocks.keys() {
            let (nodes, data) = (&self.nodes, &mut self.blocks[block]);
            data.phis.retain(|value| nodes[*value].replacement.is_none());
            data.body.retain(|value| nodes[*value].replacement.is_none());
            for index in 0..self[block].phis.len() {
                self.resolve_args(self[block].phis[index]);
            }
            for index in 0..self[block].body.len() {
                self.resolve_args(self[block].body[index]);
            }
        }
        for index in 0..self.state_entries.len() {
            self.state_entries[index].value = self.resolve(self.state_entries[index].value);
        }
        for index in 0..self.virtual_fields.len() {
            let field = self.virtual_fields[index];
            let (object, value) = (self.resolve(field.object), self.resolve(field.value));
            self.virtual_fields[index] = VirtualField { object, value, ..field };
        }
    }
}

/// Blocks and edges.
impl Graph {
    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() })
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self[block].body.last().expect("a block ends with a terminator")
    }

    pub fn successors(&self, block: Block) -> impl ExactSizeIterator<Item = Block> + DoubleEndedIterator + '_ {
        self[block].succs.iter().map(|edge| edge.to)
    }

    /// The phis, then the body.
    pub fn instructions(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + '_ {
        self[block].phis.iter().chain(&self[block].body).copied()
    }

    pub fn edge_frequency(&self, from: Block, to: Block) -> f32 {
        let edge = self[from].succs.iter().find(|edge| edge.to == to);
        self[from].frequency * edge.map_or(0.0, |edge| edge.probability)
    }

    /// Which phi argument of `to` comes from `from`.
    pub fn pred_index(&self, from: Block, to: Block) -> usize {
        self[to].preds.iter().position(|&pred| pred == from).expect("an edge is listed at both ends")
    }

    /// The caller gives each phi of `to` its new argument.
    pub fn add_edge(&mut self, from: Block, to: Block, probability: f32) {
        self[from].succs.push(Edge { to, probability });
        self[to].preds.push(from);
    }

    /// Drops predecessor `index` of `block`, and its phi arguments. The last predecessor takes its place. The caller
    /// sees to the other end of the edge.
    pub fn remove_pred(&mut self, block: Block, index: usize) {
        self[block].preds.swap_remove(index);
        for &phi in &self.blocks[block].phis {
            self.nodes[phi].args.swap_remove(index, &mut self.lists);
        }
    }

    /// Puts a new block on the edge to successor `index` of `from`.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let Edge { to, probability } = self[from].succs[index];
        let middle = self.add_block(self[from].frequency * probability);
        self.append(middle, Op::Jump, Type::Void, &[]);
        self[middle].preds.push(from);
        self[middle].succs = smallvec![Edge { to, probability: 1.0 }];
        self[from].succs[index].to = middle;
        let pred = self.pred_index(from, to);
        self[to].preds[pred] = middle;
        middle
    }

    /// Afterwards, a block with several predecessors is entered only by jumps. The graph starts out that way.
    pub fn split_critical_edges(&mut self) {
        for block in self.blocks.keys() {
            for index in 0..self[block].succs.len() {
                if self[block].succs.len() > 1 && self[self[block].succs[index].to].preds.len() > 1 {
                    self.split_edge(block, index);
                }
            }
        }
    }
}

fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Range<u32> {
    let start = pool.len() as u32;
    pool.extend(items);
    start..pool.len() as u32
}

fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Frame states.
impl Graph {
    pub fn add_state(
        &mut self,
        method: MethodId,
        bci: u16,
        caller: Option<StateId>,
        entries: impl IntoIterator<Item = StateEntry>,
    ) -> StateId {
        let entries = append(&mut self.state_entries, entries);
        self.states.push(FrameState { method, bci, caller, entries, fields: 0..0 })
    }

    /// One frame's values.
    pub fn entries(&self, state: StateId) -> &[StateEntry] {
        &self.state_entries[span(&self.states[state].entries)]
    }

    pub fn entries_mut(&mut self, state: StateId) -> &mut [StateEntry] {
        &mut self.state_entries[span(&self.states[state].entries)]
    }

    /// The contents of the virtual objects in all the frames. Only an instruction's own, innermost state lists them.
    pub fn virtual_fields(&self, state: StateId) -> &[VirtualField] {
        &self.virtual_fields[span(&self.states[state].fields)]
    }

    pub fn set_virtual_fields(&mut self, state: StateId, fields: impl IntoIterator<Item = VirtualField>) {
        self.states[state].fields = append(&mut self.virtual_fields, fields);
    }

    /// The innermost frame first, then its callers.
    pub fn frames(&self, state: StateId) -> impl Iterator<Item = StateId> + '_ {
        std::iter::successors(Some(state), |&state| self.states[state].caller)
    }

    /// Every value that deoptimizing in `state` reads, with repeats.
    pub fn state_values(&self, state: StateId) -> impl Iterator<Item = Value> + '_ {
        let entries = self.frames(state).flat_map(|frame| self.entries(frame)).map(|entry| entry.value);
        entries.chain(self.virtual_fields(state).iter().map(|field| field.value))
    }
}
