//! Names and lists as the dumps write them.

use dewar_classfile::{FieldType, mutf8};
use dewar_host::{Host, MethodId};

/// A name from a class file, on one line and with nothing in it that steers a terminal.
pub fn printable(name: &[u8]) -> String {
    let mut text = String::new();
    for letter in mutf8::to_string_lossy(name).chars() {
        match letter {
            _ if letter.is_control() => text.extend(letter.escape_default()),
            // XML, and so Graphviz, has no way to write these.
            '\u{fffe}' | '\u{ffff}' => text.extend(letter.escape_unicode()),
            _ => text.push(letter),
        }
    }
    text
}

/// `java/util/List` becomes `List`, and `[[I` becomes `int[][]`.
pub(crate) fn class_name(class: &[u8]) -> String {
    let dimensions = class.iter().take_while(|&&byte| byte == b'[').count();
    let element = FieldType(&class[dimensions..]);
    let name = if dimensions == 0 { class } else { element.class_name().unwrap_or(element.kind().name().as_bytes()) };
    printable(name.rsplit(|&byte| byte == b'/').next().unwrap_or_default()) + &"[]".repeat(dimensions)
}

/// `List.size`
pub(crate) fn short_name(host: &dyn Host, method: MethodId) -> String {
    let info = host.method(method);
    format!("{}.{}", class_name(host.class(info.holder).name), printable(info.name))
}

/// `CompareAndSet` becomes `compare_and_set`.
pub(super) fn snake_case(item: impl std::fmt::Debug) -> String {
    let mut out = String::new();
    for letter in format!("{item:?}").chars().take_while(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && !out.is_empty() {
            out.push('_');
        }
        out.push(letter.to_ascii_lowercase());
    }
    out
}

/// `CompareAndSet(Dword)` becomes `compare_and_set.dword`.
pub(crate) fn dotted(item: impl std::fmt::Debug) -> String {
    let text = format!("{item:?}");
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| snake_case(format_args!("{word}"))).collect::<Vec<_>>().join(".")
}

/// The parts that are not empty.
pub(super) fn join<S: AsRef<str>>(parts: impl IntoIterator<Item = S>, separator: &str) -> String {
    let parts: Vec<S> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(separator)
}

/// Text as HTML, for an element's content or a quoted attribute. Graphviz reads the same in its labels.
pub(super) struct Escaped<'a>(pub &'a str);

impl std::fmt::Display for Escaped<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '&' => out.write_str("&amp;"),
            '"' => out.write_str("&quot;"),
            _ => std::fmt::Write::write_char(out, letter),
        })
    }
}
