//! Registers, memory operands and condition codes.

use crate::Label;

/// A general-purpose register, by its hardware number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
#[rustfmt::skip]
pub enum Gpr { Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15 }

impl Gpr {
    /// Every register, indexed by its number.
    pub const ALL: [Gpr; 16] = {
        use Gpr::*;
        [Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15]
    };
}

/// An SSE register, by its hardware number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
#[rustfmt::skip]
pub enum Xmm { Xmm0, Xmm1, Xmm2, Xmm3, Xmm4, Xmm5, Xmm6, Xmm7, Xmm8, Xmm9, Xmm10, Xmm11, Xmm12, Xmm13, Xmm14, Xmm15 }

impl Xmm {
    /// Every register, indexed by its number.
    pub const ALL: [Xmm; 16] = {
        use Xmm::*;
        [Xmm0, Xmm1, Xmm2, Xmm3, Xmm4, Xmm5, Xmm6, Xmm7, Xmm8, Xmm9, Xmm10, Xmm11, Xmm12, Xmm13, Xmm14, Xmm15]
    };
}

/// The width of an integer operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum Size {
    Byte,
    Word,
    Dword,
    Qword,
}

impl Size {
    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }

    /// The scale that indexes an array of such operands.
    pub const fn scale(self) -> Scale {
        Scale::from_log2(self as u32)
    }
}

/// What an index register is multiplied by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Scale {
    X1,
    X2,
    X4,
    X8,
}

impl Scale {
    /// # Panics
    /// If `log2` is above 3.
    pub const fn from_log2(log2: u32) -> Scale {
        [Scale::X1, Scale::X2, Scale::X4, Scale::X8][log2 as usize]
    }
}

/// A memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mem {
    /// The displacement, or the label's index in the rip-relative form.
    pub(crate) disp: i32,
    pub(crate) base: Option<Gpr>,
    pub(crate) index: Option<Gpr>,
    pub(crate) scale: Scale,
    pub(crate) form: MemForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MemForm {
    Shortest,
    Disp32,
    RipRelative,
}

impl Mem {
    /// `[base + index * scale + disp]`, either register being optional. `rsp` cannot be an index.
    #[inline]
    pub const fn new(base: Option<Gpr>, index: Option<Gpr>, scale: Scale, disp: i32) -> Mem {
        debug_assert!(!matches!(index, Some(Gpr::Rsp)));
        Mem { disp, base, index, scale, form: MemForm::Shortest }
    }

    /// `[base + disp]`
    #[inline]
    pub const fn base(base: Gpr, disp: i32) -> Mem {
        Mem::new(Some(base), None, Scale::X1, disp)
    }

    /// `[base + index * scale + disp]`
    #[inline]
    pub const fn indexed(base: Gpr, index: Gpr, scale: Scale, disp: i32) -> Mem {
        Mem::new(Some(base), Some(index), scale, disp)
    }

    /// `[index * scale + disp32]`
    #[inline]
    pub const fn scaled(index: Gpr, scale: Scale, disp: i32) -> Mem {
        Mem::new(None, Some(index), scale, disp)
    }

    /// `[disp32]`
    #[inline]
    pub const fn absolute(address: i32) -> Mem {
        Mem::new(None, None, Scale::X1, address)
    }

    /// `[rip + label]`
    #[inline]
    pub const fn label(label: Label) -> Mem {
        Mem { form: MemForm::RipRelative, ..Mem::absolute(label.0 as i32) }
    }

    /// The operand `bytes` further on. Not for labels.
    #[inline]
    pub const fn offset(self, bytes: i32) -> Mem {
        debug_assert!(!matches!(self.form, MemForm::RipRelative));
        Mem { disp: self.disp + bytes, ..self }
    }

    /// The same operand with a four-byte displacement, which [`crate::Assembler::patchable_displacement`] locates
    /// once the instruction is emitted. Not for labels.
    #[inline]
    pub const fn patchable(self) -> Mem {
        debug_assert!(!matches!(self.form, MemForm::RipRelative));
        Mem { form: MemForm::Disp32, ..self }
    }

    /// Whether the address depends on `register`.
    #[inline]
    pub fn uses(self, register: Gpr) -> bool {
        self.base == Some(register) || self.index == Some(register)
    }
}

/// An integer instruction's register-or-memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GprOrMem {
    Gpr(Gpr),
    Mem(Mem),
}

/// A floating-point instruction's register-or-memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum XmmOrMem {
    Xmm(Xmm),
    Mem(Mem),
}

macro_rules! operand_from {
    ($($operand:ident :: $variant:ident),*) => {$(
        impl From<$variant> for $operand {
            #[inline]
            fn from(value: $variant) -> Self {
                $operand::$variant(value)
            }
        }
    )*};
}
operand_from!(GprOrMem::Gpr, GprOrMem::Mem, XmmOrMem::Xmm, XmmOrMem::Mem);

/// A condition code, by its hardware number. `Below` and `Above` are unsigned, `Less` and `Greater` signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Cond {
    Overflow,
    NoOverflow,
    Below,
    AboveEqual,
    Equal,
    NotEqual,
    BelowEqual,
    Above,
    Sign,
    NoSign,
    Parity,
    NoParity,
    Less,
    GreaterEqual,
    LessEqual,
    Greater,
}

impl Cond {
    /// Every condition, indexed by its number.
    #[rustfmt::skip]
    pub const ALL: [Cond; 16] = {
        use Cond::*;
        [Overflow, NoOverflow, Below, AboveEqual, Equal, NotEqual, BelowEqual, Above,
         Sign, NoSign, Parity, NoParity, Less, GreaterEqual, LessEqual, Greater]
    };

    /// The condition that holds exactly when this one does not.
    #[inline]
    pub const fn negate(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }

    /// The condition to test when a comparison's operands change places.
    #[inline]
    pub const fn swap_operands(self) -> Cond {
        match self {
            Cond::Below => Cond::Above,
            Cond::Above => Cond::Below,
            Cond::BelowEqual => Cond::AboveEqual,
            Cond::AboveEqual => Cond::BelowEqual,
            Cond::Less => Cond::Greater,
            Cond::Greater => Cond::Less,
            Cond::LessEqual => Cond::GreaterEqual,
            Cond::GreaterEqual => Cond::LessEqual,
            other => other,
        }
    }
}
