//! The operations, and the one table of their effects.

use dewar_classfile::Kind;
use dewar_host::abi::{Helper, Leaf};
use dewar_host::{ClassId, FieldId, ObjectId, RoutineId, Stored, Symbol, TrapReason};

use super::{KernelId, SwitchId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int,
    Long,
    Float,
    Double,
    /// A 32-bit reference, or null.
    Ref,
    /// The 64-bit address of an object's start, or 0. Stack maps track it; frame states and phis never hold one.
    Address,
    /// The 32-bit number or address of something that never moves: a class record, a method record or a static field.
    Record,
}

impl Type {
    pub fn of(kind: Kind) -> Type {
        match kind {
            Kind::Void => Type::Void,
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::Reference => Type::Ref,
            _ => Type::Int,
        }
    }

    /// The kind with the same size and register class.
    pub fn kind(self) -> Kind {
        match self {
            Type::Void => Kind::Void,
            Type::Int | Type::Record => Kind::Int,
            Type::Long | Type::Address => Kind::Long,
            Type::Float => Kind::Float,
            Type::Double => Kind::Double,
            Type::Ref => Kind::Reference,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::Float | Type::Double)
    }

    /// Whether it takes 64 bits.
    pub fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double | Type::Address)
    }
}

/// A test on two values `a` and `b` of one type. Each is next to its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    /// Any type. Floats compare as in Java: NaN equals nothing.
    Eq,
    Ne,
    /// This and the next three: signed integers.
    Lt,
    Ge,
    Gt,
    Le,
    /// This and the next three: unsigned integers. A range check is `Below index, length`.
    Below,
    AboveEq,
    Above,
    BelowEq,
    /// Floats: false for NaN, so that the negation is true for NaN.
    FloatLt,
    NotFloatLt,
    FloatLe,
    NotFloatLe,
    /// Class records: `a` is `b` or a subtype of it. `b` is often a constant, whose check offset the host knows.
    Subtype,
    NotSubtype,
    /// This and the rest: whether the signed result of `a + b`, `a - b` or `a * b` fits its type.
    AddFits,
    AddOverflows,
    SubFits,
    SubOverflows,
    MulFits,
    MulOverflows,
}

impl Cond {
    pub fn negated(self) -> Cond {
        use Cond::*;
        #[rustfmt::skip]
        const ALL: [Cond; 22] = [
            Eq, Ne, Lt, Ge, Gt, Le, Below, AboveEq, Above, BelowEq, FloatLt, NotFloatLt, FloatLe, NotFloatLe,
            Subtype, NotSubtype, AddFits, AddOverflows, SubFits, SubOverflows, MulFits, MulOverflows,
        ];
        ALL[self as usize ^ 1]
    }

    /// Whether it is `Eq`, `Ne`, or one of the signed and unsigned orders of integers.
    pub fn is_plain_comparison(self) -> bool {
        self as u8 <= Cond::BelowEq as u8
    }

    /// The same test on `b` and `a`, if there is one.
    pub fn swapped(self) -> Option<Cond> {
        use Cond::*;
        Some(match self {
            Eq | Ne | AddFits | AddOverflows | MulFits | MulOverflows => self,
            Lt => Gt,
            Gt => Lt,
            Le => Ge,
            Ge => Le,
            Below => Above,
            Above => Below,
            BelowEq => AboveEq,
            AboveEq => BelowEq,
            _ => return None,
        })
    }
}

/// How [`Op::Compare`] orders its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering3 {
    Signed,
    Unsigned,
    /// Floats; NaN gives -1.
    NanLess,
    /// Floats; NaN gives 1.
    NanGreater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    Floor,
    Ceiling,
}

/// A class of memory. Different classes never overlap, except as [`Alias::Raw`] and [`Alias::Any`] say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alias {
    /// An instance or static field.
    Field(FieldId),
    /// Array elements. `boolean` arrays count as [`Kind::Byte`].
    Element(Kind),
    /// A word of the thread record.
    Thread,
    /// Bytes outside the heap, or else in an array with elements of this kind, accessed at any width.
    Raw(Option<Kind>),
    /// Memory of unknown class, which overlaps all that can change.
    Any,
    /// An object's class record. Immutable.
    Class,
    /// An array's length. Immutable.
    Length,
    /// Anything else that never changes, such as a vtable entry.
    Immutable,
}

impl Alias {
    /// That of an array's elements of this kind.
    pub fn of_elements(kind: Kind) -> Alias {
        Alias::Element(if kind == Kind::Boolean { Kind::Byte } else { kind })
    }

