//! A finished trace, and the forms in which it can be had.

use dewar_host::{Host, MethodId};
use rustc_hash::FxHashMap;

use super::listing::Listing;
use super::record::Record;
use super::{bytecode, graphviz, page, source};

/// Everything that a compilation showed. The stages after a failure are empty.
#[derive(Debug)]
pub struct Dump {
    /// The blocks of the compiled method's own bytecode.
    pub cfg: Listing,
    /// What became of each call, and why.
    pub inlining: Listing,
    /// The graph as built, and after each pass.
    pub passes: Vec<Listing>,
    /// The LIR on virtual registers, and then with their places.
    pub selected: Listing,
    pub allocated: Listing,
    pub code: Listing,
    /// [`cfg`](Self::cfg), and then each inlined method.
    pub(super) bytecode: Listing,
    source: Listing,
}

impl Dump {
    pub(super) fn new(record: &Record, host: &dyn Host, source_of: &dyn Fn(MethodId) -> Option<String>) -> Dump {
        let mut dump = Dump {
            source: source::list(record, host, source_of),
            cfg: bytecode::list(record, host, 1),
            bytecode: bytecode::list(record, host, usize::MAX),
            inlining: bytecode::list_calls(record, host),
            passes: record.passes.clone(),
            selected: record.selected.clone(),
            allocated: record.allocated.clone(),
            code: record.code.clone(),
        };
        let mut positions = FxHashMap::default();
        let stages = dump.passes.iter_mut().chain([&mut dump.selected, &mut dump.allocated, &mut dump.code]);
        for line in stages.flat_map(Listing::lines_mut) {
            line.origins = line.values.iter().rev().filter_map(|&value| record.origin(value)).collect();
            line.origins.dedup();
            if let Some(&origin) = line.origins.first() {
                let position = positions.entry(origin).or_insert_with(|| bytecode::position(record, host, origin));
                line.position.clone_from(position);
            }
        }
        dump
    }

    /// As text: the calls, the bytecode's blocks, and the graph after each pass with the LIR, as far as they are wanted.
    pub fn stages(&self, inlining: bool, cfg: bool, ir: bool) -> String {
        let mut text = String::new();
        if inlining {
            text.extend(self.inlining.to_string().lines().map(|line| format!("{:14}{line}\n", "")));
        }
        if cfg {
            text += &self.cfg.titled();
        }
        if ir {
            text.extend(self.passes.iter().chain([&self.selected, &self.allocated]).map(Listing::titled));
        }
        text
    }

    /// Graphviz sources, each with a word for its file's name.
    pub fn graphs(&self, title: &str) -> Vec<(&'static str, String)> {
        let last = self.passes.iter().rfind(|pass| !pass.is_empty());
        let graphs =
            [("cfg", Some(&self.cfg)), ("built", self.passes.first()), ("ssa", last), ("lir", Some(&self.allocated))];
        let render = |(kind, listing): (_, Option<&Listing>)| {
            listing.filter(|listing| !listing.is_empty()).map(|listing| (kind, graphviz::render(title, listing)))
        };
        graphs.into_iter().filter_map(render).collect()
    }

    /// One HTML file, which loads nothing else.
    pub fn page(&self, title: &str, summary: &str) -> String {
        let front = [&self.source, &self.bytecode, &self.inlining];
        let back = [&self.selected, &self.allocated, &self.code];
        page::render(title, summary, front.into_iter().chain(&self.passes).chain(back))
    }
}
