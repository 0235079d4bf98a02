//! Tests of the crate's public interface, in one executable so that they link once.

mod bytecode;
mod format;
mod inference;
mod mutation;
mod parse;
mod support;
mod text;
mod verify;
