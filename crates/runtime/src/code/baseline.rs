//! Installed baseline code, and its tables.

use std::slice;

use dewar_baseline::Mode;
use dewar_host::baseline::{
    BaselineCode, EntryPoint, FrameLayout, Link, NativeHandler, ProfileKind, ProfileSite, Site, TYPE_ROWS,
};

use crate::memory::code_space;
use crate::memory::low::LowSlice;
use crate::{Method, Owner, vm};

/// Installed baseline code, with its tables. See `BaselineCode`.
#[derive(Default)]
pub(crate) struct Baseline {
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

    pub(super) fn install(owner: Owner, code: &BaselineCode) -> &'static Self {
        // SAFETY: installed code is readable, and does not change while its owner lives.
        let bytes =
            unsafe { slice::from_raw_parts(code_space::BASELINE.install(&code.bytes) as *const u8, code.bytes.len()) };
        owner.add_baseline_code(bytes);
        owner.allocate(Self {
            bytes: LowSlice::borrow(bytes),
            frame: code.frame,
            links: owner.copy_of(&code.links),
            sites: owner.copy_of(&code.sites),
            handlers: owner.copy_of(&code.handlers),
            entries: owner.copy_of(&code.entries),
            returns: owner.copy_of(&code.returns),
            profile_sites: owner.copy_of(&code.profile_sites),
            profile_words: code.profile_words,
        })
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.bytes.as_ptr() as usize
    }

    #[inline]
    pub(super) fn contains(&self, return_address: usize) -> bool {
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

    /// Each word of a profile that holds a class, with the word that counts its site's other classes.
    pub fn class_words(&self) -> impl Iterator<Item = (usize, usize)> {
        let sites =
            self.profile_sites.iter().filter(|site| site.kind == ProfileKind::Types).map(|site| site.word as usize);
        sites.flat_map(|first| (0..TYPE_ROWS).map(move |row| (first + 2 * row, first + 2 * TYPE_ROWS)))
    }
}
