//! The table through which interface calls find their methods.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use dewar_host::abi::method::DISPATCH;

use crate::memory::low::{self, AtomicLow};
use crate::{Method, Owner, Record};

/// A class's interface methods that have been called, hashed with linear probing. Its entries follow it: the address of
/// a declared method's dispatch cell, then of the selected method. At least one is always empty.
#[repr(C)]
pub(crate) struct InterfaceTable {
    /// Of a byte offset into the entries.
    mask: u32,
    length: AtomicU32,
}

impl InterfaceTable {
    fn with_capacity(owner: Owner, capacity: usize) -> &'static Self {
        owner.allocate_with_tail(Self { mask: 8 * (capacity as u32 - 1), length: AtomicU32::new(0) }, 8 * capacity)
    }

    pub fn empty() -> AtomicLow<Self> {
        static EMPTY: AtomicLow<InterfaceTable> = AtomicLow::none();
        let table = AtomicLow::none();
        table.set(Some(EMPTY.get_or_init(|| Self::with_capacity(Owner::PERMANENT, 1))));
        table
    }

    fn entries(&self) -> &'static [AtomicU64] {
        let start = low::address_of(self) as usize + size_of::<Self>();
        // SAFETY: `with_capacity` allocated them, zeroed.
        unsafe { std::slice::from_raw_parts(start as *const _, self.mask as usize / 8 + 1) }
    }

    /// The entry that has `declared`, or the empty one where it belongs, and what that held when it was looked at.
    /// Another thread may fill an empty one for any method at any time.
    fn probe(&self, declared: &Method) -> (&'static AtomicU64, u64) {
        let entries = (declared.selector / 8..).map(|index| &self.entries()[(index & (self.mask / 8)) as usize]);
        let mut entries = entries.map(|entry| (entry, entry.load(Ordering::Acquire)));
        entries.find(|&(_, held)| held == 0 || held as u32 == declared.virtual_cell()).expect("an entry is empty")
    }

    /// The method that calls of `declared` have selected.
    pub fn get(&self, declared: &Method) -> Option<&'static Method> {
        let (_, held) = self.probe(declared);
        // SAFETY: an entry's upper half is a method's address.
        (held != 0).then(|| unsafe { Method::from_address((held >> 32) as u32) })
    }

    /// Itself, or a larger copy that belongs to `owner` if one more entry would fill more than half of it.
    pub fn with_room(&'static self, owner: Owner) -> &'static Self {
        let entries = self.entries();
        if 2 * (self.length.load(Ordering::Relaxed) as usize + 1) <= entries.len() {
            return self;
        }
        let larger = Self::with_capacity(owner, (2 * entries.len()).max(8));
        for held in entries.iter().map(|entry| entry.load(Ordering::Relaxed)).filter(|held| *held != 0) {
            // SAFETY: an entry's lower half is the address of a method's dispatch cell.
            larger.insert(unsafe { Method::from_address(held as u32 - DISPATCH as u32) }, (held >> 32) as u32);
        }
        larger
    }

    /// Only one thread at a time may insert.
    pub fn insert(&self, declared: &Method, selected: u32) {
        let (entry, held) = self.probe(declared);
        entry.store(u64::from(selected) << 32 | u64::from(declared.virtual_cell()), Ordering::Release);
        self.length.fetch_add(u32::from(held == 0), Ordering::Relaxed);
    }
}
