//! Choosing each method's code: a row of the natives' tables, or else C.

use std::ptr;
use std::sync::LazyLock;

use dewar_runtime::{Crossing, Embedder, Method, Shortcut};

use crate::table::{Implementation, Index, NativeClass};
use crate::{agents, archive, attach, config, generated, jni, jvm, loading, management, natives, shutdown};

const TABLES: &[&[&[NativeClass]]] =
    &[jvm::TABLES, management::TABLES, attach::TABLES, &[agents::NATIVES, archive::NATIVES, shutdown::NATIVES]];

/// What the runtime asks of this crate.
pub fn embedder() -> Embedder {
    Embedder {
        builtin,
        find_native: jni::look_up,
        shortcut,
        wrapper,
        link_call_site: generated::link_call_site,
        jni_functions: ptr::from_ref(&jni::FUNCTIONS) as usize,
    }
}

fn implementations(method: &'static Method) -> impl Iterator<Item = Implementation> {
    static INDEX: LazyLock<Index> =
        LazyLock::new(|| Index::new(natives::classes().chain(TABLES.iter().copied().flatten().copied().flatten())));
    INDEX.rows_for(method)
}

fn builtin(method: &'static Method) -> Option<Crossing> {
    implementations(method).find_map(Implementation::crossing)
}

fn shortcut(method: &'static Method) -> Option<Shortcut> {
    implementations(method).find_map(Implementation::shortcut)
}

fn wrapper(method: &'static Method) -> Option<Crossing> {
    static INDEX: LazyLock<Index> = LazyLock::new(|| {
        let for_loading = loading::WRAPPERS.iter().chain(generated::WRAPPERS);
        Index::new(for_loading.filter(|_| config().flags.use_loading_shortcuts).chain(natives::WRAPPERS))
    });
    INDEX.rows_for(method).find_map(Implementation::crossing)
}
