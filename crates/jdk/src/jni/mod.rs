//! The Java Native Interface: calls from Java to C (`binding`), and the functions through which C calls back.
//!
//! A `jobject` is the address of a handle's cell, a `jmethodID` that of a `Method`, and a `jfieldID` that of a `Field`.

mod arrays;
mod binding;
mod buffers;
mod calls;
mod classes;
mod env;
mod exceptions;
mod invocation;
mod mangling;
mod objects;
mod references;
mod strings;
mod table;
mod types;

pub use binding::bind;
pub use buffers::new_direct_buffer;
pub use env::{Env, FromC, ToC, Unused};
pub(crate) use env::{c_functions, export};
pub use invocation::{attach, bind_new_thread, is_supported_version};
pub use table::{FUNCTIONS, Table};
