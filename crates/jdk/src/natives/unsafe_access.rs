//! `Unsafe`'s loads, stores and atomic updates, all of them leaves.
//!
//! On x86-64 every load acquires and every store releases, so only a volatile store differs from a plain access.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI8, AtomicI16, AtomicI32, AtomicI64, fence};

use dewar_heap::{ObjectRef, Slot};

use super::{NativeClass, natives};

/// The receiver, which no method uses.
pub type Unsafe = ObjectRef;

/// A null base has the address 0, which makes the offset an absolute address.
#[inline(always)]
pub fn address(base: ObjectRef, offset: i64) -> usize {
    base.address().wrapping_add(offset as usize)
}

/// A type in memory. Every function requires that a value of the type is at `address`.
trait Stored {
    /// The type in a register.
    type Passed: Copy + PartialEq;

    unsafe fn load(address: usize) -> Self::Passed;
    unsafe fn store(address: usize, value: Self::Passed);
}

/// Every function also requires `address` to be aligned, and gives the value that it found.
trait Atomic: Stored {
    unsafe fn compare_exchange(address: usize, expected: Self::Passed, value: Self::Passed) -> Self::Passed;
    unsafe fn swap(address: usize, value: Self::Passed) -> Self::Passed;
}

trait Counter: Stored {
    unsafe fn fetch_add(address: usize, amount: Self::Passed) -> Self::Passed;
}

macro_rules! stored {
    ($($type:ty as $passed:ty $(, $atomic:ty)?;)*) => {$(
        impl Stored for $type {
            type Passed = $passed;

            unsafe fn load(address: usize) -> $passed {
                // SAFETY: the caller's promise.
                unsafe { (address as *const Self).read_unaligned() as $passed }
            }

            unsafe fn store(address: usize, value: $passed) {
                // SAFETY: the caller's promise.
                unsafe { (address as *mut Self).write_unaligned(value as Self) }
            }
        }

        $(impl Atomic for $type {
            unsafe fn compare_exchange(address: usize, expected: $passed, value: $passed) -> $passed {
                // SAFETY: the caller's promise.
                let cell = unsafe { <$atomic>::from_ptr(address as _) };
                let (Ok(found) | Err(found)) = cell.compare_exchange(expected as Self, value as Self, SeqCst, SeqCst);
                found as $passed
            }

            unsafe fn swap(address: usize, value: $passed) -> $passed {
                // SAFETY: the caller's promise.
                unsafe { <$atomic>::from_ptr(address as _) }.swap(value as Self, SeqCst) as $passed
            }
        }

        impl Counter for $type {
            unsafe fn fetch_add(address: usize, amount: $passed) -> $passed {
                // SAFETY: the caller's promise.
                unsafe { <$atomic>::from_ptr(address as _) }.fetch_add(amount as Self, SeqCst) as $passed
            }
        })?
    )*};
}

stored! {
    i8 as i32, AtomicI8;
    i16 as i32, AtomicI16;
    u16 as i32;
    i32 as i32, AtomicI32;
    i64 as i64, AtomicI64;
    f32 as f32;
    f64 as f64;
}

impl Stored for bool {
    type Passed = i32;

    unsafe fn load(address: usize) -> i32 {
        // SAFETY: the caller's promise.
        (unsafe { i8::load(address) } != 0).into()
    }

    unsafe fn store(address: usize, value: i32) {
        // SAFETY: the caller's promise.
        unsafe { i8::store(address, value & 1) }
    }
}

/// A reference is passed zero-extended.
impl Stored for ObjectRef {
    type Passed = u64;

    unsafe fn load(address: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { Slot(address).load() }.0.into()
    }

    unsafe fn store(address: usize, value: u64) {
        // SAFETY: the caller's promise.
        unsafe { Slot(address).store(Self(value as u32)) }
    }
}

impl Atomic for ObjectRef {
    unsafe fn compare_exchange(address: usize, expected: u64, value: u64) -> u64 {
        // SAFETY: the caller's promise.
        let (Ok(found) | Err(found)) =
            unsafe { Slot(address).compare_exchange(Self(expected as u32), Self(value as u32)) };
        found.0.into()
    }

