//! Tables of reference cells that never move. They have cards, so a young collection skips their old entries.

use std::ops::Range;

use parking_lot::Mutex;

use crate::layout::REFERENCE_SIZE;
use crate::{ObjectRef, Slot};

pub struct HandleTable {
    reserved: Range<usize>,
    cells: Mutex<Cells>,
}

struct Cells {
    top: usize,
    /// Cells below `top` that are not in use. They hold null.
    free: Vec<u32>,
}

impl HandleTable {
    /// `reserved` is mapped, zeroed and below 4 GB.
    pub fn new(reserved: Range<usize>) -> Self {
        Self { cells: Mutex::new(Cells { top: reserved.start, free: Vec::new() }), reserved }
    }

    pub fn allocate(&self, object: ObjectRef) -> Option<Slot> {
        let mut cells = self.cells.lock();
        let handle = match cells.free.pop() {
            Some(address) => Slot(address as usize),
            None if cells.top == self.reserved.end => return None,
            None => {
                cells.top += REFERENCE_SIZE;
                Slot(cells.top - REFERENCE_SIZE)
            }
        };
        // SAFETY: the cell is a handle. Only a collection follows its value, and that has conditions of its own.
        unsafe { handle.store(object) };
        Some(handle)
    }

    /// # Safety
    /// The handle is in use, and will not be used again.
    pub unsafe fn free(&self, handle: Slot) {
        let mut cells = self.cells.lock();
        assert!((self.reserved.start..cells.top).contains(&handle.0), "{handle:?} is no handle of this kind");
        // SAFETY: the cell is in the table, and null needs no card.
        unsafe { handle.store_unbarriered(ObjectRef::NULL) };
        cells.free.push(handle.0 as u32);
    }

    /// The cells that have ever been in use.
    pub fn addresses(&self) -> Range<usize> {
        self.reserved.start..self.cells.lock().top
    }
}
