//! Why a heap cannot be made.

use std::io;

use crate::layout::{MAX_HEAP_BYTES, MIN_HEAP_BYTES};

#[derive(Debug, thiserror::Error)]
pub enum HeapError {
    #[error("a maximum heap of {} MB is too large: 32-bit references reach {} MB", .0 >> 20, MAX_HEAP_BYTES >> 20)]
    TooLarge(usize),
    #[error("a maximum heap of {} bytes is too small: the least is {} MB", .0, MIN_HEAP_BYTES >> 20)]
    TooSmall(usize),
    #[error("the initial heap size is larger than the maximum heap size")]
    InitialAboveMax,
    #[error("the Java heap needs the addresses {start:#x}..{end:#x}, but something else is mapped there")]
    AddressesTaken { start: usize, end: usize },
    #[error("cannot reserve {} MB of address space for the Java heap: {source}", .bytes >> 20)]
    Reserve { bytes: usize, source: io::Error },
}
