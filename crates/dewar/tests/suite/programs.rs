//! Each Java program in each mode, as a test named like `programs::arithmetic::baseline`.
//!
//! The `hotspot` tests are ignored by default. They check the programs themselves, by running them on HotSpot.

use std::process::Command;

use crate::harness::{BUILT, classes, dewar, dewar_with_cache, run, tool};

mod mode {
    use super::*;

    fn with(flags: &str) -> Command {
        let mut command = dewar();
        command.args(flags.split_whitespace());
        command
    }

    pub fn baseline() -> Command {
        with("-XX:-UseOptimizer")
    }

    /// A hot method is optimized at once, so each run takes the same path.
    pub fn tiered() -> Command {
        with("-XX:-BackgroundCompilation -XX:+VerifyIR")
    }

    /// What users get: optimized code arrives whenever it is ready.
    pub fn background() -> Command {
        with("")
    }

    pub fn xcomp() -> Command {
        with("-Xcomp")
    }

    pub fn sse2() -> Command {
        with("-XX:-BackgroundCompilation -XX:UseAVX=0")
    }

    pub fn x87() -> Command {
        with("-XX:-BackgroundCompilation -XX:+VerifyIR -XX:FloatUnit=x87")
    }

    pub fn x87_baseline() -> Command {
        with("-XX:-UseOptimizer -XX:FloatUnit=x87")
    }

    pub fn stress_gc() -> Command {
        with("-XX:-BackgroundCompilation -XX:+StressGC")
    }

    pub fn stress_deopt() -> Command {
        with("-XX:-BackgroundCompilation -XX:+StressDeopt")
    }

    pub fn hotspot() -> Command {
        let mut command = tool("java");
        command.args(["-XX:-OmitStackTraceInFastThrow", "-XX:+RestoreMXCSROnJNICalls"]);
        command
    }
}

pub fn prepare(mut command: Command, class: &str) -> Command {
    match class {
        "OutOfMemory" => command.arg("-Xmx32m"),
        "Continuations" => command.arg("--add-exports=java.base/jdk.internal.vm=ALL-UNNAMED"),
        "FullHeap" | "HeapEdge" => command.args(["-Xmx8m", "-XX:-DoEscapeAnalysis"]),
        "FinalFields" => command.arg("--add-opens=java.base/java.util=ALL-UNNAMED"),
        "Observers" => command.args([
            "--add-opens=java.base/java.lang=ALL-UNNAMED",
            "--add-exports=java.base/jdk.internal.reflect=ALL-UNNAMED",
        ]),
        "VirtualThreads" => command.arg("--enable-native-access=ALL-UNNAMED"),
        "Collector" | "Management" => command.arg("-Xmx64m"),
        "UnsafeAccess" | "Endings" => command.arg("--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED"),
        "Natives" | "NativeEdges" | "FloatUnits" | "Foreign" | "Frames" | "Unloading" | "Unwinding" => command
            .arg("--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED")
            .arg("--enable-native-access=ALL-UNNAMED")
            .arg(format!("-Dlibrary={}", BUILT.join("libnatives.so").display())),
        _ => &mut command,
    };
    if class == "Unloading" {
        command.arg("-Xmx64m");
    }
    // A catch type can be missing only in code that was not verified, which HotSpot warns of.
    if class == "Unwinding" {
        command.args(["-XX:+IgnoreUnrecognizedVMOptions", "-XX:-PrintWarnings", "-Xverify:none"]);
    }
    command.arg("-cp").arg(classes()).arg(class);
    command
}

/// Runs a program that checks itself.
fn passes(mode: &dyn Fn() -> Command, class: &str) {
    run(&mut prepare(mode(), class)).exits(0).prints(&["ok"]).reports_nothing();
}

fn ends_rightly(mode: &dyn Fn() -> Command, class: &str) {
    let ending = |name| run(prepare(mode(), class).arg(name));
    ending("return").exits(0).prints(&["hook"]);
    ending("outlive").exits(0).prints(&["outlived main", "hook"]);
    ending("exit").exits(42).prints(&["hook"]);
    ending("exit-from-thread").exits(255).prints(&["hook"]);
    ending("halt").exits(3).prints(&[]);
    ending("uncaught")
        .exits(1)
        .prints(&["outlived main", "hook"])
        .reports("Exception in thread \"main\" java.lang.IllegalStateException: outer\n\tat Endings.main(Endings.java:")
        .reports("Caused by: java.lang.Error: inner");
    ending("uncaught-in-thread").exits(0).reports("Exception in thread \"worker\" java.lang.AssertionError");
    ending("terminate").exits(128 + 15).prints(&["hook"]);
    ending("handle").exits(10).prints(&["hook"]);
}

