//! Deciding and canonicalizing tests.

use dewar_host::{Host, Symbol};

use super::evaluate::holds;
use super::{Range, range};
use crate::ir::{Alias, Cond, Graph, Op, Ordering3, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub cond: Cond,
    pub a: Value,
    pub b: Value,
}

impl Test {
    pub fn new(cond: Cond, a: Value, b: Value) -> Test {
        Test { cond, a, b }
    }

    pub fn negated(self) -> Test {
        Test { cond: self.cond.negated(), ..self }
    }

    fn negated_unless(self, keep: bool) -> Test {
        if keep { self } else { self.negated() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Known(bool),
    /// The same test in canonical form.
    Open(Test),
}

use Outcome::{Known, Open};

pub fn condition(graph: &mut Graph, host: &dyn Host, mut test: Test) -> Outcome {
    loop {
        match step(graph, host, test) {
            Some(Open(simpler)) => test = simpler,
            outcome => return outcome.unwrap_or(Open(test)),
        }
    }
}

/// The class record from which a `java.lang.Class` object was loaded, or for which a constant one stands.
pub fn mirrored_record(graph: &mut Graph, host: &dyn Host, mirror: Value) -> Option<Value> {
    match graph[mirror].op {
        Op::Object(object) => Some(graph.symbol(Symbol::Class(host.mirrored_class(object)?))),
        Op::Load(access)
            if access.alias == Alias::Immutable && access.offset == host.target().abi().records.mirror.offset =>
        {
            Some(graph.args(mirror)[0]).filter(|&record| graph[record].ty == Type::Record)
        }
        _ => None,
    }
}

fn is_constant(graph: &Graph, value: Value) -> bool {
    matches!(graph[value].op, Op::Const(_) | Op::Object(_) | Op::Symbol(_))
}

fn step(graph: &mut Graph, host: &dyn Host, test @ Test { cond, a, b }: Test) -> Option<Outcome> {
    let ty = graph[a].ty;
    if let (Some(a), Some(b)) = (graph.as_const(a), graph.as_const(b)) {
        return Some(Known(holds(cond, ty, a, b)));
    }
    let rank = |value| (graph.as_const(value).is_some(), is_constant(graph, value));
    if let Some(swapped) = cond.swapped().filter(|_| rank(a) > rank(b)) {
        return Some(Open(Test::new(swapped, b, a)));
    }
    match (cond, ty) {
        (Cond::Subtype | Cond::NotSubtype, _) => subtype(graph, host, test),
        (_, Type::Ref | Type::Record) => identity(graph, host, test),
        (_, Type::Int | Type::Long) => by_ranges(graph, test).map(Known).or_else(|| integer(graph, test)),
        _ => None,
    }
}

fn subtype(graph: &Graph, host: &dyn Host, Test { cond, a, b }: Test) -> Option<Outcome> {
    let expected = cond == Cond::Subtype;
    match (graph.as_class(a), graph.as_class(b)) {
        _ if a == b => Some(Known(expected)),
        (Some(sub), Some(of)) => Some(Known(host.is_subtype(sub, of) == expected)),
        (None, Some(of)) if host.class(of).is_leaf => Some(Open(Test::new(Cond::Eq, a, b).negated_unless(expected))),
        _ => None,
    }
}

fn identity(graph: &mut Graph, host: &dyn Host, Test { cond, a, b }: Test) -> Option<Outcome> {
    let is_new = |value: Value| graph[value].op.is_allocation();
    let is_old = |value: Value| is_constant(graph, value) || matches!(graph[value].op, Op::Parameter(_));
    let differ = is_constant(graph, a) && is_constant(graph, b)
        || graph[a].facts.non_null && graph.as_const(b).is_some()
        || is_new(a) && (is_new(b) || is_old(b))
        || is_old(a) && is_new(b);
    if a == b || differ {
        return Some(Known((a == b) == (cond == Cond::Eq)));
    }
    let records = (mirrored_record(graph, host, a)?, mirrored_record(graph, host, b)?);
    Some(Open(Test::new(cond, records.0, records.1)))
}

fn by_ranges(graph: &Graph, Test { cond, a, b }: Test) -> Option<bool> {
    let (x, y, ty) = (range(graph, a), range(graph, b), graph[a].ty);
    let less = |x: Range, y: Range| if x.max < y.min { Some(true) } else { (x.min >= y.max).then_some(false) };
    let below = |x: Range, y: Range| match (x.min >= 0, y.min >= 0) {
        (true, true) => less(x, y),
        _ if y == (Range { min: 0, max: 0 }) => Some(false),
        _ => None,
    };
    let fits = |op| x.combine(op, y, ty).map(|_| true);
    let positive = match cond {
        _ if a == b && cond.is_plain_comparison() => return Some(holds(cond, ty, 0, 0)),
        Cond::Eq | Cond::Ne => (x.max < y.min || y.max < x.min).then_some(false),
        Cond::Lt | Cond::Ge => less(x, y),
        Cond::Gt | Cond::Le => less(y, x),
        Cond::Below | Cond::AboveEq => below(x, y),
        Cond::Above | Cond::BelowEq => below(y, x),
        Cond::AddFits | Cond::AddOverflows => fits(Op::Add),
        Cond::SubFits | Cond::SubOverflows => fits(Op::Sub),
        _ => fits(Op::Mul),
    };
    // The second condition of each pair is the negation of the first.
    positive.map(|holds| holds == (cond as u8).is_multiple_of(2))
}

fn integer(graph: &mut Graph, test @ Test { cond, a, b }: Test) -> Option<Outcome> {
    let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
    if !cond.is_plain_comparison() {
        return None;
    }
    if let (Some(a), Some(b)) = (as_int(graph, a), as_int(graph, b)) {
        return Some(Open(Test::new(cond, a, b)));
    }
    let (constant, ty) = (graph.as_const(b)?, graph[a].ty);
    Some(match (graph[a].op, graph.args(a)) {
        (Op::Compare(ordering), &[x, y]) if constant == 0 => Open(of_ordering(ordering, cond, x, y)?),
        (Op::Select(inner), &[x, y, yes, no]) => {
            match [graph.as_const(yes)?, graph.as_const(no)?].map(|arm| holds(cond, ty, arm, constant)) {
                [yes, no] if yes == no => Known(yes),
                [yes, _] => Open(Test::new(inner, x, y).negated_unless(yes)),
            }
        }
        (Op::Sub | Op::Xor, &[x, y]) if is_equality && constant == 0 => Open(Test::new(cond, x, y)),
        _ if constant == 0 && cond == Cond::Above => Open(Test { cond: Cond::Ne, ..test }),
        _ if constant == 0 && cond == Cond::BelowEq => Open(Test { cond: Cond::Eq, ..test }),
        _ => return None,
    })
}

/// The `Int` whose sign extension a `Long` is.
fn as_int(graph: &mut Graph, value: Value) -> Option<Value> {
    match (graph[value].op, graph[value].ty, graph.args(value)) {
        (Op::Convert, Type::Long, &[inner]) if graph[inner].ty == Type::Int => Some(inner),
        (Op::Const(bits), Type::Long, _) => Some(graph.int(bits.try_into().ok()?)),
        _ => None,
    }
}

/// The test on `x` and `y` that comparing their three-way ordering with zero amounts to.
fn of_ordering(ordering: Ordering3, cond: Cond, x: Value, y: Value) -> Option<Test> {
    use Cond::*;
    let (less, greater) = match ordering {
        Ordering3::Signed => (Test::new(Lt, x, y), Test::new(Gt, x, y)),
        Ordering3::Unsigned => (Test::new(Below, x, y), Test::new(Above, x, y)),
        Ordering3::NanLess => (Test::new(NotFloatLe, y, x), Test::new(FloatLt, y, x)),
        Ordering3::NanGreater => (Test::new(FloatLt, x, y), Test::new(NotFloatLe, x, y)),
    };
    match cond {
        Eq | Ne => Some(Test::new(cond, x, y)),
        Lt | Ge => Some(less.negated_unless(cond == Lt)),
        Gt | Le => Some(greater.negated_unless(cond == Gt)),
        _ => None,
    }
}
