//! The pass that every class file takes: it finds the parts and checks that they lie within the bytes.

use crate::class::Header;
use crate::constants::tag;
use crate::reader::{Reader, Truncated};
use crate::{AccessFlags, Attributes, ClassFile, Code, Member, ParseError, name_hash};

/// The class file version of Java 25.
pub const MAX_MAJOR_VERSION: u16 = 69;
const MIN_MAJOR_VERSION: u16 = 45;
const PREVIEW_MINOR_VERSION: u16 = 0xffff;

#[derive(Clone, Copy, Debug, Default)]
pub struct ParseOptions {
    /// Skips the checks of names, descriptors, flags and duplicates, for the JDK's own classes.
    pub trusted: bool,
    pub enable_preview: bool,
}

impl<'a> ClassFile<'a> {
    pub fn parse(bytes: &'a [u8], options: ParseOptions) -> Result<Self, ParseError> {
        if u32::try_from(bytes.len()).is_err() {
            return Err(ParseError::Format("Class file is larger than 4 GB".into()));
        }
        let class = ClassFile {
            bytes,
            header: Header::default(),
            constants: Box::default(),
            members: Box::default(),
            short_hashes: Box::default(),
            bootstrap_methods: Box::default(),
        };
        let mut parser = Parser { class, reader: Reader::new(bytes) };
        parser.read_version()?;
        let identity = parser.read_constants().and_then(|()| parser.read_identity());
        // A later version may have constants that this one lacks, so its number is the better complaint.
        parser.check_version(options)?;
        identity?;
        parser.read_members()?;
        parser.read_class_attributes()?;
        if !options.trusted {
            crate::format::check(&parser.class)?;
        }
        Ok(parser.class)
    }
}

struct Parser<'a> {
    class: ClassFile<'a>,
    reader: Reader<'a>,
}

