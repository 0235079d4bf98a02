//! Instructions as text, for dumps and golden tests. Floating values are written where they are used.

use std::fmt::{Result, Write};

use cranelift_entity::{EntityRef, SecondaryMap};
use dewar_host::{ClassId, Home, Host, MethodId, ObjectId, Symbol};
use rustc_hash::FxHashMap;

use super::text::{class_name, printable, short_name, snake_case};
use crate::ir::{Access, Alias, Card, Graph, Op, Order, StateId, Throws, Type, Value};

fn is_pin(op: Op) -> bool {
    matches!(op, Op::Guard(..) | Op::Anchor)
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub(crate) struct Printer<'a> {
    graph: &'a Graph,
    host: &'a dyn Host,
    details: bool,
    numbers: SecondaryMap<Value, Option<usize>>,
    /// Short numbers for constant objects, whose ids may be addresses.
    objects: FxHashMap<ObjectId, u32>,
    out: String,
}

impl<'a> Printer<'a> {
    /// Values get their arena's own numbers, which last from pass to pass.
    pub fn new(graph: &'a Graph, host: &'a dyn Host) -> Printer<'a> {
        let (mut numbers, mut objects) = (SecondaryMap::new(), FxHashMap::default());
        for (value, node) in graph.nodes.iter() {
            if let Op::Object(object) | Op::Symbol(Symbol::ObjectCell(object)) = node.op {
                let next = objects.len() as u32 + 1;
                objects.entry(object).or_insert(next);
            }
            numbers[value] = (node.ty != Type::Void || is_pin(node.op)).then_some(value.index());
        }
        Printer { graph, host, details: true, numbers, objects, out: String::new() }
    }

    /// The instruction, and then a line for each part of its frame state.
    pub fn instruction_lines(&mut self, value: Value) -> Vec<String> {
        self.out.clear();
        self.instruction(value).expect("writing to a string cannot fail");
        self.out.lines().skip(1).map(|line| line.trim_start().into()).collect()
    }

    fn instruction(&mut self, value: Value) -> Result {
        let (node, args) = (&self.graph[value], self.graph.args(value));
        self.out.push_str("\n  ");
        if self.numbers[value].is_some() {
            write!(self.out, "{} = ", self.value(value))?;
        }
        self.out.push_str(&snake_case(node.op));
        if node.ty != Type::Void {
            write!(self.out, ".{}", snake_case(node.ty))?;
        }
        let (address, rest) = args.split_at(node.op.access().map_or(0, Access::address_args));
        let address = node.op.access().map(|access| self.address(access, address));
        let operands = list(address.into_iter().chain(rest.iter().map(|&arg| self.value(arg))));
        for part in [self.payload(node.op), operands].iter().filter(|part| !part.is_empty()) {
            write!(self.out, " {part}")?;
        }
        if let Op::Kernel(id) = node.op {
            write!(self.out, "{}", self.graph.kernels[id])?;
        }
        if let Op::Guard(_, reason) = node.op {
            write!(self.out, " else {}", snake_case(reason))?;
        }
        if node.throws == Throws::Deoptimize {
            self.out.push_str(" (exception deoptimizes)");
        }
        if self.details && node.pins.iter().next().is_some() {
            write!(self.out, " after {}", list(node.pins.iter().map(|pin| self.value(pin))))?;
        }
        node.state.expand().filter(|_| self.details).map_or(Ok(()), |state| self.state(state))
    }

    fn payload(&self, op: Op) -> String {
        match op {
            Op::Parameter(index) => index.to_string(),
            Op::Round(mode) => snake_case(mode),
            Op::Narrow(kind) | Op::NewArray(kind) => kind.name().into(),
            Op::Compare(ordering) => snake_case(ordering),
            Op::Select(cond) | Op::Branch(cond) | Op::Guard(cond, _) => snake_case(cond),
            Op::Fence { store_load: true } => "store_load".into(),
            Op::New(class) => self.class(class),
            Op::Call { dispatch: true } => "dispatch".into(),
            Op::CallHelper(helper) => snake_case(helper),
            Op::CallRoutine(routine) => format!("routine{}", routine.number),
            Op::CallLeaf(leaf) => snake_case(leaf),
            Op::Deoptimize(reason) => snake_case(reason),
            Op::Switch(table) => {
                format!("{{{}}}", list(self.graph.switches[table].cases.iter().map(|(key, to)| format!("{key}: {to}"))))
            }
            _ => String::new(),
        }
    }

    fn address(&self, access: Access, args: &[Value]) -> String {
        let base = self.value(args[0]);
        let index = args.get(1).map(|&index| self.value(index));
        let place = match (access.alias, index) {
            (Alias::Field(_), None) if self.graph[args[0]].ty == Type::Record => base,
            (Alias::Field(field), None) => format!("{base}.{}", printable(self.host.field(field).name)),
            (Alias::Class | Alias::Length, _) => format!("{base}.{}", snake_case(access.alias)),
            (Alias::Element(_), Some(index)) => format!("{} {base}[{index}]", access.kind.name()),
            (_, None) => format!("{} [{base} + {}]", access.kind.name(), access.offset),
            (_, Some(index)) => {
                format!("{} [{base} + {index} * {} + {}]", access.kind.name(), 1 << access.scale, access.offset)
            }
        };
        let order = if access.order == Order::Plain { String::new() } else { snake_case(access.order) + " " };
        format!("{order}{place}{}", if access.card == Card::None { "" } else { " (card)" })
    }

    fn state(&mut self, state: StateId) -> Result {
        for frame in self.graph.frames(state) {
            let entries = list(self.graph.entries(frame).iter().map(|entry| match entry.home {
                Home::Slot(slot) => format!("{slot}: {}", self.value(entry.value)),
                home => format!("{} {}", snake_case(home), self.value(entry.value)),
            }));
            let frame = &self.graph[frame];
            write!(self.out, "\n      at {}@{} {{{entries}}}", self.method(frame.method), frame.bci as i16)?;
        }
        for field in self.graph.virtual_fields(state) {
            write!(
                self.out,
                "\n      with {}+{} = {}",
                self.value(field.object),
                field.offset,
                self.value(field.value)
            )?;
        }
        Ok(())
    }

    pub fn value(&self, value: Value) -> String {
        match (self.graph[value].op, self.graph[value].ty) {
            (Op::Const(_), Type::Ref) => "null".into(),
            (Op::Const(bits), Type::Long) => format!("{bits}L"),
            (Op::Const(bits), Type::Float) => format!("{:?}f", f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::Double) => format!("{:?}", f64::from_bits(bits as u64)),
            (Op::Const(bits), _) => bits.to_string(),
            (Op::Object(object), _) => self.symbol(Symbol::ObjectCell(object)),
            (Op::Symbol(symbol), _) => self.symbol(symbol),
            (Op::Thread, _) => "thread".into(),
            (Op::Virtual { class, .. }, _) => format!("virtual {}#{}", self.class(class), value.as_u32()),
            _ => self.numbers[value].map_or_else(|| format!("missing({value})"), |number| format!("v{number}")),
        }
    }

    pub fn symbol(&self, symbol: Symbol) -> String {
        match symbol {
            Symbol::ObjectCell(object) => {
                format!("{}#{}", self.class(self.host.class_of(object)), self.objects.get(&object).unwrap_or(&object.0))
            }
            Symbol::Class(class) => self.class(class),
            Symbol::Method(method) => self.method(method),
            Symbol::Static(field) => {
                let field = self.host.field(field);
                format!("{}.{}", self.class(field.holder), printable(field.name))
            }
        }
    }

    fn class(&self, class: ClassId) -> String {
        class_name(self.host.class(class).name)
    }

    fn method(&self, method: MethodId) -> String {
        short_name(self.host, method)
    }
}

