//! The accessors of `jdk.internal.misc.Unsafe`, whose names are a verb, a type and an ordering.

use dewar_classfile::Kind;
use dewar_host::{FieldId, MethodInfo};

use super::{Built, known};
use crate::build::memory::Cell;
use crate::build::{Builder, Stop};
use crate::ir::{Access, Alias, Cond, Op, Order, Type, Value};

#[derive(Clone, Copy)]
enum Verb {
    Get,
    Put,
    Atomic(fn(Access) -> Op),
}

/// Each with the number of values that it takes. A verb comes before those that it starts with.
const VERBS: &[(&str, Verb, usize)] = &[
    ("compareAndSet", Verb::Atomic(Op::CompareAndSet), 2),
    ("weakCompareAndSet", Verb::Atomic(Op::CompareAndSet), 2),
    ("compareAndExchange", Verb::Atomic(Op::CompareAndExchange), 2),
    ("getAndAdd", Verb::Atomic(Op::FetchAdd), 1),
    ("getAndSet", Verb::Atomic(Op::Exchange), 1),
    ("get", Verb::Get, 0),
    ("put", Verb::Put, 1),
];

fn parse(name: &[u8]) -> Option<(Verb, usize, Kind, Order)> {
    let (&(_, verb, operands), rest) =
        VERBS.iter().find_map(|row| Some((row, name.strip_prefix(row.0.as_bytes())?)))?;
    let (kind, rest) = Kind::ALL.into_iter().find_map(|kind| {
        let (word, rest) = rest.split_at_checked(kind.name().len())?;
        word.eq_ignore_ascii_case(kind.name().as_bytes()).then_some((kind, rest))
    })?;
    let order = match rest {
        b"" | b"Plain" | b"Unaligned" => Order::Plain,
        b"Opaque" => Order::Opaque,
        b"Acquire" | b"Release" => Order::Ordered,
        b"Volatile" => Order::Volatile,
        _ => return None,
    };
    Some((verb, operands, kind, order))
}

pub fn build(builder: &mut Builder, info: &MethodInfo, args: &[Value]) -> Built {
    let (verb, count, kind, order) = known(parse(info.name))?;
    // Other overloads take an address or a byte order, and call these.
    let &[_, base, offset, ref operands @ ..] = args else { return Err(Stop::Decline) };
    if !info.descriptor.0.starts_with(b"(Ljava/lang/Object;J") || operands.len() != count {
        return Err(Stop::Decline);
    }
    let field = field_at(builder, base, offset, kind);
    let cell = match field {
        Some(id) => builder.field_cell(base, id, &builder.host.field(id)),
        None if builder.graph.as_const(base).is_some() => Cell::at(offset, kind, Alias::Raw(None), 0),
        None => Cell::at(base, kind, memory_of(builder, base), 0).indexed(offset, 1),
    };
    if let Some(id) = field.filter(|_| count > 0) {
        builder.finals.remove(&(base, id));
    }
    match verb {
        Verb::Get => Ok(Some(get(builder, cell.ordered(order), field))),
        Verb::Put => {
            builder.store(cell.ordered(order), operands[0]);
            Ok(None)
        }
        Verb::Atomic(op) if matches!(kind, Kind::Int | Kind::Long | Kind::Reference) => {
            let op = op(builder.with_card(cell.ordered(Order::Volatile), operands[count - 1]));
            Ok(Some(builder.operate(op, Type::of(info.descriptor.result().kind()), cell, operands)))
        }
        Verb::Atomic(_) => Err(Stop::Decline),
    }
}

/// What an access to `base`, which may be null, can reach.
fn memory_of(builder: &Builder, base: Value) -> Alias {
    match builder.facts(base).class.and_then(|class| builder.host.class(class).element) {
        None | Some((Kind::Reference, _)) => Alias::Any,
        Some((Kind::Boolean, _)) => Alias::Raw(Some(Kind::Byte)),
        Some((kind, _)) => Alias::Raw(Some(kind)),
    }
}

/// The instance field of this kind that the access is known to reach.
fn field_at(builder: &Builder, base: Value, offset: Value, kind: Kind) -> Option<FieldId> {
    let facts = Some(builder.facts(base)).filter(|facts| facts.non_null)?;
    let id = builder.host.field_at_offset(facts.class?, builder.graph.as_const(offset)?)?;
    let field = builder.host.field(id);
    (field.kind == kind && !field.is_weak).then_some(id)
}

fn get(builder: &mut Builder, cell: Cell, field: Option<FieldId>) -> Value {
    let kind = cell.access.kind;
    if let Some(id) = field.filter(|_| cell.access.order == Order::Plain) {
        return builder.load_field(cell.base, id);
    }
    let value = builder.load_here(Type::of(kind), cell);
    if kind != Kind::Boolean {
        return value;
    }
    let is_true = builder.zero_test(Cond::Ne, value);
    builder.truth(is_true)
}
