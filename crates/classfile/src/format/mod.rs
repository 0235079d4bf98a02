//! Format checks (JVMS 4.8) for classes that are not trusted.
//!
//! The parser has already found every part within the bytes. These checks cover what the parts hold: the kinds of
//! constants that indices point to, names, descriptors, flags, duplicates and the predefined attributes. Each text is
//! scanned at most once for each role, however many entries share it, so the time is linear in the file's size.

mod attributes;
mod code;
mod constants;
mod modifiers;
mod syntax;

use rustc_hash::FxHashMap;

use crate::constants::tag;
use crate::mutf8::to_string_lossy;
use crate::{ClassFile, Member, ParseError};
use syntax::Role;

type Checked<T = ()> = Result<T, ParseError>;

/// Fails with a formatted message unless the condition holds.
macro_rules! require {
    ($checker:expr, $condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($checker.class.format_error(format_args!($($message)*)));
        }
    }};
}
use require;

pub(crate) fn check(class: &ClassFile<'_>) -> Checked {
    let mut checker = Checker {
        class,
        version: class.major_version(),
        texts: vec![Text::default(); class.constant_count()],
        first_with_text: FxHashMap::with_capacity_and_hasher(class.members.len() * 2, Default::default()),
    };
    checker.check_constants()?;
    checker.check_identity()?;
    class.fields().iter().try_for_each(|field| checker.check_field(field))?;
    checker.check_unique(class.fields(), "field")?;
    class.methods().iter().try_for_each(|method| checker.check_method(method))?;
    checker.check_unique(class.methods(), "method")?;
    checker.check_class_attributes()
}

/// What is known about one `Utf8` constant.
#[derive(Clone, Copy, Default)]
struct Text {
    /// A bit for each [`Role`] in which the text is legal.
    roles: u8,
    /// As a method descriptor, the slots that its parameters take.
    parameter_slots: u16,
    /// The index that stands for all constants with this text, or zero until it is needed.
    canonical: u16,
}

struct Checker<'c, 'a> {
    class: &'c ClassFile<'a>,
    version: u16,
    texts: Vec<Text>,
    first_with_text: FxHashMap<&'a [u8], u16>,
}