/// The whole graph, for golden tests. Blocks are numbered in reverse postorder and values in order of appearance, so
/// the text does not depend on what was built and thrown away. With `details`, it also shows frequencies, pins and the
/// contents of frame states.
#[cfg(test)]
pub fn print(graph: &Graph, host: &dyn Host, details: bool) -> String {
    let order = crate::analysis::BlockOrder::new(graph);
    let mut numbers = SecondaryMap::new();
    let named = |&value: &Value| graph[value].ty != Type::Void || details && is_pin(graph[value].op);
    for (number, value) in order.blocks.iter().flat_map(|&block| graph.instructions(block)).filter(named).enumerate() {
        numbers[value] = Some(number);
    }
    let mut printer = Printer { graph, host, details, numbers, objects: FxHashMap::default(), out: String::new() };
    let label = |block| format!("b{}", order.number(block));
    for &block in &order.blocks {
        let data = &graph[block];
        printer.out += &format!("{}:", label(block));
        if data.preds.len() > 1 {
            printer.out += &format!(" from {}", list(data.preds.iter().copied().map(label)));
        }
        if details {
            printer.out += &format!(" frequency {:.3}", data.frequency);
        }
        graph.instructions(block).try_for_each(|value| printer.instruction(value)).unwrap();
        if !data.succs.is_empty() {
            printer.out += &format!(" -> {}", list(graph.successors(block).map(label)));
        }
        printer.out.push('\n');
    }
    printer.out
}
