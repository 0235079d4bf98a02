//! The IR as text, for dumps and golden tests.
//!
//! Blocks are numbered in reverse postorder and values in order of appearance, so the text does not depend on what
//! was built and thrown away. Floating values are written where they are used. Dumps use the arenas' own numbers
//! instead, which last from pass to pass.

use std::fmt::{Result, Write};

use cranelift_entity::{EntityRef, SecondaryMap};
use dewar_host::{ClassId, Home, Host, MethodId, ObjectId, Symbol};
use rustc_hash::FxHashMap;

use super::{Access, Alias, Block, Card, Graph, Op, Order, StateId, Throws, Type, Value};
use crate::analysis::BlockOrder;
use crate::inspect::{class_name, printable, short_name};

/// With `details`, also shows frequencies, pins and the contents of frame states.
pub fn print(graph: &Graph, host: &dyn Host, details: bool) -> String {
    let order = BlockOrder::new(graph);
    let mut numbers = SecondaryMap::new();
    let named = |&value: &Value| graph[value].ty != Type::Void || details && is_pin(graph[value].op);
    for (number, value) in order.blocks.iter().flat_map(|&block| graph.instructions(block)).filter(named).enumerate() {
        numbers[value] = Some(number);
    }
    let mut printer =
        Printer { graph, host, details, order: &order, numbers, objects: FxHashMap::default(), out: String::new() };
    order.blocks.iter().try_for_each(|&block| printer.block(block)).expect("writing to a string cannot fail");
    printer.out
}

fn is_pin(op: Op) -> bool {
    matches!(op, Op::Guard(..) | Op::Anchor)
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// `CompareAndSet` becomes `compare_and_set`.
pub(crate) fn snake_case(item: impl std::fmt::Debug) -> String {
    let mut out = String::new();
    for letter in format!("{item:?}").chars().take_while(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && !out.is_empty() {
            out.push('_');
        }
        out.push(letter.to_ascii_lowercase());
    }
    out
}

pub(crate) struct Printer<'a> {
    graph: &'a Graph,
    host: &'a dyn Host,
    details: bool,
    order: &'a BlockOrder,
    numbers: SecondaryMap<Value, Option<usize>>,
    /// Short numbers for constant objects, whose ids may be addresses.
    objects: FxHashMap<ObjectId, u32>,
    out: String,
}

impl<'a> Printer<'a> {
    pub fn with_stable_names(graph: &'a Graph, host: &'a dyn Host, order: &'a BlockOrder) -> Printer<'a> {
        let (mut numbers, mut objects) = (SecondaryMap::new(), FxHashMap::default());
        for (value, node) in graph.nodes.iter() {
            if let Op::Object(object) | Op::Symbol(Symbol::ObjectCell(object)) = node.op {
                let next = objects.len() as u32 + 1;
                objects.entry(object).or_insert(next);
            }
            numbers[value] = (node.ty != Type::Void || is_pin(node.op)).then_some(value.index());
        }
        Printer { graph, host, details: true, order, numbers, objects, out: String::new() }
    }

    /// The instruction, and then a line for each part of its frame state.
    pub fn instruction_lines(&mut self, value: Value) -> Vec<String> {
        self.out.clear();
        self.instruction(value).expect("writing to a string cannot fail");
        self.out.lines().skip(1).map(|line| line.trim_start().into()).collect()
    }

    fn block(&mut self, block: Block) -> Result {
        let data = &self.graph[block];
        write!(self.out, "{}:", self.label(block))?;
        if data.preds.len() > 1 {
            write!(self.out, " from {}", list(data.preds.iter().map(|&pred| self.label(pred))))?;
        }
        if self.details {
            write!(self.out, " frequency {:.3}", data.frequency)?;
        }
        for value in self.graph.instructions(block) {
            self.instruction(value)?;
        }
        if !data.succs.is_empty() {
            write!(self.out, " -> {}", list(data.succs.iter().map(|edge| self.label(edge.to))))?;
        }
        writeln!(self.out)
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

    fn label(&self, block: Block) -> String {
        format!("b{}", self.order.number(block))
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
