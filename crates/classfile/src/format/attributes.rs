//! Checks of the predefined attributes of classes, members and record components (JVMS 4.7).
//!
//! The insides of annotations and generic signatures are left to reflection, as the specification asks.

use super::{Checked, Checker, Role, duplicate, modifiers, require};
use crate::attributes::first_version;
use crate::constants::tag;
use crate::mutf8::to_string_lossy;
use crate::reader::{Reader, item, rows};
use crate::{AccessFlags, Attributes, FieldType, Indices, Kind, Member, RecordComponent};

/// What owns a table of attributes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Class,
    Field,
    StaticField,
    Method,
    Code,
    RecordComponent,
}

/// Whether `owner` may have at most one attribute called `name`.
fn is_unique(owner: Owner, name: &[u8]) -> bool {
    match name {
        b"StackMapTable" => owner == Owner::Code,
        b"ConstantValue" => owner == Owner::StaticField,
        b"Code"
        | b"MethodParameters"
        | b"AnnotationDefault"
        | b"RuntimeVisibleParameterAnnotations"
        | b"RuntimeInvisibleParameterAnnotations" => owner == Owner::Method,
        b"Signature"
        | b"RuntimeVisibleAnnotations"
        | b"RuntimeInvisibleAnnotations"
        | b"RuntimeVisibleTypeAnnotations"
        | b"RuntimeInvisibleTypeAnnotations" => owner != Owner::Code,
        b"SourceFile"
        | b"SourceDebugExtension"
        | b"InnerClasses"
        | b"EnclosingMethod"
        | b"BootstrapMethods"
        | b"NestHost"
        | b"NestMembers"
        | b"Record"
        | b"PermittedSubclasses" => owner == Owner::Class,
        _ => false,
    }
}

