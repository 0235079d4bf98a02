//! Java values on their way between Rust and Java code.

use dewar_classfile::Kind;
use dewar_heap::{ObjectRef, Slot};

use crate::{Class, Handle, Result, Thread};

/// An argument or result, whose type a descriptor gives: a primitive's bits, or a handle. It is laid out like JNI's
/// `jvalue`, but integers narrower than `int` are extended to 32 bits.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Value(u64);

impl Value {
    pub const NULL: Self = Self(0);

    /// Extends a narrow integer, whose upper bits may be anything.
    ///
    /// # Safety
    /// If `kind` is `Reference`, `bits` is 0 or the address of a live handle's cell.
    #[inline]
    pub unsafe fn from_bits(kind: Kind, bits: u64) -> Self {
        match kind {
            Kind::Boolean => (bits as u8 != 0).into(),
            Kind::Byte => (bits as i8).into(),
            Kind::Char => (bits as u16).into(),
            Kind::Short => (bits as i16).into(),
            Kind::Int | Kind::Float => (bits as i32).into(),
            _ => Self(bits),
        }
    }

    #[inline]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn boolean(self) -> bool {
        self.0 as u8 != 0
    }

    #[inline]
    pub fn int(self) -> i32 {
        self.0 as i32
    }

    #[inline]
    pub fn long(self) -> i64 {
        self.0 as i64
    }

    #[inline]
    pub fn float(self) -> f32 {
        f32::from_bits(self.0 as u32)
    }

    #[inline]
    pub fn double(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// For a value of a reference type.
    #[inline]
    pub fn object(self) -> Option<Handle> {
        // SAFETY: values of reference types are made from handles.
        unsafe { Handle::from_cell(self.0 as usize) }
    }

    /// Reads a field or element.
    ///
    /// # Safety
    /// A value of that kind is at `address`.
    #[inline]
    pub unsafe fn load(thread: &Thread, kind: Kind, address: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let bits = match kind.size() {
                _ if kind == Kind::Reference => return thread.handle(Slot(address).load()).into(),
                1 => (address as *const u8).read_volatile().into(),
                2 => (address as *const u16).read_volatile().into(),
                4 => (address as *const u32).read_volatile().into(),
                _ => (address as *const u64).read_volatile(),
            };
            Self::from_bits(kind, bits)
        }
    }

    /// Writes a field or element, with the write barrier.
    ///
    /// # Safety
    /// This value is of that kind, and so is the one at `address`.
    #[inline]
    pub unsafe fn store(self, kind: Kind, address: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match kind.size() {
                _ if kind == Kind::Reference => Slot(address).store(self.raw_object()),
                1 => (address as *mut u8).write_volatile(self.bits() as u8),
                2 => (address as *mut u16).write_volatile(self.bits() as u16),
                4 => (address as *mut u32).write_volatile(self.bits() as u32),
                _ => (address as *mut u64).write_volatile(self.bits()),
            }
        }
    }

    #[inline]
    pub(crate) fn raw_object(self) -> ObjectRef {
        self.object().map_or(ObjectRef::NULL, Handle::raw)
    }
}

/// A Rust type with a Java primitive's layout.
pub trait Primitive: Copy + Into<Value> + 'static {
    const KIND: Kind;
}

/// A parameter type of a [`Builtin`](crate::Builtin).
pub trait FromValue: Sized {
    fn from_value(thread: &Thread, value: Value) -> Result<Self>;
}

macro_rules! primitives {
    ($($rust:ty: $kind:ident, $to_bits:expr, $from_value:expr;)*) => {$(
        impl Primitive for $rust {
            const KIND: Kind = Kind::$kind;
        }

        impl From<$rust> for Value {
            fn from(value: $rust) -> Self {
                Self($to_bits(value))
            }
        }

        impl FromValue for $rust {
            fn from_value(_: &Thread, value: Value) -> Result<Self> {
                Ok($from_value(value))
            }
        }
    )*};
}

primitives! {
    bool: Boolean, u64::from, Value::boolean;
    i8: Byte, |value| value as u32 as u64, |value: Value| value.0 as i8;
    u16: Char, u64::from, |value: Value| value.0 as u16;
    i16: Short, |value| value as u32 as u64, |value: Value| value.0 as i16;
    i32: Int, |value| value as u32 as u64, Value::int;
    i64: Long, |value| value as u64, Value::long;
    f32: Float, |value: f32| value.to_bits().into(), Value::float;
    f64: Double, f64::to_bits, Value::double;
    u8: Byte, |value| value as i8 as u32 as u64, |value: Value| value.0 as u8;
}

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self(0)
    }
}

impl From<Handle> for Value {
    fn from(handle: Handle) -> Self {
        Self(handle.cell().address() as u64)
    }
}

impl From<&'static Class> for Value {
    fn from(class: &'static Class) -> Self {
        class.mirror().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(reference: Option<T>) -> Self {
        reference.map_or(Self::NULL, Into::into)
    }
}

impl FromValue for Option<Handle> {
    fn from_value(_: &Thread, value: Value) -> Result<Self> {
        Ok(value.object())
    }
}

impl FromValue for Handle {
    fn from_value(thread: &Thread, value: Value) -> Result<Self> {
        thread.non_null(value.object())
    }
}

impl FromValue for &'static Class {
    fn from_value(thread: &Thread, value: Value) -> Result<Self> {
        Ok(Handle::from_value(thread, value)?.mirrored_class())
    }
}
