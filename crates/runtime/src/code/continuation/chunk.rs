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

use std::ops::ControlFlow;
use std::ptr;
use std::sync::atomic::Ordering;

use dewar_classfile::Kind;
use dewar_heap::{ObjectRef, Root, Slot};

use super::{CONTINUATION, MONITOR, Mount};
use crate::code::frames::{FrameKind, RawFrame};
use crate::code::optimized::Optimized;
use crate::code::{Anchor, FrameMonitors, JavaFrame, space, stubs};
use crate::{Class, Handle, JavaField, Result, Thread, classes, java_classes, java_fields};

/// A resume brings back frames until it has this many words, and each later thaw twice as many as the one before.
pub(super) const FIRST_THAW_WORDS: u32 = 32;
const MOST_THAW_WORDS: usize = 1 << 10;
/// A thaw has no way to report a stack overflow, so it must fit in the stack's reserve. A larger frame pins.
const LARGEST_FRAME_WORDS: usize = 4 << 10;
pub(super) const MOST_THAWED_BYTES: usize = 8 * (MOST_THAW_WORDS + LARGEST_FRAME_WORDS) + 32;

java_classes! {
    CHUNK = "jdk/internal/vm/StackChunk";
}

java_fields! {
    TAIL: Handle = CONTINUATION, "tail";
    /// The next older chunk, which is not empty.
    PARENT: Handle = CHUNK, "parent";
    FRAMES: Handle = CHUNK, "vmframes";
    REFERENCES: Handle = CHUNK, "vmreferences";
    /// The indices of the first word and the first reference in use, and the number of words.
    FIRST_WORD: i32 = CHUNK, "sp";
    FIRST_REFERENCE: i32 = CHUNK, "size";
    BOTTOM: i32 = CHUNK, "bottom";
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Header {
    /// From here to the frame's `rbp`, where the next header is.
    words: u16,
    /// From here to the return address into the frame: 1, unless an anchor lies between.
    pc_word: u16,
    /// Those that keep the frame's code alive come first, and have no cell.
    references: u16,
    last: Link,
}

/// The byte offset of a cell from its frame's header, plus 1 if the cell holds an address. 0 for none.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Link(u16);

impl Link {
    const NONE: Self = Self(0);

    #[inline]
    fn new(root: Root, header: usize) -> Self {
        match root {
            Root::Narrow(slot) => Self((slot.address() - header) as u16),
            Root::Wide(cell) => Self((cell as usize - header + 1) as u16),
        }
    }

    #[inline]
    fn root(self, header: usize) -> Option<Root> {
        let cell = header + usize::from(self.0 & !1);
        (self.0 != 0).then_some(if self.0 & 1 == 0 { Root::Narrow(Slot(cell)) } else { Root::Wide(cell as *mut u64) })
    }
}

#[derive(Clone, Copy)]
enum Source {
    InFrame(Link),
    Keeper(Slot),
}

/// What a freeze will copy. It holds the places of references, not their values, so a collection leaves it true.
#[derive(Default)]
pub(crate) struct Survey {
    top: usize,
    words: usize,
    headers: Vec<Header>,
    sources: Vec<Source>,
}

impl Survey {
    /// Of the frames from `frame`, whose header will be at `top`, to the nearest mount. `None` if one cannot be copied.
    #[inline]
    pub(super) fn take(&mut self, top: usize, mut frame: RawFrame) -> Option<()> {
        self.headers.clear();
        self.sources.clear();
        let mut header = top;
        loop {
            let kind = frame.kind();
            match kind {
                FrameKind::Continuation => break,
                FrameKind::Entry => return None,
                FrameKind::Baseline(..) | FrameKind::Optimized(..) => {}
            }
            let (words, before) = ((frame.base - header) / 8, self.sources.len());
            if words > LARGEST_FRAME_WORDS {
                return None;
            }
            kind.for_each_keeper(|cell| self.sources.push(Source::Keeper(cell)));
            frame.for_each_root(&kind, |root| self.sources.push(Source::InFrame(Link::new(root, header))));
            self.headers.push(Header {
                words: words as u16,
                pc_word: ((frame.pc_cell as usize - header) / 8) as u16,
                references: (self.sources.len() - before) as u16,
                last: Link::NONE,
            });
            (header, frame) = (frame.base, frame.caller());
        }
        (self.top, self.words) = (top, (header - top) / 8);
        Some(())
    }

    pub(super) fn add_to_newest_frame(&mut self, cell: Slot) {
        let newest = &mut self.headers[0];
        self.sources.insert(newest.references.into(), Source::InFrame(Link::new(Root::Narrow(cell), self.top)));
        newest.references += 1;
    }
}

/// A live `StackChunk`, valid until the next collection.
#[derive(Clone, Copy)]
struct Chunk(ObjectRef);

impl Chunk {
    #[inline]
    fn in_field(object: ObjectRef, field: &JavaField<Handle>) -> Option<Self> {
        // SAFETY: the callers pass a live object, and a field of its class that holds a chunk.
        unsafe { object.slot(field.offset()).load() }.non_null().map(Self)
    }

    #[inline]
    fn tail(mount: &Mount) -> Option<Self> {
        Self::in_field(mount.continuation.get(), &TAIL)
    }

    #[inline]
    fn index(self, field: &JavaField<i32>) -> usize {
        // SAFETY: the chunk is live, and has the field.
        unsafe { *self.0.field::<u32>(field.offset()) as usize }
    }

    #[inline]
    fn set_index(self, field: &JavaField<i32>, index: usize) {
        // SAFETY: the chunk is live, and has the field.
        unsafe { *self.0.field(field.offset()) = index as u32 }
    }

    #[inline]
    fn array(self, field: &JavaField<Handle>) -> ObjectRef {
        // SAFETY: the chunk is live, and has the field.
        unsafe { self.0.slot(field.offset()).load() }
    }

    #[inline]
    fn word(self, index: usize) -> *mut u64 {
        self.array(&FRAMES).elements::<u64>().wrapping_add(index)
    }

    #[inline]
    fn first_reference(self) -> *mut ObjectRef {
        self.array(&REFERENCES).elements::<ObjectRef>().wrapping_add(self.index(&FIRST_REFERENCE))
    }

    #[inline]
    fn used_words(self) -> usize {
        self.index(&BOTTOM) - self.index(&FIRST_WORD)
    }

    /// Whether keeping it for this many words would hold on to the memory of a much deeper stack.
    #[inline]
    fn is_too_large_for(self, words: usize) -> bool {
        self.index(&BOTTOM) > MOST_THAW_WORDS + 8 * words
    }
}

fn holds_to_freeze(thread: &Thread, mount: &Mount) -> usize {
    if mount.is_virtual_thread { thread.hold_count() } else { 0 }
}

/// Sees to it that the continuation's newest chunk can take the frames that were surveyed.
#[inline]
pub(super) fn make_room(thread: &Thread, mount: &Mount) -> Result<()> {
    let survey = thread.survey.borrow();
    let (words, references) = (survey.words, survey.sources.len() + holds_to_freeze(thread, mount) + 1);
    let fits = |chunk: Chunk| {
        words <= chunk.index(&FIRST_WORD)
            && references <= chunk.index(&FIRST_REFERENCE)
            && !(chunk.used_words() == 0 && chunk.is_too_large_for(words))
    };
    if Chunk::tail(mount).is_some_and(fits) { Ok(()) } else { add_chunk(thread, mount, words, references) }
}

fn add_chunk(thread: &Thread, mount: &Mount, words: usize, references: usize) -> Result<()> {
    // An array of an even length has padding.
    let references = references | 1;
    let object = thread.allocate_instance(CHUNK.get())?;
    FRAMES.set(object, thread.new_array(Class::primitive(Kind::Long).array_class(), words as i32)?);
    REFERENCES.set(object, thread.new_array(classes::OBJECT.get().array_class(), references as i32)?);
    let chunk = Chunk(object.raw());
    chunk.set_index(&FIRST_WORD, words);
    chunk.set_index(&BOTTOM, words);
    chunk.set_index(&FIRST_REFERENCE, references);
    let older = Chunk::tail(mount)
        .and_then(|tail| if tail.used_words() == 0 { Chunk::in_field(tail.0, &PARENT) } else { Some(tail) });
    // SAFETY: all are live, and have these fields.
    unsafe {
        chunk.0.slot(PARENT.offset()).store(older.map_or(ObjectRef::NULL, |older| older.0));
        mount.continuation.get().slot(TAIL.offset()).store(chunk.0);
    }
    Ok(())
}

/// Copies the surveyed frames, and moves a virtual thread's holds, to the room that was made. `restart` is the return
/// address to put above the newest header, if an anchor follows it.
#[inline]
pub(super) fn freeze(thread: &Thread, mount: &Mount, restart: Option<usize>) {
    let (survey, chunk) = (thread.survey.borrow(), Chunk::tail(mount).expect("room was made"));
    let (count, end) = (survey.sources.len() + holds_to_freeze(thread, mount) + 1, chunk.index(&FIRST_REFERENCE));
    let (first_word, first_reference) = (chunk.index(&FIRST_WORD) - survey.words, end - count);
    chunk.set_index(&FIRST_WORD, first_word);
    chunk.set_index(&FIRST_REFERENCE, first_reference);
    let (mut next, mut header) = (chunk.first_reference(), chunk.word(first_word));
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
        let mut sources = survey.sources.iter();
        for &(mut described) in &survey.headers {
            for source in sources.by_ref().take(described.references.into()) {
                let link = match *source {
                    Source::Keeper(cell) => {
                        push(cell.load());
                        continue;
                    }
                    Source::InFrame(link) => link,
                };
                let (object, cell) = match link.root(header as usize).expect("a cell is not at offset 0") {
                    Root::Narrow(slot) => (slot.load(), slot.address() as *mut Link),
                    Root::Wide(cell) => (ObjectRef::from_address(*cell as usize), cell.cast()),
                };
                push(object);
                *cell = std::mem::replace(&mut described.last, link);
            }
            *header.cast() = described;
            header = header.add(described.words.into());
        }
        let references = chunk.array(&REFERENCES);
        let offset = |index| references.element_slot(index).address() - references.address();
        references.mark_cards(offset(first_reference)..offset(end));
    }
}

