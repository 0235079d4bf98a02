//! The types in the local variables and on the operand stack at one instruction.

use super::types::Type;
use super::{Failure, Verified, Verifier, invalid, require};
use crate::StackOp;

#[derive(Clone, Default)]
pub(super) struct Frame {
    /// Variables past the end are `Top`, so a large `max_locals` costs nothing.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// Whether a constructor has yet to call another one on `this`.
    pub this_is_uninitialized: bool,
}

impl Frame {
    #[inline]
    pub fn local(&self, index: usize) -> Type {
        self.locals.get(index).copied().unwrap_or(Type::TOP)
    }

    #[inline]
    pub fn set_local(&mut self, index: usize, value: Type) {
        let end = index + 1 + usize::from(value.is_wide());
        if end > self.locals.len() {
            self.locals.resize(end, Type::TOP);
        }
        if index > 0 && self.locals[index - 1].is_wide() {
            self.locals[index - 1] = Type::TOP;
        }
        self.locals[end - 1] = Type::TOP;
        self.locals[index] = value;
    }

    pub fn slots(&mut self) -> impl Iterator<Item = &mut Type> {
        self.locals.iter_mut().chain(&mut self.stack)
    }

    pub fn replace(&mut self, old: Type, new: Type) {
        self.slots().filter(|slot| **slot == old).for_each(|slot| *slot = new);
    }
}

impl Verifier<'_, '_> {
    #[cold]
    pub(super) fn mismatch(&self, problem: &str, expected: &str, found: Type) -> Failure {
        invalid(format_args!("{problem}: expected {expected}, found {}", self.types.show(found)))
    }

    #[inline]
    pub(super) fn expect(&mut self, found: Type, expected: Type, problem: &str) -> Verified {
        if self.types.is_assignable(found, expected)? {
            return Ok(());
        }
        Err(self.mismatch(problem, &self.types.show(expected), found))
    }

    #[cold]
    pub(super) fn bad_operand(&self, expected: &str, found: Type) -> Failure {
        self.mismatch("Bad type on operand stack", expected, found)
    }

    /// Pushes a value, whether it takes one slot or two. The drivers check the depth after each instruction.
    #[inline]
    pub(super) fn push(&mut self, value: Type) {
        self.frame.stack.push(value);
        if value.is_wide() {
            self.frame.stack.push(Type::SECOND_HALF);
        }
    }

    #[inline]
    pub(super) fn check_depth(&self) -> Verified {
        require(self.frame.stack.len() <= self.code.max_stack.into(), "Operand stack overflow")
    }

    #[inline]
    pub(super) fn pop_slot(&mut self) -> Verified<Type> {
        self.frame.stack.pop().ok_or_else(|| invalid("Operand stack underflow"))
    }

    /// Pops a value that is assignable to `expected`, and gives its own type.
    #[inline]
    pub(super) fn pop(&mut self, expected: Type) -> Verified<Type> {
        let mut found = self.pop_slot()?;
        if found == Type::SECOND_HALF {
            found = self.pop_slot()?;
        }
        self.expect(found, expected, "Bad type on operand stack")?;
        Ok(found)
    }

    /// Pops a reference, initialized or not.
    #[inline]
    pub(super) fn pop_reference(&mut self) -> Verified<Type> {
        let found = self.pop_slot()?;
        if found.is_reference() { Ok(found) } else { Err(self.bad_operand("a reference", found)) }
    }

    pub(super) fn shuffle(&mut self, op: StackOp) -> Verified {
        let (count, pushes) = op.effect();
        let mut popped = [Type::TOP; 4];
        for slot in popped[..count].iter_mut().rev() {
            *slot = self.pop_slot()?;
        }
        // The slots move in at most two groups, which start at slot 0 and at the first slot pushed.
        let starts = [0, pushes.first().copied().unwrap_or(0)].map(|slot| popped[usize::from(slot)]);
        if starts.contains(&Type::SECOND_HALF) {
            return Err(self.bad_operand("a whole value", Type::SECOND_HALF));
        }
        if popped[..count].contains(&Type::TOP) {
            return Err(self.bad_operand("a value", Type::TOP));
        }
        self.frame.stack.extend(pushes.iter().map(|&slot| popped[usize::from(slot)]));
        Ok(())
    }
}
