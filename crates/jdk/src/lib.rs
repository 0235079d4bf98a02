//! What the JDK's class library and native libraries expect from a virtual machine.
//!
//! A module uses only those above it in this list, and those before it in its own row.
//!
//! - `config`, `limits`, `options`, `process`: what was asked for, what the machine allows, and who embeds the VM.
//! - `table` and `c_entry`: how a method that Rust implements is declared, and a function that C calls.
//! - `libraries`, `objects`, `adoption`: native libraries, the class library's common objects, and attaching threads.
//! - `look_ahead`: loading classes and libraries on a second processor, before they are needed.
//! - `jvm`: the native methods through which the class library sees classes, threads and stacks.
//! - `natives`: those that work on raw objects and memory, and stand-ins for inner loops.
//! - `archive`: the boot image, which spares most runs the building of the module system.
//! - `agents`: `java.lang.instrument`.
//! - `loading` and `generated`: shortcuts through the JDK's class loaders, and past its generators of classes.
//! - `management`, `attach`, `signals`: the beans and commands, the socket by which tools reach them, and signals.
//! - `shutdown`: the ways in which a VM ends.
//! - `jni`: the functions through which C code uses Java.
//! - `binding`: all of those as the runtime asks for them.
//! - `boot`, `launch`, `embedding`: starting the VM, for the `java` command or inside another program.

mod adoption;
mod agents;
mod archive;
mod attach;
mod binding;
mod boot;
mod c_entry;
pub mod config;
pub mod embedding;
mod generated;
mod jni;
mod jvm;
mod launch;
mod libraries;
mod limits;
mod loading;
mod look_ahead;
mod management;
mod natives;
mod objects;
mod options;
mod process;
mod shutdown;
mod signals;
mod table;

use std::sync::OnceLock;

pub use launch::launch;
pub use options::vm_options;

static CONFIG: OnceLock<config::Config> = OnceLock::new();

fn config() -> &'static config::Config {
    CONFIG.get().expect("the VM has been launched")
}
