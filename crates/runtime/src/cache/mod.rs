//! What the runtime keeps between runs.

use std::ops::Range;

/// Where cache files are mapped. Code runs from there, so it adjoins the code space.
pub(crate) const WINDOW: Range<usize> = 0x1000_0000..0x2000_0000;
