//! Methods that work on raw objects and memory: `Object`, `Unsafe`, and stand-ins for the class library's inner loops.

mod arraycopy;
mod arrays;
mod big_integers;
mod ciphers;
mod digests;
mod encodings;
mod instance_field;
mod internals;
mod leaf;
mod numbers;
mod object;
mod sorting;
mod strings;
mod unsafe_access;
mod unsafe_memory;
mod unsafe_vm;
mod utf16;

pub use sorting::WRAPPERS;

use crate::table::{NativeClass, natives, nothing};

const TABLES: &[&[NativeClass]] = &[
    object::NATIVES,
    arraycopy::NATIVES,
    arrays::NATIVES,
    strings::NATIVES,
    utf16::NATIVES,
    numbers::NATIVES,
    big_integers::NATIVES,
    digests::NATIVES,
    encodings::NATIVES,
    unsafe_memory::NATIVES,
    unsafe_vm::NATIVES,
    internals::NATIVES,
];

pub fn classes() -> impl Iterator<Item = &'static NativeClass> {
    TABLES
        .iter()
        .chain(unsafe_access::TABLES)
        .copied()
        .flatten()
        .chain(ciphers::natives())
        .chain(numbers::on_this_processor())
}
