//! Where the boot loader's classes come from.
//!
//! [`Image`] is the JDK's `lib/modules`; [`ClassPath`] is a list of folders and jars, for `-Xbootclasspath/a` and
//! `--patch-module`. Both take binary class names without a suffix, such as `java/lang/String`.

mod class_path;
mod compression;
mod jimage;

pub use class_path::{Archive, ClassPath, JarError, check_jar};
pub use jimage::{Image, ImageError};
