//! The one way for C to enter the VM, shared by the JNI and `JVM_*` functions.

use std::ffi::{CStr, c_char};
use std::ptr;

use dewar_runtime::{Class, Field, Handle, Method, Result, Thread, fatal};

/// Functions that C finds by their position.
#[repr(transparent)]
pub struct Table<const LENGTH: usize>(pub [*const (); LENGTH]);

// SAFETY: the entries are null or the addresses of functions.
unsafe impl<const LENGTH: usize> Sync for Table<LENGTH> {}

/// A `JNIEnv *`. Its thread is the calling one, and is in native code.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(usize);

impl Env {
    pub fn of(thread: &Thread) -> Self {
        Self(thread.jni_env())
    }

    /// For the functions that C calls with no `JNIEnv *`.
    pub fn current() -> Self {
        Self::of(Thread::current().unwrap_or_else(|| fatal("a thread that is not attached called the VM")))
    }

    /// The thread is not running, so it must not touch the heap.
    #[inline]
    pub fn thread(self) -> &'static Thread {
        // SAFETY: every `JNIEnv *` comes from `Thread::jni_env`.
        unsafe { Thread::from_jni_env(self.0) }
    }

    /// Runs `body` in the VM, and releases the handles that it makes. On `Err` the exception stays pending, and C gets
    /// zero or null.
    #[inline]
    pub fn enter<T: ToC>(self, body: impl FnOnce(&'static Thread) -> Result<T>) -> T::C {
        // A released cell keeps its reference until the next handle is made, which is the result's.
        self.enter_unscoped(|thread| thread.scope(|| body(thread)))
    }

    /// Like [`Env::enter`], for the functions that manage the caller's own handles.
    #[inline]
    pub fn enter_unscoped<T: ToC>(self, body: impl FnOnce(&'static Thread) -> Result<T>) -> T::C {
        let thread = self.thread();
        thread.leave_native();
        let result = body(thread).map_or(T::FAILED, |result| result.to_c(thread));
        thread.enter_native();
        result
    }
}

/// A type in which a function that C calls may take a parameter. Null for one that is not an `Option` or a raw pointer
/// throws `NullPointerException`.
pub trait FromC: Sized {
    type C;

    /// # Safety
    /// `value` is what JNI allows for this type, and stays valid while the result is used.
    unsafe fn from_c(thread: &Thread, value: Self::C) -> Result<Self>;
}

/// A type in which a function that C calls may give its result.
pub trait ToC {
    type C;
    /// What C gets along with an exception.
    const FAILED: Self::C;

    fn to_c(self, thread: &Thread) -> Self::C;
}

macro_rules! unchanged_in_c {
    ($([$($generic:ident)?] $type:ty = $zero:expr;)*) => {$(
        impl$(<$generic>)? FromC for $type {
            type C = Self;

            #[inline]
            unsafe fn from_c(_: &Thread, value: Self) -> Result<Self> {
                Ok(value)
            }
        }

        impl$(<$generic>)? ToC for $type {
            type C = Self;
            const FAILED: Self = $zero;

            #[inline]
            fn to_c(self, _: &Thread) -> Self {
                self
            }
        }
    )*};
}

unchanged_in_c! {
    [] () = ();
    [] i8 = 0;
    [] u16 = 0;
    [] i16 = 0;
    [] i32 = 0;
    [] i64 = 0;
    [] usize = 0;
    [] f32 = 0.0;
    [] f64 = 0.0;
    [T] *const T = ptr::null();
    [T] *mut T = ptr::null_mut();
}

impl FromC for bool {
    type C = u8;

    #[inline]
    unsafe fn from_c(_: &Thread, value: u8) -> Result<Self> {
        Ok(value != 0)
    }
}

impl ToC for bool {
    type C = bool;
    const FAILED: bool = false;

    #[inline]
    fn to_c(self, _: &Thread) -> bool {
        self
    }
}

/// A pointer parameter that is not used, such as the class of a static native method.
pub struct Unused;

impl FromC for Unused {
    type C = usize;

    #[inline]
    unsafe fn from_c(_: &Thread, _: usize) -> Result<Self> {
        Ok(Self)
    }
}

macro_rules! pointers_from_c {
    ($($type:ty: |$value:ident: $c:ty| $convert:expr;)*) => {$(
        impl FromC for Option<$type> {
            type C = $c;

            #[inline]
            unsafe fn from_c(_: &Thread, $value: $c) -> Result<Self> {
                // SAFETY: the caller's promise.
                Ok(unsafe { $convert })
            }
        }

        impl FromC for $type {
            type C = $c;

            #[inline]
            unsafe fn from_c(thread: &Thread, value: $c) -> Result<Self> {
                // SAFETY: the caller's promise.
                thread.non_null(unsafe { Option::<Self>::from_c(thread, value) }?)
            }
        }
    )*};
}

pointers_from_c! {
    Handle: |cell: usize| Handle::from_cell(cell);
    &'static Class: |cell: usize| Handle::from_cell(cell).map(Handle::mirrored_class);
    &'static Method: |id: *const Method| id.as_ref();
    &'static Field: |id: *const Field| id.as_ref();
    &CStr: |text: *const c_char| (!text.is_null()).then(|| CStr::from_ptr(text));
}

macro_rules! pointers_to_c {
    ($($type:ty: |$value:ident, $thread:pat_param| -> $c:ty $convert:block)*) => {$(
        impl ToC for $type {
            type C = Option<$c>;
            const FAILED: Self::C = None;

            #[inline]
            fn to_c(self, $thread: &Thread) -> Self::C {
                let $value = self;
                Some($convert)
            }
        }

        impl ToC for Option<$type> {
            type C = Option<$c>;
            const FAILED: Self::C = None;

            #[inline]
            fn to_c(self, thread: &Thread) -> Self::C {
                self?.to_c(thread)
            }
        }
    )*};
}

pointers_to_c! {
    Handle: |object, thread| -> Handle { thread.local_for_c(object) }
    &'static Class: |class, thread| -> Handle { thread.local_for_c(class.mirror()) }
    &'static Method: |method, _| -> &'static Method { method }
    &'static Field: |field, _| -> &'static Field { field }
}

/// Defines functions for C to call, whose first parameter is a `JNIEnv *`.
///
/// In `fn name(thread, parameter: Type, ..) -> Type { .. }`, each parameter is [`FromC`], the result is [`ToC`], and
/// the body, which runs in [`Env::enter`], yields a `Result`.
macro_rules! c_functions {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident $(<$($generic:ident: $bound:path),*>)?
        ($thread:pat_param $(, $parameter:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block
    )*) => {$(
        $(#[$attribute])*
        #[allow(unused_parens, clippy::too_many_arguments, clippy::missing_safety_doc)]
        $visibility unsafe extern "C" fn $name $(<$($generic: $bound),*>)? (
            env: $crate::c_entry::Env,
            $($parameter: <$type as $crate::c_entry::FromC>::C,)*
        ) -> <($($result)?) as $crate::c_entry::ToC>::C {
            env.enter(|thread| -> dewar_runtime::Result<($($result)?)> {
                $(
                    // SAFETY: C passes what the function's declaration says.
                    let $parameter = unsafe { <$type as $crate::c_entry::FromC>::from_c(thread, $parameter) }?;
                )*
                let $thread = thread;
                $body
            })
        }
    )*};
}

/// Like [`c_functions`], and exports each function under its name.
macro_rules! export {
    ($($(#[$attribute:meta])* fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {
        $crate::c_entry::c_functions! {
            $($(#[$attribute])* #[unsafe(no_mangle)] pub fn $name $parameters $(-> $result)? $body)*
        }
    };
}

pub(crate) use {c_functions, export};
