//! Rules that set the flags, and the branches, guards and selects that read them.

use dewar_classfile::{Kind, NanResult};

use dewar_host::sequences::memory_size;
use dewar_host::{SafepointKind, TrapReason};
use dewar_x64::{AluOp, Cond, FloatUnit, Gpr, Predicate, Size};

use super::Selector;
use super::arithmetic::two_address;
use super::rule::{Child, Node};
use super::tile::{Address, Tile};
use crate::backend::lir::{Condition, Op, Type};
use crate::ir::{self, Ordering3};

fn cond(selector: &Selector, node: Node) -> ir::Cond {
    match selector.graph[node.value].op {
        ir::Op::Branch(cond) | ir::Op::Guard(cond, _) | ir::Op::Select(cond) => cond,
        op => unreachable!("{op:?} has no condition"),
    }
}

fn compared_type(selector: &Selector, node: Node) -> Type {
    selector.ty(selector.child(node, Child::Arg(0)))
}

/// What to test after a `cmp`, if that is how the condition is computed.
fn integer_cond(selector: &Selector, node: Node) -> Option<Cond> {
    let flags = match cond(selector, node) {
        _ if is_float(selector, node) => return None,
        ir::Cond::Eq => Cond::Equal,
        ir::Cond::Ne => Cond::NotEqual,
        ir::Cond::Lt => Cond::Less,
        ir::Cond::Ge => Cond::GreaterEqual,
        ir::Cond::Gt => Cond::Greater,
        ir::Cond::Le => Cond::LessEqual,
        ir::Cond::Below => Cond::Below,
        ir::Cond::AboveEq => Cond::AboveEqual,
        ir::Cond::Above => Cond::Above,
        ir::Cond::BelowEq => Cond::BelowEqual,
        _ => return None,
    };
    Some(if node.is_swapped { flags.swap_operands() } else { flags })
}

fn flags(cond: Cond) -> Tile {
    Tile::Flags(Condition::Flags(cond))
}

fn set_integer_flags(selector: &mut Selector, node: Node, op: Op, tiles: &[Tile]) -> Tile {
    // At most one side may be in memory.
    let sources = match tiles {
        [Tile::Reg(_), Tile::Imm(_) | Tile::Sym(_)] => [tiles[0].any(), tiles[1].any()],
        [Tile::Reg(_), _] => [tiles[0].register(), tiles[1].any()],
        _ => [tiles[0].any(), tiles[1].register()],
    };
    selector.emit(op, &sources);
    flags(integer_cond(selector, node).expect("the rule is for integers"))
}

pub fn is_integer(selector: &Selector, node: Node) -> bool {
    integer_cond(selector, node).is_some()
}

pub fn compare(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    set_integer_flags(selector, node, Op::Compare(compared_type(selector, node).size()), tiles)
}

fn loaded_kind(selector: &Selector, node: Node) -> Option<Kind> {
    Some(selector.graph[selector.child(node, Child::Arg(0))].op.access()?.kind)
}

/// Sign extension keeps both orders, and zero extension the unsigned one.
pub fn fits_narrow(selector: &Selector, node: Node) -> bool {
    use Cond::*;
    match (loaded_kind(selector, node), selector.constant_arg(node, 1)) {
        (Some(Kind::Byte | Kind::Short), Some(-128..=127)) => is_integer(selector, node),
        (Some(Kind::Boolean | Kind::Char), Some(0..=127)) => {
            matches!(integer_cond(selector, node), Some(Equal | NotEqual | Below | BelowEqual | Above | AboveEqual))
        }
        _ => false,
    }
}

pub fn compare_narrow(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let size = memory_size(loaded_kind(selector, node).expect("the rule is for loads"));
    set_integer_flags(selector, node, Op::Compare(size), tiles)
}

pub fn is_against_zero(selector: &Selector, node: Node) -> bool {
    selector.constant_arg(node, 1) == Some(0) && is_integer(selector, node)
}

pub fn masked(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    set_integer_flags(selector, node, Op::Test(compared_type(selector, node).size()), tiles)
}

