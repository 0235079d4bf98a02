//! Side tables about a graph's control flow. Each is out of date once an edge changes.

mod dominators;
mod frequency;
mod loops;
mod order;

pub use dominators::Dominators;
pub use frequency::update_frequencies;
pub use loops::{Loop, LoopId, Loops};
pub use order::BlockOrder;
