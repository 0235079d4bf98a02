//! The command line, `@argfiles` and the environment variables that hold options.
//!
//! An input is a list of pieces between zero bytes: an argument file, `JDK_JAVA_OPTIONS`, and the arguments. In
//! each, `%` stands for that file's path, which is also put after every `@`.

use std::ffi::OsString;
use std::hint::black_box;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::Target;

/// Options are accepted, or refused with a message.
pub const OPTIONS: Target = Target { seeds, run };

/// Each option that the manual shows, in each place where it can be given.
fn seeds(_: &Path) -> Vec<Vec<u8>> {
    let quoted = include_str!("../../../docs/options.md").split('`').filter(|text| text.starts_with('-'));
    let places = |option: &str| {
        let option = option.replace("<size>", "64m").replace("<n>", "2").replace("<file>", "%");
        let typed = option.replace(' ', "\0");
        [format!("\0\0{typed}\0Main"), format!("\0'-Da=b c' {option}\0Main"), format!("{option} \"a\\\r\n b\" #\0\0@")]
    };
    quoted.flat_map(places).map(String::into_bytes).collect()
}

fn run(input: &[u8]) -> bool {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().as_os_str().as_bytes();
    let expand = |byte: &u8| match byte {
        b'%' => path.to_vec(),
        b'@' => [b"@", path].concat(),
        _ => vec![*byte],
    };
    let input: Vec<u8> = input.iter().flat_map(expand).collect();
    let mut pieces = input.split(|&byte| byte == 0).map(Vec::from);
    file.write_all(&pieces.next().unwrap_or_default()).unwrap();
    let variable = pieces.next().map(OsString::from_vec);
    let environment = |name: &str| variable.clone().filter(|_| name == "JDK_JAVA_OPTIONS");
    let parsed = dewar_launcher::options::parse(pieces.collect(), &environment, &mut |line| _ = black_box(line));
    parsed.inspect_err(|error| assert!(!error.to_string().is_empty())).is_ok()
}
