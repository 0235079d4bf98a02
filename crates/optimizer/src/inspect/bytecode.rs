//! The bytecode in its blocks, with its profile and the values that it gave, and the fate of each call.

use dewar_classfile::{ClassFile, Code, Constant, Instruction, InvokeKind, decode, opcode_name, opcodes};
use dewar_host::baseline::PROLOGUE_BCI;
use dewar_host::{Host, MethodId};

use super::listing::{Edge, Line, Listing, Origin, Section, Style};
use super::record::{BytecodeBlock, Call, Record};
use super::text::{class_name, join, printable, short_name};

/// Longer string constants are cut short.
const MAX_STRING_LETTERS: usize = 40;

/// `@12 iinc 2 (i), 1 (line 7)`
pub fn describe_bytecode(class: &ClassFile, code: &Code, bci: u16) -> String {
    if bci == PROLOGUE_BCI {
        return "@entry".into();
    }
    let line = code.line_number(class, bci.into()).map(|line| format!(" (line {line})"));
    format!("@{bci} {}{}", text(class, code, bci), line.unwrap_or_default())
}

/// The bytecode, and the calls that it was inlined at.
pub(super) fn position(record: &Record, host: &dyn Host, origin: Origin) -> String {
    let scope = |origin: &Origin| record.scopes.get(origin.scope as usize);
    let Some(info) = scope(&origin).map(|scope| host.method(scope.method)) else { return String::new() };
    let name = |at: &Origin| scope(at).filter(|_| at.scope > 0).map(|scope| short_name(host, scope.method));
    let own = info.code.map(|code| describe_bytecode(info.class_file, &code, origin.bci));
    let callers = std::iter::successors(Some(origin), |at| scope(at)?.caller).skip(1);
    let callers = callers.map(|at| format!("in {}@{}", name(&at).unwrap_or_default(), at.bci));
    join([name(&origin), own].into_iter().flatten().chain(callers), " ")
}

fn text(class: &ClassFile, code: &Code, bci: u16) -> String {
    use Instruction::*;
    let at = usize::from(bci);
    let Ok((instruction, next)) = decode(code.bytecode, at) else { return "illegal".into() };
    let member = |index| {
        let member = class.member_ref(index);
        format!("{}.{}", class_name(class.class_name(member.class)), printable(member.name))
    };
    // A variable's range starts after the store that first sets it.
    let variable = |local: u16| {
        let covers = |start: usize, length: u16| (start..=start + usize::from(length)).contains(&next);
        let found = code.local_variables(class).find(|it| it.slot == local && covers(it.start.into(), it.length));
        let number = if next - at > 1 { local.to_string() } else { String::new() };
        join([number, found.map(|it| format!("({})", printable(class.utf8(it.name)))).unwrap_or_default()], " ")
    };
    let operands = match instruction {
        IntConst(value) if next - at > 1 => value.to_string(),
        LoadConstant(index) => constant(class, index),
        Load { local, .. } | Store { local, .. } | Ret(local) => variable(local),
        Increment { local, delta } => format!("{}, {delta}", variable(local)),
        If { target, .. } | Goto(target) | Jsr(target) => target.to_string(),
        Switch(switch) => {
            let cases = switch.cases().map(|(key, target)| format!("{key}: {target}"));
            format!("{{{}}}", join(cases.chain([format!("else {}", switch.default())]), ", "))
        }
        Invoke { kind: InvokeKind::Dynamic, index } => printable(class.dynamic_ref(index).name),
        GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) | Invoke { index, .. } => member(index),
        New(index) | NewReferenceArray(index) | CheckCast(index) | InstanceOf(index) => constant(class, index),
        NewMultiArray { index, dimensions } => format!("{}, {dimensions}", constant(class, index)),
        NewArray(kind) => kind.name().into(),
        _ => String::new(),
    };
    let opcode = code.bytecode[at + usize::from(code.bytecode[at] == opcodes::WIDE)];
    join([opcode_name(opcode), &operands], " ")
}

fn constant(class: &ClassFile, index: u16) -> String {
    match class.constant(index) {
        Constant::Integer(value) => value.to_string(),
        Constant::Long(value) => format!("{value}L"),
        Constant::Float(value) => format!("{value:?}f"),
        Constant::Double(value) => format!("{value:?}"),
        Constant::Class(name) => class_name(class.utf8(name)),
        Constant::MethodType(descriptor) => printable(class.utf8(descriptor)),
        Constant::Dynamic { .. } => printable(class.dynamic_ref(index).name),
        Constant::MethodHandle { reference, .. } => printable(class.member_ref(reference).name),
        Constant::String(utf8) => {
            let text = printable(class.utf8(utf8));
            let cut = text.char_indices().nth(MAX_STRING_LETTERS).map(|(end, _)| end);
            cut.map_or_else(|| format!("\"{text}\""), |end| format!("\"{}…\"", &text[..end]))
        }
        _ => format!("#{index}"),
    }
}

