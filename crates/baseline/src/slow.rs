//! Slow paths. In code that may be hot they go after the method's body. Elsewhere they stay in line and the fast path
//! jumps over them, which saves nine bytes and a site.

use std::ops::Range;

use dewar_classfile::Kind;
use dewar_host::abi::{Helper, object};
use dewar_host::sequences::call_helper;
use dewar_x64::{Cond, Gpr, Label, Mem, Size};

use crate::Compiler;
use crate::stack::{Place, Value};

#[derive(Clone, Copy)]
pub(crate) enum SlowPath {
    Resolve {
        link: u16,
        result: Gpr,
    },
    /// `array` holds an address; `index` is a constant or in a register.
    IndexOutOfBounds {
        array: Gpr,
        index: Value,
    },
    DivisionByZero,
}

/// A reference in a register, which waits in its rooted home while the runtime may collect.
#[derive(Clone, Copy)]
struct Rooted {
    register: Gpr,
    home: Mem,
    home_is_stale: bool,
}

struct Deferred {
    path: SlowPath,
    entry: Label,
    resume: Label,
    bci: u16,
    link: u16,
    rooted: Range<usize>,
}

#[derive(Default)]
pub(crate) struct SlowPaths {
    deferred: Vec<Deferred>,
    rooted: Vec<Rooted>,
}

impl SlowPaths {
    pub fn reset(&mut self) {
        self.deferred.clear();
        self.rooted.clear();
    }
}

impl Compiler {
    #[inline]
    pub(crate) fn slow_path_if(&mut self, cond: Cond, path: SlowPath) {
        let first = self.slow_paths.rooted.len();
        if matches!(path, SlowPath::Resolve { .. }) && self.registers.any_held() {
            self.list_references_in_registers();
        }
        let rooted = first..self.slow_paths.rooted.len();
        if self.blocks.is_in_loop(self.bci) || (self.profiling && !self.resumable) {
            let entry = self.asm.new_label();
            self.asm.jcc(cond, entry);
            let (resume, bci, link) = (self.asm.here(), self.bci, self.tables.invoked_link);
            self.slow_paths.deferred.push(Deferred { path, entry, resume, bci, link, rooted });
        } else {
            let fast = self.asm.skip_if(cond.negate());
            self.emit_slow_path(path, rooted);
            self.asm.land(fast);
        }
    }

    fn list_references_in_registers(&mut self) {
        for position in self.stack.settled..self.stack.depth() {
            if let Value { kind: Kind::Reference, place: Place::Gpr(register), .. } = self.stack.values[position] {
                let slot = self.slot_of(position);
                let (home, home_is_stale) = (self.home(Kind::Reference, slot), self.stack.stale.contains(&slot));
                self.slow_paths.rooted.push(Rooted { register, home, home_is_stale });
            }
        }
    }

    pub(crate) fn emit_deferred_slow_paths(&mut self) {
        let mut deferred = std::mem::take(&mut self.slow_paths.deferred);
        for Deferred { path, entry, resume, bci, link, rooted } in deferred.drain(..) {
            self.bci = bci;
            self.mark_part(crate::Part::Bytecode(bci));
            self.tables.start_instruction();
            self.tables.invoked_link = link;
            self.asm.bind(entry);
            self.emit_slow_path(path, rooted);
            if matches!(path, SlowPath::Resolve { .. }) {
                self.asm.jmp(resume);
            }
        }
        self.slow_paths.deferred = deferred;
    }

    #[inline]
    fn emit_slow_path(&mut self, path: SlowPath, rooted: Range<usize>) {
        self.record_site();
        match path {
            SlowPath::Resolve { link, result } => self.emit_resolve(link, result, rooted),
            SlowPath::IndexOutOfBounds { array, index } => {
                self.asm.push(Mem::base(array, object::ARRAY_LENGTH));
                self.push_word(index);
                call_helper(&mut self.asm, Helper::ThrowIndexOutOfBounds);
            }
            SlowPath::DivisionByZero => {
                self.asm.push(Gpr::Rax);
                call_helper(&mut self.asm, Helper::ThrowDivisionByZero);
            }
        }
    }

    fn emit_resolve(&mut self, link: u16, result: Gpr, rooted: Range<usize>) {
        let (asm, rooted) = (&mut self.asm, &self.slow_paths.rooted[rooted]);
        // Exchanging twice leaves a zeroed home zeroed.
        for &Rooted { register, home, home_is_stale } in rooted {
            if home_is_stale { asm.store(Size::Dword, home, register) } else { asm.xchg(Size::Dword, home, register) }
        }
        asm.push_imm(link.into());
        call_helper(asm, Helper::Resolve);
        asm.pop(result);
        for &Rooted { register, home, home_is_stale } in rooted {
            if home_is_stale { asm.mov(Size::Dword, register, home) } else { asm.xchg(Size::Dword, home, register) }
        }
    }
}