impl<'a> Checker<'_, 'a> {
    #[inline]
    fn tag(&self, index: u16) -> u8 {
        self.class.raw_constant(index).0
    }

    /// Checks that `index`, which holds `what`, points to a constant with `tag`.
    #[inline]
    fn expect(&self, index: u16, tag: u8, what: &str) -> Checked {
        require!(self, self.tag(index) == tag, "Invalid constant pool index {index} for {what}");
        Ok(())
    }

    fn expect_optional(&self, index: u16, tag: u8, what: &str) -> Checked {
        if index == 0 { Ok(()) } else { self.expect(index, tag, what) }
    }

    /// Checks that `index` points to a class that is not an array.
    fn expect_instance_class(&self, index: u16, what: &str) -> Checked {
        self.expect(index, tag::CLASS, what)?;
        require!(self, !self.class.class_name(index).starts_with(b"["), "Bad {what} name");
        Ok(())
    }

    /// Checks that `index` points to text that is legal in `role`.
    #[inline]
    fn text(&mut self, index: u16, role: Role) -> Checked<&'a [u8]> {
        self.expect(index, tag::UTF8, role.description())?;
        let bytes = self.class.utf8(index);
        let text = &mut self.texts[usize::from(index)];
        if text.roles & role.bit() == 0 {
            let slots = role.scan(bytes, self.version);
            require!(self, slots.is_some(), "Illegal {} \"{}\"", role.description(), to_string_lossy(bytes));
            text.roles |= role.bit();
            text.parameter_slots |= slots.unwrap_or(0);
        }
        Ok(bytes)
    }

    fn canonical(&mut self, index: u16) -> u16 {
        let text = &mut self.texts[usize::from(index)];
        if text.canonical == 0 {
            text.canonical = *self.first_with_text.entry(self.class.utf8(index)).or_insert(index);
        }
        text.canonical
    }

    fn show(&self, index: u16) -> String {
        to_string_lossy(self.class.utf8(index))
    }

    fn check_identity(&mut self) -> Checked {
        let class = self.class;
        let flags = class.flags();
        require!(self, modifiers::suit_class(flags, self.version), "Illegal class modifiers {:#X}", flags.bits());
        self.expect_instance_class(class.this_class(), "this class")?;
        match class.super_class() {
            Some(index) => self.expect_instance_class(index, "superclass")?,
            None => require!(self, class.name() == b"java/lang/Object", "Invalid superclass index 0"),
        }
        require!(
            self,
            !flags.is_interface() || class.super_name() == Some(b"java/lang/Object"),
            "Interfaces must have java.lang.Object as superclass"
        );
        let is_root_with_interfaces = class.name() == b"java/lang/Object" && class.interfaces().len() != 0;
        require!(self, !is_root_with_interfaces, "java.lang.Object cannot implement an interface");
        let mut names = Vec::with_capacity(class.interfaces().len());
        for index in class.interfaces() {
            self.expect_instance_class(index, "interface")?;
            names.push(self.canonical(class.raw_constant(index).1));
        }
        match duplicate(&mut names) {
            Some(name) => Err(class.format_error(format_args!("Duplicate interface name \"{}\"", self.show(name)))),
            None => Ok(()),
        }
    }

    fn check_field(&mut self, field: &Member) -> Checked {
        let legal = modifiers::suit_field(field.flags, self.class.flags(), self.version);
        require!(self, legal, "Illegal field modifiers {:#X}", field.flags.bits());
        self.text(field.name, Role::FieldName)?;
        self.text(field.descriptor, Role::FieldDescriptor)?;
        self.check_field_attributes(field)
    }

    fn check_method(&mut self, method: &Member) -> Checked {
        let name = self.text(method.name, Role::MethodName)?;
        let descriptor = self.text(method.descriptor, Role::MethodDescriptor)?;
        let (flags, owner) = (method.flags, self.class.flags());
        let is_constructor = name == b"<init>";
        if name == b"<clinit>" {
            require!(self, flags.is_static(), "Method <clinit> is not static");
        } else {
            let legal = modifiers::suit_method(flags, is_constructor, owner, self.version);
            require!(self, legal, "Method {} has illegal modifiers {:#X}", self.show(method.name), flags.bits());
        }
        require!(self, !(is_constructor && owner.is_interface()), "Interface cannot have a method named <init>");
        let suits_name = match name {
            b"<clinit>" if self.version >= 51 => descriptor == b"()V",
            b"<clinit>" | b"<init>" => descriptor.ends_with(b")V"),
            _ => true,
        };
        let (name, descriptor) = (method.name, method.descriptor);
        require!(
            self,
            suits_name,
            "Method \"{}\" has illegal signature \"{}\"",
            self.show(name),
            self.show(descriptor)
        );
        let slots = u32::from(self.texts[usize::from(descriptor)].parameter_slots) + u32::from(!flags.is_static());
        require!(self, slots <= 255, "Too many arguments in method signature");
        self.check_method_attributes(method)?;
        let is_bodiless = flags.is_native() || flags.is_abstract();
        match self.class.code(method) {
            Some(code) => {
                require!(self, !is_bodiless, "Code attribute in native or abstract methods");
                require!(self, slots <= code.max_locals.into(), "Arguments can't fit into locals");
                self.check_code(&code)?;
            }
            None => require!(self, is_bodiless, "Absent Code attribute in method that is not native or abstract"),
        }
        Ok(())
    }

    fn check_unique(&mut self, members: &[Member], what: &str) -> Checked {
        let mut keys: Vec<_> =
            members.iter().map(|member| (self.canonical(member.name), self.canonical(member.descriptor))).collect();
        let Some((name, descriptor)) = duplicate(&mut keys) else { return Ok(()) };
        let (name, descriptor) = (self.show(name), self.show(descriptor));
        Err(self.class.format_error(format_args!("Duplicate {what} name \"{name}\" with signature \"{descriptor}\"")))
    }
}

/// Sorts `keys` and gives one that occurs twice.
fn duplicate<T: Copy + Ord>(keys: &mut [T]) -> Option<T> {
    keys.sort_unstable();
    keys.array_windows().find(|[first, second]| first == second).map(|[key, _]| *key)
}
