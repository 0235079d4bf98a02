//! The Java Native Interface: finding a native method's C function (`lookup`), and the functions through which C calls
//! back (`table`).
//!
//! A `jobject` is the address of a handle's cell, a `jmethodID` that of a `Method`, and a `jfieldID` that of a `Field`.

mod arrays;
mod buffers;
mod calls;
mod classes;
mod exceptions;
mod invocation;
mod lookup;
mod mangling;
mod objects;
mod references;
mod strings;
mod table;
mod types;

pub use invocation::{Machine, is_supported_version, java_vm};
pub use lookup::look_up;
pub use table::FUNCTIONS;
