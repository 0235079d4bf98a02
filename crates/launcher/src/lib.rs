//! Turns `java`'s options into a [`Config`](dewar_jdk::config::Config), for the executable and for `libjvm.so`.
//!
//! Each module uses only those before it:
//! - `error`, `arguments`, `wildcards`: where arguments come from, and what can be wrong with them.
//! - `cache`, `settings`, `vm_flags`, `options`: what the options ask for, and reading them.
//! - `tools`, `home`, `discovery`: acting as the JDK's tools, making a `JAVA_HOME` of them, and finding the JDK.
//! - `configure`: completing the configuration from the JDK and the environment.
//! - `hotspot`: starting HotSpot instead, with the optimizer plugged in.

mod arguments;
pub mod cache;
pub mod configure;
pub mod discovery;
pub mod error;
pub mod home;
pub mod hotspot;
pub mod options;
pub mod settings;
pub mod tools;
mod vm_flags;
mod wildcards;

use std::ffi::OsString;

pub const HELP: &str = include_str!("help.txt");

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;
