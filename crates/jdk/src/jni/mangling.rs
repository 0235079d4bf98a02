//! The C symbols that stand for a native method.

use std::fmt::Write;

use dewar_classfile::{MethodDescriptor, mutf8};

/// The short name, then the long one, which tells overloads apart. `None` if the method cannot be named in C.
pub fn symbols(class: &[u8], method: &[u8], descriptor: &[u8]) -> Option<[String; 2]> {
    let short = format!("Java_{}_{}", escape(class)?, escape(method)?);
    let parameters: Vec<u8> = MethodDescriptor(descriptor).parameters().flat_map(|each| each.0).copied().collect();
    let long = format!("{short}__{}", escape(&parameters)?);
    Some([short, long])
}

fn escape(name: &[u8]) -> Option<String> {
    let mut escaped = String::with_capacity(name.len());
    let mut follows_separator = true;
    for unit in mutf8::to_utf16(name) {
        match u8::try_from(unit) {
            // These would read as an escape.
            Ok(b'0'..=b'3') if follows_separator => return None,
            Ok(plain) if plain.is_ascii_alphanumeric() => escaped.push(plain.into()),
            Ok(b'/') => escaped.push('_'),
            Ok(b'_') => escaped.push_str("_1"),
            Ok(b';') => escaped.push_str("_2"),
            Ok(b'[') => escaped.push_str("_3"),
            _ => write!(escaped, "_0{unit:04x}").ok()?,
        }
        follows_separator = unit == u16::from(b'/');
    }
    Some(escaped)
}

#[cfg(test)]
mod tests {
    use super::symbols;

    #[test]
    fn escapes_what_c_cannot_spell() {
        let [short, long] = symbols(b"p/Outer$In_ner", "größe".as_bytes(), b"([ILjava/lang/String;)V").unwrap();
        assert_eq!(short, "Java_p_Outer_00024In_1ner_gr_000f6_000dfe");
        assert_eq!(long, format!("{short}___3ILjava_lang_String_2"));
    }

    #[test]
    fn refuses_a_name_that_would_read_as_another() {
        assert_eq!(symbols(b"p/1q", b"m", b"()V"), None);
        assert!(symbols(b"p/4q", b"m1", b"()V").is_some());
    }
}
