//! The table of passes over the graph, and its driver.
//!
//! Between passes, no replacement is pending, every listed block is reachable, and no edge is critical.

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
#[cfg(test)]
mod tests;
mod threading;
mod uses;
mod values;

use std::rc::Rc;

use dewar_host::Host;

use crate::analysis::{BlockOrder, Dominators, Loops, update_frequencies};
use crate::ir::Graph;
use crate::{Bailout, Options};

const PASSES: &[Pass] = &[
    Pass::cleanup("phis", phis::run),
    Pass::cleanup("values", values::run).after("phis", "a redundant phi hides that two values are one"),
    Pass::cleanup("blocks", blocks::run),
    Pass::cleanup("dead", dead::run),
    Pass::optional("threading", threading::run).after("dead", "only a block with nothing but a branch is skipped"),
    Pass::optional("flatten", loops::unroll::flatten).after("values", "the number of trips must be a constant"),
    Pass::cleanup("phis", phis::run),
    Pass::cleanup("values", values::run),
    Pass::cleanup("blocks", blocks::run),
    Pass::cleanup("dead", dead::run),
    Pass::optional("escape", escape::run).after("flatten", "an array with a variable index escapes"),
    Pass::optional("locks", locks::run).after("escape", "a removed allocation leaves no frame state between two locks"),
    Pass::cleanup("phis", phis::run),
    Pass::cleanup("values", values::run),
    Pass::cleanup("blocks", blocks::run),
    Pass::cleanup("dead", dead::run),
    Pass::optional("hoist", loops::hoist::run).after("escape", "a removed object's fields may be invariant"),
    Pass::optional("ranges", loops::ranges::run).after("hoist", "limits and lengths must be invariant"),
    Pass::optional("selects", selects::run).after("ranges", "an arm with a check stays a branch"),
    Pass::optional("vectorize", loops::vectorize::run).after("selects", "it takes only loops with one path"),
    Pass::optional("unroll", loops::unroll::run).after("selects", "it copies only small loops"),
    Pass::optional("polls", loops::polls::run),
    Pass::cleanup("phis", phis::run),
    Pass::cleanup("values", values::run),
    Pass::cleanup("blocks", blocks::run),
    Pass::optional("entries", loops::drop_entries).after("ranges", "predicates take their state from a loop's entry"),
    Pass::optional("dead", dead::run),
    Pass::optional("sink", sink::run).after("entries", "a loop entry's state counts as a use"),
    Pass::optional("fresh", fresh::run).after("polls", "a safepoint ages every object"),
];

struct Pass {
    name: &'static str,
    /// Tells whether it changed anything that may give the clean-up passes more to do.
    run: fn(&mut Unit) -> bool,
    /// Skipped if the graph has not changed since it last ran.
    is_cleanup: bool,
    /// A pass that must come earlier, and why.
    after: Option<(&'static str, &'static str)>,
}

impl Pass {
    const fn optional(name: &'static str, run: fn(&mut Unit) -> bool) -> Pass {
        Pass { name, run, is_cleanup: false, after: None }
    }

    const fn cleanup(name: &'static str, run: fn(&mut Unit) -> bool) -> Pass {
        Pass { is_cleanup: true, ..Pass::optional(name, run) }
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

/// Those of the passes, and of the parts of `values` that can be switched off alone.
pub fn names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.name).chain(["loads", "conditions"])
}

pub fn run(graph: &mut Graph, host: &dyn Host, options: &Options) -> Result<(), Bailout> {
    let mut unit = Unit { graph, host, options, shape: None };
    let mut since_change = Vec::with_capacity(PASSES.len());
    for (index, pass) in PASSES.iter().enumerate() {
        if let Some((earlier, reason)) = pass.after {
            debug_assert!(PASSES[..index].iter().any(|pass| pass.name == earlier), "{}: {reason}", pass.name);
        }
        if !options.is_enabled(pass.name) || pass.is_cleanup && since_change.contains(&pass.name) {
            continue;
        }
        if (pass.run)(&mut unit) {
            since_change.clear();
        }
        since_change.push(pass.name);
        options.checkpoint(pass.name, unit.graph, host)?;
    }
    Ok(())
}
