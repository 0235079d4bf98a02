//! What a stub that leaves Java code and the Rust code that it calls tell each other.

use crate::{Method, Thread};

/// The frame of a stub that has left Java code. A helper's arguments, or a call's stack arguments, follow it.
#[repr(C)]
pub(crate) struct Anchor {
    /// By register number. A helper saves them all, and a call only its arguments.
    pub floats: [u64; 16],
    pub integers: [u64; 16],
    /// The native method that is running.
    pub native: Option<&'static Method>,
    /// How many words a helper was given.
    pub words: usize,
    pub caller_frame: usize,
    pub return_address: usize,
}

/// Where a stub goes when it does not return to its caller. It first copies `image` to the new top of the stack.
#[derive(Default)]
pub(crate) struct Transfer {
    pub pc: usize,
    pub frame: usize,
    pub stack: usize,
    /// For `rax` and `xmm0`.
    pub integer: u64,
    pub float: u64,
    pub image: usize,
    pub image_words: usize,
    /// Owns the image.
    pub buffer: Vec<u64>,
}

impl Thread {
    pub(crate) fn set_transfer(&self, transfer: Transfer) {
        let transfer =
            Transfer { image: transfer.buffer.as_ptr() as usize, image_words: transfer.buffer.len(), ..transfer };
        // SAFETY: only this thread uses the field, and its stubs are done with the last value.
        unsafe { *self.transfer.get() = transfer };
    }
}
