//! Checks of the `Code` attribute and its tables. The bytecode itself is the verifier's business.

use smallvec::SmallVec;

use super::attributes::Owner;
use super::{Checked, Checker, Role, duplicate, require};
use crate::constants::tag;
use crate::reader::{Reader, item};
use crate::{Attributes, Code, FieldType, LocalVariable};

/// What identifies each local variable: its start, length, slot and name, from the high bits down.
type VariableKeys = SmallVec<[u64; 32]>;

impl<'a> Checker<'_, 'a> {
    pub(super) fn check_code(&mut self, code: &Code<'a>) -> Checked {
        let length = code.bytecode.len();
        require!(self, (1..=0xffff).contains(&length), "Invalid method Code length {length}");
        for handler in code.handlers() {
            let is_range = handler.start < handler.end && usize::from(handler.end) <= length;
            require!(self, is_range, "Illegal exception table range");
            require!(self, usize::from(handler.handler) < length, "Illegal exception table handler");
            self.expect_optional(handler.catch_type, tag::CLASS, "catch type")?;
        }
        let mut tail = Reader::new(code.tail);
        let attributes = Attributes::read(&mut tail)?;
        require!(self, tail.rest.is_empty(), "Code segment has wrong length");

        let (mut variables, mut generic_variables) = (VariableKeys::new(), VariableKeys::new());
        self.check_attributes(Owner::Code, attributes, |checker, name, body| match name {
            b"LineNumberTable" => {
                let in_range = checker.table::<4>(name, body)?.iter().all(|row| usize::from(item(row, 0)) < length);
                require!(checker, in_range, "Invalid pc in LineNumberTable");
                Ok(())
            }
            b"LocalVariableTable" => checker.check_variables(code, name, body, &mut variables),
            b"LocalVariableTypeTable" => checker.check_variables(code, name, body, &mut generic_variables),
            _ => Ok(()),
        })?;
        if self.version >= 49 && !variables.is_empty() {
            require!(self, duplicate(&mut variables).is_none(), "Duplicated LocalVariableTable entry");
            require!(self, duplicate(&mut generic_variables).is_none(), "Duplicated LocalVariableTypeTable entry");
            let all_match = generic_variables.iter().all(|key| variables.binary_search(key).is_ok());
            require!(self, all_match, "LocalVariableTypeTable entry does not match any LocalVariableTable entry");
        }
        Ok(())
    }

    fn check_variables(&mut self, code: &Code<'_>, table: &[u8], body: &'a [u8], keys: &mut VariableKeys) -> Checked {
        for row in self.table(table, body)? {
            let LocalVariable { start, length, name, descriptor, slot } = LocalVariable::from_row(row);
            let end = usize::from(start) + usize::from(length);
            let in_range = usize::from(start) < code.bytecode.len() && end <= code.bytecode.len();
            require!(self, in_range, "Invalid range {start} to {end} of a local variable");
            self.text(name, Role::FieldName)?;
            let slots = if table == b"LocalVariableTable" {
                FieldType(self.text(descriptor, Role::FieldDescriptor)?).kind().slots()
            } else {
                self.expect(descriptor, tag::UTF8, "local variable signature")?;
                1
            };
            require!(
                self,
                usize::from(slot) + slots <= code.max_locals.into(),
                "Invalid index {slot} of a local variable"
            );
            keys.push([start, length, slot, name].into_iter().fold(0, |key, part| key << 16 | u64::from(part)));
        }
        Ok(())
    }
}
