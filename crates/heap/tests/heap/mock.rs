//! Just enough of a VM: class records below 2 GB, a stack of roots, and the allocation protocol.
//!
//! Its functions are declared safe for brevity, but take only live objects.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use dewar_heap::layout::*;
use dewar_heap::*;
use parking_lot::{Mutex, MutexGuard};

pub const MB: usize = 1 << 20;

/// The offsets of a pair's two references.
pub const LEFT: usize = 8;
pub const RIGHT: usize = 12;
pub const FIELDS: ReferenceFields = ReferenceFields { referent: 8, next: 12, discovered: 16, timestamp: 24 };

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Class(pub u32);

impl Class {
    pub fn new(shape: Shape) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        static NEXT: Mutex<usize> = Mutex::new(0x4000_0000);
        let mut next = NEXT.lock();
        // SAFETY: the page is fresh, and is never unmapped.
        unsafe {
            let record = libc::mmap(*next as _, 4096, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            assert_eq!(record as usize, *next);
            record.cast::<Shape>().write(shape);
            *next += 4096;
            Self(record as u32)
        }
    }

    pub fn shape(self) -> &'static Shape {
        // SAFETY: see `new`.
        unsafe { &*(self.0 as usize as *const Shape) }
    }

    pub fn size(self, length: usize) -> usize {
        let shape = self.shape();
        if shape.is_array() { shape.array_size(length as u32) } else { shape.instance_size as usize }
    }

    #[inline]
    pub fn initialize(self, object: ObjectRef, length: usize) -> ObjectRef {
        // SAFETY: the callers have just allocated `self.size(length)` bytes.
        unsafe {
            object.set_class_word(self.0);
            if self.shape().is_array() {
                object.set_array_length(length as u32);
            }
        }
        object
    }
}

pub static PAIR: LazyLock<Class> = LazyLock::new(|| Class::new(Shape::instance(16, &[LEFT as u32, RIGHT as u32])));
pub static BYTES: LazyLock<Class> = LazyLock::new(|| Class::new(Shape::primitive_array(1)));
pub static OBJECTS: LazyLock<Class> = LazyLock::new(|| Class::new(Shape::reference_array()));

/// A process has room for one heap at a time.
pub fn lock_addresses() -> MutexGuard<'static, ()> {
    static ADDRESSES: Mutex<()> = Mutex::new(());
    ADDRESSES.lock()
}

pub struct Vm {
    pub heap: Heap,
    pub tlab: Tlab,
    pub roots: Vec<ObjectRef>,
    pub clock: i64,
    _addresses: MutexGuard<'static, ()>,
}

impl Vm {
    pub fn with(options: HeapOptions) -> Self {
        let _addresses = lock_addresses();
        Self { heap: Heap::new(options).unwrap(), tlab: Tlab::default(), roots: Vec::new(), clock: 0, _addresses }
    }

    /// A heap that verifies itself at every collection.
    pub fn checked(max_bytes: usize) -> Self {
        Self::with(HeapOptions { max_bytes, verify: true, ..HeapOptions::default() })
    }

    pub fn collect(&mut self, collection: Collection) -> Outcome {
        self.collect_for(collection, 0)
    }

    fn collect_for(&mut self, collection: Collection, bytes_needed: usize) -> Outcome {
        self.tlab.reset();
        // SAFETY: there is one thread, and the tests keep what they need in `roots`.
        unsafe { self.heap.collect(Request { collection, bytes_needed, soft_clock: self.clock }, &mut self.roots) }
    }

    /// `None` is an `OutOfMemoryError`.
    #[inline]
    pub fn try_new(&mut self, class: Class, length: usize) -> Option<ObjectRef> {
        let size = class.size(length);
        let object = self.heap.allocate(&mut self.tlab, size).or_else(|| self.collect_and_allocate(size))?;
        Some(class.initialize(object, length))
    }

    #[cold]
    fn collect_and_allocate(&mut self, size: usize) -> Option<ObjectRef> {
        [Collection::Young, Collection::FullClearingSoft].into_iter().find_map(|collection| {
            self.collect_for(collection, size);
            self.heap.allocate(&mut self.tlab, size)
        })
    }

    /// Allocates an object, and returns its index in `roots`.
    #[inline]
    pub fn push(&mut self, class: Class, length: usize) -> usize {
        let object = self.try_new(class, length).expect("out of memory");
        self.roots.push(object);
        self.roots.len() - 1
    }

    pub fn push_tagged(&mut self, tag: u32) -> usize {
        let index = self.push(*PAIR, 0);
        set_tag(self.roots[index], tag);
        index
    }

    pub fn new_pinned(&mut self, class: Class, length: usize) -> ObjectRef {
        class.initialize(self.heap.allocate_pinned(class.size(length)).unwrap(), length)
    }
}

#[inline]
pub fn load(slot: Slot) -> ObjectRef {
    // SAFETY: see the module.
    unsafe { slot.load() }
}

#[inline]
pub fn store(slot: Slot, value: ObjectRef) {
    // SAFETY: see the module.
    unsafe { slot.store(value) }
}

/// A field store as compiled code does it, marking the card of the object's start.
pub fn put_field(object: ObjectRef, offset: usize, value: ObjectRef) {
    // SAFETY: see the module.
    unsafe {
        object.slot(offset).store_unbarriered(value);
        ((CARD_TABLE + (object.address() >> CARD_SHIFT)) as *mut u8).write(CARD_DIRTY);
    }
}

/// Tags live in the runtime's bits of the status word, which the collector must preserve.
pub fn set_tag(object: ObjectRef, tag: u32) {
    // SAFETY: see the module.
    unsafe { object.status() }.fetch_or(tag << STATUS_HASH_SHIFT | tag & STATUS_LOCK_MASK, Relaxed);
}

pub fn tag(object: ObjectRef) -> u32 {
    if object.is_null() {
        return 0;
    }
    // SAFETY: see the module.
    let status = unsafe { object.status() }.load(Relaxed);
    assert_eq!(status & STATUS_LOCK_MASK, status >> STATUS_HASH_SHIFT & STATUS_LOCK_MASK, "the lock bits changed");
    status >> STATUS_HASH_SHIFT
}

pub fn bytes<'a>(object: ObjectRef, offsets: std::ops::Range<usize>) -> &'a mut [u8] {
    // SAFETY: see the module.
    unsafe { std::slice::from_raw_parts_mut(object.field(offsets.start), offsets.len()) }
}
