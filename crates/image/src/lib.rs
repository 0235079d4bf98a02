//! Where the boot loader's classes come from.
//!
//! [`Image`] is the JDK's `lib/modules`; [`ClassPath`] is a list of folders and jars, for `-Xbootclasspath/a` and
//! `--patch-module`. Both take binary class names without a suffix, such as `java/lang/String`. [`Archive`]
//! reads one jar or other zip file.

mod archive;
mod class_path;
mod compression;
mod jimage;

pub use archive::{Archive, JarError, check_jar};
pub use class_path::ClassPath;
pub use jimage::{Image, ImageError};
