//! The order in which blocks get their registers: the hot ones, each after its predecessors and with every loop in
//! one piece, and then the cold ones.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::analysis::{BlockOrder, Dominators, LoopId, Loops, update_frequencies};
use crate::ir::{Block, Edge, Graph, Op};

/// A block is cold if it runs less than this often for each trip of its loop, or each run of the method.
const COLD_SHARE: f32 = 0.01;

pub struct Schedule {
    pub blocks: Vec<Block>,
    pub hot_count: usize,
    /// For a hot loop's header, the index in `blocks` of the first block after the loop.
    pub loop_ends: SecondaryMap<Block, Option<u32>>,
    pub reverse_postorder: BlockOrder,
}

impl Schedule {
    /// Splits the graph's critical edges, and brings its frequencies up to date.
    pub fn new(graph: &mut Graph) -> Schedule {
        graph.split_critical_edges();
        let order = BlockOrder::new(graph);
        let loops = Loops::new(graph, &order, &Dominators::new(graph, &order));
        update_frequencies(graph, &order, &loops);
        let is_hot = hot_blocks(graph, &order, &loops);

        let mut waiting_for = SecondaryMap::<Block, usize>::new();
        for &block in &order.blocks {
            let preds = graph[block].preds.iter();
            waiting_for[block] = preds.filter(|&&pred| is_hot[pred] && !order.is_retreating(pred, block)).count();
        }
        // The blocks that are ready, for the method itself and then for each loop.
        let region = |id: Option<LoopId>| id.map_or(0, |id| id.index() + 1);
        let mut ready = vec![Vec::new(); loops.loops.len() + 1];
        ready[0].push(graph.entry);
        let (mut blocks, mut loop_ends) = (Vec::with_capacity(order.blocks.len()), SecondaryMap::new());
        let (mut current, mut edges) = (None, Vec::<Edge>::new());
        loop {
            let Some(block) = ready[region(current)].pop() else {
                let Some(finished) = current.map(|id| &loops.loops[id]) else { break };
                loop_ends[finished.header] = Some(blocks.len() as u32);
                current = finished.parent;
                continue;
            };
            blocks.push(block);
            current = loops.innermost(block);
            edges.extend(graph[block].succs.iter().rev());
            edges.sort_by(|first, second| first.probability.total_cmp(&second.probability));
            for Edge { to, .. } in
                edges.drain(..).filter(|edge| is_hot[edge.to] && !order.is_retreating(block, edge.to))
            {
                waiting_for[to] -= 1;
                if waiting_for[to] == 0 {
                    ready[region(surrounding_loop(&loops, to))].push(to);
                }
            }
        }
        let hot_count = blocks.len();
        blocks.extend(order.blocks.iter().filter(|&&block| !is_hot[block]));
        Schedule { blocks, hot_count, loop_ends, reverse_postorder: order }
    }
}

/// The innermost loop that contains `block` and does not start there.
fn surrounding_loop(loops: &Loops, block: Block) -> Option<LoopId> {
    loops.around(block).find(|&id| loops.loops[id].header != block)
}

/// Every hot block but the entry has a hot predecessor ahead of it.
fn hot_blocks(graph: &Graph, order: &BlockOrder, loops: &Loops) -> SecondaryMap<Block, bool> {
    let mut is_hot = SecondaryMap::new();
    is_hot[graph.entry] = true;
    for &block in &order.blocks[1..] {
        let head = surrounding_loop(loops, block).map_or(graph.entry, |id| loops.loops[id].header);
        let gives_up = matches!(graph[graph.terminator(block)].op, Op::Deoptimize(_) | Op::Unreachable);
        is_hot[block] = is_hot[head] && !gives_up && graph[block].frequency >= COLD_SHARE * graph[head].frequency;
    }
    for &block in order.blocks.iter().rev() {
        let earlier = graph[block].preds.iter().filter(|&&pred| !order.is_retreating(pred, block));
        if let (true, Some(&likeliest)) = (is_hot[block], earlier.max_by_key(|&&pred| graph[pred].frequency.to_bits()))
        {
            is_hot[likeliest] = true;
        }
    }
    is_hot
}
