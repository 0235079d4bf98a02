//! Making and releasing local handles.

use std::mem::offset_of;

use dewar_heap::ObjectRef;

use super::handles::{CELL, LocalFrame};
use crate::{Handle, Thread};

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
