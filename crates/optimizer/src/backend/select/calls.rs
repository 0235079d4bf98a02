//! Operations that follow a convention: parameters, calls, allocation, locks and the ends of blocks.

use dewar_classfile::Kind;
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, method};
use dewar_host::{MethodHints, SafepointKind, Symbol};
use dewar_x64::{Gpr, Xmm};
use smallvec::SmallVec;

use super::burs::Node;
use super::{Arg, Selector, Tile};
use crate::backend::lir::{Constraint, Op, Register, Role, Type};
use crate::ir::{self, Value};

type Args = SmallVec<[Arg; 8]>;

/// Longer constant arrays are allocated like variable ones, so that their size need not fit a displacement.
const MAX_FIXED_LENGTH: i64 = 1 << 16;

/// The register, or else the stack word, of the next argument.
fn place_argument(assigner: &mut ArgumentAssigner, ty: ir::Type) -> Result<Register, usize> {
    match assigner.assign(ty.kind()) {
        ArgumentLocation::Integer(index) => Ok(INTEGER_ARGUMENTS[index].into()),
        ArgumentLocation::Float(index) => Ok(FLOAT_ARGUMENTS[index].into()),
        ArgumentLocation::Stack(word) => Err(word),
    }
}

fn result_register(ty: ir::Type) -> Register {
    if ty.is_float() { Xmm::Xmm0.into() } else { Gpr::Rax.into() }
}

/// A value that other code leaves in a register. The upper half of such an `Int` is undefined, so one that may end up
/// in an address arrives under another name, and [`clear_upper_half`] gives it its own.
fn incoming(selector: &mut Selector, value: Value, register: Register) -> Arg {
    let needs_clearing = selector.graph[value].ty == ir::Type::Int && selector.usage[value].may_address;
    if needs_clearing { selector.extra_result(Type::Int) } else { selector.result(value) }.at(register)
}

fn clear_upper_half(selector: &mut Selector, value: Value, arrived: Arg) {
    if arrived.0.vreg() != selector.vreg(value) {
        selector.compute(value, Op::Load(Kind::Int), &[arrived.0.any().tied()]);
    }
}

pub fn receive_parameters(selector: &mut Selector) {
    let graph = selector.graph;
    let (mut assigner, mut in_registers, mut on_stack) = (ArgumentAssigner::default(), Vec::new(), Vec::new());
    for &value in graph[graph.entry].body.iter().filter(|&&value| matches!(graph[value].op, ir::Op::Parameter(_))) {
        match place_argument(&mut assigner, graph[value].ty) {
            _ if !selector.is_root[value] => {}
            Ok(register) => in_registers.push((value, incoming(selector, value, register))),
            Err(word) => on_stack.push((value, Tile::Relative(Gpr::Rbp, 16 + 8 * word as i32))),
        }
    }
    selector.emit(Op::Receive, &in_registers.iter().map(|&(_, arg)| arg).collect::<Args>());
    for (value, arrived) in in_registers {
        clear_upper_half(selector, value, arrived);
    }
    for (value, word) in on_stack {
        selector.compute(value, Op::Load(graph[value].ty.kind()), &[word.any()]);
    }
}

/// An immediate if the value is a 32-bit constant, and else its register.
fn word(selector: &mut Selector, value: Value) -> Tile {
    match selector.graph[value].op {
        ir::Op::Const(bits) => Tile::Imm(bits as i32),
        ir::Op::Symbol(symbol) => Tile::Sym(symbol),
        _ => selector.tile(value),
    }
}

pub fn call(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    let (graph, value) = (selector.graph, node.value);
    let (mut args, mut passed) = (Args::new(), graph.args(value));
    let op = match graph[value].op {
        ir::Op::CallLeaf(leaf) => Op::CallLeaf(leaf),
        op => {
            args.push(word(selector, passed[0]).fixed(Gpr::Rax));
            passed = &passed[1..];
            Op::Call { cell: if op == (ir::Op::Call { dispatch: true }) { method::DISPATCH } else { method::ENTRY } }
        }
    };
    let mut assigner = ArgumentAssigner::default();
    for &argument in passed {
        let place = place_argument(&mut assigner, graph[argument].ty);
        let constraint = place.map_or_else(|word| Constraint::Outgoing(word as u16), Constraint::Fixed);
        args.push(Arg(selector.tile(argument), Role::Use, constraint));
    }
    selector.lir.outgoing_words = selector.lir.outgoing_words.max(assigner.stack_words as u32);
    let ty = graph[value].ty;
    let result = (ty != ir::Type::Void).then(|| incoming(selector, value, result_register(ty)));
    args.extend(result);
    match op {
        Op::CallLeaf(_) => selector.emit(op, &args),
        _ => selector.emit_at(value, SafepointKind::Call, op, &args),
    };
    if let Some(arrived) = result {
        clear_upper_half(selector, value, arrived);
    }
    Tile::Done
}

