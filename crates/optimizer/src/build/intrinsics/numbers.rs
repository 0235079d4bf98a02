//! Arithmetic that is more than one operation.

use super::Built;
use crate::build::Builder;
use crate::fold::{Emit, Test};
use crate::ir::{Cond, Op, Type, Value};

pub fn exact(builder: &mut Builder, op: Op, args: &[Value]) -> Built {
    let fits = match op {
        Op::Add => Cond::AddFits,
        Op::Sub => Cond::SubFits,
        _ => Cond::MulFits,
    };
    builder.require(Test::new(fits, args[0], args[1]))?;
    Ok(Some(builder.binary(op, args[0], args[1])))
}

pub fn exact_with(builder: &mut Builder, op: Op, args: &[Value], constant: i64) -> Built {
    let constant = builder.graph.constant(builder.graph[args[0]].ty, constant);
    exact(builder, op, &[args[0], constant])
}

pub fn divide(builder: &mut Builder, op: Op, args: &[Value]) -> Built {
    builder.require_that(args[1], Cond::Ne)?;
    Ok(Some(builder.binary(op, args[0], args[1])))
}

pub fn rotate_right(builder: &mut Builder, args: &[Value]) -> Built {
    let count = builder.emit(Op::Neg, Type::Int, &[args[1]]);
    Ok(Some(builder.binary(Op::RotateLeft, args[0], count)))
}

/// The same test as an array access makes, which then needs none of its own.
pub fn check_index(builder: &mut Builder, args: &[Value]) -> Built {
    builder.require_that(args[1], Cond::Ge)?;
    builder.require(Test::new(Cond::Below, args[0], args[1]))?;
    Ok(Some(args[0]))
}
