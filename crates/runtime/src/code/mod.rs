//! Machine code, from its installation to its frames, and every crossing between Rust and Java.

mod adapters;
mod baseline;
mod calls;
mod continuation;
mod deoptimize;
mod faults;
mod foreign;
mod frame_monitors;
mod frames;
mod helpers;
mod leaves;
mod links;

mod native;
mod optimized;
mod saved_baseline;
mod space;
mod stubs;
mod tiering;
mod uninterruptible;
mod unwind;

pub(crate) use adapters::{ADAPTER_STUBS, LINK_TO_NATIVE};
pub(crate) use baseline::Linkage;
pub use calls::enter_java;
pub(crate) use continuation::{Mount, Survey};
pub use continuation::{Pinned, frozen_monitors, walk_frozen_frames};
pub use dewar_leaves::mismatch;
pub(crate) use faults::SignalStack;
pub use faults::report_panics;
pub use foreign::{CPlace, CSignature, downcall_stub, free_upcall_stub, upcall_stub};
pub use frame_monitors::FrameMonitors;
pub(crate) use frames::Anchor;
pub use frames::{JavaFrame, StackSpan};
pub(crate) use saved_baseline::baseline_for_cache;
pub use space::unshare_code;
pub(crate) use space::{baseline_usage, free_baseline, move_away_from_parent, share_with_child, trim, used_bytes};
pub(crate) use stubs::{ENTRY_POINT_COUNT, entry_points, stubs};
pub(crate) use tiering::{
    add_to_hierarchy, forget_unloaded, has_unsaved_hot_code, invalidate_users_of_replaced_methods, save_hot_code,
};
pub use tiering::{before_exit, compilation_time, set_call_site_target};
pub(crate) use uninterruptible::supplied_class;
pub(crate) use unwind::Transfer;

pub(crate) fn start() -> Result<(), String> {
    space::reserve().map_err(|error| format!("cannot reserve memory for compiled code: {error}"))?;
    faults::install_handler();
    Ok(())
}
