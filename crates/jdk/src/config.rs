//! What the launcher hands to the VM: the command line, parsed and checked.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::PathBuf;

pub use dewar_runtime::{
    Alarms, CacheOptions, CommandError, CompileCommand, Directive, Report, Reports, ShellCommands, Verification,
    optional_passes,
};
pub use dewar_x64::FloatUnit;

/// Bytes and `OsString`s are in the platform's encoding, as typed; `LauncherHelper.makePlatformString` decodes them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// The JDK 25 to run on, with links resolved.
    pub jdk_home: PathBuf,
    /// All that `JVM_GetProperties` returns, as (key, value), in order and with no key twice.
    pub properties: Vec<(Vec<u8>, Vec<u8>)>,
    /// What `RuntimeMXBean.getInputArguments` returns.
    pub vm_arguments: Vec<OsString>,
    /// `-XshowSettings…` as typed, for `LauncherHelper.showSettings`. It comes first.
    pub show_settings: Option<OsString>,
    /// Call `LauncherHelper.showResolvedModules` next.
    pub show_resolved_modules: bool,
    /// Call `VersionProps.print` before the action.
    pub show_version: Option<Stream>,
    pub action: Action,
    /// Load the main class, but do not call `main`.
    pub dry_run: bool,
    /// What `main` receives. In source mode the first is the source file.
    pub program_arguments: Vec<OsString>,
    /// In bytes. `None` leaves the size to the VM.
    pub max_heap: Option<usize>,
    pub initial_heap: Option<usize>,
    pub stack_size: Option<usize>,
    /// The share of memory that the heap may take when `max_heap` is `None`.
    pub max_ram_percentage: Option<f64>,
    /// The share where that would come to very little.
    pub min_ram_percentage: Option<f64>,
    /// Stands for the size of memory, of which the heap takes its share.
    pub max_ram: Option<usize>,
    pub assertions: Assertions,
    pub enable_preview: bool,
    pub boot_class_path_append: Vec<PathBuf>,
    /// Each patched module's name, with its folders and jars.
    pub patch_modules: Vec<(Vec<u8>, Vec<PathBuf>)>,
    /// What follows each `-javaagent:`.
    pub agents: Vec<Vec<u8>>,
    pub verification: Verification,
    pub verbose_class: bool,
    pub verbose_gc: bool,
    pub alarms: Alarms,
    pub cache: CacheOptions,
    pub flags: Flags,
}

impl Config {
    pub fn property(&self, name: &str) -> Option<&[u8]> {
        self.properties.iter().find(|(key, _)| key == name.as_bytes()).map(|(_, value)| &value[..])
    }

    /// For reports: empty if it is not set.
    pub(crate) fn property_text(&self, name: &str) -> Cow<'_, str> {
        String::from_utf8_lossy(self.property(name).unwrap_or_default())
    }

    /// As tools show them.
    pub(crate) fn joined_vm_arguments(&self) -> OsString {
        self.vm_arguments.join(" ".as_ref())
    }
}

/// What to do once the VM has booted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// Pass `mode` and `what` to `LauncherHelper.checkAndLoadMain`, and call `main`.
    Run { mode: LaunchMode, what: OsString },
    /// `LauncherHelper.listModules`.
    ListModules,
    /// `LauncherHelper.describeModule`.
    DescribeModule(OsString),
    /// Exit with status 0: the work was in booting (`--validate-modules`) or in printing (`--version`).
    #[default]
    Exit,
}

