//! Rules that emit nothing: constants as operands, and the parts of an address.

use dewar_host::Symbol;
use dewar_host::abi::{REFERENCE_SHIFT, THREAD};
use dewar_x64::Scale;

use super::burs::{Child, Node};
use super::{Address, Selector, Tile};
use crate::backend::lir::VReg;
use crate::ir::Op;

/// Small displacements stay below this, so that a few of them, scaled, still fit 32 bits.
pub const NEAR: i64 = 1 << 24;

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

impl Tile {
    pub fn vreg(self) -> VReg {
        match self {
            Tile::Reg(vreg) => vreg,
            _ => unreachable!("the rule asks for a register, not {self:?}"),
        }
    }
}

impl Selector<'_> {
    pub fn constant_arg(&self, node: Node, index: usize) -> Option<i64> {
        self.graph.as_const(self.child(node, Child::Arg(index)))
    }
}

pub fn fits_immediate(selector: &Selector, node: Node) -> bool {
    selector.graph.as_const(node.value).is_some_and(|bits| i32::try_from(bits).is_ok())
}

pub fn bits_fit_immediate(selector: &Selector, node: Node) -> bool {
    !selector.graph[node.value].ty.is_wide() || fits_immediate(selector, node)
}

pub fn is_small(selector: &Selector, node: Node) -> bool {
    selector.graph.as_const(node.value).is_some_and(|bits| (-NEAR..NEAR).contains(&bits))
}

pub fn immediate(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    Tile::Imm(selector.graph.as_const(node.value).expect("the rule is for numbers") as i32)
}

pub fn symbol(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    match selector.graph[node.value].op {
        Op::Symbol(symbol) => Tile::Sym(symbol),
        op => unreachable!("{op:?} is not a symbol"),
    }
}

pub fn is_in_memory(selector: &Selector, node: Node) -> bool {
    !selector.abi.embeds_objects || selector.graph.as_const(node.value).is_some()
}

pub fn is_address(selector: &Selector, node: Node) -> bool {
    selector.abi.records.is_numbered_by_address() || selector.graph[node.value].op == Op::Thread
}

pub fn constant_in_memory(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    match selector.graph[node.value].op {
        Op::Const(bits) => Tile::Literal(bits),
        Op::Object(object) => Tile::Mem(Address::of(Tile::Sym(Symbol::ObjectCell(object)))),
        op => unreachable!("{op:?} is not in memory"),
    }
}

pub fn fixed_base(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    if selector.graph[node.value].op == Op::Thread { Tile::Relative(THREAD, 0) } else { symbol(selector, node, tiles) }
}

pub fn decoded(_: &mut Selector, _: Node, tiles: &[Tile]) -> Tile {
    Tile::Mem(Address::of_object(tiles[0].vreg()))
}

pub fn shifts_like_a_scale(selector: &Selector, node: Node) -> bool {
    matches!(selector.constant_arg(node, 1), Some(1..=3))
}

pub fn scaled(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let scale = Scale::from_log2(selector.constant_arg(node, 1).unwrap_or_default() as u32);
    Tile::Mem(Address { index: Some((tiles[0].vreg(), scale)), ..Address::ZERO })
}

pub fn multiplies_like_a_sum(selector: &Selector, node: Node) -> bool {
    matches!(selector.constant_arg(node, 1), Some(2 | 3 | 5 | 9))
}

pub fn multiple(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let scale = Scale::from_log2(selector.constant_arg(node, 1).map_or(0, |factor| (factor - 1).ilog2()));
    Tile::Mem(Address { index: Some((tiles[0].vreg(), scale)), ..Address::of(tiles[0]) })
}

pub fn sum(_: &mut Selector, _: Node, tiles: &[Tile]) -> Tile {
    Tile::Mem(Address::of(tiles[0]).plus(tiles[1]))
}
