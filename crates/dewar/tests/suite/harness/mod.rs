//! What the tests share. Each module uses only those before it: `finished`, `commands`, `built`, `folder`, `project`.

mod built;
mod commands;
mod finished;
mod folder;
mod project;

pub use built::{BUILT, SOURCES, built_once, cc, classes};
pub use commands::{DEWAR, JDK, TIERS, clean, dewar, dewar_with_cache, tool, wrapped};
pub use finished::{Finished, run};
pub use folder::Folder;
pub use project::Project;
