//! Java objects as Rust sees them.

mod allocate;
mod exception;
mod handle;
mod known;
mod roots;
mod string;
mod value;

pub use exception::{Result, Thrown};
pub use handle::{Global, Handle, Weak, identity_hash};
pub use known::{JavaClass, JavaField, JavaMethod, classes, exceptions, fields};
pub(crate) use roots::allocate_root_cells;
pub use value::{FromValue, Primitive, Value};