/// Gives the thread the monitors that the continuation held when it left.
#[inline]
pub(super) fn thaw_holds(thread: &Thread, mount: &Mount) {
    let chunk = Chunk::tail(mount).expect("a continuation that has yielded has a chunk");
    let first = chunk.first_reference();
    // SAFETY: the references start with the holds and a null, and only this thread uses them.
    let holds =
        unsafe { std::slice::from_raw_parts_mut(first, (0..).take_while(|&n| !(*first.add(n)).is_null()).count()) };
    chunk.set_index(&FIRST_REFERENCE, chunk.index(&FIRST_REFERENCE) + holds.len() + 1);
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
        chunk = Chunk::in_field(chunk.0, &PARENT)?;
        // SAFETY: both are live, and a continuation has this field.
        unsafe { mount.continuation.get().slot(TAIL.offset()).store(chunk.0) };
    }
    let (used, first_word) = (chunk.used_words(), chunk.index(&FIRST_WORD));
    // The last frames of a large chunk all come back, so that the next freeze can let go of it.
    let wanted = if chunk.is_too_large_for(used) { MOST_THAW_WORDS } else { mount.thaw_words.get() as usize };
    mount.thaw_words.set((2 * wanted).min(MOST_THAW_WORDS) as u32);
    let (source, first_reference, floor) = (chunk.word(first_word), chunk.first_reference(), mount.floor() as *mut u64);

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
            let described = *header.cast::<Header>();
            references = references.add(described.references.into());
            let (mut link, mut reference) = (described.last, references);
            while let Some(root) = link.root(header as usize) {
                reference = reference.sub(1);
                link = match root {
                    Root::Narrow(slot) => Link(ptr::replace(slot.address() as *mut ObjectRef, *reference).0 as u16),
                    Root::Wide(cell) => Link(ptr::replace(cell, (*reference).address() as u64) as u16),
                };
            }
            let frame = described.frame(header);
            let pc = frame.pc();
            if space::OPTIMIZED.range.contains(&pc) && Optimized::containing(pc).is_invalid.load(Ordering::Acquire) {
                frame.mark_for_deoptimization();
            }
            *header = frame.base as u64;
            header = frame.base as *mut u64;
        }
        let count = references.offset_from_unsigned(first_reference);
        first_reference.write_bytes(0, count);
        chunk.set_index(&FIRST_WORD, first_word + words);
        chunk.set_index(&FIRST_REFERENCE, chunk.index(&FIRST_REFERENCE) + count);
        Some(top as usize)
    }
}

