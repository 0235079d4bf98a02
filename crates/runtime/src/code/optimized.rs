//! Installed optimized code, and its freeing.
//!
//! Code does not keep alive what it names, or a hot method of the JDK's would hold on to every class that it had once
//! inlined. Only a frame does. A full collection frees the code that has no frame, and is retired or names something
//! that died.

use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, Ordering};
use std::sync::{LazyLock, OnceLock};

use dewar_heap::ObjectRef;
use dewar_host::{Assumption, CompiledCode, DeoptState, Place, Safepoint, Symbol};
use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;

use super::perf_map;
use crate::memory::arena;
use crate::memory::code_space::OPTIMIZED;
use crate::memory::low::{self, AtomicLow, Low, identity_equality};
use crate::object::handle::Frail;
use crate::owner::new_mortal_cells;
use crate::{Field, Handle, Method, Record, fatal};

static INSTALLED: Mutex<Vec<&'static Optimized>> = Mutex::new(Vec::new());

pub(crate) struct Optimized {
    pub start: usize,
    pub length: usize,
    pub method: &'static Method,
    pub osr_bci: Option<u16>,
    /// The compilation's number.
    pub id: u32,
    /// Without the bytes and relocations.
    tables: OnceLock<CompiledCode>,
    pub assumptions: Vec<Assumption>,
    /// New calls go elsewhere.
    pub is_retired: AtomicBool,
    /// An assumption broke, and its frames have been marked.
    pub is_invalid: AtomicBool,
    saved: Option<SavedTables>,
    /// The full collection that is under way has met a frame of it.
    has_frame: AtomicBool,
    /// Null, or what frames that are on no stack hold it by: a pinned array of its objects.
    keeper: AtomicU32,
    pub holdings: Holdings,
}

/// What a compilation's host has given it.
#[derive(Default)]
pub(crate) struct Holdings {
    /// The objects that the code names, and the keepers of the classes.
    pub objects: Vec<Frail>,
    /// The code may have inlined any of these, or drawn conclusions from its name.
    pub methods: Vec<Low<Method>>,
}

identity_equality!(Optimized);

/// The tables of code from the cache. Most are never needed, so they stay packed until they are.
pub(crate) struct SavedTables {
    /// An encoded `CompiledCode` with no bytes, relocations or assumptions.
    pub packed: &'static [u8],
    /// The id that each number in them stands for.
    pub ids: Box<[u32]>,
}

/// The code that each aligned piece of the region belongs to.
#[inline]
fn owner(address: usize) -> &'static AtomicLow<Optimized> {
    static OWNERS: LazyLock<MmapRaw> = LazyLock::new(|| {
        let table =
            MmapOptions::new().len(OPTIMIZED.range.len() / OPTIMIZED.alignment * 4).no_reserve_swap().map_anon();
        table.unwrap_or_else(|error| fatal(format_args!("no memory for compiled code: {error}"))).into()
    });
    assert!(OPTIMIZED.range.contains(&address));
    // SAFETY: the table has an entry for each piece, and a zeroed entry is valid.
    unsafe { &*OWNERS.as_ptr().cast::<AtomicLow<_>>().add((address - OPTIMIZED.range.start()) / OPTIMIZED.alignment) }
}