    pub fn is_immutable(self) -> bool {
        matches!(self, Alias::Class | Alias::Length | Alias::Immutable)
    }

    /// Whether a write to `written` may change this memory.
    pub fn is_changed_by(self, written: Alias) -> bool {
        match (self, written) {
            _ if self.is_immutable() => false,
            (Alias::Any, _) | (_, Alias::Any) | (Alias::Raw(_), Alias::Raw(_)) => true,
            (Alias::Raw(raw), Alias::Element(kind)) | (Alias::Element(kind), Alias::Raw(raw)) => raw == Some(kind),
            _ => self == written,
        }
    }

    /// Whether every access names a whole cell of a known object, with a value of the cell's kind.
    pub fn is_typed(self) -> bool {
        !matches!(self, Alias::Raw(_) | Alias::Any)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Plain,
    /// Happens each time and in its place, but says nothing about other memory. An unused load may be removed.
    Opaque,
    /// An acquiring load or a releasing store: a plain `mov` that ends the reuse of every load.
    Ordered,
    /// Like `Ordered`, and a store is followed by a store-load fence.
    Volatile,
}

/// Which card a reference store dirties afterwards. One with a card also logs what it overwrites, if the host asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Card {
    None,
    /// That of the base.
    Object,
    /// That of the accessed address.
    Cell,
}

/// The memory at `base + (index << scale) + offset`.
///
/// An operation's arguments start with the base, then the index if `indexed`. The base is a `Ref` (standing for its
/// object's address), an `Address`, a `Record` or a `Long`. The index is a `Long`, or an `Int` that is not negative;
/// it may be a constant. Indexed accesses to objects have an [`Op::Decode`] as their base if they are scaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The width, and how a load extends: `Boolean` and `Char` with zeros, `Byte` and `Short` with the sign.
    pub kind: Kind,
    pub alias: Alias,
    pub offset: i32,
    pub indexed: bool,
    pub scale: u8,
    pub order: Order,
    pub card: Card,
    /// Only a load may be of another form than `Direct`.
    pub stored: Stored,
}

impl Access {
    /// A plain access with no index and no card.
    pub fn at(kind: Kind, alias: Alias, offset: i32) -> Access {
        Access {
            kind,
            alias,
            offset,
            indexed: false,
            scale: 0,
            order: Order::Plain,
            card: Card::None,
            stored: Stored::Direct,
        }
    }

    /// How many of the operation's arguments make up the address.
    pub fn address_args(self) -> usize {
        1 + usize::from(self.indexed)
    }
}

