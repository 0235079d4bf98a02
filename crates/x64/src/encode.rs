//! Prefixes, ModRM and SIB: the part of the encoding that all instructions share.
//!
//! An instruction is assembled in registers as three little-endian words (prefixes and opcode, operand, immediate),
//! which are stored one over the tail of the other.

use crate::assembler::{Fixup, Origin};
use crate::operand::MemForm;
use crate::{Assembler, GprOrMem, Label, Mem, Size, XmmOrMem};

pub(crate) const REX: u8 = 0x40;
pub(crate) const REX_W: u8 = 0x48;
const REX_R: u8 = 0x44;
const REX_X: u8 = 0x42;
const REX_B: u8 = 0x41;

/// A few bytes, least significant first.
#[derive(Clone, Copy)]
pub(crate) struct Bytes {
    pub bits: u64,
    pub len: u32,
}

impl Bytes {
    pub const NONE: Bytes = Bytes { bits: 0, len: 0 };

    #[inline(always)]
    pub const fn one(byte: u8) -> Bytes {
        Bytes { bits: byte as u64, len: 1 }
    }

    /// An immediate for an operand of `size`; a quadword's is four bytes, sign-extended.
    #[inline(always)]
    pub fn immediate(size: Size, value: i32) -> Bytes {
        Bytes { bits: value as u64, len: size.bytes().min(4) }
    }

    /// These bytes after `byte`, unless that is zero.
    #[inline(always)]
    fn prefixed(self, byte: u8) -> Bytes {
        if byte == 0 { self } else { Bytes { bits: self.bits << 8 | u64::from(byte), len: self.len + 1 } }
    }
}

/// An opcode with its legacy prefix and the REX bits that do not come from register numbers.
#[derive(Clone, Copy)]
pub(crate) struct Opcode {
    prefix: u8,
    rex: u8,
    bytes: Bytes,
}

impl Opcode {
    /// `code` is written as in the manual: `0x0faf` is 0F AF.
    #[inline(always)]
    pub const fn new(code: u32) -> Opcode {
        let len = 1 + (code > 0xff) as u32 + (code > 0xffff) as u32;
        Opcode { prefix: 0, rex: 0, bytes: Bytes { bits: (code.swap_bytes() >> (32 - 8 * len)) as u64, len } }
    }

    #[inline(always)]
    pub const fn prefix(self, prefix: u8) -> Opcode {
        Opcode { prefix, ..self }
    }

    /// Selects a 16-, 32- or 64-bit operand.
    #[inline(always)]
    pub const fn sized(self, size: Size) -> Opcode {
        match size {
            Size::Word => self.prefix(0x66),
            Size::Qword => Opcode { rex: REX_W, ..self },
            _ => self,
        }
    }

    /// For the pairs in which `code` takes bytes and `code + 1` anything wider.
    #[inline(always)]
    pub const fn byte_or_wider(code: u32, size: Size) -> Opcode {
        Opcode::new(code + !matches!(size, Size::Byte) as u32).sized(size)
    }

    /// Without a REX prefix, byte registers 4 to 7 would mean `ah` to `bh`.
    #[inline(always)]
    pub fn reaching(self, size: Size, operand: impl Into<GprOrMem>) -> Opcode {
        match operand.into() {
            GprOrMem::Gpr(register) if size == Size::Byte && register as u8 >= 4 => {
                Opcode { rex: self.rex | REX, ..self }
            }
            _ => self,
        }
    }

    #[inline(always)]
    fn with_rex(self, rex: u8) -> Bytes {
        self.bytes.prefixed(self.rex | rex).prefixed(self.prefix)
    }
}

/// The opcode of a VEX-encoded instruction.
#[derive(Clone, Copy)]
pub(crate) struct Vex {
    /// The legacy prefix that it implies, or zero.
    pub prefix: u8,
    /// With its escape bytes, as for [`Opcode::new`].
    pub code: u32,
    pub wide: bool,
}

/// What ModRM's r/m field names.
#[derive(Clone, Copy)]
pub(crate) enum Rm {
    Register(u8),
    Mem(Mem),
}

impl From<GprOrMem> for Rm {
    #[inline(always)]
    fn from(operand: GprOrMem) -> Rm {
        match operand {
            GprOrMem::Gpr(register) => Rm::Register(register as u8),
            GprOrMem::Mem(mem) => Rm::Mem(mem),
        }
    }
}

impl From<XmmOrMem> for Rm {
    #[inline(always)]
    fn from(operand: XmmOrMem) -> Rm {
        match operand {
            XmmOrMem::Xmm(register) => Rm::Register(register as u8),
            XmmOrMem::Mem(mem) => Rm::Mem(mem),
        }
    }
}

#[inline(always)]
fn rex_if_extended(register: u8, rex: u8) -> u8 {
    if register >= 8 { rex } else { 0 }
}

impl Rm {
    /// ModRM, SIB and displacement, and the REX bits that they need.
    #[inline(always)]
    fn encode(self, reg: u8) -> (Bytes, u8) {
        let (bytes, rex) = match self {
            Rm::Register(register) => (Bytes::one(0xc0 | register & 7), rex_if_extended(register, REX_B)),
            Rm::Mem(mem) => encode_memory(mem),
        };
        (Bytes { bits: bytes.bits | u64::from(reg & 7) << 3, ..bytes }, rex | rex_if_extended(reg, REX_R))
    }
}

