//! Which values are used at all, how often, and in ways that matter to selection.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Effects, Graph, Op, StateId, Value};

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub is_live: bool,
    /// Uses as an argument of an instruction.
    pub count: u32,
    /// Those of them that are the index of an access.
    pub as_index: u32,
    /// A phi or a frame state holds it, so it must exist by itself.
    pub is_held: bool,
    /// It may end up in an address, where bits 32 to 63 of an `Int` must be zero.
    pub may_address: bool,
}

impl Usage {
    pub fn is_single(self) -> bool {
        self.count == 1 && !self.is_held
    }

    pub fn is_only_index(self) -> bool {
        self.count == self.as_index && !self.is_held
    }
}

struct Marker<'a> {
    graph: &'a Graph,
    usage: SecondaryMap<Value, Usage>,
    seen_states: SecondaryMap<StateId, bool>,
    pending: Vec<Value>,
}

pub fn analyze(graph: &Graph, blocks: &[Block]) -> SecondaryMap<Value, Usage> {
    let mut marker =
        Marker { graph, usage: SecondaryMap::new(), seen_states: SecondaryMap::new(), pending: Vec::new() };
    marker.usage.resize(graph.nodes.len());
    for &value in blocks.iter().flat_map(|&block| &graph[block].body) {
        let op = graph[value].op;
        if op.has(Effects::REQUIRED) && !matches!(op, Op::LoopEntry | Op::Parameter(_)) {
            marker.mark(value);
        }
    }
    while let Some(value) = marker.pending.pop() {
        marker.visit(value);
    }
    marker.usage
}

impl Marker<'_> {
    fn mark(&mut self, value: Value) -> &mut Usage {
        if !std::mem::replace(&mut self.usage[value].is_live, true) {
            self.pending.push(value);
        }
        &mut self.usage[value]
    }

    fn visit(&mut self, value: Value) {
        let graph = self.graph;
        let (op, args) = (graph[value].op, graph.args(value));
        for &arg in args {
            let usage = self.mark(arg);
            usage.count += 1;
            usage.is_held |= op == Op::Phi;
            usage.may_address |= matches!(op, Op::Phi | Op::Select(_));
        }
        if op.access().is_some_and(|access| access.indexed) {
            self.usage[args[1]].as_index += 1;
            let terms = if graph[args[1]].op == Op::Add { graph.args(args[1]) } else { &[] };
            for &term in terms.iter().chain([&args[1]]) {
                self.usage[term].may_address = true;
            }
        }
        let Some(state) = graph[value].state.expand() else { return };
        for field in graph.virtual_fields(state) {
            self.mark(field.value).is_held = true;
        }
        for frame in graph.frames(state) {
            if std::mem::replace(&mut self.seen_states[frame], true) {
                break;
            }
            for entry in graph.entries(frame) {
                self.mark(entry.value).is_held = true;
            }
        }
    }
}
