//! Finds the places where control merges, and decides the order in which they are compiled.
//!
//! A block is compiled once the shape of its operand stack is known, which is when a jump to it has been. Every value
//! is in its home at the start of a block.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use dewar_classfile::opcodes::*;
use dewar_classfile::{ClassFile, Code, Handler, Instruction, Kind, Member, decode, instruction_length};
use dewar_host::baseline::FrameLayout;
use dewar_x64::{Gpr, Label};

use crate::stack::Value;
use crate::{CompileError, Compiler};

/// The kinds on an operand stack, as a range of [`Blocks::kinds`].
pub(crate) type Shape = Range<u32>;

/// The shape at a handler. It is always the first.
const THROWN: Shape = 0..1;

/// Up to this version a class may have been verified by inference, which passes over dead code.
const LAST_INFERRED_VERSION: u16 = 50;

struct Block {
    label: Label,
    shape: Option<Shape>,
    /// The last branch back to this block.
    loop_end: Option<u16>,
    /// Where a thrown exception arrives, if this block is a handler.
    landing: Option<Label>,
    is_subroutine: bool,
}

#[derive(Default)]
pub(crate) struct Blocks {
    /// For each bci, one more than the index of the block that starts there, or zero.
    starts: Vec<u16>,
    blocks: Vec<Block>,
    kinds: Vec<Kind>,
    /// Reached blocks, some of which have since been compiled.
    pending: BinaryHeap<Reverse<u16>>,
    /// In code that was verified by inference, the handlers that cover nothing compiled so far. One that stays here is
    /// dead, and has not been verified.
    unreached_handlers: Vec<Handler>,
    /// One past the furthest end of a loop entered so far.
    loops_end: u32,
}

impl Blocks {
    #[inline]
    pub fn starts_at(&self, bci: usize) -> bool {
        self.starts.get(bci).is_some_and(|&number| number != 0)
    }

    #[inline]
    pub fn is_in_loop(&self, bci: u16) -> bool {
        u32::from(bci) < self.loops_end
    }

    pub fn landing(&mut self, bci: u16) -> Option<Label> {
        self.get(bci.into())?.landing
    }

    #[inline]
    fn get(&mut self, bci: usize) -> Option<&mut Block> {
        self.blocks.get_mut(usize::from(*self.starts.get(bci)?).wrapping_sub(1))
    }
}

impl Compiler {
    /// Finds the blocks, the locals that ever hold references, and the frame's layout.
    pub(crate) fn scan(&mut self, class: &ClassFile<'_>, method: &Member, code: &Code<'_>) -> Result<(), CompileError> {
        let bytecode = code.bytecode;
        if bytecode.len() > u16::MAX.into() {
            return Err(CompileError::Invalid { bci: 0, reason: "too much code" });
        }
        self.blocks.starts.clear();
        self.blocks.starts.resize(bytecode.len(), 0);
        self.blocks.blocks.clear();
        self.blocks.kinds.clear();
        self.blocks.pending.clear();
        self.blocks.unreached_handlers.clear();
        self.blocks.loops_end = 0;
        self.method.reset(method, code);

        let mut monitors = u16::from(method.flags.is_synchronized());
        let mut bci = 0;
        while let Some(&opcode) = bytecode.get(bci) {
            match opcode {
                ASTORE_0..=ASTORE_3 => self.method.note_store(Kind::Reference, (opcode - ASTORE_0).into()),
                MONITORENTER => monitors = monitors.saturating_add(1),
                ASTORE | IFEQ..=LOOKUPSWITCH | WIDE | IFNULL..=JSR_W => self.scan_instruction(bytecode, bci)?,
                _ => {}
            }
            bci += instruction_length(bytecode, bci)?;
        }
        self.frame = FrameLayout { monitors, locals: code.max_locals, stack: code.max_stack };

        self.blocks.kinds.push(Kind::Reference);
        for handler in code.handlers() {
            let bci = handler.handler.into();
            if bci >= bytecode.len() {
                return Err(CompileError::Invalid { bci: handler.handler, reason: "a handler outside the code" });
            }
            let landing = self.asm.new_label();
            self.mark(bci).landing = Some(landing);
            if class.major_version() <= LAST_INFERRED_VERSION {
                self.blocks.unreached_handlers.push(handler);
            } else {
                self.reach_with(bci, THROWN);
            }
        }
        Ok(())
    }

