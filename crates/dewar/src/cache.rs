//! The launcher's part in the cache: naming the JDK and the program, and the `--cache` commands.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use dewar_cache::{Key, Section, Status};
use dewar_jdk::config::{Action, LaunchMode};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Status,
    Clear,
}

/// Tells builds of the JDK apart without reading the whole class library, and by nothing that differs between
/// containers of one image: not the inode, the path, or the fractions of a second that layers drop.
pub fn identify_jdk(home: &Path) -> io::Result<Key> {
    let mut modules = File::open(home.join("lib/modules"))?;
    let metadata = modules.metadata()?;
    let mut start = [0; 4096];
    modules.read_exact(&mut start)?;
    let release = Key::of(&fs::read(home.join("release"))?);
    Ok(release.with(&start).with(&metadata.size().to_le_bytes()).with(&metadata.mtime().to_le_bytes()))
}

/// The main class, module or jar, without the folder, which may be private or differ from run to run.
pub fn name_program(action: &Action) -> String {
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
