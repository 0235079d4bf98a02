//! Verification by type checking (JVMS 4.10.1): one pass that holds the code to its declared frames.

use std::fmt::Display;

use super::handlers::{ALL_SLOTS, Covering};
use super::stack_map::{DeclaredFrame, StackMap};
use super::types::Type;
use super::{Failure, Verified, Verifier, invalid, require};
use crate::{Instruction, InvokeKind, decode};

impl Verifier<'_, '_> {
    pub(super) fn check_method(&mut self, map: &mut StackMap, covering: &mut Covering) -> Verified {
        self.check_exception_table()?;
        self.check_local_variable_table()?;
        self.read_stack_map(map)?;
        covering.reset(&self.code, map);
        let bytecode = self.code.bytecode;
        let has_handlers = self.code.handlers().len() != 0;
        let mut frames = map.frames.iter().peekable();
        let mut falls_through = true;
        // Handlers see only the local variables, so only those that may have changed are checked again.
        let mut changed = 0..0;
        while self.bci < bytecode.len() {
            if let Some(declared) = frames.next_if(|frame| frame.bci == self.bci) {
                if falls_through {
                    self.check_frame(map, declared)?;
                }
                map.assume(declared, &mut self.frame);
                changed = ALL_SLOTS;
            } else {
                require(falls_through, "Expecting a stackmap frame")?;
            }
            if has_handlers {
                self.enter_handlers(covering, map, std::mem::take(&mut changed))?;
            }

            let (instruction, next) = decode(bytecode, self.bci)?;
            let this_was_uninitialized = self.frame.this_is_uninitialized;
            self.check_operands(instruction)?;
            self.execute(instruction)?;
            match instruction {
                Instruction::If { target, .. } | Instruction::Goto(target) => self.check_jump(map, target)?,
                Instruction::Switch(switch) => switch.targets().try_for_each(|target| self.check_jump(map, target))?,
                Instruction::Jsr(_) | Instruction::Ret(_) => return Err(invalid("Bad instruction: jsr or ret")),
                // A store also destroys a `long` or `double` that it overlaps.
                Instruction::Store { local, .. } => {
                    changed = usize::from(local.saturating_sub(1))..usize::from(local) + 2
                }
                Instruction::Invoke { kind: InvokeKind::Special, .. } if has_handlers => {
                    // A constructor can throw after it has initialized its object, but then `this` stays unusable.
                    let after = std::mem::replace(&mut self.frame.this_is_uninitialized, this_was_uninitialized);
                    self.check_covered(covering, map, ALL_SLOTS)?;
                    self.frame.this_is_uninitialized = after;
                }
                _ => {}
            }
            falls_through = instruction.falls_through();
            self.bci = next;
        }
        require(!falls_through, "Control flow falls through code end")
    }

    fn check_jump(&mut self, map: &StackMap, target: usize) -> Verified {
        self.check_frame(map, &map.frames[map.position(target)?])
    }

    /// Checks that the current frame may flow into `declared`.
    fn check_frame(&mut self, map: &StackMap, declared: &DeclaredFrame) -> Verified {
        self.check_locals(map, declared)?;
        self.check_stack(map, declared, None)
    }

    pub(super) fn check_locals(&mut self, map: &StackMap, declared: &DeclaredFrame) -> Verified {
        for (slot, expected) in map.locals(declared) {
            self.check_slot(declared, ("locals", slot), self.frame.local(slot), expected)?;
        }
        if self.frame.this_is_uninitialized && !declared.this_is_uninitialized {
            return Err(inconsistent(declared, "this is still uninitialized"));
        }
        Ok(())
    }

    /// An exception that is `caught` replaces the stack.
    pub(super) fn check_stack(&mut self, map: &StackMap, declared: &DeclaredFrame, caught: Option<Type>) -> Verified {
        if caught.map_or(self.frame.stack.len(), |_| 1) != map.stack(declared).len() {
            return Err(inconsistent(declared, "the stack sizes differ"));
        }
        for (slot, &expected) in map.stack(declared).iter().enumerate() {
            self.check_slot(declared, ("stack", slot), caught.unwrap_or_else(|| self.frame.stack[slot]), expected)?;
        }
        Ok(())
    }

    #[inline]
    fn check_slot(&mut self, declared: &DeclaredFrame, place: (&str, usize), found: Type, expected: Type) -> Verified {
        if self.types.is_assignable(found, expected)? {
            return Ok(());
        }
        let (found, expected) = (self.types.show(found), self.types.show(expected));
        Err(inconsistent(declared, format_args!("expected {expected} in {}[{}], found {found}", place.0, place.1)))
    }
}

#[cold]
fn inconsistent(declared: &DeclaredFrame, detail: impl Display) -> Failure {
    invalid(format_args!("Inconsistent stackmap frames at target {}: {detail}", declared.bci))
}
