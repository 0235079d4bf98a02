//! Installing baseline code, and the linkage records through which it reaches this run's data.

use std::cell::RefCell;
use std::mem::offset_of;
use std::slice;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use dewar_baseline::{Compiler, Mode};
use dewar_host::baseline::{
    BaselineCode, EntryPoint, FrameLayout, Link, NativeHandler, ProfileSite, Site, Variant, linkage,
};

use super::tiering::{self, Warm};
use super::{continuation, links, native, space, stubs, uninterruptible};
use crate::low::{self, AtomicLow, Low, LowSlice};
use crate::{Method, Owner, Record, Result, Thread, exceptions, fatal, vm};

thread_local! {
    static COMPILER: RefCell<Compiler> = RefCell::new(Compiler::new());
}

/// Installed baseline code, with its tables. See `BaselineCode`.
#[derive(Default)]
pub(super) struct Baseline {
    pub bytes: LowSlice<u8>,
    pub frame: FrameLayout,
    pub links: LowSlice<Link>,
    pub sites: LowSlice<Site>,
    pub handlers: LowSlice<NativeHandler>,
    pub entries: LowSlice<EntryPoint>,
    pub returns: LowSlice<EntryPoint>,
    pub profile_sites: LowSlice<ProfileSite>,
    pub profile_words: u32,
}

impl Baseline {
    pub fn mode(method: &Method) -> Mode {
        Mode { float_unit: vm().options.compiler.cpu.float_unit, is_uninterruptible: method.is_uninterruptible() }
    }

    pub fn compile(method: &Method, variant: Variant) -> &'static Self {
        let mode = Self::mode(method);
        let code = tiering::BASELINE_TIMES.measure(|| {
            let compile =
                |compiler: &mut Compiler| compiler.set_mode(mode).compile(method.file(), method.member(), variant);
            // A thread that C started may run Java code after its thread-locals are gone, as it detaches.
            let compiled = COMPILER
                .try_with(|compiler| compile(&mut compiler.borrow_mut()))
                .unwrap_or_else(|_| compile(&mut Compiler::new()));
            // Verified code always compiles.
            let code = compiled.unwrap_or_else(|error| fatal(format_args!("cannot compile {method}: {error}")));
            let installed = Self::install(method.holder().owner(), &code);
            let _ = COMPILER.try_with(|compiler| compiler.borrow_mut().recycle(code));
            (installed, method.code().map_or(0, |code| code.bytecode.len()), installed.bytes.len())
        });
        tiering::report::installed_baseline(method, variant, &code.bytes);
        code
    }

    /// From the cache, if it is there.
    fn cold(method: &Method) -> &'static Self {
        // The mark depends on the class's loader as well as on its bytes.
        if method.is_uninterruptible() {
            return Self::compile(method, Variant::Cold);
        }
        let Some(saved) = method.version().keys().entry.baseline_code(method).and_then(Self::from_cache) else {
            method.version().note_compiled(method);
            return Self::compile(method, Variant::Cold);
        };
        tiering::report::installed_baseline(method, Variant::Cold, &saved.bytes);
        method.holder().owner().allocate(saved)
    }

    fn install(owner: Owner, code: &BaselineCode) -> &'static Self {
        // SAFETY: installed code is readable, and does not change while its owner lives.
        let bytes =
            unsafe { slice::from_raw_parts(space::BASELINE.install(&code.bytes) as *const u8, code.bytes.len()) };
        owner.add_baseline_code(bytes);
        owner.allocate(Self {
            bytes: LowSlice::borrow(bytes),
            frame: code.frame,
            links: LowSlice::copy_of(owner, &code.links),
            sites: LowSlice::copy_of(owner, &code.sites),
            handlers: LowSlice::copy_of(owner, &code.handlers),
            entries: LowSlice::copy_of(owner, &code.entries),
            returns: LowSlice::copy_of(owner, &code.returns),
            profile_sites: LowSlice::copy_of(owner, &code.profile_sites),
            profile_words: code.profile_words,
        })
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.bytes.as_ptr() as usize
    }

    #[inline]
    fn contains(&self, return_address: usize) -> bool {
        return_address.wrapping_sub(self.start()) <= self.bytes.len()
    }

    #[inline]
    pub fn site_at(&self, return_address: usize) -> Site {
        let offset = (return_address - self.start()) as u32;
        self.sites[self.sites.partition_point(|site| site.pc < offset).saturating_sub(1)]
    }

    fn find(&self, points: &[EntryPoint], bci: u16) -> Option<usize> {
        points.binary_search_by_key(&bci, |point| point.bci).ok().map(|index| self.start() + points[index].pc as usize)
    }

    pub fn entry_at(&self, bci: u16) -> usize {
        self.find(&self.entries, bci).expect("the code has an entry point there")
    }

    /// A return address at which an exception counts as thrown by the bytecode at `bci`. Its entry point will not do:
    /// until its site, code belongs to the site before, which other handlers may cover.
    pub fn throwing_address_at(&self, bci: u16) -> usize {
        let site = self.sites.iter().find(|site| site.bci == bci);
        site.map_or_else(|| self.entry_at(bci), |site| self.start() + site.pc as usize + 1)
    }

    /// `None` unless an invoke is at `bci`.
    pub fn return_address_at(&self, bci: u16) -> Option<usize> {
        self.find(&self.returns, bci)
    }
}

