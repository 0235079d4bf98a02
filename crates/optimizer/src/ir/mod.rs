//! The high-level IR: a control-flow graph of SSA blocks in flat arenas.
//!
//! # Shape
//! An instruction and its result are one [`Value`]. A block lists its phis and its body, which ends with a
//! terminator. Phi argument `i` comes from predecessor `i`. Two blocks share at most one edge, and the entry block has
//! no predecessor. Constants and the other [floating](Effects::FLOATING) values belong to no block, and are
//! materialized where they are used. There are no use lists: a pass records [replacements](Graph::replace) and applies
//! them in one sweep. Blocks that the entry does not reach, and instructions that no block lists, do not exist.
//!
//! # Conditions
//! There are no boolean values. A branch, guard or select holds a [`Cond`] on its first two arguments.
//!
//! # Order
//! Instructions run in the order listed. [`Op::effects`] says what may be removed, merged or moved, and
//! [`Op::writes`] what ends the reuse of a load. Stores are never reordered, which is all that publishing an object
//! takes on x86. A load is safe only behind the checks that its [`Pins`] name.
//!
//! # Deoptimization
//! Every instruction at which the runtime may see the frame has a [`FrameState`]. A guard's state runs its bytecode
//! afresh, so a guard may take over any earlier state as long as no effect lies between the two.
//!
//! # Modules
//! `ids` are the indices; `op`, `attributes`, `state` and `kernel` are the records; `graph` holds and edits them.

mod attributes;
mod graph;
mod ids;
mod kernel;
mod op;
mod state;

pub use attributes::{Facts, Pins, Throws};
pub use graph::{BlockData, Edge, Graph, Node, SwitchTable};
pub use ids::{Block, KernelId, StateId, SwitchId, Value};
pub use kernel::{Input, Kernel, Step, Stream, Vector};
pub use op::{Access, Alias, Card, Cond, Effects, Op, Order, Ordering3, Rounding, Type};
pub use state::{FrameState, StateEntry, VirtualField};
