//! Class file parser, bytecode decoder and verifier.
//!
//! A [`ClassFile`] borrows its bytes and adds flat tables of offsets into them. Names are modified UTF-8 byte
//! slices. Accessors never panic: an index of the wrong kind gives an empty name or zero, and the format checks
//! rule that out for every index that the file's own structures hold.
//!
//! Each module uses only those before it:
//! - `reader`, `mutf8`, `names`, `flags`, `kind`, `descriptor`, `annotations`, `bytecode`: what needs no class.
//! - `class`, `constants`, `attributes`, `code`: a parsed class, and reading its parts.
//! - `error`, `format`, `parse`: making one from bytes.
//! - `verify`, `versions`, `builder`: verifying it, comparing it with its redefinition, and writing one for a test.
#![forbid(unsafe_code)]

mod annotations;
mod attributes;
#[cfg(feature = "builder")]
pub mod builder;
mod bytecode;
mod class;
mod code;
mod constants;
mod descriptor;
mod error;
mod flags;
mod format;
mod kind;
pub mod mutf8;
mod names;
mod parse;
mod reader;
mod verify;
mod versions;

pub use annotations::renumber_annotations;
pub use attributes::{Attributes, EnclosingMethod, InnerClass, MethodParameter, RecordComponent};
pub use bytecode::{
    ArithmeticOp, Condition, DecodeError, Instruction, Instructions, InvokeKind, NanResult, Operands, StackOp, Switch,
    decode, instruction_length, instructions, opcode_name, opcodes,
};
pub use class::{ClassFile, Member};
pub use code::{Code, Handler, LocalVariable};
pub use constants::{BootstrapMethod, Constant, DynamicRef, MemberRef, reference_kind};
pub use descriptor::{FieldType, MethodDescriptor, Parameters};
pub use error::ParseError;
pub use flags::AccessFlags;
pub use kind::Kind;
pub use names::{is_signature_polymorphic, name_hash};
pub use parse::{MAX_MAJOR_VERSION, ParseOptions};
pub use reader::Indices;
pub use verify::{Hierarchy, VerifyError, verify};
pub use versions::SchemaChange;
