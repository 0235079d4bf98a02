//! A parsed class and its members.

use std::ops::Range;

use crate::AccessFlags;
use crate::reader::{Indices, optional};

/// A class file's bytes, with tables that find its parts in constant time.
#[derive(Clone, Debug)]
pub struct ClassFile<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) header: Header,
    /// The offset of each constant's tag; zero for unusable indices.
    pub(crate) constants: Box<[u32]>,
    /// The fields, then the methods.
    pub(crate) members: Box<[Member]>,
    /// The low byte of each member's `name_hash`, so that a search reads little memory.
    pub(crate) short_hashes: Box<[u8]>,
    pub(crate) bootstrap_methods: Box<[u32]>,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Header {
    pub minor_version: u16,
    pub major_version: u16,
    pub flags: AccessFlags,
    pub this_class: u16,
    pub super_class: u16,
    pub field_count: u16,
    /// The offset of the interface count.
    pub interfaces: u32,
    /// The offset of the class's attribute count.
    pub attributes: u32,
}

/// A field or a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Member {
    pub flags: AccessFlags,
    /// The index of a `Utf8` constant.
    pub name: u16,
    /// The index of a `Utf8` constant.
    pub descriptor: u16,
    pub(crate) attribute_count: u16,
    /// [`name_hash`](crate::name_hash) of the name.
    pub name_hash: u32,
    /// The offset of the first attribute.
    pub(crate) attributes: u32,
    /// The offset of the `Code` attribute's length, or zero.
    pub(crate) code: u32,
    /// The offset of the `RuntimeVisibleAnnotations` attribute's length, or zero.
    pub(crate) annotations: u32,
}

impl Member {
    #[inline]
    pub fn has_code(&self) -> bool {
        self.code != 0
    }

    /// Whether there is a `RuntimeVisibleAnnotations` attribute.
    #[inline]
    pub fn has_annotations(&self) -> bool {
        self.annotations != 0
    }
}

impl<'a> ClassFile<'a> {
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn major_version(&self) -> u16 {
        self.header.major_version
    }

    #[inline]
    pub fn minor_version(&self) -> u16 {
        self.header.minor_version
    }

    #[inline]
    pub fn flags(&self) -> AccessFlags {
        self.header.flags
    }

    /// The index of the `Class` constant that names this class.
    #[inline]
    pub fn this_class(&self) -> u16 {
        self.header.this_class
    }

    #[inline]
    pub fn name(&self) -> &'a [u8] {
        self.class_name(self.this_class())
    }

    #[inline]
    pub fn super_class(&self) -> Option<u16> {
        optional(self.header.super_class)
    }

    pub fn super_name(&self) -> Option<&'a [u8]> {
        self.super_class().map(|index| self.class_name(index))
    }

    /// The `Class` constants of the direct superinterfaces.
    pub fn interfaces(&self) -> Indices<'a> {
        Indices::counted(self.at(self.header.interfaces))
    }

    #[inline]
    pub fn fields(&self) -> &[Member] {
        &self.members[..self.header.field_count.into()]
    }

    #[inline]
    pub fn methods(&self) -> &[Member] {
        &self.members[self.header.field_count.into()..]
    }

    /// The position in [`fields`](Self::fields) of the field with this name and descriptor.
    pub fn find_field(&self, name: &[u8], descriptor: &[u8]) -> Option<usize> {
        self.find(0..self.header.field_count.into(), name, descriptor)
    }

    /// The position in [`methods`](Self::methods) of the method with this name and descriptor.
    pub fn find_method(&self, name: &[u8], descriptor: &[u8]) -> Option<usize> {
        self.find(self.header.field_count.into()..self.members.len(), name, descriptor)
    }

    fn find(&self, range: Range<usize>, name: &[u8], descriptor: &[u8]) -> Option<usize> {
        let (hash, members) = (crate::name_hash(name), &self.members[range.clone()]);
        memchr::memchr_iter(hash as u8, &self.short_hashes[range]).find(|position| {
            let member = &members[*position];
            member.name_hash == hash && self.utf8(member.descriptor) == descriptor && self.utf8(member.name) == name
        })
    }

    /// The bytes from `offset` to the end of the file.
    #[inline]
    pub(crate) fn at(&self, offset: u32) -> &'a [u8] {
        self.bytes.get(offset as usize..).unwrap_or_default()
    }
}
