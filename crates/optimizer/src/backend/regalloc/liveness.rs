//! Lifetime intervals, with their holes and use positions, and the hints that can be read from the code.
//!
//! Instruction `i` has four positions, from `4 * i`: the gap for moves, where it reads, where it writes, and after.

use cranelift_entity::EntityRef;

use crate::backend::lir::{Block, Class, Constraint, Lir, Register, Role, Span, VReg};

pub fn gap_position(inst: u32) -> u32 {
    4 * inst
}

pub fn read_position(inst: u32) -> u32 {
    4 * inst + 1
}

pub fn write_position(inst: u32) -> u32 {
    4 * inst + 2
}

pub fn after_position(inst: u32) -> u32 {
    4 * inst + 3
}

pub fn inst_at(position: u32) -> u32 {
    position / 4
}

pub const NEVER: u32 = u32::MAX;

/// `from` is included and `to` is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LiveRange {
    pub from: u32,
    pub to: u32,
}

/// A place where a value would rather be in a register. Frame states have none.
#[derive(Clone, Copy)]
pub struct UsePosition {
    pub position: u32,
    pub frequency: f32,
    pub is_phi_input: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Interval {
    ranges: Span,
    uses: Span,
    pub defined_at: u32,
    pub defined_in: Block,
    /// From first to last in the order of [`rank`](crate::backend::lir::BlockData::rank), holes included.
    pub extent: (u64, u64),
    /// Where an instruction wants it, before any call.
    pub fixed_hint: Option<Register>,
    /// The phi that it most often flows to.
    pub phi: Option<VReg>,
}

pub struct Liveness {
    intervals: Vec<Interval>,
    ranges: Vec<LiveRange>,
    uses: Vec<UsePosition>,
    /// For each class, how many values are live as each instruction starts.
    pressure: Vec<[i32; 2]>,
    /// For each instruction, the position of the first call from there on along the likeliest path.
    next_call: Vec<u32>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Need {
    #[default]
    Frame,
    Operand,
    PhiInput,
}

/// A value is needed until `to`. The needs of one value form a list, in order of position.
#[derive(Clone, Copy, Default)]
struct Event {
    to: u32,
    block: Block,
    need: Need,
    next: u32,
}

struct Events {
    list: Vec<Event>,
    first: Vec<u32>,
}

impl Events {
    fn prepend(&mut self, vreg: VReg, block: Block, to: u32, need: Need) {
        let next = self.first[vreg.index()];
        if need != Need::Frame || next == NEVER || self.list[next as usize].block != block {
            self.first[vreg.index()] = self.list.len() as u32;
            self.list.push(Event { to, block, need, next });
        }
    }

    fn of(&self, vreg: VReg) -> impl Iterator<Item = &Event> {
        let at = |index: u32| self.list.get(index as usize);
        std::iter::successors(at(self.first[vreg.index()]), move |event| at(event.next))
    }
}

impl Liveness {
    /// Fails with a value that is used where its definition does not reach.
    pub fn compute(lir: &Lir) -> Result<Liveness, VReg> {
        let mut liveness = Liveness {
            intervals: vec![Interval { defined_at: NEVER, ..Interval::default() }; lir.vregs.len()],
            ranges: Vec::with_capacity(2 * lir.vregs.len()),
            uses: Vec::with_capacity(lir.operands.len()),
            pressure: vec![[0; 2]; lir.insts.len() + 1],
            next_call: vec![NEVER; lir.insts.len()],
        };
        let events = liveness.scan_code(lir);
        liveness.build_intervals(lir, &events)?;
        let mut live = [0; 2];
        for change in &mut liveness.pressure {
            live = [live[0] + change[0], live[1] + change[1]];
            *change = live;
        }
        Ok(liveness)
    }

    /// Walks backward, so that a frame shared by many sites of a block is visited only at the last.
    fn scan_code(&mut self, lir: &Lir) -> Events {
        let mut events =
            Events { list: Vec::with_capacity(2 * lir.operands.len()), first: vec![NEVER; lir.vregs.len()] };
        let mut frame_seen_in = vec![NEVER; lir.frames.len()];
        let mut phi_frequency = vec![-1.0; lir.vregs.len()];
        let mut hinted_at = vec![NEVER; lir.vregs.len()];
        for (block, data) in lir.blocks.iter().rev() {
            let likeliest = data.successors.iter().max_by_key(|&&next| lir.blocks[next].frequency.to_bits());
            let mut next_call = likeliest.map_or(NEVER, |&next| self.next_call[lir.blocks[next].insts.start as usize]);
            if let [next] = data.successors[..] {
                for (&input, &phi) in lir.list(data.arguments).iter().zip(lir.list(lir.blocks[next].parameters)) {
                    events.prepend(input, block, gap_position(data.insts.end), Need::PhiInput);
                    if input != phi && data.frequency > phi_frequency[input.index()] {
                        phi_frequency[input.index()] = data.frequency;
                        self.intervals[input.index()].phi = Some(phi);
                    }
                }
            }
            for index in (data.insts.start..data.insts.end).rev() {
                let inst = &lir.insts[index as usize];
                if let Some(site) = inst.site {
                    let to = if lir.sites[site].is_early { write_position(index) } else { after_position(index) };
                    for frame in lir.frames_of(site) {
                        if std::mem::replace(&mut frame_seen_in[frame.index()], block.as_u32()) == block.as_u32() {
                            break;
                        }
                        for &vreg in lir.list(lir.frames[frame].values) {
                            events.prepend(vreg, block, to, Need::Frame);
                        }
                    }
                }
                for (_, vreg, role, constraint) in lir.values(inst) {
                    if role == Role::Def {
                        self.define(vreg, block, write_position(index), hinted_at[vreg.index()] > next_call);
                    } else if role.is_use() {
                        let to = if role == Role::LateUse { after_position(index) } else { write_position(index) };
                        events.prepend(vreg, block, to, Need::Operand);
                        if let (Constraint::Fixed(register), false) = (constraint, data.is_cold) {
                            self.intervals[vreg.index()].fixed_hint = Some(register);
                            hinted_at[vreg.index()] = read_position(index);
                        }
                    }
                }
                if inst.op.is_call() {
                    next_call = read_position(index);
                }
                self.next_call[index as usize] = next_call;
            }
            for &phi in lir.list(data.parameters) {
                self.define(phi, block, gap_position(data.insts.start), hinted_at[phi.index()] > next_call);
            }
        }
        events
    }

