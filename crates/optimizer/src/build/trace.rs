//! Tells a trace, if there is one, where the walk is and what it decides.

use dewar_classfile::{Instruction, Kind};
use dewar_host::MethodId;

use super::Builder;
use super::depths::call_descriptor;
use crate::inspect::{BytecodeBlock, Trace};
use crate::ir::{Block, Value};

impl Builder<'_> {
    /// The walk has entered a new scope.
    #[inline]
    pub(super) fn trace_scope(&mut self) {
        if let Some(trace) = &self.options.trace {
            self.graph.copies.get_or_insert_default();
            self.describe_scope(trace);
        }
    }

    /// New values come from the bytecode at `bci`.
    #[inline]
    pub(super) fn trace_bytecode(&self, bci: u16) {
        if let Some(trace) = &self.options.trace {
            trace.reach(&self.graph, self.callers.len(), bci);
        }
    }

    /// The instruction is done.
    #[inline]
    pub(super) fn trace_result(&self, instruction: &Instruction) {
        if let Some(trace) = &self.options.trace
            && let Some(value) = self.result_of(instruction)
        {
            trace.result(value);
        }
    }

    /// Why a call is inlined, or why not.
    #[inline]
    pub(super) fn trace_call(&self, callee: MethodId, verdict: Result<&'static str, &'static str>) {
        if let Some(trace) = &self.options.trace {
            trace.call(self.callers.len(), callee, verdict);
        }
    }

    #[cold]
    fn describe_scope(&self, trace: &Trace) {
        let outline = &self.scope.outline;
        let describe = |&block: &Block| {
            let span = &outline.spans[block];
            let successor = |next| (outline.order.number(next) - 1, span.handlers.contains(&next));
            let successors = outline.cfg.successors(block).map(successor).collect();
            BytecodeBlock { start: span.start, last: span.last, is_loop: span.header.is_some(), successors }
        };
        trace.enter(
            &self.graph,
            self.callers.len(),
            self.scope.method,
            outline.blocks().iter().map(describe).collect(),
        );
    }

    /// Leaves out constants that the bytecode spells out.
    #[cold]
    fn result_of(&self, instruction: &Instruction) -> Option<Value> {
        use Instruction::*;
        let top = || self.flow.slots[..self.flow.top].iter().rev().find_map(|slot| slot.expand());
        match *instruction {
            Increment { local, .. } | Store { local, .. } => self.flow.local(local.into()).ok(),
            Invoke { kind, index } => {
                top().filter(|_| call_descriptor(self.scope.info.class_file, kind, index).result().kind() != Kind::Void)
            }
            Load { .. } | Arithmetic { .. } | Negate(_) | Convert { .. } | Compare { .. } => top(),
            GetStatic(_) | GetField(_) | ArrayLoad(_) | ArrayLength | InstanceOf(_) => top(),
            New(_) | NewArray(_) | NewReferenceArray(_) | NewMultiArray { .. } => top(),
            _ => None,
        }
    }
}
