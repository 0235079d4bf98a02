//! Java objects as Rust sees them. Each module uses only those before it: `result`, `handle`, `value`, `array`,
//! `known`, and then `allocate`, `string`, `backtrace` and `exception`, which call each other, since an exception is an
//! object and allocating may throw.

pub(crate) mod allocate;
mod array;
mod backtrace;
mod exception;
pub(crate) mod handle;
mod known;
mod result;
mod string;
mod value;

pub use handle::{Global, Handle, Weak, identity_hash};
pub use known::{JavaClass, JavaField, JavaMethod, classes, exceptions, fields};
pub use result::{Result, Thrown};
pub use value::{FromValue, Primitive, Value};
