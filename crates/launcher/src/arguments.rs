//! Where arguments come from: the command line, `@argfiles` and environment variables.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::vec;

use crate::error::{Error, Result, text};

/// A list of arguments whose `@argfiles` are read as the parser reaches them, so that an `@` among the program's own
/// arguments stays as it is.
pub struct Arguments {
    typed: vec::IntoIter<Vec<u8>>,
    /// What is left of the last file. Files do not nest.
    from_file: vec::IntoIter<Vec<u8>>,
    pub read_files: bool,
}

impl Arguments {
    pub fn new(typed: Vec<Vec<u8>>) -> Arguments {
        Arguments { typed: typed.into_iter(), from_file: vec::IntoIter::default(), read_files: true }
    }

    pub fn take(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            if let Some(argument) = self.from_file.next() {
                return Ok(Some(argument));
            }
            let Some(argument) = self.typed.next() else { return Ok(None) };
            match argument.strip_prefix(b"@").filter(|_| self.read_files) {
                Some(escaped @ [b'@', ..]) => return Ok(Some(escaped.to_vec())),
                Some(path @ [_, ..]) => self.from_file = read_file(path)?.into_iter(),
                _ => return Ok(Some(argument)),
            }
        }
    }

    pub fn rest(self) -> impl Iterator<Item = Vec<u8>> {
        self.from_file.chain(self.typed)
    }
}

pub fn read_file(path: &[u8]) -> Result<Vec<Vec<u8>>> {
    Ok(split_file(&read_text(path)?))
}

pub fn read_text(path: &[u8]) -> Result<Vec<u8>> {
    let bytes = fs::read(OsStr::from_bytes(path)).map_err(|error| Error::UnreadableArgumentFile(text(path), error))?;
    if bytes.contains(&0) {
        return Err(Error::BinaryArgumentFile(text(path)));
    }
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

/// Splits an argument file by the rules in `java`'s manual.
fn split_file(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut arguments = Vec::new();
    let mut current: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = bytes.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            // The end of a line also closes a quote.
            (b'\n' | b'\r', _) | (b' ' | b'\t' | b'\x0c', None) => {
                quote = None;
                arguments.extend(current.take());
            }
            (b'#', None) => {
                // As in `java`, a comment takes with it the word that it touches.
                current = None;
                while bytes.next_if(|byte| !matches!(byte, b'\n' | b'\r')).is_some() {}
            }
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                current.get_or_insert_default();
            }
            (_, Some(open)) if byte == open => quote = None,
            (b'\\', Some(_)) => match bytes.next() {
                Some(b'\n' | b'\r') => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                escaped => current.get_or_insert_default().extend(escaped.map(unescape)),
            },
            _ => current.get_or_insert_default().push(byte),
        }
    }
    arguments.extend(current);
    arguments
}

fn unescape(byte: u8) -> u8 {
    match byte {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'f' => b'\x0c',
        other => other,
    }
}

/// Splits the value of a variable such as `JDK_JAVA_OPTIONS`, which has quotes but no escapes or comments.
pub fn split_variable(name: &'static str, value: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut arguments = Vec::new();
    let mut current: Option<Vec<u8>> = None;
    let mut rest = value;
    while let Some((&byte, tail)) = rest.split_first() {
        rest = tail;
        if byte.is_ascii_whitespace() {
            arguments.extend(current.take());
        } else if matches!(byte, b'"' | b'\'') {
            let (quoted, tail) = split_once(rest, byte).ok_or(Error::UnmatchedQuote(name))?;
            current.get_or_insert_default().extend_from_slice(quoted);
            rest = tail;
        } else {
            current.get_or_insert_default().push(byte);
        }
    }
    arguments.extend(current);
    Ok(arguments)
}

/// What comes before and after the first `separator`.
pub fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let index = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..index], &bytes[index + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(file: &str) -> Vec<String> {
        split_file(file.as_bytes()).iter().map(|argument| text(argument)).collect()
    }

    #[test]
    fn quotes_group_words_and_hold_escapes() {
        assert_eq!(split(r#"a\b "a\tb\\c\qd" x' "'y "" '#'"#), ["a\\b", "a\tb\\cqd", "x \"y", "", "#"]);
    }

    #[test]
    fn comments_run_to_the_end_of_the_line() {
        assert_eq!(split("# one\na # two \"\nb#c d\ne"), ["a", "e"]);
    }

    #[test]
    fn every_line_ending_works() {
        for ending in ["\n", "\r\n", "\r"] {
            let file = "-a # note|\"one \\|    two\"|\"open|last|".replace('|', ending);
            assert_eq!(split(&file), ["-a", "one two", "open", "last"], "{ending:?}");
        }
    }

    #[test]
    fn a_file_may_end_anywhere() {
        assert_eq!(split("\"a\\"), ["a"]);
        assert_eq!(split(" \n"), [""; 0]);
    }

    #[test]
    fn variables_have_quotes_but_no_escapes() {
        let arguments = split_variable("V", br#" -Da="b c"d  '\n' # "#).unwrap();
        assert_eq!(arguments, [&b"-Da=b cd"[..], b"\\n", b"#"]);
        assert!(matches!(split_variable("V", b"\"a"), Err(Error::UnmatchedQuote("V"))));
    }
}
