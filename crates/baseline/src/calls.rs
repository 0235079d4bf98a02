//! The invoke bytecodes.

use dewar_classfile::{ClassFile, InvokeKind, Kind, MethodDescriptor, is_signature_polymorphic};
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS};
use dewar_host::baseline::LinkKind;
use dewar_host::sequences::object_field;
use dewar_x64::{AluOp, Gpr, Mem, Size, Xmm};

use crate::Compiler;
use crate::links::{LinkUse, Target};
use crate::registers::{FLOAT_SCRATCH, SCRATCH, register_bit};
use crate::stack::{Place, Value};

/// Where a dynamic call keeps its entry cell and its extra argument while the others are moved.
const ENTRY_CELL: Gpr = Gpr::R13;
const APPENDIX: Gpr = Gpr::R14;

/// The current call's arguments. The lists are kept for their memory.
#[derive(Default)]
pub(crate) struct Arguments {
    /// Last first.
    values: Vec<Value>,
    /// Those that are in one register and travel in another.
    moves: Vec<(Place, Value)>,
}

fn describe(class: &ClassFile<'_>, kind: InvokeKind, mut link_kind: LinkKind, index: u16) -> Target {
    let method = class.member_ref(index);
    if kind == InvokeKind::Virtual && is_signature_polymorphic(class.class_name(method.class), method.name) {
        link_kind = LinkKind::InvokePolymorphic;
    }
    let mut parameters = MethodDescriptor(method.descriptor).parameters();
    let slots: usize = parameters.by_ref().map(|parameter| parameter.kind().slots()).sum();
    let argument_slots = (slots + usize::from(kind.has_receiver())) as u16;
    Target { argument_slots, ..Target::new(link_kind, parameters.result().kind().on_stack()) }
}

impl Compiler {
    pub(crate) fn invoke(&mut self, class: &ClassFile<'_>, kind: InvokeKind, index: u16) {
        let link = self.invoke_link(class, kind, index);
        let Target { link_kind, kind: result, argument_slots, .. } = link.target;
        self.tables.invoked_link = link.number;
        self.record_site();

        self.arguments.values.clear();
        if !link_kind.has_resolver() {
            self.resolve(link, ENTRY_CELL);
            let cell = self.link_word(link, 1);
            self.asm.mov(Size::Dword, APPENDIX, cell);
            self.asm.mov(Size::Dword, APPENDIX, Mem::base(APPENDIX, 0));
            self.arguments.values.push(Value::in_gpr(Kind::Reference, APPENDIX));
        }
        for _ in 0..argument_slots {
            let value = self.pop_slot();
            if value.kind != Kind::Void {
                self.arguments.values.push(value);
            }
        }
        self.spill_registers();
        let has_stack_arguments = self.pass_arguments();
        self.zero_stale_homes();
        if kind.has_receiver() {
            self.check_receiver(link_kind);
        }

        if link_kind.has_resolver() {
            let entry_cell = self.link_word(link, 0);
            self.asm.mov(Size::Dword, Gpr::Rax, entry_cell);
        } else {
            self.asm.mov(Size::Dword, Gpr::Rax, ENTRY_CELL);
        }
        self.asm.call_indirect(Mem::base(Gpr::Rax, 0));
        self.registers.linkage_lost = true;
        if self.resumable {
            self.record_return();
        }
        if has_stack_arguments {
            self.asm.lea(Size::Qword, Gpr::Rsp, Mem::base(Gpr::Rbp, -(self.frame.size() as i32)));
        }
        match result {
            Kind::Void => {}
            Kind::Float | Kind::Double => self.push(Value::in_xmm(result, Xmm::Xmm0)),
            _ => self.push(Value::in_gpr(result, Gpr::Rax)),
        }
    }

    fn invoke_link(&mut self, class: &ClassFile<'_>, kind: InvokeKind, index: u16) -> LinkUse {
        let key = match kind {
            InvokeKind::Virtual => LinkKind::InvokeVirtual,
            InvokeKind::Special => LinkKind::InvokeSpecial,
            InvokeKind::Static => LinkKind::InvokeStatic,
            InvokeKind::Interface => LinkKind::InvokeInterface,
            InvokeKind::Dynamic => LinkKind::InvokeDynamic,
        };
        let describe = || describe(class, kind, key, index);
        if kind == InvokeKind::Dynamic {
            self.links.add(key, index, describe())
        } else {
            self.links.shared(key, index, describe)
        }
    }

    fn check_receiver(&mut self, link_kind: LinkKind) {
        let Some(&receiver) = self.arguments.values.last() else { return };
        let register = INTEGER_ARGUMENTS[0];
        if matches!(link_kind, LinkKind::InvokeVirtual | LinkKind::InvokeInterface) {
            self.profile_type(Value::in_gpr(Kind::Reference, register));
        }
        if !receiver.non_null {
            self.asm.test(Size::Dword, object_field(register, 0), register);
            self.note_non_null(receiver);
        }
    }

    /// Puts the arguments where the callee wants them. Returns whether any is on the machine's stack.
    fn pass_arguments(&mut self) -> bool {
        let values = std::mem::take(&mut self.arguments.values);
        let located = || {
            let mut assigner = ArgumentAssigner::default();
            values.iter().rev().map(move |&value| (assigner.assign(value.kind), value))
        };
        let register_at = |location| match location {
            ArgumentLocation::Integer(index) => Some(Place::Gpr(INTEGER_ARGUMENTS[index])),
            ArgumentLocation::Float(index) => Some(Place::Xmm(FLOAT_ARGUMENTS[index])),
            ArgumentLocation::Stack(_) => None,
        };

        let mut stack_words = 0;
        for (location, value) in located() {
            match register_at(location) {
                None => stack_words += 1,
                Some(dst) if dst != value.place && register_bit(value.place) != 0 => {
                    self.arguments.moves.push((dst, value));
                }
                Some(_) => {}
            }
        }
        if stack_words > 0 {
            self.asm.alu_imm(AluOp::Sub, Size::Qword, Gpr::Rsp, 8 * (stack_words + stack_words % 2));
            for (location, value) in located() {
                if let ArgumentLocation::Stack(index) = location {
                    self.store(Mem::base(Gpr::Rsp, 8 * index as i32), value.size(), value);
                }
            }
        }
        self.move_registers_at_once();
        for (location, value) in located() {
            if let (Some(dst), Place::Constant(_) | Place::Slot(_)) = (register_at(location), value.place) {
                self.load_into(dst, value);
            }
        }
        self.arguments.values = values;
        stack_words > 0
    }

    fn move_registers_at_once(&mut self) {
        while let Some(&(_, last)) = self.arguments.moves.last() {
            let moves = &mut self.arguments.moves;
            let sources = moves.iter().fold(0, |sources, (_, value)| sources | register_bit(value.place));
            if let Some(ready) = moves.iter().position(|&(dst, _)| register_bit(dst) & sources == 0) {
                let (dst, value) = moves.swap_remove(ready);
                self.load_into(dst, value);
            } else {
                // Only cycles are left; a scratch register opens one.
                let scratch = if last.kind.is_float() { Place::Xmm(FLOAT_SCRATCH) } else { Place::Gpr(SCRATCH) };
                let position = moves.len() - 1;
                moves[position].1.place = scratch;
                self.load_into(scratch, last);
            }
        }
    }
}
