//! Where the cache is kept, how large it grows, its commands, its writer, and its use in container images.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::{EXPECTED, PROGRAM, Site, WARMING_RUNS, assert_right, has_namespaces, read_files, set_mode};
use crate::harness::{DEWAR, JDK, run, wrapped};

#[test]
fn the_default_folders_are_private() {
    let site = Site::new();
    let mut command = site.command(&format!("-Xint {PROGRAM}"));
    command.env_remove("DEWAR_CACHE_DIR").env("HOME", site.path(""));
    assert_right(run(command.env_remove("XDG_CACHE_HOME")));
    assert_right(run(command.env("XDG_CACHE_HOME", site.path("xdg"))));
    for folder in [site.path(".cache/dewar"), site.path("xdg/dewar")] {
        let files = read_files(&folder);
        assert!(!files.is_empty());
        for path in files.keys().map(|name| folder.join(name)).chain([folder.clone()]) {
            assert_eq!(path.metadata().unwrap().mode() & 0o077, 0);
        }
    }
}

#[test]
fn the_cache_can_be_left_alone() {
    let site = Site::new();
    assert_right(site.run(&format!("-XX:-UseCache -Xlog:cache {PROGRAM}")));
    assert!(!site.path("cache").exists());
}

#[test]
fn an_unchanged_program_soon_stops_writing() {
    let site = Site::warm();
    let writes = || {
        let before = site.cache_files();
        assert_right(site.run(PROGRAM));
        site.cache_files() != before
    };
    assert!((0..8).any(|_| !writes() && !writes()));
}

#[test]
fn the_cap_holds() {
    let site = Site::warm();
    site.edit("Rate");
    let expected = site.on_hotspot(PROGRAM, &[]);
    for _ in 0..2 {
        assert_eq!(site.run(&format!("-XX:CacheSize=1m {PROGRAM}")).success(), expected);
        assert!(site.cache_files().values().map(Vec::len).sum::<usize>() <= 1 << 20);
    }
}

#[test]
fn status_names_programs_and_clear_spares_other_files() {
    let site = Site::warm();
    fs::write(site.path("cache/notes.txt"), "mine").unwrap();
    site.run("--cache status").exits(0).mentions("MB").mentions("\n  Remembered\n");
    site.run("--cache clear").exits(0).mentions("Removed");
    assert!(site.cache_files().into_values().eq([b"mine"]));
    site.run("--cache status").exits(0).mentions("is empty");
}

#[test]
fn the_background_writer_fills_the_cache() {
    let site = Site::new();
    assert_right(site.run(&format!("-XX:-WaitForCache -Xint {PROGRAM}")));
    File::open(site.path("cache")).unwrap().lock().unwrap();
    site.run("--cache status").mentions("Remembered");
    assert_right(site.run(PROGRAM));
}

#[test]
fn a_run_does_not_wait_for_another_writer() {
    let site = Site::warm();
    let folder = File::open(site.path("cache")).unwrap();
    folder.lock().unwrap();
    site.edit("Rate");
    site.run(&format!("-XX:-WaitForCache -Xlog:cache {PROGRAM}")).exits(0).reports("another writer is at work");
}

#[test]
fn process_one_starts_no_writer() {
    if has_namespaces() {
        let site = Site::new();
        let command = site.command(&format!("-XX:-WaitForCache -Xlog:cache {PROGRAM}"));
        let finished = run(&mut wrapped(&["unshare", "-rpf"], &command));
        assert_eq!(finished.success(), *EXPECTED);
        assert!(!finished.stderr.contains("in the background"));
    }
}

#[test]
fn a_shared_cache_works_read_only_for_another_user_and_processor() {
    const NOBODY: u32 = 65_534;
    let site = Site::new();
    (0..WARMING_RUNS).for_each(|_| assert_right(site.run(&format!("-XX:+SharedCache {PROGRAM}"))));
    let files = site.cache_files();
    set_mode(&site.path("cache"), 0o555);
    set_mode(site.root.path(), 0o755);
    // The other user may be unable to reach the build folder. A copy made by this process could still be open in
    // another test's child, and so refuse to run.
    run(Command::new("cp").arg(DEWAR).arg(site.path("dewar"))).success();
    let mut command = Command::new(site.path("dewar"));
    command.env("DEWAR_JDK", &*JDK).env("DEWAR_CACHE_DIR", site.path("cache")).env("LC_ALL", "C.UTF-8");
    command.current_dir(site.path("")).args(["-XX:UseAVX=0", "-Xlog:cache"]).args(PROGRAM.split(' '));
    let all_can_reach_the_jdk = JDK.ancestors().all(|folder| folder.metadata().unwrap().mode() & 0o001 != 0);
    if site.path("cache").metadata().unwrap().uid() == 0 && all_can_reach_the_jdk {
        command.uid(NOBODY).gid(NOBODY);
    }
    let finished = run(&mut command);
    assert_eq!(finished.reports("[cache] using").success(), *EXPECTED);
    assert!(!finished.stderr.contains("no baseline code for int Rate.of"));
    assert!(site.cache_files() == files);
    set_mode(&site.path("cache"), 0o755);
}