impl Parser<'_> {
    fn offset(&self) -> u32 {
        (self.class.bytes.len() - self.reader.rest.len()) as u32
    }

    fn read_version(&mut self) -> Result<(), ParseError> {
        let magic = self.reader.u32()?;
        self.class.header.minor_version = self.reader.u16()?;
        self.class.header.major_version = self.reader.u16()?;
        match magic {
            0xcafe_babe => Ok(()),
            _ => Err(self.class.format_error(format_args!("Incompatible magic value {magic}"))),
        }
    }

    fn check_version(&self, options: ParseOptions) -> Result<(), ParseError> {
        let (major, minor) = (self.class.major_version(), self.class.minor_version());
        let subject = || format!("{} (class file version {major}.{minor})", self.class.display_name());
        let message = match (major, minor) {
            (..MIN_MAJOR_VERSION, _) => format!("{} was compiled with an invalid major version", subject()),
            (..56, _) | (..=MAX_MAJOR_VERSION, 0) => return Ok(()),
            (MAX_MAJOR_VERSION, PREVIEW_MINOR_VERSION) if options.enable_preview => return Ok(()),
            (MAX_MAJOR_VERSION, PREVIEW_MINOR_VERSION) => {
                format!("Preview features are not enabled for {}. Try running with '--enable-preview'", subject())
            }
            (..MAX_MAJOR_VERSION, PREVIEW_MINOR_VERSION) => format!(
                "{} was compiled with preview features that are unsupported. This version of the Java Runtime only \
                 recognizes preview features for class file version {MAX_MAJOR_VERSION}.{PREVIEW_MINOR_VERSION}",
                subject()
            ),
            (..=MAX_MAJOR_VERSION, _) => format!("{} was compiled with an invalid non-zero minor version", subject()),
            _ => format!(
                "{} has been compiled by a more recent version of the Java Runtime (class file version \
                 {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to \
                 {MAX_MAJOR_VERSION}.0",
                self.class.display_name()
            ),
        };
        Err(ParseError::UnsupportedVersion(message))
    }

    fn read_constants(&mut self) -> Result<(), ParseError> {
        /// The size of each kind of entry, not counting a `Utf8`'s text; zero for an unknown tag.
        const SIZES: [u8; 21] = [0, 3, 0, 5, 5, 9, 9, 3, 3, 5, 5, 5, 5, 0, 0, 4, 3, 5, 5, 3, 3];
        let count = usize::from(self.reader.u16()?);
        if count == 0 {
            return Err(self.class.format_error("Illegal constant pool size 0"));
        }
        let bytes = self.class.bytes;
        let mut offsets = vec![0; count].into_boxed_slice();
        let mut offset = self.offset() as usize;
        let mut index = 1;
        while index < count {
            let &[tag, high, low] = bytes.get(offset..offset + 3).ok_or(Truncated)? else { unreachable!() };
            let size = SIZES.get(usize::from(tag)).copied().unwrap_or(0);
            if size == 0 {
                return Err(self.class.format_error(format_args!("Unknown constant tag {tag}")));
            }
            offsets[index] = offset as u32;
            // Tags come in no predictable order, so these are selections and not branches.
            let text = std::hint::select_unpredictable(tag == tag::UTF8, u16::from_be_bytes([high, low]), 0);
            offset += usize::from(size) + usize::from(text);
            index += 1 + usize::from(size == 9);
        }
        if index > count {
            return Err(self.class.format_error(format_args!("Invalid constant pool entry {}", count - 1)));
        }
        self.reader = Reader::new(bytes.get(offset..).ok_or(Truncated)?);
        self.class.constants = offsets;
        Ok(())
    }

    fn read_identity(&mut self) -> Result<(), ParseError> {
        let flags = AccessFlags::from_bits_retain(self.reader.u16()?);
        let version = self.class.major_version();
        self.class.header.flags = flags.of_class(AccessFlags::OF_CLASS, version);
        self.class.header.this_class = self.reader.u16()?;
        self.class.header.super_class = self.reader.u16()?;
        self.class.header.interfaces = self.offset();
        self.reader.table::<2>()?;
        if flags.contains(AccessFlags::MODULE) && version >= 53 {
            return Err(self.class.not_a_class());
        }
        Ok(())
    }

    fn read_members(&mut self) -> Result<(), ParseError> {
        // Stepping over the fields first finds the method count, so the table is allocated once.
        let field_count = self.reader.u16()?;
        let mut ahead = self.reader;
        for _ in 0..field_count {
            ahead.bytes(6)?;
            Attributes::read(&mut ahead)?;
        }
        let method_count = ahead.u16()?;
        let mut members = Vec::with_capacity(usize::from(field_count) + usize::from(method_count));
        for _ in 0..field_count {
            members.push(self.read_member(false)?);
        }
        for _ in 0..self.reader.u16()? {
            members.push(self.read_member(true)?);
        }
        self.class.header.field_count = field_count;
        self.class.short_hashes = members.iter().map(|member| member.name_hash as u8).collect();
        self.class.members = members.into();
        Ok(())
    }

    #[inline]
    fn read_member(&mut self, is_method: bool) -> Result<Member, Truncated> {
        let flags = AccessFlags::from_bits_retain(self.reader.u16()?);
        let name = self.reader.u16()?;
        let text = self.class.utf8(name);
        let version = self.class.major_version();
        let mut member = Member {
            flags: match (is_method, text) {
                (false, _) => flags & AccessFlags::OF_FIELD,
                // A class initializer's other flags are ignored, and old ones need not say that they are static.
                (true, b"<clinit>") if version < 51 => AccessFlags::STATIC,
                (true, b"<clinit>") => flags & AccessFlags::STATIC,
                (true, _) => flags & AccessFlags::OF_METHOD,
            },
            name,
            name_hash: name_hash(text),
            descriptor: self.reader.u16()?,
            attribute_count: self.reader.u16()?,
            attributes: self.offset(),
            code: 0,
            annotations: 0,
        };
        for _ in 0..member.attribute_count {
            let name = self.class.utf8(self.reader.u16()?);
            let offset = self.offset();
            let body = self.reader.block()?;
            if is_method && name == b"Code" {
                Code::read(body)?;
                member.code = offset;
            } else if name == b"RuntimeVisibleAnnotations" && version >= 49 {
                member.annotations = offset;
            }
        }
        Ok(member)
    }

    fn read_class_attributes(&mut self) -> Result<(), ParseError> {
        self.class.header.attributes = self.offset();
        for _ in 0..self.reader.u16()? {
            let name = self.class.utf8(self.reader.u16()?);
            let body = self.reader.block()?;
            if name == b"BootstrapMethods" && self.class.major_version() >= 51 {
                self.read_bootstrap_methods(Reader::new(body))?;
            }
        }
        match self.reader.rest {
            [] => Ok(()),
            _ => Err(ParseError::Format(format!("Extra bytes at the end of class file {}", self.class.display_name()))),
        }
    }

    /// Reads the body of the attribute that ends at the current offset.
    fn read_bootstrap_methods(&mut self, mut body: Reader<'_>) -> Result<(), ParseError> {
        let end = self.offset();
        let count = body.u16()?;
        let mut offsets = Vec::with_capacity(count.into());
        for _ in 0..count {
            offsets.push(end - body.rest.len() as u32);
            body.u16()?;
            body.table::<2>()?;
        }
        if !body.rest.is_empty() {
            return Err(self.class.format_error("Bad length on BootstrapMethods"));
        }
        self.class.bootstrap_methods = offsets.into();
        Ok(())
    }
}
