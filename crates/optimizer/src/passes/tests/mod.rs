//! Golden tests of the passes. `UPDATE_EXPECT=1 cargo test` refreshes them.

mod control;
mod escape;
mod loops;
mod values;
mod vectorize;

use expect_test::Expect;

use super::PASSES;
use crate::Options;
use crate::inspect::print;
use crate::testing::{MockHost, graph};

/// `T.f` after the clean-up passes and those named.
fn optimized(source: &str, names: &[&str], details: bool) -> String {
    let host = MockHost::new(source);
    let others = PASSES.iter().filter(|pass| pass.name != "entries");
    let disabled = others.filter(|pass| !names.contains(&pass.name)).map(|pass| pass.name.into()).collect();
    let mut graph = graph(&host, "T.f");
    super::run(&mut graph, &host, &Options { disabled, verify: true, ..Options::default() });
    print(&graph, &host, details)
}

fn check(names: &[&str], source: &str, expected: Expect) {
    expected.assert_eq(&optimized(source, names, false));
}

/// Also shows frame states, pins and frequencies.
fn check_details(names: &[&str], source: &str, expected: Expect) {
    expected.assert_eq(&optimized(source, names, true));
}

fn check_unchanged(names: &[&str], source: &str) {
    assert_eq!(optimized(source, names, false), optimized(source, &[], false));
}