fn profile(host: &dyn Host, method: MethodId, bci: u16) -> Option<String> {
    let branch = host.branch_profile(method, bci);
    let branch = branch.map(|(taken, not)| format!("taken {taken} of {}", u64::from(taken) + u64::from(not)));
    branch.or_else(|| {
        let types = host.type_profile(method, bci)?;
        let classes = types.classes.iter().map(|&(class, count)| (class_name(host.class(class).name), count));
        let rows = classes.chain([("others".into(), types.others), ("null".into(), types.nulls)]);
        Some(join(rows.filter(|row| row.1 > 0).map(|(name, count)| format!("{name} ×{count}")), ", "))
    })
}

/// The first `scopes` methods: the compiled one, and then each inlined copy.
pub(super) fn list(record: &Record, host: &dyn Host, scopes: usize) -> Listing {
    let (mut sections, mut first_number) = (Vec::new(), 1);
    for (scope, data) in (0..).zip(&record.scopes).take(scopes) {
        let info = host.method(data.method);
        let Some(code) = info.code else { continue };
        let mut order: Vec<usize> = (0..data.blocks.len()).collect();
        order.sort_by_key(|&index| data.blocks[index].start);
        let mut labels = vec![String::new(); order.len()];
        (first_number..).zip(&order).for_each(|(number, &index)| labels[index] = format!("B{number}"));
        first_number += order.len();

        let name = format!("{}{}", short_name(host, data.method), printable(info.descriptor.0));
        let entry = Line { origins: vec![Origin { scope, bci: PROLOGUE_BCI }], ..Line::new(name) };
        let heading = data.caller.map(|call| format!("inlined at {}", position(record, host, call)));
        let inlined = data.caller.map(|call| (scope, call));
        sections.push(Section { inlined, ..Section::headed(heading.unwrap_or_default(), vec![entry]) });
        for index in order {
            let block = &data.blocks[index];
            let next = |&bci: &u16| Some(decode(code.bytecode, bci.into()).ok()?.1 as u16).filter(|_| bci < block.last);
            let line = |bci| {
                let origin = Origin { scope, bci };
                let results = record.reached.get(&origin);
                let names = join(results.into_iter().flatten().filter_map(|value| record.names.get(value)), ", ");
                let result = if names.is_empty() { names } else { format!("= {names}") };
                Line {
                    gutter: bci.to_string(),
                    note: join([result, profile(host, data.method, bci).unwrap_or_default()], "; "),
                    origins: vec![origin],
                    style: if results.is_some() { Style::Plain } else { Style::Faint },
                    ..Line::new(text(info.class_file, &code, bci))
                }
            };
            let edge = |&(to, is_exceptional): &(usize, bool)| Edge {
                to: labels[to].clone(),
                text: if is_exceptional { "catch".into() } else { condition(&code, block, data.blocks[to].start) },
                is_exceptional,
            };
            let edges: Vec<Edge> = block.successors.iter().map(edge).collect();
            let targets =
                edges.iter().map(|edge| join([if edge.is_exceptional { "catch" } else { "" }, &edge.to], " "));
            let arrow = if edges.is_empty() { String::new() } else { format!("-> {}", join(targets, ", ")) };
            sections.push(Section {
                label: labels[index].clone(),
                heading: join([if block.is_loop { "loop" } else { "" }, &arrow], " "),
                lines: std::iter::successors(Some(block.start), next).map(line).collect(),
                edges,
                ..Section::default()
            });
        }
    }
    let summary = format!("{} blocks", first_number - 1);
    Listing { summary, ..Listing::new("bytecode", "bytecode", sections) }
}

/// When control goes from `block` to the bci `to`.
fn condition(code: &Code, block: &BytecodeBlock, to: u16) -> String {
    match decode(code.bytecode, block.last.into()) {
        Ok((Instruction::If { target, .. }, _)) if target == usize::from(to) => "taken".into(),
        Ok((Instruction::Switch(switch), _)) => {
            let keys = switch.cases().filter(|case| case.1 == usize::from(to)).map(|(key, _)| key.to_string());
            join(keys.chain((switch.default() == usize::from(to)).then(|| "else".into())), ", ")
        }
        _ => String::new(),
    }
}

pub(super) fn list_calls(record: &Record, host: &dyn Host) -> Listing {
    let line = |call: &Call| {
        let info = host.method(call.callee);
        let (class, name) = (printable(host.class(info.holder).name).replace('/', "."), printable(info.name));
        let size = info.code.map(|code| format!(" ({} bytes)", code.bytecode.len())).unwrap_or_default();
        let (note, style) = match call.verdict {
            Ok(reason) => (format!("inlined: {reason}"), Style::Plain),
            Err(reason) => (format!("called: {reason}"), Style::Move),
        };
        let text = format!("{}@ {} {class}::{name}{size}", "  ".repeat(call.depth), call.at.bci);
        Line { note, style, origins: vec![call.at], ..Line::new(text) }
    };
    let lines: Vec<Line> = record.calls.iter().map(line).collect();
    let inlined = record.calls.iter().filter(|call| call.verdict.is_ok()).count();
    let summary = if lines.is_empty() { "no calls".into() } else { format!("{inlined} of {} calls", lines.len()) };
    let sections = if lines.is_empty() { Vec::new() } else { vec![Section::headed("", lines)] };
    Listing { summary, ..Listing::new("inlining", "calls", sections) }
}
