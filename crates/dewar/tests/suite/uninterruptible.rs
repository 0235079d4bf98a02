//! `@dewar.Uninterruptible`, which HotSpot does not have.

use crate::harness::{Finished, TIERS, classes, dewar, run};

fn run_with(options: &[&str], arguments: &[&str]) -> Finished {
    let boot_class_path = format!("-Xbootclasspath/a:{}", classes().display());
    run(dewar().args(options).args(["-XX:+VerifyIR", &boot_class_path, "Uninterrupted"]).args(arguments))
}

#[test]
fn baseline_code_holds_off_collections_or_is_refused() {
    run_with(&[TIERS[0]], &[]).exits(0).prints(&["ok"]).reports_nothing();
}

#[test]
fn optimized_code_holds_off_collections_or_is_refused() {
    let finished = run_with(&[TIERS[1], "-XX:+PrintCompilation"], &[]);
    let spin: Vec<_> = finished.mentions("\nok\n").success().lines().filter(|line| line.contains("::spin ")).collect();
    assert!(matches!(spin[..], [installed] if installed.contains("of code")), "{spin:?}");
}

#[test]
fn an_implicit_exception_ends_the_vm() {
    let ways = [
        ("null", "NullPointerException\n\tat int Uninterrupted.risky("),
        ("index", "ArrayIndexOutOfBoundsException: Index 1 out of bounds for length 1"),
        ("division", "ArithmeticException: / by zero"),
        ("cast", "ClassCastException"),
        ("recursion", "StackOverflowError\n\tat int Uninterrupted.recurse(int) (line "),
    ];
    for tier in TIERS {
        for (way, report) in ways {
            let report = format!("fatal error: an @Uninterruptible method threw java.lang.{report}");
            run_with(&[tier], &[way]).exits(1).prints(&[]).reports(&report);
        }
    }
}
