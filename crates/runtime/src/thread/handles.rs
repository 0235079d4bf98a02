//! Each thread's stack of local handles.

use std::cell::{Cell, RefCell};

use dewar_heap::ObjectRef;
use memmap2::{MmapOptions, MmapRaw};

use crate::{Handle, Thread, fatal};

/// Only the pages in use take memory.
const CAPACITY: usize = 4 << 20;

pub(super) struct HandleStack {
    memory: MmapRaw,
    length: Cell<usize>,
    /// Where the innermost scope starts.
    floor: Cell<usize>,
    /// Cells that C code deleted from under the top. An entry may be out of date.
    holes: RefCell<Vec<usize>>,
}

impl HandleStack {
    pub fn new() -> Self {
        let memory = MmapOptions::new().len(CAPACITY * size_of::<ObjectRef>()).no_reserve_swap().map_anon();
        let memory = memory.unwrap_or_else(|error| fatal(format_args!("no memory for a thread: {error}"))).into();
        Self { memory, length: Cell::new(0), floor: Cell::new(0), holes: RefCell::default() }
    }

    #[inline]
    fn all(&self) -> &[Cell<ObjectRef>] {
        // SAFETY: the mapping has this many cells, which are reached only through `Cell` or raw pointers.
        unsafe { std::slice::from_raw_parts(self.memory.as_mut_ptr().cast(), CAPACITY) }
    }

    pub fn cells(&self) -> &[Cell<ObjectRef>] {
        &self.all()[..self.length.get()]
    }
}

impl Thread {
    /// A new local handle; `None` for null.
    ///
    /// # Safety
    /// `object` is null or live.
    #[inline]
    pub unsafe fn handle(&self, object: ObjectRef) -> Option<Handle> {
        let (object, index) = (object.non_null()?, self.handles.length.get());
        let cell = self.handles.all().get(index).unwrap_or_else(|| fatal("too many local references"));
        cell.set(object);
        self.handles.length.set(index + 1);
        // SAFETY: the collector visits the stack's cells.
        unsafe { Handle::from_cell(cell.as_ptr() as usize) }
    }

    /// A new local handle to the same object.
    pub fn local(&self, object: Handle) -> Handle {
        // SAFETY: a handle's object is live.
        unsafe { self.handle(object.raw()) }.expect("a handle is not null")
    }

    /// Like [`Thread::local`], but takes a deleted cell if the scope has one, so that a C loop that deletes its
    /// references in any order needs no more room as it goes.
    #[inline]
    pub fn local_for_c(&self, object: Handle) -> Handle {
        let mut holes = self.handles.holes.borrow_mut();
        while let Some(index) = holes.pop_if(|index| *index >= self.handles.floor.get()) {
            if let Some(cell) = self.handles.cells().get(index).filter(|cell| cell.get().is_null()) {
                cell.set(object.raw());
                // SAFETY: the collector visits the stack's cells.
                return unsafe { Handle::from_cell(cell.as_ptr() as usize) }.expect("a handle is not null");
            }
        }
        self.local(object)
    }

    /// Releases the local handles that `body` makes, so none may be in its result.
    #[inline]
    pub fn scope<R>(&self, body: impl FnOnce() -> R) -> R {
        let outer = self.open_scope();
        let result = body();
        self.close_scope(outer);
        result
    }

    /// For scopes that C code delimits. Returns what [`Thread::close_scope`] needs.
    #[inline]
    pub fn open_scope(&self) -> (usize, usize) {
        let length = self.handles.length.get();
        (self.handles.floor.replace(length), length)
    }

    #[inline]
    pub fn close_scope(&self, (floor, length): (usize, usize)) {
        self.handles.floor.set(floor);
        self.handles.length.set(length);
    }

    pub fn is_local_handle(&self, handle: Handle) -> bool {
        self.handles.cells().as_ptr_range().contains(&(handle.cell().address() as *const _))
    }

    /// `DeleteLocalRef`. Ignores a handle that is not local, as a class's mirror is not.
    pub fn delete_local(&self, handle: Handle) {
        if self.is_local_handle(handle) {
            // SAFETY: the cell is one of this stack's.
            unsafe { handle.cell().store_unbarriered(ObjectRef::NULL) };
            let scope = &self.handles.cells()[self.handles.floor.get()..];
            let deleted = scope.iter().rev().take_while(|cell| cell.get().is_null()).count();
            self.handles.length.set(self.handles.length.get() - deleted);
            let (cells, mut holes) = (self.handles.cells(), self.handles.holes.borrow_mut());
            if holes.len() > cells.len() {
                holes.clear();
            }
            if deleted == 0 {
                holes.push((handle.cell().address() - cells.as_ptr() as usize) / size_of::<ObjectRef>());
            }
        }
    }
}
