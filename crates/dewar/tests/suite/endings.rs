//! What the VM says when it cannot go on: crash reports, and too little address space.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::{BUILT, Finished, JDK, TIERS, classes, dewar, run};

const SECRET: &str = "only-the-program-may-know";

fn limited(resource: libc::__rlimit_resource_t, bytes: u64) -> Command {
    let mut command = dewar();
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
    // SAFETY: the closure makes one system call, with a valid pointer.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(resource, &limit))) };
    command
}

fn crashing(tier: &str, way: &str) -> Command {
    let mut command = limited(libc::RLIMIT_CORE, 0);
    command.env("SECRET", SECRET).arg(format!("-Dpassword={SECRET}")).args([tier, "-Xmx64m", "-XX:OnError=echo after"]);
    command.args(["--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED", "--enable-native-access=ALL-UNNAMED"]);
    command.arg(format!("-Dlibrary={}", BUILT.join("libnatives.so").display())).arg("-cp").arg(classes());
    command.args(["Crashes", way, SECRET]);
    command
}

/// Checks what every report has in common.
fn crash(tier: &str, way: &str) -> Finished {
    let finished = run(&mut crashing(tier, way));
    finished.reports("dewar: fatal error: ").reports("  at void Crashes.main(java.lang.String[]) (bytecode ");
    finished.reports(&format!("\nFlags: {tier} -Xmx64m\n")).mentions("\nafter\n");
    assert!(finished.code().is_none() && !finished.stderr.contains(SECRET), "{}", finished.stderr);
    finished
}

#[test]
fn a_fault_in_a_leaf_or_in_compiled_code_is_reported_whole() {
    for (tier, way) in TIERS.into_iter().flat_map(|tier| [(tier, "read"), (tier, "copy")]) {
        let finished = crash(tier, way);
        finished.reports("SIGSEGV at address 0x700000000000 in ").reports("  rip 0000").reports("\n=> 0x");
        finished.reports(&format!(" Crashes.{way}(long) ("));
        assert!(!finished.stderr.contains("cannot be read"), "{}", finished.stderr);
    }
}

#[test]
fn a_fault_in_c_names_its_function_and_its_java_callers() {
    let ways = [
        ("write_to", "SIGSEGV at address 0x0 in write_to of /"),
        ("trap", "ud2"),
        ("recurse", "Native code has overflowed its stack"),
    ];
    for (way, cause) in ways {
        let finished = crash(TIERS[0], way);
        finished.reports(cause).reports("libnatives.so, at +0x").reports(&format!("\n  in {way}"));
        finished.reports("at void Crashes.callC(");
    }
    crash(TIERS[0], "jump_to").reports("in no known code, at 0x0");
}

#[test]
fn with_libjsig_a_later_handler_gets_only_its_own_faults() {
    run(crashing(TIERS[0], "handled").env("LD_PRELOAD", JDK.join("lib/libjsig.so")))
        .exits(42)
        .prints(&["still null checks"]);
}

#[test]
fn a_panic_is_reported_like_a_fault() {
    crash(TIERS[0], "panic")
        .reports("Dewar panicked at ")
        .reports("Crashes.breakBacktrace()")
        .reports("from_backtrace");
}

#[test]
fn the_default_heap_fits_a_limit_on_address_space() {
    run(limited(libc::RLIMIT_AS, 5 << 30).arg("-cp").arg(classes()).arg("Collector")).exits(0).prints(&["ok"]);
}

#[test]
fn too_little_address_space_is_named() {
    let start = |gigabytes: u64, options: &[&str]| {
        run(limited(libc::RLIMIT_AS, gigabytes << 30).args(options).arg("--list-modules"))
    };
    start(1, &[]).exits(1).reports("limited to 1024 MB (ulimit -v)");
    start(8, &["-Xmx6g"]).exits(1).reports("limited to 8192 MB (ulimit -v)").reports("with a heap of 6144 MB");
}
