//! The types over which JNI's families of functions range.

use dewar_classfile::Kind;
use dewar_runtime::{Handle, Value};

use super::{FromC, ToC};

pub trait JavaType: FromC + ToC + Into<Value> {
    /// `kind` is the value's own, which careless C code may not have asked for.
    fn of(kind: Kind, value: Value) -> Self;
}

macro_rules! java_types {
    ($($type:ty: |$kind:pat_param, $value:pat_param| $convert:expr;)*) => {$(
        impl JavaType for $type {
            #[inline]
            fn of($kind: Kind, $value: Value) -> Self {
                $convert
            }
        }
    )*};
}

java_types! {
    Option<Handle>: |kind, value| kind.is_reference().then(|| value.object()).flatten();
    bool: |_, value| value.boolean();
    i8: |_, value| value.int() as i8;
    u16: |_, value| value.int() as u16;
    i16: |_, value| value.int() as i16;
    i32: |_, value| value.int();
    i64: |_, value| value.long();
    f32: |_, value| value.float();
    f64: |_, value| value.double();
    (): |_, _| {};
}
