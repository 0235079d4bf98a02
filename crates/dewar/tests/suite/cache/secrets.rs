//! What a program is given never reaches the disk.

use std::fs;

use super::{Site, WARMING_RUNS};
use crate::harness::run;

const MARKER: &str = "s3cr3tMarker";

#[track_caller]
fn assert_no_marker(site: &Site) {
    let wide: Vec<u8> = MARKER.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = site.cache_files();
    assert!(!files.is_empty());
    for (name, bytes) in files {
        let holds = |marker: &[u8]| bytes.windows(marker.len()).any(|window| window == marker);
        assert!(!holds(MARKER.as_bytes()) && !holds(&wide), "the marker is in {}", name.display());
    }
}

#[test]
fn arguments_properties_variables_input_and_generated_classes() {
    let site = Site::new();
    fs::rename(site.path("classes"), site.path(MARKER)).unwrap();
    // The last run shows that what was saved takes its constants from each run.
    for suffix in [""; WARMING_RUNS].into_iter().chain(["2"]) {
        fs::write(site.path("input"), format!("{MARKER}i{suffix}")).unwrap();
        let line = format!("-Dsecret={MARKER}p{suffix} -cp {MARKER} Secrets input {MARKER}a{suffix}");
        let expected = ["a", "i", "p", "v"].map(|source| format!("{MARKER}{source}{suffix}")).join(" ");
        run(site.command(&line).env("SECRET", format!("{MARKER}v{suffix}"))).exits(0).prints(&[&expected]);
    }
    assert_no_marker(&site);
}

#[test]
fn a_source_file() {
    let site = Site::new();
    let source = format!("void main(String[] args) {{ IO.println(\"{MARKER}\" + args.length + \"{MARKER}\"); }}");
    fs::write(site.path("Script.java"), source).unwrap();
    for _ in 0..WARMING_RUNS {
        // Optimizing javac would take most of the suite's time.
        site.run("-Xint Script.java").exits(0).prints(&[&format!("{MARKER}0{MARKER}")]);
    }
    assert_no_marker(&site);
}