pub fn is_float(selector: &Selector, node: Node) -> bool {
    selector.graph[selector.child(node, Child::Arg(0))].ty.is_float()
}

/// Compares `b` with `a`, since only "above" is false for NaN.
pub fn compare_floats(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    selector.emit(Op::FloatCompare(compared_type(selector, node).precision()), &[tiles[0].register(), tiles[1].any()]);
    match cond(selector, node) {
        ir::Cond::FloatLt => flags(Cond::Above),
        ir::Cond::NotFloatLt => flags(Cond::BelowEqual),
        ir::Cond::FloatLe => flags(Cond::AboveEqual),
        ir::Cond::NotFloatLe => flags(Cond::Below),
        ir::Cond::Eq => Tile::Flags(Condition::FloatEqual),
        _ => Tile::Flags(Condition::FloatNotEqual),
    }
}

pub fn is_overflow(selector: &Selector, node: Node) -> bool {
    use ir::Cond::*;
    matches!(cond(selector, node), AddFits | AddOverflows | SubFits | SubOverflows | MulFits | MulOverflows)
}

pub fn overflow(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    use ir::Cond::*;
    let (ty, cond) = (compared_type(selector, node), cond(selector, node));
    let op = match cond {
        AddFits | AddOverflows => Op::Alu(AluOp::Add, ty.size()),
        SubFits | SubOverflows => Op::Alu(AluOp::Sub, ty.size()),
        _ => Op::Mul(ty.size()),
    };
    // The check must not come between the arithmetic and the test of its flags.
    selector.flush_null_check();
    let (result, [a, b]) = (selector.extra_result(ty), two_address(op, tiles[0], tiles[1]));
    selector.emit(op, &[result, a, b]);
    flags(if matches!(cond, AddFits | SubFits | MulFits) { Cond::NoOverflow } else { Cond::Overflow })
}

pub fn is_subtype(selector: &Selector, node: Node) -> bool {
    matches!(cond(selector, node), ir::Cond::Subtype | ir::Cond::NotSubtype)
}

fn check_offset(selector: &Selector, node: Node) -> Option<i32> {
    let class = selector.graph.as_class(selector.child(node, Child::Arg(1)))?;
    Some(selector.host.class(class).check_offset)
}

fn subtype_flags(selector: &Selector, node: Node) -> Tile {
    flags(if cond(selector, node) == ir::Cond::Subtype { Cond::Equal } else { Cond::NotEqual })
}

pub fn is_in_display(selector: &Selector, node: Node) -> bool {
    let records = selector.abi.records;
    records.has_direct_display
        && is_subtype(selector, node)
        && check_offset(selector, node).is_some_and(|offset| offset != records.secondary)
}

pub fn is_by_known_class(selector: &Selector, node: Node) -> bool {
    !selector.abi.records.has_direct_display && is_subtype(selector, node)
}

pub fn display(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let offset = check_offset(selector, node).expect("the rule is for known classes");
    let entry = Tile::Mem(Address::of(tiles[0]).plus(Tile::Imm(offset)));
    selector.emit(Op::Compare(Size::Dword), &[entry.any(), tiles[1].any()]);
    subtype_flags(selector, node)
}

pub fn subtype(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    /// A check that runs less often for each run of the method calls a stub, which takes a quarter of the code.
    const MIN_INLINE_FREQUENCY: f32 = 0.1;
    let (graph, temp) = (selector.graph, selector.temp());
    let is_secondary = check_offset(selector, node) == Some(selector.abi.records.secondary);
    let is_hot = graph[node.value].block.expand().is_some_and(|at| graph[at].frequency >= MIN_INLINE_FREQUENCY);
    if is_secondary && is_hot || !selector.abi.records.has_direct_display {
        let args = [tiles[0].register(), tiles[1].register(), temp, selector.temp()];
        selector.emit(Op::Subtype, &args);
    } else {
        let args = [tiles[0].fixed(Gpr::R10), tiles[1].fixed(Gpr::R11), temp];
        selector.emit(Op::SharedSubtype, if is_secondary { &args[..2] } else { &args });
    }
    subtype_flags(selector, node)
}

