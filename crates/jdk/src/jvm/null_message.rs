//! The message of a `NullPointerException`: what failed, and which expression was null. The wording is HotSpot's.

use dewar_classfile::{
    ClassFile, Code, Constant, FieldType, Instruction, InvokeKind, Kind, Member, MemberRef, MethodDescriptor, Operands,
    decode, mutf8,
};
use rustc_hash::FxHashMap;

/// How many field and array accesses of an expression are spelled out.
const MAX_DETAIL: usize = 5;

/// `None` if the instruction at `bci` dereferences nothing, as when the program made the exception itself.
pub fn explain(class: &ClassFile, method: &Member, bci: usize) -> Option<String> {
    let code = class.code(method)?;
    let (action, depth) = failed_action(class, decode(code.bytecode, bci).ok()?.0)?;
    let analysis = Analysis::run(class, method, code, bci);
    let Some(null) = analysis.describe(bci, depth, MAX_DETAIL) else { return Some(action) };
    Some(match analysis.source(bci, depth)?.1 {
        Instruction::Invoke { .. } => format!("{action} because the return value of \"{null}\" is null"),
        _ => format!("{action} because \"{null}\" is null"),
    })
}

/// The first half of the message, and how many stack slots lie above the null.
fn failed_action(class: &ClassFile, instruction: Instruction) -> Option<(String, usize)> {
    let element = |kind| match kind {
        Kind::Byte => "byte/boolean",
        Kind::Reference => "object",
        other => Kind::name(other),
    };
    let field = |index| mutf8::to_string_lossy(class.member_ref(index).name);
    let action = match instruction {
        Instruction::ArrayLoad(kind) => format!("Cannot load from {} array", element(kind)),
        Instruction::ArrayStore(kind) => format!("Cannot store to {} array", element(kind)),
        Instruction::ArrayLength => "Cannot read the array length".into(),
        Instruction::Throw => "Cannot throw exception".into(),
        Instruction::MonitorEnter => "Cannot enter synchronized block".into(),
        Instruction::MonitorExit => "Cannot exit synchronized block".into(),
        Instruction::GetField(index) => format!("Cannot read field \"{}\"", field(index)),
        Instruction::PutField(index) => format!("Cannot assign field \"{}\"", field(index)),
        Instruction::Invoke { kind, index } if kind.has_receiver() && class.member_ref(index).name != b"<init>" => {
            format!("Cannot invoke \"{}\"", method_name(class, class.member_ref(index)))
        }
        _ => return None,
    };
    Some((action, stack_effect(class, instruction).0 - 1))
}

/// The slots that an instruction pops and pushes. Shuffles and casts, which keep their values' sources, count as none.
fn stack_effect(class: &ClassFile, instruction: Instruction) -> (usize, usize) {
    use Instruction::*;
    let field = |index| FieldType(class.member_ref(index).descriptor).kind().slots();
    match instruction {
        Nop | Increment { .. } | Stack(_) | CheckCast(_) | Goto(_) | Ret(_) | Return(_) => (0, 0),
        NullConst | IntConst(_) | FloatConst(_) | Jsr(_) | New(_) => (0, 1),
        LongConst(_) | DoubleConst(_) => (0, 2),
        LoadConstant(index) => match class.constant(index) {
            Constant::Long(_) | Constant::Double(_) => (0, 2),
            Constant::Dynamic { .. } => (0, FieldType(class.dynamic_ref(index).descriptor).kind().slots()),
            _ => (0, 1),
        },
        Load { kind, .. } => (0, kind.slots()),
        Store { kind, .. } => (kind.slots(), 0),
        ArrayLoad(kind) => (2, kind.slots()),
        ArrayStore(kind) => (2 + kind.slots(), 0),
        Arithmetic { op, kind } => (kind.slots() + if op.is_shift() { 1 } else { kind.slots() }, kind.slots()),
        Negate(kind) => (kind.slots(), kind.slots()),
        Convert { from, to } => (from.slots(), to.slots()),
        Compare { kind, .. } => (2 * kind.slots(), 1),
        If { operands: Operands::Ints | Operands::References, .. } => (2, 0),
        If { .. } | Switch(_) | Throw | MonitorEnter | MonitorExit => (1, 0),
        GetStatic(index) => (0, field(index)),
        PutStatic(index) => (field(index), 0),
        GetField(index) => (1, field(index)),
        PutField(index) => (1 + field(index), 0),
        Invoke { kind, index } => {
            let descriptor = MethodDescriptor(match kind {
                InvokeKind::Dynamic => class.dynamic_ref(index).descriptor,
                _ => class.member_ref(index).descriptor,
            });
            (descriptor.parameter_slots() + usize::from(kind.has_receiver()), descriptor.result().kind().slots())
        }
        NewArray(_) | NewReferenceArray(_) | ArrayLength | InstanceOf(_) => (1, 1),
        NewMultiArray { dimensions, .. } => (dimensions.into(), 1),
    }
}

