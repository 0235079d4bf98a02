//! The native methods of `java.lang.management`'s beans, and the diagnostic commands.
//!
//! The JDK's `libmanagement` would reach the VM through a table of C functions. Builtins take the place of its natives
//! instead, and that table only refuses what they leave out.

pub mod commands;
mod dump;
mod flags;
mod memory;
mod notifications;
pub mod remote;
mod runtime;
mod single_thread;
mod snapshot;
mod threads;

use dewar_runtime::{Result, Thread, exceptions};
pub use dump::print_threads;
pub use flags::describe_flag;

use crate::c_entry::{Table, c_functions};
use crate::table::NativeClass;

pub const TABLES: &[&[NativeClass]] = &[
    commands::NATIVES,
    flags::NATIVES,
    memory::NATIVES,
    notifications::NATIVES,
    runtime::NATIVES,
    single_thread::NATIVES,
    threads::NATIVES,
];

const INTERFACE_VERSION: i32 = 0x2004_0000;
const GET_VERSION: usize = 2;

fn unsupported(thread: &Thread) -> Result<i64> {
    thread.throw(&exceptions::UNSUPPORTED_OPERATION, format_args!("Dewar does not support {}", thread.native_method()))
}

c_functions! {
    fn refuse(thread) -> i64 {
        unsupported(thread)
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(_version: i32) -> &'static Table<64> {
    extern "C" fn get_version() -> i32 {
        INTERFACE_VERSION
    }
    static INTERFACE: Table<64> = {
        let mut functions = [refuse as *const (); 64];
        functions[GET_VERSION] = get_version as *const ();
        Table(functions)
    };
    &INTERFACE
}
