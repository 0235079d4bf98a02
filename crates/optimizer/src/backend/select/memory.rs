//! Addressing modes, loads, stores and atomic updates.

use dewar_classfile::Kind;
use dewar_host::Stored;
use dewar_x64::{Cond, Gpr, Scale, Size};

use super::Selector;
use super::arithmetic::alu_op;
use super::barriers::{log_loaded, log_overwritten, mark_card};
use super::rule::{Child, Node};
use super::terms::Form;
use super::tile::{Address, NEAR, Tile};
use crate::backend::lir::{Op, Type};
use crate::ir::{self, Access, Card, Order};

fn is_near(access: Access) -> bool {
    i64::from(access.offset).abs() < NEAR
}

pub fn is_plain(selector: &Selector, node: Node) -> bool {
    !selector.access(node).indexed
}

pub fn is_raw(selector: &Selector, node: Node) -> bool {
    let access = selector.access(node);
    let base = selector.graph[selector.child(node, Child::Arg(0))].ty;
    base == ir::Type::Long && !access.indexed && is_near(access) && access.card != Card::Object
}

pub fn is_indexed(selector: &Selector, node: Node) -> bool {
    selector.access(node).indexed
}

pub fn has_near_index(selector: &Selector, node: Node) -> bool {
    is_indexed(selector, node) && is_near(selector.access(node))
}

pub fn is_bytewise(selector: &Selector, node: Node) -> bool {
    is_indexed(selector, node) && selector.access(node).scale == 0
}

/// Whether the `c` of an index `i + c` can join the displacement. An `Int` is zero-extended, which gives the same
/// address if `c` is negative, or `i` is not.
pub fn index_splits(selector: &Selector, node: Node) -> bool {
    if !has_near_index(selector, node) {
        return false;
    }
    let (graph, index) = (selector.graph, selector.child(node, Child::Arg(1)));
    selector.matched(index, Form::Displaced).is_some_and(|sum| {
        graph[index].ty == ir::Type::Long
            || selector.constant_arg(sum, 1).is_some_and(|constant| constant <= 0)
            || crate::fold::range(graph, selector.child(sum, Child::Arg(0))).min >= 0
    })
}

pub fn splits_bytewise(selector: &Selector, node: Node) -> bool {
    is_bytewise(selector, node) && index_splits(selector, node)
}

pub fn address(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let access = selector.access(node);
    let base = match tiles[0] {
        Tile::Relative(register, _) => return Tile::Relative(register, access.offset),
        Tile::Reg(vreg) if selector.lir.ty(vreg) == Type::Reference => Address::of_object(vreg),
        Tile::Reg(record) if selector.graph[selector.child(node, Child::Arg(0))].ty == ir::Type::Record => {
            selector.record_address(record)
        }
        other => Address::of(other),
    };
    let base = base.plus(Tile::Imm(access.offset));
    let Some(index) = tiles.get(1).map(|&index| Address::of(index)) else { return Tile::Mem(base) };
    let mut address = base.plus(Tile::Imm(index.displacement << access.scale));
    let Some(index) = index.base else { return Tile::Mem(address) };
    if access.scale == 0 {
        return Tile::Mem(address.plus(Tile::Reg(index)));
    }
    if let Some((reference, _)) = address.index {
        let decoded = selector.extra_result(Type::Address);
        selector.emit(Op::Lea(Size::Qword), &[decoded, Tile::Mem(Address::of_object(reference)).any()]);
        address.base = Some(decoded.tile.vreg());
    }
    Tile::Mem(Address { index: Some((index, Scale::from_log2(access.scale.into()))), ..address })
}

pub fn is_whole(selector: &Selector, node: Node) -> bool {
    let access = selector.access(node);
    access.order == Order::Plain && access.stored == Stored::Direct && access.kind.size() >= 4
}

pub fn is_narrow(selector: &Selector, node: Node) -> bool {
    let access = selector.access(node);
    access.order == Order::Plain && access.kind.size() < 4
}

pub fn load(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    match selector.access(node) {
        Access { stored: Stored::Direct, kind, .. } => selector.compute(node.value, Op::Load(kind), &[tiles[0].any()]),
        Access { stored, .. } => selector.load_encoded(node.value, tiles[0], stored),
    };
    log_loaded(selector, node);
    Tile::Done
}

pub fn narrows_as_much(selector: &Selector, node: Node) -> bool {
    let stored = selector.graph[selector.child(node, Child::Last)].op;
    matches!(stored, ir::Op::Narrow(kind) if kind != Kind::Boolean && kind.size() >= selector.access(node).kind.size())
}

pub fn store(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let access = selector.access(node);
    log_overwritten(selector, node, tiles[0]);
    selector.emit(Op::Store(access.kind), &[tiles[0].any(), tiles[1].register()]);
    if !matches!(tiles[1], Tile::Imm(0)) {
        mark_card(selector, node, tiles[0], tiles[1]);
    }
    if access.order == Order::Volatile {
        selector.emit(Op::Fence, &[]);
    }
    Tile::Done
}

pub fn stores_where_it_loaded(selector: &Selector, node: Node) -> bool {
    let (graph, stored) = (selector.graph, selector.access(node));
    selector.matched(selector.child(node, Child::Last), Form::Modified).is_some_and(|modified| {
        let load = selector.child(modified, Child::Arg(0));
        graph[load].op == ir::Op::Load(stored) && graph.args(load) == &graph.args(node.value)[..stored.address_args()]
    })
}

pub fn update(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let modified = selector.child(node, Child::Last);
    let op = Op::Update(alu_op(selector.graph[modified].op), selector.size(modified));
    selector.emit(op, &[tiles[0].any(), tiles[1].register()])
}

pub fn has_one_value(selector: &Selector, node: Node) -> bool {
    matches!(selector.graph[node.value].op, ir::Op::Exchange(_) | ir::Op::FetchAdd(_))
}

pub fn compares_second(selector: &Selector, node: Node) -> bool {
    !has_one_value(selector, node) && is_plain(selector, node)
}

pub fn compares_third(selector: &Selector, node: Node) -> bool {
    !has_one_value(selector, node) && is_indexed(selector, node)
}

pub fn exchange(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let op = if matches!(selector.graph[node.value].op, ir::Op::Exchange(_)) { Op::Exchange } else { Op::FetchAdd };
    log_overwritten(selector, node, tiles[0]);
    selector.compute(node.value, op(selector.size(node.value)), &[tiles[0].any().late(), tiles[1].any().tied()]);
    mark_card(selector, node, tiles[0], tiles[1]);
    Tile::Done
}

pub fn compare_exchange(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let ty = selector.lir.ty(tiles[1].vreg());
    let old = selector.extra_result(ty);
    let args = [old.at(Gpr::Rax), tiles[0].any(), tiles[1].fixed(Gpr::Rax), tiles[2].register()];
    log_overwritten(selector, node, tiles[0]);
    selector.emit(Op::CompareExchange(ty.size()), &args);
    match selector.graph[node.value].op {
        ir::Op::CompareAndSet(_) => selector.compute(node.value, Op::Set(Cond::Equal), &[]),
        // When it stores, the instruction leaves the upper half of `rax` as it was.
        _ => selector.compute(node.value, Op::Load(selector.access(node).kind), &[old.tile.any().tied()]),
    };
    mark_card(selector, node, tiles[0], tiles[2]);
    Tile::Done
}
