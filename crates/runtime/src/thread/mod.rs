//! Threads: their records, safepoints, monitors and parking.
//!
//! A `record` holds `handles`, a `signal_stack` and each `signal` that its thread waits for. The other modules
//! add operations to it.

mod handles;
mod holds;
mod lifecycle;
mod locals;
pub(crate) mod monitor;
mod park;
mod queues;
mod record;
mod safepoint;
mod signal;
mod signal_stack;
mod virtual_threads;

pub use lifecycle::{all_threads, wait_for_non_daemon_threads};
pub use park::ThreadStatus;
pub use record::{JAVA_MXCSR, Thread};
pub use safepoint::World;
