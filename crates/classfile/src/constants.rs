//! The constant pool (JVMS 4.4).

use crate::ClassFile;
use crate::reader::{Indices, Reader, Truncated, item};

pub(crate) mod tag {
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELDREF: u8 = 9;
    pub const METHODREF: u8 = 10;
    pub const INTERFACE_METHODREF: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const MODULE: u8 = 19;
    pub const PACKAGE: u8 = 20;
}

/// The kinds of [`Constant::MethodHandle`] (JVMS 5.4.3.5).
pub mod reference_kind {
    pub const GET_FIELD: u8 = 1;
    pub const GET_STATIC: u8 = 2;
    pub const PUT_FIELD: u8 = 3;
    pub const PUT_STATIC: u8 = 4;
    pub const INVOKE_VIRTUAL: u8 = 5;
    pub const INVOKE_STATIC: u8 = 6;
    pub const INVOKE_SPECIAL: u8 = 7;
    pub const NEW_INVOKE_SPECIAL: u8 = 8;
    pub const INVOKE_INTERFACE: u8 = 9;
}

/// A constant pool entry. Each `u16` is the index of another entry, except `bootstrap`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    /// Index zero, an index out of range, or the second half of a `Long` or `Double`.
    Unused,
    Utf8(&'a [u8]),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(u16),
    String(u16),
    Fieldref {
        class: u16,
        name_and_type: u16,
    },
    Methodref {
        class: u16,
        name_and_type: u16,
    },
    InterfaceMethodref {
        class: u16,
        name_and_type: u16,
    },
    NameAndType {
        name: u16,
        descriptor: u16,
    },
    MethodHandle {
        kind: u8,
        reference: u16,
    },
    MethodType(u16),
    Dynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    InvokeDynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    Module(u16),
    Package(u16),
}

/// A `Fieldref`, `Methodref` or `InterfaceMethodref` with its names looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    /// The index of a `Class` constant.
    pub class: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub is_interface: bool,
}

/// A `Dynamic` or `InvokeDynamic` constant with its names looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicRef<'a> {
    /// What to pass to [`ClassFile::bootstrap_method`].
    pub bootstrap: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

/// An entry of the `BootstrapMethods` attribute.
#[derive(Clone, Copy, Debug)]
pub struct BootstrapMethod<'a> {
    /// The index of a `MethodHandle` constant.
    pub handle: u16,
    arguments: &'a [u8],
}

impl<'a> BootstrapMethod<'a> {
    /// The indices of the static arguments.
    pub fn arguments(&self) -> Indices<'a> {
        Indices::counted(self.arguments)
    }
}

impl<'a> ClassFile<'a> {
    /// One more than the highest index.
    #[inline]
    pub fn constant_count(&self) -> usize {
        self.constants.len()
    }

