//! How the methods that Rust implements or speeds up are declared.

use dewar_runtime::{Builtin, Crossing, Method, Result, Shortcut, Thread};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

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

// SAFETY: its pointers are to functions.
unsafe impl Sync for Implementation {}

impl Implementation {
    pub const fn builtin<Parameters, Function: Builtin<Parameters>>(_: Function) -> Self {
        Self::Builtin(Function::CROSSING)
    }

    pub fn crossing(self) -> Option<Crossing> {
        if let Self::Builtin(crossing) = self { Some(crossing) } else { None }
    }

    pub fn shortcut(self) -> Option<Shortcut> {
        if let Self::Shortcut(shortcut) = self { Some(shortcut) } else { None }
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
        &[$($crate::table::NativeClass {
            name: $class,
            rows: &[$(($method, $crate::table::natives!(@$how $function))),*],
        }),*]
    };
    (@builtin $function:expr) => {
        $crate::table::Implementation::builtin($function)
    };
    (@leaf $function:expr) => {
        $crate::table::Implementation::Shortcut(dewar_runtime::Shortcut::Leaf($function as *const ()))
    };
    (@attempt $function:expr) => {
        $crate::table::Implementation::Shortcut(dewar_runtime::Shortcut::Attempt($function as *const ()))
    };
}

pub(crate) use natives;

/// A builtin for a method with nothing to do.
pub fn nothing(_: &Thread) -> Result<()> {
    Ok(())
}

/// A leaf for a method with nothing to do.
pub extern "C" fn ignore() {}

pub fn yes(_: &Thread) -> Result<bool> {
    Ok(true)
}

pub fn no(_: &Thread) -> Result<bool> {
    Ok(false)
}

pub fn zero(_: &Thread) -> Result<i64> {
    Ok(0)
}

/// Every row, by its class's name: each boot method is looked up at its first call.
pub struct Index(FxHashMap<&'static [u8], SmallVec<[&'static NativeClass; 2]>>);

impl Index {
    pub fn new(classes: impl Iterator<Item = &'static NativeClass>) -> Self {
        let mut index = Self(FxHashMap::default());
        classes.for_each(|class| index.0.entry(class.name.as_bytes()).or_default().push(class));
        index
    }

    /// The rows that are about `method`.
    pub fn rows_for(&self, method: &'static Method) -> impl Iterator<Item = Implementation> {
        let classes = self.0.get(method.holder().name()).filter(|_| method.holder().loader().is_boot());
        let name = method.name();
        let names_method = move |row: &str| {
            row.as_bytes().strip_prefix(name).is_some_and(|descriptor| method.descriptor().0.starts_with(descriptor))
        };
        let rows = classes.into_iter().flatten().flat_map(|class| class.rows);
        rows.filter(move |row| names_method(row.0)).map(|row| row.1)
    }
}
