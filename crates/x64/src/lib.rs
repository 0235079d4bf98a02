//! The x86-64 assembler that both of Dewar's compilers use.
//!
//! Operands are in Intel's order, destination first. Each instruction takes its shortest encoding, except those
//! named `*_patchable`, which keep a full-width field and return its offset. Jumps to a bound [`Label`] are short
//! when they can be; forward jumps are short only on request.
//!
//! ```
//! use dewar_x64::{AluOp, Assembler, Gpr, Mem, Size};
//!
//! let mut asm = Assembler::new();
//! asm.alu(AluOp::Add, Size::Dword, Gpr::Rax, Mem::base(Gpr::Rbp, -8));
//! asm.ret();
//! assert_eq!(asm.finish(), [0x03, 0x45, 0xf8, 0xc3]);
//! ```

#![forbid(unsafe_code)]

mod assembler;
mod control;
mod encode;
mod features;
mod float;
mod integer;
mod operand;
mod packed;
#[cfg(feature = "text")]
mod text;
mod x87;

pub use assembler::{Assembler, Label};
pub use control::ShortJump;
pub use features::{CpuFeatures, FloatUnit};
pub use float::{BitwiseOp, FloatOp, FloatTest, Precision, Rounding};
pub use integer::{AluOp, BitCountOp, BitTestOp, ShiftOp, UnaryOp};
pub use operand::{Cond, Gpr, GprOrMem, Mem, Scale, Size, Xmm, XmmOrMem};
pub use packed::{Packed, Predicate, VectorUnit};
#[cfg(feature = "text")]
pub use text::{disassemble, first_length, instructions, instructions_at};
pub use x87::{X87Format, X87Op};
