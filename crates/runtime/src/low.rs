//! The metadata arena: records below 2 GB, whose addresses fit in 32 bits.
//!
//! A `&'static` to a record is good for as long as the record's [`Owner`] lives.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Deref, Range};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::{io, ptr, slice};

use dewar_heap::prefault;
use parking_lot::Mutex;

use crate::address_map::{self, ARENA};
use crate::free_list::FreeList;
use crate::{Owner, fatal, vm};

/// What freed records are filled with under `-XX:+StressGC`. As an address or a reference, it leads to nothing.
const POISON: u8 = 0xbd;

static NEXT: AtomicUsize = AtomicUsize::new(0);
static FRONTIER: prefault::Frontier = prefault::Frontier::new(0);
static FREE: Mutex<FreeList> = Mutex::new(FreeList::new());

/// Settles the address map and maps the arena, the first time.
pub(crate) fn reserve() -> Result<(), &'static io::Error> {
    static RESERVED: LazyLock<io::Result<()>> = LazyLock::new(|| {
        address_map::settle()?;
        NEXT.store(ARENA.start(), Ordering::Relaxed);
        address_map::map_fixed(
            ARENA.get(),
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        )?;
        // SAFETY: advice on our own mapping changes no contents.
        unsafe { libc::madvise(ARENA.start() as *mut _, ARENA.len(), libc::MADV_HUGEPAGE) };
        Ok(())
    });
    RESERVED.as_ref().copied()
}

pub(crate) fn touch_first_page() {
    if reserve().is_ok() {
        // SAFETY: the arena is mapped.
        unsafe { prefault::touch(ARENA.start()) };
    }
}

fn bump(size: usize) -> Option<usize> {
    let advance = |start: usize| Some(start + size).filter(|end| *end <= ARENA.end());
    let start = NEXT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
    // SAFETY: the arena is never unmapped.
    unsafe { FRONTIER.advance(start + size, ARENA.end()) };
    Some(start)
}

fn reuse(size: usize) -> Option<usize> {
    // SAFETY: the list gave this memory to no one else.
    FREE.lock().take(size).inspect(|start| unsafe { (*start as *mut u8).write_bytes(0, size) })
}

fn out_of_space() -> ! {
    fatal(format_args!("out of class space: {} of {} MB are in use", used_bytes() >> 20, ARENA.len() >> 20))
}

/// Zeroed memory that will never be freed. `size` is a multiple of 8.
#[inline]
pub(crate) fn take_for_ever(size: usize) -> usize {
    bump(size).or_else(|| reuse(size)).unwrap_or_else(|| out_of_space())
}

/// Zeroed memory that [`give_back`] frees. `size` is a multiple of 8.
pub(crate) fn take(size: usize) -> usize {
    reuse(size).or_else(|| bump(size)).unwrap_or_else(|| out_of_space())
}

/// Under `-XX:+StressGC` the memory is poisoned and never reused, so that a use of it fails loudly.
///
/// # Safety
/// The memory is from [`take`], and nothing uses it again.
pub(crate) unsafe fn give_back(memory: Range<usize>) {
    if vm().options.stress_gc {
        // SAFETY: the caller's promise.
        unsafe { (memory.start as *mut u8).write_bytes(POISON, memory.len()) };
    } else {
        FREE.lock().give(memory);
    }
}

/// Returns free pages to the system, but for about `kept` bytes.
pub(crate) fn trim(kept: usize) {
    for pages in FREE.lock().spare_pages(kept) {
        // SAFETY: nothing is in free memory.
        unsafe { libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED) };
    }
}

pub(crate) fn used_bytes() -> usize {
    let free = FREE.lock().bytes();
    NEXT.load(Ordering::Relaxed) - ARENA.start() - free
}

/// Places a value that is never freed.
pub(crate) fn allocate<T>(value: T) -> &'static T {
    Owner::PERMANENT.allocate(value)
}

/// A record in the arena, which code and objects name by its 32-bit address.
pub trait Record: Sized + 'static {
    #[inline]
    fn address(&self) -> u32 {
        address_of(self)
    }

    /// # Safety
    /// `address` came from [`Record::address`] of a record of this type, whose class is still loaded.
    #[inline]
    unsafe fn from_address(address: u32) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { at(address) }
    }
}

/// A reference to a record in the arena.
#[repr(transparent)]
pub(crate) struct Low<T: 'static>(NonZeroU32, PhantomData<&'static T>);

