//! Showing a class's bytes to agents before it is defined.

use std::sync::OnceLock;

use super::loader::IS_LOADING_AHEAD;
use super::module::package_name;
use crate::{Class, Handle, Loader, Result, Thread};

/// The class whose bytes a transformer is given.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub loader: &'static Loader,
    pub name: Option<&'a [u8]>,
    pub protection_domain: Option<Handle>,
    /// `None` while it is being defined.
    pub redefined: Option<&'static Class>,
}

impl Subject<'_> {
    /// Its `java.lang.Module`, unless that is unnamed.
    pub fn named_module(&self) -> Option<Handle> {
        let module = self.loader.find_package(package_name(self.name?))?.module();
        module.name().and(module.object())
    }
}

/// A class's new bytes.
pub struct Transformed {
    pub bytes: Vec<u8>,
    /// What a retransformation starts from, if that is not `bytes`.
    pub base: Option<Vec<u8>>,
}

/// Is shown each class that is not hidden, before it is defined. `None` leaves the bytes as they are.
pub type Transformer = fn(&Thread, Subject<'_>, &[u8]) -> Result<Option<Transformed>>;

pub(super) static TRANSFORMER: OnceLock<Transformer> = OnceLock::new();

pub fn set_transformer(transformer: Transformer) {
    TRANSFORMER.get_or_init(|| transformer);
}

/// Whether a class that is defined now must be so without running Java code.
pub(super) fn is_unobserved(thread: &Thread) -> bool {
    IS_LOADING_AHEAD.get() || thread.is_quiet.get()
}

#[inline]
pub(super) fn transform(thread: &Thread, subject: Subject<'_>, bytes: &[u8]) -> Result<Option<Transformed>> {
    match TRANSFORMER.get() {
        Some(transformer) if !is_unobserved(thread) && thread.java_thread().is_some() => {
            thread.scope(|| transformer(thread, subject, bytes))
        }
        _ => Ok(None),
    }
}
