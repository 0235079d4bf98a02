//! Where blocks go in the code: likely paths fall through, loops end with their test, and cold blocks come last.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::backend::lir::{Block, Lir, Op};
use crate::backend::regalloc::Allocation;

/// A merge follows a predecessor ahead of its turn if it gets this share of its runs from there.
const DOMINANT_SHARE: f32 = 0.7;
/// A loop is turned if it makes more trips than this, and its top is aligned to 16 and to 32 bytes above the next two.
const TURNED_TRIPS: f32 = 2.0;
const ALIGNED_TRIPS: f32 = 4.0;
const WIDELY_ALIGNED_TRIPS: f32 = 32.0;

pub struct Layout {
    pub blocks: Vec<Block>,
    /// Where a jump to each block really goes. Blocks that only jump are left out.
    pub targets: SecondaryMap<Block, Block>,
    pub alignments: SecondaryMap<Block, u32>,
}

/// A loop that is being laid out, or the whole method.
struct Region {
    header: Block,
    /// The blocks before this one are placed.
    cursor: u32,
    end: u32,
    /// Where the header is in the layout.
    start: usize,
    is_innermost: bool,
    /// The blocks that lead from the loop's start straight around to it again end here in the layout.
    latch: Option<usize>,
}

struct Planner<'a> {
    lir: &'a Lir,
    layout: Layout,
    is_done: Vec<bool>,
    /// How many edges from earlier blocks that are not placed yet lead to each block.
    waiting_for: Vec<u32>,
    regions: Vec<Region>,
}

pub fn plan(lir: &Lir, allocation: &Allocation) -> Layout {
    let only_jumps = |block: Block| {
        let first = lir.blocks[block].insts.start;
        let is_bare = lir.insts[first as usize].op == Op::Jump && allocation.edits_before(first).is_empty();
        is_bare && lir.blocks[block].loop_end.is_none()
    };
    let mut by_rank: Vec<Block> = lir.blocks.keys().collect();
    by_rank.sort_unstable_by_key(|&block| std::cmp::Reverse(lir.blocks[block].rank));
    let mut targets = SecondaryMap::new();
    for block in by_rank {
        targets[block] = match lir.blocks[block].successors[..] {
            [next] if only_jumps(block) && lir.blocks[next].rank > lir.blocks[block].rank => targets[next],
            [next] if only_jumps(block) && !only_jumps(next) => next,
            _ => block,
        };
    }
    let is_done: Vec<bool> = lir.blocks.keys().map(|block| targets[block] != block).collect();
    let mut waiting_for = vec![0; lir.blocks.len()];
    for (block, data) in lir.blocks.iter().filter(|(block, _)| !is_done[block.index()]) {
        for target in data.successors.iter().map(|&next| targets[next]).filter(|&target| target > block) {
            waiting_for[target.index()] += 1;
        }
    }
    let layout = Layout { blocks: Vec::with_capacity(lir.blocks.len()), targets, alignments: SecondaryMap::new() };
    let end = lir.blocks.len() as u32;
    let method = Region { header: Block::new(0), cursor: 0, end, start: 0, is_innermost: false, latch: None };
    let mut planner = Planner { lir, layout, is_done, waiting_for, regions: vec![method] };
    let mut next = Some(Block::new(0));
    while let Some(block) = next {
        planner.place(block);
        next = planner.continuation(block).or_else(|| planner.restart());
    }
    planner.layout
}