#[inline(always)]
fn encode_memory(mem: Mem) -> (Bytes, u8) {
    const SIB_FOLLOWS: u64 = 4;
    const NO_INDEX: u8 = 4;
    const NO_BASE: u64 = 5;
    let disp = u64::from(mem.disp as u32);
    let index = mem.index.map_or(NO_INDEX, |index| index as u8);
    let scaled_index = u64::from((mem.scale as u8) << 6 | (index & 7) << 3);
    let rex = rex_if_extended(index, REX_X);
    let Some(base) = mem.base else {
        return match mem.form {
            MemForm::RipRelative => (Bytes { bits: NO_BASE, len: 5 }, 0),
            _ => (Bytes { bits: SIB_FOLLOWS | (scaled_index | NO_BASE) << 8 | disp << 16, len: 6 }, rex),
        };
    };
    let rex = rex | rex_if_extended(base as u8, REX_B);
    let base = base as u64 & 7;
    let (mode, disp_len) = if mem.form == MemForm::Disp32 || i8::try_from(mem.disp).is_err() {
        (0x80, 4)
    } else if mem.disp == 0 && base != NO_BASE {
        (0, 0)
    } else {
        (0x40, 1)
    };
    if mem.index.is_none() && base != SIB_FOLLOWS {
        (Bytes { bits: mode | base | disp << 8, len: 1 + disp_len }, rex)
    } else {
        (Bytes { bits: mode | SIB_FOLLOWS | (scaled_index | base) << 8 | disp << 16, len: 2 + disp_len }, rex)
    }
}

impl Assembler {
    /// Emits an instruction with a ModRM byte. `reg` is a register's number or an opcode extension.
    #[inline(always)]
    pub(crate) fn emit(&mut self, opcode: Opcode, reg: u8, rm: impl Into<Rm>, immediate: Bytes) {
        let rm = rm.into();
        let (operand, rex) = rm.encode(reg);
        self.emit_parts(opcode.with_rex(rex), rm, operand, immediate);
    }

    /// Emits an instruction whose opcode's low three bits name `register`.
    #[inline(always)]
    pub(crate) fn emit_short(&mut self, opcode: Opcode, register: u8, immediate: Bytes) {
        let mut head = opcode.with_rex(rex_if_extended(register, REX_B));
        head.bits |= u64::from(register & 7) << (8 * (head.len - 1));
        self.emit_parts(head, Rm::Register(register), Bytes::NONE, immediate);
    }

    /// Emits a VEX instruction. `second` is the extra register operand, or zero if it has none.
    pub(crate) fn emit_vex(&mut self, vex: Vex, reg: u8, second: u8, rm: impl Into<Rm>, immediate: Bytes) {
        self.emit_vex_sized(vex, false, reg, second, rm.into(), immediate);
    }

    pub(crate) fn emit_vex_sized(
        &mut self,
        vex: Vex,
        is_256: bool,
        reg: u8,
        second: u8,
        rm: impl Into<Rm>,
        immediate: Bytes,
    ) {
        let rm = rm.into();
        let (operand, rex) = rm.encode(reg);
        let map = match vex.code >> 8 {
            0x0f => 1,
            0x0f38 => 2,
            _ => 3,
        };
        let implied_prefix = match vex.prefix {
            0 => 0,
            0x66 => 1,
            0xf3 => 2,
            _ => 3,
        };
        let inverted_rxb = u64::from(!rex & 7) << 5;
        let tail =
            u64::from(!second & 15) << 3 | u64::from(is_256) << 2 | implied_prefix | u64::from(vex.code as u8) << 8;
        let head = if map == 1 && !vex.wide && rex & 3 == 0 {
            Bytes { bits: 0xc5 | (inverted_rxb & 0x80 | tail) << 8, len: 3 }
        } else {
            Bytes { bits: 0xc4 | (inverted_rxb | map) << 8 | (u64::from(vex.wide) << 7 | tail) << 16, len: 4 }
        };
        self.emit_parts(head, rm, operand, immediate);
    }

    #[inline(always)]
    fn emit_parts(&mut self, head: Bytes, rm: Rm, operand: Bytes, immediate: Bytes) {
        // The masks change nothing, but show that the stores are within the window.
        let operand_at = head.len as usize & 7;
        let immediate_at = operand_at + (operand.len as usize & 7);
        let window = self.window();
        window[..8].copy_from_slice(&head.bits.to_le_bytes());
        window[operand_at..operand_at + 8].copy_from_slice(&operand.bits.to_le_bytes());
        if immediate.len != 0 {
            window[immediate_at..immediate_at + 8].copy_from_slice(&immediate.bits.to_le_bytes());
        }
        self.len += immediate_at as u32 + immediate.len;
        if let Rm::Mem(mem) = rm
            && mem.form != MemForm::Shortest
        {
            self.note_displacement(mem, self.len - immediate.len - 4);
        }
    }

    fn note_displacement(&mut self, mem: Mem, at: u32) {
        if mem.form == MemForm::RipRelative {
            self.fixups.push(Fixup { at, target: Label(mem.disp as u32), origin: Origin::Offset(self.len) });
        } else {
            self.patchable_displacement = at;
        }
    }
}
