//! What a race measures, and the settings of all its runs.

use std::path::PathBuf;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    /// Install the Debian packages that the workloads need
    Setup,
    /// Compare exit statuses, output and files with HotSpot's
    Check,
    /// Time whole runs of tools
    Tools,
    /// Time one iteration at steady state
    Peak,
    /// Find the collector's longest pause
    Pauses,
    /// Time each feature of the VM, at two sizes
    Breadth,
}

/// What the runs of all workloads share.
pub struct Race {
    pub mode: Mode,
    pub suite: PathBuf,
    pub jdk: PathBuf,
    pub vm: PathBuf,
    pub vm_args: Vec<String>,
    pub runs: u32,
    pub seconds: f64,
    /// Holds built workloads from one race to the next.
    pub builds: PathBuf,
    pub scratch: tempfile::TempDir,
}
