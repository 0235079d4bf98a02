//! The graph after a pass, and how it differs from the one before.

use cranelift_entity::EntityRef;
use dewar_host::Host;
use rustc_hash::FxHashMap;

use super::listing::{Edge, Line, Listing, Section, Style};
use super::print::Printer;
use super::record::Record;
use super::text::join;
use crate::analysis::BlockOrder;
use crate::ir::{Block, Graph, Op, Value};

pub(super) fn name_results(record: &Record, graph: &Graph, host: &dyn Host) -> FxHashMap<Value, String> {
    let printer = Printer::new(graph, host);
    record.reached.values().flatten().map(|&value| (value, printer.value(value))).collect()
}

/// A value that a pass has made takes the bytecode of the first of these that has one: the value that it copies, one that
/// it replaces, its frame state, a value that uses it, an argument.
pub(super) fn infer_origins(record: &mut Record, graph: &Graph) {
    let first_new = record.origins.len();
    if first_new == graph.nodes.len() {
        return;
    }
    record.origins.resize(graph.nodes.len(), None);
    let new = || graph.nodes.keys().skip(first_new);
    let inherit = |record: &mut Record, heir: Value, from: Value| {
        if heir.index() >= first_new && graph[from].block.is_some() {
            record.origins[heir.index()] = record.origin(heir).or(record.origin(from));
        }
    };
    graph.copies.iter().flatten().for_each(|&(copy, original)| inherit(record, copy, original));
    // Phis are older than what flows into them, and say less.
    graph.nodes.keys().rev().for_each(|old| inherit(record, graph.resolve(old), old));

    let position = |value: Value| {
        let frames = graph.frames(graph[value].state.expand()?);
        Some(frames.map(|frame| (graph[frame].method, graph[frame].bci)).collect::<Vec<_>>())
    };
    let older: FxHashMap<_, _> =
        graph.nodes.keys().take(first_new).rev().filter_map(|old| Some((position(old)?, old))).collect();
    for value in new() {
        position(value).and_then(|at| older.get(&at)).into_iter().for_each(|&twin| inherit(record, value, twin));
    }
    for user in graph.nodes.keys().rev() {
        graph.args(user).iter().for_each(|&arg| inherit(record, arg, user));
    }
    for value in new() {
        graph.args(value).iter().for_each(|&arg| inherit(record, value, arg));
    }
}

/// Has no sections if nothing changed. Otherwise marks what is new, and what is gone in the last of `earlier`.
pub(super) fn list(name: &str, graph: &Graph, host: &dyn Host, earlier: &mut [Listing]) -> Listing {
    let order = BlockOrder::new(graph);
    let mut printer = Printer::new(graph, host);
    let sections = order.blocks.iter().map(|&block| section(graph, &order, &mut printer, block)).collect();
    let mut listing = Listing::new(name, "ssa", sections);
    let Some(before) = earlier.iter_mut().rfind(|listing| !listing.is_empty()) else {
        listing.summary = format!("{} instructions", listing.lines().count());
        return listing;
    };

    let mut old = FxHashMap::default();
    for section in &mut before.sections {
        old.extend(section.lines.iter_mut().map(|line| (line.values[0], (&section.label, line))));
    }
    let (mut added, mut changed) = (0, 0);
    for section in &mut listing.sections {
        for line in &mut section.lines {
            match old.remove(&line.values[0]) {
                None => (line.style, added) = (Style::Added, added + 1),
                Some((label, was))
                    if (label, &was.text, &was.details) != (&section.label, &line.text, &line.details) =>
                {
                    (line.style, changed) = (Style::Changed, changed + 1);
                }
                Some(_) => {}
            }
        }
    }
    let counts = [(added, "added"), (changed, "changed"), (old.len(), "removed")];
    listing.summary = join(counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")), ", ");
    for (value, (_, line)) in old {
        line.fate = Some(match graph.resolve(value) {
            heir if heir == value => format!("removed by {name}"),
            heir => format!("becomes {} in {name}", printer.value(heir)),
        });
    }
    if listing.summary.is_empty()
        && before.lines().map(|line| &line.values).eq(listing.lines().map(|line| &line.values))
    {
        (listing.summary, listing.sections) = ("no change".into(), Vec::new());
    }
    listing
}

fn section(graph: &Graph, order: &BlockOrder, printer: &mut Printer, block: Block) -> Section {
    let data = &graph[block];
    let mut lines: Vec<Line> = Vec::new();
    for value in graph.instructions(block) {
        let mut parts = printer.instruction_lines(value).into_iter();
        let text = parts.next().unwrap_or_default();
        lines.push(Line { details: parts.collect(), values: vec![value], ..Line::new(text) });
    }
    if let Some(last) = lines.last_mut().filter(|_| !data.succs.is_empty()) {
        last.text += &format!(" -> {}", join(data.succs.iter().map(|edge| edge.to.to_string()), ", "));
    }
    let edge = |edge: &crate::ir::Edge| Edge {
        to: edge.to.to_string(),
        text: if data.succs.len() > 1 { format!("{:.0}%", 100.0 * edge.probability) } else { String::new() },
        is_exceptional: graph[edge.to].body.first().is_some_and(|&first| graph[first].op == Op::Exception),
    };
    let kind = if data.preds.iter().any(|&pred| order.is_retreating(pred, block)) { "loop from" } else { "from" };
    let preds = join(data.preds.iter().map(Block::to_string), ", ");
    Section {
        label: block.to_string(),
        heading: if data.preds.len() > 1 { format!("{kind} {preds}") } else { String::new() },
        // A pass may leave a new block without one.
        frequency: Some(data.frequency).filter(|&runs| runs > 0.0),
        edges: data.succs.iter().map(edge).collect(),
        lines,
        inlined: None,
    }
}
