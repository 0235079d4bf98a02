//! What method handles ask of a compiler.

use dewar_host::TrapReason;

use super::{Built, known};
use crate::build::Builder;
use crate::ir::{Cond, Value};

/// `guardWithTest` counts its outcomes for each handle, because all handles share its bytecode and profile.
pub fn profile_boolean(builder: &mut Builder, args: &[Value]) -> Built {
    let counters = known(builder.as_object(args[1]))?;
    let seen = [0, 1].map(|outcome| builder.host.array_element(counters, outcome) != Some(dewar_host::Value::Int(0)));
    if seen[0] == seen[1] || !builder.may_trap(TrapReason::Intrinsic) {
        return Ok(Some(args[0]));
    }
    builder.require_that(args[0], if seen[1] { Cond::Ne } else { Cond::Eq })?;
    Ok(Some(builder.graph.int(seen[1].into())))
}

pub fn is_compile_constant(builder: &mut Builder, args: &[Value]) -> Built {
    let is_constant = builder.as_object(args[0]).is_some();
    Ok(Some(builder.graph.int(is_constant.into())))
}
