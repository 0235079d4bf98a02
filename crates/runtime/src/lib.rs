//! Classes, threads, unwinding, deoptimization and tiering.
//!
//! There are three layers, and each uses only those before it.
//!
//! 1. What knows nothing of Java: `console`, `failure`, `options`, `memory`, and the [`cache`]'s store.
//! 2. The running VM. Its modules use each other, as they must: any error makes an object, which may load a class, run
//!    Java code or collect; a collection walks frames and frees classes; and linking a class invalidates code.
//!    - `vm`, `natives`: the one [`Vm`], and what its embedder supplies.
//!    - `class`: records, loading, linking, initialization, resolution and dispatch.
//!    - `object`: [`Handle`]s, through which Rust holds objects, and allocation, strings and exceptions.
//!    - `thread`: thread records, safepoints, monitors and parking.
//!    - `code`: installed machine code, its frames, and calls from Rust into Java.
//!    - `owner`, `gc`, `unloading`, `room`, [`monitoring`]: what records and code belong to, and collecting it.
//! 3. What only compiled code and the embedder call, in this order:
//!    - `tiering`: counters, the optimizer's host and queue, deoptimization, and writing the cache.
//!    - `crossing`: the stubs, and the Rust and C functions behind them.
//!    - `start`: creating the VM.
//!
//! A function that takes a [`Thread`] must be called on that thread while it is running, not inside
//! [`Thread::blocking`] or native code, and may collect garbage.
//!
//! Three more rules are the caller's to keep, though the functions are not marked `unsafe`: a [`Handle`] is not used
//! after its scope or its [`Global`] ends, a [`Value`] has the type that its descriptor or field gives, and another
//! thread's record is read only while the world is stopped.

pub mod cache;
mod class;
mod code;
mod console;
mod crossing;
mod failure;
mod gc;
mod memory;
pub mod monitoring;
mod natives;
mod object;
mod options;
mod owner;
mod room;
mod start;
mod thread;
mod tiering;
mod unloading;
mod vm;

pub use class::{
    Class, ClassState, Definition, Field, Loader, Method, Module, Package, PoolValue, SavedModule, access, resolve,
};
pub use class::{Subject, Transformed, Transformer, set_transformer};
pub use code::assumptions::set_call_site_target;
pub use code::calls::enter_java;
pub use code::continuation::{Pinned, frozen_monitors, walk_frozen_frames};
pub use code::frames::JavaFrame;
pub use code::report::compilation_time;
pub use code::walk::StackSpan;
pub use crossing::{CPlace, CSignature, downcall_stub, free_upcall_stub, report_panics, upcall_stub};
pub use dewar_host::MethodHints;
pub use dewar_optimizer::optional_passes;
pub use failure::{ABORT_HOOK, fatal};
pub use gc::{collect, for_each_live_object, wait_for_pending_references};
pub use memory::code_space::unshare_code;
pub use memory::low::Record;
pub use natives::{Attempt, Builtin, CallTarget, Crossing, Embedder, Shortcut};
pub use object::{
    FromValue, Global, Handle, JavaClass, JavaField, JavaMethod, Primitive, Result, Thrown, Value, Weak, classes,
    exceptions, fields, identity_hash,
};
pub use options::{
    Alarms, CacheOptions, CommandError, CompileCommand, CompilerOptions, Directive, Report, Reports, ShellCommands,
    Verification, VmOptions,
};
pub use owner::Owner;
pub use thread::{JAVA_MXCSR, Thread, ThreadStatus, World, all_threads, wait_for_non_daemon_threads};
pub use tiering::{add_cache_contributor, before_exit};
pub use unloading::{on_unloading, unloaded_count};
pub use vm::{Vm, vm};
