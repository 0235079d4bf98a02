//! `jdk.internal.vm.Continuation`: frames that leave a thread's stack, and go on later on any thread.
//!
//! A continuation runs on its carrier's stack, above a frame that holds its [`Mount`]. A yield copies the frames above
//! that one to the heap, and returns from it. A resume copies only the newest few back. When the oldest of those
//! returns or throws into the mount's frame, the next few take their place, so a switch costs the same at any depth.

mod chunk;
mod header;
mod survey;

use std::mem::offset_of;
use std::ops::ControlFlow;

use dewar_heap::{ObjectRef, Slot};
use dewar_x64::Gpr;

use super::anchor::Anchor;
use super::frame_monitors::FrameMonitors;
use super::mount::Mount;
use super::stubs::stubs;
use crate::thread::monitor::Blocked;
use crate::{Handle, JavaFrame, Method, Record, Result, Thread, Thrown, java_classes, java_methods};

pub(crate) use self::chunk::MOST_THAWED_BYTES;
pub(crate) use self::chunk::add_frozen_monitors;
pub(crate) use self::survey::Survey;

java_classes! {
    pub(super) CONTINUATION = "jdk/internal/vm/Continuation";
}

java_methods! {
    ENTER = CONTINUATION, "enter", "(Ljdk/internal/vm/Continuation;Z)V";
}

/// Why a continuation cannot leave its thread. The numbers are the JDK's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    /// It has a frame that cannot be copied: of C or Rust code, or of a huge size.
    Native = 3,
    /// It holds a monitor, and is no virtual thread, so the monitor is its carrier's.
    Monitor = 4,
}

/// The code of the one native method that has a frame of its own.
pub(crate) fn entry_of(method: &Method) -> Option<usize> {
    let holder = method.holder();
    let is_special = method.name() == b"enterSpecial" && holder.name() == CONTINUATION.name().as_bytes();
    (is_special && holder.loader().is_boot()).then(|| stubs().continuation.enter)
}

/// The Java frames that a continuation has in the heap, newest first.
pub fn walk_frozen_frames(
    continuation: Handle,
    mut visit: impl FnMut(JavaFrame) -> ControlFlow<()>,
) -> ControlFlow<()> {
    assert!(continuation.is_instance_of(CONTINUATION.get()));
    chunk::walk(continuation, &mut visit)
}

/// For a continuation that is not mounted, while the world is stopped: what its frames have locked, and the monitor
/// that it is blocked on or waiting on, if any.
pub fn frozen_monitors(continuation: Handle) -> (FrameMonitors, ObjectRef) {
    let mut monitors = FrameMonitors::default();
    let awaited = add_frozen_monitors(continuation, false, &mut monitors);
    (monitors, awaited)
}

/// Proof that the heap has room for the current virtual thread's frames. It must be used before any Java code runs.
pub(crate) struct Unmountable(());

/// Three words of an anchor that hold no register keep a [`Blocked`], and its monitor.
pub(super) const MONITOR: u8 = Gpr::Rsp as u8;
const TICKET: u8 = Gpr::Rbp as u8;
const HOLDS: u8 = Gpr::R15 as u8;

impl Thread {
    /// Innermost first.
    pub(super) fn mounts(&self) -> impl Iterator<Item = &Mount> {
        // SAFETY: a mount is unlinked before its frame ends.
        std::iter::successors(unsafe { self.mount.get().as_ref() }, |mount| unsafe { mount.outer.as_ref() })
    }

    #[inline]
    fn innermost_mount(&self) -> &Mount {
        self.mounts().next().expect("a continuation is mounted")
    }

    /// Whether a virtual thread's frames are on its stack. Of another thread, ask only while the world is stopped.
    pub fn is_carrying(&self) -> bool {
        self.mounts().any(|mount| mount.is_virtual_thread)
    }

    /// The mounted continuations, innermost first.
    pub fn continuations(&self) -> impl Iterator<Item = Handle> {
        self.mounts().map(Mount::continuation)
    }

    /// `Continuation.pin` or `unpin`; `false` if the count would leave its range.
    #[inline]
    pub fn change_pins(&self, change: i32) -> bool {
        self.mount.get().is_null()
            || self.pins.get().checked_add_signed(change).map(|pins| self.pins.set(pins)).is_some()
    }

    /// # Safety
    /// `base` is the `rbp` of a new frame with room for a mount, and `continuation` is live.
    #[inline]
    unsafe fn push_mount(&self, base: usize, continuation: ObjectRef, is_virtual_thread: bool) -> &Mount {
        if is_virtual_thread {
            self.set_carrier_holds_aside();
        }
        let outer_holds = if is_virtual_thread { 0 } else { self.hold_count() as u32 };
        let mount = Mount {
            outer: self.mount.get(),
            continuation: continuation.into(),
            outer_pins: self.pins.take(),
            outer_holds,
            thaw_words: chunk::FIRST_THAW_WORDS.into(),
            is_virtual_thread,
        };
        let place = (base - size_of::<Mount>()) as *mut Mount;
        self.mount.set(place);
        // SAFETY: the caller's promise.
        unsafe {
            place.write(mount);
            &*place
        }
    }

    #[inline]
    fn pop_mount(&self, mount: &Mount) {
        self.mount.set(mount.outer);
        self.pins.set(mount.outer_pins);
        if mount.is_virtual_thread {
            self.restore_carrier_holds();
        }
    }

