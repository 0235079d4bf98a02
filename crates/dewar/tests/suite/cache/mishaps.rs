//! Whatever befalls the cache's files, the program gives the right result.

use std::fs::{self, File};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use super::{EXPECTED, OPTIMIZED_HIT, PROGRAM, Site, assert_right, has_namespaces, set_mode, write_files};
use crate::harness::{run, wrapped};

fn assert_survives(suffix: &str, damage: impl Fn(&mut Vec<u8>)) {
    let site = Site::warm();
    let mut files = site.cache_files();
    files.iter_mut().filter(|(name, _)| name.to_str().unwrap().ends_with(suffix)).for_each(|(_, bytes)| damage(bytes));
    write_files(&site.path("cache"), &files);
    assert_right(site.run(PROGRAM));
    assert!(site.cache_files() != files, "the damage is repaired");
    assert_right(site.run(PROGRAM));
    assert!(!site.run(&format!("-Xlog:cache {PROGRAM}")).stderr.contains("is damaged"));
}

fn flip_bits(bytes: &mut [u8], stride: usize) {
    bytes.iter_mut().skip(stride).step_by(stride).enumerate().for_each(|(count, byte)| *byte ^= 1 << (count % 8));
}

#[test]
fn truncated_packs() {
    assert_survives(".pack", |bytes| bytes.truncate(bytes.len() / 2));
}

#[test]
fn a_truncated_index() {
    assert_survives(".index", |bytes| bytes.truncate(bytes.len() / 2));
}

#[test]
fn flipped_bits_in_packs() {
    assert_survives(".pack", |bytes| flip_bits(bytes, 20_011));
}

#[test]
fn flipped_bits_in_the_index() {
    assert_survives(".index", |bytes| flip_bits(bytes, 211));
}

#[test]
fn a_limit_on_file_size() {
    let site = Site::new();
    assert_right(run(&mut wrapped(&["sh", "-c", "ulimit -f 64 && exec \"$@\"", "sh"], &site.command(PROGRAM))));
    assert!(site.cache_files().is_empty());
}

#[test]
fn full_read_only_and_noexec_mounts() {
    if !has_namespaces() {
        return;
    }
    let site = Site::warm();
    let mounts = [
        ("mount -t tmpfs -o size=64k,mode=700 none cache", "the disk is nearly full"),
        ("mount --bind cache cache && mount -o remount,bind,ro cache", OPTIMIZED_HIT),
        ("mount --bind cache cache && mount -o remount,bind,noexec cache", OPTIMIZED_HIT),
    ];
    for (mount, logged) in mounts {
        let script = format!("{mount} && exec \"$@\"");
        let command = site.command(&format!("-Xlog:cache {PROGRAM}"));
        let finished = run(&mut wrapped(&["unshare", "-rm", "sh", "-c", &script, "sh"], &command));
        assert_eq!(finished.reports(logged).success(), *EXPECTED);
    }
}

#[test]
fn no_home_folder() {
    let site = Site::new();
    let mut command = site.command(PROGRAM);
    command.env_remove("DEWAR_CACHE_DIR").env_remove("XDG_CACHE_HOME");
    assert_right(run(command.env("HOME", site.path("absent"))));
    assert_right(run(command.env_remove("HOME")));
    assert!(!site.path("absent").exists());
}

#[test]
fn killed_writers() {
    let site = Site::new();
    for delay in [0, 20, 200] {
        let mut child = site.command(PROGRAM).stdout(Stdio::null()).spawn().unwrap();
        let is_writing = || File::open(site.path("cache")).is_ok_and(|folder| folder.try_lock_shared().is_err());
        while !is_writing() && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        thread::sleep(Duration::from_millis(delay));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    (0..2).for_each(|_| assert_right(site.run(PROGRAM)));
}

#[test]
fn sixteen_processes_at_once() {
    let site = &Site::new();
    thread::scope(|scope| {
        for waits in ["+", "-", "-", "-"].repeat(4) {
            scope.spawn(move || assert_right(site.run(&format!("-XX:{waits}WaitForCache {PROGRAM}"))));
        }
    });
    assert_right(site.run(PROGRAM));
    site.run("--cache clear").success();
}

#[test]
fn a_cache_that_others_could_write_is_ignored() {
    let site = Site::new();
    fs::create_dir(site.path("cache")).unwrap();
    set_mode(&site.path("cache"), 0o777);
    let finished = site.run(&format!("-Xlog:cache {PROGRAM}"));
    assert_eq!(finished.reports("other users can write to it").success(), *EXPECTED);
    assert!(site.cache_files().is_empty());
    site.run("--cache status").exits(1).reports("other users can write to it");
}
