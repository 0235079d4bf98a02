//! Lists the LIR and the machine code for a trace, under the names that the graph gave their values and blocks.

use cranelift_entity::{EntityRef, SecondaryMap};
use dewar_host::{CompiledCode, Home, Host, OnException, Place, Safepoint, SafepointKind, StateValue, Symbol};
use dewar_x64::Gpr;

use super::lir::{self, Constant, Lir, VReg};
use super::print::{self, Names};
use super::regalloc::Allocation;
use super::schedule::Schedule;
use super::select::Selection;
use crate::inspect::{CodeMark, Disassembly, Edge, Line, Listing, Printer, Section, Style, Trace, dotted, short_name};
use crate::ir::{Graph, Value};

pub struct Lister<'a> {
    trace: &'a Trace,
    host: &'a dyn Host,
    lir: &'a Lir,
    schedule: &'a Schedule,
    printer: Printer<'a>,
    values: SecondaryMap<VReg, Option<Value>>,
    /// For each instruction, the values of the tree that it covers, the root last.
    covered: Vec<Vec<Value>>,
}

impl Names for Lister<'_> {
    fn value(&self, vreg: VReg) -> String {
        match (self.values[vreg], self.lir.vregs[vreg].constant) {
            (Some(value), _) => self.printer.value(value),
            (None, Some(Constant::Bits(bits))) => bits.to_string(),
            (None, Some(Constant::Symbol(symbol))) => self.symbol(symbol),
            (None, Some(constant)) => dotted(constant),
            (None, None) => format!("t{}", vreg.index()),
        }
    }

    fn block(&self, block: lir::Block) -> String {
        self.schedule.blocks[block.index()].to_string()
    }

    fn symbol(&self, symbol: Symbol) -> String {
        self.printer.symbol(symbol)
    }
}

