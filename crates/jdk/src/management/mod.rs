//! The native methods of `java.lang.management`'s beans, and the diagnostic commands.
//!
//! The JDK's `libmanagement` would reach the VM through a table of C functions. Builtins take the place of its natives
//! instead, and that table only refuses what they leave out.
//!
//! `snapshot` looks at the threads, for the bean in `threads` and the dumps in `dump` and `single_thread`. `runtime`,
//! `flags`, `memory` and `notifications` serve the other beans, and `commands` offers all of it to `jcmd`.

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
/// More functions than the interface has.
const INTERFACE_LENGTH: usize = 64;
const GET_VERSION: usize = 2;

c_functions! {
    fn refuse(thread) -> i64 {
        runtime::refuse_native_method(thread)
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(_version: i32) -> &'static Table<INTERFACE_LENGTH> {
    extern "C" fn get_version() -> i32 {
        INTERFACE_VERSION
    }
    static INTERFACE: Table<INTERFACE_LENGTH> = {
        let mut functions = [refuse as *const (); INTERFACE_LENGTH];
        functions[GET_VERSION] = get_version as *const ();
        Table(functions)
    };
    &INTERFACE
}
