//! Field and method descriptors (JVMS 4.3). A malformed one gives a meaningless answer, never a panic.

use crate::Kind;

/// A field descriptor such as `I`, `Ljava/lang/String;` or `[J`; `V` as a method's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType<'a>(pub &'a [u8]);

impl<'a> FieldType<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        self.0.first().and_then(|&first| Kind::from_descriptor(first)).unwrap_or(Kind::Void)
    }

    /// The name that a `Class` constant would hold: `foo` for `Lfoo;`, the whole descriptor for an array.
    #[inline]
    pub fn class_name(self) -> Option<&'a [u8]> {
        match self.0 {
            [b'L', name @ .., b';'] => Some(name),
            [b'[', ..] => Some(self.0),
            _ => None,
        }
    }

    /// An array's component type.
    #[inline]
    pub fn component(self) -> Option<FieldType<'a>> {
        self.0.strip_prefix(b"[").map(FieldType)
    }

    /// The number of array dimensions; zero for other types.
    #[inline]
    pub fn dimensions(self) -> usize {
        self.0.iter().take_while(|&&byte| byte == b'[').count()
    }
}

/// A method descriptor such as `(ILjava/lang/String;)V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodDescriptor<'a>(pub &'a [u8]);

impl<'a> MethodDescriptor<'a> {
    #[inline]
    pub fn parameters(self) -> Parameters<'a> {
        Parameters { rest: self.0.get(1..).unwrap_or_default() }
    }

    #[inline]
    pub fn result(self) -> FieldType<'a> {
        match self.0 {
            [.., b')', last] if *last != b';' => FieldType(std::slice::from_ref(last)),
            // A class name may contain `)`, so only a walk from the front finds the real one.
            _ => self.parameters().result(),
        }
    }

    /// The local variables that the parameters take, without `this`.
    #[inline]
    pub fn parameter_slots(self) -> usize {
        self.parameters().map(|parameter| parameter.kind().slots()).sum()
    }
}

/// A method's parameter types, first to last.
#[derive(Clone, Debug)]
pub struct Parameters<'a> {
    rest: &'a [u8],
}

impl<'a> Parameters<'a> {
    /// Skips the remaining parameters and gives the result type, so that one pass can read a whole descriptor.
    #[inline]
    pub fn result(mut self) -> FieldType<'a> {
        while self.next().is_some() {}
        FieldType(self.rest.get(1..).unwrap_or_default())
    }
}

impl<'a> Iterator for Parameters<'a> {
    type Item = FieldType<'a>;

    #[inline]
    fn next(&mut self) -> Option<FieldType<'a>> {
        let element = self.rest.iter().position(|&byte| byte != b'[')?;
        let last = match self.rest[element] {
            b')' => return None,
            b'L' => element + memchr::memchr(b';', &self.rest[element..])?,
            _ => element,
        };
        let (parameter, rest) = self.rest.split_at(last + 1);
        self.rest = rest;
        Some(FieldType(parameter))
    }
}