/// Checks a program with an empty cache, and then with what its earlier runs saved.
fn warm(check: impl Fn(&dyn Fn() -> Command)) {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..3 {
        check(&|| {
            let mut command = dewar_with_cache(&folder.path().join("cache"));
            command.arg("-XX:+WaitForCache");
            command
        });
    }
}

#[test]
fn math_gives_the_same_bits_on_both_float_units() {
    let digests = |mode: fn() -> Command| run(prepare(mode(), "FloatBits").arg("print")).success().to_owned();
    let expected = digests(mode::baseline);
    assert_eq!([mode::tiered, mode::x87, mode::x87_baseline].map(digests), [expected.as_str(); 3]);
}

#[test]
fn an_upcall_that_cannot_go_on_ends_the_program() {
    let ending = |name| run(prepare(mode::baseline(), "Foreign").arg(name));
    ending("throw").exits(1).reports("java.lang.IllegalStateException: in an upcall");
    ending("exit").exits(7).reports_nothing();
    ending("critical").exits(1).reports("Linker.Option.critical called back into Java");
    ending("closed").exits(1).reports("upcall stub whose arena is closed");
}

#[test]
fn litmus_tests_can_see_a_reordering() {
    if std::thread::available_parallelism().is_ok_and(|processors| processors.get() > 1) {
        run(prepare(mode::tiered(), "MemoryModel").arg("reordering")).exits(0).prints(&["ok"]);
    }
}

#[test]
fn too_many_threads_is_an_error_that_a_program_survives() {
    passes(&mode::baseline, "TooManyThreads");
}

#[test]
#[ignore = "takes ten minutes"]
fn concurrency_at_length() {
    let seed = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    for mode in [mode::tiered, mode::background, mode::xcomp, mode::stress_gc, mode::stress_deopt] {
        for class in ["MemoryModel", "Races"] {
            let mut command = mode();
            command.args([format!("-Dseed={seed}"), "-Dseconds=60".into()]);
            run(&mut prepare(command, class)).exits(0).prints(&["ok"]);
        }
    }
}

#[test]
fn saved_code_keeps_to_its_float_unit() {
    let folder = tempfile::tempdir().unwrap();
    for unit in ["sse2", "x87", "sse2", "x87"] {
        let mode = || {
            let mut command = dewar_with_cache(&folder.path().join("cache"));
            command.args(["-XX:+WaitForCache", &format!("-XX:FloatUnit={unit}")]);
            command
        };
        passes(&mode, "FloatUnits");
    }
}

/// Every program runs in `baseline`, `tiered`, `xcomp` and `warm`, and in the modes listed beside it.
macro_rules! programs {
    ($($name:ident: $class:ident $check:ident [$($mode:ident)*],)*) => {$(
        mod $name {
            programs!(@modes $class $check baseline tiered xcomp $($mode)*);

            #[test]
            fn warm() {
                super::warm(|mode| super::$check(mode, stringify!($class)));
            }

            #[test]
            #[ignore = "checks the program, not Dewar"]
            fn hotspot() {
                super::$check(&super::mode::hotspot, stringify!($class));
            }
        }
    )*};
    (@modes $class:ident $check:ident $($mode:ident)*) => {$(
        #[test]
        fn $mode() {
            super::$check(&super::mode::$mode, stringify!($class));
        }
    )*};
}