/// What an instruction does. `[..]` lists the arguments. Arithmetic is Java's, on the instruction's own type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An `Int` sign-extended, a `Long`, a float's bits zero-extended, or 0 for a null `Ref` or `Record`.
    Const(i64),
    /// A `Ref`, read from its [`Symbol::ObjectCell`].
    Object(ObjectId),
    /// A `Record`.
    Symbol(Symbol),
    /// The address of the thread record, as a `Long`.
    Thread,
    /// The identity of an object whose allocation was removed. Only frame states use it.
    Virtual {
        class: ClassId,
        length: u32,
    },

    /// The entry block starts with one for each argument, in order, used or not. OSR code has one `Long`.
    Parameter(u16),
    Phi,
    /// The exception in flight. It comes first in a landing block.
    Exception,
    /// No code. Stands in [`Pins`](super::Pins) for the branches that lead here.
    Anchor,
    /// No code, and its state need not be kept alive. Comes last before the jump into a loop, with the state in which
    /// a guard moved out of the loop deoptimizes, for [`TrapReason::LoopPredicate`]. Absent once that has failed.
    LoopEntry,

    Add,
    Sub,
    Mul,
    /// An integer divisor is not 0, by an earlier check. `MIN / -1` must wrap.
    Div,
    /// Integers only. `MIN % -1` must give 0.
    Rem,
    UnsignedDiv,
    UnsignedRem,
    /// `Long` only: the high half of the 128-bit product.
    MulHigh,
    UnsignedMulHigh,
    And,
    Or,
    Xor,
    /// This and the next three: `[value, count: Int]`, with the count masked as on x86.
    Shl,
    Shr,
    Ushr,
    RotateLeft,
    Neg,
    /// This and the next two: integers and floats, as in `java.lang.Math`.
    Abs,
    Min,
    Max,
    Sqrt,
    /// `[a, b, c]`: `a * b + c` rounded once. Only with the CPU feature `fma`.
    Fma,
    /// To a whole float. Only with `sse4_1`.
    Round(Rounding),
    /// This and the next two give an `Int` from an `Int` or a `Long`. Only with `popcnt`.
    BitCount,
    /// Only with `lzcnt`.
    LeadingZeros,
    /// Only with `bmi1`.
    TrailingZeros,
    ReverseBytes,
    /// Between any two of `Int`, `Long`, `Float` and `Double`, as `i2l`, `l2i`, `d2i` and the rest.
    Convert,
    /// `Int` to `Long`, unsigned.
    ZeroExtend,
    /// `i2b`, `i2c` or `i2s`.
    Narrow(Kind),
    /// The same bits as another type: `Int` and `Float`, or `Long` and `Double`.
    Bitcast,
    /// `[a, b]`: -1, 0 or 1.
    Compare(Ordering3),
    /// `[a, b, if true, if false]`, of any type but `Address`. Never a subtype test.
    Select(Cond),
    /// `[Ref]` to `Address`; null gives 0.
    Decode,

    /// `[base, index?]`. A `Record` is loaded with [`Kind::Int`].
    Load(Access),
    /// `[base, index?, value]`
    Store(Access),
    /// `[base, index?, expected, new]`: gives the old value. This and the next three are full fences on an `Int`, a
    /// `Long` or a `Ref`.
    CompareAndExchange(Access),
    /// `[base, index?, expected, new]`: gives 1 if it stored, and else 0.
    CompareAndSet(Access),
    /// `[base, index?, new]`: gives the old value.
    Exchange(Access),
    /// `[base, index?, addend]`: gives the old value.
    FetchAdd(Access),
    /// `[base, index?]`: the address as a `Long`, for a leaf call that follows with no safepoint between.
    AddressOf(Access),
    /// Ends the reuse of every load. Only `store_load` takes an instruction.
    Fence {
        store_load: bool,
    },
    /// `[Ref]`: no code, but the object stays reachable up to here.
    KeepAlive,
    /// `pause`
    SpinHint,
    /// `[trips: Long, addresses and scalars..]`: a vector loop. The trips are a positive multiple of its lanes.
    Kernel(KernelId),
    /// No code. One for each of a kernel's outputs follows it, in order.
    KernelResult,

    /// A zeroed instance of an initialized class that has an `instance_size`.
    New(ClassId),
    /// `[array class: Record, length]`: a zeroed array with elements of this kind. The slow path, `Helper::NewArray`,
    /// throws for a negative length.
    NewArray(Kind),
    /// `[Ref]`, not null. The state is the one after the `monitorenter`.
    Lock,
    /// `[Ref]`: releases the innermost held monitor. It never throws, and has no state.
    Unlock,
    /// Calls `Helper::Poll` if `rsp` is below the poll word. The first in the entry block is also the stack check.
    Poll,
    /// `[a, b]`: deoptimizes unless the condition holds. `Guard(Ne, NullCheck) [x, null]` may become a faulting access.
    Guard(Cond, TrapReason),
    /// `[method: Record, arguments..]`: a Java call through the record's `DISPATCH` cell, or else its `ENTRY` cell.
    Call {
        dispatch: bool,
    },
    /// One argument for each word that the helper reads. Has a `Helper` safepoint.
    CallHelper(Helper),
    CallLeaf(Leaf),
    CallRoutine(RoutineId),

    Jump,
    /// `[a, b]`: to successor 0 if the condition holds, and else to successor 1.
    Branch(Cond),
    /// `[Int]`: successor 0 is the default.
    Switch(SwitchId),
    /// Directly follows a call or helper call that [lands](super::Throws::Land). Successor 0 is the normal path.
    /// Successor 1 is the landing block, which has no other predecessor and cannot use the call's result.
    Catch,
    /// `[value?]`
    Return,
    /// `[exception]`, not null: pops the frame and jumps to `Stub::ThrowAtCaller`. No monitor is held.
    Unwind,
    Deoptimize(TrapReason),
    /// Follows a helper that always throws.
    Unreachable,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// Belongs to no block.
        const FLOATING = 1;
        /// Its result follows from its operation and arguments (and, for a load, from the memory that it reads), so a
        /// dominating twin can replace it.
        const NUMBERED = 1 << 1;
        /// Must not move to where it might run when it did not before, unless its pins allow it.
        const PINNED = 1 << 2;
        /// Stays even if its result is unused.
        const REQUIRED = 1 << 3;
        /// Has a frame state.
        const STATE = 1 << 4;
        /// Objects may move here before execution goes on.
        const SAFEPOINT = 1 << 5;
        const TERMINATOR = 1 << 6;
        const COMMUTATIVE = 1 << 7;
    }
}

