//! Each thread's stack of local handles.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;

use dewar_heap::ObjectRef;
use memmap2::{MmapOptions, MmapRaw};

use crate::{Handle, Thread, fatal};

const CELL: usize = size_of::<ObjectRef>();
/// Only the pages in use take memory.
const CAPACITY: usize = 4 << 20;
/// A JNI stub stores a call's arguments and monitor before it checks for room.
const SLACK: usize = 256;

/// Places in it are the addresses of cells.
pub(super) struct HandleStack {
    memory: MmapRaw,
    top: Cell<usize>,
    /// Where the innermost scope starts.
    floor: Cell<usize>,
    limit: usize,
    /// Cells that C code deleted from under the top. An entry may be out of date.
    holes: RefCell<Vec<usize>>,
    /// Those that a native method left open are out of date.
    frames: RefCell<Vec<LocalFrame>>,
}

/// A scope that `PushLocalFrame` opened.
struct LocalFrame {
    outer: Scope,
    floor: usize,
    /// Tells which native method it belongs to.
    anchor: usize,
}

/// The state to go back to when a scope ends.
#[derive(Clone, Copy)]
struct Scope {
    floor: usize,
    top: usize,
}

impl HandleStack {
    pub fn new() -> std::io::Result<Self> {
        let memory: MmapRaw = MmapOptions::new().len(CAPACITY * CELL).no_reserve_swap().map_anon()?.into();
        let start = memory.as_ptr() as usize;
        let (top, floor, limit) = (Cell::new(start), Cell::new(start), start + (CAPACITY - SLACK) * CELL);
        Ok(Self { memory, top, floor, limit, holes: RefCell::default(), frames: RefCell::default() })
    }

    fn start(&self) -> usize {
        self.memory.as_ptr() as usize
    }

    #[inline]
    fn cells_from(&self, start: usize) -> &[Cell<ObjectRef>] {
        // SAFETY: the cells are in the mapping, and are reached only through `Cell` or raw pointers.
        unsafe { std::slice::from_raw_parts(start as *const _, self.top.get().saturating_sub(start) / CELL) }
    }

    pub fn cells(&self) -> &[Cell<ObjectRef>] {
        self.cells_from(self.start())
    }

    #[inline]
    fn check_room(&self) {
        if self.top.get() >= self.limit {
            fatal("too many local references");
        }
    }

    #[inline]
    fn push(&self, object: ObjectRef) -> usize {
        self.check_room();
        let cell = self.top.replace(self.top.get() + CELL);
        // SAFETY: the cell is below the limit.
        unsafe { (cell as *mut ObjectRef).write(object) };
        cell
    }

    #[inline]
    fn open(&self) -> Scope {
        Scope { floor: self.floor.replace(self.top.get()), top: self.top.get() }
    }

    #[inline]
    fn close(&self, scope: Scope) {
        self.floor.set(scope.floor);
        self.top.set(scope.top);
    }

    pub fn clear(&self) {
        self.close(Scope { floor: self.start(), top: self.start() });
        self.frames.take();
    }

    /// Forgets the frames of native methods that have returned.
    fn open_frames(&self) -> std::cell::RefMut<'_, Vec<LocalFrame>> {
        let mut frames = self.frames.borrow_mut();
        while frames.pop_if(|frame| frame.floor > self.floor.get()).is_some() {}
        frames
    }

    #[inline(never)]
    fn take_hole(&self) -> Option<&Cell<ObjectRef>> {
        let mut holes = self.holes.borrow_mut();
        let mut candidates = std::iter::from_fn(|| holes.pop_if(|hole| *hole >= self.floor.get()));
        candidates.find_map(|hole| self.cells_from(hole).first().filter(|cell| cell.get().is_null()))
    }
}

impl Thread {
    pub(crate) const HANDLES_TOP_OFFSET: i32 = offset_of!(Self, handles.top) as i32;
    pub(crate) const HANDLES_FLOOR_OFFSET: i32 = offset_of!(Self, handles.floor) as i32;
    pub(crate) const HANDLES_LIMIT_OFFSET: i32 = offset_of!(Self, handles.limit) as i32;

    pub(crate) fn check_room_for_handles(&self) {
        self.handles.check_room();
    }

    /// A new local handle; `None` for null.
    ///
    /// # Safety
    /// `object` is null or live.
    #[inline]
    pub unsafe fn handle(&self, object: ObjectRef) -> Option<Handle> {
        // SAFETY: the collector visits the stack's cells.
        unsafe { Handle::from_cell(self.handles.push(object.non_null()?)) }
    }

    /// A new local handle to the same object.
    #[inline]
    pub fn local(&self, object: Handle) -> Handle {
        // SAFETY: a handle's object is live.
        unsafe { self.handle(object.raw()) }.expect("a handle is not null")
    }

    /// Like [`Thread::local`], but takes a deleted cell if the scope has one, so that a C loop that deletes its
    /// references in any order needs no more room as it goes.
    #[inline]
    pub fn local_for_c(&self, object: Handle) -> Handle {
        let has_holes = !self.handles.holes.borrow().is_empty();
        let Some(cell) = has_holes.then(|| self.handles.take_hole()).flatten() else { return self.local(object) };
        cell.set(object.raw());
        // SAFETY: the collector visits the stack's cells.
        unsafe { Handle::from_cell(cell.as_ptr() as usize) }.expect("a handle is not null")
    }

    /// Releases the local handles that `body` makes, so none may be in its result.
    #[inline]
    pub fn scope<R>(&self, body: impl FnOnce() -> R) -> R {
        let outer = self.handles.open();
        let result = body();
        self.handles.close(outer);
        result
    }

    /// `PushLocalFrame`. The frame ends with its native method, if not before.
    pub fn push_local_frame(&self) {
        let (mut frames, outer) = (self.handles.open_frames(), self.handles.open());
        // With a cell between them, no frame has the floor of the scope around it.
        let floor = self.handles.push(ObjectRef::NULL) + CELL;
        self.handles.floor.set(floor);
        frames.push(LocalFrame { outer, floor, anchor: self.anchor.get() as usize });
    }

    /// `PopLocalFrame`. Does nothing unless the running native method has a frame open.
    pub fn pop_local_frame(&self) {
        let own = (self.handles.floor.get(), self.anchor.get() as usize);
        if let Some(frame) = self.handles.open_frames().pop_if(|frame| (frame.floor, frame.anchor) == own) {
            self.handles.close(frame.outer);
        }
    }

    /// `DeleteLocalRef`. Ignores a handle that is not local, as a class's mirror is not.
    #[inline]
    pub fn delete_local(&self, handle: Handle) {
        let (stack, cell) = (&self.handles, handle.cell().address());
        if !(stack.start()..stack.top.get()).contains(&cell) {
            return;
        }
        // SAFETY: the cell is one of this stack's.
        unsafe { handle.cell().store_unbarriered(ObjectRef::NULL) };
        let deleted = stack.cells_from(stack.floor.get()).iter().rev().take_while(|cell| cell.get().is_null()).count();
        stack.top.set(stack.top.get() - deleted * CELL);
        if cell < stack.top.get() {
            let mut holes = stack.holes.borrow_mut();
            if holes.len() > stack.cells().len() {
                holes.clear();
            }
            holes.push(cell);
        }
    }
}
