//! `cargo xtask projects`: builds and servers under a home from `--make-home`, beside the same under the JDK.
//!
//! The inputs are those of the suite's `outside::` tests. This is the part that takes too long for them, or is timed.

mod builds;
mod servers;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::{build_release, output_of, process, project, target_folder};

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

/// What all steps share.
struct Trial {
    options: Options,
    /// HotSpot's, then Dewar's.
    homes: [PathBuf; 2],
    /// Holds installed programs from one trial to the next.
    installed: PathBuf,
}

/// A copy of a folder of inputs, with a `JAVA_HOME` and an empty cache.
struct Desk<'a> {
    folder: tempfile::TempDir,
    java_home: &'a Path,
}

impl Trial {
    fn wants(&self, program: &str) -> bool {
        self.options.only.is_empty() || self.options.only.iter().any(|name| name == program)
    }

    /// HotSpot's, then Dewar's.
    fn desks(&self, inputs: &str) -> Result<[Desk<'_>; 2]> {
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
    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or_default());
        let path = format!("{}/bin:{}", self.java_home.display(), env::var("PATH").unwrap_or_default());
        command.args(words).current_dir(&self.folder).env("JAVA_HOME", self.java_home).env("PATH", path);
        command.env("DEWAR_CACHE_DIR", self.folder.path().join("cache"));
        command
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn print_row(what: &str, [hotspot, dewar]: [f64; 2]) {
    println!("{what:<44} {hotspot:>9.0} {dewar:>9.0} {:>6.2}", dewar / hotspot);
}

pub fn run(options: Options) -> Result<()> {
    let vm = match &options.vm {
        Some(vm) => vm.clone(),
        None => build_release()?.join("dewar"),
    };
    let installed = target_folder().join("projects");
    std::fs::create_dir_all(&installed)?;
    let home = tempfile::tempdir_in(&installed)?;
    output_of(Command::new(&vm).arg("--make-home").arg(home.path()))?;
    let jdk = output_of(Command::new(&vm).arg("--jdk-home"))?.trim_end_matches('\n').into();
    let trial = Trial { options, homes: [jdk, home.path().canonicalize()?], installed };
    process::adopt_orphans();

    println!("{:<44} {:>9} {:>9} {:>6}", "", "HotSpot", "Dewar", "Ratio");
    let chosen = &trial.options.steps;
    for step in if chosen.is_empty() { Step::value_variants() } else { chosen } {
        let mut servers = ["jetty", "tomcat"].into_iter().filter(|name| trial.wants(name));
        match step {
            Step::Large => builds::compare_large(&trial),
            Step::Maven => builds::time_maven(&trial),
            Step::Start => servers.try_for_each(|name| servers::time_start(&trial, name)),
            Step::Rates => servers.try_for_each(|name| servers::count_rates(&trial, name)),
            Step::Soak => servers.try_for_each(|name| servers::soak(&trial, name)),
        }?;
    }
    Ok(())
}
