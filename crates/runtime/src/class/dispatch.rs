//! Selecting the method that a virtual or interface call runs (JVMS 5.4.6).

use parking_lot::Mutex;

use super::interface_table::InterfaceTable;
use super::lookup::most_specific;
use super::member::source_signature;
use crate::{Class, Method, Record, Result, Thread, exceptions};

pub(crate) enum SelectionFailure {
    /// A static method was called as an instance method, or the other way round.
    WrongKind,
    NotImplemented,
    Abstract,
    Ambiguous(&'static Method, &'static Method),
    NotPublic(&'static Method),
}

impl SelectionFailure {
    pub fn throw<T>(self, thread: &Thread, receiver: &Class, declared: &Method) -> Result<T> {
        let holder = declared.holder();
        let required = declared.narrowed().map_or(holder, |narrowed| narrowed.interface);
        match self {
            Self::WrongKind => {
                let expected =
                    if declared.is_static() { "Expecting non-static method" } else { "Expected static method" };
                thread.throw(&exceptions::INCOMPATIBLE_CLASS_CHANGE, format_args!("{expected} '{declared}'"))
            }
            Self::NotImplemented => thread.throw(
                &exceptions::INCOMPATIBLE_CLASS_CHANGE,
                format_args!("Class {receiver} does not implement the requested interface {required}"),
            ),
            Self::Abstract => thread.throw(
                &exceptions::ABSTRACT_METHOD,
                format_args!(
                    "Receiver class {receiver} does not define or inherit an implementation of the resolved method \
                     'abstract {}' of {} {holder}.",
                    source_signature(None, declared.name(), declared.descriptor()),
                    if holder.is_interface() { "interface" } else { "abstract class" }
                ),
            ),
            Self::Ambiguous(first, second) => thread.throw(
                &exceptions::INCOMPATIBLE_CLASS_CHANGE,
                format_args!("Conflicting default methods: '{first}' '{second}'"),
            ),
            Self::NotPublic(method) => thread.throw(&exceptions::ILLEGAL_ACCESS, format_args!("'{method}'")),
        }
    }
}

impl Class {
    /// The method that a virtual or interface call of `declared` runs on an instance of exactly this class.
    pub fn select_or_throw(&self, thread: &Thread, declared: &'static Method) -> Result<&'static Method> {
        self.select(declared).or_else(|failure| failure.throw(thread, self, declared))
    }

    pub(crate) fn select(&self, declared: &'static Method) -> Result<&'static Method, SelectionFailure> {
        let (required, declared) =
            declared.narrowed().map_or((declared.holder(), declared), |copy| (copy.interface, copy.declared));
        let selected = if !self.is_subtype_of(required) {
            return Err(SelectionFailure::NotImplemented);
        } else if !declared.can_be_overridden() {
            declared
        } else if let Some(offset) = declared.vtable_offset() {
            self.vtable()[(offset as usize - size_of::<Self>()) / 4].get()
        } else {
            return self.select_through_interface(declared);
        };
        if selected.flags().is_abstract() { Err(SelectionFailure::Abstract) } else { Ok(selected) }
    }

    fn select_through_interface(&self, declared: &'static Method) -> Result<&'static Method, SelectionFailure> {
        if let Some(known) = self.interfaces_called().get(declared) {
            return Ok(known);
        }
        let selected = self.find_implementation(declared, |method| !method.flags().is_private())?;
        if selected.flags().is_public() { Ok(selected) } else { Err(SelectionFailure::NotPublic(selected)) }
    }

    /// For `invokespecial`, starting from this class or interface.
    pub(super) fn select_special(&self, resolved: &'static Method) -> Result<&'static Method, SelectionFailure> {
        self.find_implementation(resolved, |method| {
            !self.is_interface() || method.holder() == self || method.flags().is_public()
        })
    }

    fn find_implementation(
        &self,
        declared: &Method,
        counts: impl Fn(&Method) -> bool,
    ) -> Result<&'static Method, SelectionFailure> {
        let (name, descriptor) = (declared.name(), declared.descriptor().0);
        let mut in_classes = self.ancestry().filter_map(|class| class.declared_method(name, descriptor));
        let mut candidates = match in_classes.find(|method| !method.is_static() && counts(method)) {
            Some(method) => smallvec::smallvec![method],
            None => most_specific(self, name, descriptor),
        };
        candidates.retain(|method| !method.flags().is_abstract());
        match candidates[..] {
            [] => Err(SelectionFailure::Abstract),
            [only] => Ok(only),
            [first, second, ..] => Err(SelectionFailure::Ambiguous(first, second)),
        }
    }

    fn interfaces_called(&self) -> &'static InterfaceTable {
        self.interface_table.get().expect("every class has a table")
    }

    /// Lets later interface calls find `selected` without the runtime.
    pub(crate) fn remember_selection(&self, declared: &Method, selected: &Method) {
        static WRITING: Mutex<()> = Mutex::new(());
        let _writing = WRITING.lock();
        let table = self.interfaces_called().with_room(self.owner);
        table.insert(declared, selected.address());
        self.interface_table.set(Some(table));
    }
}
