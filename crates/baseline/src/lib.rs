//! Single-pass baseline compiler.
