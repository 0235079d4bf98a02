//! Checks a graph's invariants:
//!
//! - Edges are listed once at each end, and only reachable blocks are predecessors.
//! - A body ends with its only terminator, which has the right number of successors.
//! - Each instruction is listed once, in the block that it names, and no replacement is pending.
//! - Arguments, pins and state values dominate their uses; a phi's argument dominates its predecessor's end.
//! - Arguments have the types that their operation takes.
//! - Just the operations that need a state have one.
//! - A landing call, its `Catch` and its landing block go together.
//! - No safepoint lies between an interior address and its use.

use cranelift_entity::SecondaryMap;

use super::{BlockOrder, Dominators};
use crate::ir::{Block, Cond, Effects, Graph, Op, Throws, Type, Value};

type Checked = Result<(), &'static str>;

fn ensure(holds: bool, complaint: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(complaint) }
}

/// Describes the first fault. Blocks are numbered as the printer numbers them.
pub fn verify(graph: &Graph) -> Result<(), String> {
    let order = BlockOrder::new(graph);
    let mut positions = SecondaryMap::<Value, Option<usize>>::new();
    for (number, &block) in order.blocks.iter().enumerate() {
        check_edges(graph, &order, block).map_err(|complaint| format!("b{number}: {complaint}"))?;
        for (position, value) in graph.instructions(block).enumerate() {
            if positions[value].replace(position).is_some() || graph[value].block != block.into() {
                return Err(format!("b{number}: {:?} is listed twice or names another block", graph[value].op));
            }
        }
    }
    let verifier = Verifier { graph, dominators: Dominators::new(graph, &order), positions };
    for (number, &block) in order.blocks.iter().enumerate() {
        for (position, value) in graph.instructions(block).enumerate() {
            let checked = verifier.check_instruction(block, position, value).and_then(|()| check_types(graph, value));
            checked.map_err(|complaint| format!("b{number}, line {position}, {:?}: {complaint}", graph[value].op))?;
        }
    }
    Ok(())
}

fn check_edges(graph: &Graph, order: &BlockOrder, block: Block) -> Checked {
    let data = &graph[block];
    ensure(block != graph.entry || data.preds.is_empty(), "the entry has a predecessor")?;
    for &pred in &data.preds {
        ensure(order.is_reachable(pred), "a predecessor is unreachable")?;
        ensure(graph.successors(pred).filter(|&to| to == block).count() == 1, "a predecessor lacks its one edge")?;
    }
    for to in graph.successors(block) {
        ensure(graph[to].preds.iter().filter(|&&pred| pred == block).count() == 1, "a successor lacks its one edge")?;
    }
    ensure(data.frequency.is_finite() && data.frequency >= 0.0, "bad frequency")?;
    let (&last, rest) = data.body.split_last().ok_or("empty body")?;
    ensure(rest.iter().all(|&value| !graph[value].op.has(Effects::TERMINATOR)), "a terminator is not last")?;
    let successors = data.succs.len();
    let fits = match graph[last].op {
        Op::Jump => successors == 1,
        Op::Branch(_) => successors == 2,
        Op::Catch => {
            ensure(rest.last().is_some_and(|&call| graph[call].throws == Throws::Land), "nothing to catch")?;
            let is_landing =
                |landing: Block| graph[landing].body.first().is_some_and(|&v| graph[v].op == Op::Exception);
            successors == 2 && is_landing(data.succs[1].to)
        }
        Op::Switch(table) => {
            let cases = &graph.switches[table].cases;
            successors > 0 && cases.is_sorted_by(|a, b| a.0 < b.0) && cases.iter().all(|c| (c.1 as usize) < successors)
        }
        op => op.has(Effects::TERMINATOR) && successors == 0,
    };
    ensure(fits, "the terminator does not fit the successors")
}

struct Verifier<'a> {
    graph: &'a Graph,
    dominators: Dominators,
    positions: SecondaryMap<Value, Option<usize>>,
}