    unsafe fn swap(address: usize, value: u64) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { Slot(address).swap(Self(value as u32)) }.0.into()
    }
}

/// Defines leaves that take `(this, base, offset, ..)`, and name the address that the base and offset give.
macro_rules! accesses {
    ($(fn $name:ident<T: $bound:ident>($address:ident $(, $operand:ident)*) $(-> $result:ty)? $body:block)*) => {$(
        unsafe extern "C" fn $name<T: $bound>(
            _: Unsafe, base: ObjectRef, offset: i64 $(, $operand: T::Passed)*
        ) $(-> $result)? {
            let $address = address(base, offset);
            // SAFETY: whoever calls `Unsafe` vouches for the address.
            unsafe { $body }
        }
    )*};
}

accesses! {
    fn get<T: Stored>(at) -> T::Passed { T::load(at) }
    fn put<T: Stored>(at, value) { T::store(at, value) }
    fn put_volatile<T: Stored>(at, value) { T::store(at, value); fence(SeqCst) }
    fn exchange<T: Atomic>(at, expected, value) -> T::Passed { T::compare_exchange(at, expected, value) }
    fn set_if<T: Atomic>(at, expected, value) -> i32 { (T::compare_exchange(at, expected, value) == expected).into() }
    fn get_and_set<T: Atomic>(at, value) -> T::Passed { T::swap(at, value) }
    fn get_and_add<T: Counter>(at, amount) -> T::Passed { T::fetch_add(at, amount) }
}

/// Rows for the methods named `prefix + type + suffix`, whose parameters are a base, an offset and the operands.
macro_rules! family {
    ($function:ident: $prefix:literal $suffixes:tt, $($name:literal $type:ty $(: $operand:literal)?),*) => {
        &[$(family!(@ $function::<$type>, $prefix, $name, $suffixes, concat!($($operand)?))),*]
    };
    (@ $function:expr, $prefix:literal, $name:literal, [$($suffix:literal),*], $rest:expr) => {
        natives! {
            "jdk/internal/misc/Unsafe" {
                $(concat!($prefix, $name, $suffix, "(Ljava/lang/Object;J", $rest) => leaf($function)),*
            }
        }[0]
    };
}

macro_rules! for_all_types {
    ($($head:tt)*) => {
        family!($($head)*, "Boolean" bool, "Byte" i8, "Char" u16, "Short" i16, "Int" i32, "Long" i64, "Float" f32,
            "Double" f64, "Reference" ObjectRef)
    };
}

macro_rules! for_atomic_types {
    ($($head:tt)*) => {
        family!($($head)*, "Byte" i8, "Short" i16, "Int" i32, "Long" i64, "Reference" ObjectRef)
    };
}

pub const TABLES: &[&[NativeClass]] = &[
    for_all_types!(get: "get" ["", "Volatile", "Acquire", "Opaque"]),
    for_all_types!(put: "put" ["", "Release", "Opaque"]),
    for_all_types!(put_volatile: "put" ["Volatile"]),
    // The overloads with a further parameter choose the byte order.
    family!(get: "get" ["Unaligned"], "Char" u16: ")", "Short" i16: ")", "Int" i32: ")", "Long" i64: ")"),
    family!(put: "put" ["Unaligned"], "Char" u16: "C)", "Short" i16: "S)", "Int" i32: "I)", "Long" i64: "J)"),
    for_atomic_types!(set_if: "compareAndSet" [""]),
    for_atomic_types!(set_if: "weakCompareAndSet" ["", "Plain", "Acquire", "Release"]),
    for_atomic_types!(exchange: "compareAndExchange" ["", "Acquire", "Release"]),
    for_atomic_types!(get_and_set: "getAndSet" [""]),
    family!(get_and_add: "getAndAdd" [""], "Byte" i8, "Short" i16, "Int" i32, "Long" i64),
    natives! {
        "jdk/internal/misc/Unsafe" {
            "fullFence" => leaf(full_fence),
            "loadFence" => leaf(implied_fence),
            "storeFence" => leaf(implied_fence),
            "storeStoreFence" => leaf(implied_fence),
        }
    },
];

extern "C" fn full_fence() {
    fence(SeqCst);
}

extern "C" fn implied_fence() {}