impl<'a> Lister<'a> {
    /// Lists the selected instructions at once, in case allocation fails.
    #[cold]
    pub fn new(
        trace: &'a Trace,
        graph: &'a Graph,
        host: &'a dyn Host,
        schedule: &'a Schedule,
        selection: &'a Selection,
    ) -> Lister<'a> {
        let lir = &selection.lir;
        let mut values = SecondaryMap::new();
        for (value, vreg) in selection.vregs.iter() {
            vreg.expand().into_iter().for_each(|vreg| values[vreg] = Some(value));
        }
        // A value that made no instruction is part of the next one.
        let (mut covered, mut done) = (vec![Vec::new(); lir.insts.len() + 1], 0);
        for (value, end) in trace.selections().into_iter().filter(|&(value, _)| graph[value].block.is_some()) {
            covered[done..end.max(done + 1)].iter_mut().for_each(|values| values.push(value));
            done = end;
        }
        let printer = Printer::new(graph, host);
        let mut lister = Lister { trace, host, lir, schedule, printer, values, covered };
        for (index, inst) in lir.insts.iter().enumerate().filter(|(_, inst)| inst.op == lir::Op::Receive) {
            lister.covered[index] = lir.values(inst).filter_map(|(_, vreg, ..)| lister.values[vreg]).collect();
        }
        trace.keep_selected(lister.list("instructions", None, &[]));
        lister
    }

    pub fn allocated(&self, allocation: &Allocation, needless: &[bool]) {
        let listing = self.list("registers", Some(allocation), needless);
        let moves = listing.lines().filter(|line| line.style == Style::Move).count();
        let summary = format!("moves: {moves}, spill slots: {}", allocation.slot_count);
        self.trace.keep_allocated(Listing { summary, ..listing });
    }

    fn list(&self, title: &str, allocation: Option<&Allocation>, needless: &[bool]) -> Listing {
        let printer = print::Printer { lir: self.lir, allocation, names: self };
        let section = |(block, data): (lir::Block, &lir::BlockData)| {
            let mut lines = Vec::new();
            for index in data.insts.range() {
                lines.extend(printer.moves(index).map(|text| Line { style: Style::Move, ..Line::new(text) }));
                let style = if needless.get(index) == Some(&true) { Style::Faint } else { Style::Plain };
                let (details, values) = (Vec::from_iter(printer.site(index)), self.covered[index].clone());
                let note = if style == Style::Faint { "dropped".into() } else { String::new() };
                lines.push(Line { note, details, values, style, ..Line::new(printer.instruction(block, index)) });
            }
            let edge = |&to: &lir::Block| Edge {
                to: self.block(to),
                text: String::new(),
                is_exceptional: self.lir.blocks[to].is_landing,
            };
            let edges = data.successors.iter().map(edge).collect();
            Section { heading: printer.heading(block), edges, lines, ..self.section(block) }
        };
        let listing = Listing::new(title, "lir", self.lir.blocks.iter().map(section).collect());
        Listing { summary: format!("{} selected", self.lir.insts.len()), ..listing }
    }

    fn section(&self, block: lir::Block) -> Section {
        Section { label: self.block(block), frequency: Some(self.lir.blocks[block].frequency), ..Section::default() }
    }

    pub fn emitted(&self, code: &CompiledCode) {
        let (mut text, mut stubs) = (Disassembly::new(&code.bytes, self.host.target()), 0);
        for (offset, mark) in self.trace.marks() {
            let mut line = Line::default();
            match mark {
                CodeMark::Prologue => {
                    text.heading(offset, &format!("prologue, for a frame of {} bytes", code.frame_size))
                }
                CodeMark::Block(index) => text.section(offset, self.section(lir::Block::new(index))),
                CodeMark::Moves => line.style = Style::Move,
                CodeMark::Instruction(index) => {
                    let uses = self.lir.values(&self.lir.insts[index]).filter(|(_, _, role, _)| role.is_use());
                    line.uses = uses.filter_map(|(_, vreg, ..)| self.values[vreg]).collect();
                    line.values.clone_from(&self.covered[index]);
                }
                CodeMark::SlowPath | CodeMark::Trap => {
                    stubs += 1;
                    let label = format!("{}{stubs}", if mark == CodeMark::Trap { "trap" } else { "slow" });
                    text.section(offset, Section { label, ..Section::default() });
                }
                CodeMark::Data => text.data_from(offset),
            }
            text.run(offset, line);
        }
        code.relocations.iter().for_each(|relocation| text.symbol(relocation.offset, &self.symbol(relocation.symbol)));
        for safepoint in &code.safepoints {
            self.describe(code, safepoint).into_iter().for_each(|line| text.detail(safepoint.pc - 1, line));
        }
        let handlers = code.safepoints.iter().filter_map(|safepoint| match safepoint.on_exception {
            _ if matches!(safepoint.kind, SafepointKind::Trap(_)) => None,
            OnException::Unwind => None,
            OnException::Deoptimize => Some(format!("{:04x} deoptimizes", safepoint.pc)),
            OnException::Land(handler) => Some(format!("{:04x} lands at {handler:04x}", safepoint.pc)),
        });
        text.table("handlers, by return address", handlers.chain(["elsewhere: unwinds to the caller".into()]));
        self.trace.keep_code(text.finish());
    }

    /// Read back from the tables that the runtime will use.
    fn describe(&self, code: &CompiledCode, safepoint: &Safepoint) -> Vec<String> {
        let (state, mut roots) = (code.state(safepoint), Vec::new());
        code.for_each_root(safepoint, |root| roots.push(self.place(root.place)));
        let contents = |is_object: bool, owner: u32| {
            let is_owned = |it: &&StateValue| it.owner == owner && matches!(it.home, Home::Field(_)) == is_object;
            let entry = |value: &StateValue| match value.home {
                Home::Slot(slot) => format!("{slot}: {}", self.place(value.place)),
                home => format!("{}: {}", dotted(home), self.place(value.place)),
            };
            state.values.iter().filter(is_owned).map(entry).collect::<Vec<_>>().join(", ")
        };
        let frames = (0..).zip(code.inlined_positions(safepoint)).map(|(owner, at)| {
            format!("at {}@{} {{{}}}", short_name(self.host, at.method), at.bci as i16, contents(false, owner))
        });
        let objects = (0..).zip(&state.objects).map(|(owner, object)| {
            format!("with object{owner} = {} {{{}}}", self.symbol(Symbol::Class(object.class)), contents(true, owner))
        });
        let heading =
            format!("safepoint {:04x} {}, roots {{{}}}", safepoint.pc, dotted(safepoint.kind), roots.join(", "));
        [heading].into_iter().chain(frames).chain(objects).collect()
    }

    fn place(&self, place: Place) -> String {
        match place {
            Place::Gpr(number) => dotted(Gpr::ALL[usize::from(number)]),
            Place::Xmm(number) => format!("xmm{number}"),
            Place::Stack(offset) => format!("[rbp{}{:#x}]", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs()),
            Place::Constant(bits) => bits.to_string(),
            Place::Object(object) => self.symbol(Symbol::ObjectCell(object)),
            Place::Virtual(index) => format!("object{index}"),
        }
    }
}
