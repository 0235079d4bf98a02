//! Classes, threads, unwinding, deoptimization and tiering.
//!
//! - `object`: [`Handle`]s, through which Rust holds objects, and allocation, strings and exceptions.
//! - `class`: loading, linking, initialization, resolution and dispatch.
//! - `owner`, `unloading`: what each class's records and code belong to, and freeing them.
//! - `thread`: thread records, safepoints, monitors and parking.
//! - `code`: machine code, from its installation to its frames, and every crossing between Rust and Java.
//!
//! A function that takes a [`Thread`] must be called on that thread while it is running, not inside
//! [`Thread::blocking`] or native code, and may collect garbage.
//!
//! Three more rules are the caller's to keep, though the functions are not marked `unsafe`: a [`Handle`] is not used
//! after its scope or its [`Global`] ends, a [`Value`] has the type that its descriptor or field gives, and another
//! thread's record is read only while the world is stopped.

mod address_map;
mod alarms;
pub mod cache;
mod class;
mod code;
mod commands;
mod free_list;
mod gc;
mod low;
pub mod monitoring;
mod natives;
mod object;
mod options;
mod owner;
mod thread;
mod unloading;
mod vm;

pub use alarms::{Alarms, ShellCommands};
pub use class::{
    Class, ClassState, Definition, Field, Loader, Method, Module, Package, PoolValue, SavedModule, access, resolve,
};
pub use class::{Subject, Transformed, Transformer, set_transformer};
pub use code::{CPlace, CSignature, downcall_stub, free_upcall_stub, upcall_stub};
pub use code::{JavaFrame, before_exit, compilation_time, enter_java, mismatch, set_call_site_target, unshare_code};
pub use code::{Pinned, StackSpan, frozen_monitors, report_panics, walk_frozen_frames};
pub use commands::{CommandError, CompileCommand, Directive, Report, Reports};
pub use dewar_host::MethodHints;
pub use dewar_optimizer::optional_passes;
pub use gc::{collect, for_each_live_object, wait_for_pending_references, wake_reference_handler};
pub use low::Record;
pub use natives::{Attempt, Builtin, CallTarget, Crossing, Embedder, Shortcut};
pub use object::{
    FromValue, Global, Handle, JavaClass, JavaField, JavaMethod, Primitive, Result, Thrown, Value, Weak, classes,
    exceptions, fields, identity_hash,
};
pub use options::{CacheOptions, CompilerOptions, Verification, VmOptions};
pub use owner::Owner;
pub use thread::{JAVA_MXCSR, Thread, ThreadStatus, World, all_threads, wait_for_non_daemon_threads};
pub use unloading::{on_unloading, unloaded_count};
pub use vm::{ABORT_HOOK, Vm, fatal, vm};
