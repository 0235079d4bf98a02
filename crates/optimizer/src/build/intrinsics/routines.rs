//! Calls of the host's own machine code in place of JDK methods.

use dewar_classfile::{FieldType, Kind};
use dewar_host::{MethodInfo, Routine, RoutineArgument};

use super::arrays::non_null_length;
use super::{Built, known};
use crate::build::{Builder, Step};
use crate::ir::{Cond, Op, Type, Value};

/// An argument, with everything checked that may leave the fast path.
enum Checked {
    Value(Value),
    Element { array: Value, kind: Kind, index: Value },
}

pub fn call(builder: &mut Builder, routine: Routine, info: &MethodInfo, args: &[Value]) -> Built {
    let checked: Vec<Checked> =
        routine.arguments.iter().map(|&argument| check(builder, argument, info, args)).collect::<Step<_>>()?;
    let pass = |argument| match argument {
        Checked::Value(value) => value,
        Checked::Element { array, kind, index } => builder.address_of(builder.element(array, kind, index)),
    };
    let passed: Vec<Value> = checked.into_iter().map(pass).collect();
    let ty = if routine.returns.is_some() { Type::Void } else { Type::of(info.descriptor.result().kind()) };
    let result = builder.append(Op::CallRoutine(routine.id), ty, &passed);
    Ok(routine.returns.map(|number| args[usize::from(number)]).or((ty != Type::Void).then_some(result)))
}

fn check(builder: &mut Builder, argument: RoutineArgument, info: &MethodInfo, args: &[Value]) -> Step<Checked> {
    let (at, zero) = (|number: u8| args[usize::from(number)], builder.graph.int(0));
    let (array, declared, index) = match argument {
        RoutineArgument::Value(number) => return Ok(Checked::Value(at(number))),
        RoutineArgument::Difference(a, b) => return Ok(Checked::Value(builder.binary(Op::Sub, at(a), at(b)))),
        RoutineArgument::LengthLess(array, less) => {
            let length = non_null_length(builder, at(array))?;
            return Ok(Checked::Value(builder.binary(Op::Sub, length, at(less))));
        }
        RoutineArgument::Elements(array, index) => {
            let parameter = usize::from(array) - usize::from(!info.flags.is_static());
            (at(array), known(info.descriptor.parameters().nth(parameter))?, index.map_or(zero, at))
        }
        RoutineArgument::FieldElements(name) => {
            let field = known(builder.host.field_named(info.holder, name.as_bytes()))?;
            (builder.load_field(args[0], field), FieldType(builder.host.field(field).descriptor), zero)
        }
    };
    builder.require_that(array, Cond::Ne)?;
    Ok(Checked::Element { array, kind: known(declared.component())?.kind(), index })
}