pub fn call_helper(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    let ir::Op::CallHelper(helper) = selector.graph[node.value].op else { unreachable!("the rule is for helpers") };
    let mut args = Args::from_slice(&[selector.result(node.value)]);
    for &argument in selector.graph.args(node.value) {
        args.push(word(selector, argument).any());
    }
    selector.emit_at(node.value, SafepointKind::Helper, Op::CallHelper(helper), &args)
}

pub fn new_instance(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    let ir::Op::New(class) = selector.graph[node.value].op else { unreachable!("the rule is for instances") };
    let bytes = selector.host.class(class).instance_size.expect("only a class with a size is allocated inline");
    let args = [selector.result(node.value), selector.temp(), Tile::Sym(Symbol::Class(class)).any()];
    selector.emit_at(node.value, SafepointKind::Helper, Op::New { bytes }, &args)
}

pub fn new_array(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    let (graph, value) = (selector.graph, node.value);
    let (ir::Op::NewArray(element), &[class, length]) = (graph[value].op, graph.args(value)) else {
        unreachable!("the rule is for arrays")
    };
    let class = if graph.as_class(class).is_some() { word(selector, class) } else { selector.tile(class) };
    let length = match graph.as_const(length) {
        Some(length @ 0..=MAX_FIXED_LENGTH) => Tile::Imm(length as i32),
        _ => selector.tile(length),
    };
    let args = [selector.result(value), selector.temp(), class.register().late(), length.register().late()];
    selector.emit_at(value, SafepointKind::Helper, Op::NewArray(element), &args)
}

pub fn other(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    let (graph, value) = (selector.graph, node.value);
    let argument = graph.args(value).first().copied();
    match (graph[value].op, argument.map(|argument| selector.tile(argument))) {
        (ir::Op::Parameter(_) | ir::Op::Anchor | ir::Op::Fence { store_load: false }, _) => Tile::Done,
        (ir::Op::Exception, _) => {
            let exception = selector.result(value).at(Gpr::Rax);
            selector.emit(Op::Receive, &[exception])
        }
        (ir::Op::Fence { store_load: true }, _) => selector.emit(Op::Fence, &[]),
        (ir::Op::Kernel(id), _) => super::kernel::kernel(selector, value, id),
        (ir::Op::KernelResult, _) => Tile::Done,
        (ir::Op::SpinHint, _) => selector.emit(Op::Pause, &[]),
        (ir::Op::KeepAlive, Some(object)) => selector.emit(Op::KeepAlive, &[object.any()]),
        (op @ (ir::Op::Lock | ir::Op::Unlock), Some(object)) => {
            let args = [object.register().late(), selector.temp(), selector.temp()];
            match op {
                ir::Op::Lock => selector.emit_at(value, SafepointKind::Helper, Op::Lock, &args),
                _ => selector.emit(Op::Unlock, &args),
            }
        }
        (ir::Op::Poll, _) if selector.host.method(graph.method).hints.contains(MethodHints::UNINTERRUPTIBLE) => {
            match graph[graph.entry].body.contains(&value) {
                true => selector.emit_at(value, SafepointKind::Helper, Op::CheckStack, &[]),
                false => Tile::Done,
            }
        }
        (ir::Op::Poll, _) => selector.emit_at(value, SafepointKind::Helper, Op::Poll, &[]),
        (ir::Op::Jump, _) => selector.emit(Op::Jump, &[]),
        (ir::Op::Switch(table), Some(key)) => match graph[value].block.map(|block| graph[block].succs.len()) {
            Some(1) => selector.emit(Op::Jump, &[]),
            _ => {
                let args = [key.register(), selector.temp(), selector.temp()];
                selector.emit(Op::Switch(table), &args)
            }
        },
        (ir::Op::Catch, _) => selector.emit(Op::Fork, &[]),
        (ir::Op::Return, result) => {
            let result = result.zip(argument).map(|(result, value)| result.fixed(result_register(graph[value].ty)));
            selector.emit(Op::Return, result.as_slice())
        }
        (ir::Op::Unwind, Some(exception)) => selector.emit(Op::Unwind, &[exception.fixed(Gpr::Rax)]),
        (ir::Op::Deoptimize(reason), _) => selector.emit_at(value, SafepointKind::Trap(reason), Op::Deoptimize, &[]),
        (ir::Op::Unreachable, _) => selector.emit(Op::Unreachable, &[]),
        (op, _) => unreachable!("{op:?} has a rule of its own"),
    }
}
