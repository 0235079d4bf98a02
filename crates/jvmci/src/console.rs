//! Reports on the program's standard output.

use std::io::Write;

/// In one piece, so that threads do not mix their reports. A reader that has gone away is no reason to stop.
pub fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}
