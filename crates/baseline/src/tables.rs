//! The tables that go with the code: sites, entry points, the profile's layout and exception handlers.

use dewar_classfile::Code;
use dewar_host::baseline::{BaselineCode, EntryPoint, NativeHandler, ProfileKind, ProfileSite, Site};

use crate::{Compiler, NO_LINK};

#[derive(Default)]
pub(crate) struct Tables {
    sites: Vec<Site>,
    /// No handler covers this many sites at the start.
    prologue_sites: usize,
    entries: Vec<EntryPoint>,
    returns: Vec<EntryPoint>,
    profile_sites: Vec<ProfileSite>,
    profile_words: u32,
    /// Whether the current bytecode has its site.
    has_site: bool,
    /// The current bytecode's link, if it is an invoke.
    pub invoked_link: u16,
}

impl Tables {
    pub fn reset(&mut self) {
        self.sites.clear();
        self.entries.clear();
        self.returns.clear();
        self.profile_sites.clear();
        self.profile_words = 0;
        self.start_instruction();
    }

    #[inline]
    pub fn start_instruction(&mut self) {
        self.has_site = false;
        self.invoked_link = NO_LINK;
    }

    pub fn end_prologue(&mut self) {
        self.prologue_sites = self.sites.len();
    }
}

impl Compiler {
    /// Comes before any code that may call or fault.
    #[inline]
    pub(crate) fn record_site(&mut self) {
        if !std::mem::replace(&mut self.tables.has_site, true) {
            self.tables.sites.push(Site { pc: self.asm.offset(), bci: self.bci, link: self.tables.invoked_link });
        }
    }

    pub(crate) fn record_entry(&mut self) {
        self.tables.entries.push(EntryPoint { bci: self.bci, pc: self.asm.offset() });
    }

    pub(crate) fn record_return(&mut self) {
        self.tables.returns.push(EntryPoint { bci: self.bci, pc: self.asm.offset() });
    }

    /// Gives the current bytecode `words` words of the profile, and returns their offset in bytes.
    pub(crate) fn record_profile_site(&mut self, kind: ProfileKind, words: u32) -> i32 {
        let word = self.tables.profile_words;
        self.tables.profile_sites.push(ProfileSite { bci: self.bci, kind, word });
        self.tables.profile_words += words;
        4 * word as i32
    }

    pub(crate) fn finish(&mut self, code: &Code<'_>) -> BaselineCode {
        let handlers = if code.handlers().len() == 0 { Vec::new() } else { self.native_handlers(code) };
        let tables = &mut self.tables;
        tables.entries.sort_unstable_by_key(|entry| entry.bci);
        tables.returns.sort_unstable_by_key(|entry| entry.bci);
        tables.profile_sites.sort_unstable_by_key(|site| site.bci);
        let mut code = BaselineCode {
            frame: self.frame,
            handlers,
            profile_words: tables.profile_words,
            ..std::mem::take(&mut self.spare)
        };
        self.asm.finish().clone_into(&mut code.bytes);
        code.links.clone_from(&self.links.list);
        code.sites.clone_from(&tables.sites);
        code.entries.clone_from(&tables.entries);
        code.returns.clone_from(&tables.returns);
        code.profile_sites.clone_from(&tables.profile_sites);
        code
    }

    /// Takes back a result that has been installed, so that the next one needs no allocation.
    pub fn recycle(&mut self, code: BaselineCode) {
        self.spare = code;
    }

    /// Only sites throw, and they come in a few runs of ascending bci. A handler covers one stretch of each run.
    fn native_handlers(&mut self, code: &Code<'_>) -> Vec<NativeHandler> {
        let mut runs = Vec::new();
        let mut end = self.asm.offset();
        for run in self.tables.sites[self.tables.prologue_sites..].chunk_by(|a, b| a.bci <= b.bci).rev() {
            runs.push((run, end));
            end = run[0].pc;
        }
        let mut handlers = Vec::new();
        for entry in code.handlers() {
            let landing = self.blocks.landing(entry.handler).and_then(|landing| self.asm.label_offset(landing));
            let Some(handler) = landing else { continue };
            for &(run, run_end) in runs.iter().rev() {
                let pc_of = |bci| run.get(run.partition_point(|site| site.bci < bci)).map_or(run_end, |site| site.pc);
                let (start, end) = (pc_of(entry.start), pc_of(entry.end));
                if start < end {
                    handlers.push(NativeHandler { start, end, handler, catch_type: entry.catch_type });
                }
            }
        }
        handlers
    }
}
