//! Rules that emit nothing: constants as operands, and the parts of an address.

use dewar_host::Symbol;
use dewar_host::abi::THREAD;
use dewar_x64::Scale;

use super::Selector;
use super::rule::Node;
use super::tile::{Address, NEAR, Tile};
use crate::ir::Op;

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
