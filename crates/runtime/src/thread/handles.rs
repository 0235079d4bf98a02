//! Each thread's stack of local handles.

use std::cell::{Cell, RefCell};

use dewar_heap::ObjectRef;
use memmap2::{MmapOptions, MmapRaw};

use crate::fatal;

pub(super) const CELL: usize = size_of::<ObjectRef>();
/// Only the pages in use take memory.
const CAPACITY: usize = 4 << 20;
/// A JNI stub stores a call's arguments and monitor before it checks for room.
const SLACK: usize = 256;

/// Places in it are the addresses of cells.
pub(super) struct HandleStack {
    memory: MmapRaw,
    pub top: Cell<usize>,
    /// Where the innermost scope starts.
    pub floor: Cell<usize>,
    pub limit: usize,
    /// Cells that C code deleted from under the top. An entry may be out of date.
    pub holes: RefCell<Vec<usize>>,
    /// Those that a native method left open are out of date.
    frames: RefCell<Vec<LocalFrame>>,
}

/// A scope that `PushLocalFrame` opened.
pub(super) struct LocalFrame {
    pub outer: Scope,
    pub floor: usize,
    /// Tells which native method it belongs to.
    pub anchor: usize,
}

/// The state to go back to when a scope ends.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub floor: usize,
    pub top: usize,
}

impl HandleStack {
    pub fn new() -> std::io::Result<Self> {
        let memory: MmapRaw = MmapOptions::new().len(CAPACITY * CELL).no_reserve_swap().map_anon()?.into();
        let start = memory.as_ptr() as usize;
        let (top, floor, limit) = (Cell::new(start), Cell::new(start), start + (CAPACITY - SLACK) * CELL);
        Ok(Self { memory, top, floor, limit, holes: RefCell::default(), frames: RefCell::default() })
    }

    pub fn start(&self) -> usize {
        self.memory.as_ptr() as usize
    }

    #[inline]
    pub fn cells_from(&self, start: usize) -> &[Cell<ObjectRef>] {
        // SAFETY: the cells are in the mapping, and are reached only through `Cell` or raw pointers.
        unsafe { std::slice::from_raw_parts(start as *const _, self.top.get().saturating_sub(start) / CELL) }
    }

    pub fn cells(&self) -> &[Cell<ObjectRef>] {
        self.cells_from(self.start())
    }

    #[inline]
    pub fn check_room(&self) {
        if self.top.get() >= self.limit {
            fatal("too many local references");
        }
    }

    #[inline]
    pub fn push(&self, object: ObjectRef) -> usize {
        self.check_room();
        let cell = self.top.replace(self.top.get() + CELL);
        // SAFETY: the cell is below the limit.
        unsafe { (cell as *mut ObjectRef).write(object) };
        cell
    }

    #[inline]
    pub fn open(&self) -> Scope {
        Scope { floor: self.floor.replace(self.top.get()), top: self.top.get() }
    }

    #[inline]
    pub fn close(&self, scope: Scope) {
        self.floor.set(scope.floor);
        self.top.set(scope.top);
    }

    pub fn clear(&self) {
        self.close(Scope { floor: self.start(), top: self.start() });
        self.frames.take();
    }

    /// Forgets the frames of native methods that have returned.
    pub fn open_frames(&self) -> std::cell::RefMut<'_, Vec<LocalFrame>> {
        let mut frames = self.frames.borrow_mut();
        while frames.pop_if(|frame| frame.floor > self.floor.get()).is_some() {}
        frames
    }

    #[inline(never)]
    pub fn take_hole(&self) -> Option<&Cell<ObjectRef>> {
        let mut holes = self.holes.borrow_mut();
        let mut candidates = std::iter::from_fn(|| holes.pop_if(|hole| *hole >= self.floor.get()));
        candidates.find_map(|hole| self.cells_from(hole).first().filter(|cell| cell.get().is_null()))
    }
}
