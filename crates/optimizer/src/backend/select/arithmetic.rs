//! Integer and floating-point arithmetic, and conversions.

use dewar_classfile::Kind;
use dewar_x64::{AluOp, BitCountOp, BitwiseOp, FloatOp, Gpr, Rounding, ShiftOp, Size, UnaryOp};

use super::Selector;
use super::rule::{Child, Node};
use super::tile::{Arg, Tile};
use crate::backend::lir::{Constant, Constraint, Extreme, Op, Role, Type, VRegData};
use crate::ir;

pub fn alu_op(op: ir::Op) -> AluOp {
    match op {
        ir::Op::Add => AluOp::Add,
        ir::Op::Sub => AluOp::Sub,
        ir::Op::And => AluOp::And,
        ir::Op::Or => AluOp::Or,
        ir::Op::Xor => AluOp::Xor,
        _ => unreachable!("{op:?} is not a two-operand instruction"),
    }
}

/// The sources of an instruction that overwrites one of them.
pub fn two_address(op: Op, a: Tile, b: Tile) -> [Arg; 2] {
    [a.any().tied(), if op.is_commutative() { b.any().tied() } else { b.any().late() }]
}

pub fn binary(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let size = selector.size(node.value);
    let op = match selector.graph[node.value].op {
        ir::Op::Add => Op::Add(size),
        ir::Op::Mul => Op::Mul(size),
        other => Op::Alu(alu_op(other), size),
    };
    selector.compute(node.value, op, &two_address(op, tiles[0], tiles[1]))
}

pub fn lea(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    selector.compute(
        node.value,
        Op::Lea(selector.size(node.value)),
        &[tiles[0].with(Role::TiedUse, Constraint::Register)],
    )
}

/// The unsigned kind whose bits a mask keeps.
fn masked_kind(selector: &Selector, node: Node) -> Option<Kind> {
    match selector.constant_arg(node, 1)? {
        0xff => Some(Kind::Boolean),
        0xffff => Some(Kind::Char),
        0xffff_ffff => Some(Kind::Int),
        _ => None,
    }
}

pub fn keeps_low_part(selector: &Selector, node: Node) -> bool {
    masked_kind(selector, node).is_some()
}

pub fn keeps_loaded_part(selector: &Selector, node: Node) -> bool {
    let loaded = selector.graph[selector.child(node, Child::Arg(0))].op.access();
    masked_kind(selector, node).zip(loaded).is_some_and(|(kind, access)| kind.size() == access.kind.size())
}

pub fn low_part(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let kind = masked_kind(selector, node).expect("the rule is for masks");
    selector.compute(node.value, Op::Load(kind), &[tiles[0].any()])
}

pub fn inverts(selector: &Selector, node: Node) -> bool {
    selector.constant_arg(node, 1) == Some(-1)
}

pub fn not(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    selector.compute(node.value, Op::Unary(UnaryOp::Not, selector.size(node.value)), &[tiles[0].any().tied()])
}

pub fn has_bmi1(selector: &Selector, _: Node) -> bool {
    selector.cpu.bmi1
}

pub fn and_not(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    selector.compute(node.value, Op::AndNot(selector.size(node.value)), &[tiles[0].register(), tiles[1].any()])
}

pub fn shift(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let (size, bmi2) = (selector.size(node.value), selector.cpu.bmi2);
    let kind = match selector.graph[node.value].op {
        ir::Op::Shl => ShiftOp::Shl,
        ir::Op::Shr => ShiftOp::Sar,
        ir::Op::Ushr => ShiftOp::Shr,
        _ => ShiftOp::Rol,
    };
    let masked = |count: i32| Tile::Imm(count & (8 * size.bytes() as i32 - 1)).any();
    let (op, source, count) = match (tiles[1], bmi2, kind == ShiftOp::Rol) {
        (Tile::Imm(count), true, true) => {
            (Op::ShiftX(ShiftOp::Ror, size), tiles[0].any(), masked(count.wrapping_neg()))
        }
        (Tile::Imm(count), ..) => (Op::Shift(kind, size), tiles[0].any().tied(), masked(count)),
        (count, true, false) => (Op::ShiftX(kind, size), tiles[0].any(), count.register()),
        (count, ..) => (Op::Shift(kind, size), tiles[0].any().tied(), count.fixed(Gpr::Rcx)),
    };
    selector.compute(node.value, op, &[source, count])
}

pub fn divide(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let (size, hir_op) = (selector.size(node.value), selector.graph[node.value].op);
    let divisor = crate::fold::range(selector.graph, selector.child(node, Child::Arg(1)));
    let op = match hir_op {
        ir::Op::UnsignedDiv | ir::Op::UnsignedRem => Op::Wide(UnaryOp::Div, size),
        _ if (divisor.min..=divisor.max).contains(&-1) => Op::Divide(size),
        _ => Op::Wide(UnaryOp::Idiv, size),
    };
    let result = if matches!(hir_op, ir::Op::Div | ir::Op::UnsignedDiv) { Gpr::Rax } else { Gpr::Rdx };
    let result = selector.result(node.value).at(result);
    selector.emit(op, &[result, tiles[0].fixed(Gpr::Rax), tiles[1].register()])
}

