//! The result of what may throw.

/// An exception is pending in the thread.
#[derive(Debug)]
pub struct Thrown;

pub type Result<T, E = Thrown> = std::result::Result<T, E>;
