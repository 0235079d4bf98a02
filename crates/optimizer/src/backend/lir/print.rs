//! The LIR as text, with each operand's place and the allocator's moves.

use std::fmt::{Result, Write};

use super::{Inst, Lir, Operand, Role, Span, VReg};
use crate::backend::regalloc::{Allocation, Location};

pub fn print(lir: &Lir, allocation: Option<&Allocation>) -> String {
    let mut printer = Printer { lir, allocation, out: String::new() };
    printer.blocks().expect("writing to a string cannot fail");
    printer.out
}

struct Printer<'a> {
    lir: &'a Lir,
    allocation: Option<&'a Allocation>,
    out: String,
}

impl Printer<'_> {
    fn blocks(&mut self) -> Result {
        for (block, data) in self.lir.blocks.iter() {
            let notes = if data.is_cold { " cold" } else { data.loop_end.map_or("", |_| " loop") };
            writeln!(self.out, "{block}({}): {:.3}{notes}", self.list(data.parameters), data.frequency)?;
            for index in data.insts.start..data.insts.end {
                for edit in self.allocation.map_or(&[][..], |allocation| allocation.edits_before(index)) {
                    writeln!(self.out, "      {:?} {} <- {}", edit.kind, self.place(edit.to), self.place(edit.from))?;
                }
                write!(self.out, "{index:5} ")?;
                self.instruction(&self.lir.insts[index as usize])?;
            }
            if !data.successors.is_empty() {
                writeln!(self.out, "      -> {:?}({})", data.successors, self.list(data.arguments))?;
            }
        }
        Ok(())
    }

    fn instruction(&mut self, inst: &Inst) -> Result {
        write!(self.out, "{:?}", inst.op)?;
        let mut indices = inst.operands.range();
        while !indices.is_empty() {
            let text = self.operand(&mut indices);
            write!(self.out, " {text}{}", if indices.is_empty() { "" } else { "," })?;
        }
        if let Some(site) = inst.site {
            let values: Vec<_> = self.lir.frame_values(site).collect();
            write!(self.out, " {:?} {values:?}", self.lir.sites[site].kind)?;
        }
        writeln!(self.out)
    }

    fn operand(&self, indices: &mut std::ops::Range<usize>) -> String {
        let Some(index) = indices.next() else { return String::new() };
        match self.lir.operands[index] {
            Operand::Value { vreg, role, constraint } => {
                let place = match self.allocation {
                    Some(allocation) => self.place(allocation.operand(self.lir, index)),
                    None => format!("{constraint:?}"),
                };
                format!("{}{}:{place}", if role == Role::Def { "=" } else { "" }, self.value(vreg))
            }
            Operand::Immediate(value) => value.to_string(),
            Operand::Symbol(symbol) => format!("{symbol:?}"),
            Operand::Literal(bits) => format!("[={bits:#x}]"),
            Operand::Relative { base, displacement } => format!("[{base:?} + {displacement}]"),
            Operand::Memory { has_base, has_index, scale, displacement, symbol } => {
                let base = has_base.then(|| self.operand(indices));
                let index = has_index.then(|| format!("{} * {}", self.operand(indices), 1 << scale as u8));
                let parts = [base, index, symbol.map(|symbol| format!("{symbol:?}")), Some(displacement.to_string())];
                format!("[{}]", parts.into_iter().flatten().collect::<Vec<_>>().join(" + "))
            }
        }
    }

    fn place(&self, location: Location) -> String {
        match location {
            Location::Register(register) => format!("{register:?}"),
            Location::Slot(slot) => format!("slot{slot}"),
            Location::Outgoing(word) => format!("out{word}"),
            Location::Constant(vreg) => self.value(vreg),
        }
    }

    fn value(&self, vreg: VReg) -> String {
        self.lir.vregs[vreg].constant.map_or(vreg.to_string(), |constant| format!("{constant:?}"))
    }

    fn list(&self, span: Span) -> String {
        self.lir.list(span).iter().map(|&vreg| self.value(vreg)).collect::<Vec<_>>().join(", ")
    }
}
