//! Instructions on general-purpose registers.

use crate::encode::{Bytes, Opcode, Vex};
use crate::{Assembler, Cond, Gpr, GprOrMem, Mem, Size};

/// Two-operand arithmetic, by opcode extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AluOp {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

/// One-operand arithmetic. The multiplications and divisions work on `rdx:rax`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Inc,
    Dec,
    Not,
    Neg,
    Mul,
    Imul,
    Div,
    Idiv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShiftOp {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// By opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitCountOp {
    Popcnt = 0x0fb8,
    Lzcnt = 0x0fbd,
    /// Needs BMI1.
    Tzcnt = 0x0fbc,
}

/// Copies a bit to the carry flag, then leaves, sets, resets or complements it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitTestOp {
    Bt = 4,
    Bts,
    Btr,
    Btc,
}

impl Assembler {
    /// `dst = src`. Bytes and words merge into `dst`: see [`Assembler::movzx`].
    #[inline]
    pub fn mov(&mut self, size: Size, dst: Gpr, src: impl Into<GprOrMem>) {
        self.register_and_rm(0x8a, size, dst, src.into());
    }

    #[inline]
    pub fn store(&mut self, size: Size, dst: Mem, src: Gpr) {
        self.register_and_rm(0x88, size, src, dst.into());
    }

    /// Stores the low bytes of `value`, or its sign extension as a quadword.
    #[inline]
    pub fn store_imm(&mut self, size: Size, dst: Mem, value: i32) {
        self.extension_and_rm(0xc6, 0, size, dst.into(), Bytes::immediate(size, value));
    }

    /// Sets `dst` to `value` and keeps the flags. As a `Dword`, the upper half becomes zero.
    #[inline]
    pub fn mov_imm(&mut self, size: Size, dst: Gpr, value: i64) {
        if size != Size::Qword || u32::try_from(value).is_ok() {
            self.mov_imm32_patchable(dst, value as u32);
        } else if let Ok(value) = i32::try_from(value) {
            self.extension_and_rm(0xc6, 0, size, dst.into(), Bytes::immediate(size, value));
        } else {
            self.mov_imm64_patchable(dst, value as u64);
        }
    }

    /// `xor dst, dst`, which changes the flags.
    #[inline]
    pub fn zero(&mut self, dst: Gpr) {
        self.alu(AluOp::Xor, Size::Dword, dst, dst);
    }

    /// Returns the offset of the four-byte immediate.
    #[inline]
    pub fn mov_imm32_patchable(&mut self, dst: Gpr, value: u32) -> u32 {
        self.emit_short(Opcode::new(0xb8), dst as u8, Bytes { bits: value.into(), len: 4 });
        self.len - 4
    }

    /// Returns the offset of the eight-byte immediate.
    pub fn mov_imm64_patchable(&mut self, dst: Gpr, value: u64) -> u32 {
        self.emit_short(Opcode::new(0xb8).sized(Size::Qword), dst as u8, Bytes { bits: value, len: 8 });
        self.len - 8
    }

    /// Zero-extends a value of size `from` to all of `dst`.
    #[inline]
    pub fn movzx(&mut self, from: Size, dst: Gpr, src: impl Into<GprOrMem>) {
        let src = src.into();
        match from {
            Size::Byte | Size::Word => {
                self.emit(Opcode::new(0x0fb6 + from as u32).reaching(from, src), dst as u8, src, Bytes::NONE);
            }
            _ => self.mov(from, dst, src),
        }
    }

    /// Sign-extends a value of size `from` to size `to`.
    #[inline]
    pub fn movsx(&mut self, to: Size, from: Size, dst: Gpr, src: impl Into<GprOrMem>) {
        let src = src.into();
        let code = match from {
            _ if from == to => return self.mov(to, dst, src),
            Size::Byte => 0x0fbe,
            Size::Word => 0x0fbf,
            _ => 0x63,
        };
        self.emit(Opcode::new(code).sized(to).reaching(from, src), dst as u8, src, Bytes::NONE);
    }

    #[inline]
    pub fn lea(&mut self, size: Size, dst: Gpr, address: Mem) {
        self.wide_only(0x8d, size, dst, address.into());
    }

    /// Atomic when `first` is memory.
    pub fn xchg(&mut self, size: Size, first: impl Into<GprOrMem>, second: Gpr) {
        self.register_and_rm(0x86, size, second, first.into());
    }

    /// `dst = dst op src`
    #[inline]
    pub fn alu(&mut self, op: AluOp, size: Size, dst: Gpr, src: impl Into<GprOrMem>) {
        self.register_and_rm((op as u32) << 3 | 2, size, dst, src.into());
    }

