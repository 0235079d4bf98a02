//! Calls through an interface that must check their receiver against it (JVMS 6.5, `invokeinterface`).
//!
//! The verifier does not check interfaces. Selecting a method shows that the receiver implements the interface that
//! declares it, but a call may name a subinterface, or a method that needs no selecting. Such a call is linked to a
//! *narrowed* copy of the method's record. That has its own entry in each receiver's interface table, so the check is
//! made once, as the entry is filled.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::member::Role;
use crate::memory::low;
use crate::{Class, Method, Record};

#[repr(C)]
pub(crate) struct Narrowed {
    copy: Method,
    pub declared: &'static Method,
    pub interface: &'static Class,
}

/// By the addresses of the interface and the method.
static COPIES: LazyLock<Mutex<FxHashMap<[u32; 2], &'static Narrowed>>> = LazyLock::new(Mutex::default);

pub(super) fn forget_unloaded() {
    COPIES.lock().retain(|_, narrowed| !narrowed.interface.is_unloaded());
}

impl Method {
    /// What a call of this method through `named` is linked to.
    pub(super) fn through(&'static self, named: &'static Class) -> &'static Self {
        // As on HotSpot, any receiver will do for a method of `Object`.
        if !named.is_interface()
            || !self.holder().is_interface()
            || self.is_static()
            || (self.holder() == named && self.can_be_overridden())
        {
            return self;
        }
        let make =
            || named.owner().allocate(Narrowed { copy: self.narrowed_copy(named), declared: self, interface: named });
        &COPIES.lock().entry([named.address(), self.address()]).or_insert_with(make).copy
    }

    #[inline]
    pub(crate) fn narrowed(&self) -> Option<&'static Narrowed> {
        // SAFETY: such a record is the start of a `Narrowed`.
        (self.role == Role::Narrowed).then(|| unsafe { low::at(self.address()) })
    }

    /// Itself, or the record that it is a narrowed copy of.
    #[inline]
    pub(crate) fn declared(&'static self) -> &'static Self {
        self.narrowed().map_or(self, |narrowed| narrowed.declared)
    }
}
