//! Comparing two versions of a class, one of which is to take the other's place in a running program.

use crate::{ClassFile, Indices, Member};

/// What a redefinition would change, and may not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchemaChange {
    #[error("attempted to change superclass or interfaces")]
    Supertypes,
    #[error("attempted to change the class modifiers")]
    ClassModifiers,
    #[error("attempted to change the class NestHost, NestMembers, Record, or PermittedSubclasses attribute")]
    Attributes,
    #[error("attempted to change the schema (add/remove fields)")]
    Fields,
    #[error("attempted to add a method")]
    MethodAdded,
    #[error("attempted to delete a method")]
    MethodDeleted,
    #[error("attempted to change method modifiers")]
    MethodModifiers,
}

impl<'a> ClassFile<'a> {
    /// Whether `new` differs only in what nothing outside a method's own frames is built on.
    pub fn check_redefinition(&self, new: &Self) -> Result<(), SchemaChange> {
        let require = |holds: bool, change| if holds { Ok(()) } else { Err(change) };
        require(self.supertype_names().eq(new.supertype_names()), SchemaChange::Supertypes)?;
        require(self.flags() == new.flags(), SchemaChange::ClassModifiers)?;
        require(
            self.relatives() == new.relatives() && self.components() == new.components(),
            SchemaChange::Attributes,
        )?;
        require(self.field_declarations().eq(new.field_declarations()), SchemaChange::Fields)?;
        for method in new.methods() {
            let old = self.find_method(new.utf8(method.name), new.utf8(method.descriptor));
            let old = &self.methods()[old.ok_or(SchemaChange::MethodAdded)?];
            require(old.flags == method.flags, SchemaChange::MethodModifiers)?;
        }
        require(self.methods().len() == new.methods().len(), SchemaChange::MethodDeleted)
    }

    /// Whether each of `old`'s constants is here too, under the same index. Libraries that edit a class see to that.
    pub fn keeps_constants_of(&self, old: &Self) -> bool {
        let has_same_bootstrap = |index: u16| {
            let (new, old) = (self.bootstrap_method(index), old.bootstrap_method(index));
            new.handle == old.handle && new.arguments().eq(old.arguments())
        };
        self.constant_bytes().starts_with(old.constant_bytes())
            && self.bootstrap_method_count() >= old.bootstrap_method_count()
            && (0..old.bootstrap_method_count() as u16).all(has_same_bootstrap)
    }

    /// Whether two methods run alike and show alike in a stack trace, given that this class keeps `old`'s constants.
    pub fn has_same_code(&self, method: &Member, old: &Self, old_method: &Member) -> bool {
        self.major_version() == old.major_version()
            && self.source_file() == old.source_file()
            && self.member_attribute(method, b"Code") == old.member_attribute(old_method, b"Code")
    }

    fn constant_bytes(&self) -> &'a [u8] {
        // They follow the magic number, the version and their count, and come before the flags and two class constants.
        &self.bytes[10..self.header.interfaces as usize - 6]
    }

    fn supertype_names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.super_class().into_iter().chain(self.interfaces()).map(|index| self.class_name(index))
    }

    /// The names of its nest's host and members, and of its permitted subclasses.
    fn relatives(&self) -> [Option<Vec<&'a [u8]>>; 3] {
        let sorted = |classes: Indices<'_>| {
            let mut names: Vec<_> = classes.map(|index| self.class_name(index)).collect();
            names.sort_unstable();
            names
        };
        let host = self.nest_host().map(|index| vec![self.class_name(index)]);
        [host, Some(sorted(self.nest_members())), self.permitted_subclasses().map(sorted)]
    }

    fn components(&self) -> Option<Vec<[&'a [u8]; 2]>> {
        Some(self.record_components()?.map(|part| [self.utf8(part.name), self.utf8(part.descriptor)]).collect())
    }

    fn field_declarations(&self) -> impl Iterator<Item = (u16, &'a [u8], &'a [u8])> {
        self.fields().iter().map(|field| (field.flags.bits(), self.utf8(field.name), self.utf8(field.descriptor)))
    }
}
