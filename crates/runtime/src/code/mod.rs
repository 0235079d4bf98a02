//! Machine code that is installed, and the frames that run it. Each module uses only those before it:
//!
//! | Job | Modules |
//! |---|---|
//! | Records | `stubs`, `anchor`, `mount`, `shortcuts`, `perf_map`, `baseline`, `optimized`, `linkage` |
//! | Frames | `frames`, `frame_monitors`, `continuation`, `walk` |
//! | Calling Java | `calls`, `adapters` |
//! | What the user asks to see | `directives`, `report` |
//! | Making baseline code | `saved_baseline`, `compile`, `saved_profile`, `profile` |
//! | The life of optimized code | `publish`, `assumptions`, `unloading` |

pub(crate) mod adapters;
pub(crate) mod anchor;
pub(crate) mod assumptions;
pub(crate) mod baseline;
pub(crate) mod calls;
mod compile;
pub(crate) mod continuation;
pub(crate) mod directives;
mod frame_monitors;
pub(crate) mod frames;
pub(crate) mod linkage;
pub(crate) mod mount;
pub(crate) mod optimized;
pub(crate) mod perf_map;
pub(crate) mod profile;
pub(crate) mod publish;
pub(crate) mod report;
pub(crate) mod saved_baseline;
pub(crate) mod saved_profile;
pub(crate) mod shortcuts;
pub(crate) mod stubs;
mod unloading;
pub(crate) mod walk;

pub(crate) use unloading::forget_unloaded;
