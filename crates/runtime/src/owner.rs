//! What classes' records, code and reference cells belong to, so that they can be freed together.
//!
//! The classes of the built-in loaders have the permanent owner. Any other loader is an owner of its own, and so is a
//! hidden class that is not strong. Such a *mortal* owner has a *keeper*: a pinned array that leads to its mirrors, its
//! static fields and constants, its loader, and the keepers of the owners that it depends on. Its mirrors and its
//! loader lead back to the keeper, and an instance keeps its class's mirror alive. So the collector needs to know
//! nothing of owners: one lives exactly as long as its keeper can be reached.

use std::mem::needs_drop;
use std::ops::Range;
use std::slice;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use dewar_heap::layout::{ARRAY_ELEMENTS_OFFSET, REFERENCE_SIZE};
use dewar_heap::{ObjectRef, Slot};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::memory::low::{Low, LowSlice};
use crate::memory::{arena, code_space};
use crate::object::allocate::{Lifetime, allocate_pinned};
use crate::{Class, Handle, Thread, classes, unloading};

/// An owner takes memory in chunks that grow with what it has, so that a lone hidden class wastes little.
const CHUNK_BYTES: Range<usize> = 1 << 10..32 << 10;
/// The same for arrays of cells.
const BLOCK_CELLS: Range<usize> = 13..1021;

static PERMANENT: LazyLock<Mutex<Holdings>> = LazyLock::new(Mutex::default);
static MORTALS: Mutex<Vec<&'static Mortal>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub struct Owner(Option<Low<Mortal>>);

/// It lies at the start of its own first chunk.
struct Mortal {
    keeper: ObjectRef,
    is_dead: AtomicBool,
    holdings: Mutex<Holdings>,
}

/// A record's address, and how to drop it.
type Destructor = (usize, unsafe fn(usize));

#[derive(Default)]
struct Holdings {
    /// The addresses of the cells that the newest array has left.
    free_cells: Range<usize>,
    cell_count: usize,
    /// The keepers that it holds.
    dependencies: FxHashSet<u32>,
    /// The cell with the error of each thing that has failed, by that thing's address.
    failures: FxHashMap<usize, Slot>,

    // The permanent owner leaves the rest empty.
    /// What the newest small chunk has left.
    free_bytes: Range<usize>,
    chunks: SmallVec<[Range<u32>; 4]>,
    chunk_bytes: usize,
    /// The records that own memory elsewhere.
    destructors: SmallVec<[Destructor; 2]>,
    baseline_code: SmallVec<[&'static [u8]; 2]>,
    classes: SmallVec<[&'static Class; 2]>,
}

impl Holdings {
    fn take_chunk(&mut self, size: usize) -> usize {
        let start = arena::take(size);
        self.chunks.push(start as u32..(start + size) as u32);
        self.chunk_bytes += size;
        unloading::note_growth(size);
        start
    }

    fn allocate_bytes(&mut self, size: usize) -> usize {
        if size > self.free_bytes.len() || self.chunks.is_empty() {
            let usual = (self.chunk_bytes / 4).next_power_of_two().clamp(CHUNK_BYTES.start, CHUNK_BYTES.end);
            if size > usual / 2 {
                return self.take_chunk(size);
            }
            let start = self.take_chunk(usual);
            self.free_bytes = start..start + usual;
        }
        self.free_bytes.start += size;
        self.free_bytes.start - size
    }

    /// The first element of a mortal owner's array links it to the next.
    fn start_block(&mut self, block: ObjectRef) {
        // SAFETY: it is a live array.
        let length = unsafe { block.array_length() } as usize;
        self.free_cells = block.element_slot(1).address()..block.element_slot(length).address();
        self.cell_count += length;
    }

    fn cells(&mut self, keeper: Option<ObjectRef>, count: usize) -> Slot {
        if count * REFERENCE_SIZE > self.free_cells.len() {
            let block = match keeper {
                Some(keeper) => {
                    let block = new_mortal_cells(self.cell_count.min(BLOCK_CELLS.end).max(count + 1));
                    // SAFETY: both are live arrays with a first element.
                    unsafe {
                        block.element_slot(0).store(keeper.element_slot(0).load());
                        keeper.element_slot(0).store(block);
                    }
                    block
                }
                None => allocate_pinned(
                    classes::OBJECT.get().array_class(),
                    BLOCK_CELLS.end.max(count + 1),
                    Lifetime::Permanent,
                ),
            };
            self.start_block(block);
        }
        self.free_cells.start += count * REFERENCE_SIZE;
        Slot(self.free_cells.start - count * REFERENCE_SIZE)
    }

    fn cell(&mut self, keeper: Option<ObjectRef>, object: ObjectRef) -> Slot {
        let cell = self.cells(keeper, 1);
        // SAFETY: the cell is a fresh element of a live array.
        unsafe { cell.store(object) };
        cell
    }
}

/// A pinned `Object[]` that may die, with at least `count` elements. There are few sizes, so that places are reused.
pub(crate) fn new_mortal_cells(count: usize) -> ObjectRef {
    let size = (ARRAY_ELEMENTS_OFFSET + count * REFERENCE_SIZE).next_power_of_two();
    unloading::note_growth(size);
    allocate_pinned(
        classes::OBJECT.get().array_class(),
        (size - ARRAY_ELEMENTS_OFFSET) / REFERENCE_SIZE,
        Lifetime::Mortal,
    )
}

impl PartialEq for Owner {
    fn eq(&self, other: &Self) -> bool {
        self.0.map(Low::address) == other.0.map(Low::address)
    }
}

/// Nothing here collects.
impl Owner {
    pub const PERMANENT: Self = Self(None);

    /// A mortal owner, which lives at least until the caller's scope ends.
    pub(crate) fn new(thread: &Thread) -> Self {
        let (keeper, mut holdings) = (new_mortal_cells(BLOCK_CELLS.start), Holdings::default());
        holdings.start_block(keeper);
        let place = holdings.allocate_bytes(size_of::<Mortal>()) as *mut Mortal;
        // SAFETY: the memory is fresh, and stays until `free`.
        let mortal = unsafe {
            place.write(Mortal { keeper, is_dead: AtomicBool::new(false), holdings: Mutex::new(holdings) });
            &*place
        };
        MORTALS.lock().push(mortal);
        let owner = Self(Some(Low::new(mortal)));
        owner.keep_in_scope(thread);
        owner
    }

    #[inline]
    fn mortal(self) -> Option<&'static Mortal> {
        self.0.map(Low::get)
    }

    fn holdings(self) -> &'static Mutex<Holdings> {
        self.mortal().map_or_else(|| &*PERMANENT, |mortal| &mortal.holdings)
    }

