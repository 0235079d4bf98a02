//! What the JDK's native libraries import from `libjvm`, besides JNI.

mod loading;
mod signals;
mod support;
mod unreachable;

pub use loading::{find_in_libjava, open_early, with_java_float_mode};
pub use signals::{give_signals_back, start};
