//! The operations. `[..]` lists the operands; a source may be a register, memory or an immediate unless noted.

use dewar_classfile::{Kind, NanResult};
use dewar_host::RoutineId;
use dewar_host::abi::{Helper, Leaf};
use dewar_x64::{
    AluOp, BitCountOp, BitwiseOp, Cond, FloatOp, Gpr, Precision, Predicate, Rounding, ShiftOp, Size, UnaryOp,
};

use super::RegisterSet;
use crate::ir::{KernelId, SwitchId};

/// A test of the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Flags(Cond),
    /// Equal, and not unordered.
    FloatEqual,
    FloatNotEqual,
}

impl Condition {
    pub fn negate(self) -> Condition {
        match self {
            Condition::Flags(cond) => Condition::Flags(cond.negate()),
            Condition::FloatEqual => Condition::FloatNotEqual,
            Condition::FloatNotEqual => Condition::FloatEqual,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `[results..]`: no code. Names what is in registers when the method or a handler is entered.
    Receive,
    /// `[dst, src]`, extended as the kind says. From a register it narrows or copies.
    Load(Kind),
    /// `[memory, src]`
    Store(Kind),
    /// `[dst, src]`: 32 bits to 64.
    SignExtend,
    /// `[dst, memory]`
    Lea(Size),

    /// `[dst, a, b]`. May become a `lea`, and so sets no flags.
    Add(Size),
    /// `[dst, a, b]`
    Alu(AluOp, Size),
    /// `[memory, src]`
    Update(AluOp, Size),
    /// `[dst, a, b]`
    Mul(Size),
    /// `[dst, a]`
    Unary(UnaryOp, Size),
    /// `[dst, a, count]`, the count being an immediate or `cl`.
    Shift(ShiftOp, Size),
    /// `[dst, a, count]`, with BMI2. A rotation's count is an immediate, and any other's a register.
    ShiftX(ShiftOp, Size),
    /// `[dst, inverted, b]`, with BMI1.
    AndNot(Size),
    /// `[rax or rdx, rax, b]`: one-operand multiplication or division. A signed divisor is not -1.
    Wide(UnaryOp, Size),
    /// `[rax or rdx, rax, divisor]`, for any divisor but 0.
    Divide(Size),
    /// `[dst, a]`
    Abs(Size),
    /// `[dst, a, b]`
    Extreme(Extreme, Size),
    /// `[dst, a]`
    BitCount(BitCountOp, Size),
    /// `[dst, a]`
    ReverseBytes(Size),

    /// `[dst, a, b]`
    Float(FloatOp, Precision),
    /// `[dst, a]`: a square root, or a change of precision.
    FloatUnary(FloatOp, Precision),
    /// `[dst, a, b]`, all in registers.
    Bitwise(BitwiseOp),
    /// `[dst, temp, a, b]`, all in registers, with Java's NaN and zeros.
    FloatExtreme(Extreme, Precision),
    /// `[dst, a, b, addend]`
    Fma(Precision),
    /// `[dst, a]`
    Round(Rounding, Precision),
    /// `[dst, a]`
    IntegerToFloat(Precision, Size),
    /// `[dst, a]`
    FloatToInteger(Size, Precision),
    /// `[dst, a]`, from one class of register to the other.
    Bitcast(Size),
    /// `[dst, a, b]`: -1, 0 or 1.
    FloatOrdering(NanResult, Precision),
    /// `[dst, a, b, if true, if false]`, all in registers, with no branch.
    FloatSelect(Predicate, Precision),

    /// `[a, b]`: this and the next four set the flags.
    Compare(Size),
    Test(Size),
    FloatCompare(Precision),
    /// `[r10, r11, temp?]`: sets the zero flag for a subtype. With no temp, `r11` is known not to be in displays.
    SharedSubtype,
    /// `[class, wanted, temp, temp]`: the same, inline.
    Subtype,
    /// `[dst]`: 1 or 0.
    Set(Cond),
    /// `[dst, if true, if false]`
    Select(Condition, Size),
    /// `[dst, temp]`: -1, 0 or 1.
    SignedOrdering,
    /// `[dst]`: -1, 0 or 1.
    UnsignedOrdering,
    /// Traps unless the condition holds.
    Guard(Condition),

    /// `[rax, memory, rax, new]`: sets the zero flag if it stored.
    CompareExchange(Size),
    /// `[dst, memory, src]`
    Exchange(Size),
    /// `[dst, memory, src]`
    FetchAdd(Size),
    Fence,
    Pause,
    /// `[temp, temp, results.., vectors as temps.., arguments..]`
    Kernel(KernelId),
    /// `[value]`: no code.
    KeepAlive,
    /// `[scratch, reference, temp?]`
    MarkObjectCard,
    /// `[scratch, memory, temp?, value?]`
    MarkCellCard,
    /// `[reference or its cell]`: shows it to a concurrent marker.
    Log,

    /// `[dst, temp, class]`
    New {
        bytes: u32,
    },
    /// `[dst, temp, class, length]`
    NewArray(Kind),
    /// `[object, temp, temp]`
    Lock,
    /// `[object, temp, temp]`
    Unlock,
    /// `[temp?]`
    Poll,
    /// The part of a poll that uninterruptible code keeps.
    CheckStack,
    /// `[method, arguments.., result?]`
    Call {
        dispatch: bool,
    },
    /// `[result, words..]`
    CallHelper(Helper),
    /// `[rax, outgoing words..]`: a helper that keeps no register.
    CallRuntime(Helper),
    /// `[arguments.., result?]`
    CallLeaf(Leaf),
    CallRoutine(RoutineId),

    Jump,
    /// To successor 0 if the condition holds, and else to successor 1.
    Branch(Condition),
    /// `[key, temp, temp]`
    Switch(SwitchId),
    /// To successor 0. Successor 1 is the handler of the block's last call.
    Fork,
    /// `[value?]`
    Return,
    /// `[rax]`
    Unwind,
    Deoptimize,
    Unreachable,
}

impl Op {
    /// The registers that it destroys, besides its results and temps.
    pub fn clobbers(self) -> RegisterSet {
        match self {
            Op::Call { .. } | Op::CallRuntime(_) => RegisterSet::ALL,
            Op::CallLeaf(_) | Op::CallRoutine(_) => RegisterSet::C_VOLATILE,
            Op::Wide(..) | Op::Divide(_) => RegisterSet::of(&[Gpr::Rax, Gpr::Rdx]),
            Op::Lock | Op::Unlock => RegisterSet::of(&[Gpr::Rax]),
            Op::SharedSubtype => RegisterSet::of(&[Gpr::R10]),
            _ => RegisterSet::EMPTY,
        }
    }

    /// Whether it destroys most registers.
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call { .. } | Op::CallRuntime(_) | Op::CallLeaf(_) | Op::CallRoutine(_))
    }

    pub fn reads_flags(self) -> bool {
        use Op::*;
        matches!(self, Set(_) | Select(..) | SignedOrdering | UnsignedOrdering | Guard(_) | Branch(_))
    }

    /// Whether its two sources may change places.
    pub fn is_commutative(self) -> bool {
        use Op::*;
        match self {
            Alu(op, _) => op != AluOp::Sub,
            Float(op, _) => matches!(op, FloatOp::Add | FloatOp::Mul),
            _ => matches!(self, Add(_) | Mul(_) | Bitwise(_) | Extreme(..)),
        }
    }

    /// Whether it reaches its memory operand before it writes anything, so that a fault there can be a null check.
    pub fn accesses_first(self, has_avx: bool) -> bool {
        use Op::*;
        self.is_commutative()
            || has_avx && matches!(self, Float(..))
            || matches!(self, Load(_) | Store(_) | SignExtend | Update(..) | Compare(_) | Test(_) | FloatCompare(_))
    }

    /// Whether it only computes a result, apart from reading a memory operand.
    pub fn is_pure(self) -> bool {
        use Op::*;
        self.is_commutative() || matches!(self, Load(_) | SignExtend | Lea(_) | Unary(..) | Shift(..) | ShiftX(..))
    }
}
