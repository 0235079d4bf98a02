//! The Java Native Interface: finding a native method's C function (`binding`), and the functions through which C calls back.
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

pub use binding::look_up;
pub use buffers::new_direct_buffer;
pub use env::{Env, FromC, ToC, Unused};
pub(crate) use env::{c_functions, export};
pub use invocation::{Machine, attach, bind_new_thread, detach, has_java_frames, is_supported_version, java_vm};
pub use table::{FUNCTIONS, Table};