    /// `[dst] = [dst] op src`
    #[inline]
    pub fn alu_mem(&mut self, op: AluOp, size: Size, dst: Mem, src: Gpr) {
        self.register_and_rm((op as u32) << 3, size, src, dst.into());
    }

    /// `dst = dst op value`
    #[inline]
    pub fn alu_imm(&mut self, op: AluOp, size: Size, dst: impl Into<GprOrMem>, value: i32) {
        let dst = dst.into();
        if size != Size::Byte && i8::try_from(value).is_ok() {
            self.emit(Opcode::new(0x83).sized(size), op as u8, dst, Bytes::one(value as u8));
        } else if dst == GprOrMem::Gpr(Gpr::Rax) {
            self.emit_short(Opcode::byte_or_wider((op as u32) << 3 | 4, size), 0, Bytes::immediate(size, value));
        } else {
            self.extension_and_rm(0x80, op as u8, size, dst, Bytes::immediate(size, value));
        }
    }

    /// For a `Dword` or `Qword`; returns the offset of the four-byte immediate.
    pub fn alu_imm32_patchable(&mut self, op: AluOp, size: Size, dst: impl Into<GprOrMem>, value: i32) -> u32 {
        debug_assert!(size >= Size::Dword);
        self.extension_and_rm(0x80, op as u8, size, dst.into(), Bytes::immediate(size, value));
        self.len - 4
    }

    #[inline]
    pub fn test(&mut self, size: Size, first: impl Into<GprOrMem>, second: Gpr) {
        self.register_and_rm(0x84, size, second, first.into());
    }

    #[inline]
    pub fn test_imm(&mut self, size: Size, operand: impl Into<GprOrMem>, mask: i32) {
        match operand.into() {
            GprOrMem::Gpr(Gpr::Rax) => {
                self.emit_short(Opcode::byte_or_wider(0xa8, size), 0, Bytes::immediate(size, mask));
            }
            operand => self.extension_and_rm(0xf6, 0, size, operand, Bytes::immediate(size, mask)),
        }
    }

    #[inline]
    pub fn unary(&mut self, op: UnaryOp, size: Size, operand: impl Into<GprOrMem>) {
        let code = if matches!(op, UnaryOp::Inc | UnaryOp::Dec) { 0xfe } else { 0xf6 };
        self.extension_and_rm(code, op as u8, size, operand.into(), Bytes::NONE);
    }

    /// `dst = dst * src`
    pub fn imul(&mut self, size: Size, dst: Gpr, src: impl Into<GprOrMem>) {
        self.wide_only(0x0faf, size, dst, src.into());
    }

    /// `dst = src * value`
    pub fn imul_imm(&mut self, size: Size, dst: Gpr, src: impl Into<GprOrMem>, value: i32) {
        let (code, width) = if i8::try_from(value).is_ok() { (0x6b, Size::Byte) } else { (0x69, size) };
        self.emit(Opcode::new(code).sized(size), dst as u8, src.into(), Bytes::immediate(width, value));
    }

    /// `cdq` or `cqo`: fills `rdx` with the sign of `rax`.
    pub fn sign_extend_rax(&mut self, size: Size) {
        self.emit_short(Opcode::new(0x99).sized(size), 0, Bytes::NONE);
    }

    pub fn shift_imm(&mut self, op: ShiftOp, size: Size, dst: impl Into<GprOrMem>, count: u8) {
        let (code, immediate) = if count == 1 { (0xd0, Bytes::NONE) } else { (0xc0, Bytes::one(count)) };
        self.extension_and_rm(code, op as u8, size, dst.into(), immediate);
    }

    /// Shifts by `cl`.
    pub fn shift_cl(&mut self, op: ShiftOp, size: Size, dst: impl Into<GprOrMem>) {
        self.extension_and_rm(0xd2, op as u8, size, dst.into(), Bytes::NONE);
    }

    /// BMI2's `shlx`, `shrx` and `sarx`.
    ///
    /// # Panics
    /// On a rotation, which has no such form.
    pub fn shiftx(&mut self, op: ShiftOp, size: Size, dst: Gpr, src: impl Into<GprOrMem>, count: Gpr) {
        let prefix = match op {
            ShiftOp::Shl => 0x66,
            ShiftOp::Shr => 0xf2,
            ShiftOp::Sar => 0xf3,
            ShiftOp::Rol | ShiftOp::Ror => panic!("no instruction rotates by any register"),
        };
        self.emit_vex(bmi(prefix, 0x0f38f7, size), dst as u8, count as u8, src.into(), Bytes::NONE);
    }

