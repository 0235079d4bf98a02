//! What the collector must be told about reference stores and weak loads.

use smallvec::SmallVec;

use super::Selector;
use super::rule::{Child, Node};
use super::tile::{Address, Arg, Tile};
use crate::backend::lir::{Op, Type};
use crate::ir::{self, Alias, Card};

pub fn log_overwritten(selector: &mut Selector, node: Node, cell: Tile) {
    if selector.abi.barriers.logs_references && selector.access(node).card != Card::None {
        selector.emit(Op::Log, &[cell.any()]);
    }
}

/// A referent that has been read is strongly held again. An access at an unknown offset may be to one.
pub fn log_loaded(selector: &mut Selector, node: Node) {
    let access = selector.access(node);
    let may_be_weak = || match access.alias {
        Alias::Field(field) => selector.host.field(field).is_weak,
        alias => alias == Alias::Any && access.indexed,
    };
    if selector.abi.barriers.logs_references && access.kind.is_reference() && may_be_weak() {
        let loaded = selector.tile(node.value);
        selector.emit(Op::Log, &[loaded.register()]);
    }
}

pub fn mark_card(selector: &mut Selector, node: Node, cell: Tile, value: Tile) {
    let card = selector.access(node).card;
    if card == Card::None {
        return;
    }
    let scratch = selector.extra_result(Type::Long);
    let object = selector.graph.object_of(selector.child(node, Child::Arg(0)));
    let (op, marked) = match (card, selector.graph[object].ty, cell) {
        (Card::Object, ir::Type::Ref, Tile::Mem(Address { index: Some((index, _)), .. }))
            if selector.lir.ty(index) == Type::Reference =>
        {
            (Op::MarkObjectCard, Tile::Reg(index).register().tied())
        }
        (Card::Object, _, Tile::Mem(address)) => {
            (Op::MarkCellCard, Tile::Mem(Address { index: None, displacement: 0, ..address }).any())
        }
        _ => (Op::MarkCellCard, cell.any()),
    };
    let barriers = selector.abi.barriers;
    let mut args = SmallVec::<[Arg; 4]>::from_slice(&[scratch, marked]);
    args.extend(barriers.needs_temp.then(|| selector.temp()));
    args.extend(barriers.logs_references.then(|| value.register().late()));
    selector.emit(op, &args);
}
