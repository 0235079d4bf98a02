//! Linking (JVMS 5.4): verification, loading constraints, and entering the hierarchy that the optimizer sees.

use std::sync::atomic::Ordering;

use dewar_classfile::{Hierarchy, VerifyError, verify};

use super::{constraints, resolve};
use crate::{Class, ClassState, Method, Result, Thread, Thrown, code, exceptions};

impl Class {
    #[inline]
    pub fn link(&'static self, thread: &Thread) -> Result<()> {
        if self.state() == ClassState::Loaded { self.link_slowly(thread) } else { Ok(()) }
    }

    /// Every step may be repeated, so threads that race need no lock.
    fn link_slowly(&'static self, thread: &Thread) -> Result<()> {
        self.superclass().into_iter().chain(self.interfaces()).try_for_each(|supertype| supertype.link(thread))?;
        if let Some(file) = self.file().filter(|_| !self.is_trusted) {
            match verify(file, &mut Loading { thread, class: self }) {
                Ok(()) => {}
                Err(VerifyError::Invalid(problem)) => return thread.throw(&exceptions::VERIFY, problem),
                Err(VerifyError::Format(problem)) => return thread.throw(&exceptions::CLASS_FORMAT, problem),
                Err(VerifyError::Hierarchy(thrown)) => return Err(thrown),
            }
        }
        if !self.loader().is_boot() {
            self.constrain_overriding(thread)?;
        }
        code::add_to_hierarchy(thread, self);
        self.state.fetch_max(ClassState::Linked as u8, Ordering::AcqRel);
        Ok(())
    }

    fn constrain_overriding(&'static self, thread: &Thread) -> Result<()> {
        let constrain = |overriding: &'static Method, overridden: &'static Method| {
            let reason = || format!("selecting overriding method '{overriding}'");
            constraints::impose(thread, [overriding.holder(), overridden.holder()], overridden.types(), reason)
        };
        let inherited = self.superclass().map_or(&[][..], Self::vtable);
        for (own, inherited) in self.vtable().iter().zip(inherited).filter(|(own, old)| own.address() != old.address())
        {
            constrain(own.get(), inherited.get())?;
        }
        let foreign = self
            .all_interfaces()
            .filter(|other| other.loader() != self.loader() && !other.name().starts_with(b"java/"));
        for declared in foreign.flat_map(Self::methods).filter(|method| method.can_be_overridden()) {
            if let Ok(selected) = self.select(declared) {
                constrain(selected, declared)?;
            }
        }
        Ok(())
    }
}

/// Answers the verifier by loading classes.
struct Loading<'a> {
    thread: &'a Thread,
    class: &'static Class,
}

impl Loading<'_> {
    fn load(&self, name: &[u8]) -> Result<&'static Class> {
        let is_own = self.class.file().is_some_and(|file| file.name() == name);
        if is_own { Ok(self.class) } else { self.class.loader().load_class(self.thread, name) }
    }
}

impl Hierarchy for Loading<'_> {
    type Error = Thrown;

    fn is_assignable(&mut self, from: &[u8], to: &[u8]) -> Result<bool> {
        let to = self.load(to)?;
        Ok(to.is_interface() || self.load(from)?.is_subtype_of(to))
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Result<bool> {
        let Some(ancestor) = self.class.ancestry().skip(1).find(|ancestor| ancestor.name() == class) else {
            return Ok(false);
        };
        let found = match descriptor {
            [b'(', ..] => {
                resolve::find_in_ancestry(ancestor, name, descriptor).map(|found| (found.flags(), found.holder()))
            }
            _ => resolve::find_field(ancestor, name, descriptor).map(|found| (found.flags(), found.holder())),
        };
        Ok(found.is_some_and(|(flags, holder)| flags.is_protected() && holder.package() != self.class.package()))
    }
}
