//! Text output. It is decoded from the real bytes, so the two cannot drift apart.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, MemorySizeOptions};

/// Each instruction's offset and its text in Intel syntax. Jump targets are offsets too.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = (u32, String)> {
    instructions_at(code, 0).map(|(offset, text)| (offset as u32, text))
}

/// The same with addresses, for code that starts at `address`.
pub fn instructions_at(code: &[u8], address: usize) -> impl Iterator<Item = (usize, String)> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_signed_immediate_operands(true);
    options.set_memory_size_options(MemorySizeOptions::Default);
    Decoder::with_ip(64, code, address as u64, DecoderOptions::NONE).into_iter().map(move |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        (instruction.ip() as usize, text)
    })
}

/// The bytes that the first instruction takes.
pub fn first_length(code: &[u8]) -> usize {
    Decoder::new(64, code, DecoderOptions::NONE).decode().len()
}

/// A listing with one line for each instruction.
pub fn disassemble(code: &[u8]) -> String {
    instructions(code).fold(String::new(), |mut listing, (offset, text)| {
        let _ = writeln!(listing, "{offset:04x}  {text}");
        listing
    })
}
