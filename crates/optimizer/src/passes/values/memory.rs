//! What mutable memory is known to hold, carried across merges and around the loops that do not write it.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::analysis::LoopId;
use crate::ir::{Access, Alias, Block, Card, Graph, Op, Order, Value};
use crate::passes::Shape;
use crate::passes::loops::writes::Writes;

/// Bounds the work at each block and each store.
const MAX_CELLS: usize = 32;
const MAX_MERGED_PATHS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
struct Cell {
    /// Never an [`Op::Decode`].
    base: Value,
    index: PackedOption<Value>,
    access: Access,
}

impl Cell {
    fn of(graph: &Graph, instruction: Value, access: Access) -> Cell {
        let args = graph.args(instruction);
        let index = access.indexed.then(|| args[1]).into();
        Cell { base: graph.object_of(args[0]), index, access: Access { card: Card::None, ..access } }
    }

    fn may_overlap(&self, written: &Cell, graph: &Graph) -> bool {
        if !self.access.alias.is_changed_by(written.access.alias) {
            return false;
        }
        let is_new = |base: Value| matches!(graph[base].op, Op::New(_) | Op::NewArray(_));
        let is_older = |base: Value| matches!(graph[base].op, Op::Parameter(_) | Op::Object(_));
        let are_apart = |one: Value, other: Value| is_new(one) && one != other && (is_new(other) || is_older(other));
        let is_typed = self.access.alias != Alias::Any && written.access.alias != Alias::Any;
        let are_other_elements = self.access == written.access
            && matches!(self.access.alias, Alias::Element(_))
            && self.index.expand().zip(written.index.expand()).is_some_and(|(a, b)| always_differ(graph, a, b));
        !(is_typed && (are_apart(self.base, written.base) || are_apart(written.base, self.base)) || are_other_elements)
    }
}

fn always_differ(graph: &Graph, one: Value, other: Value) -> bool {
    let ((one, offset), (other, other_offset)) = (graph.split_offset(one), graph.split_offset(other));
    one == other && offset != other_offset
}

/// Oldest first. A narrow cell's value may still have to be narrowed.
type Cells = Vec<(Cell, Value)>;

pub struct Memory {
    cells: Cells,
    at_end: SecondaryMap<Block, Cells>,
    loop_writes: SecondaryMap<LoopId, Writes>,
    /// Phis for cells that differ between paths. Their blocks list them once a load needs them.
    unlisted: EntitySet<Value>,
}

impl Memory {
    pub fn new(graph: &Graph, shape: &Shape) -> Memory {
        let loop_writes = Writes::of_loops(graph, shape);
        Memory { cells: Cells::new(), at_end: SecondaryMap::new(), loop_writes, unlisted: EntitySet::new() }
    }

    pub fn enter(&mut self, graph: &mut Graph, shape: &Shape, block: Block) {
        let preds = SmallVec::<[Block; MAX_MERGED_PATHS]>::from_slice(&graph[block].preds);
        let is_back = |&pred: &Block| shape.order.is_retreating(pred, block);
        match (&preds[..], shape.loops.headed_by(block)) {
            (&[pred], _) if graph[pred].succs.len() == 1 => self.cells = std::mem::take(&mut self.at_end[pred]),
            (&[pred], _) => self.cells.clone_from(&self.at_end[pred]),
            (_, Some(id)) => {
                if let Some(preheader) = shape.loops.preheader(graph, id) {
                    self.cells = std::mem::take(&mut self.at_end[preheader]);
                    self.cells.retain(|(cell, _)| !self.loop_writes[id].changes(cell.access.alias));
                }
            }
            ([first, ..], None) if preds.len() <= MAX_MERGED_PATHS && !preds.iter().any(is_back) => {
                for index in 0..self.at_end[*first].len() {
                    self.merge(graph, block, &preds, self.at_end[*first][index].0);
                }
            }
            _ => {}
        }
    }

    /// A cell that every path knows has a base and an index that dominate them all.
    fn merge(&mut self, graph: &mut Graph, block: Block, preds: &[Block], cell: Cell) {
        let inputs: Option<SmallVec<[Value; MAX_MERGED_PATHS]>> =
            preds.iter().map(|&pred| find(&self.at_end[pred], &cell)).collect();
        let Some(inputs) = inputs else { return };
        let mut merged = inputs[0];
        if inputs.iter().any(|&input| input != merged) {
            merged = graph.add(Op::Phi, graph[merged].ty, &inputs);
            graph[merged].block = block.into();
            self.unlisted.insert(merged);
        }
        self.cells.push((cell, merged));
    }

    pub fn leave(&mut self, block: Block) {
        self.at_end[block] = std::mem::take(&mut self.cells);
    }

    /// What a plain load's cell holds, if that is known. Otherwise it is known from now on.
    pub fn load(&mut self, graph: &mut Graph, load: Value, access: Access) -> Option<Value> {
        let cell = Cell::of(graph, load, access);
        let Some(known) = find(&self.cells, &cell).filter(|&known| graph[known].ty == graph[load].ty) else {
            self.remember(cell, load);
            return None;
        };
        if self.unlisted.contains(known) {
            // A descriptor holds for whatever a field has held.
            if matches!(access.alias, Alias::Field(_)) {
                graph[known].facts = graph[load].facts;
            }
            self.list(graph, known);
        }
        Some(known)
    }

    fn list(&mut self, graph: &mut Graph, phi: Value) {
        let mut pending = vec![phi];
        while let Some(phi) = pending.pop() {
            if self.unlisted.remove(phi) {
                let block = graph[phi].block.expect("a merged cell's phi names its block");
                graph[block].phis.push(phi);
                pending.extend(graph.args(phi));
            }
        }
    }

    /// Takes note of any instruction but a plain load.
    pub fn pass(&mut self, graph: &Graph, instruction: Value) {
        match graph[instruction].op {
            Op::Store(access) if access.order == Order::Plain => {
                let written = Cell::of(graph, instruction, access);
                self.cells.retain(|(cell, _)| !cell.may_overlap(&written, graph));
                // Raw memory may be written with a `boolean` that has not been masked.
                if access.alias != Alias::Any {
                    self.remember(written, graph.args(instruction)[access.address_args()]);
                }
            }
            op => {
                if let Some(written) = op.writes() {
                    self.cells.retain(|(cell, _)| !cell.access.alias.is_changed_by(written));
                }
            }
        }
    }

    fn remember(&mut self, cell: Cell, value: Value) {
        if self.cells.len() == MAX_CELLS {
            self.cells.remove(0);
        }
        self.cells.push((cell, value));
    }
}

fn find(cells: &Cells, wanted: &Cell) -> Option<Value> {
    cells.iter().rev().find(|(cell, _)| cell == wanted).map(|&(_, value)| value)
}
