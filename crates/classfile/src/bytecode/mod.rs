//! The instruction set (JVMS 6): one table of opcodes, and one decoder for the verifier and both compilers.

mod decode;
mod instruction;
pub mod opcodes;

pub use decode::{DecodeError, Instructions, decode, instruction_length, instructions};
pub use instruction::{ArithmeticOp, Condition, Instruction, InvokeKind, NanResult, Operands, StackOp, Switch};
pub use opcodes::opcode_name;
