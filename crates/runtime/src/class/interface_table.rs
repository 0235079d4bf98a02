//! The table through which interface calls find their methods.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::memory::low::{self, AtomicLow};
use crate::{Method, Owner};

/// A class's interface methods that have been called, hashed with linear probing. Its entries follow it: the address of
/// a declared method's dispatch cell, then of the selected method. At least one is always empty.
#[repr(C)]
pub(crate) struct InterfaceTable {
    /// Of a byte offset into the entries.
    mask: u32,
    pub length: AtomicU32,
}

impl InterfaceTable {
    pub fn with_capacity(owner: Owner, capacity: usize) -> &'static Self {
        owner.allocate_with_tail(Self { mask: 8 * (capacity as u32 - 1), length: AtomicU32::new(0) }, 8 * capacity)
    }

    pub fn empty() -> AtomicLow<Self> {
        static EMPTY: AtomicLow<InterfaceTable> = AtomicLow::none();
        let table = AtomicLow::none();
        table.set(Some(EMPTY.get_or_init(|| Self::with_capacity(Owner::PERMANENT, 1))));
        table
    }

    pub fn entries(&self) -> &'static [AtomicU64] {
        let start = low::address_of(self) as usize + size_of::<Self>();
        // SAFETY: `with_capacity` allocated them, zeroed.
        unsafe { std::slice::from_raw_parts(start as *const _, self.mask as usize / 8 + 1) }
    }

    /// The entry that has `declared`, or the empty one where it belongs.
    pub fn probe(&self, declared: &Method) -> &'static AtomicU64 {
        let entries = (declared.selector / 8..).map(|index| &self.entries()[(index & (self.mask / 8)) as usize]);
        let mut entries =
            entries.filter(|entry| [0, declared.entry_cell(true)].contains(&(entry.load(Ordering::Acquire) as u32)));
        entries.next().expect("an entry is empty")
    }

    pub fn insert(&self, declared: &Method, selected: u32) {
        if self
            .probe(declared)
            .swap(u64::from(selected) << 32 | u64::from(declared.entry_cell(true)), Ordering::Release)
            == 0
        {
            self.length.fetch_add(1, Ordering::Relaxed);
        }
    }
}