impl Op {
    pub fn effects(self) -> Effects {
        use Op::*;
        let fixed = Effects::PINNED | Effects::REQUIRED;
        let safepoint = Effects::PINNED | Effects::STATE | Effects::SAFEPOINT;
        match self {
            Const(_) | Object(_) | Symbol(_) | Thread | Virtual { .. } => Effects::FLOATING,
            Add | Mul | MulHigh | UnsignedMulHigh | And | Or | Xor | Min | Max => {
                Effects::NUMBERED | Effects::COMMUTATIVE
            }
            Sub | Shl | Shr | Ushr | RotateLeft | Neg | Abs | Sqrt | Fma | Round(_) | BitCount | LeadingZeros
            | TrailingZeros | ReverseBytes | Convert | ZeroExtend | Narrow(_) | Bitcast | Compare(_) | Select(_)
            | Decode => Effects::NUMBERED,
            Div | Rem | UnsignedDiv | UnsignedRem => Effects::NUMBERED | Effects::PINNED,
            Load(access) => match access.order {
                Order::Plain => Effects::NUMBERED | Effects::PINNED,
                Order::Opaque => Effects::PINNED,
                Order::Ordered | Order::Volatile => fixed,
            },
            CallRoutine(routine) => {
                if routine.is_pure {
                    Effects::PINNED
                } else {
                    fixed
                }
            }
            Phi | Anchor | AddressOf(_) | CallLeaf(Leaf::FloatRemainder | Leaf::DoubleRemainder) => Effects::PINNED,
            Parameter(_)
            | Exception
            | Store(_)
            | CompareAndExchange(_)
            | CompareAndSet(_)
            | Exchange(_)
            | FetchAdd(_)
            | Fence { .. }
            | KeepAlive
            | SpinHint
            | Kernel(_)
            | KernelResult
            | Unlock
            | CallLeaf(_) => fixed,
            LoopEntry => fixed | Effects::STATE,
            Guard(..) => fixed | Effects::STATE | Effects::NUMBERED,
            New(_) => safepoint,
            NewArray(_) | Lock | Poll | Call { .. } | CallHelper(_) => safepoint | Effects::REQUIRED,
            Jump | Branch(_) | Switch(_) | Catch | Return | Unwind | Unreachable => fixed | Effects::TERMINATOR,
            Deoptimize(_) => fixed | Effects::TERMINATOR | Effects::STATE,
        }
    }

    pub fn has(self, effects: Effects) -> bool {
        self.effects().contains(effects)
    }

    /// Whether its result follows from its arguments alone, so that it may run anywhere after them.
    pub fn is_pure(self) -> bool {
        self.effects() & (Effects::NUMBERED | Effects::PINNED) == Effects::NUMBERED
    }

    /// Whether its result is an object that did not exist before.
    pub fn is_allocation(self) -> bool {
        matches!(self, Op::New(_) | Op::NewArray(_))
    }

    /// The memory that may differ afterwards, as far as this thread may tell.
    pub fn writes(self) -> Option<Alias> {
        use Op::*;
        match self {
            Load(access) | Store(access) if matches!(access.order, Order::Ordered | Order::Volatile) => {
                Some(Alias::Any)
            }
            Store(access) => Some(access.alias),
            CompareAndExchange(_)
            | CompareAndSet(_)
            | Exchange(_)
            | FetchAdd(_)
            | Fence { .. }
            | SpinHint
            | Kernel(_)
            | Lock
            | Call { .. }
            | CallHelper(Helper::Initialize)
            | CallLeaf(Leaf::CopyBytes) => Some(Alias::Any),
            CallRoutine(routine) if !routine.is_pure => Some(Alias::Any),
            CallLeaf(Leaf::CopyReferences) => Some(Alias::Element(Kind::Reference)),
            _ => None,
        }
    }

    /// The memory operand, if it has one.
    pub fn access(self) -> Option<Access> {
        use Op::*;
        match self {
            Load(access)
            | Store(access)
            | CompareAndExchange(access)
            | CompareAndSet(access)
            | Exchange(access)
            | FetchAdd(access)
            | AddressOf(access) => Some(access),
            _ => None,
        }
    }
}