/// What is known before an instruction.
#[derive(Clone, Default)]
struct State {
    /// For each stack slot, the instruction that pushed it, if only one can have.
    sources: Vec<Option<u16>>,
    /// Which of the first 64 locals have been stored to, and so no longer hold a parameter.
    written: u64,
}

struct Analysis<'a> {
    class: &'a ClassFile<'a>,
    method: &'a Member,
    code: Code<'a>,
    states: FxHashMap<usize, State>,
}

impl<'a> Analysis<'a> {
    /// Sweeps forward over the code until `goal` is reached.
    fn run(class: &'a ClassFile<'a>, method: &'a Member, code: Code<'a>, goal: usize) -> Self {
        let caught = code.handlers().map(|entry| (entry.handler.into(), State { sources: vec![None], written: 0 }));
        let mut analysis = Self { class, method, code, states: caught.chain([(0, State::default())]).collect() };
        loop {
            let known = analysis.states.len();
            for (bci, instruction) in code.instructions().map_while(Result::ok) {
                if bci == goal && analysis.states.contains_key(&goal) {
                    return analysis;
                }
                analysis.step(bci, instruction);
            }
            if analysis.states.len() == known {
                return analysis;
            }
        }
    }

    fn step(&mut self, bci: usize, instruction: Instruction) -> Option<()> {
        let mut state = self.states.get(&bci)?.clone();
        let (popped, pushed) = stack_effect(self.class, instruction);
        state.sources.truncate(state.sources.len().checked_sub(popped)?);
        state.sources.extend(std::iter::repeat_n(Some(bci as u16), pushed));
        match instruction {
            Instruction::Stack(shuffle) => {
                let (count, order) = shuffle.effect();
                let taken = state.sources.split_off(state.sources.len().checked_sub(count)?);
                state.sources.extend(order.iter().map(|&slot| taken[usize::from(slot)]));
            }
            Instruction::Store { kind, local } => {
                state.written |= ((1u64 << kind.slots()) - 1).unbounded_shl(local.into());
            }
            Instruction::If { target, .. } | Instruction::Goto(target) | Instruction::Jsr(target) => {
                self.merge(target, state.clone());
            }
            Instruction::Switch(switch) => switch.targets().for_each(|target| self.merge(target, state.clone())),
            _ => {}
        }
        if instruction.falls_through() {
            self.merge(decode(self.code.bytecode, bci).ok()?.1, state);
        }
        Some(())
    }

    fn merge(&mut self, bci: usize, mut state: State) {
        if let Some(earlier) = self.states.get(&bci) {
            let pairs = state.sources.iter_mut().zip(&earlier.sources);
            pairs.for_each(|(source, other)| *source = source.filter(|_| source == other));
        }
        self.states.insert(bci, state);
    }