pub fn multiply_high(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let op = if selector.graph[node.value].op == ir::Op::MulHigh { UnaryOp::Imul } else { UnaryOp::Mul };
    let result = selector.result(node.value).at(Gpr::Rdx);
    selector.emit(Op::Wide(op, Size::Qword), &[result, tiles[1].fixed(Gpr::Rax), tiles[0].any()])
}

fn which_extreme(op: ir::Op) -> Extreme {
    if op == ir::Op::Min { Extreme::Min } else { Extreme::Max }
}

pub fn extreme(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let op = Op::Extreme(which_extreme(selector.graph[node.value].op), selector.size(node.value));
    selector.compute(node.value, op, &two_address(op, tiles[0], tiles[1]))
}

pub fn unary(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let (size, source) = (selector.lir.ty(tiles[0].vreg()).size(), tiles[0].any().tied());
    let (op, source) = match selector.graph[node.value].op {
        ir::Op::Neg => (Op::Unary(UnaryOp::Neg, size), source),
        ir::Op::Abs => (Op::Abs(size), source.late()),
        ir::Op::BitCount => (Op::BitCount(BitCountOp::Popcnt, size), source),
        ir::Op::LeadingZeros => (Op::BitCount(BitCountOp::Lzcnt, size), source),
        ir::Op::TrailingZeros => (Op::BitCount(BitCountOp::Tzcnt, size), source),
        _ => (Op::ReverseBytes(size), source),
    };
    selector.compute(node.value, op, &[source])
}

pub fn converts_by_loading(selector: &Selector, node: Node) -> bool {
    let (from, to) = (selector.graph[selector.child(node, Child::Arg(0))].ty, &selector.graph[node.value]);
    to.op == ir::Op::Bitcast || !from.is_float() && !to.ty.is_float()
}

pub fn convert(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    use Type::{Double, Float, Int, Long};
    let (from, to) = (selector.ty(selector.child(node, Child::Arg(0))), selector.ty(node.value));
    let (op, source) = match (selector.graph[node.value].op, from, to, tiles[0]) {
        (ir::Op::Narrow(kind), .., source) => (Op::Load(kind), source.any()),
        (ir::Op::Bitcast, .., source @ Tile::Reg(_)) => (Op::Bitcast(to.size()), source.register()),
        (ir::Op::Bitcast, .., source) => (Op::Load(selector.graph[node.value].ty.kind()), source.any()),
        (_, Float | Double, Float | Double, source) => {
            (Op::FloatUnary(FloatOp::Convert, from.precision()), source.any().tied())
        }
        (_, Float | Double, _, source) => (Op::FloatToInteger(to.size(), from.precision()), source.register()),
        (_, _, Float | Double, source) => (Op::IntegerToFloat(to.precision(), from.size()), source.any()),
        (ir::Op::Convert, Int, Long, source) => (Op::SignExtend, source.any().tied()),
        (ir::Op::ZeroExtend, .., source) => (Op::Load(Kind::Int), source.any().tied()),
        (.., source) => (Op::Load(Kind::Int), source.any()),
    };
    selector.compute(node.value, op, &[source])
}

pub fn float_binary(selector: &mut Selector, node: Node, tiles: &[Tile]) -> Tile {
    let operation = match selector.graph[node.value].op {
        ir::Op::Add => FloatOp::Add,
        ir::Op::Sub => FloatOp::Sub,
        ir::Op::Mul => FloatOp::Mul,
        _ => FloatOp::Div,
    };
    let op = Op::Float(operation, selector.ty(node.value).precision());
    let sources =
        if selector.cpu.avx { [tiles[0].register(), tiles[1].any()] } else { two_address(op, tiles[0], tiles[1]) };
    selector.compute(node.value, op, &sources)
}

pub fn float_other(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    let (value, ty) = (node.value, selector.ty(node.value));
    let (hir_op, args, precision) = (selector.graph[value].op, selector.graph.args(value), ty.precision());
    let first = selector.tile(args[0]);
    match hir_op {
        ir::Op::Neg | ir::Op::Abs => {
            let sign = if ty == Type::Float { 1 << 31 } else { i64::MIN };
            let (op, mask) = if hir_op == ir::Op::Neg { (BitwiseOp::Xor, sign) } else { (BitwiseOp::And, !sign) };
            let mask = selector.lir.vregs.push(VRegData { ty, constant: Some(Constant::Bits(mask)) });
            selector.compute(value, Op::Bitwise(op), &[first.register().tied(), Tile::Reg(mask).register()])
        }
        ir::Op::Min | ir::Op::Max => {
            let sources = [selector.temp_of(ty), first.register().late(), selector.tile(args[1]).register().late()];
            selector.compute(value, Op::FloatExtreme(which_extreme(hir_op), precision), &sources)
        }
        ir::Op::Fma => {
            let (second, addend) = (selector.tile(args[1]), selector.tile(args[2]));
            selector.compute(
                value,
                Op::Fma(precision),
                &[first.register().late(), second.any().late(), addend.any().tied()],
            )
        }
        ir::Op::Round(mode) => {
            let rounding = match mode {
                ir::Rounding::NearestEven => Rounding::NearestEven,
                ir::Rounding::Floor => Rounding::Down,
                ir::Rounding::Ceiling => Rounding::Up,
            };
            selector.compute(value, Op::Round(rounding, precision), &[first.any().tied()])
        }
        _ => selector.compute(value, Op::FloatUnary(FloatOp::Sqrt, precision), &[first.any().tied()]),
    }
}
