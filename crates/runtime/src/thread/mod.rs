//! Threads: their records, safepoints, monitors and parking.

mod handles;
mod lifecycle;
mod monitor;
mod park;
mod record;
mod safepoint;

pub use lifecycle::{all_threads, wait_for_non_daemon_threads};
pub use park::ThreadStatus;
pub use record::Thread;
pub use safepoint::World;
