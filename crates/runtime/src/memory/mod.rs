//! The runtime's own memory, which knows nothing of what is put in it.
//!
//! `address_map` places the areas. `arena` holds records and `code_space` machine code, each with a `free_list`. `low`
//! has the 32-bit references to records.

pub(crate) mod address_map;
pub(crate) mod arena;
pub(crate) mod code_space;
mod free_list;
pub(crate) mod low;

use std::sync::atomic::AtomicBool;

pub(crate) use free_list::Need;

/// For `-XX:+StressGC`: freed memory is poisoned and never reused, so that a use of it fails loudly.
pub(crate) static POISONS_FREED: AtomicBool = AtomicBool::new(false);
