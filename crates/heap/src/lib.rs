//! The Java heap and its precise generational collector.
//!
//! Threads bump-allocate in eden. A young collection copies what is reachable into a survivor space or, once it is
//! old enough, into the old space; a card table finds the references into the nursery. A full collection marks into a
//! side bitmap and slides everything into the old space. Old space, survivors and eden together never hold more than
//! the maximum, and the old space has addresses for all of it, so no collection can run out of room.
//!
//! The collector sees the VM through [`Shape`] and [`Roots`] alone. [`layout`] has what compiled code relies on.
//!
//! Each module uses only those before it:
//!
//! | Job | Modules |
//! |---|---|
//! | Addresses and pages | `layout`, `error`, `memory`, `prefault`, `high_water`, `cards` |
//! | Objects | `shape`, `object`, `cells`, `filler` |
//! | What the runtime passes and gets | `interface` |
//! | Where things live, and how large they are | `handles`, `live_map`, `tenured`, `mortal`, `nursery`, `policy`, `spaces` |
//! | The collectors | `references`, `scavenge` (young), `mark` and `compact` (full), `verify` |
//! | Running them | `pause`, `heap` |

mod cards;
mod cells;
mod compact;
mod error;
mod filler;
mod handles;
mod heap;
mod high_water;
mod interface;
pub mod layout;
mod live_map;
mod mark;
mod memory;
mod mortal;
mod nursery;
mod object;
mod pause;
mod policy;
pub mod prefault;
mod references;
mod scavenge;
mod shape;
mod spaces;
mod tenured;
mod verify;

pub use error::HeapError;
pub use heap::Heap;
pub use interface::{Collection, HandleKind, HeapOptions, Outcome, Request, Root, Roots, Statistics, Tlab};
pub use object::{ObjectRef, Slot};
pub use shape::{ReferenceFields, Shape, Strength};