    /// BMI2: `dst = src` rotated right.
    pub fn rorx(&mut self, size: Size, dst: Gpr, src: impl Into<GprOrMem>, count: u8) {
        self.emit_vex(bmi(0xf2, 0x0f3af0, size), dst as u8, 0, src.into(), Bytes::one(count));
    }

    /// BMI1: `dst = !inverted & src`
    pub fn andn(&mut self, size: Size, dst: Gpr, inverted: Gpr, src: impl Into<GprOrMem>) {
        self.emit_vex(bmi(0, 0x0f38f2, size), dst as u8, inverted as u8, src.into(), Bytes::NONE);
    }

    /// For a `Dword` or `Qword`.
    pub fn bit_count(&mut self, op: BitCountOp, size: Size, dst: Gpr, src: impl Into<GprOrMem>) {
        debug_assert!(size >= Size::Dword);
        self.emit(Opcode::new(op as u32).prefix(0xf3).sized(size), dst as u8, src.into(), Bytes::NONE);
    }

    pub fn bit_test_imm(&mut self, op: BitTestOp, size: Size, operand: impl Into<GprOrMem>, bit: u8) {
        self.emit(Opcode::new(0x0fba).sized(size), op as u8, operand.into(), Bytes::one(bit));
    }

    /// For a `Dword` or `Qword`.
    pub fn bswap(&mut self, size: Size, register: Gpr) {
        self.emit_short(Opcode::new(0x0fc8).sized(size), register as u8, Bytes::NONE);
    }

    /// Sets the low byte of `dst` to 0 or 1.
    pub fn setcc(&mut self, cond: Cond, dst: impl Into<GprOrMem>) {
        let dst = dst.into();
        self.emit(Opcode::new(0x0f90 | cond as u32).reaching(Size::Byte, dst), 0, dst, Bytes::NONE);
    }

    pub fn cmov(&mut self, cond: Cond, size: Size, dst: Gpr, src: impl Into<GprOrMem>) {
        self.wide_only(0x0f40 | cond as u32, size, dst, src.into());
    }

    /// If `[dst]` equals `rax`, stores `new` and sets the zero flag; otherwise loads `rax`.
    pub fn lock_cmpxchg(&mut self, size: Size, dst: Mem, new: Gpr) {
        self.lock();
        self.register_and_rm(0x0fb0, size, new, dst.into());
    }

    pub fn lock_xadd(&mut self, size: Size, dst: Mem, value: Gpr) {
        self.lock();
        self.register_and_rm(0x0fc0, size, value, dst.into());
    }

    /// Makes the next instruction, which must update memory, atomic.
    pub fn lock(&mut self) {
        self.put(0xf0, 1);
    }

    /// Orders earlier stores before later loads, more cheaply than `mfence`. Changes the flags.
    pub fn store_load_fence(&mut self) {
        self.lock();
        // Below the stack pointer, so that it does not delay a load of the top of the stack.
        self.alu_imm(AluOp::Add, Size::Dword, Mem::base(Gpr::Rsp, -64), 0);
    }

    pub fn prefetchw(&mut self, address: Mem) {
        self.emit(Opcode::new(0x0f0d), 1, GprOrMem::Mem(address), Bytes::NONE);
    }

    /// Copies `rcx` elements from `rsi` to `rdi`.
    pub fn rep_movs(&mut self, size: Size) {
        self.put(0xf3, 1);
        self.emit_short(Opcode::byte_or_wider(0xa4, size), 0, Bytes::NONE);
    }

    #[inline(always)]
    fn register_and_rm(&mut self, byte_code: u32, size: Size, register: Gpr, rm: GprOrMem) {
        let opcode = Opcode::byte_or_wider(byte_code, size).reaching(size, register).reaching(size, rm);
        self.emit(opcode, register as u8, rm, Bytes::NONE);
    }

    #[inline(always)]
    fn extension_and_rm(&mut self, byte_code: u32, extension: u8, size: Size, rm: GprOrMem, immediate: Bytes) {
        self.emit(Opcode::byte_or_wider(byte_code, size).reaching(size, rm), extension, rm, immediate);
    }

    #[inline(always)]
    fn wide_only(&mut self, code: u32, size: Size, register: Gpr, rm: GprOrMem) {
        debug_assert!(size != Size::Byte);
        self.emit(Opcode::new(code).sized(size), register as u8, rm, Bytes::NONE);
    }
}

fn bmi(prefix: u8, code: u32, size: Size) -> Vex {
    debug_assert!(size >= Size::Dword);
    Vex { prefix, code, wide: size == Size::Qword }
}
