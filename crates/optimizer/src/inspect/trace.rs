//! What the stages record as they run.

use std::cell::RefCell;
use std::fmt;

use cranelift_entity::EntityRef;
use dewar_host::baseline::PROLOGUE_BCI;
use dewar_host::{Host, MethodId};
use rustc_hash::FxHashMap;

use super::{Dump, Listing, bytecode, source, ssa};
use crate::ir::{Graph, Value};

/// A bytecode of one inlined copy of a method. Scope 0 is the compiled method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub scope: u32,
    pub bci: u16,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.scope, self.bci)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct BytecodeBlock {
    pub start: u16,
    /// The bci of its last instruction.
    pub last: u16,
    pub is_loop: bool,
    /// Indices among the method's blocks, each with whether it is a handler.
    pub successors: Vec<(usize, bool)>,
}

#[derive(Clone, Debug)]
pub(super) struct Scope {
    pub method: MethodId,
    pub caller: Option<Origin>,
    pub blocks: Vec<BytecodeBlock>,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub at: Origin,
    pub depth: usize,
    pub callee: MethodId,
    /// Why it was inlined, or why not.
    pub verdict: Result<&'static str, &'static str>,
}

/// What starts at an offset in the machine code. Blocks and instructions are the LIR's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CodeMark {
    Prologue,
    Block(usize),
    /// The allocator's moves ahead of an instruction.
    Moves,
    Instruction(usize),
    SlowPath,
    Trap,
    Data,
}

/// The record of one compilation, made as it goes.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    keeps_ir: bool,
    record: RefCell<Record>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    pub scopes: Vec<Scope>,
    pub calls: Vec<Call>,
    /// Each bytecode that the walk reached, with the values that it gave.
    pub reached: FxHashMap<Origin, Vec<Value>>,
    /// Those values in words, since some are constants.
    pub names: FxHashMap<Value, String>,
    /// Indexed by value.
    pub origins: Vec<Option<Origin>>,
    pub passes: Vec<Listing>,
    /// The scopes that are being walked, outermost first, and the bytecode that new values come from.
    open: Vec<u32>,
    here: Origin,
    selections: Vec<(Value, usize)>,
    marks: Vec<(u32, CodeMark)>,
    selected: Listing,
    allocated: Listing,
    code: Listing,
}

impl Record {
    pub fn origin(&self, value: Value) -> Option<Origin> {
        self.origins.get(value.index()).copied().flatten()
    }

    /// Gives the values made since the last call to the bytecode that was current.
    fn move_to(&mut self, graph: &Graph, next: Origin) {
        self.origins.resize(graph.nodes.len(), Some(self.here));
        self.here = next;
    }
}

impl Trace {
    /// Listing the graph after each pass takes most of a trace's time, so it can be left out.
    pub fn new(keeps_ir: bool) -> Trace {
        Trace { keeps_ir, ..Trace::default() }
    }

    /// `source_of` gives the text of the file that a method was compiled from, if it can.
    pub fn finish(self, host: &dyn Host, source_of: &dyn Fn(MethodId) -> Option<String>) -> Dump {
        let record = self.record.into_inner();
        let mut dump = Dump {
            source: source::list(&record, host, source_of),
            cfg: bytecode::list(&record, host, 1),
            bytecode: bytecode::list(&record, host, usize::MAX),
            inlining: bytecode::list_calls(&record, host),
            passes: record.passes.clone(),
            selected: record.selected.clone(),
            allocated: record.allocated.clone(),
            code: record.code.clone(),
        };
        let mut positions = FxHashMap::default();
        let stages = dump.passes.iter_mut().chain([&mut dump.selected, &mut dump.allocated, &mut dump.code]);
        for line in stages.flat_map(Listing::lines_mut) {
            line.origins = line.values.iter().rev().filter_map(|&value| record.origin(value)).collect();
            line.origins.dedup();
            if let Some(&origin) = line.origins.first() {
                let position = positions.entry(origin).or_insert_with(|| bytecode::position(&record, host, origin));
                line.position.clone_from(position);
            }
        }
        dump
    }
}

/// Graph building. `depth` is the number of callers that the current method is inlined into.
impl Trace {
    /// At depth 0 a new attempt starts.
    pub(crate) fn enter(&self, graph: &Graph, depth: usize, method: MethodId, blocks: Vec<BytecodeBlock>) {
        let record = &mut *self.record.borrow_mut();
        if depth == 0 {
            *record = Record::default();
        }
        let scope = record.scopes.len() as u32;
        record.scopes.push(Scope { method, caller: (depth > 0).then_some(record.here), blocks });
        record.open.truncate(depth);
        record.open.push(scope);
        record.move_to(graph, Origin { scope, bci: PROLOGUE_BCI });
    }

    pub(crate) fn reach(&self, graph: &Graph, depth: usize, bci: u16) {
        let record = &mut *self.record.borrow_mut();
        record.move_to(graph, Origin { scope: record.open[depth], bci });
        record.reached.entry(record.here).or_default();
    }

    /// The current bytecode gave this value, which may be older than it.
    pub(crate) fn result(&self, value: Value) {
        let record = &mut *self.record.borrow_mut();
        record.reached.entry(record.here).or_default().push(value);
    }

    pub(crate) fn call(&self, depth: usize, callee: MethodId, verdict: Result<&'static str, &'static str>) {
        let record = &mut *self.record.borrow_mut();
        record.calls.push(Call { at: record.here, depth, callee, verdict });
    }

    /// The graph is built, or a pass is done with it.
    pub(crate) fn step(&self, name: &str, graph: &Graph, host: &dyn Host) {
        let record = &mut *self.record.borrow_mut();
        if record.passes.is_empty() {
            record.move_to(graph, Origin::default());
            record.names = ssa::name_results(record, graph, host);
        }
        ssa::infer_origins(record, graph);
        let listing = if self.keeps_ir { ssa::list(name, graph, host, &mut record.passes) } else { Listing::default() };
        record.passes.push(listing);
    }
}

/// The back end.
impl Trace {
    /// The selector is done with `value`, and has made this many instructions so far.
    pub(crate) fn select(&self, value: Value, instructions: usize) {
        self.record.borrow_mut().selections.push((value, instructions));
    }

    pub(crate) fn selections(&self) -> Vec<(Value, usize)> {
        self.record.borrow().selections.clone()
    }

    /// A prologue starts the code afresh.
    pub(crate) fn mark(&self, offset: u32, mark: CodeMark) {
        let marks = &mut self.record.borrow_mut().marks;
        if mark == CodeMark::Prologue {
            marks.clear();
        }
        marks.push((offset, mark));
    }

    pub(crate) fn marks(&self) -> Vec<(u32, CodeMark)> {
        self.record.borrow().marks.clone()
    }

    pub(crate) fn keep_lir(&self, listing: Listing, is_allocated: bool) {
        let record = &mut *self.record.borrow_mut();
        *(if is_allocated { &mut record.allocated } else { &mut record.selected }) = listing;
    }

    pub(crate) fn keep_code(&self, listing: Listing) {
        self.record.borrow_mut().code = listing;
    }
}
