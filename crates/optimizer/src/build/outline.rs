//! A method's bytecode as blocks, with its loops and the locals that they store.
//!
//! Bytecode may appear in several blocks, once for each *context*. A subroutine is copied for each `jsr`. Entering
//! at an inner loop copies that loop apart from the loops around it, which so keep their shape.

use cranelift_entity::SecondaryMap;
use dewar_classfile::{Code, Instruction, decode};
use dewar_host::{Host, MethodId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::locals::LocalSet;
use super::{Step, Stop, profile};
use crate::analysis::{BlockOrder, Dominators, Loops, update_frequencies};
use crate::ir::{Block, Graph};

const MAX_BLOCKS: usize = 10_000;
/// Each handler and each loop may cover every block.
const MAX_HANDLERS: usize = 500;
const MAX_LOOPS: usize = 1000;
/// How many of the loops around an on-stack entry get a copy of their own.
const MAX_PEELED_LOOPS: u8 = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Context {
    /// Each running subroutine's start and return address.
    subroutines: SmallVec<[(u16, u16); 2]>,
    /// A jump to below this bci goes round a loop that encloses the on-stack entry.
    floor: u16,
    peeled: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Span {
    pub start: u16,
    /// The bci of the last instruction.
    pub last: u16,
    /// Where a `ret` here must go.
    pub return_address: Option<u16>,
    /// The blocks of the handlers that cover all of it.
    pub handlers: SmallVec<[Block; 2]>,
    /// Set if a cycle closes here.
    pub header: Option<Header>,
}

#[derive(Clone, Debug)]
pub struct Header {
    /// Expected runs of the header for each entry.
    pub trips: f32,
    /// `None` where any local may change, because the method has a cycle with several entries.
    pub stored: Option<LocalSet>,
}

pub struct Outline {
    /// Blocks and edges only. The entry block has no bytecode, and successors are sorted by bci.
    pub cfg: Graph,
    pub order: BlockOrder,
    pub spans: SecondaryMap<Block, Span>,
    /// Whether it has a cycle of any kind.
    pub has_loop: bool,
}

pub fn instruction_at<'a>(code: &Code<'a>, bci: u16) -> Step<(Instruction<'a>, u16)> {
    let (instruction, next) = decode(code.bytecode, bci.into()).map_err(|_| Stop::Bail("malformed bytecode"))?;
    Ok((instruction, next as u16))
}

impl Span {
    pub fn instructions<'a>(&self, code: &Code<'a>) -> impl Iterator<Item = (u16, Instruction<'a>)> + use<'a> {
        let (code, last, mut bci) = (*code, self.last, self.start);
        std::iter::from_fn(move || {
            let (instruction, next) = (bci <= last).then(|| instruction_at(&code, bci).ok())??;
            Some((std::mem::replace(&mut bci, next), instruction))
        })
    }
}

impl Outline {
    pub fn new(host: &dyn Host, method: MethodId, code: &Code, entry_bci: u16) -> Step<Outline> {
        if code.handlers().nth(MAX_HANDLERS).is_some() {
            return Err(Stop::Bail("too many handlers"));
        }
        let mut finder = Finder {
            code,
            leaders: leaders(code, entry_bci)?,
            cfg: Graph::new(method, None),
            spans: SecondaryMap::new(),
            known: FxHashMap::default(),
            pending: Vec::new(),
        };
        let first = finder.block_at(entry_bci, Context { floor: entry_bci, ..Context::default() });
        finder.cfg.add_edge(finder.cfg.entry, first, 1.0);
        while let Some((block, context)) = finder.pending.pop() {
            finder.scan(block, &context)?;
        }
        let Finder { cfg, spans, .. } = finder;
        let order = BlockOrder::new(&cfg);
        let mut outline = Outline { cfg, order, spans, has_loop: false };
        let cycles = outline.find_headers();
        if cycles > MAX_LOOPS {
            return Err(Stop::Bail("too many loops"));
        }
        outline.has_loop = cycles > 0;
        if outline.has_loop {
            outline.describe_loops(host, method, code)?;
        }
        Ok(outline)
    }

    /// The blocks that have bytecode, in reverse postorder.
    pub fn blocks(&self) -> &[Block] {
        &self.order.blocks[1..]
    }

    /// The successor of `from` that starts at `bci`.
    pub fn target(&self, from: Block, bci: u16) -> Block {
        self.cfg[from].succs[self.edge_to(from, bci)].to
    }

    fn edge_to(&self, from: Block, bci: u16) -> usize {
        self.cfg[from].succs.partition_point(|edge| self.spans[edge.to].start < bci)
    }

    fn find_headers(&mut self) -> usize {
        let mut found = 0;
        for &block in &self.order.blocks {
            if self.cfg[block].preds.iter().any(|&pred| self.order.is_retreating(pred, block)) {
                self.spans[block].header = Some(Header { trips: profile::USUAL_TRIPS, stored: None });
                found += 1;
            }
        }
        found
    }

    fn describe_loops(&mut self, host: &dyn Host, method: MethodId, code: &Code) -> Step<()> {
        let loops = Loops::new(&self.cfg, &self.order, &Dominators::new(&self.cfg, &self.order));
        if loops.has_irreducible {
            return Ok(());
        }
        for index in 1..self.order.blocks.len() {
            self.weigh_edges(host, method, code, self.order.blocks[index])?;
        }
        update_frequencies(&mut self.cfg, &self.order, &loops);
        for found in loops.loops.values() {
            let cfg = &self.cfg;
            let entries = cfg[found.header].preds.iter().filter(|pred| !found.latches.contains(pred));
            let entering: f32 = entries.map(|&pred| cfg.edge_frequency(pred, found.header)).sum();
            let trips = if entering > 0.0 { cfg[found.header].frequency / entering } else { 1.0 };
            self.spans[found.header].header = Some(Header { trips, stored: Some(self.stored(code, &found.blocks)) });
        }
        Ok(())
    }

    fn weigh_edges(&mut self, host: &dyn Host, method: MethodId, code: &Code, block: Block) -> Step<()> {
        let bci = self.spans[block].last;
        let mut add = |target: usize, probability: f32| {
            let edge = self.edge_to(block, target as u16);
            if let Some(edge) = self.cfg[block].succs.get_mut(edge) {
                edge.probability += probability;
            }
        };
        match instruction_at(code, bci)? {
            (Instruction::If { target, .. }, next) => {
                let [taken, not_taken] = profile::branch(host, method, bci);
                add(target, taken.probability);
                add(next.into(), not_taken.probability);
            }
            (Instruction::Switch(switch), _) => {
                profile::switch(host, method, bci, &switch)
                    .iter()
                    .for_each(|&(to, odds)| add(to.into(), odds.probability));
            }
            (Instruction::Goto(target) | Instruction::Jsr(target), _) => add(target, 1.0),
            (Instruction::Ret(_), _) => add(0, 1.0),
            (instruction, next) if instruction.falls_through() => add(next.into(), 1.0),
            _ => {}
        }
        Ok(())
    }

    /// The locals that these blocks store.
    pub fn stored(&self, code: &Code, blocks: &[Block]) -> LocalSet {
        let mut stored = LocalSet::new(code.max_locals);
        for (_, instruction) in blocks.iter().flat_map(|&block| self.spans[block].instructions(code)) {
            if let Instruction::Store { local, .. } | Instruction::Increment { local, .. } = instruction {
                stored.insert(local);
            }
        }
        stored
    }
}

/// Marks each bci that control may reach other than from the instruction before, or where the handlers change.
fn leaders(code: &Code, entry_bci: u16) -> Step<Vec<bool>> {
    let mut leaders = vec![false; code.bytecode.len() + 1];
    let handlers = code.handlers().flat_map(|handler| [handler.start, handler.end, handler.handler]);
    for bci in handlers.chain([entry_bci]) {
        *leaders.get_mut(usize::from(bci)).ok_or(Stop::Bail("malformed bytecode"))? = true;
    }
    for decoded in code.instructions() {
        match decoded.map_err(|_| Stop::Bail("malformed bytecode"))?.1 {
            Instruction::If { target, .. } | Instruction::Goto(target) | Instruction::Jsr(target) => {
                leaders[target] = true;
            }
            Instruction::Switch(switch) => switch.targets().for_each(|target| leaders[target] = true),
            _ => {}
        }
    }
    Ok(leaders)
}

struct Finder<'a> {
    code: &'a Code<'a>,
    leaders: Vec<bool>,
    cfg: Graph,
    spans: SecondaryMap<Block, Span>,
    known: FxHashMap<(u16, Context), Block>,
    pending: Vec<(Block, Context)>,
}

