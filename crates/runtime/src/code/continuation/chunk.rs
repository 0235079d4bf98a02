//! Frames in the heap.
//!
//! A `StackChunk` has a `long[]` for frames and an `Object[]` for their references, so the collector needs to know
//! nothing about it. Both are stacks that grow downward, and are used again by the next yield if they have room. The
//! frames are as they were on the thread's stack, but for two things:
//!
//! - Each saved `rbp` has become a [`Header`] for the frame that it pointed to.
//! - Each cell that held a reference holds the [`Link`] to the frame's previous such cell.
//!
//! So a thaw needs no stack maps. While a continuation is not mounted, the top of its references is the monitors that
//! it holds, and then a null.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::ptr;
use std::sync::Once;
use std::sync::atomic::Ordering;

use dewar_classfile::Kind;
use dewar_heap::{ObjectRef, Slot};

use super::header::{Header, LARGEST_FRAME_WORDS, Link};
use super::survey::{Source, Survey};
use super::{CONTINUATION, MONITOR};
use crate::code::anchor::Anchor;
use crate::code::frame_monitors::FrameMonitors;
use crate::code::mount::Mount;
use crate::code::optimized::Optimized;
use crate::code::stubs::stubs;
use crate::memory::code_space;
use crate::{Class, Handle, JavaFrame, Result, Thread, classes, java_classes, java_fields};

/// A resume brings back frames until it has this many words, and each later thaw four times as many as the one before.
pub(super) const FIRST_THAW_WORDS: u32 = 32;
const MOST_THAW_WORDS: usize = 1 << 10;
pub(crate) const MOST_THAWED_BYTES: usize = 8 * (MOST_THAW_WORDS + LARGEST_FRAME_WORDS) + 32;

java_classes! {
    CHUNK = "jdk/internal/vm/StackChunk";
}

java_fields! {
    TAIL: Handle = CONTINUATION, "tail";
}

/// A `StackChunk`, with the two fields that the VM adds. A borrow lasts until the next collection at most.
#[repr(C)]
struct Chunk {
    object_header: u64,
    /// The next older chunk, which is not empty.
    parent: ObjectRef,
    /// `size` and `sp`: the indices of the first reference and the first word in use.
    first_reference: Cell<u32>,
    first_word: Cell<u32>,
    /// `bottom`
    capacity: u32,
    frames: ObjectRef,
    references: ObjectRef,
}

impl Chunk {
    /// # Panics
    /// If the JDK's class has another layout than [`Chunk`].
    fn class() -> &'static Class {
        static CHECKED: Once = Once::new();
        let class = CHUNK.get();
        CHECKED.call_once(|| {
            let names = ["parent", "size", "sp", "bottom", "vmframes", "vmreferences"];
            let offsets = names.map(|name| class.field_named(name.as_bytes()).map(|field| field.offset()));
            assert_eq!(offsets, [8, 12, 16, 20, 24, 28].map(Some), "the JDK's StackChunk has changed");
        });
        class
    }

    /// # Safety
    /// `object` is null or a live chunk.
    #[inline(always)]
    unsafe fn at<'a>(object: ObjectRef) -> Option<&'a Self> {
        // SAFETY: the caller's promise.
        unsafe { object.field::<Self>(0).as_ref() }
    }

    #[inline(always)]
    fn object(&self) -> ObjectRef {
        ObjectRef::from_address(ptr::from_ref(self) as usize)
    }

    #[inline(always)]
    fn tail(mount: &Mount) -> Option<&Self> {
        // SAFETY: a mounted continuation is live, and that field holds a chunk.
        unsafe { Self::at(mount.tail().load()) }
    }

    #[inline(always)]
    fn parent(&self) -> Option<&Self> {
        // SAFETY: that field holds a chunk.
        unsafe { Self::at(self.parent) }
    }

    #[inline(always)]
    fn word(&self, index: u32) -> *mut u64 {
        self.frames.elements::<u64>().wrapping_add(index as usize)
    }

    #[inline(always)]
    fn reference(&self, index: u32) -> *mut ObjectRef {
        self.references.elements::<ObjectRef>().wrapping_add(index as usize)
    }

    #[inline(always)]
    fn used_words(&self) -> usize {
        (self.capacity - self.first_word.get()) as usize
    }

    /// Whether keeping it for this many words would hold on to the memory of a much deeper stack.
    #[inline(always)]
    fn is_too_large_for(&self, words: usize) -> bool {
        self.capacity as usize > MOST_THAW_WORDS + 8 * words
    }
}