pub fn is_null_check(selector: &Selector, node: Node) -> bool {
    selector.graph[node.value].op == ir::Op::Guard(ir::Cond::Ne, TrapReason::NullCheck)
        && compared_type(selector, node) == Type::Reference
        && selector.constant_arg(node, 1) == Some(0)
}

pub fn null_check(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    selector.flush_null_check();
    selector.null_check = Some((node.value, tiles[0].vreg()));
    Tile::Done
}

fn condition(tile: Tile) -> Condition {
    match tile {
        Tile::Flags(condition) => condition,
        _ => unreachable!("the rule asks for flags, not {tile:?}"),
    }
}

pub fn branch_or_guard(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    match selector.graph[node.value].op {
        ir::Op::Guard(_, reason) => {
            selector.emit_at(node.value, SafepointKind::Trap(reason), Op::Guard(condition(tiles[0])), &[])
        }
        _ => selector.emit(Op::Branch(condition(tiles[0])), &[]),
    }
}

pub fn is_boolean(selector: &Selector, node: Node) -> bool {
    let needs_parity = is_float(selector, node) && matches!(cond(selector, node), ir::Cond::Eq | ir::Cond::Ne);
    let outcomes = (selector.constant_arg(node, 2), selector.constant_arg(node, 3));
    matches!(outcomes, (Some(1), Some(0)) | (Some(0), Some(1)))
        && !selector.graph[node.value].ty.is_float()
        && !needs_parity
}

pub fn set(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let Condition::Flags(cond) = condition(tiles[0]) else { unreachable!("the rule leaves out parity") };
    let cond = if selector.constant_arg(node, 2) == Some(1) { cond } else { cond.negate() };
    selector.compute(node.value, Op::Set(cond), &[])
}

pub fn select(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let op = Op::Select(condition(tiles[0]), selector.size(node.value));
    selector.compute(node.value, op, &[tiles[1].any().tied(), tiles[2].any().tied()])
}

/// Whether a comparison of floats gives a mask that covers the float to be selected.
pub fn masks_floats(selector: &Selector, node: Node) -> bool {
    let (compared, chosen) = (compared_type(selector, node), selector.ty(node.value));
    matches!((compared, chosen), (Type::Double, Type::Double | Type::Float) | (Type::Float, Type::Float))
        && selector.cpu.float_unit == FloatUnit::Sse2
}

pub fn select_floats(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let predicate = match cond(selector, node) {
        ir::Cond::FloatLt => Predicate::Less,
        ir::Cond::NotFloatLt => Predicate::NotLess,
        ir::Cond::FloatLe => Predicate::LessOrEqual,
        ir::Cond::NotFloatLe => Predicate::NotLessOrEqual,
        ir::Cond::Eq => Predicate::Equal,
        _ => Predicate::NotEqual,
    };
    let sources = [tiles[0].register(), tiles[1].register(), tiles[2].register().tied(), tiles[3].register().late()];
    selector.compute(node.value, Op::FloatSelect(predicate, compared_type(selector, node).precision()), &sources)
}

pub fn ordering(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let ty = compared_type(selector, node);
    let nan = match selector.graph[node.value].op {
        ir::Op::Compare(Ordering3::NanLess) => NanResult::Less,
        ir::Op::Compare(Ordering3::NanGreater) => NanResult::Greater,
        op => {
            selector.emit(Op::Compare(ty.size()), &[tiles[0].register(), tiles[1].any()]);
            if op == ir::Op::Compare(Ordering3::Unsigned) {
                return selector.compute(node.value, Op::UnsignedOrdering, &[]);
            }
            let temp = selector.temp();
            return selector.compute(node.value, Op::SignedOrdering, &[temp]);
        }
    };
    selector.compute(node.value, Op::FloatOrdering(nan, ty.precision()), &[tiles[0].register(), tiles[1].register()])
}
