//! The `Code` attribute (JVMS 4.7.3).

use crate::reader::{Reader, Truncated, item, rows};
use crate::{Attributes, ClassFile, Instructions, Member};

/// A method's body.
#[derive(Clone, Copy, Debug, Default)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
    handlers: &'a [[u8; 8]],
    /// The rest of the attribute, from its own attributes' count on.
    pub(crate) tail: &'a [u8],
}

/// An entry of the exception table. It covers `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: u16,
    pub end: u16,
    pub handler: u16,
    /// The index of a `Class` constant, or zero to catch everything.
    pub catch_type: u16,
}

/// An entry of a `LocalVariableTable` attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalVariable {
    pub start: u16,
    pub length: u16,
    /// The index of a `Utf8` constant.
    pub name: u16,
    /// The index of a `Utf8` constant.
    pub descriptor: u16,
    pub slot: u16,
}

impl LocalVariable {
    pub(crate) fn from_row(row: &[u8; 10]) -> Self {
        let [start, length, name, descriptor, slot] = std::array::from_fn(|index| item(row, index));
        LocalVariable { start, length, name, descriptor, slot }
    }
}

impl<'a> Code<'a> {
    #[inline]
    pub(crate) fn read(body: &'a [u8]) -> Result<Self, Truncated> {
        let mut reader = Reader::new(body);
        Ok(Code {
            max_stack: reader.u16()?,
            max_locals: reader.u16()?,
            bytecode: reader.block()?,
            handlers: reader.table()?,
            tail: reader.rest,
        })
    }

    /// The exception table, in the order in which it is searched.
    #[inline]
    pub fn handlers(&self) -> impl ExactSizeIterator<Item = Handler> + DoubleEndedIterator + Clone + use<'a> {
        self.handlers.iter().map(|row| {
            let [start, end, handler, catch_type] = std::array::from_fn(|index| item(row, index));
            Handler { start, end, handler, catch_type }
        })
    }

    #[inline]
    pub fn instructions(&self) -> Instructions<'a> {
        crate::instructions(self.bytecode)
    }

    pub fn attributes(&self) -> Attributes<'a> {
        Attributes::counted(self.tail)
    }

    pub fn attribute(&self, class: &ClassFile<'_>, name: &[u8]) -> Option<&'a [u8]> {
        self.attributes().get(class, name)
    }

    /// The source line of the instruction at `bci`.
    pub fn line_number(&self, class: &ClassFile<'_>, bci: usize) -> Option<u16> {
        let mut nearest = None;
        for row in self.attributes().named(class, b"LineNumberTable").flat_map(rows::<4>) {
            let (start, line) = (usize::from(item(row, 0)), item(row, 1));
            if start == bci {
                return Some(line);
            }
            if start < bci && nearest.is_none_or(|(best, _)| start >= best) {
                nearest = Some((start, line));
            }
        }
        nearest.map(|(_, line)| line)
    }

    pub fn local_variables(&self, class: &ClassFile<'_>) -> impl Iterator<Item = LocalVariable> {
        self.attributes().named(class, b"LocalVariableTable").flat_map(rows).map(LocalVariable::from_row)
    }
}

impl<'a> ClassFile<'a> {
    /// `None` for abstract and native methods.
    #[inline]
    pub fn code(&self, method: &Member) -> Option<Code<'a>> {
        method.has_code().then(|| Reader::new(self.at(method.code)).block().and_then(Code::read).ok())?
    }
}
