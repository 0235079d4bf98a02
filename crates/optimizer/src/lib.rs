//! Optimizing compiler.
