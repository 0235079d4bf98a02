//! Reads a `StackMapTable` attribute (JVMS 4.7.4).

use std::ops::Range;

use super::frame::Frame;
use super::types::Type;
use super::{Failure, Rejection, Verified, Verifier, invalid, malformed};
use crate::constants::tag;
use crate::reader::{Reader, Truncated};

/// One method's declared frames.
#[derive(Default)]
pub(super) struct StackMap {
    /// In order of position.
    pub frames: Vec<DeclaredFrame>,
    variables: Vec<Variable>,
    stacks: Vec<Type>,
}

#[derive(Clone, Default)]
pub(super) struct DeclaredFrame {
    pub bci: usize,
    pub this_is_uninitialized: bool,
    last_variable: Option<u32>,
    stack: Range<usize>,
}

/// A local variable, linked to the one before it. Frames share the variables that they have in common, as they do in
/// the attribute, so the table takes memory in proportion to the attribute's size.
#[derive(Clone, Copy)]
struct Variable {
    value: Type,
    slot: u32,
    previous: Option<u32>,
    /// Whether this variable or an earlier one is `uninitializedThis`.
    holds_uninitialized_this: bool,
}

impl StackMap {
    /// Where in `frames` the one for a branch target or a handler is.
    pub fn position(&self, target: usize) -> Verified<usize> {
        let position = self.frames.binary_search_by_key(&target, |frame| frame.bci);
        position.map_err(|_| invalid(format_args!("Expecting a stackmap frame at branch target {target}")))
    }

    /// Each variable's slot and type, last to first.
    pub fn locals(&self, frame: &DeclaredFrame) -> impl Iterator<Item = (usize, Type)> {
        std::iter::successors(self.variable(frame.last_variable), |variable| self.variable(variable.previous))
            .map(|variable| (variable.slot as usize, variable.value))
    }

    pub fn stack(&self, frame: &DeclaredFrame) -> &[Type] {
        &self.stacks[frame.stack.clone()]
    }

    /// Makes `frame` what `declared` says.
    pub fn assume(&self, declared: &DeclaredFrame, frame: &mut Frame) {
        frame.locals.clear();
        frame.locals.resize(self.slot_count(declared), Type::TOP);
        self.locals(declared).for_each(|(slot, value)| frame.locals[slot] = value);
        frame.stack.clear();
        frame.stack.extend(self.stack(declared));
        frame.this_is_uninitialized = declared.this_is_uninitialized;
    }

    fn variable(&self, index: Option<u32>) -> Option<&Variable> {
        index.map(|index| &self.variables[index as usize])
    }

    fn slot_count(&self, frame: &DeclaredFrame) -> usize {
        self.variable(frame.last_variable).map_or(0, |last| last.slot as usize + 1 + usize::from(last.value.is_wide()))
    }

    fn holds_uninitialized_this(&self, frame: &DeclaredFrame) -> bool {
        self.variable(frame.last_variable).is_some_and(|last| last.holds_uninitialized_this)
    }

    fn append(&mut self, frame: &mut DeclaredFrame, value: Type) {
        let is_this = value == Type::UNINITIALIZED_THIS;
        self.variables.push(Variable {
            value,
            slot: self.slot_count(frame) as u32,
            previous: frame.last_variable,
            holds_uninitialized_this: is_this || self.holds_uninitialized_this(frame),
        });
        frame.last_variable = Some(self.variables.len() as u32 - 1);
        frame.this_is_uninitialized |= is_this;
    }

    fn chop(&self, frame: &mut DeclaredFrame, count: u8) -> Verified {
        for _ in 0..count {
            frame.last_variable = self.variable(frame.last_variable).ok_or_else(|| stale("bad chop"))?.previous;
        }
        frame.this_is_uninitialized = self.holds_uninitialized_this(frame);
        Ok(())
    }
}

/// The attribute breaks its own grammar, whatever the code is.
#[cold]
fn format_error(problem: &str) -> Failure {
    Box::new(Rejection::Unreadable(format!("StackMapTable format error: {problem}")))
}

