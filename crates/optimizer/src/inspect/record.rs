//! What the stages of a traced compilation have recorded.

use cranelift_entity::EntityRef;
use dewar_host::MethodId;
use rustc_hash::FxHashMap;

use super::listing::{Listing, Origin};
use crate::ir::{Graph, Value};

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
    pub open: Vec<u32>,
    pub here: Origin,
    pub selections: Vec<(Value, usize)>,
    pub marks: Vec<(u32, CodeMark)>,
    pub selected: Listing,
    pub allocated: Listing,
    pub code: Listing,
}

impl Record {
    pub fn origin(&self, value: Value) -> Option<Origin> {
        self.origins.get(value.index()).copied().flatten()
    }

    /// Gives the values made since the last call to the bytecode that was current.
    pub fn move_to(&mut self, graph: &Graph, next: Origin) {
        self.origins.resize(graph.nodes.len(), Some(self.here));
        self.here = next;
    }
}
