//! Classes: loading, linking, initialization, resolution and dispatch.
//!
//! A class's data has three parts. Its `ClassFile` follows from its bytes alone. Its `Layout` follows from those and
//! its supertypes' bytes, and holds no address. The [`Class`] record, with its [`Method`]s and [`Field`]s, is this run's.

pub mod access;
mod ahead;
mod constraints;
mod define;
mod derived;
mod dispatch;
mod dynamic;
mod initialize;
mod layout;
mod link;
mod loader;
mod member;
mod mirror;
mod module;
mod narrowed;
mod pool;
mod record;
mod redefine;
pub mod resolve;

pub use define::Definition;
pub(crate) use derived::bootstrap;
pub(crate) use dispatch::InterfaceTable;
pub(crate) use dynamic::LinkedCall;
pub use loader::Loader;
pub(crate) use member::argument_kinds;
pub use member::{Field, Method};
pub use module::{Module, Package, SavedModule};
pub use pool::PoolValue;
pub use record::{Class, ClassState};
pub use redefine::{Subject, Transformed, Transformer, set_transformer};

/// Drops what the tables of loaded classes and modules hold of those that are being unloaded.
pub(crate) fn forget_unloaded() {
    constraints::forget_unloaded();
    mirror::forget_unloaded();
    module::forget_unloaded();
    narrowed::forget_unloaded();
}
