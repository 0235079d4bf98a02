//! The baseline compiler: bytecode to x86-64 in one forward pass, after a scan for branch targets.
//!
//! [`dewar_host::baseline`] describes the frames and tables that it produces. The code uses nothing beyond SSE2.
//!
//! Between branches the operand stack is virtual: a value stays a constant, a name for a local or a register until
//! something needs it in its home (`stack`). Most code runs once, so outside loops the slow paths sit in line, where
//! they are shortest (`slow`), and long sequences are calls to shared [`routines`].
//!
//! One [`Compiler`] holds all the state, and each module adds its part to it:
//! - `translate` drives the pass, over the `blocks` that the scan found.
//! - `frame`, `arithmetic`, `arrays`, `fields`, `objects`, `calls`, `branches` and `subroutines` emit the bytecodes.
//! - `stack`, `registers`, `links`, `slow`, `routines` and `tables` serve them all.
//!
//! # Registers
//! ```text
//! rax rcx rdx rsi rdi r8 r9, xmm0-xmm7   operand stack values
//! r10 r11, xmm15                         scratch within a sequence
//! r12 r13 r14                            the routines' scratch and operands
//! rbx r15                                the linkage record, the thread
//! ```
#![forbid(unsafe_code)]

mod arithmetic;
mod arrays;
mod blocks;
mod branches;
mod calls;
mod fields;
mod frame;
mod links;
mod objects;
mod registers;
mod routines;
mod slow;
mod stack;
mod subroutines;
mod tables;
mod translate;

use dewar_classfile::{ClassFile, DecodeError, Member};
use dewar_host::baseline::{BaselineCode, FrameLayout, Variant};
use dewar_x64::{Assembler, FloatUnit};

pub use routines::{Routines, routine_names, routines};

/// The `link` of a site that is not an invoke.
pub const NO_LINK: u16 = u16::MAX;

/// Why a method has no code. Verified methods always compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    #[error("the method has no bytecode")]
    NoCode,
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("{reason} at bytecode {bci}")]
    Invalid { bci: u16, reason: &'static str },
}

/// What a method's code depends on besides its class's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    pub float_unit: FloatUnit,
    /// Leave out the polls, and with them the counter.
    pub is_uninterruptible: bool,
}

/// What starts at an offset in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// A bytecode's own code, or one of its slow paths.
    Bytecode(u16),
    SlowPaths,
    Data,
}

/// Compiles one method after another, and keeps its buffers between them.
#[derive(Default)]
pub struct Compiler {
    asm: Assembler,
    mode: Mode,
    frame: FrameLayout,
    method: frame::MethodFacts,
    stack: stack::OperandStack,
    registers: registers::Registers,
    blocks: blocks::Blocks,
    subroutines: subroutines::Subroutines,
    jump_tables: branches::JumpTables,
    links: links::Links,
    arguments: calls::Arguments,
    slow_paths: slow::SlowPaths,
    tables: tables::Tables,
    /// An earlier result, kept for its memory.
    spare: BaselineCode,
    /// The bytecode being compiled.
    bci: u16,
    profiling: bool,
    resumable: bool,
    /// Kept only for listings.
    map: Option<Vec<(u32, Part)>>,
    /// The first nonsense met. Compiling goes on with stand-in values, which keeps checks off every path.
    error: Option<CompileError>,
}

impl Compiler {
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Holds for the methods compiled from now on.
    pub fn set_mode(&mut self, mode: Mode) -> &mut Compiler {
        self.mode = mode;
        self
    }

    /// Unverified code may give an error or meaningless code, but not a panic.
    pub fn compile(
        &mut self,
        class: &ClassFile<'_>,
        method: &Member,
        variant: Variant,
    ) -> Result<BaselineCode, CompileError> {
        let code = class.code(method).ok_or(CompileError::NoCode)?;
        self.reset(variant);
        self.scan(class, method, &code)?;
        self.prologue(class, method);
        self.translate(class, code.bytecode)?;
        self.emit_subroutine_dispatch();
        self.mark_part(Part::SlowPaths);
        self.emit_deferred_slow_paths();
        self.mark_part(Part::Data);
        self.emit_jump_tables();
        self.error.map_or_else(|| Ok(self.finish(&code)), Err)
    }

    /// The same code, and where each of its parts starts.
    pub fn compile_with_map(
        &mut self,
        class: &ClassFile<'_>,
        method: &Member,
        variant: Variant,
    ) -> Result<(BaselineCode, Vec<(u32, Part)>), CompileError> {
        self.map = Some(Vec::new());
        let (code, map) = (self.compile(class, method, variant), self.map.take());
        Ok((code?, map.unwrap_or_default()))
    }

    #[inline(always)]
    fn mark_part(&mut self, part: Part) {
        if let Some(map) = &mut self.map {
            map.push((self.asm.offset(), part));
        }
    }

    fn reset(&mut self, variant: Variant) {
        self.asm.reset();
        self.stack.reset();
        self.registers = registers::Registers::default();
        self.subroutines = subroutines::Subroutines::default();
        self.jump_tables.reset();
        self.links.reset();
        self.slow_paths.reset();
        self.tables.reset();
        self.bci = 0;
        self.profiling = variant != Variant::Cold;
        self.resumable = variant == Variant::Resumable;
        self.error = None;
    }

    #[cold]
    fn fail(&mut self, reason: &'static str) {
        self.error.get_or_insert(CompileError::Invalid { bci: self.bci, reason });
    }
}