impl Planner<'_> {
    fn place(&mut self, block: Block) {
        let (data, position) = (&self.lir.blocks[block], self.layout.blocks.len());
        self.is_done[block.index()] = true;
        self.layout.blocks.push(block);
        if let Some(end) = data.loop_end {
            self.regions.last_mut().into_iter().for_each(|outer| outer.is_innermost = false);
            let cursor = block.as_u32();
            self.regions.push(Region { header: block, cursor, end, start: position, is_innermost: true, latch: None });
        }
        for target in data.successors.iter().map(|&next| self.layout.targets[next]) {
            if target > block {
                self.waiting_for[target.index()] -= 1;
            } else if let Some(region) = self.regions.last_mut().filter(|region| region.header == target) {
                let is_hotter = |latch: usize| data.frequency > self.lir.blocks[self.layout.blocks[latch]].frequency;
                region.latch = Some(region.latch.filter(|&latch| !is_hotter(latch)).unwrap_or(position));
            }
        }
    }

    /// The successor that `block` should fall into.
    fn continuation(&self, block: Block) -> Option<Block> {
        let (data, region) = (&self.lir.blocks[block], self.regions.last()?);
        let edges = data.successors.iter().rev().filter_map(|&next| {
            let flow = if data.successors.len() == 1 { data.frequency } else { self.lir.blocks[next].frequency };
            let target = self.layout.targets[next];
            let to = &self.lir.blocks[target];
            let is_due = self.waiting_for[target.index()] == 0 || flow >= DOMINANT_SHARE * to.frequency;
            let belongs = target.as_u32() < region.end && to.is_cold == data.is_cold;
            (!self.is_done[target.index()] && is_due && belongs).then_some((flow.to_bits(), target))
        });
        edges.max_by_key(|&(flow, _)| flow).map(|(_, target)| target)
    }

    /// The first block that is left in the innermost open loop. After a loop comes its exit.
    fn restart(&mut self) -> Option<Block> {
        loop {
            let region = self.regions.last_mut()?;
            while region.cursor < region.end && self.is_done[region.cursor as usize] {
                region.cursor += 1;
            }
            if region.cursor < region.end {
                return Some(Block::from_u32(region.cursor));
            }
            let finished = self.regions.pop()?;
            if !self.regions.is_empty() {
                self.finish_loop(&finished);
                let last = self.layout.blocks[self.layout.blocks.len() - 1];
                let after = (finished.end < self.regions.last()?.end).then(|| Block::from_u32(finished.end));
                let after = after.filter(|&after| !self.is_done[after.index()] && !self.lir.blocks[after].is_cold);
                if let Some(exit) = self.continuation(last).or(after) {
                    return Some(exit);
                }
            }
        }
    }

    /// Turns the loop so that its likeliest exit test is also its jump back, and aligns its top.
    fn finish_loop(&mut self, region: &Region) {
        let (lir, Layout { blocks, targets, alignments }) = (self.lir, &mut self.layout);
        let header = &lir.blocks[region.header];
        let entering = header.predecessors.iter().filter(|&&predecessor| predecessor < region.header);
        let trips = header.frequency / entering.map(|&predecessor| lir.blocks[predecessor].frequency).sum::<f32>();
        if let Some(latch) =
            region.latch.filter(|&latch| lir.blocks[blocks[latch]].successors.len() == 1 && trips > TURNED_TRIPS)
        {
            let is_inside = |block: Block| (region.header.as_u32()..region.end).contains(&block.as_u32());
            let exits = (region.start..latch).filter_map(|position| {
                let &[first, second] = &lir.blocks[blocks[position]].successors[..] else { return None };
                let (stay, exit) = if is_inside(first) { (first, second) } else { (second, first) };
                let is_branch =
                    matches!(lir.insts[lir.blocks[blocks[position]].insts.end as usize - 1].op, Op::Branch(_));
                let is_once_a_trip = lir.blocks[stay].frequency <= 1.01 * header.frequency;
                (is_branch && is_once_a_trip && !is_inside(exit) && targets[stay] == blocks[position + 1])
                    .then_some((lir.blocks[exit].frequency.to_bits(), position))
            });
            if let Some((_, position)) = exits.max() {
                blocks[region.start..=latch].rotate_left(position + 1 - region.start);
            }
        }
        if region.is_innermost && trips > ALIGNED_TRIPS && header.frequency > 1.0 {
            alignments[blocks[region.start]] = if trips > WIDELY_ALIGNED_TRIPS { 32 } else { 16 };
        }
    }
}
