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

mod graph;
mod kernel;
mod op;
mod print;
mod state;
mod verify;

pub use graph::{Block, BlockData, Edge, Facts, Graph, Node, Pins, SwitchId, SwitchTable, Throws, Value};
pub use kernel::{Input, Kernel, KernelId, Step, Stream, Vector};
pub use op::{Access, Alias, Card, Cond, Effects, Op, Order, Ordering3, Rounding, Type};
pub use print::print;
pub(crate) use print::{Printer, snake_case};
pub use state::{FrameState, StateEntry, StateId, VirtualField};
pub use verify::verify;
