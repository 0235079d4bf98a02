//! Loading native libraries, and what the JDK's import from `libjvm` besides JNI and signals.

mod loading;
mod support;
mod unreachable;

pub use loading::{find_in_libjava, open_early, with_java_float_mode};