impl<'a> Checker<'_, 'a> {
    /// Checks what all tables have in common, and passes each attribute that this version knows to `check`.
    pub(super) fn check_attributes(
        &mut self,
        owner: Owner,
        attributes: Attributes<'a>,
        mut check: impl FnMut(&mut Self, &'a [u8], &'a [u8]) -> Checked,
    ) -> Checked {
        let mut seen = smallvec::SmallVec::<[&[u8]; 16]>::new();
        for (index, body) in attributes {
            self.expect(index, tag::UTF8, "attribute name")?;
            let name = self.class.utf8(index);
            if self.version < first_version(name) {
                continue;
            }
            if is_unique(owner, name) {
                require!(self, !seen.contains(&name), "Multiple {} attributes", to_string_lossy(name));
                seen.push(name);
            }
            match name {
                b"Signature" if owner != Owner::Code => self.check_index(name, body, tag::UTF8)?,
                b"Synthetic" | b"Deprecated" if !matches!(owner, Owner::Code | Owner::RecordComponent) => {
                    self.check_length(name, body, 0)?;
                }
                _ => check(self, name, body)?,
            }
        }
        Ok(())
    }

    fn check_length(&self, name: &[u8], body: &[u8], length: usize) -> Checked {
        require!(self, body.len() == length, "Wrong {} attribute length {}", to_string_lossy(name), body.len());
        Ok(())
    }

    /// The rows of an attribute that holds nothing but a counted table.
    pub(super) fn table<const N: usize>(&self, name: &[u8], body: &'a [u8]) -> Checked<&'a [[u8; N]]> {
        self.check_length(name, body, 2 + N * usize::from(item(body, 0)))?;
        Ok(rows(body))
    }

    /// Checks an attribute that holds one index.
    fn check_index(&self, name: &[u8], body: &[u8], tag: u8) -> Checked {
        self.check_length(name, body, 2)?;
        self.expect_in(name, item(body, 0), tag)
    }

    fn check_class_list(&self, name: &[u8], body: &'a [u8]) -> Checked {
        self.table::<2>(name, body)?;
        Indices::counted(body).try_for_each(|index| self.expect_in(name, index, tag::CLASS))
    }

    fn expect_in(&self, name: &[u8], index: u16, tag: u8) -> Checked {
        let suits = self.tag(index) == tag;
        require!(self, suits, "Invalid constant pool index {index} in {} attribute", to_string_lossy(name));
        Ok(())
    }

    pub(super) fn check_field_attributes(&mut self, field: &Member) -> Checked {
        let owner = if field.flags.is_static() { Owner::StaticField } else { Owner::Field };
        self.check_attributes(owner, self.class.member_attributes(field), |checker, name, body| {
            if name != b"ConstantValue" || owner == Owner::Field {
                return Ok(());
            }
            let descriptor = checker.class.utf8(field.descriptor);
            let tag = match FieldType(descriptor).kind().on_stack() {
                Kind::Int => tag::INTEGER,
                Kind::Long => tag::LONG,
                Kind::Float => tag::FLOAT,
                Kind::Double => tag::DOUBLE,
                _ if descriptor == b"Ljava/lang/String;" => tag::STRING,
                _ => return Err(checker.class.format_error("Inconsistent constant value type")),
            };
            checker.check_index(name, body, tag)
        })
    }

    pub(super) fn check_method_attributes(&mut self, method: &Member) -> Checked {
        self.check_attributes(Owner::Method, self.class.member_attributes(method), |checker, name, body| match name {
            b"Exceptions" => checker.check_class_list(name, body),
            b"MethodParameters" => checker.check_length(name, body, 1 + 4 * usize::from(*body.first().unwrap_or(&0))),
            _ => Ok(()),
        })
    }

    pub(super) fn check_class_attributes(&mut self) -> Checked {
        let class = self.class;
        self.check_attributes(Owner::Class, class.attributes(), |checker, name, body| match name {
            b"SourceFile" => checker.check_index(name, body, tag::UTF8),
            b"InnerClasses" => checker.check_inner_classes(name, body),
            b"EnclosingMethod" => {
                checker.check_length(name, body, 4)?;
                checker.expect(item(body, 0), tag::CLASS, "enclosing class")?;
                checker.expect_optional(item(body, 1), tag::NAME_AND_TYPE, "enclosing method")
            }
            b"BootstrapMethods" => checker.check_bootstrap_methods(),
            b"NestHost" => checker.check_index(name, body, tag::CLASS),
            b"NestMembers" => {
                require!(
                    checker,
                    class.attribute(b"NestHost").is_none(),
                    "Conflicting NestHost and NestMembers attributes"
                );
                checker.check_class_list(name, body)
            }
            b"PermittedSubclasses" => {
                require!(checker, !class.flags().is_final(), "PermittedSubclasses attribute in final class");
                checker.check_class_list(name, body)
            }
            b"Record" => checker.check_record(name, body),
            _ => Ok(()),
        })
    }

    fn check_inner_classes(&self, name: &[u8], body: &'a [u8]) -> Checked {
        let mut entries = Vec::new();
        for (entry, row) in self.class.inner_classes().zip(Reader::new(body).table::<8>()?) {
            self.expect(entry.inner, tag::CLASS, "inner class")?;
            entry.outer.map_or(Ok(()), |outer| self.expect_instance_class(outer, "outer class"))?;
            self.expect_optional(entry.name.unwrap_or(0), tag::UTF8, "inner class name")?;
            require!(self, entry.outer != Some(entry.inner), "Class is both outer and inner class");
            if self.version >= 53 && item(row, 3) & AccessFlags::MODULE.bits() != 0 {
                return Err(self.class.not_a_class());
            }
            let flags = entry.flags.bits();
            require!(
                self,
                modifiers::suit_class(entry.flags, self.version),
                "Illegal inner class modifiers {flags:#X}"
            );
            entries.push((entry.inner, entry.outer, entry.name, flags));
        }
        if self.version >= 49 {
            self.table::<8>(name, body)?;
            require!(self, duplicate(&mut entries).is_none(), "Duplicate entry in InnerClasses attribute");
        }
        Ok(())
    }

    fn check_bootstrap_methods(&self) -> Checked {
        for position in 0..self.class.bootstrap_method_count() {
            let method = self.class.bootstrap_method(position as u16);
            self.expect(method.handle, tag::METHOD_HANDLE, "bootstrap method")?;
            for index in method.arguments() {
                let loadable =
                    matches!(self.tag(index), tag::INTEGER..=tag::STRING | tag::METHOD_HANDLE..=tag::DYNAMIC);
                require!(self, loadable, "Invalid constant pool index {index} for bootstrap argument");
            }
        }
        Ok(())
    }

    fn check_record(&mut self, name: &[u8], body: &'a [u8]) -> Checked {
        let mut reader = Reader::new(body);
        for _ in 0..reader.u16()? {
            let component = RecordComponent::read(&mut reader)?;
            self.text(component.name, Role::FieldName)?;
            self.text(component.descriptor, Role::FieldDescriptor)?;
            self.check_attributes(Owner::RecordComponent, component.attributes, |_, _, _| Ok(()))?;
        }
        self.check_length(name, body, body.len() - reader.rest.len())
    }
}