impl<T> Low<T> {
    pub fn new(record: &'static T) -> Self {
        Self(NonZeroU32::new(address_of(record)).expect("a reference is not null"), PhantomData)
    }

    /// # Safety
    /// A `T` is at `address` by the time that [`Low::get`] is called.
    pub unsafe fn from_address(address: u32) -> Self {
        Self(NonZeroU32::new(address).expect("a record is not at 0"), PhantomData)
    }

    #[inline]
    pub fn address(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub fn get(self) -> &'static T {
        // SAFETY: it was made from a static reference.
        unsafe { at(self.0.get()) }
    }
}

impl<T> Clone for Low<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Low<T> {}

pub(crate) fn address_of<T>(record: &T) -> u32 {
    let address = ptr::from_ref(record) as usize;
    debug_assert!(ARENA.contains(&address));
    address as u32
}

/// # Safety
/// A `T` is at `address`.
pub(crate) unsafe fn at<T>(address: u32) -> &'static T {
    // SAFETY: the caller's promise; the arena is never unmapped.
    unsafe { &*(address as usize as *const T) }
}

/// An optional [`Low`] that threads share.
#[repr(transparent)]
pub(crate) struct AtomicLow<T: 'static>(AtomicU32, PhantomData<&'static T>);

impl<T> Default for AtomicLow<T> {
    fn default() -> Self {
        Self::none()
    }
}

impl<T> AtomicLow<T> {
    pub const fn none() -> Self {
        Self(AtomicU32::new(0), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        let address = self.0.load(Ordering::Acquire);
        // SAFETY: only addresses of static references are stored.
        (address != 0).then(|| unsafe { at(address) })
    }

    pub fn set(&self, record: Option<&'static T>) {
        self.0.store(record.map_or(0, address_of), Ordering::Release);
    }

    /// Racing threads may each make a value, and all get the first one stored.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> &'static T) -> &'static T {
        self.get().unwrap_or_else(|| {
            let _ = self.0.compare_exchange(0, address_of(make()), Ordering::AcqRel, Ordering::Acquire);
            self.get().expect("it was just set")
        })
    }
}

/// A slice in the arena.
#[repr(C)]
pub(crate) struct LowSlice<T: 'static> {
    start: u32,
    length: u32,
    elements: PhantomData<&'static [T]>,
}

impl<T> LowSlice<T> {
    pub const EMPTY: Self = Self { start: align_of::<T>() as u32, length: 0, elements: PhantomData };

    pub fn from_fn(owner: Owner, length: usize, mut element: impl FnMut(usize) -> T) -> Self {
        if length == 0 {
            return Self::EMPTY;
        }
        let start = owner.allocate_bytes(length * size_of::<T>());
        for index in 0..length {
            // SAFETY: the memory is fresh and has room for `length` elements.
            unsafe { (start as *mut T).add(index).write(element(index)) };
        }
        Self { start: start as u32, length: length as u32, elements: PhantomData }
    }

    /// `elements` are in the arena or in the cache's window.
    pub fn borrow(elements: &'static [T]) -> Self {
        let start = u32::try_from(elements.as_ptr() as usize).expect("the elements are at a low address");
        Self { start, length: elements.len() as u32, elements: PhantomData }
    }

    pub fn copy_of(owner: Owner, elements: &[T]) -> Self
    where
        T: Copy,
    {
        Self::from_fn(owner, elements.len(), |index| elements[index])
    }

    #[inline]
    pub fn get(self) -> &'static [T] {
        // SAFETY: the constructors wrote every element.
        unsafe { slice::from_raw_parts(self.start as usize as *const T, self.length as usize) }
    }
}

impl LowSlice<AtomicU32> {
    pub fn zeroed(owner: Owner, length: usize) -> Self {
        Self { start: owner.allocate_bytes(4 * length) as u32, length: length as u32, elements: PhantomData }
    }
}

impl<T> Clone for LowSlice<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for LowSlice<T> {}

impl<T> Default for LowSlice<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T> Deref for LowSlice<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.get()
    }
}

/// Records are compared and hashed by address.
macro_rules! identity_equality {
    ($($record:ty),*) => {$(
        impl PartialEq for $record {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $record {}

        impl std::hash::Hash for $record {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state)
            }
        }
    )*};
}
pub(crate) use identity_equality;
