//! How native methods are supplied to the runtime.

use crate::{Class, FromValue, Handle, Method, Result, Thread, Value};

/// The convention of every crossing between Rust and Java. The result replaces `args[0]`, which exists even when
/// `argc` is 0. On `false` the exception is pending in `globals`.
pub type Crossing = unsafe extern "C" fn(globals: &Thread, argc: usize, args: *mut Value) -> bool;

/// What the runtime needs from the layer that stands in for `libjvm`.
pub struct Embedder {
    /// Asked at a native method's first call: the Rust function that implements it, if C does not. Its arguments are
    /// the receiver, if any, then the parameters, with a synchronized method's lock held. Must not collect.
    pub builtin: fn(&'static Method) -> Option<Crossing>,
    /// Finds the C function for a native method that has none registered, or throws `UnsatisfiedLinkError`.
    pub find_native: fn(&Thread, &'static Method) -> Result<usize>,
    /// Asked at the first call of each boot method that is native or an intrinsic candidate. Must not collect.
    pub shortcut: fn(&'static Method) -> Option<Shortcut>,
    /// Asked at the first call of each boot method with bytecode: a function to run in its place, which may pass the
    /// call on with [`Thread::run_wrapped`]. Stack traces do not show it. Must not collect.
    pub wrapper: fn(&'static Method) -> Option<Crossing>,
    /// May link a class's `InvokeDynamic` constant to the effect that its bootstrap method would have.
    pub link_call_site: fn(&Thread, &'static Class, u16) -> Result<Option<CallTarget>>,
    /// What each thread's [`Thread::jni_env`] points to.
    pub jni_functions: usize,
}

/// A static method of an initialized class. It takes a call site's arguments, then `appendix` if there is one.
pub struct CallTarget {
    pub method: &'static Method,
    pub appendix: Option<Handle>,
}

/// An uninterruptible `extern "C"` function that takes a method's arguments as Java passes them: the receiver first,
/// references as `ObjectRef`, and narrow integers as `i32`, in the result too. It is given no [`Thread`], so it cannot
/// collect, throw or block; [`Thread::in_leaf`] reaches the little that it may use.
#[derive(Clone, Copy)]
pub enum Shortcut {
    /// Takes the method's place.
    Leaf(*const ()),
    /// Returns an [`Attempt`]. If it declines, the method itself runs. At most six arguments, none a float.
    Attempt(*const ()),
}

#[repr(C)]
pub struct Attempt {
    value: u64,
    done: u64,
}

impl Attempt {
    pub const DECLINED: Self = Self { value: 0, done: 0 };

    /// `value` is the result's bits; a reference is zero-extended.
    #[inline]
    pub fn done(value: u64) -> Self {
        Self { value, done: 1 }
    }
}

/// A plain function `fn(&Thread, A, B, ..) -> Result<R>` that can serve as a native method. A parameter may be
/// `bool`, `i8`, `u16`, `i16`, `i32`, `i64`, `f32`, `f64`, `Option<Handle>`, or `Handle` or `&'static Class`, for which
/// null throws `NullPointerException`.
pub trait Builtin<Parameters>: Copy {
    const CROSSING: Crossing;

    fn crossing(self) -> Crossing {
        Self::CROSSING
    }
}

macro_rules! builtin_arities {
    ($(($($parameter:ident $index:tt),*))*) => {$(
        impl<Function, Return, $($parameter),*> Builtin<(Return, $($parameter,)*)> for Function
        where
            Function: Fn(&Thread, $($parameter),*) -> Result<Return> + Copy,
            Return: Into<Value>,
            $($parameter: FromValue,)*
        {
            const CROSSING: Crossing = {
                unsafe extern "C" fn cross<Function, Return, $($parameter),*>(
                    thread: &Thread,
                    argc: usize,
                    args: *mut Value,
                ) -> bool
                where
                    Function: Fn(&Thread, $($parameter),*) -> Result<Return> + Copy,
                    Return: Into<Value>,
                    $($parameter: FromValue,)*
                {
                    const { assert!(size_of::<Function>() == 0, "a builtin captures nothing") };
                    // SAFETY: the type has no data and is `Copy`, so this is its only value.
                    let function: Function = unsafe { std::mem::zeroed() };
                    // SAFETY: the convention promises `argc` words, and at least one.
                    let args = unsafe { std::slice::from_raw_parts_mut(args, argc.max(1)) };
                    let call = || function(thread, $($parameter::from_value(thread, args[$index])?),*);
                    call().map(|result| args[0] = result.into()).is_ok()
                }
                cross::<Function, Return, $($parameter),*>
            };
        }
    )*};
}

builtin_arities! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9)
}
