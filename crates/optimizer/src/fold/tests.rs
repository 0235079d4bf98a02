//! The folder against Java's arithmetic.
