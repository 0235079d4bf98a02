//! The stack on which a thread handles signals, so that even native code that overflows its own is reported.

use std::cell::OnceCell;
use std::{mem, ptr};

use memmap2::{MmapOptions, MmapRaw};

/// Naming native frames takes most of this. Pages that are never touched cost nothing.
const BYTES: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct SignalStack(OnceCell<Option<MmapRaw>>);

/// Gives the calling thread's stack, after which it has `new` if that is given.
fn exchange(new: Option<libc::stack_t>) -> libc::stack_t {
    // SAFETY: zero is a valid `stack_t`. A new one is disabled, or lies in a thread record, which is never freed.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaltstack(new.as_ref().map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

impl SignalStack {
    /// Lends it to the calling thread, unless that has one.
    pub fn lend(&'static self) {
        if exchange(None).ss_flags & libc::SS_DISABLE != 0
            && let Some(memory) =
                self.0.get_or_init(|| MmapOptions::new().len(BYTES).stack().map_anon().ok().map(Into::into))
        {
            exchange(Some(libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: BYTES }));
        }
    }

    /// Takes it back from the calling thread, so that another can have it.
    pub fn take_back(&self) {
        if self
            .0
            .get()
            .and_then(Option::as_ref)
            .is_some_and(|memory| exchange(None).ss_sp == memory.as_mut_ptr().cast())
        {
            exchange(Some(libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 }));
        }
    }
}
