//! The Java heap and its precise generational collector.
//!
//! Threads bump-allocate in eden. A young collection copies what is reachable into a survivor space or, once it is
//! old enough, into the old space; a card table finds the references into the nursery. A full collection marks into a
//! side bitmap and slides everything into the old space. Old space, survivors and eden together never hold more than
//! the maximum, and the old space has addresses for all of it, so no collection can run out of room.
//!
//! The collector sees the VM through [`Shape`] and [`Roots`] alone. [`layout`] has what compiled code relies on.
//!
//! | Job | Modules |
//! |---|---|
//! | The interface | `heap`, `interface`, `object`, `shape`, `layout` |
//! | Where things live | `nursery`, `tenured`, `mortal`, `handles`, `spaces`, `cards`, `memory` |
//! | Young collections | `scavenge` |
//! | Full collections | `mark`, `compact`, `live_map` |
//! | `java.lang.ref` | `references` |
//! | When to collect, and how large to be | `pause`, `policy` |
//! | Checking | `verify` |

mod cards;
mod compact;
mod handles;
mod heap;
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

pub use heap::Heap;
pub use interface::{Collection, HandleKind, HeapError, HeapOptions, Outcome, Request, Root, Roots, Statistics, Tlab};
pub use object::{ObjectRef, Slot};
pub use shape::{ReferenceFields, Shape, Strength};
