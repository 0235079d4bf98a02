//! Classes: loading, linking, initialization, resolution and dispatch.
//!
//! A class's data has three parts. Its `ClassFile` follows from its bytes alone. Its `Layout` follows from those and
//! its supertypes' bytes, and holds no address. The [`Class`] record, with its [`Method`]s and [`Field`]s, is this
//! run's.
//!
//! Each module imports only those before it, except that the records point at each other. Calls go the other way only
//! where the JVMS is recursive: `define` loads supertypes, `pool` has `dynamic` link constants whose arguments are
//! constants, and `access` resolves a nest's host.
//!
//! | Job | Modules |
//! |---|---|
//! | Parts of a record | `keys`, `layout` |
//! | The records | `record`, `member`, `interface_table`, `loader`, `module`, `mirror` |
//! | Questions about them | `lookup`, `narrowed`, `dispatch`, `access`, `constraints`, `saved` |
//! | Making classes | `placement`, `secondary`, `create`, `derived`, `transform`, `define`, `supplied`, `load` |
//! | Using them | `resolve`, `pool`, `dynamic`, `ahead`, `link`, `initialize`, `redefine` |

pub mod access;
mod ahead;
mod constraints;
mod create;
mod define;
mod derived;
mod dispatch;
pub(crate) mod dynamic;
mod initialize;
mod interface_table;
mod keys;
mod layout;
mod link;
mod load;
mod loader;
mod lookup;
pub(crate) mod member;
mod mirror;
mod module;
mod narrowed;
mod placement;
mod pool;
mod record;
mod redefine;
pub mod resolve;
mod saved;
mod secondary;
mod supplied;
mod transform;

pub use define::Definition;
pub(crate) use derived::bootstrap;
pub(crate) use keys::epoch;
pub use loader::Loader;
pub use member::{Field, Method};
pub use module::{Module, Package, SavedModule};
pub use pool::PoolValue;
pub use record::{Class, ClassState};
pub(crate) use saved::{by_identity, save};
pub use transform::{Subject, Transformed, Transformer, set_transformer};

/// Drops what the tables of loaded classes and modules hold of those that are being unloaded.
pub(crate) fn forget_unloaded() {
    constraints::forget_unloaded();
    mirror::forget_unloaded();
    module::forget_unloaded();
    narrowed::forget_unloaded();
    saved::forget_unloaded();
}
