//! `cargo xtask bench`: running workloads on Dewar and on HotSpot in turn, and comparing answers and costs.
//!
//! `race`, `contender` and `workload` say what is run. `build` gets a workload ready, `track` runs it, and `report` and
//! `chart` show the results.

mod build;
mod chart;
mod contender;
mod race;
mod report;
mod track;
mod workload;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::process;
use crate::workspace::{jdk_of, project, target_folder, vm_under_test};
use contender::{Contender, Peer, State};
use race::{Mode, Race};
use report::Row;
use track::Track;
use workload::{Kind, Workload};

#[derive(Args)]
pub struct Options {
    mode: Mode,
    /// The workloads to run [default: all that fit the mode]
    names: Vec<String>,
    /// The executable under test [default: a release build]
    #[arg(long)]
    vm: Option<PathBuf>,
    /// An option for it, as in --vm-arg=-Xint
    #[arg(long = "vm-arg")]
    vm_args: Vec<String>,
    /// A folder of workloads [default: benchmarks/programs, or benchmarks/breadth]
    #[arg(long)]
    suite: Option<PathBuf>,
    /// Runs for each contender
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Ratios are to the first of these
    #[arg(long, value_delimiter = ',')]
    peers: Vec<Peer>,
    /// What Dewar's cache holds
    #[arg(long, value_delimiter = ',')]
    states: Vec<State>,
    /// How long a steady-state workload loops
    #[arg(long)]
    seconds: Option<f64>,
    /// Also write the results as JSON
    #[arg(long)]
    json: Option<PathBuf>,
    /// Also draw them as SVG
    #[arg(long)]
    chart: Option<PathBuf>,
}

impl Options {
    fn contenders(&self, workload: &Workload) -> Vec<Contender> {
        use {Peer::*, State::*};
        let (peers, states): (&[Peer], &[State]) = match self.mode {
            Mode::Setup | Mode::Check => (&[], &[First, Warm]),
            Mode::Tools => (&[Hotspot, HotspotAotC1], &[First, Warm]),
            Mode::Pauses => (&[HotspotSerial], &[First]),
            Mode::Breadth if workload.kind == Kind::Tools => (&[Hotspot], &[Warm]),
            Mode::Peak | Mode::Breadth => (&[Hotspot], &[First]),
        };
        let peers = if self.peers.is_empty() { peers } else { &self.peers };
        let states = if self.states.is_empty() { states } else { &self.states };
        let states = states.iter().filter(|state| workload.supports(**state));
        peers.iter().copied().map(Contender::Peer).chain(states.copied().map(Contender::Dewar)).collect()
    }

    fn wants(&self, workload: &Workload) -> bool {
        let fits = match self.mode {
            Mode::Tools => workload.kind == Kind::Tools,
            Mode::Peak | Mode::Pauses => workload.kind == Kind::Peak,
            Mode::Setup | Mode::Check | Mode::Breadth => true,
        };
        fits && (self.names.is_empty() || self.names.contains(&workload.name))
    }

    fn race(&self, suite: PathBuf) -> Result<Race> {
        let vm = vm_under_test(self.vm.as_deref())?;
        let (runs, seconds) = match self.mode {
            Mode::Setup | Mode::Check => (1, 2.0),
            Mode::Tools | Mode::Pauses => (5, 3.0),
            Mode::Peak => (3, 5.0),
            Mode::Breadth => (1, 2.0),
        };
        let builds = target_folder().join("bench");
        std::fs::create_dir_all(&builds)?;
        Ok(Race {
            mode: self.mode,
            suite,
            jdk: jdk_of(&vm)?,
            vm,
            vm_args: self.vm_args.clone(),
            runs: self.runs.unwrap_or(runs),
            seconds: self.seconds.unwrap_or(seconds),
            scratch: tempfile::tempdir_in(&builds)?,
            builds,
        })
    }
}

pub fn run(options: Options) -> Result<()> {
    let usual = if options.mode == Mode::Breadth { "benchmarks/breadth" } else { "benchmarks/programs" };
    let suite = options.suite.clone().unwrap_or(project().join(usual)).canonicalize()?;
    let mut workloads = workload::read_suite(&suite)?;
    workloads.retain(|workload| options.wants(workload));
    for name in &options.names {
        ensure!(workloads.iter().any(|workload| &workload.name == name), "this mode has no workload named {name}");
    }
    if options.mode == Mode::Setup {
        return build::install_packages(&workloads);
    }
    let race = options.race(suite)?;
    process::adopt_orphans();

    if options.states.contains(&State::Shared) {
        workloads.iter().try_for_each(|workload| Track::new(&race, workload)?.add_to_shared_cache())?;
    }
    let (mut rows, mut failures) = (Vec::new(), 0);
    for workload in &workloads {
        match Track::new(&race, workload).and_then(|mut track| track.race(&options.contenders(workload))) {
            Ok(results) => {
                let row = Row { workload: workload.name.clone(), size: workload.size, results };
                report::print_row(options.mode, &row, rows.last());
                rows.push(row);
            }
            Err(error) => {
                println!("{} FAILED: {error:#}", workload.name);
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} of {} workloads failed", workloads.len());
    report::print_summary(options.mode, &rows);
    if let Some(file) = &options.json {
        std::fs::write(file, serde_json::to_string_pretty(&rows)?)?;
    }
    if let Some(file) = &options.chart {
        svg::save(file, &chart::draw(&rows))?;
    }
    Ok(())
}