impl Mount {
    #[inline(always)]
    fn tail(&self) -> Slot {
        self.continuation.get().slot(TAIL.offset())
    }
}

#[inline(always)]
fn references_to_freeze(thread: &Thread, mount: &Mount, survey: &Survey) -> usize {
    survey.sources.len() + 1 + if mount.is_virtual_thread { thread.hold_count() } else { 0 }
}

/// Sees to it that the continuation's newest chunk can take the frames that were surveyed.
#[inline]
pub(super) fn make_room(thread: &Thread, mount: &Mount) -> Result<()> {
    let survey = thread.survey.borrow();
    let (words, references) = (survey.words, references_to_freeze(thread, mount, &survey));
    let fits = |chunk: &Chunk| {
        words <= chunk.first_word.get() as usize
            && references <= chunk.first_reference.get() as usize
            && !(chunk.used_words() == 0 && chunk.is_too_large_for(words))
    };
    if Chunk::tail(mount).is_some_and(fits) { Ok(()) } else { add_chunk(thread, mount, words, references) }
}

fn add_chunk(thread: &Thread, mount: &Mount, words: usize, references: usize) -> Result<()> {
    // An array of an even length has padding.
    let count = references | 1;
    let frames = thread.new_array(Class::primitive(Kind::Long).array_class(), words as i32)?;
    let references = thread.new_array(classes::OBJECT.get().array_class(), count as i32)?;
    let object = thread.allocate_instance(Chunk::class())?.raw();
    let older = Chunk::tail(mount).and_then(|tail| if tail.used_words() == 0 { tail.parent() } else { Some(tail) });
    // SAFETY: the object is a chunk that nothing else has seen, and the references are live.
    unsafe {
        object.field::<Chunk>(0).write(Chunk {
            object_header: *object.field(0),
            parent: older.map_or(ObjectRef::NULL, Chunk::object),
            first_reference: Cell::new(count as u32),
            first_word: Cell::new(words as u32),
            capacity: words as u32,
            frames: frames.raw(),
            references: references.raw(),
        });
        object.mark_cards(0..size_of::<Chunk>());
        mount.tail().store(object);
    }
    Ok(())
}

/// Copies the surveyed frames, and moves a virtual thread's holds, to the room that was made. `restart` is the return
/// address to put above the newest header, if an anchor follows it.
#[inline]
pub(super) fn freeze(thread: &Thread, mount: &Mount, restart: Option<usize>) {
    let (survey, chunk) = (thread.survey.borrow(), Chunk::tail(mount).expect("room was made"));
    let end = chunk.first_reference.get();
    chunk.first_word.update(|first| first - survey.words as u32);
    chunk.first_reference.set(end - references_to_freeze(thread, mount, &survey) as u32);
    let (mut next, mut header) = (chunk.reference(chunk.first_reference.get()), chunk.word(chunk.first_word.get()));
    // SAFETY: the chunk has room for every word and reference of the survey, whose frames are live.
    unsafe {
        let mut push = |object| {
            *next = object;
            next = next.add(1);
        };
        if mount.is_virtual_thread {
            thread.drain_holds(&mut push);
        }
        push(ObjectRef::NULL);
        header.copy_from_nonoverlapping(survey.top as *const u64, survey.words);
        restart.inspect(|pc| *header.add(1) = *pc as u64);
        // Reading the copy, so soon after its wide stores, would stall.
        let (mut sources, to_original) = (survey.sources.iter(), survey.top.wrapping_sub(header as usize));
        for &(mut described) in &survey.headers {
            for source in sources.by_ref().take(described.references.into()) {
                let link = match *source {
                    Source::Keeper(cell) => {
                        push(cell.load());
                        continue;
                    }
                    Source::InFrame(link) => link,
                };
                let cell = header.byte_add(link.offset());
                let original = cell.wrapping_byte_add(to_original);
                push(if link.is_address() { ObjectRef::from_address(*original as usize) } else { *original.cast() });
                *cell.cast() = std::mem::replace(&mut described.last, link);
            }
            *header.cast() = described;
            header = header.add(described.words.into());
        }
        let offset = |index| chunk.reference(index) as usize - chunk.references.address();
        chunk.references.mark_cards(offset(chunk.first_reference.get())..offset(end));
    }
}

