//! `libjvm.so`, in a made home, under a C program that embeds it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{DEWAR, JDK, cc, classes, clean, dewar, run, tool, wrapped};

/// Holds `host` and `home`.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let is_built = Path::new(DEWAR).with_file_name("libjvm.so").exists();
    assert!(is_built, "first run: cargo build --profile quick -p dewar-libjvm");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("embedding");
    run(dewar().arg("--make-home").arg(folder.join("home"))).success();
    // As in Debian's Python, the heap of a program at a fixed address starts anywhere in the first gigabyte.
    run(cc().args(["-no-pie", "host.c", "-ldl", "-o"]).arg(folder.join("host"))).success();
    folder
});

fn host_of(home: &Path, scenario: &str) -> Command {
    let mut command = clean(&FOLDER.join("host"));
    command.arg(home.join("lib/server/libjvm.so")).arg(scenario);
    command.arg(format!("-Djava.class.path={}", classes().display())).arg("-Xbatch");
    command
}

fn host(scenario: &str) -> Command {
    host_of(&FOLDER.join("home"), scenario)
}

#[test]
fn a_vm_lives_and_ends_as_hotspot_does() {
    for home in [&JDK, &FOLDER.join("home")] {
        run(&mut host_of(home, "life")).exits(0).prints(&["outlived main", "hook", "ok"]);
        run(&mut host_of(home, "exit")).exits(7).prints(&["exit hook 7"]);
        run(&mut host_of(home, "abort")).exits(42);
        run(&mut host_of(home, "reduced-signals")).exits(0);
    }
}

#[test]
fn bad_options_are_reported_through_the_hook_and_may_be_corrected() {
    run(&mut host("refusals")).exits(0).reports_nothing();
}

#[test]
fn a_destroyed_vm_gives_the_signals_back() {
    run(&mut host("signals-afterwards")).exits(0);
}

#[test]
fn a_forked_child_does_not_overwrite_its_parents_code() {
    run(&mut host("fork")).exits(0).prints(&["ok"]);
}

#[test]
fn the_vm_fits_around_the_hosts_heap() {
    for megabytes in ["0", "0", "0", "300", "600", "900", "1100", "1400"] {
        run(&mut host(megabytes)).exits(0).prints(&["ok"]);
    }
    run(&mut host("2000")).exits(1).reports("before the program has allocated so much");
}

#[test]
fn recursion_ends_on_a_first_thread_whose_stack_has_no_limit() {
    run(&mut wrapped(&["sh", "-c", "ulimit -s unlimited; exec \"$@\"", "sh"], &host("0"))).exits(0).prints(&["ok"]);
}

#[test]
fn a_host_that_just_exits_has_warmed_the_cache_without_forking() {
    let cache = tempfile::tempdir().unwrap();
    let logged = || run(host("0").arg("-Xlog:cache").env("DEWAR_CACHE_DIR", cache.path().join("cache")));
    assert!(!logged().exits(0).stderr.contains("in the background"));
    logged().exits(0).reports("boot image: hit");
}

#[test]
fn the_jdks_own_launcher_can_run_dewar() {
    let mut java = tool("java");
    java.arg(format!("-XXaltjvm={}", FOLDER.join("home/lib/server").display())).arg("-XX:-UseCache");
    run(java.arg("-cp").arg(classes()).args(["Embedded", "one", "two"])).exits(0).prints(&["Dewar one two"]);
}

#[test]
fn an_executable_without_its_library_says_how_to_get_it() {
    let folder = tempfile::tempdir_in(&*FOLDER).unwrap();
    let alone = folder.path().join("dewar");
    fs::hard_link(FOLDER.join("home/bin/java"), &alone).unwrap();
    run(clean(&alone).arg("--make-home").arg(folder.path().join("home"))).exits(0).mentions("cargo build --release");
    assert!(!folder.path().join("home/lib/server/libjvm.so").exists());
}
