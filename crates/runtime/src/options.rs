//! What a VM is created with.

use std::path::PathBuf;

use dewar_cache::Key;
use dewar_heap::HeapOptions;
use dewar_x64::CpuFeatures;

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
    pub exit_on_out_of_memory: bool,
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
    pub print_compilation: bool,
    pub print_times: bool,
    pub print_ir: bool,
    pub print_assembly: bool,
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
        let is_watched = self.print_ir || self.print_assembly || self.verify_ir;
        let is_steered = !self.disabled_passes.is_empty() || !self.commands.is_empty() || self.limit.is_some();
        is_watched || is_steered || self.optimize_at_first_call
    }
}

/// One `-XX:CompileCommand`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileCommand {
    pub directive: Directive,
    /// A binary name with slashes. This and `method` may start or end with `*`.
    pub class: String,
    pub method: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    CompileOnly,
    Exclude,
    DontInline,
    Inline,
}

impl CompileCommand {
    /// Whether the command names this method. `class` has slashes.
    pub fn matches(&self, class: &[u8], method: &[u8]) -> bool {
        matches_pattern(self.class.as_bytes(), class) && matches_pattern(self.method.as_bytes(), method)
    }
}

fn matches_pattern(pattern: &[u8], name: &[u8]) -> bool {
    match pattern {
        [b'*', middle @ .., b'*'] => (0..=name.len()).any(|start| name[start..].starts_with(middle)),
        [b'*', suffix @ ..] => name.ends_with(suffix),
        [prefix @ .., b'*'] => name.starts_with(prefix),
        exact => name == exact,
    }
}
