//! The static constraints on code (JVMS 4.9.1): those that hold whatever types flow through it.

use super::types::Type;
use super::{Verified, Verifier, invalid, malformed, require};
use crate::constants::tag;
use crate::opcodes::{LDC2_W, NEW};
use crate::{Handler, Instruction, InvokeKind, Kind, Switch, instruction_length};

bitflags::bitflags! {
    /// What is known about one position in the code.
    #[derive(Clone, Copy)]
    pub(super) struct Marks: u8 {
        const INSTRUCTION = 1;
        /// A handler's range starts here.
        const TRY_START = 2;
        /// Type inference keeps a state here.
        const BLOCK_START = 4;
    }
}

impl Verifier<'_, '_> {
    pub(super) fn is_instruction(&self, bci: usize) -> bool {
        self.marks.get(bci).is_some_and(|marks| marks.contains(Marks::INSTRUCTION))
    }

    fn is_range(&self, start: usize, end: usize) -> bool {
        self.is_instruction(start) && (end == self.code.bytecode.len() || self.is_instruction(end))
    }

    /// The `Class` constant of the `new` instruction at `bci`, if there is one.
    pub(super) fn allocated_class(&self, bci: usize) -> Option<u16> {
        match self.code.bytecode.get(bci..) {
            Some(&[NEW, high, low, ..]) if self.is_instruction(bci) => Some(u16::from_be_bytes([high, low])),
            _ => None,
        }
    }

    pub(super) fn caught_by(&mut self, handler: Handler) -> Type {
        if handler.catch_type == 0 { Type::THROWABLE } else { self.types.class_constant(handler.catch_type) }
    }

    /// Finds where the instructions start.
    pub(super) fn find_instructions(&mut self) -> Verified {
        let bytecode = self.code.bytecode;
        require(!bytecode.is_empty(), "Control flow falls through code end")?;
        self.marks.clear();
        self.marks.resize(bytecode.len(), Marks::empty());
        let mut bci = 0;
        while bci < bytecode.len() {
            self.marks[bci] = Marks::INSTRUCTION;
            bci += instruction_length(bytecode, bci).inspect_err(|_| self.bci = bci)?;
        }
        Ok(())
    }

    pub(super) fn check_exception_table(&mut self) -> Verified {
        for handler in self.code.handlers() {
            let Handler { start, end, handler: target, .. } = handler;
            if !self.is_range(start.into(), end.into()) || !self.is_instruction(target.into()) {
                return Err(malformed(format_args!(
                    "Illegal exception table entry: {start} to {end}, handler {target}"
                )));
            }
            self.marks[usize::from(start)] |= Marks::TRY_START;
            let caught = self.caught_by(handler);
            self.expect(caught, Type::THROWABLE, "Catch type is not a subclass of Throwable")?;
        }
        Ok(())
    }

    pub(super) fn check_local_variable_table(&self) -> Verified {
        for variable in self.code.local_variables(self.class) {
            let (start, end) =
                (usize::from(variable.start), usize::from(variable.start) + usize::from(variable.length));
            if !self.is_range(start, end) {
                return Err(malformed(format_args!("Illegal local variable table range {start} to {end}")));
            }
        }
        Ok(())
    }

    /// Checks the operands that the current instruction carries in the code, apart from branch targets.
    #[inline(always)]
    pub(super) fn check_operands(&mut self, instruction: Instruction<'_>) -> Verified {
        use Instruction::*;
        match instruction {
            Load { kind, local } | Store { kind, local } => self.check_local(local, kind),
            Increment { local, .. } | Ret(local) => self.check_local(local, Kind::Int),
            LoadConstant(index) => {
                let is_wide = self.constant_type(index)?.is_wide();
                require(is_wide == (self.code.bytecode[self.bci] == LDC2_W), "Invalid constant size in ldc")
            }
            Switch(switch) => self.check_switch(switch),
            GetStatic(index) | PutStatic(index) => self.check_tag(index, tag::FIELDREF),
            GetField(index) | PutField(index) => {
                self.check_tag(index, tag::FIELDREF)?;
                require(!self.owner(index).is_array(), "Expecting reference to class")
            }
            Invoke { kind, index } => self.check_invoke(kind, index),
            New(index) => require(self.class_dimensions(index)? == 0, "Illegal use of new on an array class"),
            NewReferenceArray(index) => require(self.class_dimensions(index)? < 255, "Array with too many dimensions"),
            NewMultiArray { index, dimensions } => require(
                (1..=self.class_dimensions(index)?).contains(&dimensions),
                "Illegal dimension in multianewarray",
            ),
            CheckCast(index) | InstanceOf(index) => self.check_tag(index, tag::CLASS),
            _ => Ok(()),
        }
    }

