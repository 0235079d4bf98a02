//! Turns a graph into machine code. Each module uses only those above it.
//!
//! ```text
//! lir            x86-64 instructions on virtual registers
//! schedule       hot blocks first, with each loop in one piece
//! select         a tree grammar covers the HIR with `lir` instructions
//! regalloc       linear scan
//! peephole       drops the tests and reloads that allocation shows to be needless
//! details        stack maps and deoptimization states
//! emit           block layout, and bytes
//! check          compares the packed details with the allocation and the bytecode
//! print, trace   the listings of all that
//! ```

mod check;
mod details;
mod emit;
mod lir;
mod peephole;
mod print;
mod regalloc;
mod schedule;
mod select;
#[cfg(test)]
mod tests;
mod trace;

use dewar_host::{CompiledCode, Host};

use crate::ir::Graph;
use crate::{Bailout, Options};

pub fn generate(graph: &mut Graph, host: &dyn Host, options: &Options) -> Result<CompiledCode, Bailout> {
    let schedule = schedule::Schedule::new(graph);
    let trace = options.trace.as_ref();
    let selection = select::select(graph, host, &schedule, trace)?;
    let lister = trace.map(|trace| trace::Lister::new(trace, graph, host, &schedule, &selection));
    let lir = &selection.lir;
    let mut allocation =
        regalloc::allocate(lir).unwrap_or_else(|vreg| panic!("{vreg} is used where its definition does not reach"));
    let needless = peephole::run(lir, &mut allocation, options.is_enabled("peephole"));
    lister.iter().for_each(|lister| lister.allocated(&allocation, &needless));
    if options.verify || options.checks_maps {
        regalloc::check(lir, &allocation).unwrap_or_else(|fault| panic!("broken allocation: {fault}"));
    }
    let mut code = CompiledCode::default();
    let sites = details::describe_sites(graph, &selection, &allocation, &mut code);
    let (cpu, target) = (host.cpu(), host.target());
    let input = emit::Input { graph, lir, allocation: &allocation, needless: &needless, sites: &sites, cpu, target };
    emit::emit(&input, trace, &mut code);
    lister.iter().for_each(|lister| lister.emitted(&code));
    if options.verify {
        let checker = check::Checker { graph, host, selection: &selection, allocation: &allocation, code: &code };
        checker.check(sites.iter()).unwrap_or_else(|fault| panic!("broken safepoint {fault}"));
    }
    Ok(code)
}
