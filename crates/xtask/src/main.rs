//! The project's own commands, run as `cargo xtask`.
//!
//! `bench`, `dist` and `projects` are the commands. They rest on `workspace`, `process` and `figures`, in that order.

mod bench;
mod dist;
mod figures;
mod process;
mod projects;
mod workspace;

use anyhow::Result;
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
