//! The virtual operand stack.
//!
//! Invariants:
//! - A register belongs to one value. A value that names a stack home lies at or above that home's own value.
//! - A stack slot's rooted home is zero, unless it holds the slot's value or is listed as stale.
//! - An `int` in a register is zero-extended, except in `rax`, where a callee may have left anything above it.

use dewar_classfile::{Kind, StackOp};
use dewar_x64::{AluOp, Gpr, Mem, Size, Xmm};

use crate::Compiler;

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// The value's bits, sign-extended.
    Constant(i64),
    /// The home of a local or of a position on the operand stack.
    Slot(u32),
    Gpr(Gpr),
    Xmm(Xmm),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    pub place: Place,
    /// `Void` for the second slot of a `long` or `double`.
    pub kind: Kind,
    pub non_null: bool,
    /// Above zero only for a new array, not of booleans, that has this many elements. Initializers need no checks.
    pub known_length: u32,
}

impl Value {
    const SECOND_HALF: Value = Value::constant(Kind::Void, 0);

    pub const fn new(kind: Kind, place: Place) -> Value {
        Value { place, kind, non_null: false, known_length: 0 }
    }

    pub const fn constant(kind: Kind, bits: i64) -> Value {
        Value::new(kind, Place::Constant(bits))
    }

    pub const fn int(value: i32) -> Value {
        Value::constant(Kind::Int, value as i64)
    }

    pub const fn float(value: f32) -> Value {
        Value::constant(Kind::Float, value.to_bits() as i32 as i64)
    }

    pub const fn double(value: f64) -> Value {
        Value::constant(Kind::Double, value.to_bits() as i64)
    }

    pub const fn in_gpr(kind: Kind, register: Gpr) -> Value {
        Value::new(kind, Place::Gpr(register))
    }

    pub const fn in_xmm(kind: Kind, register: Xmm) -> Value {
        Value::new(kind, Place::Xmm(register))
    }

    /// The value, if an instruction can hold it.
    #[inline]
    pub fn immediate(self) -> Option<i32> {
        match self.place {
            Place::Constant(bits) => i32::try_from(bits).ok(),
            _ => None,
        }
    }

    #[inline]
    pub fn size(self) -> Size {
        size_of_kind(self.kind)
    }
}

#[inline]
pub(crate) fn size_of_kind(kind: Kind) -> Size {
    if kind.slots() == 2 { Size::Qword } else { Size::Dword }
}

#[derive(Default)]
pub(crate) struct OperandStack {
    /// One for each slot.
    pub values: Vec<Value>,
    /// The values below this position are in their own homes.
    pub settled: usize,
    /// Slots whose rooted homes still hold a dropped reference. They are zeroed before the next call or jump.
    pub stale: Vec<u32>,
}

impl OperandStack {
    pub fn reset(&mut self) {
        self.values.clear();
        self.settled = 0;
        self.stale.clear();
    }

    /// Fills an empty stack with values in their homes.
    pub fn resume(&mut self, kinds: &[Kind], first_slot: u32) {
        self.values.extend(kinds.iter().zip(first_slot..).map(|(&kind, slot)| match kind {
            Kind::Void => Value::SECOND_HALF,
            _ => Value::new(kind, Place::Slot(slot)),
        }));
        self.settled = kinds.len();
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.values.len()
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.values.iter().map(|value| value.kind)
    }

    /// Whether to flush, so that searching the unsettled values stays cheap.
    #[inline]
    pub fn is_overgrown(&self) -> bool {
        self.values.len() > self.settled + 32
    }

    /// The value in the top slot.
    #[inline]
    pub fn top(&self) -> Value {
        self.values.last().copied().unwrap_or(Value::SECOND_HALF)
    }
}

impl Compiler {
    #[inline]
    pub(crate) fn home(&self, kind: Kind, slot: u32) -> Mem {
        let offset = match kind {
            Kind::Reference => self.frame.rooted(slot),
            Kind::Long | Kind::Double => self.frame.wide(slot),
            _ => self.frame.narrow(slot),
        };
        Mem::base(Gpr::Rbp, offset)
    }

    #[inline]
    pub(crate) fn slot_of(&self, position: usize) -> u32 {
        u32::from(self.frame.locals) + position as u32
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, value: Value) {
        self.push_slot(value);
        if value.kind.slots() == 2 {
            self.push_slot(Value::SECOND_HALF);
        }
    }

    #[inline(always)]
    fn push_slot(&mut self, value: Value) {
        self.registers.hold(value.place);
        self.stack.values.push(value);
        if self.stack.depth() > self.frame.stack.into() {
            self.fail("the operand stack overflows");
        }
    }

    /// Pops a value. Its register stays reserved, and its home intact, until the next bytecode or flush.
    #[inline(always)]
    pub(crate) fn pop(&mut self, kind: Kind) -> Value {
        if kind.slots() == 2 {
            self.pop_slot();
        }
        let value = self.pop_slot();
        if value.kind == kind {
            return value;
        }
        self.fail("an operand of the wrong kind");
        Value::constant(kind, 0)
    }

