//! Hands out registers, and moves values between places.

use dewar_classfile::Kind;
use dewar_host::baseline::{LINKAGE, METADATA};
use dewar_x64::{Gpr, GprOrMem, Mem, Precision, Size, Xmm, XmmOrMem};

use crate::Compiler;
use crate::stack::{Place, Value};

pub(crate) const SCRATCH: Gpr = Gpr::R10;
pub(crate) const SECOND_SCRATCH: Gpr = Gpr::R11;
pub(crate) const FLOAT_SCRATCH: Xmm = Xmm::Xmm15;

/// By stack position, so that the arguments of a call are often already where it wants them.
const PREFERRED: [Gpr; 4] = [Gpr::Rdi, Gpr::Rsi, Gpr::Rdx, Gpr::Rcx];

/// Sets of registers have a bit for each `Gpr`, then one for each `Xmm`.
const GPR_POOL: u32 = 0b11_1100_0111; // r9 r8, rdi rsi, rdx rcx rax
const XMM_POOL: u32 = 0xff << 16;

#[inline(always)]
pub(crate) fn register_bit(place: Place) -> u32 {
    match place {
        Place::Gpr(register) => 1 << register as u32,
        Place::Xmm(register) => 1 << (16 + register as u32),
        Place::Constant(_) | Place::Slot(_) => 0,
    }
}

pub(crate) fn precision(kind: Kind) -> Precision {
    if kind == Kind::Double { Precision::Double } else { Precision::Single }
}

#[derive(Default)]
pub(crate) struct Registers {
    /// Owned by values on the operand stack.
    held: u32,
    /// In use by the current bytecode.
    reserved: u32,
    /// A call has destroyed the linkage register, and nothing has needed it since.
    pub linkage_lost: bool,
}

impl Registers {
    pub fn start_block(&mut self) {
        *self = Registers::default();
    }

    #[inline]
    pub fn start_instruction(&mut self) {
        self.reserved = 0;
    }

    #[inline]
    pub fn any_held(&self) -> bool {
        self.held != 0
    }

    #[inline]
    pub fn hold(&mut self, place: Place) {
        self.held |= register_bit(place);
    }

    #[inline]
    pub fn reserve(&mut self, place: Place) {
        self.reserved |= register_bit(place);
    }

    #[inline]
    pub fn free(&mut self, place: Place) {
        self.held &= !register_bit(place);
    }

    /// Passes a register from the operand stack to the current bytecode.
    #[inline]
    pub fn release(&mut self, place: Place) {
        self.free(place);
        self.reserve(place);
    }

    #[inline]
    fn available(&self, pool: u32) -> u32 {
        pool & !(self.held | self.reserved)
    }
}

impl Compiler {
    /// Reserves a register for a value that is about to be pushed.
    #[inline]
    pub(crate) fn new_gpr(&mut self) -> Gpr {
        match PREFERRED.get(self.stack.depth()) {
            Some(&register) if self.registers.available(1 << register as u32) != 0 => {
                self.registers.reserve(Place::Gpr(register));
                register
            }
            _ => self.temporary(),
        }
    }

    /// Reserves a register for the current bytecode.
    #[inline]
    pub(crate) fn temporary(&mut self) -> Gpr {
        Gpr::ALL[self.reserve_from(GPR_POOL) & 15]
    }

    pub(crate) fn new_xmm(&mut self) -> Xmm {
        Xmm::ALL[self.reserve_from(XMM_POOL) & 15]
    }

    #[inline]
    fn reserve_from(&mut self, pool: u32) -> usize {
        if self.registers.available(pool) == 0 {
            self.spill_deepest(pool & !self.registers.reserved);
        }
        let number = self.registers.available(pool).trailing_zeros() & 31;
        self.registers.reserved |= 1 << number;
        number as usize
    }

    #[cold]
    fn spill_deepest(&mut self, among: u32) {
        match self.holder(among) {
            Some(position) => self.spill(position),
            None => self.fail("no register is left"),
        }
    }

    fn holder(&self, among: u32) -> Option<usize> {
        (self.stack.settled..self.stack.depth()).find(|&at| register_bit(self.stack.values[at].place) & among != 0)
    }

    /// Reserves one particular register, moving its value elsewhere. This comes before the bytecode's pops.
    #[inline]
    pub(crate) fn claim(&mut self, register: Gpr) {
        let bit = register_bit(Place::Gpr(register));
        self.registers.reserved |= bit;
        if self.registers.held & bit != 0 {
            self.evict(register);
        }
    }

    fn evict(&mut self, register: Gpr) {
        let Some(position) = self.holder(register_bit(Place::Gpr(register))) else { return };
        let value = self.stack.values[position];
        let preferred = PREFERRED.get(position).map_or(0, |&register| self.registers.available(1 << register as u32));
        let available = if preferred != 0 { preferred } else { self.registers.available(GPR_POOL) };
        let Some(&other) = Gpr::ALL.get(available.trailing_zeros() as usize) else { return self.spill(position) };
        self.load(other, value);
        self.registers.free(value.place);
        self.registers.hold(Place::Gpr(other));
        self.stack.values[position].place = Place::Gpr(other);
    }

