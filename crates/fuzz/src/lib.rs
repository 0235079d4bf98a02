//! A differential fuzzer: it runs random programs on HotSpot and on Dewar in several modes, and compares the results.
//!
//! ```text
//! grammar            random choices from a grammar make a tree
//! members            what nothing uses is left out
//! bytecode, source   a tree from bytecode.txt becomes the assembler's text, and one from source.txt becomes Java
//! program            a seed picks the language and the tree
//! assembler          the assembler's text becomes classes
//! runner             hundreds of programs are compiled and run in one process, driven by the classes in java/
//! shrink             a failing tree gets smaller
//! limits             huge methods, written with the same assembler, measure the compilers' costs
//! ```
#![forbid(unsafe_code)]

mod assembler;
mod bytecode;
mod grammar;
mod limits;
mod members;
mod program;
mod runner;
mod shrink;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};

pub use limits::check_limits;
pub use program::{Language, Listing, Program};
pub use runner::{Batch, Cache, Fault, MODES, Mode, Runner, Transcript};
pub use shrink::shrink;

pub struct Finding {
    pub seed: u64,
    pub mode: &'static Mode,
    pub fault: Fault,
}

/// How many programs have run in a mode, and how many of them got how far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reach {
    pub programs: usize,
    pub optimized: usize,
    pub replaced_on_stack: usize,
    pub from_cache: usize,
    pub recompiled: usize,
    pub time: Duration,
}

impl Reach {
    fn add(&mut self, transcript: &Transcript) {
        for (log, _) in transcript.programs() {
            let has = |parts: &[&str]| {
                let is_about_program = |line: &&&str| line.contains(" Fuzzed") && !line.contains("::make");
                usize::from(
                    log.iter().filter(is_about_program).any(|line| parts.iter().all(|part| line.contains(part))),
                )
            };
            self.programs += 1;
            self.optimized += has(&["::run", "with inlining"]);
            self.replaced_on_stack += has(&[" % ", "with inlining"]);
            self.from_cache += has(&["::run", "from the cache"]);
            self.recompiled += has(&["made not entrant"]);
        }
    }
}

/// Runs the programs with these seeds as one batch in each mode, until one goes wrong.
pub fn compare(runner: &Runner, seeds: &[u64], modes: &mut [(&'static Mode, Reach)]) -> io::Result<Option<Finding>> {
    let batch = runner.batch(&listings(seeds))?;
    for (mode, reach) in modes {
        let start = Instant::now();
        let (transcript, fault) = batch.run(mode)?;
        reach.add(&transcript);
        reach.time += start.elapsed();
        if let Some((index, fault)) = fault {
            return Ok(Some(Finding { seed: seeds[index], mode, fault }));
        }
    }
    Ok(None)
}

/// For each pass of the optimizer, how many of these programs it changes.
pub fn count_passes(runner: &Runner, seeds: &[u64]) -> io::Result<BTreeMap<String, usize>> {
    const FLAGS: &str = "-XX:CompileThresholdScaling=0.25 -XX:CompileCommand=PrintIR,Fuzzed*::*";
    let batch = runner.batch(&listings(seeds))?;
    let (transcript, _) = batch.run(&Mode { name: "passes", flags: FLAGS, checkers: "", cache: Cache::Off })?;
    let mut counts = BTreeMap::new();
    for (log, _) in transcript.programs() {
        let stages: BTreeSet<(&str, bool)> = log
            .iter()
            .filter_map(|line| line.strip_prefix("--- ")?.split_once(": "))
            .map(|(pass, summary)| (pass, summary != "no change"))
            .collect();
        stages.into_iter().for_each(|(pass, changes)| *counts.entry(pass.into()).or_default() += usize::from(changes));
    }
    Ok(counts)
}

fn listings(seeds: &[u64]) -> Vec<Listing> {
    seeds.iter().map(|&seed| Program::new(seed).listing()).collect()
}
