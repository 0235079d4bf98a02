//! Attributes of classes, members and record components (JVMS 4.7), read on demand.

use crate::annotations::read_annotation;
use crate::reader::{Indices, Reader, Truncated, item, optional, rows};
use crate::{AccessFlags, ClassFile, Member};

/// A table of attributes, iterated as the index of each one's name and its body.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a> {
    remaining: u16,
    reader: Reader<'a>,
}

impl<'a> Attributes<'a> {
    /// The table whose count starts `bytes`.
    #[inline]
    pub(crate) fn counted(bytes: &'a [u8]) -> Self {
        let mut reader = Reader::new(bytes);
        Attributes { remaining: reader.u16().unwrap_or(0), reader }
    }

    /// Takes a whole table from `reader`.
    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<Self, Truncated> {
        let table = Attributes::counted(reader.rest);
        for _ in 0..reader.u16()? {
            reader.u16()?;
            reader.block()?;
        }
        Ok(table)
    }

    /// The body of the first attribute called `name`, unless the class file is too old to have one.
    pub fn get(self, class: &ClassFile<'_>, name: &[u8]) -> Option<&'a [u8]> {
        self.named(class, name).next().filter(|_| class.major_version() >= first_version(name))
    }

    pub(crate) fn named(self, class: &ClassFile<'_>, name: &[u8]) -> impl Iterator<Item = &'a [u8]> {
        self.filter_map(move |(index, body)| (class.utf8(index) == name).then_some(body))
    }
}

impl<'a> Iterator for Attributes<'a> {
    type Item = (u16, &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        Some((self.reader.u16().ok()?, self.reader.block().ok()?))
    }
}

/// The first major version in which an attribute has its meaning. Older files may use the name for anything.
pub(crate) fn first_version(name: &[u8]) -> u16 {
    match name {
        b"Signature" | b"EnclosingMethod" | b"LocalVariableTypeTable" | b"AnnotationDefault" => 49,
        _ if name.starts_with(b"Runtime") => 49,
        b"StackMapTable" => 50,
        b"BootstrapMethods" => 51,
        b"NestHost" | b"NestMembers" => 55,
        b"Record" => 60,
        b"PermittedSubclasses" => 61,
        _ => 0,
    }
}

/// An entry of the `InnerClasses` attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InnerClass {
    /// The index of a `Class` constant.
    pub inner: u16,
    /// The index of a `Class` constant, unless the class is local or anonymous.
    pub outer: Option<u16>,
    /// The index of the simple name, unless the class is anonymous.
    pub name: Option<u16>,
    pub flags: AccessFlags,
}

/// Where a local or anonymous class is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnclosingMethod {
    /// The index of a `Class` constant.
    pub class: u16,
    /// The index of a `NameAndType` constant, unless the class is in an initializer.
    pub method: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordComponent<'a> {
    /// The index of a `Utf8` constant.
    pub name: u16,
    /// The index of a `Utf8` constant.
    pub descriptor: u16,
    pub attributes: Attributes<'a>,
}

impl<'a> RecordComponent<'a> {
    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<Self, Truncated> {
        Ok(RecordComponent { name: reader.u16()?, descriptor: reader.u16()?, attributes: Attributes::read(reader)? })
    }

    pub fn attribute(&self, class: &ClassFile<'_>, name: &[u8]) -> Option<&'a [u8]> {
        self.attributes.get(class, name)
    }

    pub fn signature(&self, class: &ClassFile<'a>) -> Option<&'a [u8]> {
        class.text_attribute(self.attributes, b"Signature")
    }
}

/// An entry of the `MethodParameters` attribute. As in HotSpot, reflection checks it, not the parser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodParameter {
    /// The index of a `Utf8` constant, unless the parameter has no name.
    pub name: Option<u16>,
    pub flags: u16,
}

impl<'a> ClassFile<'a> {
    pub fn attributes(&self) -> Attributes<'a> {
        Attributes::counted(self.at(self.header.attributes))
    }

