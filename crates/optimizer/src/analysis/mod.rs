//! Side tables about a graph's control flow, each of which is out of date once an edge changes, and the verifier.

mod dominators;
mod frequency;
mod loops;
mod order;
mod verify;

pub use dominators::Dominators;
pub use frequency::update_frequencies;
pub use loops::{LoopId, Loops};
pub use order::BlockOrder;
pub use verify::verify;