/// A method's per-run state. The words of its links follow it.
#[repr(C)]
pub(crate) struct Linkage {
    pub(super) counter: AtomicI32,
    pub(super) profile: AtomicU32,
    mirror: u32,
    method: Low<Method>,
    cold: Low<Baseline>,
    pub(super) warm: AtomicLow<Warm>,
    unused: [u32; 2],
}

const _: () = {
    assert!(offset_of!(Linkage, counter) == linkage::COUNTER as usize);
    assert!(offset_of!(Linkage, profile) == linkage::PROFILE as usize);
    assert!(offset_of!(Linkage, mirror) == linkage::MIRROR as usize);
    assert!(size_of::<Linkage>() == linkage::LINKS as usize);
};

impl Linkage {
    /// Compiles the method, which has bytecode, if it has no record yet.
    pub(super) fn of(method: &'static Method) -> &'static Self {
        method.linkage.get_or_init(|| {
            let code = Baseline::cold(method);
            let words = code.links.iter().map(|link| link.word + link.kind.words()).max().unwrap_or(0);
            let record = Self {
                counter: AtomicI32::new(tiering::scaled(tiering::COLD_BUDGET)),
                profile: AtomicU32::new(0),
                mirror: method.holder().mirror().raw().0,
                method: Low::new(method),
                cold: Low::new(code),
                warm: AtomicLow::none(),
                unused: [0; 2],
            };
            let record = method.holder().owner().allocate_with_tail(record, 4 * words as usize);
            let resolver = stubs().resolver_cell;
            for link in code.links.iter().filter(|link| link.kind.has_resolver()) {
                record.words(*link)[0].store(resolver, Ordering::Relaxed);
            }
            record
        })
    }

    #[inline]
    pub(super) fn method(&self) -> &'static Method {
        self.method.get()
    }

    #[inline]
    pub(super) fn cold(&self) -> &'static Baseline {
        self.cold.get()
    }

    /// `link` is one of this method's.
    #[inline]
    pub(super) fn words(&self, link: Link) -> &'static [AtomicU32] {
        let first = low::address_of(self) as usize + size_of::<Self>() + 4 * link.word as usize;
        // SAFETY: the record was allocated with room for its links' words.
        unsafe { std::slice::from_raw_parts(first as *const _, link.kind.words() as usize) }
    }

    #[inline]
    pub(super) fn code_containing(&self, return_address: usize) -> &'static Baseline {
        let has_it = |code: &&Baseline| code.contains(return_address);
        let in_warm = |warm: &Warm| warm.profiling.get().filter(has_it).or_else(|| warm.resumable.get().filter(has_it));
        let found = Some(self.cold()).filter(has_it).or_else(|| in_warm(self.warm.get()?));
        found.expect("a baseline frame runs its method's code")
    }
}

/// Where a method's entry cell leads until its first call. Returns the cell, or 0 with an exception.
pub(super) extern "C" fn first_call(thread: &Thread, method: u32) -> u32 {
    // SAFETY: a method is entered with its record in `rax`.
    let method = unsafe { Method::from_address(method) };
    thread.scope(|| prepare(thread, method)).map_or(0, |()| method.address())
}

fn prepare(thread: &Thread, method: &'static Method) -> Result<()> {
    // A call through a method handle may have been all that reached the class.
    thread.keep(method.holder());
    if method.flags().is_abstract() {
        let receiver = links::receiver_class(thread);
        receiver.select_or_throw(thread, method)?;
        return thread.throw(&exceptions::ABSTRACT_METHOD, format_args!("Missing implementation of '{method}'"));
    }
    if method.is_uninterruptible() {
        return links::keeping_arguments(thread, method.argument_kinds(), || uninterruptible::prepare(thread, method));
    }
    open_entry(method);
    if tiering::optimizes_at_first_call(method) {
        links::keeping_arguments(thread, method.argument_kinds(), || tiering::optimize_now(thread, method));
    }
    Ok(())
}

/// Points the entry cell at the method's code, unless another thread has.
pub(super) fn open_entry(method: &'static Method) {
    let body = || {
        if method.flags().is_native() {
            continuation::entry_of(method).unwrap_or_else(|| native::native_entry(method))
        } else {
            Linkage::of(method).cold().start()
        }
    };
    let entry = native::entry_with_shortcut(method, body);
    let _ = method.entry.compare_exchange(stubs().first_call, entry, Ordering::Release, Ordering::Relaxed);
}