    /// Notes that the instructions from `first` to the current one have been compiled.
    #[inline]
    pub(crate) fn reach_handlers(&mut self, first: u16) {
        if !self.blocks.unreached_handlers.is_empty() {
            let (mut unreached, last) = (std::mem::take(&mut self.blocks.unreached_handlers), self.bci);
            for handler in unreached.extract_if(.., |handler| handler.start <= last && first < handler.end) {
                self.reach_with(handler.handler.into(), THROWN);
            }
            self.blocks.unreached_handlers = unreached;
        }
    }

    fn scan_instruction(&mut self, bytecode: &[u8], bci: usize) -> Result<(), CompileError> {
        match decode(bytecode, bci)? {
            (Instruction::Store { kind, local }, _) => self.method.note_store(kind, local),
            (Instruction::If { target, .. } | Instruction::Goto(target), _) => self.mark_branch(bci, target),
            (Instruction::Switch(switch), _) => switch.targets().for_each(|target| self.mark_branch(bci, target)),
            (Instruction::Jsr(target), next) => {
                self.mark(target).is_subroutine = true;
                if next < bytecode.len() {
                    self.mark(next);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn mark_branch(&mut self, bci: usize, target: usize) {
        let block = self.mark(target);
        if target <= bci {
            block.loop_end = Some(bci as u16);
        }
    }

    fn mark(&mut self, bci: usize) -> &mut Block {
        let Blocks { starts, blocks, .. } = &mut self.blocks;
        if starts[bci] == 0 {
            let label = self.asm.new_label();
            blocks.push(Block { label, shape: None, loop_end: None, landing: None, is_subroutine: false });
            starts[bci] = blocks.len() as u16;
        }
        &mut blocks[usize::from(starts[bci]) - 1]
    }

    pub(crate) fn current_shape(&mut self) -> Shape {
        let start = self.blocks.kinds.len() as u32;
        self.blocks.kinds.extend(self.stack.kinds());
        start..self.blocks.kinds.len() as u32
    }

    /// The label for a jump to `bci` with the operand stack as it is now, flushed.
    pub(crate) fn reach(&mut self, bci: usize) -> Label {
        match self.blocks.get(bci) {
            Some(Block { label, shape: Some(shape), .. }) if shape.len() == self.stack.depth() => *label,
            _ => {
                let shape = self.current_shape();
                self.reach_with(bci, shape)
            }
        }
    }

    pub(crate) fn reach_with(&mut self, bci: usize, shape: Shape) -> Label {
        let Some(block) = self.blocks.get(bci) else {
            self.fail("a jump into an instruction or out of the code");
            return self.asm.here();
        };
        let label = block.label;
        match &block.shape {
            Some(known) if known.len() != shape.len() => self.fail("operand stacks of different depths meet"),
            Some(_) => {}
            None => {
                block.shape = Some(shape);
                self.blocks.pending.push(Reverse(bci as u16));
            }
        }
        label
    }

    /// Runs on into the block at `bci`. Returns whether that is to be compiled next.
    pub(crate) fn fall_into(&mut self, bci: usize) -> bool {
        self.flush();
        let label = self.reach(bci);
        let is_next = self.asm.label_offset(label).is_none() && self.blocks.landing(bci as u16).is_none();
        if is_next {
            self.start_block(bci);
        } else {
            self.asm.jmp(label);
        }
        is_next
    }

    /// Starts the first block that is reached but not compiled, and returns its bci.
    pub(crate) fn start_pending_block(&mut self) -> Option<usize> {
        loop {
            let bci = self.blocks.pending.pop()?.0.into();
            if self.asm.label_offset(self.blocks.get(bci)?.label).is_none() {
                self.start_block(bci);
                return Some(bci);
            }
        }
    }

    fn start_block(&mut self, bci: usize) {
        let Some(&mut Block { label, shape: Some(Range { start, end }), loop_end, landing, is_subroutine }) =
            self.blocks.get(bci)
        else {
            return;
        };
        self.bci = bci as u16;
        self.stack.reset();
        self.registers.start_block();
        // A dead handler's code may be live code with another stack.
        if let Some(landing) = landing.filter(|_| self.blocks.kinds[start as usize..end as usize] == [Kind::Reference])
        {
            self.asm.bind(landing);
            self.push(Value::in_gpr(Kind::Reference, Gpr::Rax));
            self.flush();
        } else {
            self.stack.resume(&self.blocks.kinds[start as usize..end as usize], self.frame.locals.into());
        }
        self.asm.bind(label);
        self.method.start_block();
        self.links.forget_resolved();
        if is_subroutine {
            self.subroutines.enter(self.bci);
        }
        if let Some(loop_end) = loop_end {
            self.blocks.loops_end = self.blocks.loops_end.max(u32::from(loop_end) + 1);
            if !self.resumable {
                self.record_entry();
            }
        }
    }
}
