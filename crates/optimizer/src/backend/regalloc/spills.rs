//! Where spilled values are stored, and which of them share a slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;

use super::liveness::{LiveRange, Liveness, inst_at};
use super::scan::{Home, Move, Phase, Plan};
use crate::backend::lir::{Lir, VReg};

const NO_SLOT: u32 = u32::MAX;
/// One store at the definition takes less code, so it wins unless the evictions run less than this often beside it.
const NEAR_TIE: f32 = 0.9;

pub struct Spills {
    pub spilled: Vec<VReg>,
    /// Such a value's slot is good for all its life, and its evictions store nothing.
    pub is_stored_at_definition: Vec<bool>,
    pub slots: Vec<u32>,
    pub slot_count: u32,
}

pub fn place(lir: &Lir, liveness: &Liveness, plan: &mut Plan) -> Spills {
    let mut spills = Spills {
        spilled: Vec::new(),
        is_stored_at_definition: vec![false; lir.vregs.len()],
        slots: vec![NO_SLOT; lir.vregs.len()],
        slot_count: 0,
    };
    for value in lir.vregs.keys().filter(|&vreg| !liveness.ranges(vreg).is_empty()) {
        let (interval, evictions) = (liveness.interval(value), plan.eviction_frequency[value.index()]);
        let register = plan.defined_in[value.index()];
        if register.is_some() && evictions < 0.0 {
            continue;
        }
        spills.spilled.push(value);
        if register.is_none() || evictions >= NEAR_TIE * lir.blocks[interval.defined_in].frequency {
            spills.is_stored_at_definition[value.index()] = true;
            plan.moves.extend(register.map(|register| Move {
                // The first gap from the definition on: its own for a phi, and else the next instruction's.
                inst: inst_at(interval.defined_at + 3),
                phase: Phase::StoreDefinition,
                is_parallel: false,
                value,
                from: Home::Register(register),
                to: Home::Memory(value),
                is_clean: false,
            }));
        }
    }
    if !spills.spilled.is_empty() {
        let mut webs = Webs::new(lir, liveness, &spills.spilled);
        webs.coalesce_phis(lir);
        webs.assign_slots(&mut spills);
    }
    spills
}

/// Groups of spilled values that are joined by phis and never live at once, so that moves between them vanish.
struct Webs<'a> {
    liveness: &'a Liveness,
    /// For each value, its index in `webs` if it is spilled.
    index_of: Vec<Option<u32>>,
    webs: Vec<Web>,
}

struct Web {
    /// The web that this one was merged into, or itself.
    leader: u32,
    first: VReg,
    /// Empty while `first` is the only member.
    ranges: Vec<LiveRange>,
    extent: (u64, u64),
    slot: u32,
}

impl<'a> Webs<'a> {
    /// Keeps the work of one merge bounded.
    const MAX_RANGES: usize = 256;

    fn new(lir: &Lir, liveness: &'a Liveness, spilled: &[VReg]) -> Webs<'a> {
        let mut index_of = vec![None; lir.vregs.len()];
        let webs = (0..).zip(spilled).map(|(leader, &first)| {
            index_of[first.index()] = Some(leader);
            Web { leader, first, ranges: Vec::new(), extent: liveness.interval(first).extent, slot: NO_SLOT }
        });
        let webs = webs.collect();
        Webs { liveness, index_of, webs }
    }

    fn leader(&mut self, vreg: VReg) -> Option<usize> {
        let mut index = self.index_of[vreg.index()]?;
        while self.webs[index as usize].leader != index {
            index = self.webs[index as usize].leader;
        }
        self.index_of[vreg.index()] = Some(index);
        Some(index as usize)
    }

    fn ranges(&self, index: usize) -> &[LiveRange] {
        let web = &self.webs[index];
        if web.ranges.is_empty() { self.liveness.ranges(web.first) } else { &web.ranges }
    }

    fn coalesce_phis(&mut self, lir: &Lir) {
        let mut merged = Vec::new();
        for block in lir.blocks.values() {
            let [next] = block.successors[..] else { continue };
            for (&input, &phi) in lir.list(block.arguments).iter().zip(lir.list(lir.blocks[next].parameters)) {
                let (Some(first), Some(second)) = (self.leader(input), self.leader(phi)) else { continue };
                if first == second || self.ranges(first).len() + self.ranges(second).len() > Self::MAX_RANGES {
                    continue;
                }
                merged.clear();
                merged.extend_from_slice(self.ranges(first));
                merged.extend_from_slice(self.ranges(second));
                merged.sort();
                if merged.windows(2).all(|pair| pair[0].to <= pair[1].from) {
                    merged.dedup_by(|later, earlier| {
                        let touches = earlier.to == later.from;
                        if touches {
                            earlier.to = later.to;
                        }
                        touches
                    });
                    let (kept, absorbed) = (first.min(second), first.max(second));
                    self.webs[absorbed].leader = kept as u32;
                    let (start, end) = self.webs[absorbed].extent;
                    let web = &mut self.webs[kept];
                    web.extent = (web.extent.0.min(start), web.extent.1.max(end));
                    std::mem::swap(&mut web.ranges, &mut merged);
                }
            }
        }
    }

    /// Colours the webs' extents, lowest slot first.
    fn assign_slots(&mut self, spills: &mut Spills) {
        let mut leaders: Vec<&mut Web> =
            (0..).zip(&mut self.webs).filter(|(index, web)| web.leader == *index).map(|(_, web)| web).collect();
        leaders.sort_unstable_by_key(|web| web.extent.0);
        let (mut busy, mut free) = (BinaryHeap::new(), BinaryHeap::new());
        for web in leaders {
            while let Some(&Reverse((end, slot))) = busy.peek()
                && end <= web.extent.0
            {
                busy.pop();
                free.push(Reverse(slot));
            }
            web.slot = free.pop().map_or(spills.slot_count, |Reverse(slot)| slot);
            spills.slot_count = spills.slot_count.max(web.slot + 1);
            busy.push(Reverse((web.extent.1, web.slot)));
        }
        for &vreg in &spills.spilled {
            spills.slots[vreg.index()] = self.leader(vreg).map_or(NO_SLOT, |leader| self.webs[leader].slot);
        }
    }
}
