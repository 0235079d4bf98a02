//! The symbol map from which `perf` names compiled code.

use std::fmt::Arguments;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use dewar_optimizer::inspect::printable;

use crate::console::warn;
use crate::{Method, vm};

/// Names code, under `-XX:+PerfMap`.
#[inline]
pub(crate) fn announce(start: usize, length: usize, name: Arguments<'_>) {
    if vm().options.compiler.perf_map {
        append(start, length, name);
    }
}

/// The name starts with the class, since reports and flame graphs cut it short.
#[inline]
pub(crate) fn announce_method(start: usize, length: usize, method: &Method, tier: Arguments<'_>) {
    if vm().options.compiler.perf_map {
        let signature = method.to_string();
        append(start, length, format_args!("{} [{tier}]", signature.split_once(' ').unwrap_or_default().1));
    }
}

#[cold]
fn append(start: usize, length: usize, name: Arguments<'_>) {
    static MAP: LazyLock<Option<File>> = LazyLock::new(|| {
        // `perf` looks nowhere else.
        let path = format!("/tmp/perf-{}.map", std::process::id());
        dewar_optimizer::inspect::create_file(Path::new(&path), 0o600)
            .inspect_err(|error| warn(format_args!("dewar: cannot write {path}: {error}")))
            .ok()
    });
    if let Some(mut map) = MAP.as_ref() {
        // One write for each line, so that threads do not mix them and a crash loses none.
        let _ = map.write_all(format!("{start:x} {length:x} {}\n", printable(name.to_string().as_bytes())).as_bytes());
    }
}
