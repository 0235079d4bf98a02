//! The kinds of value that the JVM tells apart.

/// A primitive type, any reference type, or `void`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
    Void,
}

impl Kind {
    /// Every kind, in the order of their discriminants.
    pub const ALL: [Kind; 10] = [
        Kind::Boolean,
        Kind::Byte,
        Kind::Char,
        Kind::Short,
        Kind::Int,
        Kind::Long,
        Kind::Float,
        Kind::Double,
        Kind::Reference,
        Kind::Void,
    ];

    /// How many local variables or operand stack slots a value takes.
    #[inline]
    pub const fn slots(self) -> usize {
        match self {
            Kind::Void => 0,
            Kind::Long | Kind::Double => 2,
            _ => 1,
        }
    }

    /// How many bytes a field or array element takes.
    #[inline]
    pub const fn size(self) -> u32 {
        match self {
            Kind::Void => 0,
            Kind::Boolean | Kind::Byte => 1,
            Kind::Char | Kind::Short => 2,
            Kind::Int | Kind::Float | Kind::Reference => 4,
            Kind::Long | Kind::Double => 8,
        }
    }

    /// The kind that bytecode computes with: everything narrower than `int` becomes `int`.
    #[inline]
    pub const fn on_stack(self) -> Kind {
        match self {
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short => Kind::Int,
            other => other,
        }
    }

    /// Whether this is `float` or `double`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Kind::Float | Kind::Double)
    }

    #[inline]
    pub const fn is_reference(self) -> bool {
        matches!(self, Kind::Reference)
    }

    /// The kind of the descriptor that starts with `first`.
    #[inline]
    pub const fn from_descriptor(first: u8) -> Option<Kind> {
        Some(match first {
            b'Z' => Kind::Boolean,
            b'B' => Kind::Byte,
            b'C' => Kind::Char,
            b'S' => Kind::Short,
            b'I' => Kind::Int,
            b'J' => Kind::Long,
            b'F' => Kind::Float,
            b'D' => Kind::Double,
            b'L' | b'[' => Kind::Reference,
            b'V' => Kind::Void,
            _ => return None,
        })
    }

    /// The descriptor letter; `L` for references.
    #[inline]
    pub const fn descriptor(self) -> u8 {
        b"ZBCSIJFDLV"[self as usize]
    }

    /// The Java keyword, or `reference`.
    pub const fn name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "reference", "void"][self as usize]
    }

    /// The element kind that an operand of `newarray` stands for.
    #[inline]
    pub const fn from_array_type(code: u8) -> Option<Kind> {
        Some(match code {
            4 => Kind::Boolean,
            5 => Kind::Char,
            6 => Kind::Float,
            7 => Kind::Double,
            8 => Kind::Byte,
            9 => Kind::Short,
            10 => Kind::Int,
            11 => Kind::Long,
            _ => return None,
        })
    }
}
