//! The native methods through which the class library sees classes, threads and stacks.
//!
//! In `libjava` these only forward to a `JVM_*` function. Here they are bound directly, which saves the trip through C,
//! so the classes' `registerNatives` do nothing. A `JVM_*` function is exported where another library calls it.
//!
//! Each module serves one class or family. Those that others build on are `reflect`, for members, and `traces`.

mod arrays;
mod callers;
mod class;
mod constant_pool;
mod continuations;
mod define;
mod foreign;
mod invocation;
mod method_handles;
pub mod modules;
mod null_message;
mod recent;
mod references;
pub mod reflect;
mod stack_walker;
mod system;
pub mod threads;
pub mod traces;

use dewar_runtime::{Handle, Result, Thread};

use crate::table::NativeClass;

pub const TABLES: &[&[NativeClass]] = &[
    arrays::NATIVES,
    callers::NATIVES,
    class::NATIVES,
    constant_pool::NATIVES,
    continuations::NATIVES,
    define::NATIVES,
    foreign::NATIVES,
    invocation::NATIVES,
    method_handles::NATIVES,
    modules::NATIVES,
    references::NATIVES,
    reflect::NATIVES,
    stack_walker::NATIVES,
    system::NATIVES,
    threads::NATIVES,
    traces::NATIVES,
];

/// The interned string for a name that may be absent.
fn interned(thread: &Thread, text: Option<&[u8]>) -> Result<Option<Handle>> {
    text.map(|text| thread.intern_mutf8(text)).transpose()
}

/// The `byte[]` for an attribute that may be absent.
fn byte_array(thread: &Thread, bytes: Option<&[u8]>) -> Result<Option<Handle>> {
    bytes.map(|bytes| thread.new_primitive_array(bytes)).transpose()
}
