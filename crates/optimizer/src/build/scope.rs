//! The method being walked, and its frame states.

use std::rc::Rc;

use dewar_classfile::{Code, Instruction, StackOp};
use dewar_host::{Home, Host, MethodId, MethodInfo};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::flow::{Flow, Path};
use super::liveness::Liveness;
use super::outline::{Outline, instruction_at};
use super::{Builder, Step};
use crate::ir::{Block, StateEntry, StateId, Value};

/// What is worked out about a method's bytecode before it is walked. Its inlined copies share it.
#[derive(Clone)]
pub struct Survey {
    outline: Rc<Outline>,
    liveness: Rc<Liveness>,
}

impl Survey {
    pub fn new(host: &dyn Host, method: MethodId, code: &Code, entry_bci: u16) -> Step<Survey> {
        let outline = Outline::new(host, method, code, entry_bci)?;
        let liveness = Liveness::new(&outline, code, |_| true)?;
        Ok(Survey { outline: Rc::new(outline), liveness: Rc::new(liveness) })
    }
}

/// A loop header whose back edges are still to come.
pub struct OpenLoop {
    pub block: Block,
    /// The slot of each of the block's phis.
    pub slots: SmallVec<[usize; 8]>,
    pub monitors: SmallVec<[Value; 2]>,
}

/// The compiled method, or one inlined call.
pub struct Scope<'a> {
    pub method: MethodId,
    pub info: MethodInfo<'a>,
    pub code: Code<'a>,
    pub outline: Rc<Outline>,
    liveness: Rc<Liveness>,
    /// The IR block in which it began, which dominates all of it.
    pub start: Block,
    pub receiver: Option<Value>,
    pub caller_state: Option<StateId>,
    /// Whether some caller has a handler or holds a monitor at its invoke.
    pub caller_is_protected: bool,

    /// The current instruction: its block of the outline, its bci and the next, and the stack's top before it.
    pub span: Block,
    pub bci: u16,
    pub next_bci: u16,
    pub top_before: usize,
    /// The state before it, once something has needed that.
    pub state: Option<StateId>,

    /// The flows that wait for each block, by its number in the outline's order. None waits below `next_pending`.
    pub pending: Vec<Vec<Flow>>,
    pub next_pending: usize,
    pub loops: FxHashMap<Block, OpenLoop>,
    /// The ways out of an inlined method, with the result or the exception.
    pub returns: Vec<Path>,
    pub throws: Vec<Path>,
}

impl<'a> Scope<'a> {
    pub fn new(method: MethodId, info: MethodInfo<'a>, code: Code<'a>, survey: Survey, start: Block) -> Self {
        let Survey { outline, liveness } = survey;
        let span = outline.blocks()[0];
        let bci = outline.spans[span].start;
        Scope {
            method,
            info,
            code,
            start,
            receiver: None,
            caller_state: None,
            caller_is_protected: false,
            span,
            bci,
            next_bci: bci,
            top_before: code.max_locals.into(),
            state: None,
            pending: outline.order.blocks.iter().map(|_| Vec::new()).collect(),
            next_pending: 0,
            loops: FxHashMap::default(),
            returns: Vec::new(),
            throws: Vec::new(),
            outline,
            liveness,
        }
    }

    pub fn locals(&self) -> usize {
        self.code.max_locals.into()
    }

    /// Whether a local or a stack slot below the top matters at `bci`.
    pub fn is_live(&self, span: Block, bci: u16, slot: usize) -> bool {
        slot >= self.locals() || self.liveness.at(span, bci).contains(slot)
    }

    /// Whether this handler of the current instruction pops its exception, or stores it where nothing reads it.
    pub fn drops_exception_at(&self, handler: u16) -> bool {
        match instruction_at(&self.code, handler) {
            Ok((Instruction::Stack(StackOp::Pop), _)) => true,
            Ok((Instruction::Store { local, .. }, next)) => {
                let span = self.outline.target(self.span, handler);
                let span = if next > self.outline.spans[span].last { self.outline.target(span, next) } else { span };
                !self.is_live(span, next, local.into())
            }
            _ => false,
        }
    }
}

impl Builder<'_> {
    /// The current flow's slots below `top`, as far as they are live at the instruction `live_at`.
    fn capture(&mut self, bci: u16, live_at: (Block, u16), top: usize) -> StateId {
        let (live, locals) = (self.scope.liveness.at(live_at.0, live_at.1), self.scope.locals());
        let slots =
            self.flow.slots[..top].iter().enumerate().filter(|&(slot, _)| slot >= locals || live.contains(slot));
        let slots = slots.filter_map(|(slot, value)| Some((Home::Slot(slot as u32), value.expand()?)));
        let monitors = self.flow.monitors.iter().enumerate().map(|(index, &held)| (Home::Monitor(index as u32), held));
        let entries = slots.chain(monitors).map(|(home, value)| StateEntry { home, value });
        self.graph.add_state(self.scope.method, bci, self.scope.caller_state, entries)
    }

    /// The state from which the current instruction runs afresh.
    pub(super) fn state_before(&mut self) -> StateId {
        let Scope { span, bci, top_before, state, .. } = self.scope;
        let state = state.unwrap_or_else(|| self.capture(bci, (span, bci), top_before));
        *self.scope.state.insert(state)
    }

    /// The stack as it is now, at the current instruction or, if that stores no local, at the next.
    pub(super) fn state_now(&mut self, bci: u16) -> StateId {
        self.capture(bci, (self.scope.span, self.scope.bci), self.flow.top)
    }

    /// The state in which the flow arrives at a block of the outline.
    pub(super) fn state_entering(&mut self, span: Block) -> StateId {
        let bci = self.scope.outline.spans[span].start;
        self.capture(bci, (span, bci), self.flow.top)
    }

    /// Whether an exception in this block of the outline needs more than the frame popped.
    pub(super) fn is_protected(&self, span: Block) -> bool {
        self.scope.caller_is_protected
            || !self.flow.monitors.is_empty()
            || !self.scope.outline.spans[span].handlers.is_empty()
    }
}