/// The attribute can be read, but is for other code.
#[cold]
fn stale(problem: &str) -> Failure {
    malformed(format_args!("StackMapTable format error: {problem}"))
}

fn check_size(slots: usize, limit: u16) -> Verified {
    if slots <= limit.into() { Ok(()) } else { Err(stale("bad type array size")) }
}

impl From<Truncated> for Failure {
    fn from(_: Truncated) -> Self {
        format_error("access beyond the end of attribute")
    }
}

impl Verifier<'_, '_> {
    /// Reads the current method's frames. The current frame must be the one that it starts in.
    pub(super) fn read_stack_map(&mut self, map: &mut StackMap) -> Verified {
        map.frames.clear();
        map.variables.clear();
        map.stacks.clear();
        let Some(body @ [_, ..]) = self.code.attribute(self.class, b"StackMapTable") else { return Ok(()) };
        let mut reader = Reader::new(body);
        let count = reader.u16()?;
        let mut frame = DeclaredFrame::default();
        for &parameter in self.frame.locals.iter().filter(|&&slot| slot != Type::TOP) {
            map.append(&mut frame, parameter);
        }
        for _ in 0..count {
            self.read_frame(&mut reader, map, &mut frame)?;
            if !self.is_instruction(frame.bci) {
                return Err(invalid(format_args!("StackMapTable error: bad offset {}", frame.bci)));
            }
            map.frames.push(frame.clone());
            frame.bci += 1;
        }
        if reader.rest.is_empty() || count == 0 { Ok(()) } else { Err(format_error("wrong attribute size")) }
    }

    /// Turns `frame` into the one that follows it.
    fn read_frame(&mut self, reader: &mut Reader<'_>, map: &mut StackMap, frame: &mut DeclaredFrame) -> Verified {
        let form = reader.u8()?;
        frame.bci += usize::from(match form {
            0..128 => u16::from(form % 64),
            128..247 => return Err(format_error("reserved frame type")),
            247.. => reader.u16()?,
        });
        let new_locals = match form {
            248..=250 => map.chop(frame, 251 - form).map(|()| 0)?,
            252..=254 => u16::from(form - 251),
            255 => {
                (frame.last_variable, frame.this_is_uninitialized) = (None, false);
                reader.u16()?
            }
            _ => 0,
        };
        for _ in 0..new_locals {
            let value = self.read_type(reader)?;
            map.append(frame, value);
        }
        check_size(map.slot_count(frame), self.code.max_locals)?;
        let stack_values = if form == 255 { reader.u16()? } else { matches!(form, 64..128 | 247).into() };
        let start = map.stacks.len();
        for _ in 0..stack_values {
            let value = self.read_type(reader)?;
            frame.this_is_uninitialized |= value == Type::UNINITIALIZED_THIS;
            map.stacks.push(value);
            map.stacks.extend(value.is_wide().then_some(Type::SECOND_HALF));
        }
        frame.stack = start..map.stacks.len();
        check_size(frame.stack.len(), self.code.max_stack)
    }

    fn read_type(&mut self, reader: &mut Reader<'_>) -> Verified<Type> {
        const SIMPLE: [Type; 7] =
            [Type::TOP, Type::INT, Type::FLOAT, Type::DOUBLE, Type::LONG, Type::NULL, Type::UNINITIALIZED_THIS];
        match reader.u8()? {
            code @ 0..7 => Ok(SIMPLE[usize::from(code)]),
            7 => match reader.u16()? {
                index if self.class.raw_constant(index).0 == tag::CLASS => Ok(self.types.class_constant(index)),
                _ => Err(format_error("bad class index")),
            },
            8 => match reader.u16()?.into() {
                bci if self.allocated_class(bci).is_some() => Ok(Type::uninitialized(bci)),
                _ => Err(stale("bad offset for Uninitialized")),
            },
            _ => Err(format_error("bad verification type")),
        }
    }
}
