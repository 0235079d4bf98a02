//! Checks of the constant pool (JVMS 4.4).

use super::{Checked, Checker, Role, require};
use crate::constants::tag;
use crate::reference_kind::*;
use crate::{Constant, mutf8};

impl Checker<'_, '_> {
    pub(super) fn check_constants(&mut self) -> Checked {
        (1..self.class.constant_count()).try_for_each(|index| self.check_constant(index as u16))
    }

    fn check_constant(&mut self, index: u16) -> Checked {
        let class = self.class;
        let (tag, first, second) = class.raw_constant(index);
        let first_version = match tag {
            tag::METHOD_HANDLE | tag::METHOD_TYPE | tag::INVOKE_DYNAMIC => 51,
            tag::DYNAMIC => 55,
            _ => 0,
        };
        require!(self, self.version >= first_version, "Class file version does not support constant tag {tag}");
        match tag {
            tag::UTF8 => {
                let legal = mutf8::is_well_formed(class.utf8(index), self.version <= 47);
                require!(self, legal, "Illegal UTF8 string in constant pool");
            }
            tag::CLASS => _ = self.text(first, Role::ClassName)?,
            tag::STRING => self.expect(first, tag::UTF8, "string")?,
            tag::METHOD_TYPE => _ = self.text(first, Role::MethodDescriptor)?,
            tag::NAME_AND_TYPE => {
                let is_method = class.utf8(second).starts_with(b"(");
                self.text(first, if is_method { Role::MethodName } else { Role::FieldName })?;
                self.text(second, if is_method { Role::MethodDescriptor } else { Role::FieldDescriptor })?;
            }
            tag::FIELDREF | tag::METHODREF | tag::INTERFACE_METHODREF => {
                self.expect(first, tag::CLASS, "class")?;
                self.check_name_and_type(second, tag != tag::FIELDREF)?;
                if let (tag::METHODREF, (name @ [b'<', ..], descriptor)) = (tag, class.name_and_type(second)) {
                    let legal = name == b"<init>" && descriptor.ends_with(b")V");
                    require!(self, legal, "Bad method name or signature at constant pool index {index}");
                }
            }
            tag::DYNAMIC | tag::INVOKE_DYNAMIC => {
                self.check_name_and_type(second, tag == tag::INVOKE_DYNAMIC)?;
                require!(self, usize::from(first) < class.bootstrap_method_count(), "Missing bootstrap method {first}");
            }
            tag::METHOD_HANDLE => self.check_method_handle(index)?,
            tag::MODULE | tag::PACKAGE => return Err(class.format_error(format_args!("Unknown constant tag {tag}"))),
            _ => {}
        }
        Ok(())
    }

    /// Checks that `index` describes the right sort of member. Its own entry's check covers the grammar.
    fn check_name_and_type(&self, index: u16, is_method: bool) -> Checked {
        self.expect(index, tag::NAME_AND_TYPE, "name and type")?;
        let descriptor = self.class.raw_constant(index).2;
        let role = if is_method { Role::MethodDescriptor } else { Role::FieldDescriptor };
        let suits = self.class.utf8(descriptor).starts_with(b"(") == is_method;
        require!(self, suits, "Illegal {} \"{}\"", role.description(), self.show(descriptor));
        Ok(())
    }

    fn check_method_handle(&self, index: u16) -> Checked {
        let Constant::MethodHandle { kind, reference } = self.class.constant(index) else { return Ok(()) };
        let suits_kind = match (kind, self.tag(reference)) {
            (GET_FIELD..=PUT_STATIC, tag::FIELDREF) | (INVOKE_INTERFACE, tag::INTERFACE_METHODREF) => return Ok(()),
            (INVOKE_VIRTUAL..=NEW_INVOKE_SPECIAL, tag::METHODREF) => true,
            (INVOKE_STATIC | INVOKE_SPECIAL, tag::INTERFACE_METHODREF) => self.version >= 52,
            _ => false,
        };
        require!(self, suits_kind, "Bad method handle kind at constant pool index {index}");
        let suits_name = (self.class.member_ref(reference).name == b"<init>") == (kind == NEW_INVOKE_SPECIAL);
        require!(self, suits_name, "Bad method handle name at constant pool index {index}");
        Ok(())
    }
}
