//! Real programs, run under a home from `--make-home` and compared with HotSpot.
//!
//! They need the Debian packages in `tests/outside/packages.txt`, so each test is ignored until `scripts/outside` asks.

mod agents;
mod build_tools;
mod native_code;
mod services;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::harness::{JDK, clean, dewar, run};

const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside");

/// A working folder, with a `JAVA_HOME` and a cache of its own.
pub struct Desk {
    folder: tempfile::TempDir,
    java_home: PathBuf,
}

impl Desk {
    /// Starts with a copy of the folder `inputs` in `tests/outside`.
    pub fn on_hotspot(inputs: &str) -> Desk {
        let desk = Desk { folder: tempfile::tempdir().unwrap(), java_home: JDK.clone() };
        run(Command::new("cp").arg("-r").arg(Path::new(INPUTS).join(inputs)).arg(desk.path(""))).success();
        desk
    }

    pub fn on_dewar(inputs: &str) -> Desk {
        let mut desk = Desk::on_hotspot(inputs);
        desk.java_home = desk.folder.path().join("home");
        run(dewar().arg("--make-home").arg(&desk.java_home)).success();
        desk
    }

    /// A file in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("work").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    /// A command whose words are separated by spaces. The home's `java` and `javac` come first on its `PATH`.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = clean(words.next().unwrap().as_ref());
        let path = format!("{}/bin:{}", self.java_home.display(), env::var("PATH").unwrap());
        command.args(words).current_dir(self.path("")).env("JAVA_HOME", &self.java_home).env("PATH", path);
        command.env("DEWAR_CACHE_DIR", self.folder.path().join("cache"));
        command
    }

    /// What a command that must succeed printed.
    #[track_caller]
    pub fn output(&self, line: &str) -> String {
        run(&mut self.command(line)).success().into()
    }
}

/// Does the same work at a desk of each kind, and returns the result that they must agree on.
#[track_caller]
pub fn same_as_hotspot(inputs: &str, work: impl Fn(&Desk) -> String + Sync) -> String {
    let (found, expected) = std::thread::scope(|scope| {
        let on_hotspot = scope.spawn(|| work(&Desk::on_hotspot(inputs)));
        (work(&Desk::on_dewar(inputs)), on_hotspot.join().expect("the work fails on HotSpot"))
    });
    assert_eq!(found, expected, "Dewar is on the left, and HotSpot on the right");
    expected
}

/// A class path of Debian's jars, named without `.jar` and separated by spaces.
pub fn jars(names: &str) -> String {
    names.split(' ').map(|name| format!("/usr/share/java/{name}.jar")).collect::<Vec<_>>().join(":")
}
