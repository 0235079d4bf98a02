//! Fuzz targets for everything that Dewar parses.
//!
//! A [`Target`] panics if its input shows a fault. The test suite gives each a few thousand seeded mutations, and
//! `scripts/fuzz-parsers` hands them to libFuzzer. Seeds are made at run time, from the test programs and the builder.

mod cache;
pub mod classes;
#[cfg(feature = "options")]
mod options;

use std::path::Path;
use std::{env, fs};

pub use cache::CACHE;
pub use classes::{CLASS, VERIFIER};
use fastrand::Rng;
#[cfg(feature = "options")]
pub use options::OPTIONS;

pub struct Target {
    /// Sound inputs, given a folder of class files.
    pub seeds: fn(&Path) -> Vec<Vec<u8>>,
    /// Says whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
}

impl Target {
    /// Runs `count` mutations of the seeds, and gives how many were accepted.
    pub fn run_mutations(&self, seeds: &[Vec<u8>], count: usize) -> usize {
        let mut random = Rng::with_seed(1);
        seeds.iter().cycle().take(count).filter(|seed| (self.run)(&mutate(seed, &mut random))).count()
    }

    /// Adds the seeds for the classes in `FUZZ_CLASSES` to the folder `FUZZ_CORPUS`, if both are set.
    pub fn plant_seeds(&self) {
        let Some((classes, corpus)) = env::var_os("FUZZ_CLASSES").zip(env::var_os("FUZZ_CORPUS")) else { return };
        for (number, seed) in (self.seeds)(classes.as_ref()).iter().enumerate() {
            fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).expect("the corpus can be written");
        }
    }
}

/// A copy with one or two bytes changed, and now and then one added or dropped.
fn mutate(original: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..=2) {
        let at = random.usize(..bytes.len());
        match random.u8(..32) {
            0 => bytes.insert(at, random.u8(..)),
            1 if bytes.len() > 1 => _ = bytes.remove(at),
            _ => bytes[at] = nudge(bytes[at], random),
        }
    }
    bytes
}

/// A byte that is likely to mean something in the place of this one.
pub fn nudge(byte: u8, random: &mut Rng) -> u8 {
    let choices =
        [random.u8(..), random.u8(..8), byte ^ 1 << random.u8(..8), byte.wrapping_add_signed(random.i8(-4..=4))];
    choices[random.usize(..choices.len())]
}

/// The whole of a libFuzzer executable.
#[macro_export]
macro_rules! fuzz {
    ($target:expr) => {
        libfuzzer_sys::fuzz_target!(init: $target.plant_seeds(), |input: &[u8]| {
            ($target.run)(input);
        });
    };
}
