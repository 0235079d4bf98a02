//! Bytecode to IR, in one forward walk that inlines, folds and speculates as it goes.
//!
//! The walk visits the blocks of a method's [outline](outline) in reverse postorder. Its position is a [`Flow`]: an
//! open IR block, and the values of the Java frame there. What it has computed or checked on the way is
//! [`Knowledge`], which holds in every block that the place of learning dominates.
//!
//! An instruction pops its operands without erasing them, makes its checks, and only then has its effects and pushes
//! its result. So until then, a trap can run it afresh.
//!
//! ```text
//! profile, locals, outline, liveness, depths   a method's bytecode, before the walk
//! knowledge, memory, flow, scope, emit         the walk's position and what it knows, and adding instructions
//! checks, exceptions, fields, arrays           the parts of instructions
//! intrinsics, inline, calls                    invokes
//! bytecode, control, entry                     instructions, blocks, and the method
//! ```
//! All but the first row are methods of one [`Builder`], and call each other in a circle: a block has instructions, an
//! inlined call has blocks, and a check that throws goes on to its handler's block.

mod arrays;
mod bytecode;
mod calls;
mod checks;
mod control;
mod depths;
mod emit;
mod entry;
mod exceptions;
mod fields;
mod flow;
mod inline;
mod intrinsics;
mod knowledge;
mod liveness;
mod locals;
mod memory;
mod outline;
mod profile;
mod scope;
#[cfg(test)]
mod tests;
mod trace;

use dewar_host::{Abi, Assumption, FieldId, Host, MethodId, TrapReason};
use rustc_hash::FxHashMap;

use self::flow::Flow;
use self::knowledge::Knowledge;
use self::scope::{Scope, Survey};
use crate::analysis::{BlockOrder, Dominators, Loops, update_frequencies};
use crate::ir::{Block, Graph, Value};
use crate::{Bailout, Options, Request};

/// The budget for one compilation.
const MAX_NODES: usize = 60_000;
/// After this many callees have had to be left out, nothing is inlined.
const MAX_REFUSED_CALLEES: usize = 4;

/// Why the walk does not go on from here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    /// The flow has ended, or has been handed on.
    Dead,
    /// An intrinsic does not apply. It has had no effect, and the flow goes on with an ordinary call.
    Decline,
    /// The innermost method cannot be compiled.
    Bail(&'static str),
}

type Step<T> = Result<T, Stop>;

/// For work on one of several flows, whose end is not the end of the others.
fn survives<T>(step: Step<T>) -> Step<Option<T>> {
    match step {
        Err(Stop::Dead) => Ok(None),
        other => other.map(Some),
    }
}

struct Builder<'a> {
    host: &'a dyn Host,
    abi: &'a Abi,
    options: &'a Options,
    /// Callees that an earlier attempt could not inline.
    refused: &'a [MethodId],
    graph: Graph,
    known: Knowledge,
    flow: Flow,
    scope: Scope<'a>,
    /// The scopes that `scope` is inlined into, outermost first.
    callers: Vec<Scope<'a>>,
    surveys: FxHashMap<MethodId, Survey>,
    /// What constructors stored in final fields that nothing else can write, and in which block.
    finals: FxHashMap<(Value, FieldId), (Value, Block)>,
    /// For constant arrays reached through `@Stable` fields, how many dimensions are stable.
    stable_arrays: FxHashMap<Value, usize>,
    /// The flows that have left the current intrinsic's fast path.
    slow_flows: Vec<Flow>,
    /// The highest loop frequency so far, against which calls count as hot or cold.
    peak_frequency: f32,
    may_speculate: bool,
}

pub fn build(host: &dyn Host, request: &Request, options: &Options) -> Result<Graph, Bailout> {
    let bailout = |stop| Bailout::new(if let Stop::Bail(reason) = stop { reason } else { "no code was reached" });
    let mut refused = Vec::new();
    loop {
        let mut builder = Builder::new(host, request, options, &refused).map_err(bailout)?;
        builder.trace_scope();
        match builder.build_root() {
            Ok(()) => return Ok(builder.finish()),
            Err(stop) if builder.callers.is_empty() => return Err(bailout(stop)),
            Err(_) => refused.push(builder.scope.method),
        }
    }
}

impl<'a> Builder<'a> {
    fn new(host: &'a dyn Host, request: &Request, options: &'a Options, refused: &'a [MethodId]) -> Step<Self> {
        let info = host.method(request.method);
        let code = info.code.ok_or(Stop::Bail("no bytecode"))?;
        let survey = Survey::new(host, request.method, &code, request.osr_bci.unwrap_or(0))?;
        let mut graph = Graph::new(request.method, request.osr_bci);
        graph.bytecode_bytes = code.bytecode.len() as u32;
        Ok(Builder {
            host,
            abi: host.target().abi(),
            options,
            refused,
            known: Knowledge::new(graph.entry),
            flow: Flow::new(graph.entry, &code),
            scope: Scope::new(request.method, info, code, survey, graph.entry),
            graph,
            callers: Vec::new(),
            surveys: FxHashMap::default(),
            finals: FxHashMap::default(),
            stable_arrays: FxHashMap::default(),
            slow_flows: Vec::new(),
            peak_frequency: 1.0,
            may_speculate: options.is_enabled("speculate"),
        })
    }

    fn finish(mut self) -> Graph {
        self.drop_needless_entry_poll();
        let mut graph = self.graph;
        let order = BlockOrder::new(&graph);
        let loops = Loops::new(&graph, &order, &Dominators::new(&graph, &order));
        update_frequencies(&mut graph, &order, &loops);
        graph
    }

    /// Whether the instruction at `bci` may bet against `reason`.
    fn may_trap_at(&self, bci: u16, reason: TrapReason) -> bool {
        self.may_speculate && !self.host.has_trapped(self.scope.method, bci, reason)
    }

    fn may_trap(&self, reason: TrapReason) -> bool {
        self.may_trap_at(self.scope.bci, reason)
    }

    fn assume(&mut self, assumption: Assumption) {
        if !self.graph.assumptions.contains(&assumption) {
            self.graph.assumptions.push(assumption);
        }
    }
}
