//! The files that `-XX:VMOptionsFile` and `-XX:Flags` name.

use std::ffi::OsString;

use crate::arguments::{read_file, read_text, split_variable};
use crate::error::Result;

/// Short options that stand for flags.
const SPELLINGS: [(&[u8], &[u8]); 3] =
    [(b"-Xmx", b"MaxHeapSize"), (b"-Xms", b"InitialHeapSize"), (b"-Xss", b"ThreadStackSize")];

/// A file may name only one of a later kind, so none can come to name itself.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum OptionFile {
    /// VM options, written as in `JAVA_TOOL_OPTIONS`. They take the place of the option that names the file.
    Options,
    /// Flags without their `-XX:`. Any other mention of a flag overrides the file, even an earlier one.
    Flags,
}

impl OptionFile {
    pub const FLAG_NAMES: [&str; 2] = ["VMOptionsFile", "Flags"];

    /// The kind and path of the file that `option` names, if it names one.
    pub fn named_by(option: &[u8]) -> Option<(OptionFile, &[u8])> {
        let flag = option.strip_prefix(b"-XX:")?;
        let mut kinds = [OptionFile::Options, OptionFile::Flags].into_iter().zip(Self::FLAG_NAMES);
        kinds.find_map(|(kind, name)| Some((kind, flag.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?)))
    }

    /// The options to apply, after those that came `earlier`.
    pub fn read(self, path: &[u8], earlier: &[OsString]) -> Result<Vec<Vec<u8>>> {
        match self {
            OptionFile::Options => split_variable("-XX:VMOptionsFile", &read_text(path)?),
            OptionFile::Flags => {
                let is_new = |flag: &Vec<u8>| {
                    !earlier.iter().any(|other| flag_name(other.as_encoded_bytes()) == flag_name(flag))
                };
                Ok(read_file(path)?.iter().map(|flag| [b"-XX:", &flag[..]].concat()).filter(is_new).collect())
            }
        }
    }
}

fn flag_name(option: &[u8]) -> Option<&[u8]> {
    match option.strip_prefix(b"-XX:") {
        Some([b'+' | b'-', name @ ..]) => Some(name),
        Some(flag) => flag.split(|&byte| byte == b'=').next(),
        None => SPELLINGS.iter().find(|(short, _)| option.starts_with(short)).map(|(_, name)| *name),
    }
}
