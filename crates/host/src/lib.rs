//! The contract between Dewar's compilers and a virtual machine.
//!
//! - [`abi`]: registers, record layouts and runtime entry points that all compiled code relies on.
//! - [`sequences`] and [`floats`]: machine code that both compilers emit.
//! - [`baseline`]: what the baseline compiler hands back, and the shape of its frames.
//! - [`Host`]: what the optimizer may ask of a VM, and [`CompiledCode`], what it hands back.
#![forbid(unsafe_code)]

pub mod abi;
pub mod baseline;
mod code;
pub mod floats;
mod query;
pub mod sequences;
mod state;

pub use code::*;
pub use query::*;
pub use state::*;
