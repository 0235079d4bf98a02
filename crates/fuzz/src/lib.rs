//! A differential fuzzer: it runs random programs on HotSpot and on Dewar in several modes, and compares the results.
//!
//! ```text
//! grammar     a seed becomes a tree of choices from grammar.txt
//! program     the tree becomes text
//! assembler   the text becomes classes
//! runner      hundreds of programs run in one process, driven by the classes in java/
//! shrink      a failing tree gets smaller
//! limits      huge methods, written with the same assembler, measure the compilers' costs
//! ```
#![forbid(unsafe_code)]

mod assembler;
mod grammar;
mod limits;
mod program;
mod runner;
mod shrink;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

pub use limits::check_limits;
pub use program::Program;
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
pub fn compare(
    runner: &Runner,
    seeds: Range<u64>,
    modes: &mut [(&'static Mode, Reach)],
) -> io::Result<Option<Finding>> {
    let batch = runner.batch(&texts(seeds.clone()))?;
    for (mode, reach) in modes {
        let start = Instant::now();
        let (transcript, fault) = batch.run(mode)?;
        reach.add(&transcript);
        reach.time += start.elapsed();
        if let Some((index, fault)) = fault {
            return Ok(Some(Finding { seed: seeds.start + index as u64, mode, fault }));
        }
    }
    Ok(None)
}

/// For each pass of the optimizer, how many of these programs it changes.
pub fn count_passes(runner: &Runner, seeds: Range<u64>) -> io::Result<BTreeMap<String, usize>> {
    const FLAGS: &str = "-XX:CompileThresholdScaling=0.25 -XX:CompileCommand=PrintIR,Fuzzed*::*";
    let batch = runner.batch(&texts(seeds))?;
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

fn texts(seeds: Range<u64>) -> Vec<String> {
    seeds.map(|seed| Program::new(seed).text()).collect()
}