impl Optimized {
    /// Binds the code's symbols and places it; `None` if there is no room.
    pub fn install(
        mut code: CompiledCode,
        holdings: Holdings,
        saved: Option<SavedTables>,
        method: &'static Method,
        osr_bci: Option<u16>,
        id: u32,
    ) -> Option<&'static Self> {
        let mut bytes = std::mem::take(&mut code.bytes);
        for relocation in std::mem::take(&mut code.relocations) {
            let value = match relocation.symbol {
                Symbol::Class(class) => class.0,
                // SAFETY: a method's id is its address.
                Symbol::Method(method) => unsafe { Method::from_address(method.0) }.original().address(),
                // SAFETY: a field's id is its address.
                Symbol::Static(field) => unsafe { Field::from_address(field.0) }.offset() as u32,
                Symbol::ObjectCell(object) => object.0,
            };
            let place: &mut [u8; 4] = bytes[relocation.offset as usize..].first_chunk_mut()?;
            *place = u32::from_le_bytes(*place).wrapping_add(value).to_le_bytes();
        }
        code.details.shrink_to_fit();
        code.safepoints.shrink_to_fit();
        code.positions.shrink_to_fit();
        let (start, length) = (OPTIMIZED.try_install(&bytes)?, bytes.len());
        let (is_retired, is_invalid) = (AtomicBool::new(false), AtomicBool::new(false));
        let record = Self {
            start,
            length,
            method,
            osr_bci,
            id,
            assumptions: std::mem::take(&mut code.assumptions),
            tables: if saved.is_some() { OnceLock::new() } else { code.into() },
            is_retired,
            is_invalid,
            saved,
            holdings,
            has_frame: AtomicBool::new(false),
            keeper: AtomicU32::new(0),
        };
        let place = arena::take(size_of::<Self>()) as *mut Self;
        // SAFETY: the memory is fresh, and stays until `free`.
        let installed = unsafe {
            place.write(record);
            &*place
        };
        INSTALLED.lock().push(installed);
        (start..=start + length).step_by(OPTIMIZED.alignment).for_each(|address| owner(address).set(Some(installed)));
        perf_map::announce_method(start, length, method, format_args!("Optimized #{id}"));
        Some(installed)
    }

    #[inline]
    pub fn tables(&self) -> &CompiledCode {
        self.tables.get_or_init(|| {
            let saved = self.saved.as_ref().expect("other code has its tables from the start");
            let mut tables: CompiledCode = postcard::from_bytes(saved.packed).expect("the entry has been checked");
            tables.positions.iter_mut().for_each(|position| position.method.0 = saved.ids[position.method.0 as usize]);
            tables
        })
    }

    #[inline]
    pub fn containing(address: usize) -> &'static Self {
        owner(address).get().expect("the address is in installed code")
    }

    #[inline]
    pub fn safepoint_at(&'static self, return_address: usize) -> &'static Safepoint {
        /// Where the last search for an address with these low bits ended. A binary search mispredicts at each step.
        static HINTS: [AtomicU16; 4096] = [const { AtomicU16::new(0) }; _];
        let (hint, offset) = (&HINTS[return_address % HINTS.len()], (return_address - self.start) as u32);
        let hinted = self.tables().safepoints.get(usize::from(hint.load(Ordering::Relaxed)));
        hinted.filter(|safepoint| safepoint.pc == offset).unwrap_or_else(|| self.search_safepoints(offset, hint))
    }

    #[inline(never)]
    fn search_safepoints(&'static self, offset: u32, hint: &AtomicU16) -> &'static Safepoint {
        let index = self.tables().safepoint_index(offset).unwrap_or_else(|| {
            fatal(format_args!("optimized {} (#{}) has no safepoint at {offset:#x}", self.method, self.id))
        });
        hint.store(index as u16, Ordering::Relaxed);
        &self.tables().safepoints[index]
    }

    /// The innermost method and bci first.
    #[inline]
    pub fn positions(&self, safepoint: &Safepoint) -> impl Iterator<Item = (&'static Method, u16)> {
        // SAFETY: a method's id is its address.
        self.tables()
            .inlined_positions(safepoint)
            .map(|position| (unsafe { Method::from_address(position.method.0) }, position.bci))
    }

    pub fn state(&self, safepoint: &Safepoint) -> DeoptState {
        let mut state = self.tables().state(safepoint);
        if let Some(SavedTables { ids, .. }) = &self.saved {
            state.objects.iter_mut().for_each(|object| object.class.0 = ids[object.class.0 as usize]);
            for value in &mut state.values {
                if let Place::Object(object) = &mut value.place {
                    object.0 = ids[object.0 as usize];
                }
            }
        }
        state
    }

    pub fn relies_on_replaced_method(&self) -> bool {
        self.holdings.methods.iter().any(|method| method.get().is_replaced())
    }

    pub fn is_from_cache(&self) -> bool {
        self.saved.is_some()
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Ordering::Acquire)
    }

    fn objects(&self) -> impl Iterator<Item = Handle> {
        self.holdings.objects.iter().filter_map(Frail::handle)
    }

    /// For a full collection: gives what the code's frames keep alive.
    pub fn note_frame(&self, keep: &mut dyn FnMut(ObjectRef)) {
        if !self.has_frame.swap(true, Ordering::Relaxed) {
            self.objects().for_each(|object| keep(object.raw()));
            keep(ObjectRef(self.keeper.load(Ordering::Relaxed)));
        }
    }

    /// An object that keeps the code alive, as a frame would. Does not collect.
    #[inline]
    pub fn keeper(&self) -> Handle {
        if self.keeper.load(Ordering::Acquire) == 0 {
            let array = new_mortal_cells(self.holdings.objects.len());
            for (index, object) in self.objects().enumerate() {
                // SAFETY: the array has that many elements.
                unsafe { array.element_slot(index).store(object.raw()) };
            }
            let _ = self.keeper.compare_exchange(0, array.0, Ordering::AcqRel, Ordering::Acquire);
        }
        // SAFETY: the object is pinned, and `take_unused` clears the cell if it dies.
        unsafe { Handle::from_cell(self.keeper.as_ptr() as usize) }.expect("it was just set")
    }

    /// After a full collection: takes the code that nothing needs any more off the list, for the caller to free.
    pub fn take_unused() -> Vec<&'static Self> {
        let is_unused = |code: &mut &Self| {
            let keeper = ObjectRef(code.keeper.load(Ordering::Relaxed));
            // SAFETY: the keeper was live until this collection, and nothing has been allocated since.
            let is_kept = keeper.non_null().is_some_and(|keeper| !unsafe { keeper.is_filler() });
            code.keeper.store(if is_kept { keeper.0 } else { 0 }, Ordering::Relaxed);
            let is_running = code.has_frame.swap(false, Ordering::Relaxed) || is_kept;
            !is_running && (code.is_retired() || code.objects().count() < code.holdings.objects.len())
        };
        INSTALLED.lock().extract_if(.., is_unused).collect()
    }

    /// # Safety
    /// The code is from [`Optimized::take_unused`], and nothing leads to it any more.
    pub unsafe fn free(code: &'static Self) {
        let (record, start, length) = (low::address_of(code) as usize, code.start, code.length);
        (start..=start + length).step_by(OPTIMIZED.alignment).for_each(|address| owner(address).set(None));
        // SAFETY: the caller's promise.
        unsafe {
            OPTIMIZED.free(start, length);
            (record as *mut Self).drop_in_place();
            arena::give_back(record..record + size_of::<Self>());
        }
    }
}