    pub fn member_attributes(&self, member: &Member) -> Attributes<'a> {
        Attributes { remaining: member.attribute_count, reader: Reader::new(self.at(member.attributes)) }
    }

    /// The body of the class's attribute called `name`.
    pub fn attribute(&self, name: &[u8]) -> Option<&'a [u8]> {
        self.attributes().get(self, name)
    }

    /// The body of a member's attribute called `name`.
    pub fn member_attribute(&self, member: &Member, name: &[u8]) -> Option<&'a [u8]> {
        self.member_attributes(member).get(self, name)
    }

    fn text_attribute(&self, attributes: Attributes<'a>, name: &[u8]) -> Option<&'a [u8]> {
        attributes.get(self, name).map(|body| self.utf8(item(body, 0)))
    }

    /// The index of a static field's initial value. Instance fields have none, whatever their attributes say.
    pub fn constant_value(&self, field: &Member) -> Option<u16> {
        let body = self.member_attribute(field, b"ConstantValue").filter(|_| field.flags.is_static())?;
        optional(item(body, 0))
    }

    /// The `Class` constants of a method's `throws` clause.
    pub fn declared_exceptions(&self, method: &Member) -> Indices<'a> {
        Indices::counted(self.member_attribute(method, b"Exceptions").unwrap_or_default())
    }

    pub fn method_parameters(
        &self,
        method: &Member,
    ) -> Option<impl ExactSizeIterator<Item = MethodParameter> + use<'a>> {
        let entries = self.member_attribute(method, b"MethodParameters")?.get(1..)?.as_chunks::<4>().0;
        Some(entries.iter().map(|row| MethodParameter { name: optional(item(row, 0)), flags: item(row, 1) }))
    }

    /// The descriptors of a member's runtime-visible annotations, up to the first malformed one.
    #[inline]
    pub fn annotation_types(&self, member: &Member) -> impl Iterator<Item = &'a [u8]> + use<'a, '_> {
        let body = if member.has_annotations() { Reader::new(self.at(member.annotations)).block().ok() } else { None };
        self.types_of_annotations(body.unwrap_or_default())
    }

    /// The descriptors of the class's own runtime-visible annotations, up to the first malformed one.
    pub fn class_annotation_types(&self) -> impl Iterator<Item = &'a [u8]> + use<'a, '_> {
        self.types_of_annotations(self.attribute(b"RuntimeVisibleAnnotations").unwrap_or_default())
    }

    #[inline]
    fn types_of_annotations(&self, body: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a, '_> {
        let mut reader = Reader::new(body);
        (0..reader.u16().unwrap_or(0))
            .map_while(move |_| read_annotation(&mut reader, &mut |_, _| {}).ok().map(|ty| self.utf8(ty)))
    }

    pub fn source_file(&self) -> Option<&'a [u8]> {
        self.text_attribute(self.attributes(), b"SourceFile")
    }

    /// The class's generic signature.
    pub fn signature(&self) -> Option<&'a [u8]> {
        self.text_attribute(self.attributes(), b"Signature")
    }

    /// A member's generic signature.
    pub fn member_signature(&self, member: &Member) -> Option<&'a [u8]> {
        self.text_attribute(self.member_attributes(member), b"Signature")
    }

    pub fn nest_host(&self) -> Option<u16> {
        optional(item(self.attribute(b"NestHost")?, 0))
    }

    pub fn nest_members(&self) -> Indices<'a> {
        Indices::counted(self.attribute(b"NestMembers").unwrap_or_default())
    }

    /// `None` unless the class is sealed.
    pub fn permitted_subclasses(&self) -> Option<Indices<'a>> {
        self.attribute(b"PermittedSubclasses").map(Indices::counted)
    }

    pub fn inner_classes(&self) -> impl ExactSizeIterator<Item = InnerClass> + Clone + use<'a> {
        let version = self.major_version();
        rows::<8>(self.attribute(b"InnerClasses").unwrap_or_default()).iter().map(move |row| InnerClass {
            inner: item(row, 0),
            outer: optional(item(row, 1)),
            name: optional(item(row, 2)),
            flags: AccessFlags::from_bits_retain(item(row, 3)).of_class(AccessFlags::OF_INNER_CLASS, version),
        })
    }

    pub fn enclosing_method(&self) -> Option<EnclosingMethod> {
        let body = self.attribute(b"EnclosingMethod")?;
        Some(EnclosingMethod { class: item(body, 0), method: optional(item(body, 1)) })
    }

    /// `None` unless the class has a `Record` attribute.
    pub fn record_components(&self) -> Option<impl Iterator<Item = RecordComponent<'a>> + Clone + use<'a>> {
        let mut reader = Reader::new(self.attribute(b"Record")?);
        Some((0..reader.u16().ok()?).map_while(move |_| RecordComponent::read(&mut reader).ok()))
    }
}