programs! {
    annotations: Annotations passes [stress_gc],
    arithmetic: Arithmetic passes [sse2 stress_deopt],
    array_access: ArrayAccess passes [sse2 stress_gc stress_deopt],
    beans: Beans passes [],
    collector: Collector passes [background],
    continuations: Continuations passes [background x87 stress_gc stress_deopt],
    conversions: Conversions passes [sse2 x87 x87_baseline],
    deoptimization: Deoptimization passes [background stress_gc stress_deopt],
    dispatch: Dispatch passes [stress_gc stress_deopt],
    endings: Endings ends_rightly [background],
    error_messages: ErrorMessages passes [stress_gc],
    escapes: Escapes passes [stress_gc stress_deopt],
    exceptions: Exceptions passes [stress_gc stress_deopt],
    extremes: Extremes passes [sse2 x87],
    fields: Fields passes [stress_gc stress_deopt],
    final_fields: FinalFields passes [],
    float_bits: FloatBits passes [sse2 x87 x87_baseline],
    float_units: FloatUnits passes [x87 x87_baseline],
    floating_point: FloatingPoint passes [sse2 x87 x87_baseline stress_deopt],
    foreign: Foreign passes [background x87 x87_baseline stress_gc stress_deopt],
    frames: Frames passes [],
    full_heap: FullHeap passes [],
    handles: Handles passes [stress_gc stress_deopt],
    heap_edge: HeapEdge passes [],
    hierarchies: Hierarchies passes [stress_gc],
    initialization: Initialization passes [background stress_gc],
    inner_loops: InnerLoops passes [stress_gc],
    input_output: InputOutput passes [stress_gc],
    intrinsics: Intrinsics passes [sse2 x87 stress_deopt],
    lambdas: Lambdas passes [background stress_gc],
    linkage_errors: LinkageErrors passes [stress_gc],
    loaders: Loaders passes [stress_gc],
    long_loops: LongLoops passes [sse2 stress_deopt],
    loops: Loops passes [sse2 stress_gc stress_deopt],
    management: Management passes [],
    many_arguments: ManyArguments passes [stress_gc stress_deopt],
    marking: Marking passes [background],
    member_lookup: MemberLookup passes [stress_gc],
    memory_model: MemoryModel passes [background],
    modules: Modules passes [stress_gc],
    monitors: Monitors passes [background stress_gc stress_deopt],
    closing_arenas: ClosingArenas passes [background],
    native_edges: NativeEdges passes [background x87 stress_gc],
    natives: Natives passes [x87 stress_gc],
    null_messages: NullMessages passes [],
    observers: Observers passes [],
    on_stack_replacement: OnStackReplacement passes [background stress_gc stress_deopt],
    out_of_memory: OutOfMemory passes [background],
    races: Races passes [background stress_gc stress_deopt],
    references: References passes [background],
    reflection: Reflection passes [stress_gc],
    shortcuts: Shortcuts passes [x87_baseline stress_gc],
    soak: Soak passes [background stress_gc stress_deopt],
    stack_edge: StackEdge passes [],
    stack_overflow: StackOverflow passes [background stress_deopt],
    stack_traces: StackTraces passes [stress_gc stress_deopt],
    strings: Strings passes [sse2 stress_gc],
    switches: Switches passes [stress_deopt],
    thread_bean: ThreadBean passes [],
    threads: Threads passes [background stress_gc],
    trigonometry: Trigonometry passes [x87],
    truncated_file: TruncatedFile passes [x87 x87_baseline],
    unloading: Unloading passes [background stress_gc stress_deopt],
    unsafe_access: UnsafeAccess passes [stress_gc],
    unusual_bytecode: UnusualBytecode passes [stress_gc stress_deopt],
    unwinding: Unwinding passes [stress_gc stress_deopt],
    vectors: Vectors passes [sse2 x87 stress_gc],
    virtual_servers: VirtualServers passes [background],
    virtual_threads: VirtualThreads passes [background x87 stress_gc stress_deopt],
}

#[test]
fn a_full_class_space_is_an_error_that_can_be_caught() {
    passes(&mode::baseline, "FullMetaspace");
}

#[test]
fn unloaded_classes_are_logged() {
    let mut command = dewar();
    command.arg("-verbose:class");
    run(&mut prepare(command, "Soak")).exits(0).mentions("[class,unload] unloading class Plugin\n");
}

#[test]
fn running_out_of_memory_can_end_the_process() {
    let mut command = dewar();
    command.arg("-XX:+ExitOnOutOfMemoryError");
    run(&mut prepare(command, "OutOfMemory")).exits(3).mentions("Terminating due to java.lang.OutOfMemoryError");
}