    #[inline(always)]
    pub(crate) fn pop_slot(&mut self) -> Value {
        let Some(value) = self.stack.values.pop() else {
            self.fail("the operand stack underflows");
            return Value::SECOND_HALF;
        };
        let position = self.stack.depth();
        self.stack.settled = self.stack.settled.min(position);
        self.registers.release(value.place);
        if value.kind == Kind::Reference && value.place == Place::Slot(self.slot_of(position)) {
            self.stack.stale.push(self.slot_of(position));
        }
        value
    }

    /// Pops a value that is used after a flush, which may zero its home.
    #[inline]
    pub(crate) fn pop_to_keep(&mut self, kind: Kind) -> Value {
        let value = self.pop(kind);
        if kind == Kind::Reference { self.out_of_stack_home(value) } else { value }
    }

    #[inline]
    fn out_of_stack_home(&mut self, value: Value) -> Value {
        match value.place {
            Place::Slot(slot) if slot >= self.frame.locals.into() => self.copy_to_register(value),
            _ => value,
        }
    }

    /// Moves the value at `position` to its home.
    pub(crate) fn spill(&mut self, position: usize) {
        let (value, slot) = (self.stack.values[position], self.slot_of(position));
        if value.kind == Kind::Void || value.place == Place::Slot(slot) {
            return;
        }
        self.store(self.home(value.kind, slot), value.size(), value);
        self.registers.free(value.place);
        self.stack.values[position].place = Place::Slot(slot);
        if value.kind == Kind::Reference {
            self.stack.stale.retain(|&stale| stale != slot);
        }
    }

    #[inline]
    pub(crate) fn spill_where(&mut self, wanted: impl Fn(Value) -> bool) {
        for position in self.stack.settled..self.stack.depth() {
            if wanted(self.stack.values[position]) {
                self.spill(position);
            }
        }
    }

    /// For a call, which destroys every register but cannot change a local.
    #[inline]
    pub(crate) fn spill_registers(&mut self) {
        if self.registers.any_held() {
            self.spill_where(|value| matches!(value.place, Place::Gpr(_) | Place::Xmm(_)));
        }
    }

    /// For a helper or routine that may collect.
    pub(crate) fn spill_references(&mut self) {
        self.spill_where(|value| value.kind == Kind::Reference && matches!(value.place, Place::Gpr(_)));
    }

    /// Brings the frame to the state that a block starts with. Changes the flags.
    #[inline]
    pub(crate) fn flush(&mut self) {
        self.spill_where(|_| true);
        self.stack.settled = self.stack.depth();
        self.zero_stale_homes();
        self.load_linkage();
    }

    #[inline]
    pub(crate) fn zero_stale_homes(&mut self) {
        while let Some(slot) = self.stack.stale.pop() {
            self.zero_rooted_home(slot);
        }
    }

    pub(crate) fn zero_rooted_home(&mut self, slot: u32) {
        // Three bytes shorter than a `mov`.
        self.asm.alu_imm(AluOp::And, Size::Dword, self.home(Kind::Reference, slot), 0);
    }

    pub(crate) fn shuffle(&mut self, op: StackOp) {
        let (count, order) = op.effect();
        let first = self.stack.depth().wrapping_sub(count);
        if self.stack.values.get(first).is_none_or(|value| value.kind == Kind::Void) {
            return self.fail("a stack operation on missing or split values");
        }
        if matches!(op, StackOp::Dup | StackOp::Dup2) {
            return (first..first + count).for_each(|position| self.duplicate(position));
        }
        let mut popped = [Value::SECOND_HALF; 4];
        for value in popped[..count].iter_mut().rev() {
            *value = self.pop_slot();
        }
        if !order.is_empty() {
            popped[..count].iter_mut().for_each(|value| *value = self.out_of_stack_home(*value));
        }
        // Every copy is made before any push, since a pushed value may be spilled and lose its register.
        let mut pushed = [Value::SECOND_HALF; 6];
        for (position, &source) in order.iter().enumerate() {
            let value = popped[usize::from(source)];
            pushed[position] = if order[..position].contains(&source) { self.copy(value) } else { value };
        }
        pushed[..order.len()].iter().for_each(|&value| self.push_slot(value));
    }

    fn duplicate(&mut self, position: usize) {
        let value = self.stack.values[position];
        // A new object is about to meet its constructor or its elements, and must survive their calls.
        if value.non_null && matches!(value.place, Place::Gpr(_)) {
            self.spill(position);
        }
        let value = self.stack.values[position];
        self.registers.reserve(value.place);
        let copy = self.copy(value);
        self.push_slot(copy);
    }

    fn copy(&mut self, value: Value) -> Value {
        if matches!(value.place, Place::Gpr(_) | Place::Xmm(_)) { self.copy_to_register(value) } else { value }
    }
}
