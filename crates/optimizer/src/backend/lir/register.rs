//! Machine registers of both classes under one numbering, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use dewar_host::abi::THREAD;
use dewar_x64::{Gpr, Xmm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
}

impl Class {
    /// Those that may hold values, unless the host reserves them.
    pub const fn registers(self) -> RegisterSet {
        match self {
            Class::Integer => RegisterSet(0xffff & !RegisterSet::of(&[Gpr::Rsp, THREAD]).0),
            Class::Float => RegisterSet(0xffff_0000 & !(1 << Register::SCRATCH.0)),
        }
    }
}

/// 0 to 15 are the general-purpose registers, and 16 to 31 the SSE registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register(u8);

impl Register {
    pub const COUNT: usize = 32;
    /// Never allocated. It holds nothing from one instruction or group of moves to the next.
    pub const SCRATCH: Register = Register::xmm(dewar_host::SCRATCH);

    pub const fn gpr(register: Gpr) -> Register {
        Register(register as u8)
    }

    pub const fn xmm(register: Xmm) -> Register {
        Register(16 + register as u8)
    }

    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }

    /// The hardware number within its class.
    pub const fn number(self) -> u8 {
        self.0 & 15
    }

    pub const fn class(self) -> Class {
        if self.0 < 16 { Class::Integer } else { Class::Float }
    }
}

impl From<Gpr> for Register {
    fn from(register: Gpr) -> Register {
        Register::gpr(register)
    }
}

impl From<Xmm> for Register {
    fn from(register: Xmm) -> Register {
        Register::xmm(register)
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.class() {
            Class::Integer => f.write_str(&format!("{:?}", Gpr::ALL[self.index()]).to_lowercase()),
            Class::Float => write!(f, "xmm{}", self.number()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(u32);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet(0);
    pub const ALL: RegisterSet = RegisterSet(u32::MAX);
    /// What a System V function may change.
    pub const C_VOLATILE: RegisterSet = RegisterSet(!RegisterSet::of(&[Gpr::Rbx, Gpr::R12, Gpr::R13, Gpr::R14]).0);

    pub const fn of(mut registers: &[Gpr]) -> RegisterSet {
        let mut bits = 0;
        while let [first, rest @ ..] = registers {
            bits |= 1 << *first as u32;
            registers = rest;
        }
        RegisterSet(bits)
    }

    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    pub fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.index();
    }

    pub fn remove(&mut self, register: Register) {
        self.0 &= !(1 << register.index());
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn first(self) -> Option<Register> {
        (self.0 != 0).then(|| Register(self.0.trailing_zeros() as u8))
    }

    pub fn last(self) -> Option<Register> {
        self.0.checked_ilog2().map(|number| Register(number as u8))
    }

    /// This set, or `other` if this one is empty.
    pub fn or_else(self, other: RegisterSet) -> RegisterSet {
        if self.is_empty() { other } else { self }
    }

    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl BitOr for RegisterSet {
    type Output = RegisterSet;
    fn bitor(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 | other.0)
    }
}

impl BitOrAssign for RegisterSet {
    fn bitor_assign(&mut self, other: RegisterSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegisterSet {
    type Output = RegisterSet;
    fn bitand(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 & other.0)
    }
}

impl Sub for RegisterSet {
    type Output = RegisterSet;
    fn sub(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 & !other.0)
    }
}