    fn define(&mut self, vreg: VReg, block: Block, position: u32, call_precedes_hint: bool) {
        let interval = &mut self.intervals[vreg.index()];
        (interval.defined_at, interval.defined_in) = (position, block);
        interval.fixed_hint = interval.fixed_hint.filter(|_| !call_precedes_hint);
    }

    /// Follows each value from its uses back to its definition, which needs no fixed point, whatever the loops are.
    fn build_intervals(&mut self, lir: &Lir, events: &Events) -> Result<(), VReg> {
        let mut reach = vec![0; lir.blocks.len()];
        let mut reached: Vec<Block> = Vec::new();
        for (vreg, data) in lir.vregs.iter() {
            let first_use = self.uses.len();
            self.uses.extend(events.of(vreg).filter(|event| event.need != Need::Frame).map(|event| UsePosition {
                position: read_position(inst_at(event.to - 1)),
                frequency: lir.blocks[event.block].frequency,
                is_phi_input: event.need == Need::PhiInput,
            }));
            let interval = &mut self.intervals[vreg.index()];
            interval.uses = Span::new(first_use, self.uses.len());
            if interval.defined_at == NEVER {
                if data.constant.is_none() && events.of(vreg).next().is_some() {
                    return Err(vreg);
                }
                continue;
            }

            let mut extend = |reached: &mut Vec<Block>, block: Block, to: u32| {
                let end = &mut reach[block.index()];
                if *end == 0 {
                    reached.push(block);
                }
                *end = to.max(*end);
            };
            extend(&mut reached, interval.defined_in, interval.defined_at + 1);
            for event in events.of(vreg) {
                extend(&mut reached, event.block, event.to);
            }
            let mut explored = 1;
            while let Some(&block) = reached.get(explored) {
                if block.index() == 0 {
                    return Err(vreg);
                }
                for &predecessor in &lir.blocks[block].predecessors {
                    extend(&mut reached, predecessor, gap_position(lir.blocks[predecessor].insts.end));
                }
                explored += 1;
            }

            reached.sort_unstable();
            let first_range = self.ranges.len();
            interval.extent = (u64::MAX, 0);
            for block in reached.drain(..) {
                let start = gap_position(lir.blocks[block].insts.start);
                let from = if block == interval.defined_in { interval.defined_at } else { start };
                let to = std::mem::take(&mut reach[block.index()]);
                let rank = u64::from(lir.blocks[block].rank) << 32;
                let (first, last) = interval.extent;
                interval.extent = (first.min(rank | u64::from(from)), last.max(rank | u64::from(to)));
                match self.ranges[first_range..].last_mut() {
                    Some(last) if last.to == from => last.to = to,
                    _ => self.ranges.push(LiveRange { from, to }),
                }
            }
            interval.ranges = Span::new(first_range, self.ranges.len());
            for range in &self.ranges[first_range..] {
                self.pressure[range.from.div_ceil(4) as usize][data.ty.class() as usize] += 1;
                self.pressure[range.to.div_ceil(4) as usize][data.ty.class() as usize] -= 1;
            }
        }
        Ok(())
    }

    pub fn interval(&self, vreg: VReg) -> &Interval {
        &self.intervals[vreg.index()]
    }

    pub fn ranges(&self, vreg: VReg) -> &[LiveRange] {
        &self.ranges[self.interval(vreg).ranges.range()]
    }

    pub fn uses(&self, vreg: VReg) -> &[UsePosition] {
        &self.uses[self.interval(vreg).uses.range()]
    }

    pub fn uses_from(&self, vreg: VReg, position: u32) -> &[UsePosition] {
        let uses = self.uses(vreg);
        &uses[uses.partition_point(|next| next.position < position)..]
    }

    /// The end of the range around `position`, or 0 in a hole.
    pub fn live_until(&self, vreg: VReg, position: u32) -> u32 {
        let ranges = self.ranges(vreg);
        let range = ranges.get(ranges.partition_point(|range| range.to <= position));
        range.filter(|range| range.from <= position).map_or(0, |range| range.to)
    }

    /// Whether a value comes into the block that starts at `start`. The block's own phis do not.
    pub fn is_live_in(&self, vreg: VReg, start: u32) -> bool {
        self.interval(vreg).defined_at != start && self.live_until(vreg, start) != 0
    }

    pub fn pressure(&self, inst: u32, class: Class) -> i32 {
        self.pressure[inst as usize][class as usize]
    }

    pub fn next_call(&self, inst: u32) -> u32 {
        self.next_call[inst as usize]
    }
}
