//! The LIR as text, with each operand's place and the allocator's moves.

use std::ops::Range;

use dewar_host::Symbol;

use super::lir::{Block, Constraint, Lir, Operand, Role, Span, VReg};
use super::regalloc::{Allocation, EditKind, Location};
use crate::inspect::dotted;

/// What to call the things that the LIR only numbers.
pub trait Names {
    fn value(&self, vreg: VReg) -> String;
    fn block(&self, block: Block) -> String;
    fn symbol(&self, symbol: Symbol) -> String;
}

pub struct Printer<'a> {
    pub lir: &'a Lir,
    pub allocation: Option<&'a Allocation>,
    pub names: &'a dyn Names,
}

impl Printer<'_> {
    /// The block's parameters and kind.
    pub fn heading(&self, block: Block) -> String {
        let data = &self.lir.blocks[block];
        let kind = if data.is_cold { " cold" } else { data.loop_end.map_or("", |_| " loop") };
        format!("{}{kind}", self.list(data.parameters)).trim_start().into()
    }

    /// Those ahead of instruction `index`.
    pub fn moves(&self, index: usize) -> impl Iterator<Item = String> {
        let edits = self.allocation.map_or(&[][..], |allocation| allocation.edits_before(index as u32));
        edits.iter().map(|edit| {
            let arrow = if edit.kind == EditKind::Swap { "<->" } else { "<-" };
            format!("{} {arrow} {}", self.place(edit.to), self.place(edit.from))
        })
    }

    pub fn instruction(&self, block: Block, index: usize) -> String {
        let (inst, data) = (&self.lir.insts[index], &self.lir.blocks[block]);
        let (mut results, mut inputs, mut indices) = (Vec::new(), Vec::new(), inst.operands.range());
        while !indices.is_empty() {
            let is_result = matches!(self.lir.operands[indices.start], Operand::Value { role: Role::Def, .. });
            (if is_result { &mut results } else { &mut inputs }).push(self.operand(&mut indices));
        }
        let mut text = if results.is_empty() { String::new() } else { results.join(", ") + " = " };
        text += format!("{} {}", dotted(inst.op).replace(".flags", ""), inputs.join(", ")).trim_end();
        if index + 1 == data.insts.end as usize && !data.successors.is_empty() {
            let successors: Vec<_> = data.successors.iter().map(|&next| self.names.block(next)).collect();
            text += &format!(" -> {}{}", successors.join(", "), self.list(data.arguments));
        }
        text
    }

    /// The kind of safepoint at instruction `index`, and the values that it keeps.
    pub fn site(&self, index: usize) -> Option<String> {
        let site = self.lir.insts[index].site?;
        let values: Vec<_> = self.lir.frame_values(site).map(|vreg| self.names.value(vreg)).collect();
        Some(format!("{} keeps {{{}}}", dotted(self.lir.sites[site].kind), values.join(", ")))
    }

    fn operand(&self, indices: &mut Range<usize>) -> String {
        let Some(index) = indices.next() else { return String::new() };
        match self.lir.operands[index] {
            Operand::Value { vreg, constraint, .. } => {
                let place = match (self.allocation, constraint) {
                    (Some(allocation), _) => allocation.operand(self.lir, index),
                    (None, Constraint::Fixed(register)) => Location::Register(register),
                    (None, Constraint::Outgoing(word)) => Location::Outgoing(word),
                    (None, _) => Location::Constant(vreg),
                };
                match place {
                    Location::Constant(_) => self.names.value(vreg),
                    place => format!("{}:{}", self.names.value(vreg), self.place(place)),
                }
            }
            Operand::Immediate(value) => value.to_string(),
            Operand::Symbol(symbol) => self.names.symbol(symbol),
            Operand::Literal(bits) => format!("[={bits:#x}]"),
            Operand::Relative { base, displacement } => format!("[{} + {displacement}]", dotted(base)),
            Operand::Memory { has_base, has_index, scale, displacement, symbol } => {
                let base = has_base.then(|| self.operand(indices));
                let index = has_index.then(|| format!("{} * {}", self.operand(indices), 1 << scale as u8));
                let displacement = (displacement != 0).then(|| displacement.to_string());
                let parts = [base, index, symbol.map(|symbol| self.names.symbol(symbol)), displacement];
                format!("[{}]", parts.into_iter().flatten().collect::<Vec<_>>().join(" + "))
            }
        }
    }

    fn place(&self, location: Location) -> String {
        match location {
            Location::Register(register) => format!("{register:?}"),
            Location::Slot(slot) => format!("slot{slot}"),
            Location::Outgoing(word) => format!("out{word}"),
            Location::Constant(vreg) => self.names.value(vreg),
        }
    }

    fn list(&self, span: Span) -> String {
        let names: Vec<_> = self.lir.list(span).iter().map(|&vreg| self.names.value(vreg)).collect();
        if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) }
    }
}

#[cfg(test)]
impl Names for Lir {
    fn value(&self, vreg: VReg) -> String {
        self.vregs[vreg].constant.map_or(vreg.to_string(), dotted)
    }

    fn block(&self, block: Block) -> String {
        block.to_string()
    }

    fn symbol(&self, symbol: Symbol) -> String {
        dotted(symbol)
    }
}

/// For LIR that was made with no graph.
#[cfg(test)]
pub fn print(lir: &Lir, allocation: Option<&Allocation>) -> String {
    let (printer, mut lines) = (Printer { lir, allocation, names: lir }, Vec::new());
    for (block, data) in lir.blocks.iter() {
        lines.push(format!("{block}: {}", printer.heading(block)));
        for index in data.insts.range() {
            lines.extend(printer.moves(index).map(|text| format!("      {text}")));
            lines.push(format!(
                "{index:5} {} {}",
                printer.instruction(block, index),
                printer.site(index).unwrap_or_default()
            ));
        }
    }
    lines.join("\n")
}
