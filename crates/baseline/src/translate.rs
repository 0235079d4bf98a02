//! The pass over the bytecode.

use dewar_classfile::{ClassFile, Instruction, Kind, Operands, decode, opcodes};

use crate::stack::Value;
use crate::{CompileError, Compiler, Part};

impl Compiler {
    pub(crate) fn translate(&mut self, class: &ClassFile<'_>, bytecode: &[u8]) -> Result<(), CompileError> {
        let (mut next, mut first_in_run) = (Some(0), 0);
        loop {
            let bci = match next {
                Some(bci) if !self.blocks.starts_at(bci) || self.fall_into(bci) => bci,
                _ => {
                    self.reach_handlers(first_in_run);
                    let Some(bci) = self.start_pending_block() else { return Ok(()) };
                    first_in_run = bci as u16;
                    bci
                }
            };
            self.start_instruction(bci);
            next = self.translate_instruction(class, bytecode, bci)?;
        }
    }

    #[inline(always)]
    fn start_instruction(&mut self, bci: usize) {
        self.bci = bci as u16;
        self.mark_part(Part::Bytecode(self.bci));
        self.registers.start_instruction();
        self.tables.start_instruction();
        if self.resumable {
            self.flush();
            self.links.forget_resolved();
            self.record_entry();
        } else if self.stack.is_overgrown() {
            self.flush();
        }
    }

    /// Returns the bci that control runs on to, if any.
    #[inline(always)]
    fn translate_instruction(
        &mut self,
        class: &ClassFile<'_>,
        bytecode: &[u8],
        bci: usize,
    ) -> Result<Option<usize>, CompileError> {
        use Instruction::*;
        let (instruction, next) = decode(bytecode, bci)?;
        match instruction {
            Nop => {}
            NullConst => self.push(Value::constant(Kind::Reference, 0)),
            IntConst(value) => self.push(Value::int(value)),
            LongConst(value) => self.push(Value::constant(Kind::Long, value)),
            FloatConst(value) => self.push(Value::float(value)),
            DoubleConst(value) => self.push(Value::double(value)),
            LoadConstant(index) => self.load_constant(class, index),
            Load { kind, local } => self.load_local(kind, local),
            Store { kind, local } => self.store_local(kind, local),
            Increment { local, delta } => self.increment_local(local, delta),
            ArrayLoad(kind) => self.array_load(kind),
            ArrayStore(kind) => self.array_store(kind),
            ArrayLength => self.array_length(),
            Stack(op) => self.shuffle(op),
            Arithmetic { op, kind } => self.arithmetic(op, kind),
            Negate(kind) => self.negate(kind),
            Convert { from, to } => self.convert(from, to),
            Compare { kind, nan } => match self.fusable_branch(bytecode, next, kind) {
                Some((If { condition, operands: Operands::IntAndZero, target }, after)) => {
                    self.bci = next as u16;
                    self.compare_and_branch(kind, nan, condition, target);
                    return Ok(Some(after));
                }
                _ => self.compare(kind, nan),
            },
            If { condition, operands, target } => self.conditional_branch(condition, operands, target),
            Goto(target) => self.goto(target),
            Switch(switch) => self.switch(&switch),
            Jsr(target) => self.call_subroutine(target, next),
            Ret(local) => self.return_from_subroutine(local),
            Return(kind) => self.method_return(kind),
            GetStatic(index) => self.get_static(class, index),
            PutStatic(index) => self.put_static(class, index),
            GetField(index) => self.get_field(class, index),
            PutField(index) => self.put_field(class, index),
            Invoke { kind, index } => self.invoke(class, kind, index),
            New(index) => self.new_instance(index),
            NewArray(element) => self.new_array(element, bytecode[bci + 1].into()),
            NewReferenceArray(index) => self.new_array(Kind::Reference, index),
            NewMultiArray { index, dimensions } => self.new_multi_array(index, dimensions),
            Throw => self.throw(),
            CheckCast(index) => self.check_cast(index),
            InstanceOf(index) => self.instance_of(index),
            MonitorEnter => self.monitor_enter(),
            MonitorExit => self.monitor_exit(),
        }
        Ok(instruction.falls_through().then_some(next))
    }

    /// The branch at `bci`, if one comparison of `kind` and one jump can stand for it and the bytecode before it.
    fn fusable_branch<'a>(&self, bytecode: &'a [u8], bci: usize, kind: Kind) -> Option<(Instruction<'a>, usize)> {
        // Equality of floats takes a second jump, for NaN.
        let first = if kind == Kind::Long { opcodes::IFEQ } else { opcodes::IFLT };
        let fusable = (first..=opcodes::IFLE).contains(bytecode.get(bci)?) && !self.blocks.starts_at(bci);
        if fusable && !self.resumable { decode(bytecode, bci).ok() } else { None }
    }
}
