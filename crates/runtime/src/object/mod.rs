//! Java objects as Rust sees them.

mod allocate;
mod backtrace;
mod exception;
mod handle;
mod known;
mod string;
mod value;

pub(crate) use allocate::allocate_pinned;
pub use exception::{Result, Thrown};
pub(crate) use handle::Frail;
pub use handle::{Global, Handle, Weak, identity_hash};
pub use known::{JavaClass, JavaField, JavaMethod, classes, exceptions, fields};
pub use value::{FromValue, Primitive, Value};
