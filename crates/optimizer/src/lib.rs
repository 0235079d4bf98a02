//! The optimizing compiler: bytecode and profiles in, [`CompiledCode`] out.
//!
//! ```text
//! build     bytecode to blocks to `ir`, inlined, folded and value-numbered as it is emitted
//! passes    a table of optional passes over the graph
//! backend   instruction selection, register allocation, bytes
//! ```
//! It sees a VM only through [`Host`], and so is tested with none running.
#![forbid(unsafe_code)]

pub mod analysis;
pub mod backend;
pub mod build;
pub mod fold;
pub mod ir;
pub mod passes;
#[cfg(test)]
pub mod testing;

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
    /// Optional passes to leave out, by name. Graph building knows `inline`, `intrinsics` and `speculate`.
    pub disabled: Vec<String>,
    /// Check the IR after every step, and bail out if it is broken.
    pub verify: bool,
    /// Print the IR to standard output after every step.
    pub print_ir: bool,
    /// Print the blocks found in the bytecode.
    pub print_cfg: bool,
    /// Print what became of each call.
    pub print_inlining: bool,
}

impl Options {
    pub fn is_enabled(&self, name: &str) -> bool {
        !self.disabled.iter().any(|disabled| disabled == name)
    }

    /// Prints and verifies the graph as asked, once `step` is done.
    pub fn checkpoint(&self, step: &str, graph: &ir::Graph, host: &dyn Host) -> Result<(), Bailout> {
        if self.print_ir {
            println!("--- after {step}\n{}", ir::print(graph, host, true));
        }
        if self.verify {
            ir::verify(graph).map_err(|fault| Bailout::new(format!("broken IR after {step}: {fault}")))?;
        }
        Ok(())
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
    options.checkpoint("build", &graph, host)?;
    passes::run(&mut graph, host, options)?;
    let code = backend::generate(&mut graph, host, options)?;
    Ok(CompiledCode { assumptions: graph.assumptions, bytecode_bytes: graph.bytecode_bytes, ..code })
}
