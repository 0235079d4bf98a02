//! A small program, for trying options on.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::built::classes;
use super::commands::{dewar, tool};
use super::finished::{Finished, run};
use super::folder::Folder;

/// A working folder that holds `classes/Echo.class` and `classes/Facts.class`.
pub struct Project(Folder);

impl Project {
    pub fn new() -> Project {
        let project = Project(Folder::new());
        for class in ["Echo.class", "Facts.class"] {
            project.write(&format!("classes/{class}"), fs::read(classes().join(class)).unwrap());
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Project {
        self.0.write(name, content);
        self
    }

    /// Packs the classes.
    pub fn jar(&self, name: &str, manifest: &str) -> &Project {
        self.write("manifest", manifest);
        run(tool("jar").current_dir(&self.0).args(["cfm", name, "manifest", "-C", "classes", "."])).success();
        self
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = dewar();
        command.current_dir(&self.0).args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Finished {
        run(&mut self.command(line))
    }

    pub fn number(&self, line: &str) -> u64 {
        self.run(line).success().trim().parse().unwrap()
    }
}
