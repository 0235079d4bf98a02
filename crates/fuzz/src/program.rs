//! From a seed to a tree, and from a tree to a program's text, in either language.

use std::path::Path;

use fastrand::Rng;

use crate::grammar::Tree;
use crate::{bytecode, source};

/// One seed in this many makes Java source, which costs several times as much to compile and run.
const SEEDS_TO_A_SOURCE: u64 = 8;
/// How many trips of loops make a method hot at the fuzzer's thresholds, with some to spare.
const TRIPS_TO_OPTIMIZE: u32 = 3600;
const TRIPS_TO_A_CALL: u32 = 8;
const MIN_ROUNDS: u32 = 12;
const MAX_ROUNDS: u32 = 240;
/// How the names start of the fields that `Inputs` fills only on request, in the order of its bits.
const OPTIONAL_INPUTS: [&str; 11] = ["ia", "la", "fa", "da", "ba", "sa", "ca", "za", "oa", "list", "map"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// The assembler's text.
    Bytecode,
    Java,
}

impl Language {
    pub fn of_seed(seed: u64) -> Language {
        if seed % SEEDS_TO_A_SOURCE == SEEDS_TO_A_SOURCE - 1 { Language::Java } else { Language::Bytecode }
    }

    pub fn of_file(file: &Path) -> Language {
        if file.extension() == Some(Language::Java.extension().as_ref()) { Language::Java } else { Language::Bytecode }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Language::Bytecode => "txt",
            Language::Java => "java",
        }
    }
}

/// A whole program, as it is saved in a file.
#[derive(PartialEq)]
pub struct Listing {
    pub language: Language,
    pub text: String,
}

impl Listing {
    /// The text, with this name for the main class.
    pub(crate) fn named(&self, name: &str) -> String {
        match self.language {
            Language::Bytecode => self.text.replace('~', name),
            Language::Java => self.text.replace("Fuzzed", name),
        }
    }
}

pub struct Program {
    pub(crate) seed: u64,
    pub(crate) tree: Tree,
}

impl Program {
    pub fn new(seed: u64) -> Program {
        // The length keeps the time for one program short, and its methods small enough to inline.
        let (grammar, max_length) = match Language::of_seed(seed) {
            Language::Bytecode => (&*bytecode::GRAMMAR, 30_000),
            Language::Java => (&*source::GRAMMAR, 10_000),
        };
        let mut random = Rng::with_seed(seed);
        let mut programs = std::iter::repeat_with(|| Program { seed, tree: Tree::random(grammar, &mut random) });
        programs.find(|program| program.listing().text.len() <= max_length).expect("the programs never end")
    }

    pub fn listing(&self) -> Listing {
        let language = Language::of_seed(self.seed);
        let (text, owner) = match language {
            Language::Bytecode => (bytecode::write(&self.tree), "Inputs"),
            Language::Java => (source::write(&self.tree), "in"),
        };
        let is_used = |input: &str| text.contains(&format!("{owner}.{input}"));
        let inputs: u32 = (0..).zip(OPTIONAL_INPUTS).map(|(bit, input)| u32::from(is_used(input)) << bit).sum();
        let rounds = (TRIPS_TO_OPTIMIZE / (self.tree.trips() + TRIPS_TO_A_CALL)).clamp(MIN_ROUNDS, MAX_ROUNDS);
        let blanks = [("%seed", self.seed), ("%rounds", rounds.into()), ("%inputs", inputs.into())];
        let text = blanks.iter().fold(text, |text, (blank, value)| text.replacen(blank, &value.to_string(), 1));
        Listing { language, text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_choice_with_a_weight_is_made() {
        for grammar in [&*bytecode::GRAMMAR, &*source::GRAMMAR] {
            let trees = (0..3000).map(|seed| Tree::random(grammar, &mut Rng::with_seed(seed)));
            assert_eq!(grammar.rules_with_choices_not_in(trees), [""; 0]);
        }
    }
}