impl Finder<'_> {
    fn block_at(&mut self, start: u16, mut context: Context) -> Block {
        if start < context.floor && context.peeled < MAX_PEELED_LOOPS {
            (context.floor, context.peeled) = (start, context.peeled + 1);
        }
        *self.known.entry((start, context)).or_insert_with_key(|(_, context)| {
            let block = self.cfg.add_block(0.0);
            let return_address = context.subroutines.last().map(|&(_, address)| address);
            self.spans[block] = Span { start, return_address, ..Span::default() };
            self.pending.push((block, context.clone()));
            block
        })
    }

    fn scan(&mut self, block: Block, context: &Context) -> Step<()> {
        if self.cfg.blocks.len() > MAX_BLOCKS {
            return Err(Stop::Bail("too many blocks"));
        }
        let start = self.spans[block].start;
        let (mut bci, mut after) = (start, context.clone());
        let mut targets = SmallVec::<[usize; 4]>::new();
        loop {
            let (instruction, next) = instruction_at(self.code, bci)?;
            match instruction {
                Instruction::If { target, .. } => targets.extend([next.into(), target]),
                Instruction::Goto(target) => targets.push(target),
                Instruction::Switch(switch) => targets.extend(switch.targets()),
                Instruction::Jsr(target) => {
                    // Subroutines do not recurse, so one that is called again has been left by a jump.
                    let running = after.subroutines.iter().take_while(|&&(start, _)| start != target as u16).count();
                    after.subroutines.truncate(running);
                    after.subroutines.push((target as u16, next));
                    targets.push(target);
                }
                Instruction::Ret(_) => {
                    targets.push(after.subroutines.pop().ok_or(Stop::Bail("ret outside a subroutine"))?.1.into());
                }
                Instruction::Return(_) | Instruction::Throw => {}
                _ if self.leaders[usize::from(next)] => targets.push(next.into()),
                _ => {
                    bci = next;
                    continue;
                }
            }
            break;
        }
        self.spans[block].last = bci;
        let mut successors: SmallVec<[Block; 4]> =
            targets.iter().map(|&target| self.block_at(target as u16, after.clone())).collect();
        for handler in self.code.handlers().filter(|handler| (handler.start..handler.end).contains(&start)) {
            let target = self.block_at(handler.handler, context.clone());
            self.spans[block].handlers.push(target);
            successors.push(target);
            if handler.catch_type == 0 {
                break;
            }
        }
        successors.sort_unstable_by_key(|&next| self.spans[next].start);
        successors.dedup();
        successors.into_iter().for_each(|next| self.cfg.add_edge(block, next, 0.0));
        Ok(())
    }
}
