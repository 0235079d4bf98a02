//! Jumps, calls and the stack.

use crate::assembler::{Fixup, Origin, short_distance};
use crate::encode::{Bytes, Opcode};
use crate::{Assembler, Cond, Gpr, GprOrMem, Label, Size};

/// A two-byte forward jump that needs no label: [`Assembler::land`] ends it.
#[must_use = "the jump has no target until it is landed"]
#[derive(Debug)]
pub struct ShortJump {
    end: u32,
}

impl Assembler {
    #[inline]
    pub fn jmp(&mut self, target: Label) {
        self.jump(0xeb, Bytes::one(0xe9), target);
    }

    #[inline]
    pub fn jcc(&mut self, cond: Cond, target: Label) {
        self.jump(0x70 | cond as u8, Bytes { bits: 0x800f | (cond as u64) << 8, len: 2 }, target);
    }

    /// A two-byte jump to a label that the caller knows to be within 127 bytes.
    pub fn jmp_short(&mut self, target: Label) {
        self.short_jump(0xeb, target);
    }

    /// A two-byte conditional jump to a label that the caller knows to be within 127 bytes.
    pub fn jcc_short(&mut self, cond: Cond, target: Label) {
        self.short_jump(0x70 | cond as u8, target);
    }

    /// Jumps over the next 127 bytes at most.
    #[inline]
    pub fn skip(&mut self) -> ShortJump {
        self.put(0xeb, 2);
        ShortJump { end: self.len }
    }

    /// Jumps over the next 127 bytes at most, if `cond` holds.
    #[inline]
    pub fn skip_if(&mut self, cond: Cond) -> ShortJump {
        self.put(0x70 | cond as u64, 2);
        ShortJump { end: self.len }
    }

    /// Makes the next instruction the target of `jump`.
    #[inline]
    pub fn land(&mut self, jump: ShortJump) {
        self.patch(jump.end - 1, &[short_distance((self.len - jump.end) as i32)]);
    }

    #[inline]
    pub fn jmp_indirect(&mut self, target: impl Into<GprOrMem>) {
        self.emit(Opcode::new(0xff), 4, target.into(), Bytes::NONE);
    }

    #[inline]
    pub fn call(&mut self, target: Label) {
        self.near_jump(Bytes::one(0xe8), target);
    }

    #[inline]
    pub fn call_indirect(&mut self, target: impl Into<GprOrMem>) {
        self.emit(Opcode::new(0xff), 2, target.into(), Bytes::NONE);
    }

    /// `call rel32`; returns the field's offset.
    pub fn call_patchable(&mut self) -> u32 {
        self.put(0xe8, 5);
        self.len - 4
    }

    /// `jmp rel32`; returns the field's offset.
    pub fn jmp_patchable(&mut self) -> u32 {
        self.put(0xe9, 5);
        self.len - 4
    }

    #[inline]
    pub fn ret(&mut self) {
        self.put(0xc3, 1);
    }

    #[inline]
    pub fn leave(&mut self) {
        self.put(0xc9, 1);
    }

    #[inline]
    pub fn push(&mut self, source: impl Into<GprOrMem>) {
        match source.into() {
            GprOrMem::Gpr(register) => self.emit_short(Opcode::new(0x50), register as u8, Bytes::NONE),
            mem => self.emit(Opcode::new(0xff), 6, mem, Bytes::NONE),
        }
    }

    /// Pushes `value`, sign-extended to eight bytes.
    #[inline]
    pub fn push_imm(&mut self, value: i32) {
        let (opcode, size) = if i8::try_from(value).is_ok() { (0x6a, Size::Byte) } else { (0x68, Size::Dword) };
        self.emit_short(Opcode::new(opcode), Gpr::Rax as u8, Bytes::immediate(size, value));
    }

    #[inline]
    pub fn pop(&mut self, destination: impl Into<GprOrMem>) {
        match destination.into() {
            GprOrMem::Gpr(register) => self.emit_short(Opcode::new(0x58), register as u8, Bytes::NONE),
            mem => self.emit(Opcode::new(0x8f), 0, mem, Bytes::NONE),
        }
    }

    pub fn int3(&mut self) {
        self.put(0xcc, 1);
    }

    pub fn ud2(&mut self) {
        self.put(0x0b0f, 2);
    }

    /// The spin-wait hint.
    pub fn pause(&mut self) {
        self.put(0x90f3, 2);
    }

    #[inline(always)]
    fn jump(&mut self, short_opcode: u8, near_opcode: Bytes, target: Label) {
        match self.label_offset(target).map(|offset| i8::try_from(offset.wrapping_sub(self.len + 2) as i32)) {
            Some(Ok(distance)) => self.put(u64::from(short_opcode) | (distance as u64) << 8, 2),
            _ => self.near_jump(near_opcode, target),
        }
    }

    #[inline(always)]
    fn near_jump(&mut self, opcode: Bytes, target: Label) {
        self.put(opcode.bits, opcode.len + 4);
        self.fixups.push(Fixup { at: self.len - 4, target, origin: Origin::Offset(self.len) });
    }

    fn short_jump(&mut self, opcode: u8, target: Label) {
        self.put(u64::from(opcode), 2);
        self.fixups.push(Fixup { at: self.len - 1, target, origin: Origin::Short });
    }
}
