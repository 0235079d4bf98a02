//! The compilers' totals, for `-XX:+CITime` and the management beans.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::console::print_line;

pub(crate) static BASELINE_TIMES: Times = Times::new();
pub(crate) static OPTIMIZER_TIMES: Times = Times::new();

pub(super) static START: LazyLock<Instant> = LazyLock::new(Instant::now);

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
        print_line(format_args!(
            "  {name} {{speed: {speed:.0} bytes/s; {seconds:.3} s, {bytes} bytes, {methods} methods; code: {code} bytes}}"
        ));
    }
}

pub fn compilation_time() -> Duration {
    BASELINE_TIMES.time() + OPTIMIZER_TIMES.time()
}

pub(crate) fn print_times() {
    print_line("\nIndividual compiler times (bytecode bytes include inlined methods)");
    BASELINE_TIMES.print("Baseline");
    OPTIMIZER_TIMES.print("Optimizer");
}
