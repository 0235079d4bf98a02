//! The grammar of names (JVMS 4.2) and descriptors (JVMS 4.3).

use crate::Kind;

const MAX_DIMENSIONS: usize = 255;

/// What a text is used as.
#[derive(Clone, Copy)]
pub(super) enum Role {
    ClassName,
    FieldName,
    MethodName,
    FieldDescriptor,
    MethodDescriptor,
}

impl Role {
    pub fn bit(self) -> u8 {
        1 << self as u8
    }

    pub fn description(self) -> &'static str {
        ["class name", "field name", "method name", "field signature", "method signature"][self as usize]
    }

    /// `None` if `text` is illegal; otherwise a method descriptor's parameter slots, or zero.
    pub fn scan(self, text: &[u8], version: u16) -> Option<u16> {
        let is_field_descriptor = || skip_field_type(text, version).is_some_and(<[u8]>::is_empty);
        let legal = match self {
            Role::ClassName if text.starts_with(b"[") => is_field_descriptor(),
            Role::ClassName => is_class_name(text, version),
            Role::MethodName if text == b"<init>" || text == b"<clinit>" => true,
            Role::FieldName | Role::MethodName if version < 49 => is_identifier(text, b""),
            Role::FieldName => is_name_without(text, b".;[/"),
            Role::MethodName => is_name_without(text, b".;[/<>"),
            Role::FieldDescriptor => is_field_descriptor(),
            Role::MethodDescriptor => return scan_method_descriptor(text, version),
        };
        legal.then_some(0)
    }
}

/// These scans have no early exit, so that they compile to vector code.
#[inline]
fn is_name_without<const N: usize>(text: &[u8], banned: &[u8; N]) -> bool {
    let is_banned = |byte: u8| banned.iter().fold(false, |found, &other| found | (byte == other));
    !text.is_empty() && !text.iter().fold(false, |found, &byte| found | is_banned(byte))
}

/// Before Java 5, names had to be identifiers of the language. Any character beyond ASCII passes here.
fn is_identifier(text: &[u8], separators: &[u8]) -> bool {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().all(|byte| is_part(byte) || separators.contains(byte))
}

fn is_class_name(text: &[u8], version: u16) -> bool {
    let is_name = if version < 49 {
        is_identifier(text, b"/")
    } else {
        is_name_without(text, b".;[") && !text.starts_with(b"/") && !text.ends_with(b"/")
    };
    is_name
        && !text.iter().zip(&text[1..]).fold(false, |found, (&first, &next)| found | (first == b'/') & (next == b'/'))
}

/// What follows the field descriptor at the start of `text`.
fn skip_field_type(text: &[u8], version: u16) -> Option<&[u8]> {
    let dimensions = text.iter().position(|&byte| byte != b'[').filter(|&count| count <= MAX_DIMENSIONS)?;
    let rest = &text[dimensions + 1..];
    match Kind::from_descriptor(text[dimensions])? {
        Kind::Void => None,
        Kind::Reference => {
            let end = memchr::memchr(b';', rest)?;
            is_class_name(&rest[..end], version).then(|| &rest[end + 1..])
        }
        _ => Some(rest),
    }
}

fn scan_method_descriptor(text: &[u8], version: u16) -> Option<u16> {
    let mut rest = text.strip_prefix(b"(")?;
    let mut slots = 0u16;
    loop {
        match rest {
            b")V" => return Some(slots),
            [b')', result @ ..] => return skip_field_type(result, version)?.is_empty().then_some(slots),
            [b'J' | b'D', ..] => slots = slots.saturating_add(2),
            _ => slots = slots.saturating_add(1),
        }
        rest = skip_field_type(rest, version)?;
    }
}
