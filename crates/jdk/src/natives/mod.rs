//! Methods that Rust implements or speeds up, and the choice between them and C code.

mod arraycopy;
mod arrays;
mod big_integers;
mod ciphers;
mod digests;
mod encodings;
mod instance_field;
mod internals;
mod numbers;
mod object;
mod sorting;
mod strings;
mod table;
mod unsafe_access;
mod unsafe_memory;
mod unsafe_vm;
mod utf16;

use std::ptr;
use std::sync::LazyLock;

use dewar_runtime::{Crossing, Embedder, Method, Result, Shortcut, Thread};
pub(crate) use table::natives;
pub use table::{Implementation, NativeClass};

use crate::{config, generated, jni, jvm, loading, management};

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
    crate::agents::NATIVES,
];

pub fn embedder() -> Embedder {
    management::start();
    loading::note_start();
    let jni_functions = ptr::from_ref(&jni::FUNCTIONS) as usize;
    Embedder {
        builtin,
        find_native: jni::look_up,
        shortcut,
        wrapper,
        link_call_site: generated::link_call_site,
        jni_functions,
    }
}

/// A builtin for a method with nothing to do.
pub fn nothing(_: &Thread) -> Result<()> {
    Ok(())
}

fn implementations(method: &'static Method) -> impl Iterator<Item = Implementation> {
    static INDEX: LazyLock<table::Index> = LazyLock::new(|| {
        let tables = [TABLES, unsafe_access::TABLES, jvm::TABLES, management::TABLES, crate::attach::TABLES];
        table::Index::new(tables.into_iter().flatten().copied().flatten().chain(ciphers::natives()))
    });
    INDEX.rows_for(method)
}

fn builtin(method: &'static Method) -> Option<Crossing> {
    implementations(method).find_map(|implementation| match implementation {
        Implementation::Builtin(function) => Some(function),
        Implementation::Shortcut(_) => None,
    })
}

fn wrapper(method: &'static Method) -> Option<Crossing> {
    static INDEX: LazyLock<table::Index> = LazyLock::new(|| {
        let for_loading = loading::WRAPPERS.iter().chain(generated::WRAPPERS);
        table::Index::new(for_loading.filter(|_| config().flags.use_loading_shortcuts).chain(sorting::WRAPPERS))
    });
    match INDEX.rows_for(method).next()? {
        Implementation::Builtin(function) => Some(function),
        Implementation::Shortcut(_) => None,
    }
}

fn shortcut(method: &'static Method) -> Option<Shortcut> {
    implementations(method).find_map(|implementation| match implementation {
        Implementation::Shortcut(shortcut) => Some(shortcut),
        Implementation::Builtin(_) => None,
    })
}
