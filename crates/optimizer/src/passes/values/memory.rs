//! What mutable memory is known to hold, carried across merges and around the loops that do not write it.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::LoopId;
use crate::ir::{Access, Alias, Block, Card, Graph, Op, Order, Value};
use crate::passes::Shape;
use crate::passes::edit::Cursor;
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
        let is_new = |base: Value| graph[base].op.is_allocation();
        let is_older = |base: Value| matches!(graph[base].op, Op::Parameter(_) | Op::Object(_));
        let are_apart = |one: Value, other: Value| is_new(one) && one != other && (is_new(other) || is_older(other));
        let is_typed = self.access.alias.is_typed() && written.access.alias.is_typed();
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

#[derive(Default)]
pub struct Memory {
    cells: Cells,
    at_end: SecondaryMap<Block, Cells>,
    loop_writes: SecondaryMap<LoopId, Writes>,
    /// Phis for cells that differ between paths. Their blocks list them once a load needs them.
    unlisted: EntitySet<Value>,
    /// The phis for fields that loops update, with the value on entry. They get their arguments when the walk is over.
    carried: FxHashMap<Value, (Cell, Value)>,
    needed: Vec<Value>,
}

impl Memory {
    pub fn new(graph: &Graph, shape: &Shape) -> Memory {
        Memory { loop_writes: Writes::of_loops(graph, shape), ..Memory::default() }
    }

    pub fn enter(&mut self, graph: &mut Graph, shape: &Shape, block: Block) {
        let preds = SmallVec::<[Block; MAX_MERGED_PATHS]>::from_slice(&graph[block].preds);
        let is_back = |&pred: &Block| shape.order.is_retreating(pred, block);
        match (&preds[..], shape.loops.headed_by(block)) {
            (&[pred], _) if graph[pred].succs.len() == 1 => self.cells = std::mem::take(&mut self.at_end[pred]),
            (&[pred], _) => self.cells.clone_from(&self.at_end[pred]),
            (_, Some(id)) => {
                if let Some(preheader) = shape.loops.preheader(graph, id) {
                    self.enter_loop(graph, id, preheader, block);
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

    fn enter_loop(&mut self, graph: &mut Graph, id: LoopId, preheader: Block, header: Block) {
        let writes = &self.loop_writes[id];
        self.cells = std::mem::take(&mut self.at_end[preheader]);
        self.cells.retain_mut(|(cell, held)| {
            if !writes.carries(cell.base, cell.access.alias) || cell.access.indexed {
                return !writes.changes(cell.access.alias);
            }
            let phi = graph.add(Op::Phi, graph[*held].ty, &[]);
            graph[phi].block = header.into();
            self.unlisted.insert(phi);
            self.carried.insert(phi, (*cell, std::mem::replace(held, phi)));
            true
        });
    }

    /// Completes the loop phis that loads have needed. A back edge that does not know the field loads it.
    pub fn finish(&mut self, graph: &mut Graph, shape: &Shape) {
        while let Some(phi) = self.needed.pop() {
            let ((cell, first), header) = (self.carried[&phi], graph[phi].block.expect("it names its block"));
            for pred in graph[header].preds.clone() {
                let is_back = shape.order.is_retreating(pred, header);
                let known = if is_back { find(&self.at_end[pred], &cell) } else { Some(first) };
                let ty = graph[phi].ty;
                let input = known.unwrap_or_else(|| Cursor::at_end(graph, pred).load_here(cell.access, ty, cell.base));
                self.list(graph, input);
                graph.push_arg(phi, input);
            }
            graph[header].phis.push(phi);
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
            match self.unlisted.remove(phi) {
                true if self.carried.contains_key(&phi) => self.needed.push(phi),
                true => {
                    let block = graph[phi].block.expect("a merged cell's phi names its block");
                    graph[block].phis.push(phi);
                    pending.extend(graph.args(phi));
                }
                false => {}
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
                if access.alias.is_typed() {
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
