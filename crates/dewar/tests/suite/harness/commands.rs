//! Commands that start Dewar and the JDK's programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::finished::run;

pub const DEWAR: &str = env!("CARGO_BIN_EXE_dewar");
/// An option for each tier, with which hot code is sure to run in it.
pub const TIERS: [&str; 2] = ["-XX:-UseOptimizer", "-XX:-BackgroundCompilation"];

pub static JDK: LazyLock<PathBuf> = LazyLock::new(|| run(dewar().arg("--jdk-home")).success().trim_end().into());

pub fn dewar() -> Command {
    clean(DEWAR.as_ref())
}

pub fn dewar_with_cache(folder: &Path) -> Command {
    let mut command = dewar();
    command.env("DEWAR_CACHE_DIR", folder);
    command
}

/// One of the JDK's own programs, on HotSpot.
pub fn tool(name: &str) -> Command {
    clean(&JDK.join("bin").join(name))
}

/// A command that the caller's environment does not change, and that finds no cache and leaves none.
pub fn clean(program: &Path) -> Command {
    let mut command = Command::new(program);
    for variable in ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
        command.env_remove(variable);
    }
    command.env("LC_ALL", "C.UTF-8").env("DEWAR_CACHE_DIR", "/dev/null");
    command
}

/// Starts `command` through `wrapper`, which takes a command line as its last arguments.
pub fn wrapped(wrapper: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(wrapper[0]);
    outer.args(&wrapper[1..]).arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    outer.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    outer
}
