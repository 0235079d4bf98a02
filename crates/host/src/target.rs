//! How a VM wants code to look: an [`Abi`] of layouts and conventions, and the [`Sequence`]s that only it can emit.

use dewar_classfile::Kind;

use crate::code::CompiledCode;
use crate::layout::{Abi, Routine, Word};
use crate::output::{Output, Sequence};

/// A VM's part in emitting optimized code. Each method is emitted twice, and must come out alike: see [`Output`].
pub trait Target {
    fn abi(&self) -> &Abi;

    /// Starts the code afresh, and builds a frame of `code.frame_size` bytes below the saved `rbp` unless that is 0.
    /// The code's positions and details are complete.
    fn prologue(&self, out: &mut Output, code: &CompiledCode);
    fn emit(&self, out: &mut Output, sequence: Sequence);
    /// What [`Output::with_slow_path`] put off. Falling out of its end resumes the fast path.
    fn slow_path(&self, out: &mut Output, sequence: Sequence);
    /// Whatever follows the last trap.
    fn finish(&self, out: &mut Output);

    /// Where an on-stack entry's buffer holds a value.
    fn osr_word(&self, slot: OsrSlot, locals: u32) -> Word;
    /// Machine code of the VM's own that does the work of a JDK method.
    fn routine(&self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<Routine>;
    /// For listings.
    fn thread_field_names(&self) -> Vec<(i32, String)>;
}

#[derive(Clone, Copy, Debug)]
pub enum OsrSlot {
    Local(u32, Kind),
    /// 0 is the outermost.
    Monitor {
        index: u32,
        held: u32,
    },
}
