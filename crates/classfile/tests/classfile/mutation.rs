//! No damage to a class file causes a panic. Unlike the executable's suite, this one checks for overflow.

use dewar_damage::classes::with_subroutines;
use dewar_damage::{CLASS, VERIFIER};

use crate::support::rich_class;

#[test]
fn damaged_files_are_refused_or_read_safely() {
    const COUNT: usize = 15_000;
    let seeds = [rich_class().build(), with_subroutines(46)];
    let (parsed, verified) = (CLASS.run_mutations(&seeds, COUNT), VERIFIER.run_mutations(&seeds, COUNT));
    assert!(0 < verified && verified < parsed && parsed < COUNT, "{parsed} {verified}");
}
