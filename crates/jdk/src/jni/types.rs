//! The types over which JNI's families of functions range.

use dewar_classfile::Kind;
use dewar_runtime::{Handle, Value};

use crate::c_entry::{FromC, ToC};

pub trait JavaType: FromC + ToC + Into<Value> {
    const KIND: Kind;

    /// `kind` is the value's own, which careless C code may not have asked for.
    fn of(kind: Kind, value: Value) -> Self;
}

macro_rules! java_types {
    ($($type:ty: $own:ident, |$kind:pat_param, $value:pat_param| $convert:expr;)*) => {$(
        impl JavaType for $type {
            const KIND: Kind = Kind::$own;

            #[inline]
            fn of($kind: Kind, $value: Value) -> Self {
                $convert
            }
        }
    )*};
}

java_types! {
    Option<Handle>: Reference, |kind, value| kind.is_reference().then(|| value.object()).flatten();
    bool: Boolean, |_, value| value.boolean();
    i8: Byte, |_, value| value.int() as i8;
    u16: Char, |_, value| value.int() as u16;
    i16: Short, |_, value| value.int() as i16;
    i32: Int, |_, value| value.int();
    i64: Long, |_, value| value.long();
    f32: Float, |_, value| value.float();
    f64: Double, |_, value| value.double();
    (): Void, |_, _| {};
}
