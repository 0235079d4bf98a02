//! Where the programs run, once under each VM, and the table that compares them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::output_of;
use crate::workspace::project;

/// What all steps share.
pub struct Trial {
    /// The programs to keep to, or none for all.
    pub only: Vec<String>,
    pub warm_up_seconds: u32,
    pub counted_seconds: u32,
    /// HotSpot's, then Dewar's.
    pub homes: [PathBuf; 2],
    /// Holds installed programs from one trial to the next.
    pub installed: PathBuf,
}

/// A copy of a folder of inputs, with a `JAVA_HOME` and an empty cache.
pub struct Desk<'a> {
    pub folder: tempfile::TempDir,
    java_home: &'a Path,
}

impl Trial {
    pub fn wants(&self, program: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name == program)
    }

    /// HotSpot's, then Dewar's.
    pub fn desks(&self, inputs: &str) -> Result<[Desk<'_>; 2]> {
        let desk = |java_home| -> Result<Desk<'_>> {
            let folder = tempfile::tempdir_in(&self.installed)?;
            let inputs = project().join("crates/dewar/tests/outside").join(inputs);
            output_of(Command::new("cp").arg("-rT").arg(inputs).arg(folder.path()))?;
            Ok(Desk { folder, java_home })
        };
        Ok([desk(&self.homes[0])?, desk(&self.homes[1])?])
    }
}

impl Desk<'_> {
    /// A command whose words are separated by spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or_default());
        let path = format!("{}/bin:{}", self.java_home.display(), env::var("PATH").unwrap_or_default());
        command.args(words).current_dir(&self.folder).env("JAVA_HOME", self.java_home).env("PATH", path);
        command.env("DEWAR_CACHE_DIR", self.folder.path().join("cache"));
        command
    }
}

pub fn print_headings() {
    println!("{:<44} {:>9} {:>9} {:>6}", "", "HotSpot", "Dewar", "Ratio");
}

pub fn print_row(what: &str, [hotspot, dewar]: [f64; 2]) {
    println!("{what:<44} {hotspot:>9.0} {dewar:>9.0} {:>6.2}", dewar / hotspot);
}