/// The values are `LauncherHelper`'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum LaunchMode {
    Class = 1,
    Jar = 2,
    Module = 3,
    Source = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The `-ea` family. Names have dots, and are listed in the order typed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    pub user_default: bool,
    /// The default for the boot loader's classes.
    pub system_default: bool,
    pub classes: Vec<(String, bool)>,
    /// The unnamed package is the empty string.
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Whether assertions are on for `class` (`com.example.Main`). The most specific switch wins, and then the last.
    pub fn enabled(&self, class: &str, in_boot_loader: bool) -> bool {
        let last = |switches: &[(String, bool)], name: &str| {
            switches.iter().rev().find(|(candidate, _)| candidate == name).map(|&(_, enabled)| enabled)
        };
        let by_package = || match class.contains('.') {
            true => class.rmatch_indices('.').find_map(|(dot, _)| last(&self.packages, &class[..dot])),
            false => last(&self.packages, ""),
        };
        let default = if in_boot_loader { self.system_default } else { self.user_default };
        last(&self.classes, class).or_else(by_package).unwrap_or(default)
    }
}

/// The `-XX` flags, each under its name on the command line.
#[derive(Clone, Debug, PartialEq)]
pub struct Flags {
    pub use_cache: bool,
    /// Load classes and link lambdas with less of the JDK's Java code.
    pub use_loading_shortcuts: bool,
    pub use_optimizer: bool,
    /// `-Xcomp`: optimize every method at its first call.
    pub optimize_at_first_call: bool,
    pub background_compilation: bool,
    /// Optimize only this many methods, for bisecting.
    pub compile_limit: Option<usize>,
    /// The most memory that optimized code may take.
    pub max_optimized_bytes: usize,
    /// A factor on how much a method must run to be optimized.
    pub threshold_scaling: f32,
    pub compile_commands: Vec<CompileCommand>,
    pub disable_passes: Vec<String>,
    /// The highest AVX level to use; 0 keeps to SSE2.
    pub use_avx: Option<u8>,
    pub use_conditional_moves: bool,
    pub float_unit: FloatUnit,
    pub stress_gc: bool,
    pub stress_deopt: bool,
    pub stress_osr: bool,
    pub verify_ir: bool,
    pub verify_heap: bool,
    /// `-XX:+PrintCompilation` and its like.
    pub reports: Reports,
    pub source_path: Vec<PathBuf>,
    pub ci_time: bool,
    pub perf_map: bool,
    pub active_processor_count: Option<usize>,
    /// Make `System.gc` do nothing.
    pub disable_explicit_gc: bool,
    pub use_container_support: bool,
    /// `-XX:+ShowCodeDetailsInExceptionMessages`.
    pub explain_null_pointers: bool,
    pub max_stack_trace_depth: usize,
    /// `--finalization`.
    pub finalization: bool,
    /// Unless it is given, an agent may be loaded into the running VM, with a warning.
    pub enable_dynamic_agent_loading: Option<bool>,
    pub disable_attach_mechanism: bool,
    /// `-Xrs`: leave `SIGINT`, `SIGTERM`, `SIGHUP` and `SIGQUIT` alone.
    pub reduce_signal_usage: bool,
    /// Either of these two can keep the process out of the list that `jps` gives.
    pub use_perf_data: bool,
    pub perf_disable_shared_mem: bool,
}

impl Default for Flags {
    fn default() -> Flags {
        Flags {
            use_cache: true,
            use_loading_shortcuts: true,
            use_optimizer: true,
            optimize_at_first_call: false,
            background_compilation: true,
            compile_limit: None,
            max_optimized_bytes: usize::MAX,
            threshold_scaling: 1.0,
            compile_commands: Vec::new(),
            disable_passes: Vec::new(),
            use_avx: None,
            use_conditional_moves: true,
            float_unit: FloatUnit::Sse2,
            stress_gc: false,
            stress_deopt: false,
            stress_osr: false,
            verify_ir: false,
            verify_heap: false,
            reports: Reports::default(),
            source_path: Vec::new(),
            ci_time: false,
            perf_map: false,
            active_processor_count: None,
            disable_explicit_gc: false,
            use_container_support: true,
            explain_null_pointers: true,
            max_stack_trace_depth: 1024,
            finalization: true,
            enable_dynamic_agent_loading: None,
            disable_attach_mechanism: false,
            reduce_signal_usage: false,
            use_perf_data: true,
            perf_disable_shared_mem: false,
        }
    }
}
