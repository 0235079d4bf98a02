//! `cargo xtask projects`: builds and servers under a home from `--make-home`, beside the same under the JDK.
//!
//! The inputs are those of the suite's `outside::` tests. This is the part that takes too long for them, or is timed.

mod builds;
mod servers;
mod trial;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::process::{self, output_of};
use crate::workspace::{jdk_of, target_folder, vm_under_test};
use trial::Trial;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Step {
    /// Install Gradle, Groovy and Spark, and compare their output and Scala's with HotSpot's
    Large,
    /// Time a Maven build of three modules
    Maven,
    /// Time each server's first answer
    Start,
    /// Count each server's requests a second
    Rates,
    /// Keep each server under load, and watch for errors and growth
    Soak,
}

#[derive(Args)]
pub struct Options {
    /// [default: all]
    steps: Vec<Step>,
    /// Keep to these programs, such as gradle or jetty
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// The executable under test [default: a release build]
    #[arg(long)]
    vm: Option<PathBuf>,
    /// Seconds of load before rates are counted
    #[arg(long, default_value_t = 30)]
    warm_up: u32,
    /// Seconds of load for each of three counts
    #[arg(long, default_value_t = 3)]
    seconds: u32,
}

pub fn run(options: Options) -> Result<()> {
    let vm = vm_under_test(options.vm.as_deref())?;
    let installed = target_folder().join("projects");
    std::fs::create_dir_all(&installed)?;
    let home = tempfile::tempdir_in(&installed)?;
    output_of(Command::new(&vm).arg("--make-home").arg(home.path()))?;
    let trial = Trial {
        only: options.only,
        warm_up_seconds: options.warm_up,
        counted_seconds: options.seconds,
        homes: [jdk_of(&vm)?, home.path().canonicalize()?],
        installed,
    };
    process::adopt_orphans();

    trial::print_headings();
    let chosen = &options.steps;
    for step in if chosen.is_empty() { Step::value_variants() } else { chosen } {
        let mut servers = ["jetty", "tomcat"].into_iter().filter(|name| trial.wants(name));
        match step {
            Step::Large => builds::compare_large(&trial),
            Step::Maven if trial.wants("maven") => builds::time_maven(&trial),
            Step::Maven => Ok(()),
            Step::Start => servers.try_for_each(|name| servers::time_start(&trial, name)),
            Step::Rates => servers.try_for_each(|name| servers::count_rates(&trial, name)),
            Step::Soak => servers.try_for_each(|name| servers::soak(&trial, name)),
        }?;
    }
    Ok(())
}
