//! What each instruction does to the types in a frame (JVMS 4.10.1.9).

use super::types::Type;
use super::{Verified, Verifier, invalid, require};
use crate::{Instruction, Kind, Operands};

impl Verifier<'_, '_> {
    /// Applies an instruction whose operands have been checked. Where control goes next is the caller's business.
    #[inline(always)]
    pub(super) fn execute(&mut self, instruction: Instruction<'_>) -> Verified {
        use Instruction::*;
        match instruction {
            Nop | Goto(_) | Ret(_) => {}
            NullConst => self.push(Type::NULL),
            IntConst(_) => self.push(Type::INT),
            LongConst(_) => self.push(Type::LONG),
            FloatConst(_) => self.push(Type::FLOAT),
            DoubleConst(_) => self.push(Type::DOUBLE),
            LoadConstant(index) => {
                let constant = self.constant_type(index)?;
                self.push(constant);
            }
            Load { kind, local } => self.push(self.read_local(local, kind)?),
            Store { kind, local } => {
                let value = match self.frame.stack.last() {
                    _ if !kind.is_reference() => self.pop(Type::of(kind))?,
                    Some(top) if top.subroutine().is_some() => self.pop_slot()?,
                    _ => self.pop_reference()?,
                };
                self.frame.set_local(local.into(), value);
            }
            Increment { local, .. } => _ = self.read_local(local, Kind::Int)?,
            ArrayLoad(kind) => {
                let element = self.pop_element(kind)?;
                self.push(element);
            }
            ArrayStore(kind) => {
                self.pop(Type::of(kind))?;
                self.pop_element(kind)?;
            }
            Stack(op) => self.shuffle(op)?,
            Arithmetic { op, kind } => {
                self.pop(if op.is_shift() { Type::INT } else { Type::of(kind) })?;
                self.convert(Type::of(kind), Type::of(kind))?;
            }
            Negate(kind) => self.convert(Type::of(kind), Type::of(kind))?,
            Convert { from, to } => self.convert(Type::of(from), Type::of(to))?,
            Compare { kind, .. } => {
                self.pop(Type::of(kind))?;
                self.convert(Type::of(kind), Type::INT)?;
            }
            If { operands: Operands::IntAndZero, .. } | Switch(_) => _ = self.pop(Type::INT)?,
            If { operands: Operands::Ints, .. } => _ = (self.pop(Type::INT)?, self.pop(Type::INT)?),
            If { operands: Operands::ReferenceAndNull, .. } | MonitorEnter | MonitorExit => _ = self.pop_reference()?,
            If { operands: Operands::References, .. } => _ = (self.pop_reference()?, self.pop_reference()?),
            Jsr(target) => self.push(Type::return_address(target)),
            Return(kind) => self.leave(kind)?,
            GetStatic(index) => {
                let value = self.types.type_of_reference(index);
                self.push(value);
            }
            PutStatic(index) => {
                let value = self.types.type_of_reference(index);
                self.pop(value)?;
            }
            GetField(index) => self.get_field(index)?,
            PutField(index) => self.put_field(index)?,
            Invoke { kind, index } => self.invoke(kind, index)?,
            New(_) => self.push(Type::uninitialized(self.bci)),
            NewArray(kind) => self.convert(Type::INT, Type::array_of(kind))?,
            NewReferenceArray(index) => {
                let component = self.types.class_constant(index);
                self.convert(Type::INT, component.with_dimensions(component.dimensions() + 1))?;
            }
            NewMultiArray { index, dimensions } => {
                (0..dimensions).try_for_each(|_| self.pop(Type::INT).map(drop))?;
                let array = self.types.class_constant(index);
                self.push(array);
            }
            ArrayLength => {
                self.pop_array(Type::is_array, "an array")?;
                self.push(Type::INT);
            }
            Throw => _ = self.pop(Type::THROWABLE)?,
            CheckCast(index) => {
                let class = self.types.class_constant(index);
                self.convert(Type::OBJECT, class)?;
            }
            InstanceOf(_) => self.convert(Type::OBJECT, Type::INT)?,
        }
        self.check_depth()
    }

    #[inline]
    fn convert(&mut self, from: Type, to: Type) -> Verified {
        self.pop(from)?;
        self.push(to);
        Ok(())
    }

    #[inline]
    fn read_local(&self, local: u16, kind: Kind) -> Verified<Type> {
        let found = self.frame.local(local.into());
        let suits = if kind.is_reference() { found.is_reference() } else { found == Type::of(kind) };
        if suits { Ok(found) } else { Err(self.mismatch("Bad local variable type", kind.name(), found)) }
    }

    fn pop_array(&mut self, suits: impl Fn(Type) -> bool, expected: &str) -> Verified {
        let array = self.pop_slot()?;
        if array == Type::NULL || self.types.alternatives(&array).iter().all(|&array| suits(array)) {
            return Ok(());
        }
        Err(self.bad_operand(expected, array))
    }

    /// Pops an index and an array, and gives the type of an element on the stack.
    fn pop_element(&mut self, kind: Kind) -> Verified<Type> {
        self.pop(Type::INT)?;
        match kind {
            Kind::Reference => {
                let array = self.pop_slot()?;
                return self.types.component(array).ok_or_else(|| self.bad_operand("an array of references", array));
            }
            Kind::Byte => {
                let arrays = [Kind::Byte, Kind::Boolean].map(Type::array_of);
                self.pop_array(|array| arrays.contains(&array), "byte[] or boolean[]")?;
            }
            _ => _ = self.pop(Type::array_of(kind))?,
        }
        Ok(Type::of(kind))
    }

    fn leave(&mut self, kind: Kind) -> Verified {
        match (kind, self.result) {
            (Kind::Void, None) => require(
                !(self.is_constructor && self.frame.this_is_uninitialized),
                "Constructor must call super() or this() before return",
            ),
            (Kind::Void, Some(_)) => Err(invalid("Method expects a return value")),
            (_, None) => Err(invalid("Method does not expect a return value")),
            (_, Some(result)) => {
                let value = self.pop(Type::of(kind))?;
                self.expect(value, result, "Bad return type")
            }
        }
    }
}
