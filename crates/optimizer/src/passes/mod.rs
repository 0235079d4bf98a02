//! The table of passes over the graph, and its driver.
//!
//! Between passes, no replacement is pending, every listed block is reachable, and no edge is critical.
//!
//! `edit` and `uses` are tools, and every other module is a pass. `values` builds on the analyses in `loops`, and
//! `threading` and `split` on the reasoning about tests in `values`.

mod blocks;
mod dead;
mod edit;
mod escape;
mod fresh;
mod locks;
mod loops;
mod phis;
mod selects;
mod sink;
mod split;
#[cfg(test)]
mod tests;
mod threading;
mod uses;
mod values;

use std::rc::Rc;

use dewar_host::Host;

use crate::Options;
use crate::analysis::{BlockOrder, Dominators, Loops, update_frequencies};
use crate::ir::Graph;

/// Runs before each pass that asks for a clean graph, unless nothing has changed since the last time.
const CLEAN_UP: &[Pass] = &[
    Pass::new("phis", phis::run),
    Pass::new("values", values::run).after("phis", "a redundant phi hides that two values are one"),
    Pass::new("blocks", blocks::run).after("values", "that cuts edges"),
    Pass::new("dead", dead::run),
];

const PASSES: &[Pass] = &[
    Pass::on_clean("split", split::run),
    Pass::on_clean("threading", threading::run).after("split", "only a merge with nothing but a branch is skipped"),
    Pass::new("flatten", loops::unroll::flatten),
    Pass::on_clean("split", split::run).after("threading", "a phi that has moved may be loaded from at once"),
    Pass::on_clean("threading", threading::run),
    Pass::on_clean("escape", escape::run).after("flatten", "an array with a variable index escapes"),
    Pass::new("locks", locks::run).after("escape", "a removed allocation leaves no frame state between two locks"),
    Pass::on_clean("hoist", loops::hoist::run).after("escape", "a removed object's fields may be invariant"),
    Pass::on_clean("ranges", loops::ranges::run).after("hoist", "limits and lengths must be invariant"),
    Pass::new("unswitch", loops::unroll::unswitch).after("ranges", "a copy of a loop takes no predicates"),
    Pass::on_clean("selects", selects::run).after("unswitch", "an invariant branch is better gone than a select"),
    Pass::new("vectorize", loops::vectorize::run).after("selects", "it takes only loops with one path"),
    Pass::new("unroll", loops::unroll::run).after("selects", "it copies only small loops"),
    Pass::new("polls", loops::polls::run),
    Pass::on_clean("locks", locks::run).after("unroll", "one trip's unlock comes just before the next one's lock"),
    Pass::on_clean("entries", loops::drop_entries).after("ranges", "predicates take their state from a loop's entry"),
    Pass::new("sink", sink::run).after("entries", "a loop entry's state counts as a use"),
    Pass::new("fresh", fresh::run).after("polls", "a safepoint ages every object"),
];

struct Pass {
    name: &'static str,
    /// Tells whether it changed anything that may give the clean-up more to do.
    run: fn(&mut Unit) -> bool,
    wants_clean_graph: bool,
    /// A pass that must come earlier in its table, and why.
    after: Option<(&'static str, &'static str)>,
}

impl Pass {
    const fn new(name: &'static str, run: fn(&mut Unit) -> bool) -> Pass {
        Pass { name, run, wants_clean_graph: false, after: None }
    }

    /// A pass that waits for the [`CLEAN_UP`].
    const fn on_clean(name: &'static str, run: fn(&mut Unit) -> bool) -> Pass {
        Pass { wants_clean_graph: true, ..Pass::new(name, run) }
    }

    const fn after(self, earlier: &'static str, reason: &'static str) -> Pass {
        Pass { after: Some((earlier, reason)), ..self }
    }
}

/// The analyses of control flow, which passes share until one changes an edge.
struct Shape {
    order: BlockOrder,
    dominators: Dominators,
    loops: Loops,
}

/// What a pass works on.
struct Unit<'a> {
    graph: &'a mut Graph,
    host: &'a dyn Host,
    options: &'a Options,
    shape: Option<Rc<Shape>>,
    /// Whether invariants have yet to be moved out of their loops.
    awaits_hoisting: bool,
}

impl Unit<'_> {
    /// Also brings block frequencies up to date.
    fn shape(&mut self) -> Rc<Shape> {
        let shape = self.shape.get_or_insert_with(|| {
            let order = BlockOrder::new(self.graph);
            let dominators = Dominators::new(self.graph, &order);
            let loops = Loops::new(self.graph, &order, &dominators);
            update_frequencies(self.graph, &order, &loops);
            Rc::new(Shape { order, dominators, loops })
        });
        Rc::clone(shape)
    }

    fn edges_changed(&mut self) {
        self.shape = None;
    }
}

/// Those of the passes, and of the parts of `values` and `escape` that can be switched off alone.
pub fn names() -> impl Iterator<Item = &'static str> {
    CLEAN_UP.iter().chain(PASSES).map(|pass| pass.name).chain(["loads", "conditions", "stand-ins"])
}

pub fn run(graph: &mut Graph, host: &dyn Host, options: &Options) {
    let awaits_hoisting = options.is_enabled("hoist");
    run_table(&mut Unit { graph, host, options, shape: None, awaits_hoisting }, PASSES, true);
}

/// Tells whether the graph needs a clean-up afterwards.
fn run_table(unit: &mut Unit, table: &[Pass], mut is_dirty: bool) -> bool {
    for (index, pass) in table.iter().enumerate() {
        if let Some((earlier, reason)) = pass.after {
            debug_assert!(table[..index].iter().any(|pass| pass.name == earlier), "{}: {reason}", pass.name);
        }
        if pass.wants_clean_graph && is_dirty {
            is_dirty = run_table(unit, CLEAN_UP, false);
        }
        if unit.options.is_enabled(pass.name) {
            is_dirty |= (pass.run)(unit);
            unit.options.checkpoint(pass.name, unit.graph, unit.host);
        }
    }
    is_dirty
}
