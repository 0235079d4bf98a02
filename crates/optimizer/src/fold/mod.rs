//! Constant folding, algebraic simplification and canonical forms, for graph building and for passes.
//!
//! The laws: a rule keeps the type and the exact Java result, and moves toward a simpler or more canonical form, so
//! that rewriting ends. A constant goes on the right. Rules look only at operations and
//! at facts that hold wherever a value is available, never at control flow.

mod algebra;
mod condition;
mod division;
mod evaluate;
mod range;
#[cfg(test)]
mod tests;

pub use condition::{Outcome, Test, condition, mirrored_record};
pub use range::{Range, range};
use smallvec::SmallVec;

use crate::ir::{Graph, Op, Type, Value};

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