    /// The instruction that pushed the value `depth` slots down the stack at `bci`.
    fn source(&self, bci: usize, depth: usize) -> Option<(usize, Instruction<'a>)> {
        let source = usize::from((*self.states.get(&bci)?.sources.iter().nth_back(depth)?)?);
        Some((source, decode(self.code.bytecode, source).ok()?.0))
    }

    /// That value as a Java expression.
    fn describe(&self, bci: usize, depth: usize, detail: usize) -> Option<String> {
        let inner_detail = detail.checked_sub(1)?;
        let (source, instruction) = self.source(bci, depth)?;
        let member = |index| self.class.member_ref(index);
        Some(match instruction {
            Instruction::NullConst => "null".into(),
            Instruction::IntConst(value) => value.to_string(),
            Instruction::Load { kind: Kind::Int | Kind::Reference, local } => {
                let is_unwritten = local < 64 && self.states[&bci].written >> local & 1 == 0;
                self.local_name(source, local, is_unwritten)
            }
            Instruction::ArrayLoad(Kind::Int | Kind::Reference) => {
                // Nested indices cost no detail, up to a depth that keeps this recursion small.
                let index_detail = if self.states[&source].sources.len() < 64 { detail } else { 0 };
                let [array, index] = [(1, inner_detail), (0, index_detail)]
                    .map(|(depth, detail)| self.describe(source, depth, detail).unwrap_or_else(|| "...".into()));
                format!("{array}[{index}]")
            }
            Instruction::GetStatic(index) => qualified_name(self.class, member(index)),
            Instruction::GetField(index) => {
                let object = self.describe(source, 0, inner_detail).map(|object| object + ".").unwrap_or_default();
                object + &mutf8::to_string_lossy(member(index).name)
            }
            Instruction::Invoke { kind, index } if kind != InvokeKind::Dynamic => {
                method_name(self.class, member(index))
            }
            _ => return None,
        })
    }

    fn local_name(&self, bci: usize, local: u16, is_unwritten: bool) -> String {
        let declared = self.code.local_variables(self.class).find(|variable| {
            let start = usize::from(variable.start);
            variable.slot == local && (start..=start + usize::from(variable.length)).contains(&bci)
        });
        if let Some(variable) = declared {
            return mutf8::to_string_lossy(self.class.utf8(variable.name));
        }
        let mut end = usize::from(!self.method.flags.is_static());
        if usize::from(local) < end && is_unwritten {
            return "this".into();
        }
        let parameter = MethodDescriptor(self.class.utf8(self.method.descriptor)).parameters().position(|parameter| {
            end += parameter.kind().slots();
            usize::from(local) < end
        });
        match parameter {
            Some(position) if is_unwritten => format!("<parameter{}>", position + 1),
            _ => format!("<local{local}>"),
        }
    }
}

fn dotted(name: &[u8]) -> String {
    mutf8::to_string_lossy(name).replace('/', ".")
}

fn qualified_name(class: &ClassFile, member: MemberRef) -> String {
    let holder = match class.class_name(member.class) {
        b"java/lang/Object" => "Object".into(),
        b"java/lang/String" => "String".into(),
        other => dotted(other),
    };
    format!("{holder}.{}", mutf8::to_string_lossy(member.name))
}

fn method_name(class: &ClassFile, method: MemberRef) -> String {
    let parameters: Vec<_> = MethodDescriptor(method.descriptor).parameters().map(parameter_name).collect();
    format!("{}({})", qualified_name(class, method), parameters.join(", "))
}

fn parameter_name(parameter: FieldType) -> String {
    let element = FieldType(&parameter.0[parameter.dimensions()..]);
    let name = element.class_name().map_or_else(|| element.kind().name().into(), dotted);
    let short = name.strip_prefix("java.lang.").filter(|rest| rest.starts_with("Object") || rest.starts_with("String"));
    short.unwrap_or(&name).to_owned() + &"[]".repeat(parameter.dimensions())
}
