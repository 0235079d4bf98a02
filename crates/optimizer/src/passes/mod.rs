//! The table of passes over the graph, and its driver.
//!
//! Between passes, no replacement is pending, every listed block is reachable, and no edge is critical.

mod blocks;
mod dead;
mod phis;

use std::rc::Rc;

use dewar_host::Host;

use crate::analysis::{BlockOrder, Dominators, Loops, update_frequencies};
use crate::ir::Graph;
use crate::{Bailout, Options};

const PASSES: &[Pass] = &[
    Pass::optional("phis", phis::run),
    Pass::optional("blocks", blocks::run),
    Pass::optional("dead", dead::run).after("phis", "a redundant phi keeps its arguments alive"),
];

struct Pass {
    name: &'static str,
    /// Tells whether it changed anything that may give other passes more to do.
    run: fn(&mut Unit) -> bool,
    /// A pass that must come earlier, and why.
    after: Option<(&'static str, &'static str)>,
}

impl Pass {
    const fn optional(name: &'static str, run: fn(&mut Unit) -> bool) -> Pass {
        Pass { name, run, after: None }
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

pub fn run(graph: &mut Graph, host: &dyn Host, options: &Options) -> Result<(), Bailout> {
    let mut unit = Unit { graph, host, options, shape: None };
    for (index, pass) in PASSES.iter().enumerate().filter(|(_, pass)| options.is_enabled(pass.name)) {
        if let Some((earlier, reason)) = pass.after {
            debug_assert!(PASSES[..index].iter().any(|pass| pass.name == earlier), "{}: {reason}", pass.name);
        }
        (pass.run)(&mut unit);
        unit.options.checkpoint(pass.name, unit.graph, unit.host)?;
    }
    Ok(())
}
