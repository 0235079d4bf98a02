//! What the JDK's class library and native libraries expect from a virtual machine.
//!
//! - `launch` and `boot`: the `java` command's work, from creating the VM to the process's exit.
//! - `embedding`: creating and destroying the VM inside another program.
//! - `archive`: the boot image, which spares most runs the building of the module system.
//! - `look_ahead`: loading classes and libraries on a second processor, before they are needed.
//! - `loading` and `generated`: shortcuts through the JDK's class loaders, and past its generators of classes.
//! - `jvm`: the native methods through which the class library sees classes, threads and stacks.
//! - `natives`: binding native methods, and those that work on raw objects and memory.
//! - `agents`: `java.lang.instrument`.
//! - `attach`: the socket through which `jcmd` and other tools reach a running VM.
//! - `management`: the natives behind the management beans.
//! - `jni` and `libraries`: C code's way into the VM, and the loading of that code.

mod agents;
mod archive;
mod attach;
mod boot;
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

use std::sync::OnceLock;

pub use boot::vm_options;
pub use launch::launch;

static CONFIG: OnceLock<config::Config> = OnceLock::new();

fn config() -> &'static config::Config {
    CONFIG.get().expect("the VM has been launched")
}