    /// A popped value in a register that the bytecode may change.
    #[inline]
    pub(crate) fn in_gpr(&mut self, value: Value) -> Gpr {
        if let Place::Gpr(register) = value.place {
            return register;
        }
        let register = self.new_gpr();
        self.load(register, value);
        register
    }

    pub(crate) fn in_xmm(&mut self, value: Value) -> Xmm {
        if let Place::Xmm(register) = value.place {
            return register;
        }
        let register = self.new_xmm();
        self.load_float(register, value);
        register
    }

    /// An `int` in a register that can address memory.
    pub(crate) fn in_index_register(&mut self, value: Value) -> Gpr {
        if value.place == Place::Gpr(Gpr::Rax) {
            self.asm.mov(Size::Dword, Gpr::Rax, Gpr::Rax);
        }
        self.in_gpr(value)
    }

    pub(crate) fn copy_to_register(&mut self, value: Value) -> Value {
        let place = if value.kind.is_float() { Place::Xmm(self.new_xmm()) } else { Place::Gpr(self.new_gpr()) };
        self.load_into(place, value);
        Value { place, ..value }
    }

    /// A popped value as an instruction's source.
    #[inline]
    pub(crate) fn operand(&mut self, value: Value) -> GprOrMem {
        match value.place {
            Place::Slot(slot) => self.home(value.kind, slot).into(),
            _ => self.in_gpr(value).into(),
        }
    }

    pub(crate) fn float_operand(&mut self, value: Value) -> XmmOrMem {
        match value.place {
            Place::Slot(slot) => self.home(value.kind, slot).into(),
            _ => self.in_xmm(value).into(),
        }
    }

    #[inline]
    pub(crate) fn load_into(&mut self, register: Place, value: Value) {
        match register {
            Place::Gpr(register) => self.load(register, value),
            Place::Xmm(register) => self.load_float(register, value),
            Place::Constant(_) | Place::Slot(_) => unreachable!("{register:?} is not a register"),
        }
    }

    /// Copies a value's bits to `dst`. Changes the flags.
    pub(crate) fn load(&mut self, dst: Gpr, value: Value) {
        match value.place {
            Place::Slot(slot) => self.asm.mov(value.size(), dst, self.home(value.kind, slot)),
            Place::Constant(0) => self.asm.zero(dst),
            Place::Constant(bits) => self.asm.mov_imm(value.size(), dst, bits),
            Place::Gpr(src) if src == dst => {}
            Place::Gpr(src) => self.asm.mov(value.size(), dst, src),
            Place::Xmm(src) => self.asm.mov_from_xmm(value.size(), dst, src),
        }
    }

    pub(crate) fn load_float(&mut self, dst: Xmm, value: Value) {
        match value.place {
            Place::Slot(slot) => self.asm.float_mov(precision(value.kind), dst, self.home(value.kind, slot)),
            Place::Constant(0) => self.asm.zero_xmm(dst),
            Place::Xmm(src) if src == dst => {}
            Place::Xmm(src) => self.asm.float_mov(precision(value.kind), dst, src),
            Place::Constant(_) | Place::Gpr(_) => {
                self.load(SCRATCH, value);
                self.asm.mov_to_xmm(value.size(), dst, SCRATCH);
            }
        }
    }

    /// Stores a value's low `size` bytes.
    pub(crate) fn store(&mut self, dst: Mem, size: Size, value: Value) {
        match (value.place, value.immediate()) {
            (Place::Gpr(src), _) => self.asm.store(size, dst, src),
            (Place::Xmm(src), _) => self.asm.float_store(precision(value.kind), dst, src),
            (_, Some(immediate)) => self.asm.store_imm(size, dst, immediate),
            _ => {
                let available = self.registers.available(GPR_POOL).trailing_zeros() as usize;
                let register = Gpr::ALL.get(available).copied().unwrap_or(SCRATCH);
                self.load(register, value);
                self.asm.store(size, dst, register);
            }
        }
    }

    /// Pushes a helper's argument.
    pub(crate) fn push_word(&mut self, value: Value) {
        match value.immediate() {
            Some(immediate) => self.asm.push_imm(immediate),
            None => {
                let operand = self.operand(value);
                self.asm.push(operand);
            }
        }
    }

    /// Makes sure of the linkage register. Keeps the flags.
    #[inline]
    pub(crate) fn load_linkage(&mut self) {
        if std::mem::take(&mut self.registers.linkage_lost) {
            self.asm.mov(Size::Dword, LINKAGE, Mem::base(Gpr::Rbp, METADATA));
        }
    }

    /// A field of the linkage record.
    #[inline]
    pub(crate) fn linkage_field(&mut self, offset: i32) -> Mem {
        self.load_linkage();
        Mem::base(LINKAGE, offset)
    }
}