    #[inline]
    fn check_local(&self, local: u16, kind: Kind) -> Verified {
        require(usize::from(local) + kind.slots() <= self.code.max_locals.into(), "Illegal local variable number")
    }

    #[inline]
    fn check_tag(&self, index: u16, tag: u8) -> Verified {
        if self.class.raw_constant(index).0 == tag { Ok(()) } else { Err(wrong_constant(index)) }
    }

    fn class_dimensions(&mut self, index: u16) -> Verified<u8> {
        self.check_tag(index, tag::CLASS)?;
        Ok(self.types.class_constant(index).dimensions())
    }

    /// The type that `ldc` pushes.
    pub(super) fn constant_type(&mut self, index: u16) -> Verified<Type> {
        Ok(match self.class.raw_constant(index).0 {
            tag::INTEGER => Type::INT,
            tag::FLOAT => Type::FLOAT,
            tag::LONG => Type::LONG,
            tag::DOUBLE => Type::DOUBLE,
            tag::STRING => Type::STRING,
            tag::CLASS if self.class.major_version() >= 49 => Type::CLASS,
            tag::METHOD_HANDLE => Type::METHOD_HANDLE,
            tag::METHOD_TYPE => Type::METHOD_TYPE,
            tag::DYNAMIC => self.types.type_of_reference(index),
            _ => return Err(wrong_constant(index)),
        })
    }

    fn check_switch(&self, switch: Switch<'_>) -> Verified {
        let padding = &self.code.bytecode[self.bci + 1..(self.bci + 1).next_multiple_of(4)];
        let is_padded = self.class.major_version() >= 51 || padding.iter().all(|&byte| byte == 0);
        require(is_padded, "Nonzero padding byte in lookupswitch or tableswitch")?;
        require(switch.cases().is_sorted_by(|first, next| first.0 < next.0), "Bad lookupswitch instruction")
    }

    fn check_invoke(&mut self, kind: InvokeKind, index: u16) -> Verified {
        match (kind, self.class.raw_constant(index).0) {
            (InvokeKind::Virtual | InvokeKind::Special | InvokeKind::Static, tag::METHODREF) => {}
            (InvokeKind::Special | InvokeKind::Static, tag::INTERFACE_METHODREF)
                if self.class.major_version() >= 52 => {}
            (InvokeKind::Interface, tag::INTERFACE_METHODREF) => {
                let parameters = self.types.signature_of_reference(index).parameters();
                let slots: usize = parameters.map(|at| 1 + usize::from(self.types.parameter(at).is_wide())).sum();
                let (count, padding) = (self.code.bytecode[self.bci + 3], self.code.bytecode[self.bci + 4]);
                require(usize::from(count) == slots + 1, "Inconsistent args count operand in invokeinterface")?;
                require(padding == 0, "Fourth operand byte of invokeinterface must be zero")?;
            }
            (InvokeKind::Dynamic, tag::INVOKE_DYNAMIC) => {
                let padding = &self.code.bytecode[self.bci + 3..self.bci + 5];
                require(padding == [0, 0], "Third and fourth operand bytes of invokedynamic must be zero")?;
            }
            _ => return Err(wrong_constant(index)),
        }
        let name = self.member_name(index);
        let is_callable = !name.starts_with(b"<") || kind == InvokeKind::Special && name == b"<init>";
        require(is_callable, "Illegal call to internal method")
    }
}

#[cold]
fn wrong_constant(index: u16) -> super::Failure {
    invalid(format_args!("Illegal type at constant pool entry {index}"))
}