    /// Surveys the innermost continuation's frames, of which the newest starts at the address `top`.
    #[inline]
    fn survey_frames(&self, top: usize) -> std::result::Result<(), Pinned> {
        let mount = self.innermost_mount();
        if self.pins.get() > 0 {
            Err(Pinned::CriticalSection)
        } else if !mount.is_virtual_thread && self.hold_count() != mount.outer_holds as usize {
            Err(Pinned::Monitor)
        } else {
            self.survey.borrow_mut().take(top, self.top_frame()).ok_or(Pinned::Native)
        }
    }

    fn top_of_call(&self) -> usize {
        self.anchor.get() as usize + offset_of!(Anchor, caller_frame)
    }

    /// `Continuation.isPinned0`, for the innermost continuation.
    pub fn pinned(&self) -> Option<Pinned> {
        self.mounts().next().and_then(|_| self.survey_frames(self.top_of_call()).err())
    }

    /// `Continuation.doYield`. It succeeds by "failing" with no exception, which sends the stub to the transfer.
    pub fn yield_continuation(&self) -> Result<Pinned> {
        if let Err(reason) = self.survey_frames(self.top_of_call()) {
            return Ok(reason);
        }
        chunk::make_room(self, self.innermost_mount())?;
        self.leave_mount(None)
    }

    #[inline]
    fn leave_mount<T>(&self, restart: Option<usize>) -> Result<T> {
        let mount = self.innermost_mount();
        chunk::freeze(self, mount, restart);
        self.pop_mount(mount);
        self.set_transfer(mount.transfer(stubs().continuation.leave, 0));
        Err(Thrown)
    }

    /// For `monitorenter` and `Object.wait`, called straight from Java code: `None` unless the thread is a virtual one
    /// that can leave its carrier.
    pub(crate) fn prepare_to_unmount(&self) -> Option<Unmountable> {
        let mount = self.mounts().next().filter(|mount| mount.is_virtual_thread)?;
        // The frame's live registers go with it, under a link and a return address of their own.
        self.survey_frames(self.anchor.get() as usize - 16).ok()?;
        self.survey.borrow_mut().add_to_newest_frame(Slot(self.top_anchor().integer(MONITOR) as usize));
        chunk::make_room(self, mount).map_err(|_| self.take_exception()).ok().map(|()| Unmountable(()))
    }

    /// Leaves the carrier, as a yield does. On the next one, [`Thread::resume_blocked`] finishes the call.
    pub(crate) fn unmount_blocked(&self, _: Unmountable, monitor: Handle, blocked: Blocked) -> Result<()> {
        let anchor = self.top_anchor();
        // SAFETY: the anchor is live.
        unsafe {
            *anchor.integer(MONITOR) = monitor.raw().0.into();
            *anchor.integer(TICKET) = blocked.ticket;
            *anchor.integer(HOLDS) = (blocked.holds as u64) << 1 | u64::from(blocked.is_interruptible);
        }
        self.leave_mount(Some(stubs().continuation.restart))
    }
}

/// `enterSpecial`, for a continuation that has not run. Returns the entry cell of its first method.
pub(crate) unsafe extern "C" fn start(
    thread: &Thread,
    base: usize,
    continuation: ObjectRef,
    is_virtual_thread: bool,
) -> u32 {
    // SAFETY: the stub has just made the frame, and passes on its arguments.
    unsafe { thread.push_mount(base, continuation, is_virtual_thread) };
    ENTER.method().address()
}

/// `enterSpecial`, for one that has. Returns the `rbp` of a frame from which to return into its newest.
pub(crate) unsafe extern "C" fn resume(
    thread: &Thread,
    base: usize,
    continuation: ObjectRef,
    is_virtual_thread: bool,
) -> usize {
    // SAFETY: the stub has just made the frame, and passes on its arguments.
    let mount = unsafe { thread.push_mount(base, continuation, is_virtual_thread) };
    chunk::thaw_holds(thread, mount);
    chunk::thaw(mount).expect("a continuation that has yielded has frames")
}

/// The last frame above the mount has ended. Returns the `rbp` of a frame from which to return into its caller.
pub(crate) extern "C" fn uncover_caller(thread: &Thread) -> usize {
    let mount = thread.innermost_mount();
    chunk::thaw(mount).unwrap_or_else(|| {
        if mount.is_virtual_thread {
            thread.scope(|| thread.release_all_locks());
        }
        thread.pop_mount(mount);
        mount.base()
    })
}

/// Finishes the call in which [`Thread::unmount_blocked`] left, with the same anchor.
pub(crate) extern "C" fn restart(thread: &Thread) -> bool {
    // SAFETY: the anchor is live.
    let [monitor, ticket, holds] = [MONITOR, TICKET, HOLDS].map(|word| unsafe { *thread.top_anchor().integer(word) });
    let blocked = Blocked { ticket, holds: (holds >> 1) as usize, is_interruptible: holds & 1 == 1 };
    thread.scope(|| {
        // SAFETY: the thaw has just put the reference there.
        let monitor = unsafe { thread.handle(ObjectRef(monitor as u32)) }.expect("a monitor is not null");
        thread.resume_blocked(monitor, blocked).is_ok()
    })
}
