//! The launcher's part in the cache: naming the JDK and the program, and the `--cache` commands.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use dewar_cache::{Key, Section, Status};
use dewar_jdk::config::{Action, LaunchMode};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Status,
    Clear,
}

/// Tells JDKs apart by nothing that differs between containers of one image. The cache itself notices a change to the
/// class library that keeps its size and time.
pub(crate) fn identify_jdk(home: &Path) -> io::Result<Key> {
    let modules = fs::metadata(home.join("lib/modules"))?;
    let release = Key::of(&fs::read(home.join("release"))?).with(home.as_os_str().as_bytes());
    // Layers drop the fractions of a second.
    Ok(release.with(&modules.size().to_le_bytes()).with(&modules.mtime().to_le_bytes()))
}

/// The main class, module or jar, without the folder, which may be private or differ from run to run.
pub(crate) fn name_program(action: &Action) -> String {
    match action {
        Action::Run { mode: LaunchMode::Jar, what } => {
            Path::new(what).file_name().unwrap_or(what).display().to_string()
        }
        Action::Run { mode: LaunchMode::Source, .. } => "(source files)".into(),
        Action::Run { what, .. } => what.display().to_string(),
        _ => "(no program)".into(),
    }
}

/// Gives what to print.
pub fn run(command: Command) -> Result<String> {
    let report = match command {
        Command::Status => dewar_cache::status(None).map(|status| describe(&status)),
        Command::Clear => dewar_cache::clear(None)
            .map(|(folder, bytes)| format!("Removed {} from {}\n", megabytes(bytes), folder.display())),
    };
    report.map_err(Error::Cache)
}

fn describe(status: &Status) -> String {
    let folder = status.directory.display();
    if status.sections.is_empty() {
        return format!("The cache in {folder} is empty.\n");
    }
    let sections: String = status.sections.iter().map(describe_section).collect();
    format!("The cache in {folder} holds {}.\n{sections}", megabytes(status.bytes))
}

fn describe_section(section: &Section) -> String {
    let last_use = match section.last_use.elapsed().unwrap_or_default().as_secs() / 3600 {
        0 => "in the last hour".into(),
        1 => "an hour ago".into(),
        hours @ 2..48 => format!("{hours} hours ago"),
        hours => format!("{} days ago", hours / 24),
    };
    let programs: String = section.programs.iter().map(|program| format!("  {program}\n")).collect();
    let (size, entries) = (megabytes(section.bytes), section.entries);
    format!("\nFor one build of Dewar and one JDK, used {last_use}: {size} in {entries} entries, from\n{programs}")
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / f64::from(1 << 20))
}
