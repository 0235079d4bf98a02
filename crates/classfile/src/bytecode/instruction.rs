//! Decoded instructions.

use crate::Kind;

/// An instruction with `wide`, short forms and type variants folded away.
///
/// Branch targets are absolute and lie within the method. A bare `u16` is a constant pool index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    NullConst,
    IntConst(i32),
    LongConst(i64),
    FloatConst(f32),
    DoubleConst(f64),
    /// `ldc`, `ldc_w` and `ldc2_w`.
    LoadConstant(u16),
    Load {
        kind: Kind,
        local: u16,
    },
    /// With [`Kind::Reference`], this also stores return addresses.
    Store {
        kind: Kind,
        local: u16,
    },
    Increment {
        local: u16,
        delta: i16,
    },
    /// [`Kind::Byte`] also reads `boolean` arrays.
    ArrayLoad(Kind),
    /// [`Kind::Byte`] also writes `boolean` arrays.
    ArrayStore(Kind),
    Stack(StackOp),
    /// Takes two values of `kind`, except that a shift's count is an `int`.
    Arithmetic {
        op: ArithmeticOp,
        kind: Kind,
    },
    Negate(Kind),
    /// `to` is `Byte`, `Char` or `Short` for `i2b`, `i2c` and `i2s`.
    Convert {
        from: Kind,
        to: Kind,
    },
    /// Gives -1, 0 or 1. `nan` means nothing for `long`.
    Compare {
        kind: Kind,
        nan: NanResult,
    },
    If {
        condition: Condition,
        operands: Operands,
        target: usize,
    },
    Goto(usize),
    Jsr(usize),
    /// Returns to the address in this local variable.
    Ret(u16),
    Switch(Switch<'a>),
    /// [`Kind::Void`] for `return`.
    Return(Kind),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke {
        kind: InvokeKind,
        index: u16,
    },
    New(u16),
    /// `newarray`, with its primitive element kind.
    NewArray(Kind),
    /// `anewarray`, with its component class.
    NewReferenceArray(u16),
    /// `multianewarray`; `index` names the array class.
    NewMultiArray {
        index: u16,
        dimensions: u8,
    },
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

impl Instruction<'_> {
    /// Whether the next instruction can run straight after this one. After `jsr` it runs only by way of `ret`.
    #[inline]
    pub fn falls_through(&self) -> bool {
        !matches!(self, Self::Goto(_) | Self::Jsr(_) | Self::Ret(_) | Self::Switch(_) | Self::Return(_) | Self::Throw)
    }
}

/// The instructions that rearrange stack slots whatever their types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackOp {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl StackOp {
    /// How many slots are popped, and which of them are pushed back in order; slot 0 is the deepest one popped.
    #[inline]
    pub const fn effect(self) -> (usize, &'static [u8]) {
        match self {
            StackOp::Pop => (1, &[]),
            StackOp::Pop2 => (2, &[]),
            StackOp::Dup => (1, &[0, 0]),
            StackOp::DupX1 => (2, &[1, 0, 1]),
            StackOp::DupX2 => (3, &[2, 0, 1, 2]),
            StackOp::Dup2 => (2, &[0, 1, 0, 1]),
            StackOp::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            StackOp::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            StackOp::Swap => (2, &[1, 0]),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArithmeticOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

impl ArithmeticOp {
    #[inline]
    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::Ushr)
    }
}

/// What a floating-point comparison gives when an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NanResult {
    Less = -1,
    Greater = 1,
}

/// A signed comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

impl Condition {
    /// The condition that holds exactly when this one does not.
    #[inline]
    pub const fn negated(self) -> Self {
        [Self::Ne, Self::Eq, Self::Ge, Self::Lt, Self::Le, Self::Gt][self as usize]
    }

    /// The same test with its operands exchanged.
    #[inline]
    pub const fn swapped(self) -> Self {
        [Self::Eq, Self::Ne, Self::Gt, Self::Le, Self::Lt, Self::Ge][self as usize]
    }
}

/// What a conditional branch compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operands {
    /// One `int` with zero.
    IntAndZero,
    Ints,
    /// One reference with `null`.
    ReferenceAndNull,
    References,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

impl InvokeKind {
    #[inline]
    pub const fn has_receiver(self) -> bool {
        !matches!(self, Self::Static | Self::Dynamic)
    }
}

/// A `tableswitch` or `lookupswitch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    /// Offsets for a table; alternating keys and offsets for a lookup.
    pub(super) words: &'a [[u8; 4]],
    pub(super) bci: u32,
    pub(super) default: u32,
    pub(super) low: Option<i32>,
}

impl<'a> Switch<'a> {
    #[inline]
    pub fn default(&self) -> usize {
        self.default as usize
    }

    /// A `tableswitch`'s first key, from which the others count up; `None` for a `lookupswitch`.
    #[inline]
    pub fn low(&self) -> Option<i32> {
        self.low
    }

    /// Each key with its target. In verified code the keys ascend.
    #[inline]
    pub fn cases(&self) -> impl ExactSizeIterator<Item = (i32, usize)> + DoubleEndedIterator + Clone + use<'a> {
        let Switch { words, bci, low, .. } = *self;
        words.chunks_exact(if low.is_some() { 1 } else { 2 }).enumerate().map(move |(position, case)| {
            let key = low.map_or(i32::from_be_bytes(case[0]), |low| low.wrapping_add(position as i32));
            (key, bci.wrapping_add(u32::from_be_bytes(case[case.len() - 1])) as usize)
        })
    }

    /// The cases' targets, then the default.
    pub fn targets(&self) -> impl Iterator<Item = usize> + Clone + use<'a> {
        self.cases().map(|(_, target)| target).chain([self.default()])
    }
}