impl Verifier<'_> {
    fn is_available(&self, value: Value, block: Block, position: usize) -> bool {
        match (self.graph[value].block.expand(), self.positions[value]) {
            (Some(home), Some(defined)) if home == block => defined < position,
            (Some(home), Some(_)) => self.dominators.dominates(home, block),
            _ => self.graph[value].op.has(Effects::FLOATING),
        }
    }

    fn check_instruction(&self, block: Block, position: usize, value: Value) -> Checked {
        let (graph, node, args) = (self.graph, &self.graph[value], self.graph.args(value));
        let data = &graph[block];
        let available = |used| self.is_available(used, block, position);
        ensure(graph.resolve(value) == value, "a replacement is pending")?;
        ensure(!node.op.has(Effects::FLOATING), "a floating value is in a block")?;
        ensure((node.op == Op::Phi) == (position < data.phis.len()), "phis and body are mixed")?;
        ensure(args.iter().all(|&arg| !matches!(graph[arg].op, Op::Virtual { .. })), "uses a virtual object")?;
        if node.op == Op::Phi {
            ensure(args.len() == data.preds.len(), "not one argument for each predecessor")?;
            let mut incoming = args.iter().zip(&data.preds);
            return ensure(
                incoming.all(|(&arg, &pred)| self.is_available(arg, pred, usize::MAX)),
                "undefined argument",
            );
        }
        ensure(args.iter().copied().all(available), "an argument does not dominate it")?;
        ensure(node.pins.iter().all(available), "a pin does not dominate it")?;
        ensure(node.state.is_some() == node.op.has(Effects::STATE), "a state is missing or needless")?;
        for held in node.state.expand().into_iter().flat_map(|state| graph.state_values(state)) {
            ensure(available(held), "a state value does not dominate it")?;
            ensure(!matches!(graph[held].ty, Type::Void | Type::Address | Type::Record), "bad type in its state")?;
        }
        let index = position - data.phis.len();
        if node.throws == Throws::Land {
            ensure(matches!(node.op, Op::Call { .. } | Op::CallHelper(_)), "only calls land")?;
            ensure(graph[data.body[index + 1]].op == Op::Catch, "no catch follows")?;
        }
        if node.op == Op::Exception {
            let is_caught = matches!(data.preds[..], [pred] if graph[graph.terminator(pred)].op == Op::Catch);
            ensure(index == 0 && is_caught, "not first in a landing block")?;
        }
        for &address in args.iter().filter(|&&arg| matches!(graph[arg].op, Op::AddressOf(_))) {
            let mut earlier = data.body[..index].iter().rev();
            let stop = earlier.find(|&&other| other == address || graph[other].op.has(Effects::SAFEPOINT));
            ensure(stop == Some(&address), "an interior address may be stale")?;
        }
        Ok(())
    }
}

fn compares(cond: Cond, a: Type, b: Type) -> bool {
    a == b
        && match cond {
            Cond::Eq | Cond::Ne => a != Type::Void,
            Cond::FloatLt | Cond::NotFloatLt | Cond::FloatLe | Cond::NotFloatLe => a.is_float(),
            Cond::Subtype | Cond::NotSubtype => a == Type::Record,
            _ => matches!(a, Type::Int | Type::Long),
        }
}

fn check_types(graph: &Graph, value: Value) -> Checked {
    use Op::*;
    use Type::{Address, Int, Long, Record, Ref};
    let (op, ty) = (graph[value].op, graph[value].ty);
    let types: Vec<Type> = graph.args(value).iter().map(|&arg| graph[arg].ty).collect();
    let mut args = &types[..];
    if let Some(access) = op.access() {
        let (address, rest) = args.split_at_checked(access.address_args()).ok_or("no address")?;
        ensure(matches!(address, [Ref | Address | Record | Long] | [_, Int | Long]), "bad address")?;
        ensure(rest.iter().all(|arg| arg.kind() == access.kind.on_stack()), "the value does not fit the access")?;
        args = rest;
    }
    let is_integer = matches!(ty, Int | Long);
    let fits = match (op, args) {
        (Add | Sub | Mul | Div | Min | Max, &[a, b]) => a == ty && b == ty,
        (Rem | UnsignedDiv | UnsignedRem | And | Or | Xor, &[a, b]) => is_integer && a == ty && b == ty,
        (MulHigh | UnsignedMulHigh, [Long, Long]) | (ZeroExtend, [Int]) | (AddressOf(_), []) => ty == Long,
        (Shl | Shr | Ushr | RotateLeft, &[a, Int]) | (ReverseBytes, &[a]) => is_integer && a == ty,
        (Neg | Abs | Sqrt | Round(_), &[a]) => a == ty,
        (Fma, [_, _, _]) | (Phi, _) => ty != Address && args.iter().all(|&arg| arg == ty),
        (BitCount | LeadingZeros | TrailingZeros, [Int | Long]) | (Narrow(_), [Int]) => ty == Int,
        (Convert, &[from]) => from != ty,
        (Bitcast, &[from]) => from.is_wide() == ty.is_wide() && from.is_float() != ty.is_float(),
        (Compare(_), &[a, b]) => a == b && ty == Int,
        (Select(Cond::Subtype | Cond::NotSubtype), _) => false,
        (Select(cond), &[a, b, yes, no]) => compares(cond, a, b) && yes == ty && no == ty,
        (Branch(cond) | Guard(cond, _), &[a, b]) => compares(cond, a, b),
        (Decode, [Ref]) => ty == Address,
        (Load(access), []) | (CompareAndExchange(access), [_, _]) | (Exchange(access) | FetchAdd(access), [_]) => {
            ty.kind() == access.kind.on_stack()
        }
        (CompareAndSet(_), [_, _]) => ty == Int,
        (New(_) | Exception, []) | (NewArray(_), [Record, Int]) => ty == Ref,
        (Store(_), [_]) | (KeepAlive | Lock | Unlock | Unwind, [Ref]) | (Switch(_), [Int]) => true,
        (Call { .. }, [Record, ..]) | (CallHelper(_) | CallLeaf(_) | CallRoutine(_), _) | (Return, [] | [_]) => true,
        (Parameter(_) | Anchor | LoopEntry | Fence { .. } | SpinHint | Poll, []) => true,
        (Kernel(_), [Long, ..]) | (KernelResult, []) => true,
        (Jump | Catch | Deoptimize(_) | Unreachable, []) => true,
        _ => false,
    };
    ensure(fits, "wrong argument or result types")
}
