//! The terms of the grammar: the forms that a subtree can take, and the operations that rules match.

use std::ops::BitOr;

use crate::ir::{self, Op};

macro_rules! listed_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$about])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
            pub const COUNT: usize = Self::ALL.len();
        }
    };
}

listed_enum! {
    /// The nonterminals.
    Form {
        /// Done: in a register, if it has a result.
        Reg,
        /// A number that fits an immediate.
        Imm,
        /// One so small that sums of it fit a displacement.
        Small,
        Sym,
        /// A float whose bits fit an immediate.
        Bits,
        /// A memory operand of the value's own width.
        Mem,
        /// A byte or a word in memory.
        NarrowMem,
        /// An access's address.
        Addr,
        /// A base that needs no register.
        Fixed,
        /// `reference << 3`
        Decoded,
        /// `index << 1..=3`
        Scaled,
        /// `base + index * scale`
        Sum,
        /// `base + displacement`
        Displaced,
        /// `base? + index * scale + displacement`
        Full,
        /// `a & b`, for `test`.
        Masked,
        /// `!a`, for `andn`.
        Inverted,
        /// `[memory] op b`, for a store to the same place.
        Modified,
        /// A value before narrowing, for a store that narrows it anyway.
        Unnarrowed,
        /// A condition, in the flags.
        Flags,
    }
}

listed_enum! {
    /// The operations, grouped as the rules need them.
    Terminal {
        Number, FloatNumber, Object, Symbol, Thread,
        Add, Sub, Mul, And, Or, Xor, Shl, OtherShift, Division, MulHigh, Extreme, Unary, Convert, Narrow, Ordering,
        FloatSymmetric, FloatAsymmetric, FloatOther, Decode,
        Load, Store, Atomic, AddressOf, Branch, Guard, Select, New, NewArray, Call, CallHelper, Other,
    }
}

impl Terminal {
    pub fn of(node: &ir::Node) -> Terminal {
        use Terminal::*;
        match (node.op, node.ty.is_float()) {
            (Op::Const(_), true) => FloatNumber,
            (Op::Add | Op::Mul, true) => FloatSymmetric,
            (Op::Sub | Op::Div, true) => FloatAsymmetric,
            (Op::Neg | Op::Abs | Op::Min | Op::Max | Op::Sqrt | Op::Fma | Op::Round(_), true) => FloatOther,
            (op, _) => match op {
                Op::Const(_) => Number,
                Op::Object(_) => Object,
                Op::Symbol(_) => Symbol,
                Op::Thread => Thread,
                Op::Add => Add,
                Op::Sub => Sub,
                Op::Mul => Mul,
                Op::And => And,
                Op::Or => Or,
                Op::Xor => Xor,
                Op::Shl => Shl,
                Op::Shr | Op::Ushr | Op::RotateLeft => OtherShift,
                Op::Div | Op::Rem | Op::UnsignedDiv | Op::UnsignedRem => Division,
                Op::MulHigh | Op::UnsignedMulHigh => MulHigh,
                Op::Min | Op::Max => Extreme,
                Op::Neg | Op::Abs | Op::BitCount | Op::LeadingZeros | Op::TrailingZeros | Op::ReverseBytes => Unary,
                Op::Convert | Op::ZeroExtend | Op::Bitcast => Convert,
                Op::Narrow(_) => Narrow,
                Op::Compare(_) => Ordering,
                Op::Decode => Decode,
                Op::Load(_) => Load,
                Op::Store(_) => Store,
                Op::CompareAndExchange(_) | Op::CompareAndSet(_) | Op::Exchange(_) | Op::FetchAdd(_) => Atomic,
                Op::AddressOf(_) => AddressOf,
                Op::Branch(_) => Branch,
                Op::Guard(..) => Guard,
                Op::Select(_) => Select,
                Op::New(_) => New,
                Op::NewArray(_) => NewArray,
                Op::Call { .. } | Op::CallLeaf(_) | Op::CallRoutine(_) => Call,
                Op::CallHelper(_) => CallHelper,
                _ => Other,
            },
        }
    }
}

/// A set of forms.
#[derive(Clone, Copy)]
pub struct Forms(pub u32);

impl Forms {
    pub const fn of(mut forms: &[Form]) -> Forms {
        let mut bits = 0;
        while let [first, rest @ ..] = forms {
            bits |= 1 << *first as u32;
            forms = rest;
        }
        Forms(bits)
    }
}

impl BitOr for Forms {
    type Output = Forms;
    fn bitor(self, other: Forms) -> Forms {
        Forms(self.0 | other.0)
    }
}
