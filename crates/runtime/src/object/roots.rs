//! Reference cells that never move, for static fields and resolved constants. They are the elements of pinned arrays.

use dewar_heap::Slot;
use dewar_heap::layout::REFERENCE_SIZE;
use parking_lot::Mutex;

use crate::classes;
use crate::object::allocate::allocate_pinned;

const BLOCK_CELLS: usize = 1021;

/// The next free cell, and how many follow it.
static FREE: Mutex<(usize, usize)> = Mutex::new((0, 0));

/// The first of `count` adjacent cells, all null. Does not collect.
pub(crate) fn allocate_root_cells(count: usize) -> Slot {
    let mut free = FREE.lock();
    if free.1 < count {
        let length = count.max(BLOCK_CELLS);
        *free = (allocate_pinned(classes::OBJECT.get().array_class(), length).element_slot(0).address(), length);
    }
    let first = Slot(free.0);
    *free = (free.0 + count * REFERENCE_SIZE, free.1 - count);
    first
}
