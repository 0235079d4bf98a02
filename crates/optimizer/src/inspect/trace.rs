//! The hooks through which the stages record what they do.

use std::cell::RefCell;

use dewar_host::baseline::PROLOGUE_BCI;
use dewar_host::{Host, MethodId};

use super::dump::Dump;
use super::listing::{Listing, Origin};
use super::record::{BytecodeBlock, Call, CodeMark, Record, Scope};
use super::ssa;
use crate::ir::{Graph, Value};

/// The record of one compilation, made as it goes.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    keeps_ir: bool,
    record: RefCell<Record>,
}

impl Trace {
    /// Listing the graph after each pass takes most of a trace's time, so it can be left out.
    pub fn new(keeps_ir: bool) -> Trace {
        Trace { keeps_ir, ..Trace::default() }
    }

    /// `source_of` gives the text of the file that a method was compiled from, if it can.
    pub fn finish(self, host: &dyn Host, source_of: &dyn Fn(MethodId) -> Option<String>) -> Dump {
        Dump::new(&self.record.into_inner(), host, source_of)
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

    pub(crate) fn mark(&self, offset: u32, mark: CodeMark) {
        self.record.borrow_mut().marks.push((offset, mark));
    }

    pub(crate) fn marks(&self) -> Vec<(u32, CodeMark)> {
        self.record.borrow().marks.clone()
    }

    pub(crate) fn keep_selected(&self, listing: Listing) {
        self.record.borrow_mut().selected = listing;
    }

    pub(crate) fn keep_allocated(&self, listing: Listing) {
        self.record.borrow_mut().allocated = listing;
    }

    pub(crate) fn keep_code(&self, listing: Listing) {
        self.record.borrow_mut().code = listing;
    }
}
