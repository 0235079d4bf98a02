//! Operations that follow a convention: parameters, calls, allocation, locks and the ends of blocks.

use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS};
use dewar_host::baseline::PROLOGUE_BCI;
use dewar_host::{MethodHints, SafepointKind, Symbol};
use dewar_x64::{Gpr, Xmm};
use smallvec::SmallVec;

use super::Selector;
use super::rule::Node;
use super::tile::{Arg, Tile};
use crate::backend::lir::{Constraint, Op, Register, Role, Type};
use crate::ir::{self, Value};

type Args = SmallVec<[Arg; 8]>;

/// Longer constant arrays are allocated like variable ones, so that their size need not fit a displacement.
const MAX_FIXED_LENGTH: i64 = 1 << 16;

/// The register, or else the stack word, of the next argument.
fn place_argument(assigner: &mut ArgumentAssigner, integers: [Gpr; 6], ty: ir::Type) -> Constraint {
    match assigner.assign(ty.kind()) {
        ArgumentLocation::Integer(index) => Constraint::Fixed(integers[index].into()),
        ArgumentLocation::Float(index) => Constraint::Fixed(FLOAT_ARGUMENTS[index].into()),
        ArgumentLocation::Stack(word) => Constraint::Outgoing(word as u16),
    }
}

fn result_register(ty: ir::Type) -> Register {
    if ty.is_float() { Xmm::Xmm0.into() } else { Gpr::Rax.into() }
}

/// A value that other code leaves in a register. The upper half of such an `Int` is undefined, so one that may end up
/// in an address arrives under another name, as does an object's address, and [`settle`] gives it its own.
fn incoming(selector: &mut Selector, value: Value, register: Register) -> Arg {
    match selector.graph[value].ty {
        ir::Type::Int if selector.usage[value].may_address => selector.extra_result(Type::Int),
        _ if selector.travels_as_address(value) => selector.extra_result(Type::Address),
        _ => selector.result(value),
    }
    .at(register)
}

fn settle(selector: &mut Selector, value: Value, arrived: Tile) -> Tile {
    match arrived {
        Tile::Reg(vreg) if vreg == selector.vreg(value) => Tile::Done,
        _ if selector.usage[value].count == 0 && !selector.usage[value].is_held => Tile::Done,
        _ if selector.travels_as_address(value) => selector.encode(value, arrived),
        _ => selector.compute(value, Op::Load(selector.graph[value].ty.kind()), &[arrived.any().tied()]),
    }
}

pub fn receive_parameters(selector: &mut Selector) {
    let graph = selector.graph;
    let (mut assigner, mut in_registers, mut on_stack) = (ArgumentAssigner::default(), Vec::new(), Vec::new());
    for &value in graph[graph.entry].body.iter().filter(|&&value| matches!(graph[value].op, ir::Op::Parameter(_))) {
        match place_argument(&mut assigner, selector.abi.calls.integer_arguments, graph[value].ty) {
            _ if !selector.is_root[value] => {}
            Constraint::Fixed(register) => in_registers.push((value, incoming(selector, value, register))),
            Constraint::Outgoing(word) => on_stack.push((value, Tile::Relative(Gpr::Rbp, 16 + 8 * i32::from(word)))),
            other => unreachable!("no argument travels in {other:?}"),
        }
    }
    selector.emit(Op::Receive, &in_registers.iter().map(|&(_, arg)| arg).collect::<Args>());
    for (value, arrived) in in_registers {
        settle(selector, value, arrived.tile);
    }
    for (value, word) in on_stack {
        settle(selector, value, word);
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
    let (op, integers) = match graph[value].op {
        ir::Op::CallLeaf(leaf) => (Op::CallLeaf(leaf), INTEGER_ARGUMENTS),
        ir::Op::CallRoutine(routine) => (Op::CallRoutine(routine), INTEGER_ARGUMENTS),
        op => {
            args.push(word(selector, passed[0]).fixed(Gpr::Rax));
            passed = &passed[1..];
            (Op::Call { dispatch: op == ir::Op::Call { dispatch: true } }, selector.abi.calls.integer_arguments)
        }
    };
    let mut assigner = ArgumentAssigner::default();
    for &argument in passed {
        let constraint = place_argument(&mut assigner, integers, graph[argument].ty);
        args.push(selector.outgoing(argument).with(Role::Use, constraint));
    }
    selector.lir.outgoing_words = selector.lir.outgoing_words.max(assigner.stack_words as u32);
    let ty = graph[value].ty;
    let result = (ty != ir::Type::Void).then(|| incoming(selector, value, result_register(ty)));
    args.extend(result);
    match op {
        Op::Call { .. } => selector.emit_at(value, SafepointKind::Call, op, &args),
        _ => selector.emit(op, &args),
    };
    if let Some(arrived) = result {
        settle(selector, value, arrived.tile);
    }
    Tile::Done
}

pub fn call_helper(selector: &mut Selector, node: Node, _: &[Tile]) -> Tile {
    let ir::Op::CallHelper(helper) = selector.graph[node.value].op else { unreachable!("the rule is for helpers") };
    let (result, words) = (selector.result(node.value), selector.graph.args(node.value));
    if !selector.abi.calls.helpers_keep_registers {
        let mut args = Args::from_slice(&[result.at(Gpr::Rax)]);
        args.extend((0..).zip(words).map(|(at, &word)| selector.tile(word).with(Role::Use, Constraint::Outgoing(at))));
        selector.lir.outgoing_words = selector.lir.outgoing_words.max(words.len() as u32);
        return selector.emit_at(node.value, SafepointKind::Helper, Op::CallRuntime(helper), &args);
    }
    let mut args = Args::from_slice(&[result]);
    for &argument in words {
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
            let exception = incoming(selector, value, Gpr::Rax.into());
            selector.emit(Op::Receive, &[exception]);
            settle(selector, value, exception.tile)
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
        (ir::Op::Poll, _) => {
            let is_at_entry = graph[value].state.map(|state| graph[state].bci) == Some(PROLOGUE_BCI);
            if is_at_entry && !selector.abi.calls.polls_at_entry {
                return Tile::Done;
            }
            let temp = selector.abi.calls.poll_needs_temp.then(|| selector.temp());
            selector.emit_at(value, SafepointKind::Helper, Op::Poll, temp.as_slice())
        }
        (ir::Op::Jump, _) => selector.emit(Op::Jump, &[]),
        (ir::Op::Switch(table), Some(key)) => match graph[value].block.map(|block| graph[block].succs.len()) {
            Some(1) => selector.emit(Op::Jump, &[]),
            _ => {
                let args = [key.register(), selector.temp(), selector.temp()];
                selector.emit(Op::Switch(table), &args)
            }
        },
        (ir::Op::Catch, _) => selector.emit(Op::Fork, &[]),
        (ir::Op::Return, _) => {
            let result = argument.map(|value| selector.outgoing(value).fixed(result_register(graph[value].ty)));
            selector.emit(Op::Return, result.as_slice())
        }
        (ir::Op::Unwind, _) => {
            let exception = selector.outgoing(graph.args(value)[0]);
            selector.emit(Op::Unwind, &[exception.fixed(Gpr::Rax)])
        }
        (ir::Op::Deoptimize(reason), _) => selector.emit_at(value, SafepointKind::Trap(reason), Op::Deoptimize, &[]),
        (ir::Op::Unreachable, _) => selector.emit(Op::Unreachable, &[]),
        (op, _) => unreachable!("{op:?} has a rule of its own"),
    }
}
