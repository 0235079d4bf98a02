//! The optimizer as HotSpot's top tier, through `--hotspot`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{
    BUILT, DEWAR, Finished, Folder, JDK, SOURCES, classes, clean, dewar, dewar_with_cache, run, tool,
};
use crate::programs::prepare;

const SHIM_SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../jvmci/java");
const VERIFY: &str = "-XX:+UnlockDiagnosticVMOptions -XX:+VerifyBeforeGC -XX:+VerifyAfterGC -XX:+VerifyDuringGC";

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(DEWAR).with_file_name("libdewar_jvmci.so");
    assert!(library.exists(), "first run: cargo build --profile quick -p dewar-jvmci");
    library
});

fn with_cache(cache: &Path, flags: &str) -> Command {
    LazyLock::force(&LIBRARY);
    let mut command = dewar_with_cache(cache);
    command.arg("--hotspot").args(flags.split_whitespace());
    command
}

fn hotspot(flags: &str) -> Command {
    with_cache(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("shim"), flags)
}

/// How many methods were handed over and how many were installed, if nothing went wrong inside the compiler.
fn statistics(finished: &Finished) -> (u32, u32) {
    let text = &finished.stderr;
    assert!(text.starts_with("dewar: ") && !text.contains("internal error") && !text.contains("broken"), "{text}");
    let mut numbers = text.split_whitespace().filter_map(|word| word.parse().ok());
    numbers.next().zip(numbers.next()).unwrap()
}

fn passes(class: &str, flags: &str) {
    let command = hotspot(&format!("-Xbatch -Ddewar.Debug.PrintStatistics=true -Ddewar.Debug.VerifyIR=true {flags}"));
    let (handed, installed) = statistics(run(&mut prepare(command, class)).exits(0).prints(&["ok"]));
    assert!(installed > 0 && handed - installed <= 2 + handed / 20, "{installed} of {handed} methods were installed");
}

macro_rules! programs {
    ($($name:ident: $class:ident $($flags:expr)?,)*) => {$(
        #[test]
        fn $name() {
            passes(stringify!($class), &[$(&*$flags,)? ""].join(" "));
        }
    )*};
}

// Under G1 unless noted. `Collector`, `Monitors` and `Marking` are for heap verification.
programs! {
    arithmetic: Arithmetic "-XX:UseAVX=0",
    array_access: ArrayAccess "-XX:+UseParallelGC",
    collector_g1: Collector VERIFY,
    collector_parallel: Collector format!("-XX:+UseParallelGC {VERIFY}"),
    collector_serial: Collector format!("-XX:+UseSerialGC {VERIFY}"),
    continuations: Continuations,
    deoptimization: Deoptimization,
    dispatch: Dispatch "-Xshare:off",
    escapes: Escapes,
    exceptions: Exceptions "-XX:+PreserveFramePointer",
    fields: Fields "-XX:+UseSerialGC",
    floating_point: FloatingPoint,
    handles: Handles,
    initialization: Initialization,
    inner_loops: InnerLoops,
    intrinsics: Intrinsics,
    linkage_errors: LinkageErrors,
    many_arguments: ManyArguments,
    marking_g1: Marking format!("-XX:+UseG1GC -XX:+ExplicitGCInvokesConcurrent -XX:MaxTenuringThreshold=0 {VERIFY}"),
    marking_serial: Marking format!("-XX:+UseSerialGC -Xmn2m {VERIFY}"),
    monitors: Monitors VERIFY,
    on_stack_replacement: OnStackReplacement,
    out_of_memory: OutOfMemory,
    references: References,
    shortcuts: Shortcuts,
    stack_overflow: StackOverflow,
    stack_traces: StackTraces,
    switches: Switches,
    truncated_file: TruncatedFile,
    unsafe_access: UnsafeAccess,
    unusual_bytecode: UnusualBytecode,
    unwinding: Unwinding,
    virtual_threads: VirtualThreads,
}

/// With the plain `java` line and the shim compiled by hand, as docs/hotspot.md gives them.
#[test]
fn yarrows_sum_is_compiled_dumped_and_executed() {
    let folder = tempfile::tempdir().unwrap();
    let (sources, shim) = (Path::new(SHIM_SOURCES), folder.path().join("shim"));
    let files = fs::read_dir(sources.join("dewar/jvmci")).unwrap().map(|entry| entry.unwrap().path());
    let mut javac = tool("javac");
    javac.current_dir(sources).args(["@javac-options", "-Xlint:all", "-Werror", "-d"]).arg(&shim).args(files);
    run(&mut javac).success();

    let mut java = tool("java");
    java.current_dir(&folder).arg(format!("@{SHIM_SOURCES}/java-options"));
    java.arg(format!("-Xbootclasspath/a:{}:{SHIM_SOURCES}", shim.display()));
    java.arg(format!("-agentpath:{}", LIBRARY.display()));
    java.args(["-Xcomp", "-XX:CompileCommand=compileonly,*SumTest.sum"]);
    java.args(
        ["PrintCFG", "PrintIR", "PrintIRToFile", "PrintAssembly", "PrintStatistics"]
            .map(|it| format!("-Ddewar.Debug.{it}=true")),
    );
    java.arg(format!("-Ddewar.Debug.SourcePath={SOURCES}"));
    let finished = run(java.arg("-cp").arg(classes()).arg("SumTest"));

    finished
        .exits(0)
        .mentions("SumTest::sum (26 bytes)")
        .mentions("idiv")
        .mentions("+0x2d]")
        .mentions("\n500042499913\n");
    assert_eq!(statistics(&finished), (1, 1));
    let dumps = fs::read_dir(folder.path().join("dewar-ir")).unwrap().map(|entry| entry.unwrap().path());
    let (pages, graphs): (Vec<_>, Vec<_>) = dumps.partition(|path| path.extension() == Some("html".as_ref()));
    assert!(fs::read_to_string(&pages[0]).unwrap().contains("total += i * 1 / 1"));
    assert_eq!(graphs.iter().filter(|path| fs::read_to_string(path).unwrap().starts_with("digraph")).count(), 4);
}