/// Gives the thread the monitors that the continuation held when it left.
#[inline]
pub(super) fn thaw_holds(thread: &Thread, mount: &Mount) {
    let chunk = Chunk::tail(mount).expect("a continuation that has yielded has a chunk");
    let first = chunk.reference(chunk.first_reference.get());
    // SAFETY: the references start with the holds and a null, and only this thread uses them.
    let holds =
        unsafe { std::slice::from_raw_parts_mut(first, (0..).take_while(|&n| !(*first.add(n)).is_null()).count()) };
    chunk.first_reference.update(|first| first + holds.len() as u32 + 1);
    if !holds.is_empty() {
        thread.adopt_holds(holds);
        holds.fill(ObjectRef::NULL);
    }
}

/// Puts the newest frozen frames above the mount, which has none, and returns the address of the link to the newest.
/// The stack must have [`MOST_THAWED_BYTES`] free there.
#[inline]
pub(super) fn thaw(mount: &Mount) -> Option<usize> {
    let mut chunk = Chunk::tail(mount)?;
    if chunk.used_words() == 0 {
        chunk = chunk.parent()?;
        // SAFETY: both are live.
        unsafe { mount.tail().store(chunk.object()) };
    }
    let used = chunk.used_words();
    // The last frames of a large chunk all come back, so that the next freeze can let go of it.
    let wanted = if chunk.is_too_large_for(used) { MOST_THAW_WORDS } else { mount.thaw_words.get() as usize };
    mount.thaw_words.set((4 * wanted).min(MOST_THAW_WORDS) as u32);
    let (source, first_reference) = (chunk.word(chunk.first_word.get()), chunk.reference(chunk.first_reference.get()));
    let floor = mount.floor() as *mut u64;

    // SAFETY: the chunk holds whole frames as `freeze` wrote them, and the caller has made room on the stack.
    unsafe {
        let mut words = 0;
        while words < wanted.min(used) {
            words += usize::from((*source.add(words).cast::<Header>()).words);
        }
        let top = floor.sub(words);
        top.copy_from_nonoverlapping(source, words);
        *floor.cast() = [mount.base(), stubs().continuation.returned];

        let (mut header, mut references) = (top, first_reference);
        while header < floor {
            let frozen = source.offset(header.offset_from(top));
            let described = *frozen.cast::<Header>();
            references = references.add(described.references.into());
            let (mut link, mut reference) = (described.last, references);
            while link.0 != 0 {
                reference = reference.sub(1);
                let cell = header.byte_add(link.offset());
                if link.is_address() {
                    *cell = (*reference).address() as u64
                } else {
                    *cell.cast() = *reference
                }
                link = *frozen.byte_add(link.offset()).cast();
            }
            // A frame that is marked already returns to a stub.
            let (frame, pc) = (described.frame(header), *frozen.add(described.pc_word.into()) as usize);
            if code_space::OPTIMIZED.range.contains(&pc) && Optimized::containing(pc).is_invalid.load(Ordering::Acquire)
            {
                frame.mark_for_deoptimization();
            }
            *header = frame.base as u64;
            header = frame.base as *mut u64;
        }
        let count = references.offset_from_unsigned(first_reference);
        first_reference.write_bytes(0, count);
        chunk.first_word.update(|first| first + words as u32);
        chunk.first_reference.update(|first| first + count as u32);
        Some(top as usize)
    }
}