    /// The object to hold in order to keep a mortal owner alive. This handle does not.
    #[inline]
    pub fn keeper(self) -> Option<Handle> {
        // SAFETY: the object is pinned, and lives as long as the record.
        unsafe { Handle::from_cell(&raw const self.mortal()?.keeper as usize) }
    }

    fn raw_keeper(self) -> Option<ObjectRef> {
        self.mortal().map(|mortal| mortal.keeper)
    }

    #[inline]
    pub(crate) fn keep_in_scope(self, thread: &Thread) {
        self.keeper().map(|keeper| thread.local(keeper));
    }

    /// For the hooks of [`on_unloading`](crate::on_unloading): whether it is about to be freed.
    #[inline]
    pub fn is_dead(self) -> bool {
        self.mortal().is_some_and(|mortal| mortal.is_dead.load(Ordering::Relaxed))
    }

    /// Zeroed, 8-aligned memory in the arena.
    #[inline]
    pub(crate) fn allocate_bytes(self, size: usize) -> usize {
        let size = size.next_multiple_of(8);
        self.mortal().map_or_else(|| arena::take_for_ever(size), |mortal| mortal.holdings.lock().allocate_bytes(size))
    }

    /// Moves `value` to `place`, and drops it when the owner is freed.
    ///
    /// # Safety
    /// `place` is fresh memory of this owner's, with room for a `T`.
    pub(crate) unsafe fn place<T>(self, place: *mut T, value: T) -> &'static T {
        const { assert!(align_of::<T>() <= 8) };
        unsafe fn destroy<T>(address: usize) {
            // SAFETY: a `T` was placed there, and nothing uses it again.
            unsafe { (address as *mut T).drop_in_place() }
        }
        if let Some(mortal) = self.mortal().filter(|_| needs_drop::<T>()) {
            mortal.holdings.lock().destructors.push((place as usize, destroy::<T>));
        }
        // SAFETY: the caller's promise.
        unsafe {
            place.write(value);
            &*place
        }
    }

    /// Places `value` with `trailing` zeroed bytes behind it.
    pub(crate) fn allocate_with_tail<T>(self, value: T, trailing: usize) -> &'static T {
        // SAFETY: the memory is fresh.
        unsafe { self.place(self.allocate_bytes(size_of::<T>() + trailing) as *mut T, value) }
    }

    /// The value lasts as long as the owner. It must not hold a [`Global`](crate::Global), which could keep both alive.
    pub fn allocate<T>(self, value: T) -> &'static T {
        self.allocate_with_tail(value, 0)
    }

    pub(crate) fn slice_from_fn<T>(self, length: usize, mut element: impl FnMut(usize) -> T) -> LowSlice<T> {
        if length == 0 {
            return LowSlice::EMPTY;
        }
        let start = self.allocate_bytes(length * size_of::<T>()) as *mut T;
        // SAFETY: the memory is fresh and has room for `length` elements, which are all written.
        unsafe {
            (0..length).for_each(|index| start.add(index).write(element(index)));
            LowSlice::borrow(slice::from_raw_parts(start, length))
        }
    }

    pub(crate) fn copy_of<T: Copy>(self, elements: &[T]) -> LowSlice<T> {
        self.slice_from_fn(elements.len(), |index| elements[index])
    }

    pub(crate) fn zeroed_words(self, length: usize) -> LowSlice<AtomicU32> {
        let start = self.allocate_bytes(length * size_of::<AtomicU32>());
        // SAFETY: the memory is fresh, and zeroed.
        LowSlice::borrow(unsafe { slice::from_raw_parts(start as *const _, length) })
    }

    /// The first of `count` adjacent reference cells, all null. They keep their objects alive while the owner is.
    pub(crate) fn cells(self, count: usize) -> Slot {
        self.holdings().lock().cells(self.raw_keeper(), count)
    }

    /// A handle that lasts as long as the owner.
    pub fn cell(self, object: Handle) -> Handle {
        let cell = self.holdings().lock().cell(self.raw_keeper(), object.raw());
        // SAFETY: the collector updates the cell.
        unsafe { Handle::from_cell(cell.address()) }.expect("a handle is not null")
    }

    /// An instance that never moves, and lasts as long as the owner.
    pub(crate) fn allocate_pinned(self, class: &Class) -> ObjectRef {
        let object =
            allocate_pinned(class, 0, if self == Self::PERMANENT { Lifetime::Permanent } else { Lifetime::Mortal });
        self.mortal().map(|mortal| mortal.holdings.lock().cell(Some(mortal.keeper), object));
        object
    }

    /// Keeps `other` alive for as long as this is.
    pub(crate) fn depend_on(self, other: Self) {
        if let Some(keeper) = other.raw_keeper().filter(|_| other != self) {
            let mut holdings = self.holdings().lock();
            if holdings.dependencies.insert(keeper.0) {
                holdings.cell(self.raw_keeper(), keeper);
            }
        }
    }

    /// Keeps the first error with which the owner's record or word at `key` failed.
    pub(crate) fn remember_failure(self, key: usize, error: Handle) {
        let mut holdings = self.holdings().lock();
        if !holdings.failures.contains_key(&key) {
            let cell = holdings.cell(self.raw_keeper(), error.raw());
            holdings.failures.insert(key, cell);
        }
    }

    pub(crate) fn failure(self, key: usize) -> Option<Handle> {
        // SAFETY: the collector updates the cell.
        unsafe { Handle::from_cell(self.holdings().lock().failures.get(&key)?.address()) }
    }

    pub(crate) fn add_baseline_code(self, code: &'static [u8]) {
        if let Some(mortal) = self.mortal() {
            mortal.holdings.lock().baseline_code.push(code);
            unloading::note_growth(code.len());
        }
    }

    pub(crate) fn add_class(self, class: &'static Class) {
        self.mortal().inspect(|mortal| mortal.holdings.lock().classes.push(class));
    }

    /// Those that a mortal owner has had defined.
    pub(crate) fn classes(self) -> Vec<&'static Class> {
        self.holdings().lock().classes.to_vec()
    }

    /// After a full collection: marks the owners that it did not reach as dead, and takes them off the list for the
    /// caller to free. Also gives the bytes that the others have in the arena.
    pub(crate) fn take_dead() -> (Vec<Self>, usize) {
        let mut mortals = MORTALS.lock();
        // SAFETY: each keeper was live until this collection, and nothing has been allocated since.
        let dead = mortals.extract_if(.., |mortal| unsafe { mortal.keeper.is_filler() });
        let dead = dead.inspect(|mortal| mortal.is_dead.store(true, Ordering::Relaxed));
        let dead = dead.map(|mortal| Self(Some(Low::new(mortal)))).collect();
        (dead, mortals.iter().map(|mortal| mortal.holdings.lock().chunk_bytes).sum())
    }

    /// # Safety
    /// The owner is from [`Owner::take_dead`], and nothing that lives on leads to its records or code.
    pub(crate) unsafe fn free(self) {
        let holdings = std::mem::take(&mut *self.holdings().lock());
        // SAFETY: the caller's promise.
        unsafe {
            holdings.destructors.iter().for_each(|(address, destroy)| destroy(*address));
            holdings.baseline_code.iter().for_each(|code| code_space::free_baseline(code));
            holdings.chunks.iter().for_each(|chunk| arena::give_back(chunk.start as usize..chunk.end as usize));
        }
    }
}

impl Thread {
    /// Keeps a class loaded until the scope ends. A class that a handle or a frame leads to needs no more.
    #[inline]
    pub fn keep(&self, class: &Class) {
        class.owner().keep_in_scope(self);
    }
}
