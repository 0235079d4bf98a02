//! How the methods that Rust implements or speeds up are declared.

use dewar_runtime::{Builtin, Crossing, Method, Shortcut};

/// The rows for one class of the boot loader.
#[derive(Clone, Copy)]
pub struct NativeClass {
    pub name: &'static str,
    pub rows: &'static [(&'static str, Implementation)],
}

#[derive(Clone, Copy)]
pub enum Implementation {
    Builtin(Crossing),
    Shortcut(Shortcut),
}

impl Implementation {
    pub const fn builtin<Parameters, Function: Builtin<Parameters>>(_: Function) -> Self {
        Self::Builtin(Function::CROSSING)
    }
}

/// A `&[NativeClass]`, written as `"class" { "method" => how(function), .. } ..`.
///
/// An overloaded method's name is followed by its descriptor, or enough of it to tell: `"fma(DDD)"`. `how` is
/// - `builtin`, for a [`Builtin`] that is a native method's code;
/// - `leaf`, for a [`Shortcut::Leaf`];
/// - `attempt`, for a [`Shortcut::Attempt`], which falls back to the method's bytecode, `builtin` row or JNI function.
macro_rules! natives {
    ($($class:literal { $($method:expr => $how:ident($function:expr)),* $(,)? })*) => {
        &[$($crate::natives::NativeClass {
            name: $class,
            rows: &[$(($method, $crate::natives::natives!(@$how $function))),*],
        }),*]
    };
    (@builtin $function:expr) => {
        $crate::natives::Implementation::builtin($function)
    };
    (@leaf $function:expr) => {
        $crate::natives::Implementation::Shortcut(dewar_runtime::Shortcut::Leaf($function as *const ()))
    };
    (@attempt $function:expr) => {
        $crate::natives::Implementation::Shortcut(dewar_runtime::Shortcut::Attempt($function as *const ()))
    };
}

pub(crate) use natives;

/// The rows of `tables` that are about `method`.
pub fn rows_for(
    tables: &'static [&'static [NativeClass]],
    method: &'static Method,
) -> impl Iterator<Item = Implementation> {
    let names_method = move |row: &str| match row.as_bytes().strip_prefix(method.name()) {
        Some(descriptor) => method.descriptor().0.starts_with(descriptor),
        None => false,
    };
    let classes = tables.iter().copied().flatten().filter(move |class| class.name.as_bytes() == method.holder().name());
    classes.flat_map(|class| class.rows).filter(move |row| names_method(row.0)).map(|row| row.1)
}
