//! Linking (JVMS 5.4): verification, loading constraints, and entering the hierarchy that the optimizer sees.

use std::sync::atomic::Ordering;

use dewar_classfile::{ClassFile, Hierarchy, VerifyError, verify};

use super::saved::Question;
use super::{constraints, lookup};
use crate::code::assumptions;
use crate::{Class, ClassState, Method, Result, Thread, Thrown, cache, exceptions};

impl Class {
    #[inline]
    pub fn link(&'static self, thread: &Thread) -> Result<()> {
        if self.state() == ClassState::Loaded { self.link_slowly(thread) } else { Ok(()) }
    }

    /// Every step may be repeated, so threads that race need no lock.
    fn link_slowly(&'static self, thread: &Thread) -> Result<()> {
        thread.check_stack()?;
        self.superclass().into_iter().chain(self.interfaces()).try_for_each(|supertype| supertype.link(thread))?;
        if self.is_unseen {
            self.transform_late(thread)?;
        }
        if let Some(file) = self.file().filter(|_| !self.is_trusted) {
            self.verify(thread, file)?;
        }
        if !self.loader().is_boot() {
            self.constrain_overriding(thread)?;
        }
        self.package().note_class();
        assumptions::add_to_hierarchy(thread, self);
        self.state.fetch_max(ClassState::Linked as u8, Ordering::AcqRel);
        Ok(())
    }

    /// An earlier run's verdict stands if the hierarchy gives the same answers, which loads the same classes.
    pub(super) fn verify(&'static self, thread: &Thread, file: &ClassFile<'_>) -> Result<()> {
        let mut loading = Loading { thread, class: self, asked: None };
        if let Some(questions) = self.keys.entry.verification()
            && questions.iter().try_fold(true, |holds, question| Ok(holds && loading.repeat(question)?))?
        {
            return Ok(());
        }
        loading.asked = cache::store().map(|_| Vec::new());
        match verify(file, &mut loading) {
            Ok(()) => {
                loading.asked.into_iter().for_each(|questions| self.note_verified(questions));
                Ok(())
            }
            Err(VerifyError::Invalid(problem)) => thread.throw(&exceptions::VERIFY, problem),
            Err(VerifyError::Format(problem)) => thread.throw(&exceptions::CLASS_FORMAT, problem),
            Err(VerifyError::Hierarchy(thrown)) => Err(thrown),
        }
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
    /// What to save, if anything is.
    asked: Option<Vec<Question>>,
}

impl Loading<'_> {
    fn answer(&mut self, names: &[&[u8]], answer: bool) -> Result<bool> {
        self.asked.iter_mut().for_each(|asked| asked.push(Question::new(self.class, names, answer)));
        Ok(answer)
    }

    /// Whether a saved question gets its saved answer.
    fn repeat(&mut self, question: &Question) -> Result<bool> {
        let class = self.class;
        let name = |index: usize| question.names[index].get(class);
        let answer = match question.names.len() {
            2 => self.is_assignable(name(0), name(1))?,
            _ => self.is_protected_elsewhere(name(0), name(1), name(2))?,
        };
        Ok(answer == question.answer)
    }

    fn load(&self, name: &[u8]) -> Result<&'static Class> {
        let is_own = self.class.file().is_some_and(|file| file.name() == name);
        if is_own { Ok(self.class.original()) } else { self.class.loader().load_class(self.thread, name) }
    }
}

impl Hierarchy for Loading<'_> {
    type Error = Thrown;

    fn is_assignable(&mut self, from: &[u8], to: &[u8]) -> Result<bool> {
        let target = self.load(to)?;
        self.answer(&[from, to], target.is_interface() || self.load(from)?.is_subtype_of(target))
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Result<bool> {
        let Some(ancestor) = self.class.ancestry().skip(1).find(|ancestor| ancestor.name() == class) else {
            return self.answer(&[class, name, descriptor], false);
        };
        let found = match descriptor {
            [b'(', ..] => {
                lookup::find_in_ancestry(ancestor, name, descriptor).map(|found| (found.flags(), found.holder()))
            }
            _ => lookup::find_field(ancestor, name, descriptor).map(|found| (found.flags(), found.holder())),
        };
        let is_protected =
            found.is_some_and(|(flags, holder)| flags.is_protected() && holder.package() != self.class.package());
        self.answer(&[class, name, descriptor], is_protected)
    }
}
