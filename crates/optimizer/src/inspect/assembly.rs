//! Machine code as a listing, for both compilers. The text is decoded from the real bytes.

use std::collections::BTreeMap;

use dewar_host::Target;
use dewar_host::abi::{CARD_TABLE, THREAD};
use dewar_x64::Gpr;
use rustc_hash::FxHashMap;

use super::listing::{Edge, Line, Listing, Section};
use super::text::{dotted, join};

/// A relocated field is decoded with this in its upper half, to find it again in the text.
const PLACEHOLDER: u32 = 0x7e57_0000;

/// Bytes, and what their compiler says about them. Remarks may come in any order.
pub struct Disassembly {
    bytes: Vec<u8>,
    data_start: usize,
    /// A later section or run at the same offset wins.
    sections: BTreeMap<u32, Section>,
    /// The line to copy for each instruction from an offset on.
    runs: BTreeMap<u32, Line>,
    details: BTreeMap<u32, Vec<String>>,
    symbols: BTreeMap<u32, (u32, String)>,
    fields: FxHashMap<(String, i32), String>,
    tables: Vec<Section>,
}

impl Disassembly {
    pub fn new(bytes: &[u8], target: &dyn Target) -> Disassembly {
        let mut listing = Disassembly {
            bytes: bytes.to_vec(),
            data_start: bytes.len(),
            sections: BTreeMap::from([(0, Section::default())]),
            runs: BTreeMap::new(),
            details: BTreeMap::new(),
            symbols: BTreeMap::new(),
            fields: FxHashMap::default(),
            tables: Vec::new(),
        };
        for (offset, name) in target.thread_field_names() {
            let words = name.split(' ').map(|word| dotted(format_args!("{word}")));
            listing.name_field(THREAD, offset, join(words, " "));
        }
        listing
    }

    /// Names what `[base + offset]` holds.
    pub fn name_field(&mut self, base: Gpr, offset: i32, name: String) {
        self.fields.insert((dotted(base), offset), name);
    }

    /// Starts a section.
    pub fn heading(&mut self, offset: u32, heading: &str) {
        self.section(offset, Section::headed(heading, Vec::new()));
    }

    /// Says which bytecode the instructions from `offset` on belong to.
    pub fn position(&mut self, offset: u32, position: String) {
        self.run(offset, Line { position, ..Line::default() });
    }

    /// Adds a line under the instruction that holds the byte at `offset`.
    pub fn detail(&mut self, offset: u32, text: String) {
        self.details.entry(offset).or_default().push(text);
    }

    /// What follows is not instructions.
    pub fn data_from(&mut self, offset: u32) {
        self.data_start = offset as usize;
    }

    /// Adds rows of text after the code.
    pub fn table(&mut self, heading: &str, rows: impl Iterator<Item = String>) {
        self.tables.push(Section::headed(heading, rows.map(Line::new).collect()));
    }

    /// Jumps to a section with a label show that.
    pub(crate) fn section(&mut self, offset: u32, section: Section) {
        self.sections.insert(offset, section);
    }

    pub(crate) fn run(&mut self, offset: u32, line: Line) {
        self.runs.insert(offset, line);
    }

    /// The four bytes at `offset` get a symbol's value added when the code is installed.
    pub(crate) fn symbol(&mut self, offset: u32, name: &str) {
        let Some(field) = self.bytes.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut) else { return };
        let placeholder = PLACEHOLDER | offset & 0xffff;
        let text = match i32::from_le_bytes(std::mem::replace(field, placeholder.to_le_bytes())) {
            0 => format!("<{name}>"),
            addend => format!("<{name}>{addend:+}"),
        };
        self.symbols.insert(offset, (placeholder, text));
    }

    pub fn finish(mut self) -> Listing {
        let decoded: Vec<_> = dewar_x64::instructions(&self.bytes[..self.data_start]).collect();
        let ends = decoded.iter().map(|(offset, _)| *offset).skip(1).chain([self.data_start as u32]);
        // A stub stands for the first instruction that leads to it.
        let mut first_jumps = FxHashMap::<u32, Line>::default();
        for ((start, text), end) in decoded.iter().cloned().zip(ends) {
            let (run_start, run) =
                self.runs.range(..=start).next_back().map_or((0, None), |(at, run)| (*at, Some(run)));
            let mut line = Line {
                gutter: format!("{start:04x}"),
                note: self.field_in(&text).unwrap_or_default().into(),
                details: self.details.range(start..end).flat_map(|(_, lines)| lines).cloned().collect(),
                text,
                ..run.cloned().unwrap_or_default()
            };
            if let Some(jump) = first_jumps.get(&run_start).filter(|_| self.is_stub(run_start)) {
                line.values.clone_from(&jump.values);
            }
            for (placeholder, name) in self.symbols.range(start..end).map(|(_, symbol)| symbol) {
                line.text = line.text.replacen(&format!("{placeholder:#x}"), name, 1);
            }
            let jump = line.text.split_once(' ').filter(|(mnemonic, _)| mnemonic.starts_with('j'));
            let jump = jump.and_then(|(mnemonic, operand)| Some((mnemonic, parse_number(operand)? as u32)));
            let mut edge = None;
            if let Some((mnemonic, target)) = jump
                && let Some(to) = self.sections.get(&target).filter(|section| !section.label.is_empty())
            {
                edge = (!self.is_stub(target)).then(|| Edge { to: to.label.clone(), ..Edge::default() });
                line.text = format!("{mnemonic} {}", to.label);
                first_jumps.entry(target).or_insert_with(|| line.clone());
            }
            let (_, section) = self.sections.range_mut(..=start).next_back().expect("a section starts at 0");
            section.edges.extend(edge.filter(|_| section.frequency.is_some()));
            section.lines.push(line);
        }

        let data =
            (self.data_start..).step_by(8).zip(self.bytes[self.data_start..].chunks(8)).map(|(offset, bytes)| {
                let bytes = join(bytes.iter().map(|byte| format!("{byte:02x}")), " ");
                Line { gutter: format!("{offset:04x}"), ..Line::new(format!("db {bytes}")) }
            });
        let data = Section::headed("constants and jump tables", data.collect());
        let sections = self.sections.into_values().chain([data]).chain(self.tables);
        let listing = Listing::new("machine code", "code", sections.filter(|it| !it.lines.is_empty()).collect());
        Listing { summary: format!("{} bytes", self.bytes.len()), ..listing }
    }

    /// Blocks have a frequency, and out-of-line stubs only a label.
    fn is_stub(&self, offset: u32) -> bool {
        self.sections.get(&offset).is_some_and(|section| !section.label.is_empty() && section.frequency.is_none())
    }

    fn field_in(&self, text: &str) -> Option<&str> {
        let address = text.split_once('[')?.1.split_once(']')?.0;
        let (base, offset) = address.rsplit_once('+').unwrap_or((address, "0"));
        match parse_number(offset)? {
            CARD_TABLE => Some("card table"),
            offset => self.fields.get(&(base.into(), offset)).map(String::as_str),
        }
    }
}

/// As the decoder writes numbers.
fn parse_number(text: &str) -> Option<i32> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| i32::from_str_radix(digits, 16).ok())
}
