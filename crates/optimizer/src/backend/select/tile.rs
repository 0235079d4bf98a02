//! What rules hand to the rules above them, and how that becomes an operand.

use dewar_host::Symbol;
use dewar_host::abi::REFERENCE_SHIFT;
use dewar_x64::{Gpr, Scale};

use crate::backend::lir::{Condition, Constraint, Register, Role, VReg};

/// Small displacements stay below this, so that a few of them, scaled, still fit 32 bits.
pub const NEAR: i64 = 1 << 24;

/// What a subtree has been reduced to.
#[derive(Clone, Copy, Debug)]
pub enum Tile {
    Done,
    Reg(VReg),
    Imm(i32),
    Sym(Symbol),
    Literal(i64),
    Relative(Gpr, i32),
    Mem(Address),
    Flags(Condition),
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Option<VReg>,
    pub index: Option<(VReg, Scale)>,
    pub displacement: i32,
    pub symbol: Option<Symbol>,
}

impl Address {
    pub const ZERO: Address = Address { base: None, index: None, displacement: 0, symbol: None };

    pub fn of_object(reference: VReg) -> Address {
        Address { index: Some((reference, Scale::from_log2(REFERENCE_SHIFT.into()))), ..Address::ZERO }
    }

    pub fn of(tile: Tile) -> Address {
        Address::ZERO.plus(tile)
    }

    /// The rules never add more than two registers, or two scaled ones.
    pub fn plus(self, tile: Tile) -> Address {
        match tile {
            Tile::Reg(vreg) if self.base.is_none() => Address { base: Some(vreg), ..self },
            Tile::Reg(vreg) => Address { index: Some((vreg, Scale::X1)), ..self },
            Tile::Imm(value) => Address { displacement: self.displacement + value, ..self },
            Tile::Sym(symbol) => Address { symbol: Some(symbol), ..self },
            Tile::Mem(Address { base, index, displacement, symbol }) => {
                let sum = Address { index: self.index.or(index), symbol: self.symbol.or(symbol), ..self };
                base.map_or(sum, |base| sum.plus(Tile::Reg(base))).plus(Tile::Imm(displacement))
            }
            _ => unreachable!("{tile:?} is no part of an address"),
        }
    }
}

/// An operand to be. The registers of an address take its role, and are always constrained to registers.
#[derive(Clone, Copy)]
pub struct Arg {
    pub tile: Tile,
    pub role: Role,
    pub constraint: Constraint,
}

impl Tile {
    pub fn vreg(self) -> VReg {
        match self {
            Tile::Reg(vreg) => vreg,
            _ => unreachable!("the rule asks for a register, not {self:?}"),
        }
    }

    pub fn with(self, role: Role, constraint: Constraint) -> Arg {
        Arg { tile: self, role, constraint }
    }

    pub fn register(self) -> Arg {
        self.with(Role::Use, Constraint::Register)
    }

    pub fn any(self) -> Arg {
        self.with(Role::Use, Constraint::Any)
    }

    pub fn fixed(self, register: impl Into<Register>) -> Arg {
        self.register().at(register)
    }
}

impl Arg {
    pub fn tied(self) -> Arg {
        if matches!(self.tile, Tile::Reg(_)) { Arg { role: Role::TiedUse, ..self } } else { self }
    }

    pub fn late(self) -> Arg {
        Arg { role: Role::LateUse, ..self }
    }

    pub fn at(self, register: impl Into<Register>) -> Arg {
        Arg { constraint: Constraint::Fixed(register.into()), ..self }
    }
}
