//! What each bytecode does to the flow.

use dewar_classfile::{ArithmeticOp, Constant, Instruction, Kind, NanResult, StackOp};
use dewar_host::abi::{Helper, Leaf};
use dewar_host::{ClassId, TrapReason};

use super::flow::BAD_FRAME;
use super::{Builder, Step};
use crate::fold::Emit;
use crate::ir::{Cond, Op, Ordering3, Type, Value};

impl Builder<'_> {
    pub(super) fn execute(&mut self, instruction: Instruction) -> Step<()> {
        use Instruction::*;
        let value = match instruction {
            Nop => return Ok(()),
            NullConst => self.graph.null(),
            IntConst(value) => self.graph.int(value),
            LongConst(value) => self.graph.long(value),
            FloatConst(value) => self.graph.constant(Type::Float, value.to_bits().into()),
            DoubleConst(value) => self.graph.constant(Type::Double, value.to_bits() as i64),
            LoadConstant(index) => self.load_constant(index)?,
            Load { local, .. } => self.flow.local(local.into())?,
            Store { kind, local } => {
                let value = self.flow.pop(kind)?;
                return self.flow.set(local.into(), kind, value);
            }
            Increment { local, delta } => {
                let sum = self.with_int(Op::Add, self.flow.local(local.into())?, delta.into());
                return self.flow.set(local.into(), Kind::Int, sum);
            }
            Stack(op) => return self.shuffle(op),

            Arithmetic { op, kind } => self.arithmetic(op, kind)?,
            Negate(kind) => self.unary(Op::Neg, kind, kind)?,
            Convert { from, to } if to.on_stack() != to => self.unary(Op::Narrow(to), from, to)?,
            Convert { from, to } => self.unary(Op::Convert, from, to)?,
            Compare { kind, nan } => {
                let ordering = match nan {
                    _ if kind == Kind::Long => Ordering3::Signed,
                    NanResult::Less => Ordering3::NanLess,
                    NanResult::Greater => Ordering3::NanGreater,
                };
                let (b, a) = (self.flow.pop(kind)?, self.flow.pop(kind)?);
                self.emit(Op::Compare(ordering), Type::Int, &[a, b])
            }

            If { condition, operands, target } => return self.branch(condition, operands, target as u16),
            Goto(target) => return self.go_to(target as u16),
            Jsr(target) => {
                let address = self.graph.int(self.scope.next_bci.into());
                self.flow.push(Kind::Int, address)?;
                return self.go_to(target as u16);
            }
            Ret(local) => return self.return_from_subroutine(local),
            Switch(switch) => return self.switch(&switch),
            Return(kind) => return self.leave_method(kind),
            Invoke { kind, index } => return self.invoke(kind, index),
            Throw => return self.pop_non_null().and_then(|exception| self.throw(exception)),

            GetStatic(_) | GetField(_) => return self.get_field(matches!(instruction, GetStatic(_))),
            PutStatic(_) | PutField(_) => return self.put_field(matches!(instruction, PutStatic(_))),
            ArrayLoad(kind) => return self.array_load(kind),
            ArrayStore(kind) => return self.array_store(kind),
            ArrayLength => self.pop_non_null().map(|array| self.length_of(array))?,
            New(index) => return self.class_constant(index).and_then(|class| self.new_object(class)),
            NewArray(kind) => {
                let length = self.flow.pop(Kind::Int)?;
                self.new_array_of(self.host.primitive_array(kind), length)?
            }
            NewReferenceArray(index) => {
                let (component, length) = (self.class_constant(index)?, self.flow.pop(Kind::Int)?);
                self.new_array_of(self.host.array_of(component), length)?
            }
            NewMultiArray { index, dimensions } => {
                self.class_constant(index).and_then(|class| self.new_multi_array(class, dimensions))?
            }

            CheckCast(index) => {
                let object = self.flow.pop(Kind::Reference)?;
                match self.host.resolved_class(self.scope.method, index) {
                    Some(class) => self.check_cast(object, class).map(|()| object)?,
                    None => self.only_null(object).map(|()| self.graph.null())?,
                }
            }
            InstanceOf(index) => {
                let object = self.flow.pop(Kind::Reference)?;
                let Some(class) = self.host.resolved_class(self.scope.method, index) else {
                    self.only_null(object)?;
                    return self.flow.push(Kind::Int, self.graph.int(0));
                };
                let record = self.record(class);
                let paths = self.instance_of(object, record, &self.type_profile(object).unwrap_or_default())?;
                return self.finish_paths(paths, Kind::Int);
            }
            MonitorEnter => return self.pop_non_null().map(|object| self.lock(object, self.scope.next_bci)),
            MonitorExit => return self.flow.pop(Kind::Reference).and_then(|object| self.monitor_exit(object)),
        };
        self.flow.push(self.graph[value].ty.kind(), value)
    }

    fn pop_non_null(&mut self) -> Step<Value> {
        let object = self.flow.pop(Kind::Reference)?;
        self.null_check(object).map(|()| object)
    }

    fn class_constant(&mut self, index: u16) -> Step<ClassId> {
        self.resolved(self.host.resolved_class(self.scope.method, index))
    }

    fn load_constant(&mut self, index: u16) -> Step<Value> {
        let constant = match self.scope.info.class_file.constant(index) {
            Constant::Integer(value) => dewar_host::Value::Int(value),
            Constant::Long(value) => dewar_host::Value::Long(value),
            Constant::Float(value) => dewar_host::Value::Float(value.to_bits()),
            Constant::Double(value) => dewar_host::Value::Double(value.to_bits()),
            _ => self.resolved(self.host.resolved_constant(self.scope.method, index))?,
        };
        Ok(self.constant(constant))
    }

    fn shuffle(&mut self, op: StackOp) -> Step<()> {
        let (count, pushed) = op.effect();
        let bottom = self.flow.top.checked_sub(count).ok_or(BAD_FRAME)?;
        let popped = smallvec::SmallVec::<[_; 4]>::from_slice(&self.flow.slots[bottom..self.flow.top]);
        self.flow.top = bottom + pushed.len();
        let slots = self.flow.slots.get_mut(bottom..self.flow.top).ok_or(BAD_FRAME)?;
        slots.iter_mut().zip(pushed).for_each(|(slot, &from)| *slot = popped[usize::from(from)]);
        Ok(())
    }

    fn unary(&mut self, op: Op, from: Kind, to: Kind) -> Step<Value> {
        let value = self.flow.pop(from)?;
        Ok(self.emit(op, Type::of(to), &[value]))
    }

    fn arithmetic(&mut self, op: ArithmeticOp, kind: Kind) -> Step<Value> {
        let b = self.flow.pop(if op.is_shift() { Kind::Int } else { kind })?;
        let a = self.flow.pop(kind)?;
        let op = match op {
            // A float's remainder takes a call, unless it folds.
            ArithmeticOp::Rem if kind.is_float() && self.graph.as_const(a).and(self.graph.as_const(b)).is_none() => {
                let leaf = if kind == Kind::Float { Leaf::FloatRemainder } else { Leaf::DoubleRemainder };
                return Ok(self.append(Op::CallLeaf(leaf), Type::of(kind), &[a, b]));
            }
            ArithmeticOp::Add => Op::Add,
            ArithmeticOp::Sub => Op::Sub,
            ArithmeticOp::Mul => Op::Mul,
            ArithmeticOp::Div => Op::Div,
            ArithmeticOp::Rem => Op::Rem,
            ArithmeticOp::Shl => Op::Shl,
            ArithmeticOp::Shr => Op::Shr,
            ArithmeticOp::Ushr => Op::Ushr,
            ArithmeticOp::And => Op::And,
            ArithmeticOp::Or => Op::Or,
            ArithmeticOp::Xor => Op::Xor,
        };
        if matches!(op, Op::Div | Op::Rem) && !kind.is_float() {
            let test = self.zero_test(Cond::Ne, b);
            self.check(test, TrapReason::DivisionByZero, Helper::ThrowDivisionByZero, &[])?;
        }
        Ok(self.binary(op, a, b))
    }
}
