//! Constant folding, algebraic simplification and canonical forms, for graph building and for passes.
//!
//! The laws: a rule keeps the type and the exact Java result, and moves toward a simpler or more canonical form, so
//! that rewriting ends. A constant goes on the right. Rules look only at operations and at facts that hold wherever a
//! value is available, never at control flow.

mod algebra;
mod condition;
mod division;
mod evaluate;
mod range;
#[cfg(test)]
mod tests;

pub use condition::{Outcome, Test, condition, mirrored_record};
use cranelift_entity::packed_option::PackedOption;
use dewar_host::Host;
pub use range::{Range, range};
use smallvec::SmallVec;

use crate::ir::{Effects, Facts, Graph, Op, Type, Value};

/// What values are numbered by. It does not tell the orders of commutative arguments apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Expression(Op, Type, [PackedOption<Value>; 4]);

impl Expression {
    pub fn new(op: Op, ty: Type, args: &[Value]) -> Expression {
        let mut args: [PackedOption<Value>; 4] = std::array::from_fn(|index| args.get(index).copied().into());
        if op.has(Effects::COMMUTATIVE) && args[0] > args[1] {
            args.swap(0, 1);
        }
        Expression(op, ty, args)
    }
}

/// Where rules put the instructions that they make.
pub trait Emit {
    fn graph(&mut self) -> &mut Graph;
    /// A value for a pure operation, available at the current position. It should call [`simplify`] first.
    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value;
}

/// A simpler value for a pure operation, if there is one. A select's test is simplified apart, by [`condition`].
pub fn simplify(out: &mut impl Emit, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    let graph = out.graph();
    let constants: Option<SmallVec<[i64; 4]>> = args.iter().map(|&arg| graph.as_const(arg)).collect();
    if let Some(bits) = constants.and_then(|bits| evaluate::evaluate(op, ty, graph[*args.first()?].ty, &bits)) {
        return Some(graph.constant(ty, bits));
    }
    algebra::Rules { out, ty }.rewrite(op, args)
}

/// The graph's value for one of the host's.
pub fn constant(graph: &mut Graph, host: &dyn Host, value: dewar_host::Value) -> Value {
    match value {
        dewar_host::Value::Int(value) => graph.int(value),
        dewar_host::Value::Long(value) => graph.long(value),
        dewar_host::Value::Float(bits) => graph.constant(Type::Float, bits.into()),
        dewar_host::Value::Double(bits) => graph.constant(Type::Double, bits as i64),
        dewar_host::Value::Null => graph.null(),
        dewar_host::Value::Object(object) => {
            let value = graph.floating(Op::Object(object), Type::Ref);
            graph[value].facts = Facts::exactly(host.class_of(object));
            value
        }
    }
}
