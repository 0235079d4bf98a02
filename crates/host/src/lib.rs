//! The contract between Dewar's compilers and a virtual machine.
//!
//! - [`abi`]: registers, record layouts and runtime entry points of Dewar's own runtime.
//! - [`sequences`] and [`floats`]: machine code that both compilers emit.
//! - [`baseline`]: what the baseline compiler hands back, and the shape of its frames.
//! - [`Host`]: what the optimizer may ask of a VM, and [`CompiledCode`], what it hands back.
//! - [`Target`]: the layouts, conventions and code that a VM dictates to the optimizer. [`OwnTarget`] is Dewar's.
#![forbid(unsafe_code)]

pub mod abi;
pub mod baseline;
mod code;
pub mod floats;
mod output;
mod own;
mod query;
pub mod sequences;
mod state;
mod target;
mod traps;

pub use code::*;
pub use output::*;
pub use own::OwnTarget;
pub use query::*;
pub use state::*;
pub use target::*;
pub use traps::TrapHistory;
