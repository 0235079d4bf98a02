//! What the compilers tell the user: `-XX:+PrintCompilation`, `-XX:+PrintAssembly` and `-XX:+CITime`.

use std::fmt::Arguments;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dewar_classfile::mutf8::to_string_lossy;

use crate::code::optimized::Optimized;
use crate::{Method, Thread, cache, vm};

pub(crate) static BASELINE_TIMES: Times = Times::new();
pub(super) static OPTIMIZER_TIMES: Times = Times::new();

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// One compiler's totals.
pub(crate) struct Times {
    methods: AtomicU64,
    nanoseconds: AtomicU64,
    bytecode_bytes: AtomicU64,
    code_bytes: AtomicU64,
}

impl Times {
    const fn new() -> Self {
        Self {
            methods: AtomicU64::new(0),
            nanoseconds: AtomicU64::new(0),
            bytecode_bytes: AtomicU64::new(0),
            code_bytes: AtomicU64::new(0),
        }
    }

    /// `compile` also returns the bytes that it took in and put out.
    pub fn measure<T>(&self, compile: impl FnOnce() -> (T, usize, usize)) -> T {
        let start = START.elapsed();
        let (result, bytecode_bytes, code_bytes) = compile();
        self.nanoseconds.fetch_add((START.elapsed() - start).as_nanos() as u64, Relaxed);
        self.methods.fetch_add(1, Relaxed);
        self.bytecode_bytes.fetch_add(bytecode_bytes as u64, Relaxed);
        self.code_bytes.fetch_add(code_bytes as u64, Relaxed);
        result
    }

    fn time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    fn print(&self, name: &str) {
        let (seconds, bytes) = (self.time().as_secs_f64(), self.bytecode_bytes.load(Relaxed));
        let speed = if seconds > 0.0 { bytes as f64 / seconds } else { 0.0 };
        let (methods, code) = (self.methods.load(Relaxed), self.code_bytes.load(Relaxed));
        println!(
            "  {name} {{speed: {speed:.0} bytes/s; {seconds:.3} s, {bytes} bytes, {methods} methods; code: {code} bytes}}"
        );
    }
}

pub fn compilation_time() -> Duration {
    BASELINE_TIMES.time() + OPTIMIZER_TIMES.time()
}

/// Writes the cache, and prints the reports that were asked for.
pub fn before_exit() {
    Thread::current().inspect(|thread| thread.running(|| cache::save_at_exit(thread)));
    if vm().options.compiler.print_times {
        println!("\nIndividual compiler times (bytecode bytes include inlined methods)");
        BASELINE_TIMES.print("Baseline");
        OPTIMIZER_TIMES.print("Optimizer");
    }
}

fn print_line(id: u32, method: &Method, osr_bci: Option<u16>, remark: Arguments<'_>) {
    let (mark, at) = osr_bci.map_or((' ', String::new()), |bci| ('%', format!(" @ {bci}")));
    let (name, size) = (to_string_lossy(method.name()), method.code().map_or(0, |code| code.bytecode.len()));
    println!(
        "{:>7} {id:>5} {mark} {}::{name}{at} ({size} bytes){remark}",
        START.elapsed().as_millis(),
        method.holder()
    );
}

pub(super) fn installed(code: &Optimized) {
    let options = &vm().options.compiler;
    if options.print_compilation || options.print_assembly {
        let sizes = format_args!("   {} with inlining, {} of code", code.tables().bytecode_bytes, code.length);
        print_line(code.id, code.method, code.osr_bci, sizes);
    }
    if options.print_assembly {
        print!("{}", dewar_x64::disassemble(code.bytes()));
    }
}

pub(super) fn restored(code: &Optimized) {
    if vm().options.compiler.print_compilation {
        print_line(code.id, code.method, code.osr_bci, format_args!("   from the cache"));
    }
}

pub(super) fn bailed_out(id: u32, method: &Method, osr_bci: Option<u16>, reason: &str) {
    if vm().options.compiler.print_compilation {
        print_line(id, method, osr_bci, format_args!("   COMPILE SKIPPED: {reason}"));
    }
}

pub(super) fn retired(code: &Optimized, why: Arguments<'_>) {
    if vm().options.compiler.print_compilation {
        print_line(code.id, code.method, code.osr_bci, format_args!("   made not entrant: {why}"));
    }
}
