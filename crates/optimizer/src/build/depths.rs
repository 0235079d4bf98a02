//! How deep the operand stack and the locking are at a loop header, which an on-stack entry cannot see for itself.

use cranelift_entity::SecondaryMap;
use dewar_classfile::{
    ClassFile, Code, Constant, FieldType, Instruction, InvokeKind, Kind, MethodDescriptor, Operands,
};
use dewar_host::MethodInfo;

use super::outline::Outline;
use crate::ir::Block;

#[derive(Clone, Copy, Default)]
pub struct Depths {
    /// In slots.
    pub stack: isize,
    pub monitors: isize,
}

/// At the block that starts at `bci` in a whole method's outline, unless it is in a subroutine.
pub fn depths_at(outline: &Outline, method: &MethodInfo, code: &Code, bci: u16) -> Option<Depths> {
    let mut known = SecondaryMap::<Block, Option<Depths>>::new();
    for &block in outline.blocks() {
        let (span, at_start) = (&outline.spans[block], known[block].unwrap_or_default());
        if span.start == bci {
            return span.return_address.is_none().then_some(at_start);
        }
        let mut at_end = at_start;
        for (_, instruction) in span.instructions(code) {
            at_end.stack += stack_change(method.class_file, instruction);
            at_end.monitors += isize::from(instruction == Instruction::MonitorEnter);
            at_end.monitors -= isize::from(instruction == Instruction::MonitorExit);
        }
        for next in outline.cfg.successors(block) {
            known[next].get_or_insert(if span.handlers.contains(&next) {
                Depths { stack: 1, ..at_start }
            } else {
                at_end
            });
        }
    }
    None
}

/// The descriptor of the invoke that names constant `index`.
pub fn call_descriptor<'a>(file: &ClassFile<'a>, kind: InvokeKind, index: u16) -> MethodDescriptor<'a> {
    let is_dynamic = kind == InvokeKind::Dynamic;
    MethodDescriptor(if is_dynamic { file.dynamic_ref(index).descriptor } else { file.member_ref(index).descriptor })
}

fn stack_change(file: &ClassFile, instruction: Instruction) -> isize {
    use Instruction::*;
    let slots = |kind: Kind| kind.slots() as isize;
    let field = |index| slots(FieldType(file.member_ref(index).descriptor).kind());
    match instruction {
        Nop | Increment { .. } | Negate(_) | Goto(_) | Ret(_) | Return(_) | Throw | ArrayLength => 0,
        NewArray(_) | NewReferenceArray(_) | CheckCast(_) | InstanceOf(_) => 0,
        NullConst | IntConst(_) | FloatConst(_) | Jsr(_) | New(_) => 1,
        LongConst(_) | DoubleConst(_) => 2,
        LoadConstant(index) => match file.constant(index) {
            Constant::Long(_) | Constant::Double(_) => 2,
            Constant::Dynamic { .. } => slots(FieldType(file.dynamic_ref(index).descriptor).kind()),
            _ => 1,
        },
        Load { kind, .. } => slots(kind),
        Store { kind, .. } => -slots(kind),
        ArrayLoad(kind) => slots(kind) - 2,
        ArrayStore(kind) => -slots(kind) - 2,
        Stack(op) => op.effect().1.len() as isize - op.effect().0 as isize,
        Arithmetic { op, kind } => -slots(if op.is_shift() { Kind::Int } else { kind }),
        Convert { from, to } => slots(to) - slots(from),
        Compare { kind, .. } => 1 - 2 * slots(kind),
        If { operands: Operands::Ints | Operands::References, .. } => -2,
        If { .. } | Switch(_) | MonitorEnter | MonitorExit => -1,
        GetStatic(index) => field(index),
        PutStatic(index) => -field(index),
        GetField(index) => field(index) - 1,
        PutField(index) => -field(index) - 1,
        Invoke { kind, index } => {
            let descriptor = call_descriptor(file, kind, index);
            slots(descriptor.result().kind()) - descriptor.parameter_slots() as isize - isize::from(kind.has_receiver())
        }
        NewMultiArray { dimensions, .. } => 1 - isize::from(dimensions),
    }
}
