//! The contract between Dewar's compilers and a virtual machine. Each module uses only those above it.
//!
//! ```text
//! abi                 registers, record layouts and runtime entry points of Dewar's own runtime
//! sequences, floats   machine code that both compilers emit
//! baseline            what the baseline compiler hands back, and the shape of its frames
//! ids, traps          names for what is in a VM, and the reasons for giving up
//! state, code         what the optimizer hands back: `CompiledCode`, with its stack maps and states
//! layout, output      a VM's `Abi` as data, and code while it is being assembled
//! target, query       a VM as the optimizer sees it: `Target` emits, and `Host` answers
//! own                 the `Target` of Dewar's own runtime
//! ```
#![forbid(unsafe_code)]

pub mod abi;
pub mod baseline;
mod code;
pub mod floats;
mod ids;
mod layout;
mod output;
mod own;
mod query;
pub mod sequences;
mod state;
mod target;
mod traps;

pub use code::*;
pub use ids::*;
pub use layout::*;
pub use output::*;
pub use own::OwnTarget;
pub use query::*;
pub use state::*;
pub use target::*;
pub use traps::{TrapHistory, TrapReason};
