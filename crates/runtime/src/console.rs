//! The VM's own output. A reader that has gone away is no reason to stop, so nothing here fails.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

/// In one piece, so that threads do not mix their reports.
pub(crate) fn print(text: &str) {
    let _ = stdout().write_all(text.as_bytes());
}

pub(crate) fn print_line(line: impl Display) {
    print(&format!("{line}\n"));
}

/// On standard error.
pub(crate) fn warn(line: impl Display) {
    let _ = writeln!(stderr(), "{line}");
}