#[test]
fn a_refused_method_goes_to_c1_with_its_reason() {
    let flags =
        "-Xbatch -XX:+PrintCompilation -Ddewar.Debug.PrintStatistics=true -XX:CompileCommand=compileonly,OnStack*::*";
    run(&mut prepare(hotspot(flags), "OnStackReplacement"))
        .exits(0)
        .mentions("COMPILE SKIPPED: on-stack entry with operands on the stack")
        .reports("1 refused: on-stack entry with operands on the stack");
}

#[test]
fn unloaded_methods_are_forgotten() {
    let finished = run(&mut prepare(hotspot("-Xbatch -Ddewar.Debug.PrintStatistics=true"), "Unloading"));
    finished.exits(0).prints(&["ok"]).reports(" unloaded methods forgotten");
    assert!(!finished.stderr.contains("; 0 unloaded"), "{}", finished.stderr);
}

/// The program passes `-XX:-DoEscapeAnalysis`. The shim may report the full heap on standard error.
#[test]
fn handlers_run_in_a_full_heap_without_escape_analysis() {
    run(&mut prepare(hotspot("-Xbatch"), "FullHeap")).exits(0).prints(&["ok"]);
}

#[test]
fn what_is_not_supported_is_named_at_the_start() {
    for (flags, message) in [
        ("-XX:+UseZGC", "works only with the Serial, Parallel and G1 collectors"),
        ("-XX:+UseEpsilonGC -Xlog:disable", "works only with the Serial, Parallel and G1 collectors"),
        ("-XX:+UseSerialGC -Xmx40g", "a heap of at most 27 GB"),
        ("-XX:+UseCompactObjectHeaders", "does not support -XX:+UseCompactObjectHeaders"),
        ("-Ddewar.Debug.PrintCfg=true", "has no option -Ddewar.Debug.PrintCfg"),
        ("-Ddewar.Debug.DisablePasses=dead,unrol", "has no pass unrol to disable; it has inline, intrinsics"),
    ] {
        run(&mut prepare(hotspot(flags), "SumTest")).exits(1).prints(&[]).reports(message);
    }
    run(dewar().args(["-Xint", "--hotspot"])).exits(1).reports("the first option");
}

#[test]
fn the_program_gets_no_native_access_from_the_compiler() {
    let library = format!("-Dlibrary={}", BUILT.join("libnatives.so").display());
    run(hotspot("--illegal-native-access=deny").arg(library).arg("-cp").arg(classes()).arg("Natives"))
        .exits(1)
        .reports("IllegalCallerException");
}

#[test]
fn a_made_home_has_the_library_too() {
    LazyLock::force(&LIBRARY);
    let (home, cache) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("shim"));
    run(dewar_with_cache(&cache).arg("--make-home").arg(home.path())).exits(0);
    let mut java = clean(&home.path().join("bin/java"));
    run(java.env("DEWAR_CACHE_DIR", cache).args(["--hotspot", "--version"])).exits(0).mentions("Server VM");
}

#[test]
fn a_missing_library_or_module_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let alone = folder.path().join("dewar");
    fs::hard_link(DEWAR, &alone).or_else(|_| fs::copy(DEWAR, &alone).map(drop)).unwrap();
    run(clean(&alone).arg("--hotspot")).exits(1).reports("copy target/release/libdewar_jvmci.so there");

    symlink(JDK.join("lib"), folder.path().join("lib")).unwrap();
    fs::write(folder.path().join("release"), "JAVA_VERSION=\"25\"\nMODULES=\"java.base jdk.compiler\"\n").unwrap();
    run(hotspot("").env("DEWAR_JDK", folder.path())).exits(1).reports("has no JVMCI");
}

#[test]
fn a_damaged_or_unusable_cache_only_costs_time() {
    let folder = Folder::new();
    let cache = folder.path("cache");
    let starts = |cache: &Path| {
        assert!(run(with_cache(cache, "--version").env("TMPDIR", folder.as_ref())).success().contains("25"))
    };
    let shims = || fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    starts(&cache);
    fs::write(shims().next().unwrap().join("dewar/jvmci/Compiler.class"), "damaged").unwrap();
    starts(&cache);
    run(dewar_with_cache(&cache).args(["--cache", "clear"])).success();
    assert_eq!(shims().count(), 0);
    starts("/dev/null".as_ref());
}
