//! The optimizing compiler: bytecode and profiles in, [`CompiledCode`] out. It sees a VM only through [`Host`], and so
//! is tested with none running.
//!
//! Each module uses only those above it, and [`compile`] runs the last three in turn.
//!
//! ```text
//! ir         a control-flow graph of SSA blocks
//! analysis   block order, dominators, loops, frequencies, and the verifier
//! fold       constant folding, algebra and ranges
//! inspect    listings, graphs and pages of what the stages do
//! build      bytecode to `ir`, inlined, folded and value-numbered as it is emitted
//! passes     a table of optional passes over the graph
//! backend    instruction selection, register allocation, bytes
//! ```
#![forbid(unsafe_code)]

mod analysis;
mod backend;
mod build;
mod fold;
pub mod inspect;
mod ir;
mod passes;
#[cfg(test)]
mod testing;

use dewar_host::{CompiledCode, Host, MethodId};

/// What to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub method: MethodId,
    /// The loop header at which to enter, for on-stack replacement.
    pub osr_bci: Option<u16>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The [optional passes](optional_passes) to leave out.
    pub disabled: Vec<String>,
    /// Check the IR after every step, and the allocation, stack maps and states at the end. A fault is a panic.
    pub verify: bool,
    /// Check at least the register allocation and the stack maps.
    pub checks_maps: bool,
    /// Where to record what each stage does.
    pub trace: Option<inspect::Trace>,
}

/// The names that [`Options::disabled`] takes.
pub fn optional_passes() -> Vec<&'static str> {
    let mut names = vec!["inline", "intrinsics", "speculate"];
    for name in passes::names().chain(["peephole"]) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

impl Options {
    fn is_enabled(&self, name: &str) -> bool {
        debug_assert!(optional_passes().contains(&name), "optional_passes does not list {name}");
        !self.disabled.iter().any(|disabled| disabled == name)
    }

    /// Traces and verifies the graph as asked, once `step` is done.
    fn checkpoint(&self, step: &str, graph: &ir::Graph, host: &dyn Host) {
        if let Some(trace) = &self.trace {
            trace.step(step, graph, host);
        }
        if self.verify {
            analysis::verify(graph).unwrap_or_else(|fault| panic!("broken IR after {step}: {fault}"));
        }
    }
}

/// Why a method stays in the baseline tier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bailout {
    pub reason: String,
}

impl Bailout {
    pub fn new(reason: impl Into<String>) -> Bailout {
        Bailout { reason: reason.into() }
    }
}

impl std::fmt::Display for Bailout {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.reason)
    }
}

impl std::error::Error for Bailout {}

pub fn compile(host: &dyn Host, request: &Request, options: &Options) -> Result<CompiledCode, Bailout> {
    let mut graph = build::build(host, request, options)?;
    options.checkpoint("build", &graph, host);
    passes::run(&mut graph, host, options);
    let code = backend::generate(&mut graph, host, options)?;
    Ok(CompiledCode { assumptions: graph.assumptions, bytecode_bytes: graph.bytecode_bytes, ..code })
}