    /// The bytes from an entry's tag on. For an unusable index that is the magic number, which starts with no tag.
    #[inline]
    fn entry(&self, index: u16) -> &'a [u8] {
        self.at(self.constants.get(usize::from(index)).copied().unwrap_or(0))
    }

    /// An entry's tag and first two 16-bit items. The class's header follows the pool, so they can always be read.
    #[inline]
    pub(crate) fn raw_constant(&self, index: u16) -> (u8, u16, u16) {
        match *self.entry(index) {
            [tag, a, b, c, d, ..] => (tag, u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])),
            _ => (0, 0, 0),
        }
    }

    /// The tag that JVMS 4.4 gives an entry's kind; 0 for an unusable index.
    pub fn constant_tag(&self, index: u16) -> u8 {
        if self.constant(index) == Constant::Unused { 0 } else { self.raw_constant(index).0 }
    }

    #[inline]
    pub fn constant(&self, index: u16) -> Constant<'a> {
        Self::read_constant(Reader::new(self.entry(index))).unwrap_or(Constant::Unused)
    }

    #[inline]
    fn read_constant(mut entry: Reader<'a>) -> Result<Constant<'a>, Truncated> {
        Ok(match entry.u8()? {
            tag::UTF8 => Constant::Utf8(entry.table::<1>()?.as_flattened()),
            tag::INTEGER => Constant::Integer(i32::from_be_bytes(entry.array()?)),
            tag::FLOAT => Constant::Float(f32::from_be_bytes(entry.array()?)),
            tag::LONG => Constant::Long(i64::from_be_bytes(entry.array()?)),
            tag::DOUBLE => Constant::Double(f64::from_be_bytes(entry.array()?)),
            tag::CLASS => Constant::Class(entry.u16()?),
            tag::STRING => Constant::String(entry.u16()?),
            tag::FIELDREF => Constant::Fieldref { class: entry.u16()?, name_and_type: entry.u16()? },
            tag::METHODREF => Constant::Methodref { class: entry.u16()?, name_and_type: entry.u16()? },
            tag::INTERFACE_METHODREF => {
                Constant::InterfaceMethodref { class: entry.u16()?, name_and_type: entry.u16()? }
            }
            tag::NAME_AND_TYPE => Constant::NameAndType { name: entry.u16()?, descriptor: entry.u16()? },
            tag::METHOD_HANDLE => Constant::MethodHandle { kind: entry.u8()?, reference: entry.u16()? },
            tag::METHOD_TYPE => Constant::MethodType(entry.u16()?),
            tag::DYNAMIC => Constant::Dynamic { bootstrap: entry.u16()?, name_and_type: entry.u16()? },
            tag::INVOKE_DYNAMIC => Constant::InvokeDynamic { bootstrap: entry.u16()?, name_and_type: entry.u16()? },
            tag::MODULE => Constant::Module(entry.u16()?),
            tag::PACKAGE => Constant::Package(entry.u16()?),
            _ => Constant::Unused,
        })
    }

    /// The text of a `Utf8` constant.
    #[inline]
    pub fn utf8(&self, index: u16) -> &'a [u8] {
        match self.entry(index) {
            [tag::UTF8, high, low, text @ ..] => {
                text.get(..u16::from_be_bytes([*high, *low]).into()).unwrap_or_default()
            }
            _ => &[],
        }
    }

    /// The name in a `Class` constant.
    #[inline]
    pub fn class_name(&self, index: u16) -> &'a [u8] {
        match self.raw_constant(index) {
            (tag::CLASS, name, _) => self.utf8(name),
            _ => &[],
        }
    }

    /// The name and descriptor in a `NameAndType` constant.
    #[inline]
    pub fn name_and_type(&self, index: u16) -> (&'a [u8], &'a [u8]) {
        let (_, name, descriptor) = self.raw_constant(index);
        (self.utf8(name), self.utf8(descriptor))
    }

    #[inline]
    pub fn member_ref(&self, index: u16) -> MemberRef<'a> {
        let (tag, class, name_and_type) = self.raw_constant(index);
        let (name, descriptor) = self.name_and_type(name_and_type);
        MemberRef { class, name, descriptor, is_interface: tag == tag::INTERFACE_METHODREF }
    }

    #[inline]
    pub fn dynamic_ref(&self, index: u16) -> DynamicRef<'a> {
        let (_, bootstrap, name_and_type) = self.raw_constant(index);
        let (name, descriptor) = self.name_and_type(name_and_type);
        DynamicRef { bootstrap, name, descriptor }
    }

    pub fn bootstrap_method_count(&self) -> usize {
        self.bootstrap_methods.len()
    }

    pub fn bootstrap_method(&self, index: u16) -> BootstrapMethod<'a> {
        let entry = self.bootstrap_methods.get(usize::from(index)).map_or(&[][..], |&offset| self.at(offset));
        BootstrapMethod { handle: item(entry, 0), arguments: entry.get(2..).unwrap_or_default() }
    }
}
