//! Loading and resolving, for the JDK's boot classes, what an earlier run needed and this one has not asked for yet.
//!
//! The classes have the same bytes as in that run, so what succeeded then needs no checks now.

use dewar_classfile::{Constant, is_signature_polymorphic};

use super::loader::IS_LOADING_AHEAD;
use super::lookup;
use crate::{Class, Field, Method, Record, Thread, vm};

impl Class {
    /// The class's package stays out of `Package.getPackages` until the class is linked.
    pub fn load_ahead(thread: &Thread, name: &[u8]) -> Option<&'static Self> {
        IS_LOADING_AHEAD.set(true);
        let found = vm().boot_loader.find_class(thread, name);
        IS_LOADING_AHEAD.set(false);
        found.unwrap_or_else(|_| thread.take_exception().and(None))
    }

    /// The indices of the constants that have been resolved.
    pub fn resolved_indices(&self) -> impl Iterator<Item = u16> {
        (0..self.pool.len() as u16).filter(|index| self.resolved(*index).is_some())
    }

    /// Resolves one of the earlier run's [`Class::resolved_indices`], if it names a loaded class or a member of one.
    pub fn resolve_ahead(&self, index: u16) {
        if self.resolved(index).is_none()
            && let Some(address) = self.find_among_loaded(index)
        {
            self.remember(index, address);
        }
    }

    fn find_among_loaded(&self, index: u16) -> Option<u32> {
        let file = self.pool_file();
        let owner = |class| {
            self.resolve_ahead(class);
            self.resolved_class(class).map(|owner| (owner, file.member_ref(index)))
        };
        match file.constant(index) {
            Constant::Class(name) => self.loader().loaded_class(file.utf8(name)).map(Self::address),
            Constant::Fieldref { class, .. } => {
                let (owner, named) = owner(class)?;
                lookup::find_field(owner, named.name, named.descriptor).map(Field::address)
            }
            Constant::Methodref { class, .. } | Constant::InterfaceMethodref { class, .. } => {
                let (owner, named) =
                    owner(class).filter(|(owner, named)| !is_signature_polymorphic(owner.name(), named.name))?;
                lookup::find_method(owner, named.name, named.descriptor).map(Method::address)
            }
            _ => None,
        }
    }
}
