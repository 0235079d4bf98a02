//! The project's own commands, run as `cargo xtask`.

mod bench;
mod dist;
mod process;
mod projects;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Race Dewar against HotSpot. See benchmarks/README.md.
    Bench(Box<bench::Options>),
    /// Make the release archive, and try it out.
    Dist,
    /// Run Maven, Gradle, Spark and web servers under a made home, beside HotSpot. See docs/testing.md.
    Projects(projects::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(options) => bench::run(*options),
        Task::Dist => dist::run(),
        Task::Projects(options) => projects::run(options),
    }
}

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in crates/")
}

fn target_folder() -> PathBuf {
    project().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Returns the folder that holds the executable and its libraries.
fn build_release() -> Result<PathBuf> {
    // The project's own tools take as long again to link.
    let status = Command::new(env!("CARGO"))
        .args(["build", "--release", "--lib", "--bin=dewar"])
        .current_dir(project())
        .status()?;
    ensure!(status.success(), "the release build failed");
    Ok(target_folder().join("release"))
}

/// Runs a command that must succeed.
fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
