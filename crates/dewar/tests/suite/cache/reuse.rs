//! What was saved is used wherever it still holds.

use std::fs;

use super::{EXPECTED, OPTIMIZED_HIT, PROGRAM, Site, let_files_settle};
use crate::harness::classes;

/// The methods that had no saved baseline code.
fn compiled_anew(log: &str) -> Vec<&str> {
    log.lines().filter_map(|line| line.strip_prefix("[cache] miss: no baseline code for ")).collect()
}

#[test]
fn an_edit_costs_only_that_class_and_the_code_that_inlined_it() {
    let site = Site::warm();
    site.edit("Rate");
    let finished = site.run(&format!("-Xlog:cache {PROGRAM}"));
    finished.exits(0).reports("hit: optimized int Derived.total()");
    let anew = compiled_anew(&finished.stderr);
    assert!(anew.contains(&"int Rate.of(int)") && anew.len() < 24, "{anew:?}");
}

#[test]
fn another_program_gains_from_the_first() {
    let anew = |site: Site| {
        fs::copy(classes().join("Echo.class"), site.path("classes/Echo.class")).unwrap();
        compiled_anew(&site.run("-Xlog:cache -cp classes Echo hello").prints(&["hello"]).stderr).len()
    };
    assert!(anew(Site::warm()) * 10 < anew(Site::new()));
}

#[test]
fn a_moved_jar_is_still_warm_and_is_hashed_at_most_once() {
    let site = Site::new();
    site.pack();
    site.warm_up("-jar app.jar");
    fs::rename(site.path("app.jar"), site.path("moved.jar")).unwrap();
    let_files_settle();
    for most_hashes in [1, 0] {
        let finished = site.run("-Xlog:cache -jar moved.jar");
        assert_eq!(finished.reports(OPTIMIZED_HIT).success(), *EXPECTED);
        assert!(finished.stderr.matches("[cache] hashing").count() <= most_hashes);
    }
}

#[test]
fn a_custom_loaders_classes_start_optimized() {
    let site = Site::new();
    site.pack();
    site.warm_up("-cp classes Remembered app.jar");
    site.run("-Xlog:cache -cp classes Remembered app.jar").exits(0).reports(OPTIMIZED_HIT);
}
