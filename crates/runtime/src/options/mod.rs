//! What a VM is created with.

mod alarms;
mod commands;

use std::path::PathBuf;

use dewar_cache::Key;
use dewar_heap::HeapOptions;
use dewar_x64::CpuFeatures;

pub use alarms::{Alarms, ShellCommands};
pub use commands::{CommandError, CompileCommand, Directive, Report, Reports};

pub struct VmOptions {
    pub jdk_home: PathBuf,
    pub boot_class_path: Vec<PathBuf>,
    /// Each module's name, and the paths that override its classes.
    pub patched_modules: Vec<(Vec<u8>, Vec<PathBuf>)>,
    pub heap: HeapOptions,
    /// The bytes of stack for the Java frames of a thread that asks for no size.
    pub stack_size: usize,
    pub enable_preview: bool,
    pub verification: Verification,
    pub verbose_class: bool,
    pub verbose_gc: bool,
    pub stress_gc: bool,
    pub alarms: Alarms,
    pub finalization: bool,
    pub max_stack_trace_depth: usize,
    /// What a crash report says of the command line.
    pub reported_flags: String,
    pub compiler: CompilerOptions,
    /// `None` leaves the cache alone.
    pub cache: Option<CacheOptions>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheOptions {
    pub max_bytes: u64,
    /// Let all users read what is written.
    pub shared: bool,
    pub log: bool,
    /// Finish writing before the process exits.
    pub wait: bool,
    /// Whether the process is a launcher's, which a writer may be forked from.
    pub may_fork: bool,
    /// The main class, module or jar, with no folder and no arguments.
    pub program: String,
    pub program_key: Key,
    /// The build of the JDK.
    pub identity: Key,
}

impl Default for CacheOptions {
    fn default() -> CacheOptions {
        CacheOptions {
            max_bytes: dewar_cache::DEFAULT_MAX_BYTES,
            shared: false,
            log: false,
            wait: false,
            may_fork: true,
            program: String::new(),
            program_key: Key::default(),
            identity: Key::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verification {
    None,
    /// All but the JDK's own classes.
    #[default]
    Remote,
    All,
}

pub struct CompilerOptions {
    pub cpu: CpuFeatures,
    pub use_optimizer: bool,
    /// `-Xcomp`
    pub optimize_at_first_call: bool,
    pub background: bool,
    pub stress_deopt: bool,
    /// Optimize only running loops, and never a method from its start.
    pub stress_osr: bool,
    pub threshold_scaling: f32,
    /// Once optimized code takes this much, methods stay on the baseline tier.
    pub max_optimized_bytes: usize,
    /// Those that are on for all methods.
    pub reports: Reports,
    /// Where the optimizer's pages find Java sources.
    pub source_path: Vec<PathBuf>,
    pub print_times: bool,
    pub verify_ir: bool,
    pub perf_map: bool,
    pub disabled_passes: Vec<String>,
    pub commands: Vec<CompileCommand>,
    /// Optimize only this many methods.
    pub limit: Option<u32>,
}

impl CompilerOptions {
    /// Whether the user wants to steer or watch the optimizer, which saved code would defeat.
    pub(crate) fn is_customized(&self) -> bool {
        let is_watched = self.verify_ir || Report::DUMPS.iter().any(|&report| self.reports[report]);
        let is_steered = !self.disabled_passes.is_empty() || !self.commands.is_empty() || self.limit.is_some();
        is_watched || is_steered || self.optimize_at_first_call
    }
}
