//! Makes a failing program smaller for as long as it still fails.

use std::io;
use std::time::{Duration, Instant};

use crate::program::Program;
use crate::runner::{Mode, Runner};

/// Candidates share a process, which costs more to start than they do to run.
const CANDIDATES_TO_A_BATCH: usize = 24;
const MAX_TIME: Duration = Duration::from_secs(300);

/// Tries the substitutes for each node of the tree, outermost first, and keeps those with which the program fails.
pub fn shrink(runner: &Runner, mode: &Mode, mut program: Program) -> io::Result<Program> {
    let (start, mut position) = (Instant::now(), 0);
    while start.elapsed() < MAX_TIME {
        let (listing, mut candidates) = (program.listing(), Vec::new());
        for node in program.tree.nodes().into_iter().skip(position) {
            if candidates.len() >= CANDIDATES_TO_A_BATCH {
                break;
            }
            for substitute in node.substitutes() {
                let smaller = Program { seed: program.seed, tree: program.tree.with(node, &substitute) };
                let smaller_listing = smaller.listing();
                // The node may be in a method that nothing calls.
                if smaller_listing != listing {
                    candidates.push((smaller_listing, (position, smaller)));
                }
            }
            position += 1;
        }
        if candidates.is_empty() {
            break;
        }
        let (listings, mut candidates): (Vec<_>, Vec<_>) = candidates.into_iter().unzip();
        if let (_, Some((index, _))) = runner.batch(&listings)?.run(mode)? {
            (position, program) = candidates.swap_remove(index);
        }
    }
    Ok(program)
}
