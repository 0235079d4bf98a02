//! The machine code of `Extremes.java`.

use crate::harness::{classes, dewar, run};

/// For each method, how many conditional moves and conditional jumps its last optimized code has.
fn shapes(option: &str) -> impl Fn(&str) -> (usize, usize) {
    let mut command = dewar();
    command.args(["-Xbatch", "-XX:+PrintAssembly", "-XX:CompileCommand=compileonly,Extremes::*", option]);
    command.args(["-XX:CompileCommand=exclude,Extremes::main", "-cp"]).arg(classes()).arg("Extremes");
    let listing = run(&mut command).mentions("\nok\n").success().to_owned();
    move |method| {
        let (_, code) = listing.rsplit_once(&format!("--- optimized code of Extremes::{method} at")).expect(method);
        let words = code.lines().take_while(|line| !line.contains(" int3")).flat_map(str::split_whitespace);
        let is_branch = |word: &&str| word.starts_with('j') && *word != "jmp" && word.len() <= 3;
        (words.clone().filter(|word| word.starts_with("cmov")).count(), words.filter(is_branch).count())
    }
}

const SPELLINGS: [(&str, usize); 14] = [
    ("asIntCall", 1),
    ("asLongCall", 1),
    ("asIntTernary", 1),
    ("asMirroredTernary", 1),
    ("asLongTernary", 1),
    ("asConstantTernary", 1),
    ("asIntIf", 1),
    ("asLongIf", 1),
    ("asEarlyReturn", 1),
    ("asBiasedIf", 1),
    ("asChainedCalls", 2),
    ("asChainedIfs", 2),
    ("asNestedTernaries", 3),
    ("asOtherDiamond", 1),
];

#[test]
fn every_spelling_is_conditional_moves_and_floats_do_not_branch() {
    let shape = shapes("-XX:+UseConditionalMoves");
    SPELLINGS.into_iter().for_each(|(method, moves)| assert_eq!(shape(method), (moves, 0), "{method}"));
    assert_eq!(shape("asElements").0, 1);
    assert_eq!([shape("floatMinimum"), shape("floatMaximum"), shape("biasedDiamond")], [(0, 0), (0, 0), (0, 1)]);
}

#[test]
fn the_switch_turns_each_move_into_a_branch() {
    let shape = shapes("-XX:-UseConditionalMoves");
    SPELLINGS.into_iter().for_each(|(method, moves)| assert_eq!(shape(method), (0, moves), "{method}"));
}
