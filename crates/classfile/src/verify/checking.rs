//! Verification by type checking (JVMS 4.10.1): one pass that holds the code to its declared frames.

use super::stack_map::{DeclaredFrame, StackMap};
use super::structure::Marks;
use super::types::Type;
use super::{Verified, Verifier, invalid, require};
use crate::{Instruction, InvokeKind, decode};

impl Verifier<'_, '_> {
    pub(super) fn check_method(&mut self, map: &mut StackMap) -> Verified {
        self.check_local_variable_table()?;
        self.read_stack_map(map)?;
        let bytecode = self.code.bytecode;
        let has_handlers = self.code.handlers().len() != 0;
        let mut frames = map.frames.iter().peekable();
        let mut falls_through = true;
        // Handlers see only the local variables, so they are checked again only when those may have changed.
        let mut locals_changed = false;
        while self.bci < bytecode.len() {
            if let Some(declared) = frames.next_if(|frame| frame.bci == self.bci) {
                if falls_through {
                    self.check_frame(map, declared, None)?;
                }
                map.assume(declared, &mut self.frame);
                locals_changed = true;
            } else {
                require(falls_through, "Expecting a stackmap frame")?;
            }
            if has_handlers && (locals_changed || self.marks[self.bci].contains(Marks::TRY_START)) {
                self.check_handlers(map)?;
                locals_changed = false;
            }

            let (instruction, next) = decode(bytecode, self.bci)?;
            let this_was_uninitialized = self.frame.this_is_uninitialized;
            self.check_operands(instruction)?;
            self.execute(instruction)?;
            match instruction {
                Instruction::If { target, .. } | Instruction::Goto(target) => self.check_jump(map, target, None)?,
                Instruction::Switch(switch) => {
                    switch.targets().try_for_each(|target| self.check_jump(map, target, None))?
                }
                Instruction::Jsr(_) | Instruction::Ret(_) => return Err(invalid("Bad instruction: jsr or ret")),
                Instruction::Store { .. } => locals_changed = true,
                Instruction::Invoke { kind: InvokeKind::Special, .. } if has_handlers => {
                    // A constructor can throw after it has initialized its object, but then `this` stays unusable.
                    let after = std::mem::replace(&mut self.frame.this_is_uninitialized, this_was_uninitialized);
                    self.check_handlers(map)?;
                    self.frame.this_is_uninitialized = after;
                }
                _ => {}
            }
            falls_through = instruction.falls_through();
            self.bci = next;
        }
        require(!falls_through, "Control flow falls through code end")
    }

    fn check_handlers(&mut self, map: &StackMap) -> Verified {
        let bci = self.bci as u16;
        for handler in self.code.handlers().filter(|handler| (handler.start..handler.end).contains(&bci)) {
            let caught = self.caught_by(handler);
            self.check_jump(map, handler.handler.into(), Some(caught))?;
        }
        Ok(())
    }

    fn check_jump(&mut self, map: &StackMap, target: usize, caught: Option<Type>) -> Verified {
        match map.at(target) {
            Some(declared) => self.check_frame(map, declared, caught),
            None => Err(invalid(format_args!("Expecting a stackmap frame at branch target {target}"))),
        }
    }

    /// Checks that the current frame may flow into `declared`. An exception that is `caught` replaces the stack.
    fn check_frame(&mut self, map: &StackMap, declared: &DeclaredFrame, caught: Option<Type>) -> Verified {
        let stack = if caught.is_some() { caught.as_slice() } else { &self.frame.stack };
        let inconsistent = |detail: std::fmt::Arguments<'_>| {
            Err(invalid(format_args!("Inconsistent stackmap frames at target {}: {detail}", declared.bci)))
        };
        if stack.len() != map.stack(declared).len() {
            return inconsistent(format_args!("the stack sizes differ"));
        }
        let mut check = |place: &str, slot: usize, found: Type, expected: Type| {
            if self.types.is_assignable(found, expected)? {
                return Ok(());
            }
            let (found, expected) = (self.types.show(found), self.types.show(expected));
            inconsistent(format_args!("expected {expected} in {place}[{slot}], found {found}"))
        };
        for (slot, expected) in map.locals(declared) {
            check("locals", slot, self.frame.local(slot), expected)?;
        }
        for (slot, (&found, &expected)) in stack.iter().zip(map.stack(declared)).enumerate() {
            check("stack", slot, found, expected)?;
        }
        if self.frame.this_is_uninitialized && !declared.this_is_uninitialized {
            return inconsistent(format_args!("this is still uninitialized"));
        }
        Ok(())
    }
}
