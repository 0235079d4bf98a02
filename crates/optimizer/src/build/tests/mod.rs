//! Golden tests of graph building. `UPDATE_EXPECT=1 cargo test` refreshes them.

mod calls;
mod control;
mod exceptions;
mod intrinsics;
mod memory;

use expect_test::Expect;

use crate::inspect::print;
use crate::testing::{MockHost, graph_at};
use crate::{Options, Request};

/// Compiles `T.f`.
fn check(source: &str, expected: Expect) {
    let host = MockHost::new(source);
    expected.assert_eq(&print(&graph_at(&host, "T.f", None), &host, false));
}

/// Also shows frame states, pins and frequencies.
fn check_details(source: &str, osr_bci: Option<u16>, expected: Expect) {
    let host = MockHost::new(source);
    expected.assert_eq(&print(&graph_at(&host, "T.f", osr_bci), &host, true));
}

fn bailout(source: &str, osr_bci: Option<u16>) -> String {
    let host = MockHost::new(source);
    let request = Request { method: host.method_id("T.f"), osr_bci };
    super::build(&host, &request, &Options::default()).err().expect("it bails out").reason
}
