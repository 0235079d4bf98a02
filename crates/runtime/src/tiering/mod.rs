//! Deciding which tier runs each method, and serving the optimizer. Each module uses only those before it:
//!
//! | Job | Modules |
//! |---|---|
//! | The optimizer's view of the VM | `host`, and for code that is saved, `recipe` and `recorder` |
//! | One compilation | `optimize`, `dumps` |
//! | The cache | `saved_code`, `writing` |
//! | When to change tiers | `queue`, `deoptimize`, `counters` |

pub(crate) mod counters;
pub(crate) mod deoptimize;
mod dumps;
mod host;
mod optimize;
mod queue;
mod recipe;
mod recorder;
mod saved_code;
mod writing;

pub use writing::{add_cache_contributor, before_exit};
