//! The files that `-XX:VMOptionsFile` and `-XX:Flags` name.

use super::table::Role;
use super::{apply, find};
use crate::arguments::{Arguments, read_file, read_text, split_variable};
use crate::error::{Error, Refusal, Result, text};
use crate::settings::{Outcome, Settings};

pub const OPTIONS_FILE: &[u8] = b"-XX:VMOptionsFile=";

/// Short options that stand for flags.
const SPELLINGS: [(&[u8], &[u8]); 3] =
    [(b"-Xmx", b"MaxHeapSize"), (b"-Xms", b"InitialHeapSize"), (b"-Xss", b"ThreadStackSize")];

/// The file holds VM options, written as in `JAVA_TOOL_OPTIONS`. They take the place of the option that names it.
pub fn read_options(settings: &mut Settings, path: &[u8]) -> Outcome {
    let options = read_text(path).and_then(|text| split_variable("-XX:VMOptionsFile", &text));
    apply_all(settings, options, &[OPTIONS_FILE])
}

/// The file holds flags without their `-XX:`. Any other mention of a flag overrides it, even an earlier one.
pub fn read_flags(settings: &mut Settings, path: &[u8]) -> Outcome {
    let earlier = &settings.config.vm_arguments;
    let is_new = |flag: &Vec<u8>| !earlier.iter().any(|other| flag_name(other.as_encoded_bytes()) == flag_name(flag));
    let flags =
        read_file(path).map(|flags| flags.iter().map(|flag| [b"-XX:", &flag[..]].concat()).filter(is_new).collect());
    apply_all(settings, flags, &[OPTIONS_FILE, b"-XX:Flags="])
}

fn flag_name(option: &[u8]) -> Option<&[u8]> {
    match option.strip_prefix(b"-XX:") {
        Some([b'+' | b'-', name @ ..]) => Some(name),
        Some(flag) => flag.split(|&byte| byte == b'=').next(),
        None => SPELLINGS.iter().find(|(short, _)| option.starts_with(short)).map(|(_, name)| *name),
    }
}

/// `nesting` are the options by which the file could come to name itself.
fn apply_all(settings: &mut Settings, options: Result<Vec<Vec<u8>>>, nesting: &[&[u8]]) -> Outcome {
    let apply_one = |option: &Vec<u8>| match find(option)? {
        (spec, value @ Some(_)) if spec.role == Role::Vm && !nesting.iter().any(|name| option.starts_with(name)) => {
            apply(settings, spec, option, value, &mut Arguments::new(Vec::new()))
        }
        _ => Err(Error::NotInFile(text(option))),
    };
    options
        .and_then(|options| options.iter().try_for_each(apply_one))
        .map_err(|error| Refusal::InFile(error.to_string()))
}