/// `visit` may collect. The frames' classes stay loaded until the scope ends, even if the continuation runs on.
pub(super) fn walk(continuation: Handle, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    let thread = Thread::current().expect("the thread is attached");
    let mut next = TAIL.get(thread, continuation);
    while let Some(object) = next {
        // SAFETY: the handle is to a chunk.
        let chunk = || unsafe { Chunk::at(object.raw()) }.expect("a handle is not null");
        let mut index = chunk().first_word.get();
        while index < chunk().capacity {
            let place = chunk().word(index);
            // SAFETY: a header is there, and an anchor follows the return address that stands in for the frame's own.
            let (header, native) = unsafe {
                let header = *place.cast::<Header>();
                (header, (header.pc_word > 1).then(|| (*place.add(2).cast::<Anchor>()).native).flatten())
            };
            let frame = header.frame(place);
            let (pc, kind) = (frame.pc(), frame.kind());
            native.map_or(ControlFlow::Continue(()), |method| visit(JavaFrame { method, bci: 0 }))?;
            kind.for_each_keeper(|cell| {
                // SAFETY: the chunk keeps the object alive.
                unsafe { thread.handle(cell.load()) };
            });
            kind.java_frames(pc, &mut *visit)?;
            index += u32::from(header.words);
        }
        // SAFETY: a live chunk's parent is null or live.
        next = unsafe { thread.handle(chunk().parent) };
    }
    ControlFlow::Continue(())
}

/// Returns the monitor for which the newest frame left its carrier, or null. The world is stopped.
pub fn add_frozen_monitors(continuation: Handle, is_mounted: bool, monitors: &mut FrameMonitors) -> ObjectRef {
    let (mut awaited, mut starts_with_holds) = (ObjectRef::NULL, !is_mounted);
    // SAFETY: the continuation is live, and that field holds a chunk.
    let tail = unsafe { Chunk::at(continuation.raw().slot(TAIL.offset()).load()) };
    for chunk in std::iter::successors(tail, |chunk| chunk.parent()) {
        let (mut index, mut references) = (chunk.first_word.get(), chunk.reference(chunk.first_reference.get()));
        // SAFETY: the chunk holds whole frames and their references as `freeze` wrote them, and nothing moves.
        unsafe {
            if std::mem::take(&mut starts_with_holds) && chunk.used_words() > 0 {
                references = references.add((0..).take_while(|&n| !(*references.add(n)).is_null()).count() + 1);
            }
            while index < chunk.capacity {
                let place = chunk.word(index);
                let header = *place.cast::<Header>();
                references = references.add(header.references.into());
                let cell_of = |link: Link| (link.0 != 0).then(|| place.byte_add(link.offset()).cast::<Link>());
                let read = |wanted: Slot| {
                    let mut cells = std::iter::successors(cell_of(header.last), |cell| cell_of(**cell));
                    let position = cells.position(|cell| cell as usize == wanted.address());
                    position.map_or(ObjectRef::NULL, |position| *references.sub(position + 1))
                };
                let mut frame = header.frame(place);
                if header.pc_word > 1 {
                    let anchor = place.add(2).cast::<Anchor>();
                    monitors.depth += usize::from((*anchor).native.is_some());
                    awaited = read(Slot(&raw const (*anchor).integers[usize::from(MONITOR)] as usize));
                    frame = frame.with_anchor(anchor);
                }
                monitors.add(frame, &frame.kind(), read);
                index += u32::from(header.words);
            }
        }
    }
    awaited
}
