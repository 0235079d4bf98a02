//! Threads: their records, safepoints, monitors and parking.

mod handles;
mod holds;
mod lifecycle;
mod monitor;
mod park;
mod queues;
mod record;
mod safepoint;
mod virtual_threads;

pub use lifecycle::{all_threads, wait_for_non_daemon_threads};
pub(crate) use monitor::Blocked;
pub use park::ThreadStatus;
pub use record::{JAVA_MXCSR, Thread};
pub use safepoint::World;
