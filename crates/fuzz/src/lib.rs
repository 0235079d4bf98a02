//! A differential fuzzer: it runs random programs on HotSpot and on Dewar in several modes, and compares the results.
//!
//! ```text
//! grammar     a seed becomes a tree of choices from grammar.txt
//! program     the tree becomes text
//! assembler   the text becomes classes
//! runner      hundreds of programs run in one process, driven by the classes in java/
//! shrink      a failing tree gets smaller
//! ```
#![forbid(unsafe_code)]

mod assembler;
mod grammar;
mod program;
mod runner;
mod shrink;

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

pub use assembler::assemble;
pub use program::Program;
pub use runner::{Batch, Fault, MODES, Mode, Runner, Transcript, write_jar};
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

/// Runs the programs with these seeds as one batch in each mode, and gives the first that went wrong in each.
pub fn compare(runner: &Runner, seeds: Range<u64>, modes: &mut [(&'static Mode, Reach)]) -> io::Result<Vec<Finding>> {
    let batch = runner.batch(&seeds.clone().map(|seed| Program::new(seed).text()).collect::<Vec<_>>())?;
    let mut findings = Vec::new();
    for (mode, reach) in modes {
        let start = Instant::now();
        let (transcript, fault) = batch.run(mode)?;
        reach.add(&transcript);
        reach.time += start.elapsed();
        findings.extend(fault.map(|(index, fault)| Finding { seed: seeds.start + index as u64, mode, fault }));
    }
    Ok(findings)
}