impl Header {
    /// `place` is where the header is.
    #[inline]
    fn frame(self, place: *mut u64) -> RawFrame {
        RawFrame::new(place.wrapping_add(self.pc_word.into()).cast(), place.wrapping_add(self.words.into()) as usize)
    }
}

/// `visit` may collect. The frames' classes stay loaded until the scope ends, even if the continuation runs on.
pub(super) fn walk(continuation: Handle, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    let thread = Thread::current().expect("the thread is attached");
    let mut next = TAIL.get(thread, continuation);
    while let Some(object) = next {
        let mut index = FIRST_WORD.get(object) as usize;
        while index < BOTTOM.get(object) as usize {
            let place = Chunk(object.raw()).word(index);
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
            index += usize::from(header.words);
        }
        next = PARENT.get(thread, object);
    }
    ControlFlow::Continue(())
}

/// Returns the monitor for which the newest frame left its carrier, or null. The world is stopped.
pub fn add_frozen_monitors(continuation: Handle, is_mounted: bool, monitors: &mut FrameMonitors) -> ObjectRef {
    let (mut awaited, mut starts_with_holds) = (ObjectRef::NULL, !is_mounted);
    for chunk in
        std::iter::successors(Chunk::in_field(continuation.raw(), &TAIL), |chunk| Chunk::in_field(chunk.0, &PARENT))
    {
        let (mut index, mut references) = (chunk.index(&FIRST_WORD), chunk.first_reference());
        // SAFETY: the chunk holds whole frames and their references as `freeze` wrote them, and nothing moves.
        unsafe {
            if std::mem::take(&mut starts_with_holds) && chunk.used_words() > 0 {
                references = references.add((0..).take_while(|&n| !(*references.add(n)).is_null()).count() + 1);
            }
            while index < chunk.index(&BOTTOM) {
                let place = chunk.word(index);
                let header = *place.cast::<Header>();
                references = references.add(header.references.into());
                let cell_of =
                    |link: Link| (link.0 != 0).then(|| place.byte_add(usize::from(link.0 & !1)).cast::<Link>());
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
                index += usize::from(header.words);
            }
        }
    }
    awaited
}
