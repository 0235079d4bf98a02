//! `dewar --hotspot`: becomes the JDK's own `java`, with Dewar's optimizer as its JVMCI compiler.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use dewar_cache::Key;

use crate::discovery::Jdk;
use crate::error::Error;
use crate::home::Libraries;

pub const OPTION: &str = "--hotspot";

macro_rules! shim_files {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../jvmci/java/", $path)))),*] };
}

/// The shim is compiled by the JDK that it is to run in, so that building Dewar takes no JDK.
const SHIM: [(&str, &str); 6] = shim_files![
    "META-INF/services/jdk.vm.ci.services.JVMCIServiceLocator",
    "dewar/jvmci/Compiler.java",
    "dewar/jvmci/Installer.java",
    "dewar/jvmci/Locator.java",
    "dewar/jvmci/Queries.java",
    "dewar/jvmci/Settings.java"
];
const JAVAC_OPTIONS: &str = include_str!("../../jvmci/java/javac-options");
const JAVA_OPTIONS: &str = include_str!("../../jvmci/java/java-options");

/// Returns only if HotSpot could not be started.
pub fn exec(jdk: &Jdk, executable: &Path, arguments: impl Iterator<Item = OsString>) -> Error {
    let java = jdk.home.join("bin/java");
    let start = |options| {
        let error = Command::new(&java).args(JAVA_OPTIONS.lines()).args(options).args(arguments).exec();
        format!("cannot start {}: {error}", java.display())
    };
    Error::HotSpot(paths(jdk, executable).map_or_else(|problem| problem, start))
}

/// The options that say where the library and the shim are.
fn paths(jdk: &Jdk, executable: &Path) -> Result<[OsString; 2], String> {
    let release = fs::read_to_string(jdk.home.join("release")).unwrap_or_default();
    let modules = release.lines().find_map(|line| line.strip_prefix("MODULES=")).unwrap_or_default();
    for (module, what) in [("jdk.internal.vm.ci", "JVMCI"), ("jdk.compiler", "javac")] {
        if !modules.trim_matches('"').split(' ').any(|name| name == module) {
            return Err(format!("the JDK in {} has no {what} (the module {module})", jdk.home.display()));
        }
    }
    let library = Libraries::of(executable).plug_in;
    if !library.is_file() {
        return Err(format!(
            "{} is missing. cargo install leaves it out: in Dewar's sources, run cargo build --release, and copy \
             target/release/libdewar_jvmci.so there.",
            library.display()
        ));
    }
    let sources = SHIM.iter().map(|file| file.1).chain([JAVAC_OPTIONS, &release]);
    let key = sources.fold(Key::of(OPTION.as_bytes()), |key, text| key.with(text.as_bytes()));
    let shim = dewar_cache::unpacked(key, |folder| compile_shim(jdk, folder))
        .map_err(|error| format!("cannot compile the JVMCI shim: {error}"))?;
    for (path, separator) in [(&library, '='), (&shim, ':')] {
        if path.to_string_lossy().contains(separator) {
            return Err(format!("HotSpot cannot be given a path with '{separator}' in it: {}", path.display()));
        }
    }
    let option = |name, path: PathBuf| [OsString::from(name), path.into()].into_iter().collect();
    Ok([option("-agentpath:", library), option("-Xbootclasspath/a:", shim)])
}

fn compile_shim(jdk: &Jdk, folder: &Path) -> io::Result<()> {
    for (name, text) in SHIM {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    let mut javac = Command::new(jdk.home.join("bin/javac"));
    // These are meant for the user's program.
    for variable in ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVAC_OPTIONS", "_JAVA_OPTIONS"] {
        javac.env_remove(variable);
    }
    let sources = SHIM.iter().map(|file| file.0).filter(|name| name.ends_with(".java"));
    let output = javac.current_dir(folder).stdin(Stdio::null()).args(JAVAC_OPTIONS.lines()).args(sources).output()?;
    if output.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&output.stderr))) }
}
